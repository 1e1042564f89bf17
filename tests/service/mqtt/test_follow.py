"""Following another panel, and each sensor's entities."""

import json

import pytest
from pydantic import ValidationError

from stillroom.service.alarm.machine import AlarmState
from stillroom.service.config import FollowConfig, load_config
from stillroom.service.control.access import set_pin
from stillroom.service.errors import NotInChargeError
from stillroom.service.runner import Service
from tests.service.loopback import Listener, Server, radio, wait_for
from tests.service.stepped_system import QUIET, WALKING

PIN = "0271"
PANEL, STATUS = "alarmo/state", "stillroom/status"
DISCOVERY = "homeassistant/device/stillroom/config"
SENSITIVITY = "stillroom/sensor/hall/sensitivity"
UPSTAIRS = [{"name": "upstairs", "sensors": ["bedroom"], "modes": ["away"]}]


@pytest.fixture
def following(new_system, monkeypatch):
    """With a panel that is heard well."""
    monkeypatch.setattr("stillroom.service.alarm_system.PANEL_GRACE_S", 1e9)

    def start(**follow):
        phone = {"urls": ["json://127.0.0.1:9/never-started"]}
        system = new_system(["hall", "bedroom"], zone=UPSTAIRS, follow=follow, notify=phone)
        system.run(3, hall=QUIET, bedroom=QUIET)
        return system

    return start


def hear(system, *states):
    for state in states:
        system.parts.controller.mirror(AlarmState(state), system.now())


def notices(system):
    return [notice.body for notice in system.parts.notifier.outbox.waiting()]


@pytest.mark.parametrize("alerts", [False, True])
def test_modes_incidents_and_clips_follow_and_the_panel_keeps_the_delays(following, alerts):
    system = following(alerts=alerts)
    hear(system, "arming")
    system.run(2, hall=WALKING, bedroom=QUIET)
    system.run(2, hall=QUIET, bedroom=QUIET)
    hear(system, "armed_home")
    system.run(2, hall=QUIET, bedroom=WALKING)
    assert system.incidents == []
    assert system.run(2, hall=WALKING, bedroom=QUIET).alarm == "armed_home"
    hear(system, "pending")
    assert system.run(70, hall=QUIET, bedroom=QUIET).alarm == "pending"
    hear(system, "triggered", "disarmed")
    [incident] = system.incidents
    assert (incident.mode, incident.zones, incident.triggered) == ("home", ("hall",), True)
    assert incident.clips
    assert incident.ended_at
    assert len(notices(system)) == alerts


def test_a_door_that_sets_the_panel_off_is_not_blamed_on_motion(following):
    system = following()
    hear(system, "armed_away")
    system.run(2, hall=WALKING, bedroom=QUIET)
    system.run(62, hall=QUIET, bedroom=QUIET)
    hear(system, "triggered")
    assert [(one.triggered, one.ignored) for one in system.incidents] == [(False, True)]
    system.run(2, hall=QUIET, bedroom=WALKING)
    assert (system.incidents[1].zones, system.incidents[1].triggered) == (("upstairs",), True)


def test_what_the_panel_cannot_know_is_still_told(following, monkeypatch):
    system = following()
    hear(system, "armed_away")
    system.run(6, hall=QUIET)
    monkeypatch.setattr("stillroom.service.alarm_system.PANEL_GRACE_S", 5)
    state = system.run(5, hall=WALKING)
    assert [body.split(", armed")[0] for body in notices(system)] == [
        "Lost bedroom",
        "Motion in hall, while Alarmo cannot be heard",
    ]
    unknown = "Alarmo's state is unknown, so Stillroom stays armed away: no MQTT broker is set up"
    assert unknown in state.problems


def test_an_entry_delay_ends_after_all_when_the_panel_is_no_longer_followed(following):
    system = following()
    hear(system, "armed_away", "pending")
    with pytest.raises(NotInChargeError, match="Alarmo is in charge"):
        system.command("disarm")
    del system.values["follow"]
    system.crash()
    assert system.run(1, hall=QUIET, bedroom=QUIET).alarm == "triggered"


def test_payloads_are_settings():
    follow = FollowConfig(armed_away=" ON ", armed_night=["armed_custom_bypass"])
    payloads = ("on\n", "Armed_Custom_Bypass", "armed_away")
    assert list(map(follow.state_of, payloads)) == ["armed_away", "armed_night", None]
    for wrong in ({"arming": "1", "pending": "1"}, {"topic": "alarmo/#"}):
        with pytest.raises(ValidationError):
            FollowConfig(**wrong)


def test_a_panel_on_a_real_broker(tmp_path, mosquitto, monkeypatch):
    def wait_for_doubt(words):
        wait_for(lambda: any("unknown" in p and words in p for p in service.state().problems))

    def wait_for_certainty(state):
        wait_for(lambda: not any("Alarmo" in each for each in service.state().problems))
        assert service.state().alarm == state

    monkeypatch.setattr("stillroom.service.alarm_system.PANEL_GRACE_S", 0)
    config = load_config(Server(tmp_path, more=f"{mosquitto.section}[follow]").config)
    with Service(config) as service, Listener(mosquitto.port) as mqtt:
        wait_for_doubt("nothing has come on alarmo/state")
        mqtt.publish(PANEL, "armed_vacation", retain=True)
        wait_for_certainty("armed_away")
        mqtt.publish("stillroom/alarm/set", "DISARM")
        mqtt.publish(PANEL, "on holiday")
        wait_for_doubt("'on holiday'")
        mqtt.publish(PANEL, "armed_night")
        wait_for_certainty("armed_night")
        mqtt.publish("homeassistant/status", "offline")
        wait_for_doubt("offline")
        mqtt.publish("homeassistant/status", "online")
        wait_for_certainty("armed_night")
        mqtt.wait_for(STATUS, "online")
        assert "alarm" not in json.loads(mqtt.latest[DISCOVERY])["components"]
        assert mqtt.heard("stillroom/alarm") == []
        mosquitto.kill()
        wait_for_doubt("stays armed night: the MQTT broker is away")


def test_signal_rate_and_sensitivity(tmp_path, mosquitto):
    def link():
        return json.loads(mqtt.latest.get("stillroom/sensor/hall/link", "{}"))

    set_pin(tmp_path / "state", PIN)
    server = Server(tmp_path, more=mosquitto.section)
    with (
        Listener(mosquitto.port) as mqtt,
        Service(load_config(server.config)) as service,
        radio(server.udp_port),
    ):
        mqtt.wait_for(SENSITIVITY, "5")
        mqtt.publish(f"{SENSITIVITY}/set", "3.5")
        mqtt.wait_for(SENSITIVITY, "3.5")
        service.command("arm_away")
        mqtt.publish(f"{SENSITIVITY}/set", {"sensitivity": 0, "code": PIN}, retain=True)
        for count, payload in enumerate(["1", "11", "nan", {"sensitivity": 1, "code": "0000"}], 1):
            mqtt.publish(f"{SENSITIVITY}/set", payload)
            wait_for(lambda count=count: len(mqtt.events("refused")) == count)
        for payload, shown in [("6", "6"), ({"sensitivity": 2, "code": PIN}, "2")]:
            mqtt.publish(f"{SENSITIVITY}/set", payload)
            mqtt.wait_for(SENSITIVITY, shown)
        assert mqtt.heard(SENSITIVITY) == ["5", "3.5", "6", "2"]
        wait_for(lambda: link().get("rate_hz"))
        assert -100 < link()["rssi_dbm"] < 0
        assert len(mqtt.heard("stillroom/sensor/hall/link")) <= 3
