"""What a year of running throws at the service. The broker's restart is in test_mqtt.py."""

import random
import shlex
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from stillroom.service.config import load_config
from stillroom.service.runner import Service
from tests.conftest import unavailable
from tests.service.forked_server import ForkedServer
from tests.service.loopback import Listener, Server, radio, wait_for
from tests.sources.radios import Board, esp32_line, transmitting

KILLS = 50
PENDING_FOR_LONG = "exit_delay_s = 0\nentry_delay_s = 0\n[alarm.home]\nentry_delay_s = 3600"

FOLLOWERS = {
    "disarmed": {"disarmed"},
    "armed_away": {"armed_away", "triggered"},
    "armed_home": {"armed_home", "pending"},
    "pending": {"pending"},
    "triggered": {"triggered"},
}
"""What each state may become by itself while there is motion."""
ORDERED = {"disarm": "disarmed", "arm_away": "armed_away", "arm_home": "armed_home"}


class Household:
    """Gives orders until the service dies, and remembers what it was told."""

    def __init__(self, server):
        self.server, self.random = server, random.Random(1)
        self.possible, self.incidents, self.seen = {"disarmed"}, {}, set()

    def pester(self):
        with suppress(httpx.TransportError):
            for _ in range(10_000):
                action = self.random.choice(list(ORDERED))
                self.possible |= FOLLOWERS[ORDERED[action]]  # it may die before it answers
                self.hear(self.server.command(action)["alarm"])
                time.sleep(self.random.uniform(0, 0.15))
                self.hear(self.server.state()["alarm"])
                self.incidents |= {i["id"]: i for i in self.server.get("/api/incidents", limit=3)}

    def hear(self, state):
        self.possible = set(FOLLOWERS[state])

    def has_seen_enough(self):
        alarms = sum(incident["triggered"] for incident in self.incidents.values())
        return self.seen >= {"disarmed", "pending", "triggered"} and alarms > 5

    def check(self):
        state = self.server.state()["alarm"]
        assert state in self.possible
        self.hear(state)
        self.seen.add(state)
        kept = {i["id"]: i for i in self.server.get("/api/incidents", limit=500)}
        for id, told in self.incidents.items():
            assert all(kept[id][key] == told[key] for key in ("kind", "started_at", "sensors"))
            assert kept[id]["triggered"] >= told["triggered"]


def test_kills_at_random_moments_lose_no_acknowledged_state_or_incident(tmp_path):
    chance = random.Random(0)
    with ForkedServer(tmp_path, alarm=PENDING_FOR_LONG) as server, radio(server.udp_port) as node:
        node.doing = "moving"
        household = Household(server)
        # Where a kill lands is chance, so go on until each state has been struck.
        for kill in range(4 * KILLS):
            if kill >= KILLS and household.has_seen_enough():
                break
            if kill % 2:  # The other half strike while the sensor is still coming up.
                server.wait_for_sensor("motion")
                if not household.has_seen_enough():  # Only a person raises the alarm.
                    wait_for(lambda: server.state()["sensors"]["hall"]["confirmed"])
            pest = threading.Thread(target=household.pester)
            pest.start()
            time.sleep(chance.uniform(0, 0.4))
            server.kill()
            pest.join()
            if kill % 5 == 0:  # and once more, while it is reading and writing its state back
                server.launch()
                time.sleep(chance.uniform(0, 0.1))
                server.kill()
            server.start()
            household.check()
        assert server.state()["outage"]["blind_s"] > 0
    assert household.has_seen_enough()


def test_an_unplugged_board_is_tamper_and_works_again_when_plugged_in(tmp_path):
    board = Board(tmp_path)
    config = Server(tmp_path, sensors=f"[[sensor]]\nname = 'hall'\nsource = '{board.url}'").config
    with Service(load_config(config)) as service:
        with transmitting(lambda index: board.offer(esp32_line(index))):
            wait_for(lambda: service.state().sensors["hall"].state == "quiet")
            service.command("arm_away")
        board.unplug()
        (tamper,) = wait_for(service.incidents)
        state = service.state()
        assert (tamper.kind, state.alarm) == ("tamper", "armed_away")
        assert state.sensors["hall"].state == "unavailable"
        assert not state.sources["hall"].connected

        board.plug_in()
        with transmitting(lambda index: board.offer(esp32_line(index, moving=True))):
            wait_for(lambda: service.state().alarm == "triggered")
    board.unplug()


@pytest.fixture
def small_disk(tmp_path, system_program):
    """A tmpfs on the data folder, seen only by what is started through the launcher."""
    (folder := tmp_path / "state").mkdir()
    script = f"mount -t tmpfs -o size=48m none {shlex.quote(str(folder))} && echo ready && exec cat"
    command = [system_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            unavailable("this system does not let a user mount a private tmpfs")
        enter = ["--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        yield [system_program("nsenter"), *enter], Path(f"/proc/{holder.pid}/root{folder}")


def fill(path):
    with path.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):  # noqa: PT012
        for _ in range(1000):
            file.write(bytes(1 << 16))


def test_a_full_disk_stops_no_alarm_and_the_record_catches_up(tmp_path, small_disk, mosquitto):
    launcher, disk = small_disk
    with (
        Server(tmp_path, more=mosquitto.section, launcher=launcher) as server,
        Listener(mosquitto.port) as mqtt,
        radio(server.udp_port) as node,
    ):
        server.wait_for_sensor("quiet")
        fill(disk / "filler")
        assert server.command("arm_away")["problems"] == []
        assert not (disk / "reserve").exists()

        server.stop()
        fill(disk / "filler")
        server.start()
        assert server.state()["alarm"] == "armed_away"
        node.doing = "moving"
        mqtt.wait_for("stillroom/alarm", "triggered")
        wait_for(lambda: "was not kept" in " ".join(server.state()["problems"]))
        assert "not being saved" in " ".join(server.state()["problems"])
        assert [i["kind"] for i in server.get("/api/incidents")] == ["intrusion", "outage"]

        (disk / "filler").unlink()
        wait_for(lambda: "not being saved" not in " ".join(server.state()["problems"]))
        wait_for((disk / "reserve").exists)
        server.kill()
        server.start()
        assert server.state()["alarm"] == "triggered"
        assert server.get("/api/incidents")[1]["triggered"]


def test_wall_clock_jumps_disturb_neither_sensors_nor_delays(tmp_path, monkeypatch):
    server, true_time = Server(tmp_path, alarm="exit_delay_s = 3600"), time.time
    with Service(load_config(server.config)) as service, radio(server.udp_port) as node:

        def packets():
            return service.state().sensors["hall"].link.packets

        wait_for(lambda: service.state().sensors["hall"].state == "quiet")
        service.command("arm_away")
        for jump_s in (86_400, -86_400):
            monkeypatch.setattr(time, "time", lambda jump_s=jump_s: true_time() + jump_s)
            wait_for(lambda before=packets(): packets() > before + 100)  # noqa: B008
            state = service.state()
            assert (state.alarm, state.sensors["hall"].state) == ("arming", "quiet")
            assert 3400 < state.remaining_s < 3600
        node.doing = "moving"
        wait_for(lambda: service.state().sensors["hall"].state == "motion")
        assert [span.state for span in service.timeline().sensors["hall"]][-2:] == [
            "quiet",
            "motion",
        ]


def test_unplugging_a_board_behind_a_link_does_not_stop_the_service(tmp_path):
    """Under systemd the service has no terminal, and would adopt the first one that it opens."""
    board = Board(tmp_path)
    sensors = f"[[sensor]]\nname = 'hall'\nsource = '{board.path}'"
    with Server(tmp_path, sensors=sensors, launcher=["setsid"]) as server:
        for is_connected, step in [
            (True, board.unplug),
            (False, board.plug_in),
            (True, board.unplug),
        ]:
            wait_for(lambda now=is_connected: server.state()["sources"]["hall"]["connected"] == now)
            step()
        assert server.process.poll() is None
