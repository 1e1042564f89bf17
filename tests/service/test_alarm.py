import pytest

from stillroom.alarm.tamper import SETTLE_S
from stillroom.service.guard import STARTUP_S
from tests.service.bench import BROKEN, FROZEN, QUIET, STIRRING, WALKING


def armed(bench, action="arm_away", **levels):
    bench.run(2, **levels or {"hall": QUIET})
    bench.command(action)
    return bench


def test_a_break_in_runs_through_every_state_and_alerts_once(new_bench):
    bench = armed(new_bench(alarm={"exit_delay_s": 3, "entry_delay_s": 2}))
    assert bench.run(2, hall=WALKING).alarm == "arming"
    assert bench.run(2, hall=QUIET).alarm == "armed_away"
    assert bench.run(1, hall=WALKING).alarm == "pending"
    assert not bench.alerts
    assert bench.run(5, hall=WALKING).alarm == "triggered"
    assert bench.command("disarm").alarm == "disarmed"
    (incident,) = bench.incidents
    assert (incident.kind, incident.triggered, incident.sensors) == ("intrusion", True, ("hall",))
    assert incident.ended_at - incident.started_at == pytest.approx(5.9, abs=0.01)
    assert [alert.id for alert in bench.alerts] == [incident.id]


def test_coming_home_is_recorded_but_alerts_nobody(new_bench):
    bench = armed(new_bench(alarm={"entry_delay_s": 30}))
    bench.run(5, hall=WALKING)
    bench.command("disarm")
    assert bench.run(40, hall=WALKING).alarm == "disarmed"
    assert [incident.triggered for incident in bench.incidents] == [False]
    assert not bench.alerts


def test_home_mode_ignores_what_away_mode_was_seeing_a_moment_ago(new_bench):
    bench = new_bench()
    assert bench.run(3, hall=STIRRING).sensors["hall"].state == "motion"
    bench.command("arm_home")
    state = bench.run(0.1, hall=STIRRING)
    assert (state.alarm, state.sensors["hall"].state) == ("armed_home", "quiet")
    assert bench.run(0.1, hall=WALKING).alarm == "triggered"


def test_a_zone_counts_only_in_its_modes_and_a_sensor_without_one_in_all(new_bench):
    zone = {"name": "upstairs", "sensors": ["bed"], "modes": ["away"]}
    bench = armed(new_bench(["bed", "hall"], zone=[zone]), "arm_night", bed=QUIET, hall=QUIET)
    state = bench.run(1, bed=WALKING, hall=QUIET)
    assert (state.alarm, state.zones["upstairs"].state) == ("armed_night", "motion")
    assert bench.run(6, hall=QUIET).alarm == "armed_night"
    assert not bench.incidents
    assert bench.run(1, hall=WALKING).alarm == "triggered"


def test_two_sensors_must_agree_and_an_instant_zone_has_no_entry_delay(new_bench):
    zone = {"name": "shop", "sensors": ["till", "door"], "agree": 2, "instant": True}
    bench = new_bench(["till", "door"], zone=[zone], alarm={"entry_delay_s": 30})
    armed(bench, till=QUIET, door=QUIET)
    bench.run(1, till=WALKING, door=QUIET)
    bench.run(11, till=QUIET, door=QUIET)
    assert bench.run(1, till=QUIET, door=WALKING).alarm == "armed_away"
    assert bench.run(1, till=WALKING, door=QUIET).alarm == "triggered"
    assert {clip.sensor for clip in bench.incidents[0].clips} == {"till", "door"}


@pytest.mark.parametrize(
    ("levels", "reason"),
    [({}, "no "), ({"hall": FROZEN}, "same frames"), ({"hall": BROKEN}, "detector failed")],
)
def test_a_failing_sensor_is_unavailable_within_5_s_and_that_is_tamper(new_bench, levels, reason):
    bench = armed(new_bench(["hall", "attic"]), hall=QUIET, attic=QUIET)
    state = bench.run(4.5, attic=QUIET, **levels)
    assert bench.sensors == {"hall": "unavailable", "attic": "quiet"}
    assert reason in state.sensors["hall"].reason
    assert reason in state.problems[0]
    assert state.alarm == "armed_away"
    assert [(alert.kind, alert.sensors) for alert in bench.alerts] == [("tamper", ("hall",))]
    assert bench.run(1, hall=QUIET, attic=QUIET).problems == []


def test_a_sensor_lost_while_disarmed_becomes_an_incident_on_arming(new_bench):
    bench = new_bench()
    bench.run(2, hall=QUIET)
    bench.run(10)
    assert not bench.incidents
    bench.command("arm_away")
    bench.run(0.1)
    assert [incident.kind for incident in bench.incidents] == ["tamper"]


def test_a_flapping_sensor_is_one_incident_that_ends_when_it_settles(new_bench):
    bench = armed(new_bench())
    for _ in range(3):
        bench.run(12)
        bench.run(5, hall=QUIET)
    assert [incident.ended_at for incident in bench.incidents] == [None]
    bench.run(SETTLE_S, hall=QUIET)
    bench.run(5)
    assert [incident.ended_at is None for incident in bench.incidents] == [False, True]


def test_sensors_lost_together_are_one_incident_and_a_later_one_is_another(new_bench):
    bench = armed(new_bench(["x", "y", "z"]), x=QUIET, y=QUIET, z=QUIET)
    bench.run(1, y=QUIET, z=QUIET)
    bench.run(20, z=QUIET)
    bench.run(5)
    assert [incident.sensors for incident in bench.incidents] == [("x", "y"), ("z",)]


def test_tamper_can_set_off_the_alarm_after_the_entry_delay(new_bench):
    bench = armed(new_bench(alarm={"tamper_triggers": True, "entry_delay_s": 90}))
    assert bench.run(5).alarm == "pending"
    assert bench.run(90, hall=QUIET).alarm == "triggered"
    assert [(incident.kind, incident.triggered) for incident in bench.incidents] == [
        ("tamper", True)
    ]


def test_a_stall_of_the_service_is_never_quiet_and_is_not_blamed_on_the_sensor(new_bench):
    bench = armed(new_bench())
    for _ in range(20):
        bench.steady_s += 1
        bench.engine.tick([], listened=False)
    assert bench.sensors == {"hall": "unavailable"}
    bench.run(10, hall=QUIET)
    assert not bench.incidents


def test_after_a_restart_sensors_get_time_to_come_up(new_bench):
    bench = armed(new_bench())
    bench.crash()
    assert bench.run(STARTUP_S - 1).sensors["hall"].state == "unavailable"
    assert [incident.kind for incident in bench.incidents] == ["outage"]
    bench.run(2)
    bench.crash()
    bench.run(STARTUP_S + 1)
    assert [incident.kind for incident in bench.incidents] == ["outage", "tamper", "outage"]


def test_a_crash_loop_is_told_once_but_a_long_outage_always(new_bench):
    bench = armed(new_bench())
    for down_s in (2, 2, 2, 3600):
        bench.crash(down_s)
    assert ([alert.id for alert in bench.alerts], len(bench.incidents)) == ([1, 4], 4)


def test_a_crash_keeps_the_entry_delay_and_the_incident_and_reports_the_blind_time(new_bench):
    bench = armed(new_bench(alarm={"entry_delay_s": 30}))
    bench.run(0.1, hall=WALKING)
    bench.run(7, hall=QUIET)
    bench.crash(down_s=10)
    assert (bench.state.alarm, bench.state.remaining_s) == ("pending", pytest.approx(13))
    assert 10 <= bench.state.outage.blind_s <= 15
    assert bench.run(13.1, hall=QUIET).alarm == "triggered"
    assert [(i.kind, i.triggered) for i in bench.incidents] == [
        ("intrusion", True),
        ("outage", False),
    ]


def test_pulling_the_plug_in_the_entry_delay_triggers_even_if_the_date_is_lost(new_bench):
    bench = armed(new_bench(alarm={"entry_delay_s": 30}))
    bench.run(1, hall=WALKING)
    bench.boot, bench.steady_s, bench.wall_at = "second boot", 45.0, 0.0
    bench.crash()
    assert (bench.state.alarm, bench.state.outage.blind_s) == ("triggered", 45)
    assert bench.alerts[-1].kind == "intrusion"


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
def test_a_wall_clock_jump_changes_no_delay_and_loses_no_sensor(new_bench, jump_s):
    bench = armed(new_bench(alarm={"exit_delay_s": 10, "entry_delay_s": 10}))
    bench.wall_at += jump_s
    assert bench.run(9.9, hall=QUIET).alarm == "arming"
    assert bench.run(0.3, hall=QUIET).alarm == "armed_away"
    bench.run(0.1, hall=WALKING)
    bench.wall_at += jump_s
    bench.crash()
    assert bench.run(9.8, hall=QUIET).alarm == "pending"
    assert bench.run(0.3, hall=QUIET).alarm == "triggered"
    bench.command("disarm")
    assert [incident.kind for incident in bench.incidents] == ["intrusion", "outage"]
    assert all(i.ended_at - i.started_at >= 0 for i in bench.incidents)
    assert bench.state.outage.blind_s < 5


def test_the_timeline_survives_a_crash_and_shows_the_outage(new_bench):
    bench = armed(new_bench())
    bench.run(2, hall=WALKING)
    bench.run(6, hall=QUIET)
    bench.crash(down_s=100)
    spans = sorted(bench.engine.guard.timeline.saved(0), key=lambda span: span.start_at)
    assert [span.state for span in spans if span.sensor == "hall"] == [
        "unavailable",
        "quiet",
        "motion",
        "quiet",
    ]
    alarm = [span for span in spans if not span.sensor]
    assert [span.state for span in alarm] == ["disarmed", "armed_away", "triggered", "blind"]
    assert alarm[-1].start_at == pytest.approx(alarm[-2].end_at, abs=0.01)
