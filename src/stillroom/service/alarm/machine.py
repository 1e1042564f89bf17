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
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from math import inf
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
    zones: Mapping[ArmMode, frozenset[str]] = field(
        default_factory=lambda: dict.fromkeys(ARM_MODES, frozenset())
    )
    """What each mode arms. Zones that every mode arms may be left out."""

    def covers(self, mode: ArmMode, other: ArmMode) -> bool:
        """Whether `mode` guards at least as much. Only away takes the faintest motion seriously."""
        return (
            self.zones[mode] >= self.zones[other]
            and self.delays[mode].entry_s <= self.delays[other].entry_s
            and (mode == "away" or other != "away")
        )


@dataclass(frozen=True)
class Panel:
    state: AlarmState = AlarmState.DISARMED
    mode: ArmMode | None = None
    deadline_s: float | None = None
    """When the running delay ends, on the clock that the caller passes as `now_s`."""
    earlier_mode: ArmMode | None = None
    """Stays in force through the exit delay of a change to a mode that arms more zones."""

    @property
    def guarded_mode(self) -> ArmMode | None:
        """The mode whose zones count now."""
        return self.earlier_mode or (None if self.state is AlarmState.ARMING else self.mode)

    @property
    def breached(self) -> bool:
        return self.state in (AlarmState.PENDING, AlarmState.TRIGGERED)

    def remaining_s(self, now_s: float) -> float | None:
        return None if self.deadline_s is None else max(0.0, self.deadline_s - now_s)


def weakens(panel: Panel, action: Action, rules: Rules) -> bool:
    """Whether the command would silence the alarm, or leave anything less guarded."""
    mode = ACTIONS[action]
    if panel.mode is None:
        return False
    return mode is None or panel.state is AlarmState.TRIGGERED or not rules.covers(mode, panel.mode)


def obey(panel: Panel, action: Action, now_s: float, rules: Rules) -> Panel:
    """A command that weakens nothing puts off no deadline, so repeating it buys no time."""
    mode = ACTIONS[action]
    if mode is None:
        return Panel()
    exit_s = rules.delays[mode].exit_s
    if panel.mode is None or weakens(panel, action, rules):
        return Panel(AlarmState.ARMING, mode, now_s + exit_s) if exit_s else _armed(mode)
    if mode == panel.mode:
        return panel
    if panel.state is AlarmState.PENDING:
        return replace(panel, mode=mode, earlier_mode=panel.guarded_mode)
    guarded = panel.guarded_mode
    if not exit_s or (guarded and rules.zones[mode] == rules.zones[guarded]):
        return _armed(mode)
    return Panel(AlarmState.ARMING, mode, min(now_s + exit_s, panel.deadline_s or inf), guarded)


def advance(panel: Panel, breach: Breach | None, now_s: float, rules: Rules) -> Panel:
    """Take at most one step, so that whoever watches sees every state."""
    if panel.mode is None:
        return panel
    expired, guarded = panel.remaining_s(now_s) == 0, panel.guarded_mode
    is_breach = breach and guarded and panel.state is not AlarmState.TRIGGERED
    if panel.state in (AlarmState.ARMING, AlarmState.TRIGGERED) and not is_breach:
        return _armed(panel.mode) if expired else panel
    is_pending = panel.state is AlarmState.PENDING
    entry_s = rules.delays[guarded or panel.mode].entry_s
    if (is_pending and expired) or breach is Breach.INSTANT or (breach and not entry_s):
        deadline_s = now_s + rules.trigger_s if rules.trigger_s else None
        return Panel(AlarmState.TRIGGERED, panel.mode, deadline_s)
    if breach and not is_pending:
        return replace(panel, state=AlarmState.PENDING, deadline_s=now_s + entry_s)
    return panel


def mirror(panel: Panel, state: AlarmState) -> Panel:
    """Another panel is in this state, and keeps the delays. Only its armed states name a mode."""
    if state is AlarmState.DISARMED:
        return Panel()
    named = next((mode for mode in ARM_MODES if state == f"armed_{mode}"), None)
    return Panel(state, named or panel.mode or "away")


def take_over(panel: Panel, now_s: float, rules: Rules) -> Panel:
    """A delay that another panel was keeping starts afresh, or it would never end."""
    if panel.mode is None or panel.deadline_s is not None:
        return panel
    exit_s, entry_s = rules.delays[panel.mode]
    delay_s = {AlarmState.ARMING: exit_s, AlarmState.PENDING: entry_s}.get(panel.state)
    return panel if delay_s is None else replace(panel, deadline_s=now_s + delay_s)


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
