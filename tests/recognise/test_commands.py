import json
from dataclasses import replace

import pytest

from stillroom.formats.writing import write
from stillroom.store.models import save_model
from tests.recognise.scenes import (
    ACTIONS,
    action_model,
    examples_of,
    record,
    record_cells,
    write_labelled,
)


def lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_classify_answers_the_good_files_and_names_the_bad_one(run_cli, tmp_path):
    save_model(action_model(), tmp_path / "model")
    jump = examples_of(record(2))[1].pairs[0]
    write(jump, tmp_path / "a.npz")
    write(replace(jump, csi=jump.csi[:, :1]), tmp_path / "b.npz")
    done = run_cli("classify", "model", "b.npz", "a.npz", "--json", cwd=tmp_path)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["file"], answer["label"]) == (2, "a.npz", "jump")
    assert done.stderr.startswith("stillroom: b.npz: the capture is 1 x 30")


def test_from_a_database_to_a_timeline_and_back(run_cli, tmp_path):
    def run(*words):
        return run_cli(*words, cwd=tmp_path)

    labels = write_labelled(tmp_path, record(1, trials=8))
    assert run("fingerprints", "add", "db", labels).stdout == "Added 32: 1 to 32.\n"
    assert run("fingerprints", "remove", "db", "--label", "fall").stdout == "Removed 8.\n"
    lines(run("train", "activity", "db", "--output", "model", "--json"))
    write(record(2, actions=("jump", "empty", "empty")).capture, tmp_path / "day.npz")
    (found,) = lines(run("classify", "model", "day.npz", "--timeline", "--follow", "db", "--json"))
    assert {"jump", "empty"} <= {seen["label"] for seen in found["timeline"]}
    listed = lines(run("fingerprints", "list", "db", "--json"))
    assert {one["label"] for one in listed} == set(ACTIONS) - {"fall"}
    assert (listed[-1]["id"], listed[-1]["label"], listed[-1]["drift"]) == (33, "empty", 0)
    assert 0 < listed[0]["drift"] < 0.1


def test_receivers_with_a_file_each_survive_an_export(run_cli, tmp_path):
    def run(*words):
        return run_cli(*words, cwd=tmp_path)

    labels = write_labelled(tmp_path, record_cells(1, access_points=3), receivers=2)
    assert run("fingerprints", "add", "db", labels).stdout == "Added 4: 1 to 4.\n"
    assert run("fingerprints", "export", "db", "--output", "out").stdout == "Exported 4.\n"
    assert "not empty" in run("fingerprints", "export", "db", "--output", "out").stderr
    (trained,) = lines(run("train", "location", "out/labels.csv", "--output", "model", "--json"))
    assert trained["summary"]["pairs"] == 2
    (answer,) = lines(
        run("classify", "model", "out/2-1.npz", "out/2-2.npz", "--together", "--json")
    )
    assert answer["label"] == "cell-09"


def test_evaluate_reports_cells_and_metres(run_cli, tmp_path):
    labels = write_labelled(tmp_path, record_cells(1, 3))
    report = tmp_path / "report.html"
    results = lines(run_cli("evaluate", labels, "--by", "trial", "--json", "--output", report))
    assert [result["method"] for result in results] == ["ensemble", "pca-kalman"]
    for result in results:
        right = sum(row[index] for index, row in enumerate(result["confusion"]))
        assert result["accuracy"]["value"] == pytest.approx(right / result["clips"])
        assert (result["clips"], list(result["folds"])) == (3 * 4 * 4, ["1", "2", "3"])
        assert result["median_error_m"]["value"] is not None
    assert "Accuracy in each cell" in report.read_text()
    assert "SIMULATED data" in report.read_text()
