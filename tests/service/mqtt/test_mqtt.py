"""The service against a real mosquitto."""

import json
import subprocess

import pytest

from stillroom.service.config import load_config
from stillroom.service.control.access import set_pin
from stillroom.service.runner import Service
from tests.service.loopback import Listener, Mosquitto, Server, radio, wait_for

ALARM, COMMAND, STATUS = "stillroom/alarm", "stillroom/alarm/set", "stillroom/status"
MOTION = "stillroom/zone/hall/motion"
DISCOVERY = "homeassistant/device/stillroom/config"
PIN, PASSWORD = "0271", "correct-horse"


def test_arming_an_alarm_disarming_and_the_last_will(tmp_path, mosquitto):
    set_pin(tmp_path / "state", PIN)
    with Listener(mosquitto.port) as mqtt, Server(tmp_path, more=mosquitto.section) as server:
        mqtt.wait_for(STATUS, "online")
        assert mqtt.latest[MOTION] == "None"
        assert PIN not in mqtt.latest[DISCOVERY]
        with radio(server.udp_port) as node:
            mqtt.wait_for(MOTION, "OFF")
            mqtt.publish(COMMAND, "ARM_AWAY")
            mqtt.wait_for(ALARM, "armed_away")
            node.doing = "moving"
            mqtt.wait_for(ALARM, "triggered")
            mqtt.wait_for(MOTION, "ON")
            assert wait_for(lambda: mqtt.events("intrusion"))[0]["zones"] == ["hall"]

        refused = ["DISARM", {"action": "DISARM", "code": "9999"}, "ARM_HOME", b"\xff{", "{" * 9999]
        for count, payload in enumerate(refused, 1):
            mqtt.publish(COMMAND, payload)
            wait_for(lambda count=count: len(mqtt.events("refused")) == count)
        assert mqtt.latest[ALARM] == "triggered"
        mqtt.publish(COMMAND, {"action": "DISARM", "code": PIN})
        mqtt.wait_for(ALARM, "disarmed")

        mqtt.wait_for(MOTION, "None")
        wait_for(lambda: "hall" in mqtt.latest["stillroom/problem"])
        server.kill()
        mqtt.wait_for(STATUS, "offline")
    assert "9999" not in server.log.read_text()


def test_retained_commands_are_ignored_when_sent_and_when_replayed(tmp_path, mosquitto):
    set_pin(tmp_path / "state", PIN)
    config = load_config(Server(tmp_path, more=mosquitto.section).config)
    with Listener(mosquitto.port) as mqtt:
        for start in range(2):
            with Service(config) as service:
                mqtt.wait_for(STATUS, "online")
                if start == 0:
                    service.command("arm_away")
                    mqtt.publish(COMMAND, {"action": "DISARM", "code": PIN}, retain=True)
                mqtt.publish(COMMAND, "a marker that follows it")
                wait_for(lambda start=start: len(mqtt.events("refused")) > start)
                assert service.state().alarm == "armed_away"
            mqtt.wait_for(STATUS, "offline")


def test_an_alarm_during_a_broker_outage_is_published_when_it_is_back(tmp_path, mosquitto):
    server = Server(tmp_path, more=mosquitto.section)
    set_pin(server.data_dir, PIN)
    with Service(load_config(server.config)) as service, radio(server.udp_port) as node:
        with Listener(mosquitto.port) as mqtt:
            mqtt.wait_for(MOTION, "OFF")
        service.command("arm_away")
        mosquitto.kill()
        node.doing = "moving"
        wait_for(lambda: service.state().alarm == "triggered")
        wait_for(lambda: any("MQTT broker" in problem for problem in service.state().problems))

        mosquitto.start()
        with Listener(mosquitto.port) as mqtt:
            mqtt.wait_for(STATUS, "online")
            mqtt.wait_for(ALARM, "triggered")
            mqtt.wait_for("stillroom/zone/hall/confirmed", "ON")
            wait_for(lambda: mqtt.heard(DISCOVERY))
            mqtt.publish("homeassistant/status", "online")
            wait_for(lambda: len(mqtt.heard(DISCOVERY)) == 2)
            mqtt.publish(COMMAND, {"action": "DISARM", "code": PIN})
            mqtt.wait_for(ALARM, "disarmed")


def test_names_stay_out_of_topics_and_a_removed_sensor_leaves_no_entity(tmp_path, mosquitto):
    name = "{{ 1 }}/#+ <b>"
    attic = f"[[sensor]]\nname = '{name}'\nsource = 'file:attic'\n"
    with Listener(mosquitto.port) as mqtt:
        for more in (attic, ""):
            with Service(load_config(Server(tmp_path, more=more + mosquitto.section).config)):
                mqtt.wait_for(STATUS, "online")
            mqtt.wait_for(STATUS, "offline")
        before, farewell, after = (json.loads(text)["components"] for text in mqtt.heard(DISCOVERY))
    gone = before.keys() - after.keys()
    kinds = ("motion", "person", "occupancy", "breathing rate", "signal", "rate", "sensitivity")
    assert {before[key]["name"] for key in gone} == {f"{name} {kind}" for kind in kinds}
    for key in gone:
        assert farewell[key] == {"platform": before[key]["platform"]}
        assert mqtt.heard(before[key]["state_topic"])[1:] == [""]


@pytest.fixture
def secure_broker(tmp_path, system_program):
    certificate, key, logins = (tmp_path / name for name in ("cert.pem", "key.pem", "logins"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    for command in (
        [
            *(system_program("openssl"), *request.split(), "-out", certificate, "-keyout", key),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
        ],
        [system_program("mosquitto_passwd"), "-b", "-c", logins, "alarm", PASSWORD],
    ):
        subprocess.run(command, check=True, capture_output=True)
    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {logins}"
    with Mosquitto(system_program("mosquitto"), tmp_path, settings) as broker:
        yield broker


def test_login_and_tls(tmp_path, secure_broker, caplog):
    def service(password, ca_file):
        section = f"{secure_broker.section}username='alarm'\npassword='{password}'\ntls=true\n"
        return Service(load_config(Server(tmp_path, more=section + ca_file).config))

    trusted = "ca_file = 'cert.pem'"
    for password, ca_file, cause in [
        (f"in{PASSWORD}", trusted, "not authorized"),
        (PASSWORD, "", "certificate verify failed"),
    ]:
        with service(password, ca_file) as refused:
            wait_for(lambda cause=cause: cause in " ".join(refused.state().problems))
            assert PASSWORD not in refused.state().model_dump_json()
    with (
        Listener(secure_broker.port, ("alarm", PASSWORD), tmp_path / "cert.pem") as mqtt,
        service(PASSWORD, trusted),
    ):
        mqtt.wait_for(STATUS, "online")
    assert PASSWORD not in caplog.text
