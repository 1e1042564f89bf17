"""Sensors lost while the alarm is armed."""

from collections.abc import Collection, Iterable, Mapping

BACK_FOR_S = 60.0
"""A sensor must be back for this long before its loss is over, so flapping is one incident."""


class TamperWatch:
    """Tells each loss once.

    >>> watch = TamperWatch()
    >>> [watch.update(lost, now_s) for now_s, lost in enumerate([["hall"], [], ["hall"]])]
    [['hall'], [], []]
    >>> watch.update([], 100), watch.update(["hall"], 101)
    ([], ['hall'])
    """

    def __init__(self, known: Iterable[str] = (), now_s: float = 0.0) -> None:
        self._lost_at_s = dict.fromkeys(known, now_s)

    def __contains__(self, sensor: str) -> bool:
        return sensor in self._lost_at_s

    def rename(self, renamed: Mapping[str, str]) -> None:
        self._lost_at_s = {renamed.get(name, name): at_s for name, at_s in self._lost_at_s.items()}

    def update(self, lost: Collection[str], now_s: float) -> list[str]:
        """Take every sensor that is lost now, and return those whose loss is news."""
        news = [sensor for sensor in lost if sensor not in self._lost_at_s]
        self._lost_at_s = {
            sensor: lost_at_s
            for sensor, lost_at_s in self._lost_at_s.items()
            if now_s - lost_at_s < BACK_FOR_S
        } | dict.fromkeys(lost, now_s)
        return news
