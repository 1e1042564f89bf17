"""PicoScenes frames of every device and version, and IAX records of both forms."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stillroom
from stillroom.formats.radios import intel5300, intel_ax, tones
from stillroom.formats.writing import encode
from tests.formats.samples import (
    AX_HT20,
    MAC,
    assert_same,
    decode,
    only_stream,
    pieces,
    sample,
)

DATA_FRAME = b"\x08\0\0\0" + b"\xff" * 6 + bytes.fromhex(MAC.replace(":", "")) + bytes(range(8))
AX_VALUES = np.arange(2 * 56 * 2, dtype="<i2")
AX_CSI = (AX_VALUES[1::2] + 1j * AX_VALUES[::2]).reshape(2, 56)
USRP_TONES = np.array([-3, -1, 2, 5], "<i2")
USRP_CSI = (np.arange(24) / 64 - 1j * np.arange(24)).reshape(6, 4)


# Frames written out field by field, and so independent of the encoder.
def segment(name, version, body):
    rest = bytes([len(name)]) + name + struct.pack("<H", version) + body
    return struct.pack("<I", len(rest)) + rest


def basic(version=3, device=0x2000, clock=0, host_ns=0, levels=(-90, -40, -43, -44, -128)):
    start = struct.pack("<HQ", device, clock) + struct.pack("<Q", host_ns) * (version >= 4)
    if version <= 2:
        levels = [levels[0], *(max(level - levels[0], 0) for level in levels[1:])]
    start = start.ljust([21, 23, 27, 35, 37, 37][version - 1], b"\1")
    return segment(b"RxSBasic", version, start + struct.pack("<5" + "bf"[version == 6], *levels))


def csi(version=4, device=0x2000, data=None, sizes=(56, 1, 2), offset=0, length=None):
    data = AX_VALUES.tobytes() if data is None else data
    body = struct.pack("<H", device) + b"\x43" * (version >= 4)
    body += struct.pack("<bHQQ", 1, 20, 5_180_000_000, 20_000_000) + bytes(9 * (version >= 5))
    body += struct.pack("<IHBBB", 312_500, *sizes, 0) + b"\1\0" * (version >= 3) + b"\x24"
    body += struct.pack("<h", offset) * (version >= 2) + struct.pack("<I", length or len(data))
    return segment(b"CSI\0", version, body + data)


def mvm(clock_us, mac=b"\xef\xbe\xad\xde\xad\xde"):
    return segment(b"MVMExtra", 1, struct.pack("<H68x6s14xI180x", 272, mac, clock_us))


def frame(*segments, version=1, wifi=DATA_FRAME):
    body = struct.pack("<IHB", 0x20150315, version, len(segments)) + b"\1\0" * (version == 2)
    body += b"".join(segments) + struct.pack("<I", len(wifi)) * (version == 2) + wifi
    return struct.pack("<I", len(body)) + body


def usrp(version, clock_ns=0, values=USRP_CSI, used=USRP_TONES):
    """3 antennas and 2 streams."""
    tag, size = (b"BBv1", "I") if version < 4 else (b"BBv2", "Q")
    kind, dtype = (b"CD\x40C", "<c16") if version < 6 else (b"CF\x20C", "<c8")
    matrix = tag + struct.pack("<B3" + size, 3, 4, 2, 3) + kind + values.astype(dtype).tobytes()
    data = matrix + used.tobytes() if version == 7 else used.tobytes() + matrix
    length = len(matrix) if version == 7 else None
    return frame(basic(3, 0x1234, clock_ns), csi(version, 0x1234, data, (4, 2, 3), 0, length))


@pytest.mark.parametrize("version", range(1, 7))
def test_every_version_of_the_basic_segment(version):
    data = frame(basic(version, host_ns=1_700_000_000_250_000_000), mvm(0), csi())
    capture = only_stream(data)
    assert (capture.rssi_dbm[0], capture.reported["noise_dbm"][0]) == (-40, -90)
    assert_array_equal(capture.reported["antenna_rssi_dbm"], [[-43, -44]])
    assert_array_equal(capture.reported.get("wall_clock_s"), 1.7e9 + 0.25 if version > 3 else None)


@pytest.mark.parametrize("frame_version", [1, 2])
@pytest.mark.parametrize("version", range(1, 8))
def test_every_version_of_the_csi_segment(version, frame_version):
    legacy = segment(b"LegacyCSI", 4, bytes(300))
    data = frame(basic(), mvm(0), csi(version), legacy, version=frame_version)
    capture = only_stream(data, raw=True)
    assert_array_equal(capture.csi, [AX_CSI])
    assert (capture.stream.name, capture.stream.channel) == (f"{MAC} AX200 2x1 20MHz", 36)


@pytest.mark.parametrize("version", range(1, 8))
def test_a_usrp_names_its_own_tones_and_counts_nanoseconds(version):
    start_ns, hour_ns = 1_600_000_000 * 10**9, 3600 * 10**9
    capture = only_stream(usrp(version, start_ns) + usrp(version, start_ns + hour_ns))
    assert_array_equal(capture.csi, [USRP_CSI] * 2)
    assert_array_equal(capture.subcarriers, USRP_TONES)
    assert capture.stream.receive_antennas == 3
    assert capture.time_s.tolist() == [0, 3600]
    assert capture.reported["wall_clock_s"][0] == 1.6e9


def test_frames_with_other_tones_are_other_streams():
    streams, _ = decode(usrp(4) * 2 + usrp(4, used=USRP_TONES + 1))
    assert [capture.subcarriers[0] for capture in streams] == [-3, -2]
    streams, _ = decode(frame(basic(), csi()) * 2 + frame(basic(), csi(offset=-32)))
    assert_array_equal([capture.subcarriers for capture in streams], [AX_HT20, AX_HT20 - 32])


def test_an_ax_card_is_timed_by_its_own_clock_which_wraps():
    data = b"".join(frame(basic(), mvm(us % 2**32), csi()) for us in (-1000, 1000, 4000))
    assert_allclose(only_stream(data).time_s, [0, 0.002, 0.005])


def test_an_acknowledgement_has_no_sender_and_a_frame_without_a_body_has_the_cards():
    ack = frame(basic(), mvm(0), csi(), wifi=b"\xd4" + bytes(range(1, 20)))
    bare = frame(basic(), mvm(0, DATA_FRAME[10:16]), csi(), wifi=b"")
    streams, _ = decode(ack + ack + bare)
    assert [capture.stream.sender for capture in streams] == ["", MAC]


def test_a_frame_quoted_in_a_reply_is_no_record():
    quoted = frame(basic(), mvm(9), csi(data=AX_VALUES[::-1].tobytes()))
    reply = frame(
        basic(), mvm(0), csi(), wifi=DATA_FRAME + b"\x15\x03\x15\x20" + bytes(12) + quoted
    )
    (capture,), decoder = decode(reply * 3, range(0, 3 * len(reply), 37), raw=True)
    assert_array_equal(capture.csi, [AX_CSI] * 3)
    assert not decoder.skipped


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (frame(basic(), mvm(0)), "without CSI"),
        (frame(basic(), csi(8)), "unknown version or device"),
        (frame(basic(), csi(device=0x7777)), "unknown version or device"),
        (frame(basic(), csi(), version=0), "unknown version"),
        (frame(basic(), csi(sizes=(56, 2, 2))), "disagrees"),
        (frame(basic(), csi(length=5000)), "disagrees"),
        (usrp(4, values=USRP_CSI * np.nan), "disagrees"),
        (usrp(4, values=USRP_CSI[:5]), "disagrees"),
        (usrp(4, used=USRP_TONES[::-1]), "disagrees"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_frame_that_cannot_be_read_is_counted_by_cause(odd, cause):
    good = frame(basic(), csi())
    (capture,), decoder = decode(good + odd + good)
    assert (len(capture), decoder.skipped) == (2, 1)
    assert cause in next(iter(decoder.skipped_causes))


@pytest.mark.parametrize("format", ["iax", "picoscenes"])
@pytest.mark.parametrize(
    "kind", intel_ax.FRAME_KINDS, ids=lambda k: f"{k.modulation}-{k.width_mhz}"
)
def test_every_ax_signal(format, kind):
    shape = (2, 2, kind.tones[kind.data_slots])
    capture = sample(packets=3, shape=shape, bandwidth_mhz=kind.width_mhz)
    assert_same(only_stream(encode(capture, format)), capture)


@pytest.mark.parametrize(("stored", "first", "last"), [(498, 242, 255), (2020, 996, 1023)])
def test_the_filler_of_160_mhz_is_dropped(stored, first, last):
    values = np.ones((stored, 2), "<i2")
    values[first : last + 1] = 999
    capture = only_stream(frame(basic(), csi(data=values.tobytes(), sizes=(stored, 1, 1))))
    assert (capture.stream.bandwidth_mhz, set(capture.csi.ravel())) == (160, {1 + 1j})


@pytest.mark.parametrize(
    ("device", "used"), [("IWL5300", intel5300.TONES[40]), ("QCA9300", tones.HT40)]
)
def test_older_cards_at_40_mhz(device, used):
    capture = sample(shape=(3, 3, used), kind=device)
    assert_same(only_stream(encode(capture, "picoscenes")), capture)


def test_csiread_reads_what_is_encoded_for_a_usrp(csiread, tmp_path):
    """No real USRP file is at hand. csiread takes several links in another order."""
    capture, path = sample(shape=(1, 1, tones.HT20), kind="USRP"), tmp_path / "usrp.csi"
    path.write_bytes(encode(capture, "picoscenes"))
    peer = csiread.Picoscenes(str(path), {"CSI": (56, 1, 1)}, if_report=False)
    peer.read()
    assert_array_equal(stillroom.read(path).csi[:, 0], peer.raw["CSI"]["CSI"][..., 0, 0])
    assert_array_equal(peer.raw["CSI"]["SubcarrierIndex"][0], tones.HT20)


def test_the_older_form_of_iax_and_a_missing_host_time():
    capture = sample("iax", time_s=4294.9 + np.arange(20) / 100)
    _, records = pieces(capture, "iax")
    older = only_stream(b"".join(record[4:216] + bytes(8) + record[224:] for record in records))
    assert_same(older, capture)
    assert (older.stream.format, "wall_clock_s" in older.reported) == ("iax", False)


def test_the_host_time_of_iax_outlasts_the_cards_clock():
    capture = replace(sample("iax", 4), time_s=[0, 1, 9000, 9001])
    found = only_stream(encode(capture, "iax"))
    assert_same(found, capture)
    assert_array_equal(found.reported["wall_clock_s"], 1.7e9 + capture.time_s)


@pytest.mark.parametrize("cuts", [(), (3000,)])
def test_an_iax_record_that_lost_only_its_whole_length_is_kept_in_any_chunks(cuts):
    capture = sample("iax", 8)
    _, records = pieces(capture, "iax")
    records[6] = records[6][3:]
    assert_same(only_stream(b"".join(records), cuts), capture)
