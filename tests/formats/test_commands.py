import json

import numpy as np
import pytest

import stillroom
from stillroom.formats.writing import encode
from tests.formats.samples import assert_same, sample


@pytest.fixture
def two_senders(tmp_path):
    """A sender that loses one packet in ten, a second one after a gap, and a cut last line."""
    first = sample(packets=1001, simulated=True)[np.arange(1001) % 10 != 5]
    second = sample(time_s=20 + np.arange(10) / 10, sender="02:00:00:00:00:02")
    path = tmp_path / "log.txt"
    path.write_bytes(encode(first, "esp_csi") + encode(second, "esp_csi")[:-20])
    return path


def test_info_goes_on_past_unusable_files(run_cli, two_senders, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "foreign").write_text("path,label\na.dat,walk\n")
    bad = [tmp_path / name for name in ("empty", "foreign", "missing", "")]
    done = run_cli("info", *bad, two_senders, "--json")
    assert done.returncode == 2
    complaints = done.stderr.splitlines()
    assert [line.split(": ")[1] for line in complaints] == [*map(str, bad), str(two_senders)]
    assert complaints[3].endswith("is a folder; name the captures in it")
    found = json.loads(done.stdout)
    assert (found["format"], found["records"], found["skipped"]) == ("esp_csi", 910, 1)
    assert found["duration_s"] == pytest.approx(20.8)
    busiest = found["streams"][0]
    assert (busiest["packets"], busiest["rate_hz"], busiest["loss"]) == (901, 90, 0.1)


def test_reading_logs_what_was_skipped_once(two_senders, caplog):
    stillroom.read(two_senders)
    (message,) = [message for message in caplog.messages if "skipped" in message]
    assert message.endswith("log.txt: skipped 1 x line cut short or garbled")


def test_info_as_a_table(run_cli, two_senders):
    text = run_cli("info", two_senders).stdout
    for expected in (
        "910 records",
        "simulated",
        "1 x 52",
        "10%",
        "Skipped 1 x line cut",
        "--sender",
    ):
        assert expected in text


def test_info_needs_no_clock(run_cli, tmp_path):
    np.save(tmp_path / "a", np.ones((100, 30)))
    found = json.loads(run_cli("info", tmp_path / "a.npy", "--json").stdout)
    assert (found["records"], found["duration_s"]) == (100, None)
    assert "--rate" in found["advice"][0]


def test_convert_writes_the_chosen_stream(run_cli, two_senders, tmp_path):
    sender, output = "02:00:00:00:00:02", tmp_path / "out.npz"
    assert run_cli("convert", two_senders, "--output", output, "--sender", sender).returncode == 0
    assert_same(stillroom.read(output), stillroom.read(two_senders, sender=sender))
    before = output.read_bytes()
    done = run_cli("convert", two_senders, output, "--sender", "7")
    assert (done.returncode, output.read_bytes()) == (2, before)
    assert sender in done.stderr


def test_convert_never_overwrites_its_input(run_cli, two_senders, tmp_path):
    path = two_senders.rename(tmp_path / "log.csv")
    before = path.read_bytes()
    assert run_cli("convert", path, "--output", path).returncode == 2
    assert path.read_bytes() == before


def test_info_names_dead_and_duplicate_links(tmp_path, run_cli):
    csi = np.random.default_rng(0).uniform(1, 9, (4000, 6, 30))
    csi[:, [1, 2]], csi[:, 3], csi[:-1, 4], csi[:-1, 5] = 0, csi[:, 0], csi[:-1, 0], 0
    np.savez(tmp_path / "a.npz", csi=csi, time_s=np.arange(4000) / 50)
    told = json.loads(run_cli("info", tmp_path / "a.npz", "--json").stdout)
    assert (told["streams"][0]["dead_links"], told["streams"][0]["duplicate_links"]) == (
        [1, 2],
        [3],
    )
    assert [advice.partition(":")[0] for advice in told["advice"]] == [
        "Only zeros come on links 1, 2",
        "Only duplicates of another link come on link 3",
    ]
