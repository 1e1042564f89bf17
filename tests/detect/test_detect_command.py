"""`stillroom detect` and `stillroom plot`, as users run them."""

import json

import pytest

from stillroom.formats.writing import encode, write
from stillroom.simulate import simulate


@pytest.fixture(scope="module")
def break_in():
    return simulate("break-in", seconds=30).capture


@pytest.fixture
def log(break_in, tmp_path):
    path = tmp_path / "[bold] $hall$.csv"
    path.write_bytes(encode(break_in, "esp_csi"))
    return path


def test_it_reports_a_break_in_as_json_and_as_a_table(run_cli, log):
    found = json.loads(run_cli("detect", log, "--json").stdout)
    assert (found["file"], found["gaps"], found["simulated"]) == (str(log), [], True)
    assert 10 < found["events"][0]["start_s"] < 13
    table = run_cli("detect", log).stdout
    assert f"{log} (simulated): 1 motion event" in table
    assert "0:1" in table.splitlines()[-1]


@pytest.mark.parametrize("content", [None, b"", b"Dear diary,\nnothing moved today.\n"])
def test_an_unusable_file_gets_one_line_and_the_rest_are_read(run_cli, log, tmp_path, content):
    bad = tmp_path / "bad.dat"
    if content is not None:
        bad.write_bytes(content)
    done = run_cli("detect", bad, log, "--json")
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert str(bad) in done.stderr
    assert json.loads(done.stdout)["file"] == str(log)


def test_too_low_a_rate_is_a_warning_and_a_gap(run_cli, break_in, tmp_path):
    write(break_in[::200], tmp_path / "slow.npz")
    done = run_cli("detect", tmp_path / "slow.npz", "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 0
    assert "too low a rate" in done.stderr
    assert sum(gap["end_s"] - gap["start_s"] for gap in found["gaps"]) > 0.5 * found["duration_s"]


def test_plot_writes_a_picture_with_the_name_as_text(run_cli, log, tmp_path):
    assert run_cli("plot", log, "--output", tmp_path / "plot.svg").returncode == 0
    assert f"{log.name} (simulated)" in (tmp_path / "plot.svg").read_text()
