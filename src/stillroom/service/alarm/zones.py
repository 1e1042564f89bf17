"""Zones: which sensors count in which mode, and how many of them must agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple, Protocol

from stillroom.service.alarm.machine import ARM_MODES, ArmMode

SensorState = Literal["quiet", "motion", "unavailable"]


class SensorStatus(Protocol):
    """What a zone needs to know about a sensor."""

    @property
    def state(self) -> SensorState: ...

    @property
    def is_confirmed(self) -> bool: ...

    @property
    def confirmed_at_s(self) -> float: ...

    @property
    def moved_at_s(self) -> float:
        """When it last saw motion; minus infinity if never."""


class ZoneReading(NamedTuple):
    state: SensorState
    witnesses: tuple[str, ...] = ()
    """The sensors that took the motion for a person, if enough of them did."""


QUIET = ZoneReading("quiet")
UNAVAILABLE = ZoneReading("unavailable")


@dataclass(frozen=True, kw_only=True)
class Zone:
    name: str
    id: str = ""
    """What stays the same when it is renamed."""
    sensors: tuple[str, ...]
    modes: tuple[ArmMode, ...] = ARM_MODES
    agree: int = 1
    """How many sensors must see motion within `agree_within_s` of each other."""
    agree_within_s: float = 10.0
    instant: bool = False
    """Motion here skips the entry delay."""
    nobody_sleeps: bool = False
    """Its sensors need not let a sleeper turn over, so they run as in away mode."""

    def judge(self, sensors: Mapping[str, SensorStatus], now_s: float) -> ZoneReading:
        """It never needs more sensors than can see, so no `agree` and no loss can silence it."""
        states = [sensors[name].state for name in self.sensors]
        available = len(states) - states.count("unavailable")
        if "motion" not in states:
            return QUIET if available else UNAVAILABLE
        since_s = now_s - self.agree_within_s if self.agree > 1 else inf
        own = {name: sensors[name] for name in self.sensors}
        moving = sum(one.state == "motion" or one.moved_at_s > since_s for one in own.values())
        witnesses = [
            n for n, one in own.items() if one.is_confirmed or one.confirmed_at_s > since_s
        ]
        needed = min(self.agree, available)
        if len(witnesses) >= needed and any(one.is_confirmed for one in own.values()):
            return ZoneReading("motion", tuple(witnesses))
        return ZoneReading("motion") if moving >= needed else QUIET
