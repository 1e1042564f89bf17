"""A zone's breathing rate, seldom enough to leave Home Assistant's database small."""

from math import inf

from stillroom.service.mqtt.discovery import NO_VALUE

NEW_RATE_EVERY_S = 30.0


class BreathingReport:
    """A rate that is lost is withdrawn at once. Only a new one has to wait.

    >>> report = BreathingReport()
    >>> [report.payload(*each) for each in [(14.2, 0), (16, 10), (None, 11), (16, 12), (16, 30)]]
    ['14', '14', 'None', 'None', '16']
    """

    def __init__(self) -> None:
        self._payload, self._made_s = NO_VALUE, -inf

    def payload(self, breaths_per_min: float | None, now_s: float) -> str:
        if breaths_per_min is None:
            self._payload = NO_VALUE
        elif now_s - self._made_s >= NEW_RATE_EVERY_S:
            self._payload, self._made_s = f"{breaths_per_min:.0f}", now_s
        return self._payload
