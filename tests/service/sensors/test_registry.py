import pytest

from stillroom.errors import SettingError
from stillroom.service.sensors.registry import TRIAL_S
from tests.service.stepped_system import QUIET, STIRRING, WALKING


def senders(system):
    return {name: sensor.link.sender for name, sensor in system.state.sensors.items()}


def test_nodes_on_one_source_are_sensors_whose_names_outlast_a_restart(new_system):
    system = new_system()
    system.run(2, hall={"1": QUIET, "2": WALKING})
    assert system.sensors == {"hall": "quiet", "hall-2": "motion"}
    system.command("arm_away")
    system.crash()
    assert system.sensors == {"hall": "unavailable", "hall-2": "unavailable"}
    system.run(6, hall={"2": QUIET})
    assert system.sensors == {"hall": "unavailable", "hall-2": "quiet"}


def test_a_stray_frame_neither_becomes_a_sensor_nor_keeps_the_name(new_system):
    system = new_system()
    system.run(0.1, hall={"stray": QUIET})
    system.run(2, hall={"board": QUIET})
    assert senders(system) == {"hall": "board"}


def test_a_replaced_board_borrows_the_name_until_the_old_one_returns(new_system):
    system = new_system()
    system.run(2, hall={"old": QUIET})
    system.crash()
    system.run(2, hall={"new": QUIET})
    assert senders(system) == {"hall": "new"}
    system.run(2, hall={"new": QUIET, "old": QUIET})
    assert senders(system) == {"hall": "old", "hall-new": "new"}


def test_a_passer_by_is_not_missed_but_a_sender_that_stayed_is(new_system):
    system = new_system()
    system.run(2, hall={"1": QUIET})
    system.command("arm_away")
    system.run(5, hall={"1": QUIET, "phone": QUIET, "2": QUIET})
    system.run(TRIAL_S + 1, hall={"1": QUIET, "2": QUIET})
    assert (list(system.sensors), system.incidents) == (["hall", "hall-2"], [])
    system.run(TRIAL_S + 1, hall={"1": QUIET})
    assert system.incidents[0].sensors == ("hall-2",)

    system.parts.registry.forget("hall-2")
    with pytest.raises(SettingError, match="config file"):
        system.parts.registry.forget("hall")
    system.run(1, hall={"1": QUIET})
    system.crash()
    assert list(system.sensors) == ["hall"]


def test_pinned_senders_get_their_names_and_others_are_ignored(new_system):
    pins = {"hall": "AA:01", "attic": "10.0.0.7"}
    system = new_system([{"name": n, "source": "file:x", "sender": s} for n, s in pins.items()])
    state = system.run(2, hall={"bb:02@10.0.0.7": WALKING, "cc:03": WALKING, "aa:01": QUIET})
    assert system.sensors == {"hall": "quiet", "attic": "motion"}
    assert state.sources["hall"].ignored == 40


def test_made_up_senders_fill_only_their_own_source_and_keep_out_no_known_one(new_system):
    system = new_system(["hall", "attic"], limits={"senders": 4})
    system.run(2, hall={"board": QUIET})
    system.crash()
    crowd = dict.fromkeys(map(str, range(50)), QUIET)
    system.run(3, hall=crowd | {"board": WALKING}, attic=QUIET)
    assert len(system.sensors) == 4 + 2
    assert (system.sensors["hall"], system.sensors["attic"]) == ("motion", "quiet")


def test_sensitivity_applies_at_once_and_lasts_until_the_config_changes_it(new_system):
    system = new_system()
    system.run(2, hall=STIRRING)
    system.parts.registry.set_sensitivity("hall", 1, system.steady_s)
    assert system.run(0.1, hall=STIRRING).sensors["hall"].state == "quiet"
    system.crash()
    assert system.run(2, hall=STIRRING).sensors["hall"].state == "quiet"
    system.values["sensor"][0]["sensitivity"] = 7
    system.crash()
    assert system.state.sensors["hall"].sensitivity == 7
