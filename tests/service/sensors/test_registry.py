import pytest

from stillroom.service.sensors.admission import LISTED_S
from tests.service.stepped_system import DROWNED, FROZEN, QUIET, STIRRING, WALKING


def senders(system):
    return {name: sensor.link.sender for name, sensor in system.state.sensors.items()}


def new_senders(system):
    return [new.sender for new in system.state.new_senders]


def test_accepted_nodes_are_sensors_whose_names_outlast_a_restart(new_system):
    system = new_system()
    system.run(2, hall={"1": QUIET, "2": WALKING, "3": QUIET})
    assert (system.sensors, new_senders(system)) == ({"hall": "quiet"}, ["2", "3"])
    system.parts.admission.accept("hall", None, system.steady_s)
    system.run(1, hall={"1": QUIET, "2": WALKING, "3": QUIET})
    assert system.sensors == {"hall": "quiet", "hall-2": "motion", "hall-3": "quiet"}
    system.crash()
    system.run(6, hall={"2": QUIET})
    assert system.sensors == {"hall": "unavailable", "hall-2": "quiet", "hall-3": "unavailable"}


def test_a_stray_frame_neither_becomes_a_sensor_nor_keeps_the_name(new_system):
    system = new_system()
    system.run(0.1, hall={"stray": QUIET})
    system.run(2, hall={"board": QUIET})
    assert senders(system) == {"hall": "board"}


def test_a_new_sender_is_listed_until_it_has_long_been_silent(new_system):
    system = new_system()
    system.run(2, hall={"board": QUIET, "phone": QUIET})
    system.run(5, hall={"board": QUIET})
    assert [new.is_silent for new in system.state.new_senders] == [True]
    system.wait(LISTED_S)
    assert system.run(1, hall={"board": QUIET}).new_senders == []


def test_a_forgotten_name_goes_to_a_fresh_board_and_not_to_one_that_was_listed(new_system):
    system = new_system()
    crowd = {"phone": QUIET, "neighbour": QUIET}
    system.run(2, hall=crowd)
    system.parts.registry.forget("hall", system.steady_s)
    system.run(0.1)
    system.crash()
    assert "new sender" in system.run(3, hall=crowd).sensors["hall"].reason
    system.run(2, hall=crowd | {"board": QUIET})
    assert senders(system) == {"hall": "board"}


def test_a_board_and_its_replacement_from_version_1_both_stay_that_sensor(new_system):
    system = new_system()
    with system.store.together():
        system.store.put("senders", [["hall", "file:hall", s, "hall"] for s in ("old", "new")])
    system.crash()
    for sender in ("new", "old"):
        system.run(3, hall={sender: QUIET})
        assert (senders(system), system.sensors) == ({"hall": sender}, {"hall": "quiet"})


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
    assert len(system.parts.admission.new_senders()) <= 4
    assert system.sensors == {"hall": "motion", "attic": "quiet"}


def test_sensitivity_applies_at_once_and_lasts_until_the_config_changes_it(new_system):
    system = new_system()
    system.run(2, hall=STIRRING)
    system.settings.set_sensitivity("hall", 1, None)
    assert system.run(0.1, hall=STIRRING).sensors["hall"].state == "quiet"
    system.crash()
    assert system.run(2, hall=STIRRING).sensors["hall"].state == "quiet"
    system.values["sensor"][0]["sensitivity"] = 7
    system.crash()
    assert system.state.sensors["hall"].sensitivity == 7


def test_what_a_board_has_learnt_follows_it_to_a_new_address_until_it_is_forgotten(new_system):
    def packets_learnt():
        return system.parts.registry["hall"].main_stream(system.steady_s).detector.packets

    system, (old, new) = new_system(), (f"1a:00:00:00:00:01@10.0.0.{host}" for host in (7, 8))
    system.run(70, hall={old: QUIET})
    system.parts.finish()
    system.crash()
    system.run(5, hall={new: QUIET})
    assert (senders(system), packets_learnt()) == ({"hall": new}, 75 * 20)
    system.parts.registry.forget("hall", system.steady_s)
    system.run(2, hall={new: QUIET})
    system.parts.admission.accept("hall", new, system.steady_s)
    assert packets_learnt() <= 2 * 20


def test_a_frozen_board_is_never_quiet_after_a_restart(new_system):
    system = new_system()
    system.run(2, hall=QUIET)
    system.crash()
    assert {system.run(0.1, hall=FROZEN).sensors["hall"].state for _ in range(50)} == {
        "unavailable"
    }


@pytest.mark.parametrize("steady_for_s", [0.5, 3])
def test_a_sender_whose_clock_steps_back_starts_afresh_and_stops_nobody(new_system, steady_for_s):
    system = new_system()
    system.run(steady_for_s, hall=QUIET)
    system._packet_s -= 0.4
    system.command("arm_away")
    assert system.run(5, hall=WALKING).alarm == "triggered"


def test_a_board_on_trial_takes_up_the_mode_before_it_counts(new_system):
    system = new_system()
    system.run(3, hall=DROWNED)
    system.command("arm_home")
    state = system.run(1, hall=STIRRING)  # which only away mode takes for a person
    assert (state.alarm, system.sensors) == ("armed_home", {"hall": "quiet"})
