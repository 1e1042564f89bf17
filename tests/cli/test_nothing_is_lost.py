"""No command replaces a capture unasked, and none leaves half a file."""

import signal
import subprocess
import time

import numpy as np
import pytest

import stillroom
from stillroom.formats.writing import encode
from tests.detect.rooms import room
from tests.formats.samples import assert_same, sample

LOGS = {
    name: encode(sample("esp_csi", seed=ord(name[0])), "esp_csi") for name in ("a.csv", "b.csv")
}


@pytest.fixture
def folder(tmp_path):
    for name, data in LOGS.items():
        (tmp_path / name).write_bytes(data)
    for scene, label in (("empty", "empty"), ("walk", "motion")):
        stillroom.write(room(scene, seconds=15), tmp_path / f"{label}_1.npz")
    (tmp_path / "home.toml").write_text('data_dir = "state"')
    (tmp_path / "simulated-walk.csv").write_bytes(LOGS["a.csv"])
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "convert a.csv b.csv",
        "convert a.csv --output b.csv",
        "convert empty_1.npz motion_1.npz",
        "convert a.csv a.csv --force",
        "plot a.csv --output b.csv",
        "train intrusion {label}_*.npz --output b.csv",
        "evaluate {label}_*.npz --output b.csv",
        "reproduce --output b.csv",
        "record replay:a.csv --output b.csv",
        "record replay:a.csv --label walk --output labels.csv",
        "simulate walk --output .",
        "fingerprints add b.csv a.csv --label walk",
        "backup home.toml --output b.csv",
        "restore a.csv b.csv",
    ],
)
def test_a_capture_is_never_replaced(run_cli, folder, line):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run_cli(*line.split(), cwd=folder)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert any(word in done.stderr for word in ("b.csv", "motion_1", "a.csv", "walk.csv", "labels"))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "line",
    [
        "convert a.csv out.mat",
        "train intrusion {label}_*.npz --method sied --output home.model",
        "evaluate {label}_*.npz --method widetect --output spans.csv",
        "simulate empty --seconds 2",
    ],
)
def test_a_command_may_be_run_again(run_cli, folder, line):
    assert [run_cli(*line.split(), cwd=folder).returncode for _ in range(2)] == [0, 0]


def test_convert_replaces_a_capture_when_forced(run_cli, folder):
    assert run_cli("convert", "a.csv", "empty_1.npz", "--force", cwd=folder).returncode == 0
    assert_same(stillroom.read(folder / "empty_1.npz"), stillroom.read(folder / "a.csv"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_unfinished_file(stillroom_command, tmp_path, number):
    csi = np.random.default_rng(0).uniform(10, 50, (40_000, 3, 30)).astype(np.float32)
    np.savez(tmp_path / "a", csi=csi, time_s=np.arange(len(csi)))
    command = [stillroom_command, "convert", "a.npz", "a.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while not list(tmp_path.glob(".*.part")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(number)
    assert process.returncode == -number
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]
