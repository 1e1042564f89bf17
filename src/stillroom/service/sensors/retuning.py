"""Which tuning each sensor should run with, and giving it to a few in each tick."""

import time
from collections.abc import Mapping, Sequence

from stillroom.methods.contract import Mode, Tuning
from stillroom.service.alarm.zones import Zone
from stillroom.service.config import SensorConfig
from stillroom.service.sensors.sensor import Sensor

RETUNE_BUDGET_S = 0.01
"""Per tick, so that arming hundreds of sensors does not hold up their packets."""


class Retuner:
    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self._sensors = sensors
        self._mode: Mode = "away"
        self._keen: set[str] = set()
        self._untuned: set[str] = set()

    def mode_of(self, name: str, mode: Mode) -> Mode:
        """The mode that a sensor runs in while the alarm is in this one."""
        return "away" if name in self._keen else mode

    def tuning(self, name: str, entry: SensorConfig) -> Tuning:
        return Tuning(self.mode_of(name, self._mode), entry.sensitivity_of(name))

    def set_mode(self, mode: Mode) -> None:
        if mode != self._mode:
            self._mode = mode
            self._untuned.update(self._sensors)

    def follow_zones(self, zones: Sequence[Zone]) -> None:
        """A sensor is keen if nobody sleeps in any of its zones."""
        zoned = {name for zone in zones for name in zone.sensors}
        keen = zoned.difference(*(zone.sensors for zone in zones if not zone.nobody_sleeps))
        self._untuned |= keen ^ self._keen
        self._keen = keen

    def check(self, name: str) -> None:
        self._untuned.add(name)

    def advance(self, now_s: float) -> None:
        """A sensor that sees motion cannot wait: its new tuning may not call that motion."""
        self._untuned = {name for name in self._untuned if name in self._sensors}
        deadline_s = time.perf_counter() + RETUNE_BUDGET_S
        for name in list(self._untuned):
            sensor = self._sensors[name]
            if sensor.state == "motion" or time.perf_counter() < deadline_s:
                self._untuned.remove(name)
                if (tuning := self.tuning(name, sensor.setup.entry)) != sensor.tuning:
                    sensor.retune(tuning, now_s)
