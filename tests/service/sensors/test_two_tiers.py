"""Only confirmed motion raises the alarm, and a blind sensor is never quiet."""

from stillroom.sources import Batch
from tests.service.stepped_system import DROWNED, FAINT, QUIET, STIRRING, WALKING


def started(system, **levels):
    system.run(6, **(levels or {"hall": QUIET}))
    return system


def test_unconfirmed_motion_is_shown_and_raises_nothing(new_system):
    system = started(new_system())
    system.command("arm_away")
    state = system.run(5, hall=FAINT)
    hall = state.sensors["hall"]
    assert (state.alarm, hall.state, hall.confirmed) == ("armed_away", "motion", False)
    assert "fan" in hall.seen
    assert (state.zones["hall"].state, state.zones["hall"].confirmed) == ("motion", False)
    assert not system.incidents
    state = system.run(0.2, hall=WALKING)
    assert (state.alarm, state.zones["hall"].confirmed) == ("triggered", True)


def test_unconfirmed_motion_is_no_second_witness(new_system):
    zone = {"name": "flat", "sensors": ["hall", "den"], "agree": 2}
    system = started(new_system(["hall", "den"], zone=[zone]), hall=QUIET, den=QUIET)
    system.command("arm_away")
    assert system.run(3, hall=WALKING, den=FAINT).alarm == "armed_away"
    assert system.run(1, hall=WALKING, den=WALKING).alarm == "triggered"


def test_a_link_drowned_in_noise_is_unavailable_with_its_cause_and_is_tamper(new_system):
    system = started(new_system())
    system.command("arm_away")
    hall = system.run(0.2, hall=DROWNED).sensors["hall"]
    assert (hall.state, "jammer" in hall.reason) == ("unavailable", True)
    system.run(10, hall=DROWNED)
    assert [incident.kind for incident in system.incidents] == ["tamper"]


def test_a_link_that_keeps_dropping_out_is_not_quiet_but_still_catches_a_walk(new_system):
    system = started(new_system())
    system.command("arm_night")
    for _ in range(6):
        assert system.run(3.2).sensors["hall"].state == "unavailable"
        state = system.run(2, hall=QUIET)
    assert state.sensors["hall"].state == "unavailable"
    assert "keeps going blind" in state.problems[0]
    assert [incident.kind for incident in system.incidents] == ["tamper"]
    assert system.run(0.3, hall=WALKING).alarm == "triggered"
    assert system.run(15, hall=QUIET).sensors["hall"].state == "quiet"


def test_a_zone_where_nobody_sleeps_is_as_keen_at_night_as_away(new_system):
    zones = [
        {"name": "downstairs", "sensors": ["hall"], "nobody_sleeps": True},
        {"name": "upstairs", "sensors": ["bed"]},
    ]
    system = started(new_system(["hall", "bed"], zone=zones), hall=QUIET, bed=QUIET)
    system.command("arm_night")
    assert system.run(3, hall=QUIET, bed=STIRRING).alarm == "armed_night"
    assert system.run(1, hall=STIRRING, bed=QUIET).alarm == "triggered"


def test_what_a_link_has_learnt_survives_modes_and_restarts_but_not_damage(new_system, tmp_path):
    def packets_learnt():
        return system.parts.registry["hall"].main_stream(system.steady_s).detector.packets

    system = started(new_system())
    system.command("arm_night")
    system.run(1, hall=QUIET)
    assert (before := packets_learnt()) > 120
    system.parts.finish()
    system.crash()
    system.run(1, hall=QUIET)
    assert packets_learnt() == before + 20
    system.crash(damage=lambda folder: (folder / "learnt.npz").write_bytes(b"PK"))
    assert system.run(2, hall=QUIET).sensors["hall"].state == "quiet"
    assert packets_learnt() == 40


def test_a_walk_that_waited_in_a_queue_outlasts_a_keener_tuning(new_system):
    system = started(new_system())
    system.command("arm_home")
    system.run(1, hall=QUIET)
    system.command("arm_away")
    system.wait(0.1)
    block = system._block("a", QUIET)
    block.csi[0, 0, 0] = WALKING
    system.wait(0.1)
    system.parts.tick([Batch("hall", [block], system.steady_s)])
    assert system.state.alarm == "triggered"
