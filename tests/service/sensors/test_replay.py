"""Live and offline are one path: real recordings give the service the events of `detect`."""

import json
import socket
import threading

import pytest

from stillroom.detect.watch import Watch
from stillroom.service.config import load_config
from stillroom.service.runner import Service
from stillroom.service.sensors.sensor import WatchedStream
from tests.service.loopback import Server, wait_for


@pytest.fixture
def live_watch(monkeypatch):
    """Sums up the verdicts of the service's own detectors, as `detect` does with its own."""
    judge, latest = WatchedStream._judge, []

    class Echo:
        def process(self, block):
            return latest.pop()

    def spy(feed, block):
        latest.append(verdicts := judge(feed, block))
        watch.process(block)
        return verdicts

    watch = Watch(Echo)
    monkeypatch.setattr(WatchedStream, "_judge", spy)
    return watch


def send_once(listener, data):
    connection, _ = listener.accept()
    listener.close()
    with connection:
        connection.sendall(data)


@pytest.mark.parametrize(
    ("recording", "transport"),
    [
        ("living/motion-01.txt", "tcp"),
        ("living/still-01.txt", "tcp"),
        ("crowd/room-b-1-people.dat", "tcp"),
        ("xaxm/motion-01.pcap", "replay"),
        ("ialr-room1/take-03.npz", "replay"),
    ],
)
def test_a_replay_equals_detect(
    tmp_path, real_recordings, run_cli, live_watch, recording, transport
):
    path = real_recordings / "recordings" / recording
    expected = json.loads(run_cli("detect", path, "--json").stdout)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"replay:{path}?speed=1000"
        if transport == "tcp":
            source = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        server = Server(tmp_path, sensors=f"[[sensor]]\nname = 'hall'\nsource = '{source}'")
        service = Service(load_config(server.config))
        sender = threading.Thread(target=send_once, args=(listener, path.read_bytes()), daemon=True)
        with service:
            if transport == "tcp":
                sender.start()
            wait_for(lambda: live_watch.duration_s > expected["duration_s"] - 0.001)
            states = {span.state for span in service.timeline().sensors["hall"]}

    found = [time_s for event in live_watch.events() for time_s in event[:2]]
    wanted = [event[key] for event in expected["events"] for key in ("start_s", "end_s")]
    assert found == pytest.approx(wanted, abs=0.001)
    assert ("motion" in states) == bool(wanted)
    assert wanted or "still" in recording
