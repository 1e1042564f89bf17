from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.service.alarm.machine import (
    ACTIONS,
    AlarmState,
    Breach,
    Delays,
    Panel,
    Rules,
    advance,
    obey,
    resume,
    weakens,
)

RULES = Rules(
    delays={"away": Delays(60, 30), "home": Delays(0, 30), "night": Delays(0, 0)}, trigger_s=300
)
AWAY = Panel(AlarmState.ARMED_AWAY, "away")
PENDING = advance(AWAY, Breach.DELAYED, 0, RULES)
TRIGGERED = advance(AWAY, Breach.INSTANT, 0, RULES)


def test_motion_does_not_count_while_disarmed_or_leaving():
    assert advance(Panel(), Breach.INSTANT, 0, RULES) == Panel()
    arming = obey(Panel(), "arm_away", 0, RULES)
    assert advance(arming, Breach.INSTANT, 59.9, RULES).state == "arming"
    assert advance(arming, None, 60, RULES) == AWAY


def test_a_mode_without_delays_arms_and_triggers_at_once():
    night = obey(Panel(), "arm_night", 0, RULES)
    assert night.state == "armed_night"
    assert advance(night, Breach.DELAYED, 0, RULES).state == "triggered"


def test_the_entry_delay_neither_stops_with_the_motion_nor_restarts_with_more():
    assert advance(PENDING, Breach.DELAYED, 29, RULES) == PENDING
    assert advance(PENDING, None, 30, RULES).state == "triggered"


def test_an_instant_zone_cuts_the_entry_delay_short():
    assert advance(PENDING, Breach.INSTANT, 1, RULES).state == "triggered"


def test_the_alarm_arms_again_after_the_trigger_time_if_there_is_one():
    assert advance(TRIGGERED, Breach.INSTANT, 299, RULES) == TRIGGERED
    assert advance(TRIGGERED, None, 300, RULES) == AWAY
    endless = replace(RULES, trigger_s=0)
    triggered = advance(AWAY, Breach.INSTANT, 0, endless)
    assert advance(triggered, None, 1e9, endless).state == "triggered"


def test_arming_again_opens_no_new_exit_delay():
    arming = obey(Panel(), "arm_away", 0, RULES)
    assert obey(arming, "arm_away", 50, RULES) == arming
    assert obey(AWAY, "arm_away", 100, RULES) == AWAY


@pytest.mark.parametrize(
    ("panel", "blind_s", "remaining_s"),
    [(PENDING, 5, 15), (PENDING, 500, 0), (TRIGGERED, 5000, 290), (AWAY, 5, None)],
)
def test_delays_run_on_through_an_outage_but_the_trigger_time_does_not(panel, blind_s, remaining_s):
    resumed = resume(panel, saved_s=10, blind_s=blind_s, now_s=7)
    assert (resumed.state, resumed.remaining_s(7)) == (panel.state, remaining_s)


@given(
    st.sampled_from([action for action, mode in ACTIONS.items() if mode]),
    st.lists(st.tuples(st.floats(0, 400), st.sampled_from([None, *Breach]))),
)
def test_only_a_command_disarms_and_only_a_breach_triggers(action, steps):
    panel, now_s, was_breached = obey(Panel(), action, 0, RULES), 0, False
    for step_s, breach in steps:
        now_s += step_s
        was_breached |= breach is not None and panel.guarded_mode is not None
        panel = advance(panel, breach, now_s, RULES)
        assert panel.mode == ACTIONS[action]
        assert was_breached or not panel.breached
    assert obey(panel, "disarm", now_s, RULES) == Panel()


@pytest.mark.parametrize(
    ("mode", "action", "is_weaker"),
    [
        ("home", "arm_night", False),
        ("home", "arm_away", False),
        ("away", "arm_away", False),
        ("away", "arm_night", True),  # its detectors are laxer
        ("night", "arm_away", True),  # it has an entry delay
        ("night", "arm_home", True),
        ("home", "disarm", True),
    ],
)
def test_which_commands_weaken(mode, action, is_weaker):
    assert weakens(Panel(AlarmState(f"armed_{mode}"), mode), action, RULES) == is_weaker
