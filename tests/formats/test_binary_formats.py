import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.formats.radios import intel5300, intel_ax, tones
from stillroom.formats.writing import datagrams, encode
from tests.formats.samples import assert_same, decode, only_stream, pcap_of, pieces, sample

CONTAINERS = [
    {"order": order, "nanoseconds": nanoseconds, "pcapng": pcapng}
    for order in "<>"
    for nanoseconds in (False, True)
    for pcapng in (False, True)
]


@pytest.mark.parametrize("container", CONTAINERS, ids=str)
def test_every_container_and_link_type(container):
    capture = sample("nexmon")
    for link in ({"link": 1}, {"vlan": True}, {"link": 113}, {"link": 276}, {"link": 101}):
        header, records = pcap_of(datagrams(capture, "nexmon"), **container, **link)
        (found,), decoder = decode(header + b"".join(records))
        assert_same(found, capture)
        assert not decoder.skipped
        assert_same(only_stream(b"".join(records)[7:]), capture[1:])


@pytest.mark.parametrize("container", CONTAINERS, ids=str)
@given(missing=st.integers(1, 80))
def test_other_traffic_is_no_damage_and_completes_no_cut_record(container, missing):
    capture = sample("nexmon")
    header, records = pcap_of(datagrams(capture, "nexmon"), **container)
    other = b"".join(pcap_of([b"dns" * 10, b"mdns" * 30], **container)[1])
    assert not decode(header + other + other.join(records))[1].skipped
    records[5] = records[5][:-missing]
    assert_same(only_stream(header + other.join(records)), capture[np.arange(20) != 5])


@given(missing=st.integers(1, 300))
def test_intel_frame_records_are_no_damage_and_complete_no_cut_record(missing):
    capture = sample("intel5300")
    _, records = pieces(capture, "intel5300")
    frame = struct.pack(">HB", 129, 0xC1) + np.random.default_rng(0).bytes(128)
    assert not decode(frame + frame.join(records))[1].skipped
    records[5] = records[5][:-missing]
    assert_same(only_stream(frame.join(records)), capture[np.arange(20) != 5])


@pytest.mark.parametrize("receivers", [1, 2, 3])
@pytest.mark.parametrize("transmitters", [1, 2, 3])
def test_every_antenna_count(receivers, transmitters):
    for format, used in (("intel5300", intel5300.TONES[40]), ("atheros", tones.HT40)):
        capture = sample(shape=(receivers, transmitters, used))
        assert_same(only_stream(encode(capture, format)), capture)


@pytest.mark.parametrize(
    "signal", intel_ax.FRAME_KINDS, ids=lambda s: f"{s.modulation}-{s.width_mhz}"
)
def test_every_feitcsi_signal(signal):
    used = signal.tones[signal.data_slots]
    capture = sample(packets=3, shape=(2, 2, used), bandwidth_mhz=signal.width_mhz)
    assert_same(only_stream(encode(capture, "feitcsi")), capture)
    assert len(signal.tones) - len(used) == len(signal.pilots)


VHT80_PILOTS = np.array([19, 47, 83, 111, 130, 158, 194, 222])
HE40_PILOTS = np.array([6, 32, 74, 100, 140, 166, 208, 234])
HE80_PILOTS = np.array([32, 100, 166, 234, 274, 342, 408, 476])
HE80_PILOTS = np.r_[HE80_PILOTS, 995 - HE80_PILOTS]


@pytest.mark.parametrize(
    ("modulation", "width_mhz", "count", "pilots"),
    [
        (1, 20, 52, [5, 19, 32, 46]),
        (2, 20, 56, [7, 21, 34, 48]),
        (3, 40, 114, [5, 33, 47, 66, 80, 108]),
        (3, 80, 242, VHT80_PILOTS),
        (3, 160, 484, np.r_[VHT80_PILOTS, VHT80_PILOTS + 242]),
        (4, 20, 242, [6, 32, 74, 100, 141, 167, 209, 235]),
        (4, 40, 484, np.r_[HE40_PILOTS, 483 - HE40_PILOTS]),
        (4, 80, 996, HE80_PILOTS),
        (4, 160, 1992, np.r_[HE80_PILOTS, HE80_PILOTS + 996]),
    ],
)
def test_the_pilot_slots_of_an_ax_card_are_dropped(modulation, width_mhz, count, pilots):
    """The slots are FeitCSI's own, so this does not rest on the tables that the encoder shares."""
    header = struct.pack("<I42xBB4xI36xI176x", 4 * count, 1, 1, count, modulation << 8)
    values = np.c_[np.arange(count), np.full(count, -7)].astype("<i2")
    capture = only_stream(header + values.tobytes())
    np.testing.assert_array_equal(capture.csi, [[np.delete(np.arange(count), pilots) - 7j]])
    assert capture.stream.bandwidth_mhz == width_mhz


def test_a_frame_with_a_missing_part_is_kept_apart_and_nothing_is_made_up():
    capture = sample(shape=(2, 2, tones.HT20[:-1]))
    header, records = pieces(capture, "nexmon")
    del records[21]
    (whole, partial), decoder = decode(header + b"".join(records))
    assert_same(whole, capture[np.arange(20) != 5])
    np.testing.assert_array_equal(partial.csi, capture.csi[5:6, [0, 2, 3]])
    assert decoder.records == 79


def test_a_repeated_part_starts_a_frame_when_the_sequence_is_stuck():
    capture = sample(shape=(2, 2, tones.HT20[:-1]))
    sent = [d[:10] + b"\xff\xff" + d[13:11:-1] + d[14:] for d in datagrams(capture, "nexmon")]
    header, records = pcap_of(sent)
    np.testing.assert_array_equal(only_stream(header + b"".join(records)).csi, capture.csi)


def wide_capture(levels_of_blocks, noise=20):
    """An 80 MHz receiver's view: a smooth channel at some level in each block, over noise."""
    capture = sample(shape=(1, 1, tones.VHT80), packets=len(levels_of_blocks))
    levels = np.array(levels_of_blocks)[:, None, (tones.VHT80 + 128) // 64]
    csi = levels * np.exp(0.2j * tones.VHT80) + capture.csi * noise / 30
    return encode(replace(capture, csi=csi.astype(np.complex64)), "nexmon")


@pytest.mark.parametrize(
    ("levels", "noise", "lowest", "highest", "width_mhz"),
    [
        ((0, 900, 0, 0), 20, -58, -6, 20),
        ((0, 0, 0, 900), 300, 70, 122, 20),
        ((0, 0, 900, 500), 20, 6, 122, 40),
        ((900, 60, 500, 50), 20, -122, 122, 80),
    ],
)
def test_occupied_blocks_are_found(levels, noise, lowest, highest, width_mhz):
    capture = only_stream(wide_capture([levels] * 10, noise))
    assert capture.subcarriers[[0, -1]].tolist() == [lowest, highest]
    assert capture.stream.bandwidth_mhz == width_mhz


def test_a_fading_block_splits_no_stream_but_a_narrow_frame_does():
    fading = [(900, level, 0, 0) for level in (600, 300, 120, 100, 200, 600)]
    data = wide_capture([*fading, (900, 0, 0, 0)])
    for cuts in ((), range(0, len(data), 700)):
        streams, _ = decode(data, cuts)
        assert [(len(c), c.stream.bandwidth_mhz) for c in streams] == [(6, 40), (1, 20)]
