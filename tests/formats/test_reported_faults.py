"""Faults that users of other CSI readers have reported, one test each."""

import json
import struct
import subprocess
import tracemalloc

import numpy as np
import pytest

import stillroom
from stillroom.errors import CaptureError, SettingError
from stillroom.formats import ByteDecoder, DatagramDecoder, open_capture
from stillroom.formats.radios import tones
from stillroom.formats.summary import summarise_file
from stillroom.formats.writing import datagrams, encode
from tests.formats.samples import (
    assert_same,
    by_stream,
    decode,
    esp32_line,
    only_stream,
    pcap_of,
    pieces,
    sample,
)


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "capture").write_bytes(data)
        return tmp_path / "capture"

    return write


def summary_of(path):
    with open_capture(path, timed=False) as file:
        return summarise_file(file)


def nexmon_file(payloads):
    header, records = pcap_of(payloads)
    return header + b"".join(records)


def test_an_unknown_chip_is_an_error_that_lists_the_choices(save):
    capture = sample("nexmon")
    path = save(nexmon_file(d[:16] + b"\x34\x12" + d[18:] for d in datagrams(capture, "nexmon")))
    with pytest.raises(CaptureError, match=r"--chip.*bcm4366c0"):
        stillroom.read(path)
    with pytest.raises(SettingError, match="bcm43455c0"):
        stillroom.read(path, chip="43455")
    assert_same(stillroom.read(path, chip="43455C0"), capture)


def test_the_old_nexmon_header_has_no_rssi():
    new = datagrams(sample("nexmon"), "nexmon")
    streams, _ = decode(nexmon_file(new[:15] + [b"\x11" * 4 + d[4:] for d in new[15:]]))
    assert [capture.rssi_dbm is None for capture in streams] == [False, True]


def test_an_implausible_atheros_shape_skips_only_its_record():
    capture = sample("atheros", shape=(2, 2, tones.HT20))
    _, records = pieces(capture, "atheros")
    records[5] = records[5][:19] + b"\x07" + records[5][20:]
    (found,), decoder = decode(b"".join(records))
    assert decoder.skipped == 1
    assert_same(found, capture[np.arange(20) != 5])


def test_sixteen_datagrams_make_one_frame():
    capture = sample(shape=(4, 4, tones.HT20[:-1]))
    (found,), decoder = decode(encode(capture, "nexmon"), range(0, 100_000, 1234))
    assert_same(found, capture)
    assert (decoder.records, found.stream.receive_antennas) == (320, 4)


def test_a_pcap_stream_is_read_from_standard_input(stillroom_command):
    command = [stillroom_command, "info", "-", "--json"]
    done = subprocess.run(command, input=encode(sample("nexmon"), "nexmon"), capture_output=True)
    assert json.loads(done.stdout)["records"] == 20


def test_intel_values_at_both_ends_of_their_range():
    capture = sample("intel5300")
    capture.csi[:, ::2], capture.csi[:, 1::2] = -128 + 127j, 127 - 128j
    assert_same(only_stream(encode(capture, "intel5300")), capture)


def test_the_longer_nexmon_header_is_read_and_others_are_named(save):
    capture = sample("nexmon")
    sent = datagrams(capture, "nexmon")
    longer = [
        b"\x11" * 4
        + bytes(6)
        + d[4:10]
        + bytes(6)
        + b"\x88\0"
        + d[10:12]
        + d[2:3]
        + bytes(11)
        + d[12:]
        for d in sent
    ]
    found = only_stream(nexmon_file(longer))
    assert_same(found, capture)
    assert (found.stream.sender, found.rssi_dbm[0]) == (capture.stream.sender, capture.rssi_dbm[0])
    with pytest.raises(CaptureError, match=r"20 x .*fits no known header"):
        stillroom.read(save(nexmon_file(d + bytes(8) for d in sent)))


def big_endian(record):
    layout = "HQHH11BH"
    return struct.pack(">" + layout, *struct.unpack_from("<" + layout, record)) + record[27:]


def test_big_endian_atheros_is_not_taken_for_intel():
    _, records = pieces(sample("atheros"), "atheros")
    assert only_stream(b"".join(map(big_endian, records))).stream.format == "atheros"


@pytest.mark.parametrize(
    ("marker", "order"), [(b"", bytes), (b"\0", bytes), (b"", big_endian), (b"\xff", big_endian)]
)
def test_atheros_byte_order_and_marker_are_inferred(marker, order):
    capture = sample(shape=(2, 3, tones.HT40), channel=36)
    _, records = pieces(capture, "atheros")
    without_csi = struct.pack("<HQHH11BH", 30, 0, 0, 2437, *[0] * 11, 5) + b"frame"
    data = marker + b"".join(order(without_csi) + order(record) for record in records)
    (found,), decoder = decode(data)
    assert_same(found, capture)
    assert (decoder.skipped, found.stream.channel) == (0, 36)


def test_a_flipping_stream_count_gives_two_streams():
    two = sample("intel5300")
    one = sample(shape=(3, 1, two.subcarriers), packets=19, seed=1)
    records = zip(pieces(two, "intel5300")[1], [*pieces(one, "intel5300")[1], b""], strict=True)
    streams, _ = decode(b"".join(first + second for first, second in records))
    assert_same(streams[0], two)
    assert_same(streams[1], one)


def test_the_antenna_permutation_is_undone_per_packet():
    capture = sample("intel5300", 3)
    antennas_of_chains = [(0, 1, 2), (1, 2, 0), (2, 1, 0)]
    permuted = sample("intel5300", 3)
    for packet, antennas in enumerate(antennas_of_chains):
        permuted.csi[packet] = capture.csi[packet].reshape(3, 2, 30)[[*antennas]].reshape(6, 30)
    records = zip(pieces(permuted, "intel5300")[1], antennas_of_chains, strict=True)
    data = b"".join(r[:18] + bytes([a | b << 2 | c << 4]) + r[19:] for r, (a, b, c) in records)
    assert_same(only_stream(data), capture)


def test_the_clock_is_unwrapped_and_a_stuck_one_asks_for_a_rate(save):
    wrapping = sample("intel5300", time_s=4294.9 + np.arange(20) / 100)
    assert_same(only_stream(encode(wrapping, "intel5300")), wrapping)
    path = save(encode(sample("intel5300", time_s=np.full(20, 4e-6)), "intel5300"))
    with pytest.raises(CaptureError, match="--rate"), open_capture(path) as file:
        list(file)
    assert stillroom.read(path, rate_hz=50).rate_hz == pytest.approx(50)
    assert summary_of(path).duration_s is None


@pytest.mark.parametrize(
    "format",
    ["intel5300", "atheros", "nexmon", "esp_csi", "ruview", "feitcsi", "iax", "picoscenes"],
)
def test_one_byte_at_a_time(format):
    capture = sample(format, 4)
    data = encode(capture, format)
    (found,), decoder = decode(data, range(len(data)))
    assert_same(found, capture)
    assert not decoder.skipped


def test_junk_in_null_and_status_slots_is_masked():
    capture = sample("nexmon")
    payloads = []
    for datagram in datagrams(capture, "nexmon"):
        slots = np.frombuffer(datagram, "<u4", offset=18).copy()
        slots[[0, *range(28, 36)]] = 0x7FFF7FFF
        payloads.append(datagram[:18] + slots.tobytes())
    assert_same(only_stream(nexmon_file(payloads)), capture)


def test_lines_that_lost_a_value_are_dropped_and_a_baud_rate_is_advised(save):
    capture = sample(packets=200)
    _, lines = pieces(capture, "esp_csi")
    lines[5::10] = [line.replace(b"[0,", b"[") for line in lines[5::10]]
    path = save(b"".join(lines))
    assert_same(stillroom.read(path), capture[np.arange(200) % 10 != 5])
    summary = summary_of(path)
    assert summary.skipped_causes == {"line with lost characters": 20}
    assert "921600 baud" in summary.advice[-1]


def test_messages_are_passed_over_and_a_pause_stays_a_gap(save):
    capture = sample(time_s=[*np.arange(50) / 100, *(30 + np.arange(50) / 100)])
    message = b"E (123) task_wdt: Task watchdog got triggered \xff\xfe [IDLE0]\n"
    path = save(message.join(pieces(capture, "esp_csi")[1]))
    assert_same(stillroom.read(path), capture)
    summary = summary_of(path)
    assert (summary.skipped, summary.streams[0].gaps) == (0, 1)
    assert summary.streams[0].rate_hz == pytest.approx(100, rel=0.01)


def test_garbage_from_a_port_names_the_baud_rate(save):
    garbage = np.random.default_rng(0).choice([0x00, 0x80, 0xF8, 0x78, 0xFE], 5000).astype("u1")
    with pytest.raises(CaptureError, match="baud rate"):
        stillroom.read(save(garbage.tobytes()))


def test_lines_of_mixed_lengths_share_their_first_field():
    first = np.zeros((64, 2), int)
    first[tones.LEGACY + 32] = 5, 7
    values = first.ravel().tolist()
    lines = [
        esp32_line(values + [9] * extra, layout=26, length=length, secondary=1)
        for extra, length in [(0, 128), (128, 256), (256, 384), (0, 384), (484, 612)]
    ]
    np.testing.assert_array_equal(only_stream(b"".join(lines)).csi, np.full((5, 1, 52), 7 + 5j))


@pytest.mark.parametrize("centred", [True, False])
def test_the_tone_order_of_a_c6_is_confirmed_from_its_zeros(centred):
    slots = np.zeros((64, 2), int)
    slots[tones.HT20 + 32 * centred, 1] = tones.HT20
    capture = only_stream(esp32_line(slots.ravel(), layout=15))
    assert (capture.stream.kind, len(capture.subcarriers)) == ("HT20", 55 + centred)
    np.testing.assert_array_equal(capture.csi[0, 0], capture.subcarriers)


def test_twelve_bit_numbers_of_a_c5_are_recognised():
    numbers = np.random.default_rng(0).integers(-500, 500, 52)
    values = np.append(numbers & 0xFFF, 0).astype("<u2").view(np.int8)
    capture = only_stream(esp32_line(values, layout=15))
    np.testing.assert_array_equal(capture.csi[0, 0], numbers[1::2] + 1j * numbers[::2])
    assert capture.subcarriers.tolist() == [*range(-26, 0, 2), *range(2, 27, 2)]


@pytest.mark.parametrize("format", ["esp_csi", "intel5300", "ruview"])
def test_the_decoder_does_not_grow_with_the_log(format):
    """So a reader of a port never falls behind. The port's own queue is tested with the sources."""
    decoder, data = ByteDecoder(), encode(sample(format, 100), format) + b"x" * 100_000
    decoder.feed(data)
    tracemalloc.start()
    for _ in range(50):
        decoder.feed(data)
        decoder.feed(b"y" * 100_000)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert decoder.records >= 5099
    assert held_bytes < 1_000_000


def test_both_espectre_headers_are_read_and_a_wrong_count_is_not():
    capture, decoder = sample("espectre"), DatagramDecoder()
    sent = datagrams(capture, "espectre")
    sent[::2] = [datagram[:3] + datagram[4:] for datagram in sent[::2]]
    assert_same(*by_stream(decoder.feed(sent, capture.time_s)), capture)
    assert decoder.feed([sent[1][:5] + bytes(2) + sent[1][7:]], [1.0]) == []
    assert decoder.skipped == 1


def all_of_core_0(links, *, stuck=False, chip=b"\x6a\0"):
    """Frames 10 ms apart whose datagrams do not number their cores, and when each arrives."""
    capture = sample("nexmon", 6, shape=(links, 1, tones.HT20[:-1]))
    sent = [
        each[:10] + (bytes(2) if stuck else each[10:12]) + bytes(2) + each[14:16] + chip + each[18:]
        for each in datagrams(capture, "nexmon")
    ]
    return sent, (capture.time_s[:, None] + np.arange(links) * 5e-5).ravel()


def in_batches(sent, arrival_s, batch):
    decoder, blocks = DatagramDecoder(raw=True), []
    for first in range(0, len(sent), batch):
        blocks += decoder.feed(sent[first : first + batch], arrival_s[first : first + batch])
    (capture,) = by_stream(blocks + decoder.finish())
    return capture


@pytest.mark.parametrize("batch", [1, 3, 100])
@pytest.mark.parametrize("links", [2, 4])
def test_datagrams_that_all_claim_core_0_are_the_links_of_one_frame(links, batch):
    sent, arrival_s = all_of_core_0(links)
    joined = in_batches(sent, arrival_s, batch)
    apart = in_batches(sent, np.arange(len(sent)) / 100, batch)
    assert (joined.stream.receive_antennas, len(joined), len(apart)) == (links, 6, 6 * links)
    np.testing.assert_array_equal(joined.csi.ravel(), apart.csi.ravel())


@pytest.mark.parametrize("cause", [{"stuck": True}, {"chip": b"\x65\0"}])
def test_a_burst_is_no_frame_if_the_sequence_is_stuck_or_the_chip_has_one_core(cause):
    assert in_batches(*all_of_core_0(4, **cause), 5).csi.shape[:2] == (24, 1)


@pytest.mark.parametrize("named_from", [1, 3])
def test_fields_that_are_printed_with_their_names_are_read(named_from):
    plain = esp32_line([5, 7] * 64, clock_us=12)
    start, array = plain.split(b',"')
    fields = [*start.split(b","), b'"' + array]
    names = [b"id", b"mac", b"rssi", b"rate", *[b"sig_mode"] * 19, b"data"]
    for index in range(named_from, len(fields)):
        fields[index] = names[index - 1] + b"-" + fields[index]
    (found,), decoder = decode(b",".join(fields))
    assert_same(found, only_stream(plain))
    assert (found.rssi_dbm[0], found.stream, decoder.skipped) == (-57, only_stream(plain).stream, 0)
