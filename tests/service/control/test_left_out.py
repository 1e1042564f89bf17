import pytest

from stillroom.errors import StillroomError
from stillroom.service.control.access import set_pin
from stillroom.service.errors import WrongPinError
from tests.service.stepped_system import QUIET, WALKING

PIN = "2718"


@pytest.fixture
def system(new_system, tmp_path):
    set_pin(tmp_path / "state", PIN, "Guest")
    system = new_system(["hall", "kitchen", "study"])
    system.run(3, hall=QUIET, kitchen=QUIET, study=QUIET)
    return system


def test_a_room_is_left_out_through_a_restart_and_until_disarming(system):
    state = system.command("arm_home", leave_out=["kitchen"])
    assert (state.left_out, state.zones["kitchen"].armed) == (["kitchen"], False)
    assert [alert.summary for alert in system.alerts] == ["Left out: kitchen"]
    system.crash()
    system.command("arm_away")
    assert system.run(5, hall=QUIET, kitchen=WALKING, study=QUIET).alarm == "armed_away"
    assert system.run(40, hall=QUIET, study=QUIET).unguarded == []
    assert [incident.kind for incident in system.incidents] == ["outage"]

    assert system.command("disarm", PIN).left_out == []
    system.crash()
    system.command("arm_away")
    assert system.run(5, hall=QUIET, kitchen=WALKING, study=QUIET).alarm == "triggered"


def test_one_more_needs_the_pin_and_one_fewer_does_not(system):
    system.command("arm_away", leave_out=["kitchen"])
    with pytest.raises(WrongPinError):
        system.parts.leave_out(["study"], None)
    with pytest.raises(WrongPinError):
        system.command("arm_away", leave_out=["kitchen", "study"])
    system.parts.leave_out(["kitchen", "study"], PIN)
    assert system.alerts[-1].summary == "Left out by Guest: study"
    system.parts.leave_out(["study"], None)
    assert system.run(2, hall=QUIET, kitchen=WALKING).alarm == "triggered"


@pytest.mark.parametrize(
    ("action", "zones", "words"),
    [
        ("arm_away", ["cellar"], "no room named 'cellar'"),
        ("arm_away", ["hall", "kitchen", "study"], "no room guarded"),
        ("disarm", ["hall"], "when arming"),
    ],
)
def test_a_bad_choice_changes_nothing(system, action, zones, words):
    with pytest.raises(StillroomError, match=words):
        system.command(action, leave_out=zones)
    assert (system.state.alarm, system.state.left_out) == ("disarmed", [])
