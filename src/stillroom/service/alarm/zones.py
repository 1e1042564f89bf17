"""Zones: which sensors count in which mode, and how many of them must agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from stillroom.service.alarm.machine import ARM_MODES, ArmMode

SensorState = Literal["quiet", "motion", "unavailable"]


class SensorStatus(Protocol):
    """What a zone needs to know about a sensor."""

    @property
    def state(self) -> SensorState: ...

    @property
    def moved_at_s(self) -> float:
        """When it last saw motion; minus infinity if never."""


class ZoneReading(NamedTuple):
    state: SensorState
    witnesses: tuple[str, ...] = ()
    """The sensors that saw the motion."""


QUIET = ZoneReading("quiet")
UNAVAILABLE = ZoneReading("unavailable")


@dataclass(frozen=True, kw_only=True)
class Zone:
    name: str
    sensors: tuple[str, ...]
    modes: tuple[ArmMode, ...] = ARM_MODES
    agree: int = 1
    """How many sensors must see motion within `agree_within_s` of each other."""
    agree_within_s: float = 10.0
    instant: bool = False
    """Motion here skips the entry delay."""

    def judge(self, sensors: Mapping[str, SensorStatus], now_s: float) -> ZoneReading:
        """A sensor that is unavailable has no veto: unplugging one must not blind the rest."""
        states = [sensors[name].state for name in self.sensors]
        available = len(states) - states.count("unavailable")
        if "motion" not in states:
            return QUIET if available else UNAVAILABLE
        window_s = self.agree_within_s if self.agree > 1 else 0.0
        witnesses = tuple(
            name
            for name, state in zip(self.sensors, states, strict=True)
            if state == "motion" or now_s - sensors[name].moved_at_s < window_s
        )
        agreed = len(witnesses) >= min(self.agree, available)
        return ZoneReading("motion", witnesses) if agreed else QUIET
