import pytest

from stillroom.service.alarm.tamper import BACK_FOR_S
from stillroom.service.control.controller import STARTUP_S
from tests.service.stepped_system import BROKEN, FROZEN, QUIET, STIRRING, WALKING


def armed(system, action="arm_away", **levels):
    system.run(2, **levels or {"hall": QUIET})
    system.command(action)
    return system


def test_a_break_in_runs_through_every_state_and_alerts_once(new_system):
    system = armed(new_system(alarm={"exit_delay_s": 3, "entry_delay_s": 2}))
    assert system.run(2, hall=WALKING).alarm == "arming"
    assert system.run(2, hall=QUIET).alarm == "armed_away"
    assert system.run(1, hall=WALKING).alarm == "pending"
    assert not system.alerts
    assert system.run(5, hall=WALKING).alarm == "triggered"
    assert system.command("disarm").alarm == "disarmed"
    (incident,) = system.incidents
    assert (incident.kind, incident.triggered, incident.sensors) == ("intrusion", True, ("hall",))
    assert incident.ended_at - incident.started_at == pytest.approx(5.9, abs=0.01)
    assert [(alert.kind, alert.incident) for alert in system.alerts] == [
        ("intrusion", incident.id),
        ("silenced", None),
    ]


def test_coming_home_is_recorded_but_alerts_nobody(new_system):
    system = armed(new_system(alarm={"entry_delay_s": 30}))
    system.run(5, hall=WALKING)
    system.command("disarm")
    assert system.run(40, hall=WALKING).alarm == "disarmed"
    assert [incident.triggered for incident in system.incidents] == [False]
    assert not system.alerts


def test_home_mode_ignores_what_away_mode_was_seeing_a_moment_ago(new_system):
    system = new_system()
    assert system.run(3, hall=STIRRING).sensors["hall"].state == "motion"
    system.command("arm_home")
    state = system.run(0.1, hall=STIRRING)
    assert (state.alarm, state.sensors["hall"].state) == ("armed_home", "quiet")
    assert system.run(0.1, hall=WALKING).alarm == "triggered"


def test_a_zone_counts_only_in_its_modes_and_a_sensor_without_one_in_all(new_system):
    zone = {"name": "upstairs", "sensors": ["bed"], "modes": ["away"]}
    system = armed(new_system(["bed", "hall"], zone=[zone]), "arm_night", bed=QUIET, hall=QUIET)
    state = system.run(1, bed=WALKING, hall=QUIET)
    assert (state.alarm, state.zones["upstairs"].state) == ("armed_night", "motion")
    assert system.run(6, hall=QUIET).alarm == "armed_night"
    assert not system.incidents
    assert system.run(1, hall=WALKING).alarm == "triggered"


def test_two_sensors_must_agree_and_an_instant_zone_has_no_entry_delay(new_system):
    zone = {"name": "shop", "sensors": ["till", "door"], "agree": 2, "instant": True}
    system = new_system(["till", "door"], zone=[zone], alarm={"entry_delay_s": 30})
    armed(system, till=QUIET, door=QUIET)
    system.run(1, till=WALKING, door=QUIET)
    system.run(11, till=QUIET, door=QUIET)
    assert system.run(1, till=QUIET, door=WALKING).alarm == "armed_away"
    assert system.run(1, till=WALKING, door=QUIET).alarm == "triggered"
    assert {clip.sensor for clip in system.incidents[0].clips} == {"till", "door"}


@pytest.mark.parametrize(
    ("levels", "reason"),
    [({}, "no "), ({"hall": FROZEN}, "same frames"), ({"hall": BROKEN}, "detector failed")],
)
def test_a_failing_sensor_is_unavailable_within_5_s_and_that_is_tamper(new_system, levels, reason):
    system = armed(new_system(["hall", "attic"]), hall=QUIET, attic=QUIET)
    state = system.run(4.5, attic=QUIET, **levels)
    assert system.sensors == {"hall": "unavailable", "attic": "quiet"}
    assert reason in state.sensors["hall"].reason
    assert reason in state.problems[0]
    assert state.alarm == "armed_away"
    assert [(alert.kind, alert.sensors) for alert in system.alerts] == [("tamper", ("hall",))]
    assert system.run(1, hall=QUIET, attic=QUIET).problems == []


def test_a_sensor_lost_while_disarmed_becomes_an_incident_on_arming(new_system):
    system = new_system()
    system.run(2, hall=QUIET)
    system.run(10)
    assert not system.incidents
    system.command("arm_away")
    system.run(0.1)
    assert [incident.kind for incident in system.incidents] == ["tamper"]


def test_a_flapping_sensor_is_one_incident_that_ends_when_it_settles(new_system):
    system = armed(new_system())
    for _ in range(3):
        system.run(12)
        system.run(5, hall=QUIET)
    assert [incident.ended_at for incident in system.incidents] == [None]
    system.run(BACK_FOR_S, hall=QUIET)
    system.run(5)
    assert [incident.ended_at is None for incident in system.incidents] == [False, True]


def test_sensors_lost_together_are_one_incident_and_a_later_one_is_another(new_system):
    system = armed(new_system(["x", "y", "z"]), x=QUIET, y=QUIET, z=QUIET)
    system.run(1, y=QUIET, z=QUIET)
    system.run(20, z=QUIET)
    system.run(5)
    assert [incident.sensors for incident in system.incidents] == [("x", "y"), ("z",)]


def test_tamper_can_set_off_the_alarm_after_the_entry_delay(new_system):
    system = armed(new_system(alarm={"tamper_triggers": True, "entry_delay_s": 90}))
    assert system.run(5).alarm == "pending"
    assert system.run(90, hall=QUIET).alarm == "triggered"
    assert [(incident.kind, incident.triggered) for incident in system.incidents] == [
        ("tamper", True)
    ]


def test_a_stall_of_the_service_is_never_quiet_and_is_not_blamed_on_the_sensor(new_system):
    system = armed(new_system())
    for _ in range(20):
        system.steady_s += 1
        system.parts.tick([], listened=False)
    assert system.sensors == {"hall": "unavailable"}
    system.run(10, hall=QUIET)
    assert [incident.kind for incident in system.incidents] == ["outage"]


def test_a_hang_is_told_while_it_lasts_and_a_kill_does_not_shorten_it(new_system):
    system = armed(new_system())
    for _ in range(300):
        system.wait(1)
        system.parts.tick([], listened=False)
        system.parts.tidy()
    assert [alert.kind for alert in system.alerts] == ["stopped"]
    system.crash()
    assert system.state.outage.blind_s == pytest.approx(300, abs=5)


def test_after_a_restart_sensors_get_time_to_come_up(new_system):
    system = armed(new_system())
    system.crash()
    assert system.run(STARTUP_S - 1).sensors["hall"].state == "unavailable"
    assert [incident.kind for incident in system.incidents] == ["outage"]
    system.run(2)
    system.crash()
    system.run(STARTUP_S + 1)
    assert [incident.kind for incident in system.incidents] == ["outage", "tamper", "outage"]


def test_a_crash_loop_is_told_once_but_a_long_outage_always(new_system):
    system = armed(new_system())
    for down_s in (2, 2, 2, 3600):
        system.crash(down_s)
    assert ([alert.incident for alert in system.alerts], len(system.incidents)) == ([1, 4], 4)


def test_a_crash_keeps_the_entry_delay_and_the_incident_and_reports_the_blind_time(new_system):
    system = armed(new_system(alarm={"entry_delay_s": 30}))
    system.run(0.1, hall=WALKING)
    system.run(7, hall=QUIET)
    system.crash(down_s=10)
    assert (system.state.alarm, system.state.remaining_s) == ("pending", pytest.approx(13))
    assert 10 <= system.state.outage.blind_s <= 15
    assert system.run(13.1, hall=QUIET).alarm == "triggered"
    assert [(i.kind, i.triggered) for i in system.incidents] == [
        ("intrusion", True),
        ("outage", False),
    ]


def test_pulling_the_plug_in_the_entry_delay_triggers_even_if_the_date_is_lost(new_system):
    system = armed(new_system(alarm={"entry_delay_s": 30}))
    system.run(1, hall=WALKING)
    system.boot, system.steady_s, system.wall_at = "second boot", 45.0, 0.0
    system.crash()
    assert (system.state.alarm, system.state.outage.blind_s) == ("triggered", 45)
    assert system.alerts[-1].kind == "intrusion"


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
def test_a_wall_clock_jump_changes_no_delay_and_loses_no_sensor(new_system, jump_s):
    system = armed(new_system(alarm={"exit_delay_s": 10, "entry_delay_s": 10}))
    system.wall_at += jump_s
    assert system.run(9.9, hall=QUIET).alarm == "arming"
    assert system.run(0.3, hall=QUIET).alarm == "armed_away"
    system.run(0.1, hall=WALKING)
    system.wall_at += jump_s
    system.crash()
    assert system.run(9.8, hall=QUIET).alarm == "pending"
    assert system.run(0.3, hall=QUIET).alarm == "triggered"
    system.command("disarm")
    assert [incident.kind for incident in system.incidents] == ["intrusion", "outage"]
    assert all(i.ended_at - i.started_at >= 0 for i in system.incidents)
    assert system.state.outage.blind_s < 5


def test_the_timeline_survives_a_crash_and_shows_the_outage(new_system):
    system = armed(new_system())
    system.run(2, hall=WALKING)
    system.run(6, hall=QUIET)
    system.crash(down_s=100)
    spans = sorted(system.parts.controller.timeline.saved(0), key=lambda span: span.start_at)
    assert [span.state for span in spans if span.sensor == "hall"] == [
        "unavailable",
        "quiet",
        "confirmed",
        "quiet",
    ]
    alarm = [span for span in spans if not span.sensor]
    assert [span.state for span in alarm] == ["disarmed", "armed_away", "triggered", "blind"]
    assert alarm[-1].start_at == pytest.approx(alarm[-2].end_at, abs=0.01)
