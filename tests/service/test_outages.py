"""Damaged stores, freezes and stops, on `stillroom serve`."""

import os
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from stillroom.service.control.access import set_pin
from tests.service.loopback import Server, radio, wait_for
from tests.sources.radios import free_port

DAMAGES = {
    "emptied": lambda folder: os.truncate(folder / "state.db", 0),
    "log lost": lambda folder: (folder / "state.db-wal").unlink(),
    "cut": lambda folder: os.truncate(folder / "state.db", 8192),
}


def break_in(server, node):
    """Returns the incident once it has a clip."""
    known = server.incidents("intrusion")
    node.doing = "quiet"
    server.wait_for_sensor("quiet")
    server.command("arm_away")
    node.doing = "moving"
    new = wait_for(lambda: [i for i in server.incidents("intrusion")[len(known) :] if i["clips"]])
    node.doing = "quiet"
    server.command("disarm")
    return new[0]


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    yield
    server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_store_loses_neither_the_mode_nor_the_evidence(tmp_path, inbox, damage):
    with Server(tmp_path, more=inbox.section) as server, radio(server.udp_port) as node:
        first = break_in(server, node)["id"]
        server.http.put(f"/api/incidents/{first}/mark", json={"mark": "real"}).raise_for_status()
        server.wait_for_sensor("quiet")
        server.command("arm_night")
        server.stop() if damage == "cut" else server.kill()
        clip = server.data_dir / "clips" / "000001-1.npz"
        evidence = clip.read_bytes()

        DAMAGES[damage](server.data_dir)
        server.start()
        assert server.state()["alarm"] == "armed_night"
        inbox.wait_for("Stored state damaged")
        assert "damaged" in " ".join(server.state()["problems"])
        assert list(server.data_dir.glob("damaged-*/state.db"))
        server.command("disarm")
        assert break_in(server, node)["id"] > first
        assert server.get(f"/api/incidents/{first}")["mark"] == "real"
        assert clip.read_bytes() == evidence


def test_a_data_folder_deleted_while_it_runs_is_written_again_with_the_pin(tmp_path, inbox):
    def disarm():
        return server.http.post("/api/alarm", json={"action": "disarm"}).status_code

    set_pin(tmp_path / "state", "2718")
    with Server(tmp_path, more=inbox.section) as server:
        server.command("arm_away")
        with frozen(server):
            shutil.rmtree(server.data_dir)
        assert disarm() == 403
        inbox.wait_for("Stored state damaged")
        wait_for((server.data_dir / "pin").exists)
        server.kill()
        server.start()
        assert (server.state()["alarm"], disarm()) == ("armed_away", 403)
        assert server.command("disarm", "2718")["alarm"] == "disarmed"


def test_a_freeze_is_an_outage_and_a_walk_in_it_is_dated_when_it_came(tmp_path, inbox):
    with Server(tmp_path, more=inbox.section) as server, radio(server.udp_port) as node:
        server.wait_for_sensor("quiet")
        server.command("arm_away")
        with frozen(server):
            node.doing, frozen_at = "moving", time.time()
            time.sleep(4)
            node.doing = "quiet"
            time.sleep(6)
        inbox.wait_for("The alarm was off: Blind for 1")
        inbox.wait_for("ALARM")
        (intrusion,) = wait_for(lambda: [i for i in server.incidents("intrusion") if i["clips"]])
        assert frozen_at < intrusion["started_at"] < frozen_at + 7
        timeline = server.get("/api/timeline")
        spans = [*timeline["alarm"], *timeline["sensors"]["hall"]]
        during = [span for span in spans if span["start_at"] < frozen_at + 5 < span["end_at"]]
        assert [span["state"] for span in during] == ["blind"]
        assert not server.incidents("tamper")


def test_the_owner_who_left_during_a_freeze_is_no_intruder(tmp_path):
    with (
        Server(tmp_path, alarm="exit_delay_s = 8\nentry_delay_s = 0") as server,
        radio(server.udp_port) as node,
    ):
        server.wait_for_sensor("quiet")
        server.command("arm_away")
        with frozen(server):
            node.doing = "moving"
            time.sleep(3)
            node.doing = "quiet"
            time.sleep(7)
        wait_for(lambda: server.incidents("outage"))
        time.sleep(3)
        assert (server.state()["alarm"], server.incidents("intrusion")) == ("armed_away", [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_while_armed_is_told_before_the_service_goes(tmp_path, inbox, number):
    with Server(tmp_path, more=inbox.section) as server:
        server.command("arm_away")
        server.process.send_signal(number)
        assert server.process.wait(60) == 0
    assert inbox.told("The alarm is off: Stillroom was stopped, armed away")


def test_the_heartbeat_comes_steadily_and_a_failing_one_is_a_problem(tmp_path, inbox):
    more = f"[heartbeat]\nurl = 'http://127.0.0.1:{inbox.server_port}/s3cret'\nevery_s = 1"
    with Server(tmp_path, more=more) as server:
        wait_for(lambda: "heartbeat.url answers with HTTP status 503" in server.state()["problems"])
        inbox.working.add("/s3cret")
        wait_for(lambda: len(inbox.taken) >= 2)
        assert "heartbeat" not in " ".join(server.state()["problems"])
    assert "s3cret" not in server.log.read_text()


def test_a_second_room_is_told_while_the_alarm_sounds(tmp_path, inbox):
    attic = f"[[sensor]]\nname = 'attic'\nsource = 'udp://127.0.0.1:{(port := free_port())}'\n"
    with (
        Server(tmp_path, more=attic + inbox.section) as server,
        radio(server.udp_port, doing="moving"),
        radio(port) as node,
    ):
        server.wait_for_sensor("quiet", "attic")
        server.command("arm_away")
        inbox.wait_for("ALARM: Motion in hall")
        node.doing = "moving"
        inbox.wait_for("ALARM: Motion in attic too")
        wait_for(lambda: len(server.incidents("intrusion")[0]["clips"]) == 2)


def test_motion_after_a_minute_of_quiet_is_a_new_incident_even_over_a_restart(tmp_path, inbox):
    with Server(tmp_path, more=inbox.section) as server, radio(server.udp_port) as node:
        node.doing = "moving"
        server.command("arm_away")
        server.wait_for_alarm("triggered")
        node.doing = "quiet"
        server.wait_for_sensor("quiet")
        server.stop()
        server.start()
        time.sleep(61)
        node.doing = "moving"
        wait_for(lambda: len(inbox.told("ALARM: Motion in hall")) == 2)
        wait_for(lambda: [bool(i["clips"]) for i in server.incidents("intrusion")] == [True, True])


def test_the_newest_clip_survives_a_quota_full_of_marked_ones(tmp_path):
    with Server(tmp_path) as server, radio(server.udp_port) as node:
        marked = break_in(server, node)["id"]
        server.http.put(f"/api/incidents/{marked}/mark", json={"mark": "real"}).raise_for_status()
        server.stop()
        used_mb = sum(path.stat().st_size for path in server.data_dir.glob("clips/*")) / 1e6
        server.config.write_text(f"{server.config.read_text()}\n[limits]\nclips_mb = {used_mb}")
        server.start()
        newest = break_in(server, node)["id"]
        server.stop()
        assert {path.stem for path in server.data_dir.glob("clips/*")} == {f"{newest:06}-1"}
