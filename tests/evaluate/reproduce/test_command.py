"""`stillroom reproduce` on label files."""

import json
from dataclasses import replace

import pytest

from stillroom.labels import read_labels, write_labels
from stillroom.simulate import Simulation, campus_room, find_scene, grid_scene
from stillroom.simulate.saving import SIMULATED_LABEL_FILE, save

ON_LABELS = ("--no-simulator", "--jobs", 1)


@pytest.fixture(scope="module")
def break_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("break-in")
    save(Simulation(find_scene("break-in"), rate_hz=20, seconds=120), folder, "take")
    return folder / SIMULATED_LABEL_FILE


def test_it_runs_what_the_labels_cover_and_says_what_they_do_not(run_cli, break_in, tmp_path):
    page = tmp_path / "figures.md"
    done = run_cli("reproduce", "--intrusion", break_in, *ON_LABELS, "--json", "--output", page)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0
    names = [finding["experiment"] for finding in found]
    assert names == ["intruders", "rivals", "window", "detection", "packets"]
    assert "sleeper on" in done.stderr
    assert all(finding["simulated"] for finding in found), "a label file does not make it real"
    assert found[0]["rows"][0]["correlation-svm"][0] > 90
    assert page.read_text().count("(simulated, simulated-labels.csv)") == len(found)


def test_positions_get_an_accuracy_and_an_error_in_metres(run_cli, tmp_path):
    scene = grid_scene(campus_room(), actions=["static"], cells=[3, 8], trials=4, label="cell")
    save(Simulation(scene, radio="esp32", rate_hz=10), tmp_path, "take")
    done = run_cli(
        "reproduce", "recognition", "--location", tmp_path / SIMULATED_LABEL_FILE, *ON_LABELS
    )
    assert done.returncode == 0
    assert all(words in done.stdout for words in ("plain PCA", "accuracy, %", "median error, m"))


def test_the_papers_hardware_gives_about_the_papers_precision(run_cli, real_recordings, tmp_path):
    labels = [
        x for x in read_labels(real_recordings / "motion.csv") if x.groups["site"] == "crowd-b"
    ]
    write_labels([replace(label, end_s=65) for label in labels], path := tmp_path / "labels.csv")
    done = run_cli("reproduce", "intruders", "--intrusion", path, *ON_LABELS, "--json")
    finding = json.loads(done.stdout.splitlines()[0])
    precision, fnr = finding["rows"][0]["correlation-svm"]
    assert finding["simulated"] is False
    assert precision > 97
    assert fnr < 3


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["telepathy"], "unknown experiment"),
        (["recognition"], "nothing to run"),
        (["--intrusion", "missing.csv"], "missing.csv"),
        (["--output", "figures.csv"], "end in .md"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(run_cli, tmp_path, args, message):
    done = run_cli("reproduce", *args, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_the_output_never_replaces_a_label_file(run_cli, tmp_path):
    labels = tmp_path / "labels.md"
    labels.write_text("path|label\n")
    done = run_cli("reproduce", "--activity", labels, *ON_LABELS, "--output", labels)
    assert done.returncode == 2
    assert "would replace one of the inputs" in done.stderr
