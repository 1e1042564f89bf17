"""Two clocks. Every delay runs on the steady one; the wall clock only dates things for people."""

import sys
import time
from pathlib import Path
from typing import NamedTuple

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Moment(NamedTuple):
    steady_s: float
    wall_at: float
    boot: str
    """Steady times can be compared only within one boot. Empty where the system names none."""

    def at(self, steady_s: float) -> "Moment":
        """Another moment of this run, dated by the wall clock as it stands now."""
        return Moment(steady_s, self.wall_at + (steady_s - self.steady_s), self.boot)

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


def _steady_s() -> float:
    """Unlike `time.monotonic`, it runs on while the computer sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


class SystemClock:
    def __init__(self) -> None:
        self._boot = BOOT_ID.read_text().strip() if BOOT_ID.exists() else ""

    def now(self) -> Moment:
        return Moment(_steady_s(), time.time(), self._boot)
