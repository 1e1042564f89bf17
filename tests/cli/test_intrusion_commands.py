import csv
import json

import numpy as np
import pytest

from tests.detect.rooms import room

AWKWARD = "=<img src=x>$a_b$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two days of recordings, and their labels as a German spreadsheet saves them."""
    folder = tmp_path_factory.mktemp("home")
    lines = ["\ufeffMeine Wohnung", "Path;Label;Start_s;Day"]
    for seed, day in ((1, "Monday"), (2, AWKWARD)):
        for scene, label in (("empty", "Empty"), ("walk", "motion")):
            capture = room(scene, seconds=15, seed=seed)
            np.savez(folder / f"{scene}{day}.npz", csi=capture.csi, time_s=capture.time_s)
            lines.append(f".\\{scene}{day}.npz;{label};0,5;{day}")
    (folder / "labels.csv").write_text("\r\n".join(lines))
    return folder


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_train_then_detect_then_calibrate(run_cli, folder, tmp_path):
    model, files = tmp_path / "home.model", [folder / "emptyMonday.npz", folder / "walkMonday.npz"]
    options = ["--method", "correlation-svm", "--set", "rho=0.6", "--output", model, "--json"]
    (trained,) = json_lines(run_cli("train", "intrusion", folder / "labels.csv", *options))
    assert (trained["settings"]["rho"], trained["summary"]["recordings"]) == (0.6, 4)

    empty, walk = json_lines(run_cli("detect", *files, "--model", model, "--json"))
    assert (bool(empty["events"]), bool(walk["events"])) == (False, True)

    empty, walk = json_lines(run_cli("calibrate", *files, "--model", model, "--json"))
    assert (bool(empty["movements"]), bool(walk["movements"])) == (False, True)
    assert (empty["calibration"]["sensitivity"], empty["calibration"]["confirmed"]) == (5, False)


def test_calibrate_goes_on_after_an_unusable_file(run_cli, folder):
    files = [folder / name for name in ("none.npz", "emptyMonday.npz", "walkMonday.npz")]
    done = run_cli("calibrate", *files)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "walkMonday.npz: someone moved" in done.stdout
    assert "Use sensitivity 5" in done.stdout


def test_evaluate_names_the_file_that_it_wrote(run_cli, folder, tmp_path):
    spans = tmp_path / "spans.csv"
    done = run_cli("evaluate", folder / "labels.csv", "--method", "widetect", "--output", spans)
    assert done.stdout.endswith(f"Wrote {spans}\n")


def test_evaluate_in_parallel_gives_the_same_figures_and_a_whole_report(run_cli, folder, tmp_path):
    command = ["evaluate", folder / "labels.csv", "--by", "day", "--json"]
    command += ["--method", "sied:variant=svm", "--method", "widetect", "--sweep", "window_s=1,3"]
    report, spans = tmp_path / "report.html", tmp_path / "spans.csv"
    lines = json_lines(run_cli(*command, "--output", report))
    assert json_lines(run_cli(*command, "--jobs", 2, "--output", spans)) == lines
    assert [line["name"] for line in lines] == ["sied variant=svm", "widetect"]
    assert list(lines[0]["groups"]["day"]) == [AWKWARD, "Monday"]
    assert [point["value"] for point in lines[1]["sweeps"]] == [1, 3]

    html = report.read_text()
    assert html.count("<img") == html.count('<img src="data:image/svg') == 7
    assert "=&lt;img src=x&gt;" in html
    rows = list(csv.DictReader(spans.read_text().splitlines()))
    assert len(rows) == 8
    assert {row["day"] for row in rows} == {"Monday", f"'{AWKWARD}"}


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("none.npz,motion,", [], "row 2: "),
        ("walkMonday.npz,dancing,", [], "row 2: the label 'dancing'"),
        ("walkMonday.npz,motion,99", [], "row 2: walkMonday.npz has no packets"),
        ("walkMonday.npz,motion,", [], "quiet windows and found 0"),
        ("walkMonday.npz,motion,", ["--set", "colour=red"], "no setting 'colour'"),
        ("walkMonday.npz,motion,", ["--output", "walkMonday.npz"], "would replace"),
    ],
)
def test_train_refuses_in_one_line_and_writes_nothing(
    run_cli, folder, tmp_path, row, options, message
):
    (tmp_path / "walkMonday.npz").symlink_to(folder / "walkMonday.npz")
    (tmp_path / "labels.csv").write_text(f"path,label,start_s\n{row}\n")
    command = [
        "train",
        "intrusion",
        "labels.csv",
        "--method",
        "sied",
        "--output",
        "model",
        *options,
    ]
    done = run_cli(*command, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not (tmp_path / "model").exists()
