"""Changing modes, the PIN and unguarded rooms, on `stillroom serve`."""

import time

import numpy as np

from stillroom.service.control.access import FREE_GUESSES, set_pin
from tests.service.loopback import Listener, Server, radio
from tests.sources.radios import channel, free_port, ruview_datagram, send_udp, transmitting

PIN = "2718"
ALARM, COMMAND = "stillroom/alarm", "stillroom/alarm/set"


def bedroom(port):
    return (
        f"[[sensor]]\nname = 'bedroom'\nsource = 'udp://127.0.0.1:{port}'\n"
        "[[zone]]\nname = 'upstairs'\nsensors = ['bedroom']\nmodes = ['away']\n"
    )


def status(server, action, code=None):
    return server.http.post("/api/alarm", json={"action": action, "code": code}).status_code


def test_home_assistant_tightens_without_a_keypad_and_hears_of_a_refusal(
    tmp_path, mosquitto, inbox
):
    set_pin(tmp_path / "state", PIN)
    delays = "exit_delay_s = 600\nentry_delay_s = 600\n[alarm.home]\nexit_delay_s = 0"
    more = bedroom(port := free_port()) + mosquitto.section + inbox.section
    with (
        Listener(mosquitto.port) as mqtt,
        Server(tmp_path, alarm=delays, more=more) as server,
        radio(server.udp_port) as hall,
        radio(port, doing="moving"),
    ):
        server.wait_for_sensor("quiet")
        server.wait_for_sensor("motion", "bedroom")
        mqtt.wait_for("stillroom/status", "online")
        for action, state in [("HOME", "armed_home"), ("NIGHT", "armed_night"), ("AWAY", "arming")]:
            mqtt.publish(COMMAND, {"action": f"ARM_{action}", "code": None})
            mqtt.wait_for(ALARM, state)
        zones = server.state()["zones"]
        assert (zones["hall"]["armed"], zones["upstairs"]["armed"]) == (True, False)

        mqtt.publish(COMMAND, {"action": "ARM_HOME", "code": None})
        inbox.wait_for("Refused arm home over MQTT: this needs the PIN")
        assert (server.state()["alarm"], server.state()["mode"]) == ("arming", "away")
        hall.doing = "moving"
        mqtt.wait_for(ALARM, "pending")
        assert [incident["zones"] for incident in server.incidents("intrusion")] == [["hall"]]


def test_no_arming_command_gets_anyone_out_of_the_entry_delay(tmp_path, inbox):
    delays = "exit_delay_s = 1\nentry_delay_s = 4"
    with Server(tmp_path, alarm=delays, more=inbox.section) as server:
        with radio(server.udp_port, doing="moving"):
            server.wait_for_sensor("motion")
            server.command("arm_home")
            server.wait_for_alarm("pending")
            left_s = server.state()["remaining_s"]
            for action in ("arm_home", "arm_away", "arm_away"):
                state = server.command(action)
                assert (state["alarm"], state["remaining_s"] <= left_s) == ("pending", True)
            server.wait_for_alarm("triggered")
        assert [incident["triggered"] for incident in server.incidents("intrusion")] == [True]
        server.command("disarm")
        inbox.wait_for("Silenced by web after an alarm, disarmed")


def test_whatever_weakens_an_armed_alarm_needs_the_pin(tmp_path):
    def tune(sensitivity, **more):
        body = {"sensor": "hall", "sensitivity": sensitivity, **more}
        return server.http.put("/api/sensitivity", json=body).status_code

    set_pin(tmp_path / "state", PIN)
    with Server(tmp_path) as server:
        assert tune(4) == 204
        server.command("arm_away")
        assert [tune(0), tune(0, code="0000"), tune(6), tune(5)] == [403, 403, 204, 403]
        assert server.http.delete("/api/sensors?sensor=hall").status_code == 403
        assert server.state()["sensors"]["hall"]["sensitivity"] == 6
        assert tune(0, code=PIN) == 204


def test_raising_the_sensitivity_again_and_again_hides_no_walk(tmp_path):
    set_pin(tmp_path / "state", PIN)
    with Server(tmp_path) as server, radio(server.udp_port) as node:
        server.wait_for_sensor("quiet")
        server.command("arm_away")
        for step in range(1, 2000):
            body = {"sensor": "hall", "sensitivity": 5 + step / 2000}
            server.http.put("/api/sensitivity", json=body).raise_for_status()
            node.doing = "moving"
            if (alarm := server.state()["alarm"]) == "triggered":
                break
            time.sleep(0.02)
    assert alarm == "triggered"


def test_a_sensor_drowned_in_noise_has_no_veto(tmp_path):
    def send_noise(index):
        noise = np.random.default_rng(index).normal(0, 25, 128) * (channel(0) != 0)
        values = (channel(index) / 8 + noise).clip(-127, 127).astype(np.int8)
        send_udp(port, [ruview_datagram(index)[:-128] + values.tobytes()])

    more = (
        f"[[sensor]]\nname = 'far'\nsource = 'udp://127.0.0.1:{(port := free_port())}'\n"
        "[[zone]]\nname = 'shop'\nsensors = ['hall', 'far']\nagree = 2"
    )
    with (
        Server(tmp_path, more=more) as server,
        radio(server.udp_port) as node,
        transmitting(send_noise),
    ):
        server.wait_for_sensor("quiet")
        time.sleep(5)
        state = server.command("arm_away")
        node.doing = "moving"
        server.wait_for_alarm("triggered")
        assert state["unguarded"] == ["far"]
        assert "noise" in server.state()["sensors"]["far"]["reason"]


def test_dead_boards_are_named_before_the_owner_has_left(tmp_path, inbox):
    more = bedroom(free_port()) + inbox.section
    with Server(tmp_path, alarm="exit_delay_s = 600", more=more) as server:
        with radio(server.udp_port):
            server.wait_for_sensor("quiet")
            state = server.command("arm_away")
            assert (state["alarm"], state["unguarded"]) == ("arming", ["bedroom"])
            inbox.wait_for("Not guarded: bedroom, armed away")
        inbox.wait_for("Not guarded: hall, armed away")
        assert server.state()["alarm"] == "arming"
    assert len(inbox.told("Not guarded")) == 2


def test_wrong_pins_are_told_and_a_new_pin_ends_the_wait(tmp_path, inbox):
    set_pin(tmp_path / "state", PIN)
    with Server(tmp_path, more=inbox.section) as server:
        server.command("arm_away")
        assert {status(server, "disarm", "0000") for _ in range(FREE_GUESSES)} == {403}
        assert status(server, "disarm", PIN) == 429
        set_pin(server.data_dir, "3141")
        assert [status(server, "disarm", code) for code in (PIN, "3141")] == [403, 200]
        inbox.wait_for("3 wrong PINs in a row by web")
        inbox.wait_for("5 wrong PINs in a row by web")


def test_a_restart_neither_ends_a_wait_nor_brings_back_one_that_has_ended(tmp_path):
    def wait_s():
        answer = server.http.post("/api/alarm", json={"action": "disarm", "code": PIN})
        return int(answer.headers["Retry-After"])

    set_pin(tmp_path / "state", PIN)
    with Server(tmp_path) as server:
        server.command("arm_away")
        for _ in range(FREE_GUESSES):
            status(server, "disarm", "0000")
        time.sleep(2)
        before_s = wait_s()
        server.kill()
        server.start()
        left_s = wait_s()
        assert 0 < left_s <= before_s
        time.sleep(left_s)
        server.kill()
        server.start()
        assert status(server, "disarm", PIN) == 200
