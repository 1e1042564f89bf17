"""A real Home Assistant discovers the alarm, arms it, sees it go off and disarms it.

    python -m checks.home_assistant PYTHON

PYTHON is the interpreter of an environment that has Home Assistant; CONTRIBUTING.md
says how to make one. Everything runs on loopback, with mosquitto and a simulated room.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from stillroom.service.control.access import set_pin
from tests.service.loopback import Mosquitto, Server, radio, wait_for
from tests.service.models import train_on_radio

PIN = "0271"
PANEL = "alarm_control_panel.stillroom_alarm"
MOTION = "binary_sensor.stillroom_hall_motion"
PERSON = "binary_sensor.stillroom_hall_person"
OCCUPANCY = "binary_sensor.stillroom_hall_occupancy"
BREATHING = "sensor.stillroom_hall_breathing_rate"
ATTIC_OCCUPANCY = "binary_sensor.stillroom_attic_occupancy"
ATTIC = "binary_sensor.stillroom_attic_motion"
PROBLEM = "binary_sensor.stillroom_problem"
EVENT = "event.stillroom_event"
ACTIVITY = "sensor.stillroom_hall_activity"
SIREN = "siren.hall"
POSITION = "sensor.stillroom_hall_position"
SIGNAL, RATE = "sensor.stillroom_hall_signal", "sensor.stillroom_hall_rate"
SENSITIVITY = "number.stillroom_hall_sensitivity"

HALL = """
[[sensor]]
name = 'hall'
source = 'UDP'
activity_model = 'activity.model'
location_model = 'location.model'
"""
ZONE = "[[zone]]\nname = 'hall'\nsensors = ['hall']\nmodes = ['away', 'night']\n"
SECOND_SENSOR = "[[sensor]]\nname = 'attic'\nsource = 'file:attic'\n"


class HomeAssistant:
    def __init__(self, process):
        self._process = process

    def states(self, call=None):
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def press(self, service, **data):
        self.states(["alarm_control_panel", service, {"entity_id": PANEL, **data}])

    def expect(self, what, entity, **wanted):
        def matches():
            found = self.states().get(entity, {})
            return all(found.get(key) == value for key, value in wanted.items())

        try:
            wait_for(matches)
        except AssertionError:
            sys.exit(f"FAILED {what}: wanted {wanted}, got {self.states().get(entity)}")
        print(f"ok  {what}", flush=True)


@contextmanager
def home_assistant(python, folder, broker):
    folder.mkdir()
    (folder / "configuration.yaml").touch()
    core = Path(__file__).with_name("home_assistant_core.py")
    command = [python, "-I", core, folder, str(broker.port)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield HomeAssistant(process)


def check_a_day(hass, node):
    hass.expect(
        "the panel is discovered, with a keypad", PANEL, state="disarmed", code_format="number"
    )
    hass.expect("a quiet zone is clear", MOTION, state="off", device_class="motion")
    hass.expect("no problem is reported", PROBLEM, state="off")
    hass.expect("the activity is shown", ACTIVITY, state="sitting")
    hass.expect("the position is shown", POSITION, state="sofa")
    for mode in ("home", "night"):
        hass.press(f"alarm_arm_{mode}")
        hass.expect(f"it arms {mode}", PANEL, state=f"armed_{mode}")
        hass.press("alarm_disarm", code=PIN)
        hass.expect("it disarms", PANEL, state="disarmed")
    hass.press("alarm_arm_away")
    hass.expect("the exit delay runs", PANEL, state="arming")
    hass.expect("it arms away", PANEL, state="armed_away")
    node.doing = "moving"
    hass.expect("the entry delay runs", PANEL, state="pending")
    hass.expect("motion is seen", MOTION, state="on")
    hass.expect("it is taken for a person", PERSON, state="on")
    hass.expect("the alarm goes off", PANEL, state="triggered")
    hass.expect("the siren sounds", SIREN, state="on")
    hass.expect("the event names the zone", EVENT, event_type="intrusion", zones=["hall"])
    hass.expect("the activity follows", ACTIVITY, state="walking")
    hass.press("alarm_disarm", code="9999")
    hass.expect("a wrong PIN is refused", EVENT, event_type="refused")
    hass.expect("and the alarm stays", PANEL, state="triggered")
    hass.press("alarm_disarm", code=PIN)
    hass.expect("the right PIN disarms", PANEL, state="disarmed", by="mqtt")
    hass.expect("and the siren stops", SIREN, state="off")
    node.doing = None
    hass.expect("a silent sensor is unavailable", MOTION, state="unavailable")
    hass.expect("and so is its occupancy", OCCUPANCY, state="unavailable")
    hass.expect("its activity is unknown", ACTIVITY, state="unknown")
    hass.expect("and that is a problem", PROBLEM, state="on")
    node.doing = "quiet"


def check_mode_changes(hass, server):
    """The hall is guarded at night and away, but not at home. Nobody types a PIN to arm."""
    hass.expect("the sensor is back", MOTION, state="off")
    for mode in ("home", "night", "away"):
        hass.press(f"alarm_arm_{mode}")
        hass.expect(f"it goes on to {mode} with no PIN", PANEL, state=f"armed_{mode}")
    server.http.post("/api/test-alert").raise_for_status()
    hass.expect("a test alert arrives", EVENT, event_type="test")
    hass.press("alarm_arm_home")
    hass.expect("guarding less is refused without the PIN", EVENT, event_type="refused")
    hass.expect("and the mode stays", PANEL, state="armed_away")
    hass.press("alarm_arm_home", code=PIN)
    hass.expect("the PIN allows it", PANEL, state="armed_home")
    hass.press("alarm_disarm", code=PIN)
    hass.expect("it disarms", PANEL, state="disarmed")


def check_sensor_entities(hass, server):
    def tune(value):
        hass.states(["number", "set_value", {"entity_id": SENSITIVITY, "value": value}])

    signal = round(server.state()["sensors"]["hall"]["link"]["rssi_dbm"])
    hass.expect("the signal is shown", SIGNAL, state=str(signal), unit_of_measurement="dBm")
    wait_for(lambda: float(hass.states()[RATE]["state"]) > 0)
    hass.expect("and the rate", RATE, unit_of_measurement="Hz")
    tune(4.5)
    hass.expect("the sensitivity can be set", SENSITIVITY, state="4.5")
    server.http.put("/api/pins", json={"name": "Guest", "pin": "1618"}).raise_for_status()
    hass.press("alarm_arm_home")
    hass.expect("it arms", PANEL, state="armed_home")
    tune(1)
    hass.expect("lowering it while armed is refused", EVENT, summary="this needs the PIN")
    hass.expect("and it stays", SENSITIVITY, state="4.5")
    tune(5)
    hass.expect("raising it is allowed", SENSITIVITY, state="5")
    hass.press("alarm_disarm", code="1618")
    hass.expect("a guest's PIN shows who disarmed", PANEL, state="disarmed", by_name="Guest")


def check_someone_still(hass, node):
    hass.expect("an empty zone is clear", OCCUPANCY, state="off", device_class="occupancy")
    hass.expect("with no breathing rate", BREATHING, state="unknown")
    node.doing = "breathing"
    hass.expect("someone who keeps still occupies it", OCCUPANCY, state="on")
    hass.expect("their rate is shown", BREATHING, state="15", unit_of_measurement="breaths/min")
    hass.press("alarm_arm_away")
    hass.expect("arming away tells of them", EVENT, event_type="still_inside", zones=["hall"])
    hass.expect("and raises no alarm", PANEL, state="armed_away")
    hass.press("alarm_disarm", code=PIN)
    node.doing = "quiet"
    hass.expect("the rate goes with them", BREATHING, state="unknown")


def check_following(hass, server, node):
    """Home Assistant publishes what Alarmo would."""

    def publish(state):
        message = {"topic": "alarmo/state", "payload": state, "retain": True}
        hass.states(["mqtt", "publish", message])
        server.wait_for_alarm(state)

    server.config.write_text(f"{server.config.read_text()}\n[follow]\n")
    hass.expect("following a panel removes Stillroom's own", PANEL, state=None)
    hass.expect("a state that is unknown is a problem", PROBLEM, state="on")
    publish("armed_away")
    hass.expect("until it is heard", PROBLEM, state="off")
    node.doing = "moving"
    hass.expect("the panel is shown a person", PERSON, state="on")
    publish("triggered")
    hass.expect("its alarm is an incident", EVENT, event_type="intrusion", zones=["hall"])
    assert hass.states().get(SIREN, {}).get("state") != "on"
    wait_for(lambda: server.incidents("intrusion")[-1]["clips"])
    publish("disarmed")
    print("ok  with a clip, and no second siren")


def check_restarts(hass, server, broker):
    broker.kill()
    hass.expect("without the broker all is unavailable", PANEL, state="unavailable")
    broker.start()
    hass.expect("it is back after a broker restart", MOTION, state="off")
    server.kill()
    hass.expect("the last will tells of a crash", PANEL, state="unavailable")
    config = server.config.read_text()
    for text, what, state in [
        (config + SECOND_SENSOR, "a new sensor appears", "unavailable"),
        (config, "a removed sensor goes", None),
    ]:
        server.kill()
        server.config.write_text(text)
        server.start()
        hass.expect(what, ATTIC, state=state)
        hass.expect("with its occupancy", ATTIC_OCCUPANCY, state=state)


def main(python):
    mosquitto = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
    with tempfile.TemporaryDirectory() as name, Mosquitto(mosquitto, name) as broker:
        folder = Path(name)
        set_pin(folder / "state", PIN)
        train_on_radio(folder)
        delays = "exit_delay_s = 2\nentry_delay_s = 2"
        with (
            Server(folder, alarm=delays, sensors=HALL + ZONE, more=broker.section) as server,
            radio(server.udp_port) as node,
        ):
            with home_assistant(python, folder / "first", broker) as hass:
                check_a_day(hass, node)
                check_mode_changes(hass, server)
                check_sensor_entities(hass, server)
                check_someone_still(hass, node)
                check_restarts(hass, server, broker)
            with home_assistant(python, folder / "second", broker) as hass:
                hass.expect("a Home Assistant that starts later finds it", PANEL, state="disarmed")
                check_following(hass, server, node)
    print("All checks passed.")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
