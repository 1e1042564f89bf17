"""The walk test and the quiet test, beside an alarm that goes on unchanged."""

import pytest

from stillroom.errors import StillroomError
from tests.service.stepped_system import DROWNED, FAINT, QUIET, STIRRING, WALKING


@pytest.fixture
def system(new_system):
    zones = [
        {"name": "flat", "sensors": ["hall", "den"], "agree": 2},
        {"name": "door", "sensors": ["hall"]},
    ]
    system = new_system(["hall", "den"], zone=zones)
    system.run(6, hall=QUIET, den=QUIET)
    return system


def walk(system, zone, *steps, spot="middle"):
    system.parts.coverage.start_walk(zone, spot)
    for seconds, levels in steps:
        system.run(seconds, **levels)
    return system.parts.coverage.view().spots[-1]


@pytest.mark.parametrize(
    ("steps", "away", "home"),
    [
        ([(16, WALKING)], "good", "good"),
        ([(16, STIRRING)], "good", "none"),
        ([(10, QUIET), (6, WALKING)], "weak", "weak"),
        ([(16, FAINT)], "none", "none"),
        ([(16, DROWNED)], "blind", "blind"),
    ],
)
def test_one_walk_gives_the_cover_in_both_modes(system, steps, away, home):
    spot = walk(system, "door", *((seconds, {"hall": level}) for seconds, level in steps))
    assert (spot.away.cover, spot.home.cover) == (away, home)
    assert bool(spot.away.advice) == (away != "good")
    assert system.parts.registry["hall"].tuning.mode == "away"


def test_sensors_must_agree_unless_one_is_blind_which_is_said(system):
    assert walk(system, "flat", (16, {"hall": WALKING, "den": QUIET})).away.cover == "none"
    spot = walk(system, "flat", (16, {"hall": WALKING}))
    assert (spot.away.cover, spot.away.advice) == ("good", "den: no packets came")


def test_the_meter_follows_the_walker_and_results_last_until_cleared(system):
    coverage = system.parts.coverage
    coverage.start_walk("flat", "sofa")
    system.run(3, hall=WALKING, den=QUIET)
    assert [sensor.level for sensor in system.state.sensors.values()] == [1, 0]
    assert coverage.view().walk.remaining_s == pytest.approx(12)
    system.run(13, hall=WALKING, den=WALKING)
    walk(system, "door", (16, {"hall": WALKING}))
    system.crash()
    assert [spot.spot for spot in system.parts.coverage.view().spots] == ["sofa", "middle"]
    system.parts.coverage.clear_walks("flat")
    assert [spot.zone for spot in system.parts.coverage.view().spots] == ["door"]


def test_a_quiet_test_leaves_out_leaving_returning_and_blind_time(system):
    coverage = system.parts.coverage
    coverage.start_quiet("away")
    with pytest.raises(StillroomError, match="quiet test is running"):
        coverage.start_walk("door", "middle")
    system.run(58, hall=WALKING, den=WALKING)
    for seconds, hall in ((22, QUIET), (2, WALKING), (40, QUIET), (2, FAINT), (76, QUIET)):
        system.run(seconds, hall=hall, den=DROWNED)
    system.run(10, hall=WALKING, den=DROWNED)
    system.parts.finish()
    system.crash()
    report = system.parts.coverage.view().quiet
    hall, den = report.sensors["hall"], report.sensors["den"]
    assert (report.is_running, hall.false_alarms, hall.motion_events) == (False, 1, 2)
    assert hall.per_hour == pytest.approx(3600 / 90, rel=0.03)
    assert hall.at_most_per_hour > hall.per_hour
    assert (den.judged_s, den.per_hour) == (0, None)
    assert "jammer" in den.seen[0]


def test_a_zone_that_is_renamed_during_a_walk_gets_its_result(system):
    system.parts.coverage.start_walk("door", "middle")
    system.settings.edit(lambda edit: edit.change_zone("door", {"name": "porch"}), None)
    system.run(16, hall=WALKING)
    [spot] = system.parts.coverage.view().spots
    assert (spot.zone, spot.away.cover) == ("porch", "good")
