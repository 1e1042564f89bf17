"""Frames written out offset by offset, and so independent of the encoder."""

import struct

import numpy as np
import pytest

from stillroom.formats.radios import tones
from stillroom.formats.writing import encode
from tests.formats.samples import assert_same, decode, only_stream, sample

DEVICE = "f123456789abcdef"


def frame(number, *, used=tones.HT20, field=2, chip=3, flags=8, centred=True, version=8):
    """Tone k holds k + 50j."""
    pairs = np.zeros((64, 2), np.int8)
    pairs[used + 32 if centred else used] = np.c_[np.full(len(used), 50), used]
    prefix, header = bytearray(60), bytearray(64)
    struct.pack_into("<IBBH", prefix, 0, 0x52505345, 1, version, 60)
    struct.pack_into("<QH", prefix, 24, number, 192)
    struct.pack_into("<HBBBBIHH", header, 0, 0x4353, version, 64, chip, flags, number, 64, 128)
    struct.pack_into("<QQ", header, 14, int(DEVICE, 16), 2**40 + 10_000 * number)
    struct.pack_into("<Bbb", header, 42, 11, -61, -95)
    struct.pack_into("<BBB", header, 61, field, field, 1)
    return bytes(prefix + header) + pairs.tobytes()


@pytest.mark.parametrize(
    ("options", "kind", "used"),
    [
        ({}, "HT20", tones.HT20),
        ({"field": 3}, "HT20", tones.HT20),
        ({"field": 1}, "LLTF", tones.LEGACY),
        ({"field": 0, "used": tones.LEGACY}, "LLTF", tones.LEGACY),
        ({"centred": False}, "HT20", tones.HT20),
        ({"flags": 9}, "HT20", tones.HT20[tones.HT20 != 1]),
        ({"flags": 9, "chip": 6}, "HT20", tones.HT20),
    ],
)
def test_every_tone_is_found_in_its_slot(options, kind, used):
    found = only_stream(frame(1, **options) + frame(2, **options))
    np.testing.assert_array_equal(found.subcarriers, used)
    np.testing.assert_array_equal(found.csi[:, 0], [used + 50j] * 2)
    np.testing.assert_allclose(found.time_s, [0, 0.01])
    assert found.rssi_dbm.tolist() == [-61, -61]
    assert (found.stream.sender, found.stream.kind, found.stream.channel) == (DEVICE, kind, 11)


def test_a_change_of_order_stays_one_stream_and_gaps_in_the_sequence_are_losses():
    (found,), decoder = decode(frame(1, centred=False) + frame(2) + frame(6))
    np.testing.assert_array_equal(found.csi[:, 0], [tones.HT20 + 50j] * 3)
    assert decoder.tally.lost == 3


def test_another_record_version_is_not_guessed_at():
    assert decode(frame(1, version=9) * 3)[0] == []


@pytest.mark.parametrize(
    "used", [tones.LEGACY, tones.LEGACY[tones.LEGACY != 1], tones.HT40, tones.HE20]
)
def test_captures_of_other_boards_are_written_and_read_back(used):
    capture = sample(shape=(1, 1, used))
    assert_same(only_stream(encode(capture, "espectre3")), capture)
