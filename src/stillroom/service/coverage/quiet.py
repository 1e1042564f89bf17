"""The quiet test: how often each sensor would raise a false alarm while nobody walks about."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from stillroom.methods.contract import Mode
from stillroom.service.coverage.shadow import ShadowDetector
from stillroom.service.sensors.sensor import Sensor

LEAVING_S = 60.0
"""Left out at both ends: the time to leave, and to come back and stop the test."""
LONGEST_QUIET_TEST_S = 7 * 24 * 3600.0


class SensorQuiet(BaseModel):
    judged_s: float
    """Time in which it could not see does not count as quiet."""
    false_alarms: int
    motion_events: int
    per_hour: float | None
    at_most_per_hour: float | None
    """With 97.5% confidence."""
    seen: list[str]


class QuietReport(BaseModel):
    mode: Mode
    started_at: float
    is_running: bool
    starts_in_s: float
    sensors: dict[str, SensorQuiet]


class QuietTest:
    def __init__(self, mode: Mode, now_s: float, now_at: float) -> None:
        self.ends_s = now_s + LONGEST_QUIET_TEST_S
        self.mode = mode
        self._starts_s, self._started_at = now_s + LEAVING_S, now_at
        self._shadows: dict[str, ShadowDetector] = {}

    @property
    def shadows(self) -> Sequence[ShadowDetector]:
        return list(self._shadows.values())

    def begin_when_due(
        self, sensors: Mapping[str, Sensor], modes: Mapping[str, Mode], now_s: float
    ) -> None:
        if not self._shadows and now_s >= self._starts_s:
            self._shadows = {
                name: ShadowDetector(one, modes[name]) for name, one in sensors.items()
            }

    def report(self, now_s: float, *, is_running: bool) -> QuietReport:
        counted_s = now_s - self._starts_s - LEAVING_S
        return QuietReport(
            mode=self.mode,
            started_at=self._started_at,
            is_running=is_running,
            starts_in_s=max(self._starts_s - now_s, 0.0),
            sensors={name: _count(shadow, counted_s) for name, shadow in self._shadows.items()},
        )


def _count(shadow: ShadowDetector, until_s: float) -> SensorQuiet:
    # Only those who run a test pay for scipy.
    from stillroom.evaluate.intervals import rate_per_hour
    from stillroom.evaluate.intrusion_metrics import count_alarms

    alarms, motions = (
        count_alarms(
            span._replace(end_s=min(span.end_s, until_s))
            for span in shadow.events(confirmed=confirmed)
            if span.start_s < until_s
        )
        for confirmed in (True, False)
    )
    judged_s = max(shadow.judged_s - LEAVING_S, 0.0)
    rate = rate_per_hour(alarms, judged_s)
    return SensorQuiet(
        judged_s=judged_s,
        false_alarms=alarms,
        motion_events=motions,
        per_hour=rate.value,
        at_most_per_hour=rate.high,
        seen=shadow.seen(),
    )
