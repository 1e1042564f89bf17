"""Two clocks. Every delay runs on the steady one; the wall clock only dates things for people."""

import time
from pathlib import Path
from typing import NamedTuple

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Moment(NamedTuple):
    steady_s: float
    wall_at: float
    boot: str
    """Steady times can be compared only within one boot. Empty where the system names none."""

    def since(self, earlier: "Moment") -> float:
        """Seconds from a moment in an earlier run.

        A Raspberry Pi has no battery clock and may wake up in the past, but at least the time
        since it booted has gone by.

        >>> Moment(40, 900, "second boot").since(Moment(7000, 1000, "first boot"))
        40
        """
        if self.boot and self.boot == earlier.boot:
            return max(self.steady_s - earlier.steady_s, 0.0)
        return max(self.wall_at - earlier.wall_at, self.steady_s if self.boot else 0.0)


class SystemClock:
    def __init__(self) -> None:
        self._boot = BOOT_ID.read_text().strip() if BOOT_ID.exists() else ""

    def now(self) -> Moment:
        return Moment(time.monotonic(), time.time(), self._boot)
