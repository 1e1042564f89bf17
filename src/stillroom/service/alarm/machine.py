"""The alarm's states and what leads from one to the next. No clock, no input, no output.

>>> rules = Rules(delays=dict.fromkeys(ARM_MODES, Delays(exit_s=60, entry_s=30)))
>>> panel = obey(Panel(), "arm_away", 0, rules)
>>> for now_s, breach in [(59, Breach.DELAYED), (60, None), (70, Breach.DELAYED), (100, None)]:
...     panel = advance(panel, breach, now_s, rules)
...     print(panel.state)
arming
armed_away
pending
triggered
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple

ArmMode = Literal["away", "home", "night"]
Action = Literal["arm_away", "arm_home", "arm_night", "disarm"]

ARM_MODES: tuple[ArmMode, ...] = ("away", "home", "night")
ACTIONS: Mapping[Action, ArmMode | None] = {
    "arm_away": "away",
    "arm_home": "home",
    "arm_night": "night",
    "disarm": None,
}


class AlarmState(StrEnum):
    """Home Assistant's names."""

    DISARMED = "disarmed"
    ARMING = "arming"
    ARMED_AWAY = "armed_away"
    ARMED_HOME = "armed_home"
    ARMED_NIGHT = "armed_night"
    PENDING = "pending"
    TRIGGERED = "triggered"


class Breach(Enum):
    DELAYED = auto()
    """Allows the entry delay in which to disarm."""
    INSTANT = auto()


class Delays(NamedTuple):
    exit_s: float
    entry_s: float


@dataclass(frozen=True, kw_only=True)
class Rules:
    delays: Mapping[ArmMode, Delays]
    trigger_s: float = 0.0
    """How long the alarm stays triggered before it arms again; 0 means until it is disarmed."""


@dataclass(frozen=True)
class Panel:
    state: AlarmState = AlarmState.DISARMED
    mode: ArmMode | None = None
    deadline_s: float | None = None
    """When the running delay ends, on the clock that the caller passes as `now_s`."""

    @property
    def guarding(self) -> bool:
        """The exit delay is over, so what the sensors see counts."""
        return self.state not in (AlarmState.DISARMED, AlarmState.ARMING)

    @property
    def breached(self) -> bool:
        return self.state in (AlarmState.PENDING, AlarmState.TRIGGERED)

    def remaining_s(self, now_s: float) -> float | None:
        return None if self.deadline_s is None else max(0.0, self.deadline_s - now_s)


def obey(panel: Panel, action: Action, now_s: float, rules: Rules) -> Panel:
    mode = ACTIONS[action]
    if mode is None:
        return Panel()
    if mode == panel.mode and not panel.breached:
        return panel  # a repeated command must not open a new exit delay
    exit_s = rules.delays[mode].exit_s
    return Panel(AlarmState.ARMING, mode, now_s + exit_s) if exit_s else _armed(mode)


def advance(panel: Panel, breach: Breach | None, now_s: float, rules: Rules) -> Panel:
    """Take at most one step, so that whoever watches sees every state."""
    if panel.mode is None:
        return panel
    expired = panel.remaining_s(now_s) == 0
    if panel.state in (AlarmState.ARMING, AlarmState.TRIGGERED):
        return _armed(panel.mode) if expired else panel
    entry_s = rules.delays[panel.mode].entry_s
    if expired or breach is Breach.INSTANT or (breach and not entry_s):
        deadline_s = now_s + rules.trigger_s if rules.trigger_s else None
        return Panel(AlarmState.TRIGGERED, panel.mode, deadline_s)
    if breach and panel.state is not AlarmState.PENDING:
        return Panel(AlarmState.PENDING, panel.mode, now_s + entry_s)
    return panel


def resume(panel: Panel, saved_s: float, blind_s: float, now_s: float) -> Panel:
    """Carry a panel, saved at `saved_s` on another clock, over an outage of `blind_s`.

    Exit and entry delays ran on, so pulling the plug buys an intruder no time. The time spent
    triggered stood still, because nobody could hear the alarm.
    """
    remaining_s = panel.remaining_s(saved_s)
    if remaining_s is None:
        return panel
    if panel.state is not AlarmState.TRIGGERED:
        remaining_s = max(0.0, remaining_s - blind_s)
    return replace(panel, deadline_s=now_s + remaining_s)


def _armed(mode: ArmMode) -> Panel:
    return Panel(AlarmState(f"armed_{mode}"), mode)
