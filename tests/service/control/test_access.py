import pytest

from stillroom.errors import SettingError
from stillroom.service.control.access import FIRST_LOCKOUT_S, FREE_GUESSES, find_token, set_pin
from stillroom.service.errors import LockedOutError, WrongPinError
from tests.service.stepped_system import WALKING

PIN = "002718"


@pytest.fixture
def system(new_system, tmp_path):
    system = new_system()
    set_pin(tmp_path / "state", PIN)
    assert system.command("arm_away").alarm == "armed_away"
    return system


def test_the_token_is_made_once_unless_the_environment_has_one(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLROOM_TOKEN", " ")
    token = find_token(tmp_path)
    assert len(token) >= 32
    assert find_token(tmp_path) == token
    assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("STILLROOM_TOKEN", "given")
    assert find_token(tmp_path) == "given"


def test_the_pin_is_stored_salted_and_private(tmp_path):
    stored = []
    for _ in range(2):
        set_pin(tmp_path, PIN)
        stored.append((tmp_path / "pin").read_text())
    assert stored[0] != stored[1]
    assert PIN not in stored[0]
    assert (tmp_path / "pin").stat().st_mode & 0o777 == 0o600
    with pytest.raises(SettingError, match="digits"):
        set_pin(tmp_path, "12a4")


@pytest.mark.parametrize("action", ["disarm", "arm_home", "arm_away"])
def test_no_command_silences_the_alarm_without_the_pin(system, action):
    system.run(2, hall=WALKING)
    for code in (None, "2718", "\ud800"):
        with pytest.raises(WrongPinError):
            system.command(action, code)
    assert system.state.alarm == "triggered"
    assert system.command(action, PIN).alarm != "triggered"


def test_guessing_is_slowed_on_its_own_channel_and_a_restart_does_not_help(system):
    for _ in range(FREE_GUESSES):
        with pytest.raises(WrongPinError):
            system.command("disarm", "0000", by="mqtt")
    system.crash()
    with pytest.raises(LockedOutError):
        system.command("disarm", PIN, by="mqtt")
    system.run(FIRST_LOCKOUT_S + 1)
    with pytest.raises(WrongPinError):
        system.command("disarm", "0001", by="mqtt")
    with pytest.raises(LockedOutError) as error:
        system.command("disarm", PIN, by="mqtt")
    assert error.value.retry_after_s == 2 * FIRST_LOCKOUT_S
    assert system.command("disarm", PIN, by="web").alarm == "disarmed"


def test_a_damaged_pin_file_opens_nothing(system, tmp_path):
    (tmp_path / "state" / "pin").write_text("")
    system.crash()
    with pytest.raises(WrongPinError, match="damaged"):
        system.command("disarm", PIN)


def test_with_no_pin_mqtt_can_arm_but_not_disarm(new_system):
    system = new_system()
    assert system.command("arm_away", by="mqtt").changed_by == "mqtt"
    with pytest.raises(WrongPinError, match="init --pin"):
        system.command("disarm", "1234", by="mqtt")
    assert system.command("disarm").alarm == "disarmed"


def test_a_wait_that_ended_stays_ended_when_the_date_is_lost(system):
    for _ in range(FREE_GUESSES):
        with pytest.raises(WrongPinError):
            system.command("disarm", "0000")
    system.run(FIRST_LOCKOUT_S + 1)
    system.boot, system.steady_s, system.wall_at = "second boot", 5.0, 0.0
    system.crash()
    assert system.command("disarm", PIN).alarm == "disarmed"
