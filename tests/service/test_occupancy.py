"""Presence and breathing in the state and the metrics, when arming away, and in the walk test."""

import pytest

from stillroom.service.alarm.machine import AlarmState
from stillroom.service.metrics import PrometheusMetrics
from tests.service.stepped_system import (
    ASLEEP,
    BROKEN,
    DROWNED,
    FIDGETING,
    FROZEN,
    HELD,
    PANTING,
    QUIET,
    SWEEPING,
    UNSURE,
    WALKING,
)


@pytest.fixture
def flat(new_system):
    system = new_system(["hall", "bed"], zone=[{"name": "flat", "sensors": ["hall", "bed"]}])
    system.run(3, hall=QUIET, bed=QUIET)
    return system


@pytest.fixture
def house(new_system):
    system = new_system(["hall", "bed"], alarm={"exit_delay_s": 5, "entry_delay_s": 60})
    system.run(3, hall=QUIET, bed=QUIET)
    return system


def told(system):
    return [alert.zones for alert in system.alerts if alert.kind == "still_inside"]


@pytest.mark.parametrize(
    ("levels", "presence", "breaths_per_min"),
    [
        ({"hall": QUIET, "bed": QUIET}, "clear", None),
        ({"hall": QUIET, "bed": HELD}, "occupied", None),
        ({"hall": QUIET, "bed": UNSURE}, "unavailable", None),
        ({"hall": QUIET}, "unavailable", None),
        ({"bed": ASLEEP}, "occupied", 14.2),
        ({"hall": ASLEEP, "bed": ASLEEP}, "occupied", 14.2),
        ({"hall": PANTING, "bed": ASLEEP}, "occupied", None),
    ],
)
def test_a_zone_is_clear_only_if_all_its_sensors_say_so(flat, levels, presence, breaths_per_min):
    zone = flat.run(4, **levels).zones["flat"]
    assert (zone.presence, zone.breaths_per_min) == (presence, breaths_per_min)


@pytest.mark.parametrize("before", [QUIET, ASLEEP])
@pytest.mark.parametrize("fault", [{}, {"bed": DROWNED}, {"bed": FROZEN}, {"bed": BROKEN}])
def test_a_sensor_that_cannot_see_is_never_clear_and_has_no_rate(flat, before, fault):
    flat.run(1, bed=before)
    for _ in range(40):
        bed = flat.run(0.1, **fault).sensors["bed"]
        assert (bed.state, bed.presence) != ("unavailable", "clear")
    assert (bed.presence, bed.breaths_per_min) == ("unavailable", None)


def test_metrics_have_no_sample_for_what_is_not_known(flat):
    flat.run(4, bed=ASLEEP)
    lines = PrometheusMetrics(lambda: flat.state, lambda: 0).text().decode().splitlines()
    assert {one for one in lines if one[0] != "#" and ("occupied" in one or "breaths" in one)} == {
        'stillroom_zone_occupied{zone="flat"} 1.0',
        'stillroom_zone_breaths_per_minute{zone="flat"} 14.2',
        'stillroom_sensor_occupied{sensor="bed"} 1.0',
        'stillroom_sensor_breaths_per_minute{sensor="bed"} 14.2',
    }


def test_a_sleeper_is_told_of_once_and_neither_blocks_arming_nor_raises_the_alarm(house):
    house.command("arm_away")
    assert house.run(6, hall=HELD, bed=ASLEEP).alarm == "armed_away"
    assert house.run(70, hall=QUIET, bed=ASLEEP).still_inside == ["bed"]
    [alert] = house.alerts
    assert (alert.summary, alert.is_alarm) == ("Someone still seems to be in bed", False)
    assert not house.incidents
    house.crash()
    house.settings.edit(lambda edit: edit.change_sensor("bed", {"name": "cot"}), None)
    state = house.run(70, hall=QUIET, cot=ASLEEP)
    assert (state.alarm, state.still_inside, told(house)) == ("armed_away", ["cot"], [("bed",)])
    assert house.command("disarm").still_inside == []
    house.command("arm_away")
    house.run(75, hall=PANTING, cot=ASLEEP)
    assert told(house)[1:] == [("hall", "cot")]


def test_whoever_armed_it_and_left_at_the_last_moment_is_not_told_of(house):
    house.command("arm_away")
    for seconds, level in [
        (4.8, WALKING),
        (30, ASLEEP),
        (20, HELD),
        (40, FIDGETING),
        (10, ASLEEP),
    ]:
        state = house.run(seconds, hall=level, bed=QUIET)
        assert state.still_inside == []
    assert (state.alarm, house.alerts) == ("armed_away", [])


def test_a_rhythm_as_slow_as_a_fan_s_sweep_is_not_told_of(house):
    house.command("arm_away")
    assert house.run(75, hall=SWEEPING, bed=ASLEEP).still_inside == ["bed"]


@pytest.mark.parametrize(("action", "leave_out"), [("arm_night", None), ("arm_away", ["bed"])])
def test_nobody_is_told_of_someone_who_is_meant_to_be_there(house, action, leave_out):
    house.command(action, leave_out=leave_out)
    assert house.run(75, hall=QUIET, bed=ASLEEP).still_inside == []
    assert told(house) == []


def test_someone_who_comes_back_for_their_keys_is_an_entry_and_no_more(house):
    house.command("arm_away")
    house.run(30, hall=QUIET, bed=QUIET)
    house.run(2, hall=WALKING, bed=QUIET)
    assert house.run(50, hall=ASLEEP, bed=QUIET).alarm == "pending"
    assert told(house) == []


def test_a_crash_just_after_arming_loses_no_warning(house):
    house.command("arm_away")
    house.run(10, hall=QUIET, bed=ASLEEP)
    house.crash(down_s=600)
    house.run(70, hall=QUIET, bed=ASLEEP)
    assert told(house) == [("bed",)]


def test_it_looks_also_when_another_panel_arms(new_system):
    system = new_system(["bed"], follow={})
    system.parts.controller.mirror(AlarmState.ARMED_AWAY, system.now())
    system.run(70, bed=ASLEEP)
    assert told(system) == [("bed",)]


def try_seat(system, *steps, spot="sofa"):
    system.parts.coverage.start_walk("flat", spot, keeps_still=True)
    for seconds, levels in steps:
        system.run(seconds, **levels)
    return system.parts.coverage.view().seats[-1]


@pytest.mark.parametrize(
    ("steps", "cover"),
    [
        ([(5, WALKING), (30, HELD), (36, ASLEEP)], "good"),
        ([(65, HELD), (6, ASLEEP)], "weak"),
        ([(71, FIDGETING)], "weak"),
        ([(30, ASLEEP), (41, HELD)], "none"),
        ([(60, ASLEEP), (11, WALKING)], "moved"),
        ([(71, UNSURE)], "blind"),
    ],
)
def test_a_seat_is_covered_only_if_breathing_is_seen_there(flat, steps, cover):
    seat = try_seat(flat, *((seconds, {"bed": level}) for seconds, level in steps))
    assert seat.cover == cover
    assert ("no packets came" in seat.advice, seat.advice[:4] == "hall") == (True, cover == "good")


def test_a_seat_s_result_outlasts_a_rename_and_a_restart_until_it_is_cleared(flat):
    try_seat(flat, (71, {"hall": QUIET, "bed": ASLEEP}))
    flat.settings.edit(lambda edit: edit.change_zone("flat", {"name": "loft"}), None)
    flat.crash()
    view = flat.parts.coverage.view()
    assert [(one.zone, one.cover, one.advice) for one in view.seats] == [("loft", "good", "")]
    assert view.spots == []
    flat.parts.coverage.clear_walks("loft")
    assert flat.parts.coverage.view().seats == []
