import shutil
from pathlib import Path

import pytest

from stillroom.errors import StillroomError
from stillroom.service import status
from stillroom.service.control.access import FREE_GUESSES, MAX_PINS, remove_pin, set_pin
from stillroom.service.errors import LockedOutError, WrongPinError
from tests.service.stepped_system import WALKING

OWN, GUESTS = "2718", "3141"
GUEST = "Guest {no. 2} é"


@pytest.fixture
def data_dir(tmp_path):
    set_pin(tmp_path / "state", OWN)
    set_pin(tmp_path / "state", GUESTS, GUEST)
    return tmp_path / "state"


def guess(system, times):
    for _ in range(times):
        with pytest.raises(WrongPinError):
            system.command("disarm", "0000")


def test_who_disarmed_is_in_the_state_the_timeline_the_incident_and_the_alert(new_system, data_dir):
    system = new_system()
    system.command("arm_away")
    system.run(2, hall=WALKING)
    system.command("disarm", GUESTS)
    system.run(61)
    system.crash()
    assert (system.state.changed_by, system.state.changed_by_name) == ("web", GUEST)
    assert system.incidents[0].disarmed_by == GUEST
    assert system.alerts[-1].summary == f"Silenced by {GUEST} after an alarm"
    assert system.command("arm_away").changed_by_name is None
    spans = system.parts.controller.timeline.saved(0)
    line = status.timeline_view(spans, {}, [], 0, system.wall_at).alarm
    assert {(span.state, span.by_name) for span in line if span.by_name} == {("disarmed", GUEST)}
    assert system.command("disarm", OWN).changed_by_name is None


def test_a_pin_of_version_1_stays_beside_new_ones(new_system, tmp_path):
    (data_dir := tmp_path / "state").mkdir()
    old = Path(shutil.copy(Path(__file__).parents[1] / "state-v1/pin", data_dir)).read_text()
    set_pin(data_dir, "99887766", "Guest")
    assert new_system().parts.pin.names == ["", "Guest"]
    remove_pin(data_dir, " guest")
    assert (data_dir / "pin").read_text() == old


def test_a_removed_pin_opens_nothing_and_the_last_one_can_go(new_system, data_dir):
    system = new_system()
    system.command("arm_away")
    remove_pin(data_dir, GUEST)
    with pytest.raises(WrongPinError):
        system.command("disarm", GUESTS)
    remove_pin(data_dir, "")
    assert not system.state.pin_set
    assert system.parts.pin.problem is None


def test_a_guests_own_pin_buys_no_endless_guesses(new_system, data_dir):
    system = new_system()
    for _ in range(2):
        system.command("arm_away")
        guess(system, FREE_GUESSES - 1)
        system.command("disarm", GUESTS)
    system.command("arm_away")
    guess(system, 1)
    system.crash()
    for code in (OWN, GUESTS):
        with pytest.raises(LockedOutError):
            system.command("disarm", code)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_new_pin_among_several_ends_the_wait_but_not_the_count(new_system, data_dir, restarts):
    system = new_system()
    system.command("arm_away")
    guess(system, FREE_GUESSES)
    set_pin(data_dir, "1618")
    if restarts:
        system.crash()
    guess(system, 1)
    with pytest.raises(LockedOutError):
        system.command("disarm", "1618")


def test_a_change_loses_no_pin_whose_file_is_gone(new_system, data_dir):
    pins = new_system().parts.pin
    (data_dir / "pin").unlink()
    pins.set("Another", "1618")
    assert pins.names == ["", "Another", GUEST]


@pytest.mark.parametrize(
    ("pin", "name", "words"),
    [(OWN, "Twin", "taken"), ("1618", "a\x1bb", "printable"), ("1618", "x" * 41, "at most 40")],
)
def test_a_bad_pin_or_name_changes_nothing(data_dir, pin, name, words):
    before = (data_dir / "pin").read_text()
    with pytest.raises(StillroomError, match=words):
        set_pin(data_dir, pin, name)
    assert (data_dir / "pin").read_text() == before


def test_pins_are_limited(tmp_path):
    lines = (f"scrypt-1 salt {number:064} guest {number}" for number in range(MAX_PINS))
    (tmp_path / "pin").write_text("\r\n".join(lines))
    set_pin(tmp_path, OWN, "Guest 1")
    with pytest.raises(StillroomError, match="remove one"):
        set_pin(tmp_path, GUESTS, "One more")


def test_init_sets_and_removes_a_named_pin(run_cli, tmp_path):
    typed = {"input": f"{OWN}\n{OWN}\n", "start_new_session": True}
    assert run_cli("init", tmp_path, "--pin", "--name", "Guest", **typed).returncode == 0
    assert (tmp_path / "state/pin").read_text().endswith(" Guest\n")
    assert [run_cli("init", tmp_path, "--remove-pin", "Guest").returncode for _ in "12"] == [0, 2]
