"""Each zone's occupancy and breathing rate, on a real mosquitto."""

import json

import pytest

from tests.service.loopback import Listener, wait_for
from tests.service.stepped_system import ASLEEP, HELD, PANTING, QUIET, UNSURE

OCCUPANCY, BREATHING = "stillroom/zone/flat/occupancy", "stillroom/zone/flat/breathing"
DISCOVERY = "homeassistant/device/stillroom/config"


@pytest.fixture
def connected(new_system, mosquitto):
    system = new_system(
        ["bed"],
        zone=[{"name": "flat", "sensors": ["bed"]}],
        mqtt={"host": "127.0.0.1", "port": mosquitto.port},
    )
    broker = system.parts.mqtt.broker
    with Listener(mosquitto.port) as mqtt:
        broker.start()
        wait_for(lambda: broker.is_connected and broker.greetings)
        yield system, mqtt
        broker.stop()


def test_occupancy_has_an_availability_of_its_own_and_keeps_its_id_at_a_rename(connected):
    system, mqtt = connected
    for level, payload in [(QUIET, "OFF"), (HELD, "ON"), (UNSURE, "None")]:
        system.run(3, bed=level)
        mqtt.wait_for(OCCUPANCY, payload)
    assert mqtt.latest["stillroom/zone/flat/motion"] == "OFF"
    before = json.loads(mqtt.latest[DISCOVERY])["components"]["occupancy_flat"]
    assert before["device_class"] == "occupancy"
    assert [each["topic"] for each in before["availability"]] == ["stillroom/status", OCCUPANCY]

    system.settings.edit(lambda edit: edit.change_zone("flat", {"name": "loft"}), None)
    system.run(1, bed=ASLEEP)
    mqtt.wait_for(BREATHING, "14")
    after = json.loads(mqtt.latest[DISCOVERY])["components"]
    assert after["occupancy_flat"] == before | {"name": "loft occupancy"}
    assert after["breathing_flat"]["name"] == "loft breathing rate"


def test_a_rate_that_comes_and_goes_floods_nothing(connected):
    system, mqtt = connected
    system.run(3, bed=HELD)
    for level in (ASLEEP, PANTING, HELD, HELD) * 14:
        system.run(1, bed=level)
    system.run(1, bed=QUIET)
    wait_for(lambda: mqtt.heard(OCCUPANCY)[-2:] == ["ON", "OFF"])
    assert mqtt.heard(BREATHING) == ["None", "14", "None", "14", "None"]
