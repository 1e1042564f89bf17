"""FeitCSI records, from an Intel AX200 or AX210."""

from typing import Any, NamedTuple

import numpy as np

from stillroom.capture import Stream
from stillroom.formats import tones
from stillroom.formats.framing import BinaryParser
from stillroom.formats.parser import (
    ABSENT,
    CLOCK_NS,
    COLUMNS,
    COUNTER,
    DETAIL,
    OFFSET,
    POSITION,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Integers,
    Layout,
    is_simulated,
    mac_text,
)
from stillroom.jit import kernel

HEADER_BYTES = 272
LEGACY, HT, VHT, HE = 1, 2, 3, 4


class Signal(NamedTuple):
    modulation: int
    width_mhz: int
    tones: Integers
    pilots: Integers
    """The card leaves these near zero."""

    @property
    def data_slots(self) -> Integers:
        return np.flatnonzero(~np.isin(self.tones, self.pilots))

    def doubled(self, centre: int) -> "Signal":
        halves = (tones.two_halves(half, centre) for half in (self.tones, self.pilots))
        return Signal(self.modulation, 160, *halves)


def _mirrored(*upper: int) -> Integers:
    return np.array([*upper, *(-tone for tone in upper)])


_VHT80 = Signal(VHT, 80, tones.VHT80, _mirrored(11, 39, 75, 103))
_HE80 = Signal(HE, 80, tones.HE80, _mirrored(24, 92, 158, 226, 266, 334, 400, 468))
SIGNALS = (
    Signal(LEGACY, 20, tones.LEGACY, _mirrored(7, 21)),
    Signal(HT, 20, tones.HT20, _mirrored(7, 21)),
    Signal(HT, 40, tones.HT40, _mirrored(11, 25, 53)),
    _VHT80,
    _VHT80.doubled(128),
    Signal(HE, 20, tones.HE20, _mirrored(22, 48, 90, 116)),
    Signal(HE, 40, tones.HE40, _mirrored(10, 36, 78, 104, 144, 170, 212, 238)),
    _HE80,
    _HE80.doubled(512),
)
_TONE_COUNTS = tuple(len(signal.tones) for signal in SIGNALS)


class FeitCsi(BinaryParser):
    clock_period_ns = U32_MICROSECONDS_NS
    anchors = np.array([[3, 0, 0], [46, 1, 2], [47, 1, 2]])
    header_bytes = 96

    def headers(self, data: Bytes, places: Integers) -> tuple[Integers, Integers]:
        return _headers(data, places)

    def layout(self, sender: int, shape: int) -> Layout:
        is_he, receivers, transmitters = (shape >> 16).to_bytes(3)
        fitting = [signal for signal in SIGNALS if len(signal.tones) == shape & 0xFFFF]
        signal = fitting[-1 if is_he else 0]
        name = {LEGACY: " legacy", HE: " HE"}.get(signal.modulation, "")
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
        return Layout(stream=stream, subcarriers=subcarriers, slots=slots, links=links)

    def unpack(self, values: Any, table: Integers, layout: Layout) -> Csi:
        csi = np.empty((len(table), layout.links, len(layout.slots)), np.complex64)
        _unpack(values, table, layout.slots, csi.view(np.float32))
        return csi


@kernel
def _u32(data: Bytes, at: int) -> int:
    return int(np.int64(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def _headers(data: Bytes, places: Integers) -> tuple[Integers, Integers]:
    table = np.empty((len(places), COLUMNS), np.int64)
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
        table[count, OFFSET] = start + HEADER_BYTES
        table[count, POSITION] = start
        table[count, DETAIL] = 0
        ends[count, 0] = ends[count, 1] = start + HEADER_BYTES + size
        count += 1
    return table[:count], ends[:count]


@kernel
def _unpack(data: Bytes, table: Integers, slots: Integers, parts: Any) -> None:
    for row in range(len(table)):
        link_bytes = 4 * (table[row, SHAPE] & 0xFFFF)
        for link in range(parts.shape[1]):
            start = table[row, OFFSET] + link * link_bytes
            stored = data[start : start + link_bytes].view(np.int16)
            for tone in range(len(slots)):
                parts[row, link, 2 * tone] = stored[2 * slots[tone]]
                parts[row, link, 2 * tone + 1] = stored[2 * slots[tone] + 1]
