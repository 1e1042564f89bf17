"""`stillroom simulate`, and its files as the readers see them."""

import json
from pathlib import Path

import numpy as np
import pytest

from stillroom import read_streams
from stillroom.labels import read_labels
from stillroom.simulate import Simulation, campus_room, find_scene, grid_scene, simulate
from stillroom.simulate.radios import RADIOS
from stillroom.simulate.saving import SIMULATED_LABEL_FILE, save
from stillroom.store.recordings import load_spans


def assert_same_streams(path, recording):
    found = read_streams(path)
    assert len(found) == len(recording.captures)
    for capture in recording.captures:
        [same] = [other for other in found if other.csi.shape == capture.csi.shape]
        assert same.stream.simulated
        assert np.array_equal(same.subcarriers, capture.subcarriers)
        assert np.array_equal(same.csi, capture.csi)
        np.testing.assert_allclose(same.time_s, capture.time_s, atol=2e-6)


@pytest.mark.parametrize("radio", RADIOS)
def test_a_native_file_reads_back_as_it_was_simulated(radio, tmp_path):
    options = {"radio": radio, "faults": "all", "seconds": 70}
    path, packets = save(Simulation(find_scene("break-in"), **options), tmp_path, "take")
    recording = simulate("break-in", **options)
    assert packets == sum(map(len, recording.captures))
    assert_same_streams(path, recording)


@pytest.mark.parametrize("radio", ["esp32", "nexmon"])
def test_access_points_share_a_file(radio, tmp_path):
    scene, options = grid_scene(campus_room(access_points=3)), {"radio": radio, "seconds": 60}
    path, _ = save(Simulation(scene, **options), tmp_path, "take")
    assert_same_streams(path, simulate(scene, **options))


def test_no_label_points_into_a_gap(tmp_path):
    scene = grid_scene(campus_room(), actions=["static"], trials=30)
    simulation = Simulation(scene, radio="esp32", rate_hz=2, faults="gaps", seed=2)
    save(simulation, tmp_path, "take")
    labels = read_labels(tmp_path / SIMULATED_LABEL_FILE)
    assert len(load_spans(labels)) == len(labels) < len(simulation.truths)


def test_a_folder_grows_run_by_run_and_a_rerun_replaces_its_own_rows(run_cli, tmp_path):
    def run(*args):
        done = run_cli("simulate", *args, "--seconds", 30, "--output", tmp_path, "--json")
        return [json.loads(line) for line in done.stdout.splitlines()]

    [first, _] = run("break-in", "Empty")
    run("break-in", "--seed", 1)
    run("break-in")
    assert first["simulated"] is True
    assert Path(first["file"]).name == "simulated-break-in.csv"
    labels = read_labels(first["labels"])
    assert (len(labels), len({label.path for label in labels})) == (7, 3)
    assert {label.groups["source"] for label in labels} == {"simulated"}


def test_table2_writes_all_14_scenarios(run_cli, tmp_path):
    done = run_cli("simulate", "table2", "--seconds", 2, "--output", tmp_path)
    assert done.stdout.count("simulated packets") == len(list(tmp_path.glob("*.dat"))) == 14


def test_without_a_scene_it_lists_them_and_writes_nothing(run_cli, tmp_path):
    assert "night-break-in" in run_cli("simulate", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["burglary"], "unknown scene"),
        (["empty", "--disturbances", "ghost"], "unknown disturbance"),
        (["empty", "--output", "take.npz"], "is a folder"),
        (["empty", "--room", "hall"], "fixed flat"),
        (["cells", "--distance", "40"], "m long"),
        (["cells", "--access-points", "2"], "esp32 or nexmon"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(run_cli, tmp_path, args, message):
    done = run_cli("simulate", *args, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())
