"""`stillroom init` and `stillroom serve`, as processes."""

import json
import socket
import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.loopback import TOKEN, Server, radio, wait_for
from tests.sources.radios import free_port, send_udp, transmitting


def test_from_a_break_in_to_a_marked_clip(tmp_path, run_cli):
    with Server(tmp_path) as server, radio(server.udp_port) as node:
        server.wait_for_sensor("quiet")
        assert server.command("arm_away")["alarm"] == "armed_away"
        node.doing = "moving"
        server.wait_for_alarm("triggered")
        (incident,) = wait_for(lambda: [i for i in server.get("/api/incidents") if i["clips"]])
        assert (incident["summary"], incident["simulated"]) == ("Motion in hall", False)

        replay = server.get("/api/incidents/1/replay", sensor="hall")
        assert (replay["motion"][0], replay["motion"][-1]) == (False, True)
        assert len(replay["amplitude_db"][0]) == 51
        server.http.put("/api/incidents/1/mark", json={"mark": "real"}).raise_for_status()
        samples = {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(server.http.get("/metrics").text)
            for sample in family.samples
        }
        assert samples["stillroom_alarm_state", "triggered"] == 1
        assert samples["stillroom_alerts_total", "intrusion"] == 1
        assert samples["stillroom_sensor_packets_total", "hall"] > 0
        timeline = server.get("/api/timeline")
        assert [span["state"] for span in timeline["alarm"]][-2:] == ["armed_away", "triggered"]
        assert server.stop() == 0

    files = [server.data_dir, *server.data_dir.rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in files} == {0}
    assert TOKEN not in server.log.read_text()
    assert "clips/000001-1.npz,motion" in (server.data_dir / "labels.csv").read_text()
    detected = run_cli("detect", server.data_dir / "clips" / "000001-1.npz", "--json")
    (event,) = json.loads(detected.stdout)["events"]
    assert event["start_s"] == pytest.approx(incident["clips"][0]["onset_s"], abs=0.2)


def test_silent_and_frozen_nodes_are_unavailable_while_a_flood_starves_nobody(tmp_path):
    noisy_port, garbage = free_port(), np.random.default_rng(0).bytes(1000)
    noisy = f"[[sensor]]\nname = 'noisy'\nsource = 'udp://127.0.0.1:{noisy_port}'"
    with (
        Server(tmp_path, more=noisy) as server,
        radio(server.udp_port, 1) as first,
        transmitting(lambda _: send_udp(noisy_port, [garbage] * 100)),
    ):
        server.wait_for_sensor("quiet")
        with radio(server.udp_port, 2) as second, radio(server.udp_port, 3) as third:
            wait_for(lambda: len(server.state()["new_senders"]) == 2)
            server.http.post("/api/senders/accept", json={"source": "hall"}).raise_for_status()
            server.wait_for_sensor("quiet", "hall-2")
            server.wait_for_sensor("quiet", "hall-3")
            second.doing, third.doing, first.doing = None, "frozen", "moving"
            time.sleep(5)
            state = server.state()
    assert {name: sensor["state"] for name, sensor in state["sensors"].items()} == {
        "hall": "motion",
        "hall-2": "unavailable",
        "hall-3": "unavailable",
        "noisy": "unavailable",
    }
    assert "same frames" in state["sensors"]["hall-3"]["reason"]
    assert "none is CSI" in state["sensors"]["noisy"]["reason"]
    assert state["sources"]["hall"]["dropped"] == 0


def test_the_watchdog_is_fed_and_a_second_service_is_kept_out(tmp_path, monkeypatch, run_cli):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as watchdog:
        watchdog.bind(f"\0{tmp_path}"[:100])
        watchdog.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{tmp_path}"[:100])
        with Server(tmp_path) as server:
            assert watchdog.recv(100) == b"WATCHDOG=1"
            second = run_cli("serve", server.config)
    assert second.returncode == 2
    assert "another process is using it" in second.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sensitivty = 3", "unknown key 'sensitivty'"),
        ("model = 'absent.model'", "absent.model: No such file"),
        ("[notify]\nurls = ['nowhere://s3cret']", "notify.urls[1] is not an address"),
    ],
)
def test_a_bad_config_stops_the_start_and_says_why(tmp_path, run_cli, line, cause):
    result = run_cli("serve", Server(tmp_path, more=line).config)
    assert result.returncode == 2
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert "s3cret" not in result.stderr


def test_init_writes_a_private_config_and_a_unit_and_never_overwrites(tmp_path, run_cli):
    folder = tmp_path / "my 100% home"
    assert run_cli("init", folder, "--source", "udp://127.0.0.1:5005").returncode == 0
    config = folder / "stillroom.toml"
    assert config.stat().st_mode & 0o777 == 0o600
    unit = (folder / "stillroom.service").read_text()
    assert f'stillroom" serve "{tmp_path}/my 100%% home/stillroom.toml"' in unit

    config.write_text(edited := config.read_text().replace('"state"', '"data"'))
    # With no terminal, the prompt reads standard input.
    typed = {"input": "2718\n2718\n", "start_new_session": True}
    again = run_cli("init", config, "--pin", **typed)
    assert (again.returncode, config.read_text()) == (0, edited)
    assert (folder / "data" / "pin").exists()
    assert "2718" not in again.stdout + again.stderr
