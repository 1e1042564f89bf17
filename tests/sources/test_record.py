import json
import os
import signal
import subprocess

import numpy as np
import pytest

import stillroom
from stillroom.labels import read_labels
from stillroom.sources import recording
from tests.sources import radios
from tests.sources.radios import esp32_line, esp32_lines, free_port, send_udp, transmitting


def test_what_is_recorded_is_what_was_sent(tmp_path, run_cli):
    log = tmp_path / "log.csv"
    log.write_bytes(esp32_lines(300))
    with log.open("rb") as lines:
        done = run_cli("record", "stdin:", "--output", tmp_path / "take.npz", stdin=lines)
    assert done.returncode == 0, done.stderr
    sent, saved = stillroom.read(log), stillroom.read(tmp_path / "take.npz")
    np.testing.assert_array_equal(saved.csi, sent.csi)
    np.testing.assert_array_equal(saved.time_s, sent.time_s)


def test_labelled_takes_are_guided_and_each_node_gets_a_row(tmp_path, run_cli):
    port = free_port()

    def send(index):
        send_udp(port, [radios.ruview_datagram(index, node=node) for node in (1, 2)])

    with transmitting(send, rate_hz=50):
        done = run_cli(
            *("record", f"udp://127.0.0.1:{port}", "--output", tmp_path, "--group", "Site=hall"),
            *("--label", "empty", "--label", "../sofa@1.5,2", "--seconds", 1, "--countdown", 1),
        )
    assert done.returncode == 0, done.stderr
    assert "everyone leaves the room" in done.stderr
    labels = read_labels(tmp_path / "labels.csv")
    assert [(row.label, row.x_m) for row in labels] == [("empty", None)] * 2 + [
        ("../sofa", 1.5)
    ] * 2
    for row in labels:
        assert (row.path.parent, row.groups["site"]) == (tmp_path, "hall")
        assert stillroom.read(row.path).duration_s < 1.7  # The countdown is not in it.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_take(tmp_path, board, stillroom_command, number):
    command = [stillroom_command, "record", board.url, "--output", tmp_path, "--json"]
    with (
        transmitting(lambda index: board.offer(esp32_line(index))),
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        assert b"until Ctrl-C" in process.stderr.readline()
        process.send_signal(number)
        result = json.loads(process.communicate(timeout=60)[0])
    assert len(stillroom.read(result["file"])) == result["packets"] > 0


def test_a_closed_terminal_saves_the_take_and_its_label(tmp_path, board, stillroom_command):
    command = [stillroom_command, "record", board.url, "--output", tmp_path, "--label", "walk"]
    window, terminal = os.openpty()

    def log_in():
        os.login_tty(terminal)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with (
        transmitting(lambda index: board.offer(esp32_line(index))),
        subprocess.Popen([*command, "--countdown", "0"], preexec_fn=log_in) as process,
    ):
        os.close(terminal)
        shown = b""
        while shown.count(b"Recording") < 3:  # the announcement, and then the bar twice
            shown += os.read(window, 4096)
        os.close(window)
    (row,) = read_labels(tmp_path / "labels.csv")
    assert (process.returncode, row.label) == (0, "walk")
    assert 0 < stillroom.read(row.path).duration_s < 20


def test_nothing_is_never_saved(tmp_path, run_cli):
    done = run_cli("record", "stdin:", "--output", tmp_path, "--label", "empty", input="no CSI\n")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "none is CSI" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--output", "old.npz"], "exists already"), (["--label", "sofa@left"], "NAME@X_M,Y_M")],
)
def test_mistakes_are_refused_before_recording(tmp_path, run_cli, options, cause):
    (tmp_path / "old.npz").write_text("precious")
    done = run_cli("record", "stdin:", *options, cwd=tmp_path, input="")
    assert (done.returncode, (tmp_path / "old.npz").read_text()) == (2, "precious")
    assert cause in done.stderr


def test_a_long_take_is_saved_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "PART_S", 1.0)
    (tmp_path / "log.csv").write_bytes(esp32_lines(300))
    capture, take = (
        stillroom.read(tmp_path / "log.csv"),
        recording.TakeWriter(tmp_path / "take.npz"),
    )
    for first in range(0, 300, 10):
        take.add(capture[first : first + 10])
    take.save()
    assert [part.path.name for part in take.saved] == ["take.npz", "take-2.npz", "take-3.npz"]
    parts = [stillroom.read(part.path).csi for part in take.saved]
    np.testing.assert_array_equal(np.concatenate(parts), capture.csi)
