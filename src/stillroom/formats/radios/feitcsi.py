"""FeitCSI records, from an Intel AX200 or AX210."""

import struct
from typing import Any, NamedTuple

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    ABSENT,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
    is_simulated,
    mac_text,
)
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    antenna_counts,
    choose_tones,
    integer_pairs,
    mac_bytes,
    stamped_packets,
)
from stillroom.jit import kernel

_HEADER_BYTES = 272
NON_HT, HT, VHT, HE = 1, 2, 3, 4


class FrameKind(NamedTuple):
    """The tones of one modulation at one width."""

    modulation: int
    width_mhz: int
    tones: Int64s
    pilots: Int64s
    """The card leaves these near zero."""

    @property
    def data_slots(self) -> Int64s:
        """The places in a record of the tones that are not pilots."""
        return np.flatnonzero(~np.isin(self.tones, self.pilots))

    def doubled(self, centre: int) -> "FrameKind":
        """The 160 MHz kind whose halves lie `centre` tones from the middle."""
        halves = (tones.two_halves(half, centre) for half in (self.tones, self.pilots))
        return FrameKind(self.modulation, 160, *halves)


def _mirrored(*upper: int) -> Int64s:
    return np.array([*upper, *(-tone for tone in upper)])


_VHT80 = FrameKind(VHT, 80, tones.VHT80, _mirrored(11, 39, 75, 103))
_HE80 = FrameKind(HE, 80, tones.HE80, _mirrored(24, 92, 158, 226, 266, 334, 400, 468))
FRAME_KINDS = (
    FrameKind(NON_HT, 20, tones.LEGACY, _mirrored(7, 21)),
    FrameKind(HT, 20, tones.HT20, _mirrored(7, 21)),
    FrameKind(HT, 40, tones.HT40, _mirrored(11, 25, 53)),
    _VHT80,
    _VHT80.doubled(128),
    FrameKind(HE, 20, tones.HE20, _mirrored(22, 48, 90, 116)),
    FrameKind(HE, 40, tones.HE40, _mirrored(10, 36, 78, 104, 144, 170, 212, 238)),
    _HE80,
    _HE80.doubled(512),
)
_TONE_COUNTS = tuple(len(signal.tones) for signal in FRAME_KINDS)


class FeitCsi(BinaryParser):
    """16-bit values for up to 2 x 2 links, at 20 to 160 MHz."""

    clock_period_ns = U32_MICROSECONDS_NS
    anchors = np.array([[3, 0, 0], [46, 1, 2], [47, 1, 2]])
    header_bytes = 96

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return _headers(data, places)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        is_he, receivers, transmitters = (shape >> 16).to_bytes(3)
        fitting = [signal for signal in FRAME_KINDS if len(signal.tones) == shape & 0xFFFF]
        signal = fitting[-1 if is_he else 0]
        name = {NON_HT: " legacy", HE: " HE"}.get(signal.modulation, "")
        stream = Stream(
            format="feitcsi",
            sender=mac_text(sender),
            kind=f"{receivers}x{transmitters} {signal.width_mhz}MHz{name}",
            bandwidth_mhz=signal.width_mhz,
            receive_antennas=receivers,
            simulated=is_simulated(sender),
        )
        slots = np.arange(len(signal.tones)) if self.options.get("raw") else signal.data_slots
        subcarriers = slots if self.options.get("raw") else signal.tones[slots]
        links = receivers * transmitters
        return RecordLayout(stream=stream, subcarriers=subcarriers, slots=slots, links=links)

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout) -> Csi:
        csi = np.empty((len(table), layout.links, len(layout.slots)), np.complex64)
        _unpack(values, table, layout.slots, csi.view(np.float32))
        return csi


def feitcsi_records(capture: Capture, first_number: int) -> list[bytes]:
    """One record per packet."""
    receivers, transmitters = antenna_counts(capture, 2)
    signals = sorted(FRAME_KINDS, key=lambda s: s.width_mhz != capture.stream.bandwidth_mhz)
    signal = signals[choose_tones(capture, [signal.tones for signal in signals])]
    pairs = integer_pairs(capture, signal.tones, 32767).astype("<i2")
    rate = signal.modulation << 8 | (20, 40, 80, 160).index(signal.width_mhz) << 11
    shape = struct.pack("<I42xBB4xI4x", pairs[0].nbytes, receivers, transmitters, len(signal.tones))
    mac = mac_bytes(capture.stream)
    return [
        shape
        + struct.pack("<II6s14xII176x", -rssi_dbm, -rssi_dbm, mac, clock_us % 2**32, rate)
        + matrix.tobytes()
        for clock_us, rssi_dbm, matrix in stamped_packets(capture, pairs)
    ]


@kernel
def _u32(data: Bytes, at: int) -> int:
    return int(np.int64(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def _headers(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for start in places:
        if start + 96 > len(data):
            break
        receivers, transmitters = np.int64(data[start + 46]), np.int64(data[start + 47])
        size, tone_count = _u32(data, start), _u32(data, start + 52)
        if size != 4 * receivers * transmitters * tone_count or tone_count not in _TONE_COUNTS:
            continue
        mac = 0
        for at in range(start + 68, start + 74):
            mac = mac << 8 | data[at]
        first, second = _u32(data, start + 60) & 0xFF, _u32(data, start + 64) & 0xFF
        is_he = np.int64(data[start + 93] & 7 >= HE)
        table[count, SENDER] = mac
        table[count, SHAPE] = is_he << 32 | receivers << 24 | transmitters << 16 | tone_count
        table[count, CLOCK_NS] = _u32(data, start + 88) * 1000
        table[count, RSSI_MILLI_DBM] = -1000 * (min(first, second) or max(first, second))
        table[count, COUNTER] = ABSENT
        table[count, OFFSET] = start + _HEADER_BYTES
        table[count, POSITION] = start
        table[count, DETAIL] = 0
        ends[count, 0] = ends[count, 1] = start + _HEADER_BYTES + size
        count += 1
    return table[:count], ends[:count]


@kernel
def _unpack(data: Bytes, table: Int64s, slots: Int64s, parts: Any) -> None:
    for row in range(len(table)):
        link_bytes = 4 * (table[row, SHAPE] & 0xFFFF)
        for link in range(parts.shape[1]):
            start = table[row, OFFSET] + link * link_bytes
            stored = data[start : start + link_bytes].view(np.int16)
            for tone in range(len(slots)):
                parts[row, link, 2 * tone] = stored[2 * slots[tone]]
                parts[row, link, 2 * tone + 1] = stored[2 * slots[tone] + 1]
