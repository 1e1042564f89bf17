"""What every format owes: the intact records, and only those, however the bytes arrive."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import stillroom
from stillroom.errors import CaptureError
from stillroom.formats import DatagramDecoder, ReadOptions, chunks
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.registry import RADIO_FORMATS, find_parser
from stillroom.formats.writing import DATAGRAM_FORMATS, FILE_FORMATS, datagrams
from tests.formats.samples import (
    BINARY,
    PICOSCENES_DEVICES,
    TEXT,
    assert_same,
    by_stream,
    decode,
    file_of,
    only_stream,
    pieces,
    sample,
)

LOG_TEXT = b"\x1b[0;32mI (5312) wifi: task watchdog got triggered [core 0]\x1b[0m\r\n"
SPARE_BYTES = {"iax": 4}
"""Without these first bytes, a record is a whole one of the older form."""
every_file_format = pytest.mark.parametrize("format", FILE_FORMATS + PICOSCENES_DEVICES)
every_datagram_format = pytest.mark.parametrize("format", DATAGRAM_FORMATS)
seeds = st.integers(0, 2**32)


def damaged(format, seed):
    """A file with many kinds of damage, none of it side by side, and its intact packets."""
    random, capture = np.random.default_rng(seed), sample(format, 40, seed=seed)
    header, records = pieces(capture, format)
    intact = np.ones(len(records), bool)
    for index in range(0, len(records), 3):
        record = records[index]
        place = random.integers(10, len(record) - 16)
        broken = {
            "cut": record[:place],
            "start lost": record[max(place, 100 if format == "ruview" else 30) :],
            "zeros after a cut": record[:place] + bytes(len(record)),
            "text inside": record[:place] + LOG_TEXT + record[place:],
            "middle lost": record[:place] + record[place + 12 :],
        }
        harmless = {
            "text before": LOG_TEXT + record,
            "text after": record + LOG_TEXT,
            "zeros after": record + bytes(random.integers(1, 3000)),
        }
        if format == "ruview" and place < 100:
            del broken["middle lost"]  # may take only digits of the time stamp
        kind = random.choice([*broken, *harmless])
        records[index], intact[index] = (broken | harmless)[kind], kind in harmless
    return header + b"".join(records), capture[intact]


@every_file_format
def test_a_file_reads_back_plain_or_compressed(format, tmp_path):
    capture, path = sample(format), tmp_path / "capture"
    for data in (file_of(capture, format), gzip.compress(file_of(capture, format))):
        path.write_bytes(data)
        found = stillroom.read(path)
        assert_same(found, capture)
        assert (found.csi.dtype, found.time_s.dtype) == (np.complex64, np.float64)
        assert (found.stream.format, found.stream.simulated) == (format.split()[0], False)
        assert found.stream.receive_antennas == capture.stream.receive_antennas
        assert found.stream.bandwidth_mhz == 20
        np.testing.assert_equal(found.rssi_dbm, None if format == "ruview" else capture.rssi_dbm)


@every_file_format
def test_simulated_captures_stay_marked(format):
    assert only_stream(file_of(sample(format, simulated=True), format)).stream.simulated


@every_file_format
@pytest.mark.parametrize("packets", [1, 2, 300])
def test_no_other_format_claims_the_file(format, packets):
    data = file_of(sample(format, packets), format)
    (claim,) = (each for each in RADIO_FORMATS if find_parser(data, ReadOptions(), Tally(), [each]))
    assert format.split()[0] in claim.names


@pytest.mark.parametrize("format", ["intel5300", "atheros", "feitcsi", "iax"])
@pytest.mark.parametrize("packets", [1, 20])
def test_bytes_around_every_record_mean_another_format(format, packets, tmp_path):
    _, records = pieces(sample(format, packets), format)
    (tmp_path / "capture").write_bytes(b"".join(b"\xf7\xf3name" + r + b"\xf1" for r in records))
    with pytest.raises(CaptureError, match=r"headers like those of .* another tool's format"):
        stillroom.read(tmp_path / "capture")


@pytest.mark.parametrize("format", ["iax", "picoscenes"])
def test_a_live_stream_joined_anywhere_is_not_taken_for_the_format_that_it_wraps(format):
    capture = sample(format, 4)
    data = file_of(capture, format)
    for start in range(1, 100):
        found = only_stream(data[start:], range(start % 4, len(data), 4))
        assert_same(found, capture[int(start > SPARE_BYTES.get(format, 0)) :])


@every_file_format
@given(seed=seeds)
def test_damage_leaves_exactly_the_intact_records(format, seed):
    data, intact = damaged(format, seed)
    (found,), decoder = decode(data)
    assert_same(found, intact)
    assert decoder.records == len(intact)
    assert decoder.skipped > 0


@every_file_format
@given(seed=seeds, count=st.integers(1, 200))
@example(seed=0, count=6)
@example(seed=48000, count=1)
def test_chunking_changes_nothing(format, seed, count):
    data, _ = damaged(format, seed)
    (whole,), first = decode(data)
    (chunked,), second = decode(data, np.random.default_rng(seed).integers(0, len(data), count))
    assert_same(chunked, whole)
    assert second.skipped_causes == first.skipped_causes


@every_file_format
@given(fraction=st.floats(0.3, 1))
def test_cutting_a_file_short_changes_no_earlier_packet(format, fraction):
    capture = sample(format)
    header, records = pieces(capture, format)
    data = header + b"".join(records)
    size = int(fraction * len(data))
    line_end = {"esp_csi": 2, "esp32_csi_tool": 1, "ruview": 1}.get(format, 0)
    whole = (len(header) + np.cumsum([*map(len, records)]) - line_end <= size).sum()
    assert_same(only_stream(data[:size]), capture[:whole])


@every_file_format
@given(fraction=st.floats(0, 0.7))
def test_a_file_may_start_in_mid_record(format, fraction):
    capture = sample(format)
    header, records = pieces(capture, format)
    data = header + b"".join(records)
    start = int(fraction * len(data))
    lost = (
        len(header) + np.cumsum([0, *map(len, records)]) + SPARE_BYTES.get(format, 0) < start
    ).sum()
    assert_same(only_stream(data[start:]), capture[lost:])


@pytest.mark.parametrize("format", BINARY + PICOSCENES_DEVICES)
@given(missing=st.integers(1, 100))
def test_a_cut_file_may_be_followed_by_another(format, missing):
    capture = sample(format)
    data = file_of(capture[:10], format)[:-missing] + file_of(capture[10:], format)
    assert_same(only_stream(data), capture[np.arange(20) != 9])


@pytest.mark.parametrize("format", TEXT)
def test_whole_lines_that_are_fused_are_all_kept(format):
    capture = sample(format, 400)
    data = file_of(capture, format).replace(b"\n", b"")
    (found,), decoder = decode(data, range(0, len(data), 10_000))
    assert_same(found, capture)
    assert not decoder.skipped


@every_file_format
@given(seed=seeds, noise=st.binary(max_size=300))
def test_arbitrary_bytes_never_crash(format, seed, noise):
    random = np.random.default_rng(seed)
    data = np.frombuffer(file_of(sample(format), format), np.uint8).copy()
    places = random.integers(0, len(data), random.integers(1, 300))
    data[places] = random.choice([*range(256), *[0, 1, 2, 3, 255] * 30], len(places))
    streams, decoder = decode(noise + data.tobytes() + noise, random.integers(0, len(data), 5))
    assert sum(map(len, streams)) <= decoder.records <= 20
    for capture in streams:
        assert np.isfinite(capture.csi).all()
        assert (np.diff(capture.time_s) >= 0).all()


def test_random_bytes_hold_no_record():
    streams, decoder = decode(np.random.default_rng(0).bytes(4_000_000))
    assert (streams, decoder.format) == ([], None)


@every_datagram_format
@given(batch=st.integers(1, 20))
def test_datagrams_read_back_in_any_batches(format, batch):
    capture, decoder, blocks = sample(format, simulated=True), DatagramDecoder(), []
    sent, arrival_s = datagrams(capture, format), 5000 + capture.time_s
    for first in range(0, len(sent), batch):
        blocks += decoder.feed(sent[first : first + batch], arrival_s[first : first + batch])
    (found,) = by_stream(blocks + decoder.finish())
    assert_same(found, capture)
    assert (decoder.format, decoder.records, decoder.skipped) == (format, 20, 0)
    assert found.stream.simulated


@every_datagram_format
@given(seed=seeds, noise=st.lists(st.binary(max_size=60), max_size=5))
def test_short_and_foreign_datagrams_are_skipped(format, seed, noise):
    capture, random, decoder = sample(format), np.random.default_rng(seed), DatagramDecoder()
    sent = datagrams(capture, format)
    sent[1::2] = [datagram[: random.integers(0, len(datagram) - 3)] for datagram in sent[1::2]]
    blocks = decoder.feed(sent + noise, [*capture.time_s, *[1.0] * len(noise)]) + decoder.finish()
    assert_same(*by_stream(blocks), capture[::2])
    assert decoder.skipped > 0


def test_formats_and_senders_share_a_port():
    formats = ["ruview", "ruview", "nexmon", "espectre", "esp_csi", "esp_csi"]
    captures = [
        sample(format, 20 - i, seed=i, sender=f"02:00:00:00:00:0{i}")
        for i, format in enumerate(formats)
    ]
    sent = [
        (time_s, datagram)
        for i, (capture, format) in enumerate(zip(captures, formats, strict=True))
        for time_s, datagram in zip(
            capture.time_s,
            datagrams(replace(capture, time_s=capture.time_s + 99 * i), format),
            strict=True,
        )
    ]
    arrival_s, batch = zip(*sorted(sent), strict=True)
    decoder = DatagramDecoder()
    streams = by_stream(decoder.feed(batch, arrival_s) + decoder.finish())
    for found, capture in zip(streams, captures, strict=True):
        assert_same(found, capture)


@every_file_format
def test_reading_a_file_whole_gives_its_blocks_end_to_end(format, tmp_path, monkeypatch):
    capture = sample(format, 120)
    # A record after a long silence waits for the next, so a chunk can give two blocks.
    capture = replace(capture, time_s=capture.time_s + 10 * (np.arange(120) // 7))
    (path := tmp_path / "capture").write_bytes(data := file_of(capture, format))
    monkeypatch.setattr(chunks, "CHUNK_BYTES", len(data) // 100)
    assert_same(stillroom.read(path), only_stream(data))
