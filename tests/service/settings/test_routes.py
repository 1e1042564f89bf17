"""The set-up routes of a real `stillroom serve`."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from stillroom.service.config import load_config
from stillroom.service.control.access import set_pin
from stillroom.service.runner import Service
from stillroom.service.web.setup import setup_routes
from stillroom.sources.transports import usb_serial_ports
from tests.service.loopback import Listener, Server, radio, wait_for
from tests.sources.radios import Board, esp32_line, free_port, transmitting

PIN = "2468"
ZONE = {"name": "front", "sensors": ["hall"]}
V1_CONFIG = """\
# Our flat
data_dir = "state"   # keep

[[sensor]]
name = "hall"        # by the door
source = "file:hall"

# the end
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("setup"))
    set_pin(server.data_dir, PIN)
    with server, radio(server.udp_port):
        server.wait_for_sensor("quiet")
        yield server


def send(server, method, path, **body):
    return server.http.request(method, f"/api/{path}", json=body)


def save(server, method, path, **body):
    answer = send(server, method, path, **body)
    assert answer.is_success, answer.text
    return answer


def test_every_route_needs_the_token_and_every_change_the_pin_while_armed(server, inbox):
    source = f"udp://127.0.0.1:{free_port()}"
    changes = [
        ("POST", "sensors", {"name": "attic", "source": source}),
        ("PATCH", "setup/sensors?sensor=attic", {"name": "loft"}),
        ("DELETE", "setup/sensors?sensor=loft", {}),
        ("POST", "setup/zones", ZONE),
        ("PATCH", "setup/zones?zone=front", ZONE | {"nobody_sleeps": True}),
        ("DELETE", "setup/zones?zone=front", {}),
        ("PATCH", "setup/alarm", {"trigger_s": 60}),
        ("PATCH", "setup/mqtt", {"host": "127.0.0.1", "port": inbox.server_port}),
        ("DELETE", "setup/mqtt", {}),
        ("POST", "setup/alerts", {"url": f"{inbox.url}/phone"}),
        ("DELETE", "setup/alerts?number=1", {}),
        ("PUT", "setup/heartbeat", {"url": f"http://127.0.0.1:{inbox.server_port}/phone"}),
        ("DELETE", "setup/heartbeat", {}),
        ("POST", "setup/checkup", {"source": source}),
    ]
    routes = {(*route.methods, route.path) for route in setup_routes(None).routes}
    tried = {(method, f"/api/{path.partition('?')[0]}") for method, path, _ in changes}
    assert tried == {route for route in routes if route[0] != "GET"}
    for method, path in routes:
        assert server.http.request(method, path, headers={"Authorization": ""}).status_code == 401

    server.command("arm_away")
    for method, path, body in changes:
        before = server.config.read_text()
        assert send(server, method, path, **body).status_code == 403
        assert server.config.read_text() == before
        save(server, method, path, **body, code=PIN)
        assert (server.config.read_text() == before) == (path == "setup/checkup")
    assert server.command("disarm", PIN)["sensors"]["hall"]["state"] == "quiet"
    assert server.get("/api/incidents") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("POST", "sensors", {"name": " hall ", "source": "COM3"}, "already a sensor named"),
        ("POST", "sensors", {"name": "", "source": "COM3"}, "name: String should have at least"),
        ("POST", "sensors", {"name": "a\nb", "source": "COM3"}, "control characters"),
        ("POST", "sensors", {"name": "a", "source": "udp://5005"}, "udp://HOST:PORT"),
        ("POST", "sensors", {"name": "a", "source": "~no one/a"}, "only in the config file"),
        ("POST", "setup/checkup", {"source": "replay:stillroom.toml"}, "only in the config file"),
        ("PATCH", "setup/sensors?sensor=hal", {"name": "a"}, "no sensor named 'hal'"),
        ("PATCH", "setup/sensors?sensor=hall", {"model": "a"}, "model: Extra inputs"),
        ("POST", "setup/zones", ZONE | {"sensors": ["hal"]}, "lists 'hal', which is no sensor"),
        ("POST", "setup/zones", ZONE | {"sensors": []}, "needs at least one entry"),
        ("PATCH", "setup/alarm", {"night": {"exit_delay_s": -1}}, "night.exit_delay_s"),
        ("PATCH", "setup/alarm", {"trigger_s": 1e300}, "trigger_s"),
        ("PATCH", "setup/mqtt", {"host": "127.0.0.1:1883"}, "give only a name"),
        ("PATCH", "setup/mqtt", {"host": "127.0.0.1", "password": "s3cret"}, "needs a username"),
        ("POST", "setup/alerts", {"url": "s3cret"}, "not an address that apprise understands"),
        ("POST", "setup/alerts", {"url": "json://127.0.0.1/s3cret?Template=a"}, "names a file"),
        ("DELETE", "setup/alerts?number=0", {}, "no alert address 0"),
        ("PUT", "setup/heartbeat", {"url": "file:s3cret"}, "heartbeat.url"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(server, method, path, body, message):
    before = server.config.read_text(), server.get("/api/setup")
    answer = send(server, method, path, **body)
    assert answer.status_code in (404, 422)
    assert message in answer.json()["detail"]
    assert "s3cret" not in answer.text
    assert (server.config.read_text(), server.get("/api/setup")) == before


def test_outputs_start_and_stop_in_place_and_no_secret_comes_back(server, mosquitto, inbox):
    broker = {"host": "127.0.0.1", "port": mosquitto.port, "username": "me"}
    inbox.working.add("/s3cret")
    with Listener(mosquitto.port) as listener:
        save(server, "PATCH", "setup/mqtt", **broker, password="s3cret")
        save(server, "POST", "setup/alerts", url=f"{inbox.url}/phone")
        save(server, "PUT", "setup/heartbeat", url=f"http://127.0.0.1:{inbox.server_port}/s3cret")
        listener.wait_for("stillroom/status", "online")
        wait_for(lambda: ("/s3cret", {}) in inbox.taken)
        assert [each["delivered"] for each in save(server, "POST", "test-alert").json()] == [True]
        shown = json.dumps([server.get("/api/setup"), server.state()]) + server.log.read_text()
        assert "s3cret" not in shown

        moved = send(server, "PATCH", "setup/mqtt", **broker | {"port": inbox.server_port})
        assert "type its password again" in moved.text
        save(server, "PATCH", "setup/mqtt", **broker, tls=False, panel=True)
        assert load_config(server.config).mqtt.password.get_secret_value() == "s3cret"
        for path in ("mqtt", "alerts?number=1", "heartbeat"):
            save(server, "DELETE", f"setup/{path}")
        listener.wait_for("stillroom/status", "offline")
    assert "s3cret" not in server.config.read_text()


def test_a_renamed_sensor_keeps_its_entities_and_its_timeline(server, mosquitto):
    def entities():
        device = json.loads(listener.latest.get("homeassistant/device/stillroom/config", "{}"))
        return {part["unique_id"]: part["name"] for part in device.get("components", {}).values()}

    with Listener(mosquitto.port) as listener:
        save(server, "PATCH", "setup/mqtt", host="127.0.0.1", port=mosquitto.port)
        before, spans = wait_for(entities), server.get("/api/timeline")["sensors"]["hall"]
        save(server, "PATCH", "setup/sensors?sensor=hall", name="Flur")
        wait_for(lambda: entities()["stillroom_motion_hall"] == "Flur motion")
        assert entities().keys() == before.keys()
        assert len(server.get("/api/timeline")["sensors"]["Flur"]) == len(spans) > 1
        save(server, "PATCH", "setup/sensors?sensor=Flur", name="hall")
        save(server, "DELETE", "setup/mqtt")
    assert "id =" not in server.config.read_text()


def test_a_port_is_checked_before_and_after_it_is_a_sensor_and_then_let_go(server, tmp_path):
    def findings(checkup):
        return [finding["name"] for finding in checkup["findings"]]

    board = Board(tmp_path)
    with transmitting(lambda index: board.offer(esp32_line(index, rate_hz=50, rssi=-88)), 50):
        before = save(server, "POST", "setup/checkup", source=board.url).json()
        save(server, "POST", "sensors", name="attic", source=board.url)
        server.wait_for_sensor("quiet", "attic")
        after = server.get("/api/setup/checkup", sensor="attic")
        assert (after["rssi_dbm"], round(after["rate_hz"])) == (-88, 50)
        assert {*findings(before)} & {*findings(after)}
        save(server, "DELETE", "setup/sensors?sensor=attic")
        wait_for(lambda: save(server, "POST", "setup/checkup", source=board.url).json()["rate_hz"])
    board.unplug()


def test_ports_are_listed_as_they_appear_until_a_sensor_reads_them(tmp_path, monkeypatch):
    board, plugged = Board(tmp_path), []
    device = os.path.realpath(board.path)
    monkeypatch.setattr("stillroom.sources.transports.comports", lambda: plugged)
    (path := tmp_path / "stillroom.toml").write_text("")
    with Service(load_config(path)) as service:
        assert usb_serial_ports() == service.setup().free_ports == []
        port = {"vid": 1, "pid": 2, "serial_number": None, "description": "CP2102"}
        plugged.append(SimpleNamespace(device=device, **port))
        assert [port.path for port in service.setup().free_ports] == [device]
        service.settings.edit(lambda edit: edit.add_sensor("hall", device), None)
        assert service.setup().free_ports == []
    with Service(load_config(path)) as service:
        assert list(service.state().sensors) == ["hall"]
    board.unplug()


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_version_1_config_and_state_upgrade_whole(tmp_path, is_read_only):
    def start():
        with Service(load_config(path)) as service:
            state = service.state()
            assert (state.alarm, state.mode, state.pin_set) == ("triggered", "night", True)
            assert service.incident(1).clips
            return {name: (s.link.sender, s.sensitivity) for name, s in state.sensors.items()}

    shutil.copytree(Path(__file__).parents[1] / "state-v1", tmp_path / "state")
    (path := tmp_path / "stillroom.toml").write_text(V1_CONFIG)
    as_left = {"hall": ("1", 5), "hall-2": ("2", 3)}
    if is_read_only:
        path.chmod(0o400)
        assert (start(), start(), path.read_text()) == (as_left, as_left, V1_CONFIG)
        path.chmod(0o600)
    assert start() == as_left
    moved = "accepted_sensitivity = {hall-2 = 3}\n"
    assert path.read_text() == V1_CONFIG.replace('hall"\n\n', f'hall"\n{moved}\n')
    path.write_text(path.read_text().replace("= 3", "= 8"))
    assert start()["hall-2"] == ("2", 8)
