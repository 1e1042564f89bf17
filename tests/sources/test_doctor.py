import json
import termios

import numpy as np
import pytest

from stillroom.formats import open_capture
from stillroom.formats.summary import summarise_file
from stillroom.sources import open_source
from stillroom.sources.checkup import examine
from tests.sources.radios import MAC, esp32_line, esp32_lines, free_port, transmitting


def findings_of(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    checkup = examine(open_source("replay:log?speed=1000", base_dir=tmp_path), 90)
    return [finding.name for finding in checkup.problems], checkup.is_usable


def cut_every_tenth(index):
    return esp32_line(index)[: -30 if index % 10 == 5 else -2] + b"\r\n"


@pytest.mark.parametrize(
    ("data", "names", "is_usable"),
    [
        (esp32_lines(200), [], True),
        (esp32_lines(50, rate_hz=8), ["low-rate"], True),
        (esp32_lines(10, rate_hz=1), ["low-rate"], False),
        (esp32_lines(200, rssi=-88), ["weak-signal"], True),
        (esp32_lines(200, frozen=True), ["frozen"], False),
        (esp32_lines(200) + esp32_lines(200, first=400), ["pauses"], True),
        (b"".join(esp32_line(i) for i in range(300) if i % 4), ["loss"], True),
        (b"".join(esp32_lines(3, first=400 * i) for i in range(4)), ["low-rate", "pauses"], False),
        (b"".join(map(cut_every_tenth, range(200))), ["damaged"], True),
        (
            b"".join(esp32_line(i, mac=f"02:00:00:00:00:0{i % 2}") for i in range(200)),
            ["mixed-senders"],
            True,
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_each_fault_is_found_and_no_other(tmp_path, data, names, is_usable):
    assert findings_of(tmp_path, data) == (names, is_usable)


def test_a_file_gets_the_same_advice_as_a_live_source(tmp_path):
    (tmp_path / "log").write_bytes(esp32_lines(200, rate_hz=70, rssi=-88, frozen=True))
    checkup = examine(open_source("replay:log?speed=1000", base_dir=tmp_path), 90)
    with open_capture(tmp_path / "log") as file:
        advice = summarise_file(file).advice
    assert len(advice) == 2
    assert [line.lower() for line in advice] == [f"{p.message.lower()}." for p in checkup.problems]


def test_a_healthy_board(board, run_cli):
    with transmitting(lambda index: board.offer(esp32_line(index))):
        done = run_cli("doctor", board.url, "--seconds", 2)
    assert done.returncode == 0, done.stderr
    assert MAC in done.stdout
    assert "-50 dBm" in done.stdout
    assert "in good order" in done.stdout


def test_the_right_baud_rate_is_found(board, run_cli):
    def send(index):
        is_in_step = termios.tcgetattr(board.slave)[4] == termios.B115200
        board.offer(esp32_line(index) if is_in_step else np.random.default_rng(index).bytes(99))

    with transmitting(send):
        done = run_cli("doctor", board.url, "--seconds", 1)
    assert done.returncode == 2
    assert f"{board.url}?baud=115200" in done.stderr


def test_a_serial_line_at_its_limit_is_named(board):
    with transmitting(lambda index: board.offer(esp32_line(index, rate_hz=28)), rate_hz=28):
        checkup = examine(open_source(f"{board.url}?baud=115200"), 1.5)
    assert "line-full" in [finding.name for finding in checkup.problems]


def test_silence_is_one_line_with_the_fix(run_cli):
    done = run_cli("doctor", f"udp://127.0.0.1:{free_port()}", "--seconds", 1, "--json")
    assert (done.returncode, json.loads(done.stdout)["usable"]) == (2, False)
    [line] = done.stderr.splitlines()
    assert "no bytes arrive" in line


def test_a_pcap_on_standard_input(run_cli, real_recordings):
    with (real_recordings / "formats/nexmon/example_43455c0.pcap").open("rb") as pcap:
        done = run_cli("doctor", "stdin:", "--json", "--seconds", 90, stdin=pcap)
    assert json.loads(done.stdout)["packets"] == 566
