"""What radios say of each packet beside its CSI, and the ESP32's second training field."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import stillroom
from stillroom.errors import CaptureError
from stillroom.formats import DatagramDecoder
from stillroom.formats.radios import tones
from stillroom.formats.writing import FILE_FORMATS, datagrams, encode
from tests.formats.samples import (
    assert_same,
    by_stream,
    decode,
    esp32_line,
    only_stream,
    pieces,
    sample,
)

VALUES = [5] * 128
NOISE, ANTENNAS, WALL_CLOCK = "noise_dbm", "antenna_rssi_dbm", "wall_clock_s"
IN_FILES = {
    "esp_csi": {NOISE},
    "esp32_csi_tool": {NOISE},
    "nexmon": {WALL_CLOCK},
    "intel5300": {"agc_gain", NOISE, ANTENNAS},
    "atheros": {ANTENNAS},
    "feitcsi": {ANTENNAS},
    "iax": {ANTENNAS, WALL_CLOCK},
    "picoscenes": {NOISE, ANTENNAS, WALL_CLOCK},
    "ruview": {WALL_CLOCK},
    "espectre3": {NOISE},
}


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_each_format_keeps_what_it_has_in_any_chunks(format, tmp_path):
    capture, path = sample(format, 2000), tmp_path / "capture"
    path.write_bytes(data := encode(capture, format))
    found = stillroom.read(path).reported
    assert set(found) == IN_FILES[format]
    assert_equal(only_stream(data, cuts=range(0, len(data), 9973)).reported, found)
    if WALL_CLOCK in found:
        assert_allclose(found[WALL_CLOCK] - 1.7e9, capture.time_s, atol=1e-6)
    if ANTENNAS in found:
        assert found[ANTENNAS].shape == (2000, capture.stream.receive_antennas)
        assert_array_equal(found[ANTENNAS][:, 0], capture.rssi_dbm)
    if NOISE in found:
        assert set(found[NOISE]) in ({-92}, {-96})


@pytest.mark.parametrize(
    ("format", "expected"), [("nexmon", {}), ("espectre", {}), ("ruview", {NOISE: [-96] * 20})]
)
def test_an_arrival_time_is_no_wall_clock(format, expected):
    capture, decoder = sample(format), DatagramDecoder()
    blocks = decoder.feed(datagrams(capture, format), 5000 + capture.time_s) + decoder.finish()
    assert_equal(by_stream(blocks)[0].reported, expected)


def test_intel_levels_belong_to_the_antennas_in_use():
    (record,) = pieces(sample(packets=1, shape=(2, 1, np.arange(30))), "intel5300")[1]
    levels = bytes([30, 0, 40, 256 - 127, 20, 2 | 0 << 2])  # A, B, C, no noise, gain, chains C, A
    reported = only_stream(record[:13] + levels + record[19:]).reported
    assert_equal(reported, {"agc_gain": [20], NOISE: [np.nan], ANTENNAS: [[-34, -24]]})


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (15, {NOISE: -97, "fft_gain": 32, "agc_gain": 4}),
        (25, {NOISE: -96}),
        (30, {NOISE: -96, "agc_gain": 30, "fft_gain": -4, WALL_CLOCK: 1752161666.714}),
    ],
)
def test_esp32_lines(layout, expected):
    reported = only_stream(esp32_line(VALUES, layout=layout)).reported
    assert {name: values.item() for name, values in reported.items()} == expected


@pytest.mark.parametrize(
    "date", ["2024-02-29 23:59:59.500", "2027-01-01 00:00:00", "2023-12-31T01:02:03"]
)
def test_a_date_in_a_line_is_counted_from_1970(date):
    line = esp32_line(VALUES, layout=30).replace(b"2025-07-10 15:34:26.714", date.encode())
    expected_s = datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()
    assert only_stream(line).reported[WALL_CLOCK].tolist() == [expected_s]


def test_a_line_without_the_host_time_has_nan():
    line = esp32_line(VALUES, layout=26)
    data = line[:-1] + b",1619984033.75\n" + line + line[:-1] + b",17\n"
    assert_array_equal(only_stream(data).reported[WALL_CLOCK], [1619984033.75, np.nan, np.nan])


def test_the_host_time_may_have_a_decimal_comma():
    line = esp32_line(VALUES, layout=26)[:-1]
    data = line.replace(b",", b";") + b";1619984033,75\n" + line + b",1619984034,75\n"
    assert only_stream(data).reported[WALL_CLOCK].tolist() == [1619984033.75, 1619984034]


def field(used, slots, count):
    """Each tone holds its own number."""
    pairs = np.zeros((count, 2), int)
    pairs[slots, 1] = used
    return pairs.ravel().tolist()


@pytest.mark.parametrize(
    ("secondary", "used", "slots", "count", "repeats"),
    [
        (0, tones.HT20, tones.HT20 % 64, 64, 1),
        (0, tones.HT20, tones.HT20 % 64, 64, 2),
        (1, tones.HT20, tones.HT20 + 32, 64, 1),
        (2, tones.HT20, tones.HT20 + 32, 63, 2),
        (1, tones.HT20, tones.HT20 + 30, 62, 2),
        (1, tones.HT40, tones.HT40 % 128, 128, 1),
        (2, tones.HT40, tones.HT40 % 121, 121, 2),
    ],
)
def test_the_ht_ltf_is_a_stream_on_request(secondary, used, slots, count, repeats):
    legacy = field(tones.LEGACY, tones.LEGACY + 32 if secondary else tones.LEGACY % 64, 64)
    data = esp32_line(legacy, secondary=secondary)
    data += esp32_line(legacy + field(used, slots, count) * repeats, secondary=secondary)
    (capture,), decoder = decode(data, stream="ht-ltf")
    assert capture.stream.kind == f"HT-LTF {20 if len(used) == 56 else 40}MHz"
    assert_array_equal(capture.subcarriers, used)
    assert_array_equal(capture.csi, [[used]])
    assert decoder.records == len(only_stream(data)) == 2


def test_asking_for_an_ht_ltf_that_is_not_there_is_an_error(tmp_path):
    (tmp_path / "log").write_bytes(encode(sample(), "esp_csi"))
    with pytest.raises(CaptureError, match=r"no such sender or stream.*LLTF"):
        stillroom.read(tmp_path / "log", stream="HT-LTF")


@pytest.mark.parametrize("ending", ["npz", "mat", "csv"])
@pytest.mark.parametrize(("packets", "antennas"), [(1, 3), (20, 1), (1600, 3)])
def test_what_was_reported_is_written_and_read_back(ending, packets, antennas, tmp_path):
    random = np.random.default_rng(0)
    reported = {
        "agc_gain": random.integers(0, 60, packets),
        "fft_gain": random.integers(-9, 9, packets),
        NOISE: np.where(np.arange(packets) % 3, -92, np.nan),
        ANTENNAS: random.integers(-320, -160, (packets, antennas)) / 4,
        WALL_CLOCK: 1.7e9 + 7 + np.arange(packets) / 64,
    }
    capture = replace(sample(packets=packets, shape=(antennas, 1, tones.HT20)), reported=reported)
    stillroom.write(capture, tmp_path / f"capture.{ending}")
    found = stillroom.read(tmp_path / f"capture.{ending}")
    assert_same(found, capture)
    assert_array_equal(found.rssi_dbm, capture.rssi_dbm)
    assert_equal(found.reported, capture.reported)


def test_a_home_made_log_keeps_its_noise_floor_and_gain(tmp_path):
    buffer = " ".join(map(str, field(tones.LEGACY, tones.LEGACY % 64, 64)))
    rows = [f"{10 * row},159,{row or ''},[{buffer}]\n" for row in range(30)]
    (tmp_path / "log").write_text("".join(["time_ms,noise_floor,agc_gain,csi\n", *rows]))
    expected = {NOISE: [-97] * 30, "agc_gain": [np.nan, *range(1, 30)]}
    assert_equal(stillroom.read(tmp_path / "log").reported, expected)
