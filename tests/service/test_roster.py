import pytest

from stillroom.errors import SettingError
from stillroom.service.roster import TRIAL_S
from tests.service.bench import QUIET, STIRRING, WALKING


def senders(bench):
    return {name: sensor.link.sender for name, sensor in bench.state.sensors.items()}


def test_nodes_on_one_source_are_sensors_whose_names_outlast_a_restart(new_bench):
    bench = new_bench()
    bench.run(2, hall={"1": QUIET, "2": WALKING})
    assert bench.sensors == {"hall": "quiet", "hall-2": "motion"}
    bench.command("arm_away")
    bench.crash()
    assert bench.sensors == {"hall": "unavailable", "hall-2": "unavailable"}
    bench.run(6, hall={"2": QUIET})
    assert bench.sensors == {"hall": "unavailable", "hall-2": "quiet"}


def test_a_stray_frame_neither_becomes_a_sensor_nor_keeps_the_name(new_bench):
    bench = new_bench()
    bench.run(0.1, hall={"stray": QUIET})
    bench.run(2, hall={"board": QUIET})
    assert senders(bench) == {"hall": "board"}


def test_a_replaced_board_borrows_the_name_until_the_old_one_returns(new_bench):
    bench = new_bench()
    bench.run(2, hall={"old": QUIET})
    bench.crash()
    bench.run(2, hall={"new": QUIET})
    assert senders(bench) == {"hall": "new"}
    bench.run(2, hall={"new": QUIET, "old": QUIET})
    assert senders(bench) == {"hall": "old", "hall-new": "new"}


def test_a_passer_by_is_not_missed_but_a_sender_that_stayed_is(new_bench):
    bench = new_bench()
    bench.run(2, hall={"1": QUIET})
    bench.command("arm_away")
    bench.run(5, hall={"1": QUIET, "phone": QUIET, "2": QUIET})
    bench.run(TRIAL_S + 1, hall={"1": QUIET, "2": QUIET})
    assert (list(bench.sensors), bench.incidents) == (["hall", "hall-2"], [])
    bench.run(TRIAL_S + 1, hall={"1": QUIET})
    assert bench.incidents[0].sensors == ("hall-2",)

    bench.engine.roster.forget("hall-2")
    with pytest.raises(SettingError, match="config file"):
        bench.engine.roster.forget("hall")
    bench.run(1, hall={"1": QUIET})
    bench.crash()
    assert list(bench.sensors) == ["hall"]


def test_pinned_senders_get_their_names_and_others_are_ignored(new_bench):
    pins = {"hall": "AA:01", "attic": "10.0.0.7"}
    bench = new_bench([{"name": n, "source": "file:x", "sender": s} for n, s in pins.items()])
    state = bench.run(2, hall={"bb:02@10.0.0.7": WALKING, "cc:03": WALKING, "aa:01": QUIET})
    assert bench.sensors == {"hall": "quiet", "attic": "motion"}
    assert state.sources["hall"].ignored == 40


def test_made_up_senders_fill_only_their_own_source_and_keep_out_no_known_one(new_bench):
    bench = new_bench(["hall", "attic"], limits={"senders": 4})
    bench.run(2, hall={"board": QUIET})
    bench.crash()
    crowd = dict.fromkeys(map(str, range(50)), QUIET)
    bench.run(3, hall=crowd | {"board": WALKING}, attic=QUIET)
    assert len(bench.sensors) == 4 + 2
    assert (bench.sensors["hall"], bench.sensors["attic"]) == ("motion", "quiet")


def test_sensitivity_applies_at_once_and_lasts_until_the_config_changes_it(new_bench):
    bench = new_bench()
    bench.run(2, hall=STIRRING)
    bench.engine.roster.set_sensitivity("hall", 1, bench.steady_s)
    assert bench.run(0.1, hall=STIRRING).sensors["hall"].state == "quiet"
    bench.crash()
    assert bench.run(2, hall=STIRRING).sensors["hall"].state == "quiet"
    bench.values["sensor"][0]["sensitivity"] = 7
    bench.crash()
    assert bench.state.sensors["hall"].sensitivity == 7
