"""The CSI report of Intel's AX200 and AX210, which FeitCSI, IAX and PicoScenes all carry.

Each is read as its makers read it. IAX and PicoScenes take a value's imaginary part first, which
puts echoes after the direct path. FeitCSI takes the real part first, and so mirrors the phase.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.parser import (
    ABSENT,
    ANTENNA_MILLI_DBM,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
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

AX_HEADER_BYTES = 272
NON_HT, HT, VHT, HE = 1, 2, 3, 4

# A report's SHAPE; the low bits are the number of values that it stores for each link.
STORED_BITS, TRANSMITTERS_AT, RECEIVERS_AT, HE_AT = 12, 12, 16, 20


class FrameKind(NamedTuple):
    """The tones of one modulation at one width."""

    modulation: int
    width_mhz: int
    tones: Int64s
    pilots: Int64s
    """The card gives no channel estimate for these."""
    filler: int = 0
    """Values that the card puts between the halves of 160 MHz. FeitCSI takes them out."""

    @property
    def data_slots(self) -> Int64s:
        """The places in a record of the tones that are not pilots."""
        return np.flatnonzero(~np.isin(self.tones, self.pilots))

    def doubled(self, centre: int, filler: int) -> "FrameKind":
        """The 160 MHz kind whose halves lie `centre` tones from the middle."""
        used, pilots = (tones.two_halves(half, centre) for half in (self.tones, self.pilots))
        return FrameKind(self.modulation, 160, used, pilots, filler)


def _mirrored(*upper: int) -> Int64s:
    return np.array([*upper, *(-tone for tone in upper)])


_VHT80 = FrameKind(VHT, 80, tones.VHT80, _mirrored(11, 39, 75, 103))
_HE80 = FrameKind(HE, 80, tones.HE80, _mirrored(24, 92, 158, 226, 266, 334, 400, 468))
FRAME_KINDS = (
    FrameKind(NON_HT, 20, tones.LEGACY, _mirrored(7, 21)),
    FrameKind(HT, 20, tones.HT20, _mirrored(7, 21)),
    FrameKind(HT, 40, tones.HT40, _mirrored(11, 25, 53)),
    _VHT80,
    _VHT80.doubled(128, filler=14),
    FrameKind(HE, 20, tones.HE20, _mirrored(22, 48, 90, 116)),
    FrameKind(HE, 40, tones.HE40, _mirrored(10, 36, 78, 104, 144, 170, 212, 238)),
    _HE80,
    _HE80.doubled(512, filler=28),
)
AX_STORED_COUNTS = tuple(
    sorted({len(kind.tones) + filler for kind in FRAME_KINDS for filler in (0, kind.filler)})
)


def stored_shape(shape: int) -> tuple[int, int, int]:
    """The receive antennas, streams and values for each link, from a SHAPE."""
    return shape >> RECEIVERS_AT & 15, shape >> TRANSMITTERS_AT & 15, shape % (1 << STORED_BITS)


def ax_layout(
    format: str, sender: int, shape: int, *, raw: bool, reported: tuple[str, ...]
) -> RecordLayout:
    """Without pilots and filler, unless `raw`."""
    receivers, transmitters, stored = stored_shape(shape)
    fitting = [kind for kind in FRAME_KINDS if stored - len(kind.tones) in (0, kind.filler)]
    kind = fitting[-1 if shape >> HE_AT & 1 else 0]
    words = [f"{receivers}x{transmitters}", f"{kind.width_mhz}MHz"]
    words += {NON_HT: ["legacy"], HE: ["HE"]}.get(kind.modulation, [])
    slots = kind.data_slots
    subcarriers, filler = kind.tones[slots], stored - len(kind.tones)
    slots = slots + filler * (subcarriers > 0)
    if raw:
        subcarriers = slots = np.arange(stored)
        words += ["with filler"] * bool(filler)
    stream = Stream(
        format=format,
        sender="" if sender == ABSENT else mac_text(sender),
        kind=" ".join(words),
        bandwidth_mhz=kind.width_mhz,
        receive_antennas=receivers,
        simulated=is_simulated(sender),
    )
    links = receivers * transmitters
    return RecordLayout(
        stream=stream, subcarriers=subcarriers, slots=slots, links=links, reported=reported
    )


def unpack_ax(
    data: Bytes, table: Int64s, layout: RecordLayout, csi: Csi, *, real_first: bool
) -> None:
    """Pairs of 16-bit numbers: antenna slowest, then stream, then tone."""
    _unpack(data, table, layout.slots, int(not real_first), csi.view(np.float32))


def pack_ax(capture: Capture, *, for_feitcsi: bool) -> tuple[FrameKind, NDArray[np.int16]]:
    """The kind of frame that holds the capture, and `(time, link, slot, part)`."""
    antenna_counts(capture, 2)
    kinds = sorted(FRAME_KINDS, key=lambda kind: kind.width_mhz != capture.stream.bandwidth_mhz)
    kind = kinds[choose_tones(capture, [kind.tones for kind in kinds])]
    pairs = integer_pairs(capture, kind.tones, 32767)
    if not for_feitcsi:
        pairs = np.insert(pairs[..., ::-1], [len(kind.tones) // 2] * kind.filler, 0, axis=2)
    return kind, pairs.astype("<i2", "C")


def ax_reports(capture: Capture, *, for_feitcsi: bool) -> list[tuple[bytes, bytes]]:
    """The header and the values of each packet."""
    receivers, transmitters = antenna_counts(capture, 2)
    kind, pairs = pack_ax(capture, for_feitcsi=for_feitcsi)
    rate = kind.modulation << 8 | (20, 40, 80, 160).index(kind.width_mhz) << 11
    shape = struct.pack("<I42xBB4xI4x", pairs[0].nbytes, receivers, transmitters, pairs.shape[2])
    mac = mac_bytes(capture.stream)
    return [
        (
            shape + struct.pack("<II6s14xII176x", -dbm, -dbm, mac, clock_us % 2**32, rate),
            matrix.tobytes(),
        )
        for clock_us, dbm, matrix in stamped_packets(capture, pairs)
    ]


@kernel
def _u32(data: Bytes, at: int) -> int:
    return int(np.int64(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def ax_headers(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    """As `BinaryParser.headers`, for reports whose values follow their header at once."""
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for start in places:
        if start + 96 > len(data):
            break
        receivers, transmitters = np.int64(data[start + 46]), np.int64(data[start + 47])
        size, stored = _u32(data, start), _u32(data, start + 52)
        if size != 4 * receivers * transmitters * stored or stored not in AX_STORED_COUNTS:
            continue
        if not (1 <= receivers <= 2 and 1 <= transmitters <= 2):
            continue
        mac = 0
        for at in range(start + 68, start + 74):
            mac = mac << 8 | data[at]
        first, second = _u32(data, start + 60) & 0xFF, _u32(data, start + 64) & 0xFF
        strongest = min(first, second) or max(first, second)
        is_he = np.int64(data[start + 93] & 7 >= HE)
        table[count, SENDER] = mac
        table[count, SHAPE] = (
            is_he << HE_AT | receivers << RECEIVERS_AT | transmitters << TRANSMITTERS_AT | stored
        )
        table[count, CLOCK_NS] = _u32(data, start + 88) * 1000
        table[count, RSSI_MILLI_DBM] = -1000 * strongest
        table[count, ANTENNA_MILLI_DBM] = -1000 * (first if receivers == 2 else strongest)
        table[count, ANTENNA_MILLI_DBM + 1] = -1000 * second
        table[count, COUNTER] = ABSENT
        table[count, OFFSET] = start + AX_HEADER_BYTES
        table[count, POSITION] = start
        table[count, DETAIL] = 0
        ends[count, 0] = ends[count, 1] = start + AX_HEADER_BYTES + size
        count += 1
    return table[:count], ends[:count]


@kernel
def _unpack(data: Bytes, table: Int64s, slots: Int64s, real_place: int, parts: Any) -> None:
    for row in range(len(table)):
        link_bytes = 4 * (table[row, SHAPE] & (1 << STORED_BITS) - 1)
        for link in range(parts.shape[1]):
            start = table[row, OFFSET] + link * link_bytes
            for tone in range(len(slots)):
                at = np.uint64(start + 4 * slots[tone])
                word = np.int64(0)
                for byte in range(4):
                    word |= np.int64(data[at + np.uint64(byte)]) << 8 * byte
                parts[row, link, np.uint64(2 * tone + real_place)] = np.int16(word)
                parts[row, link, np.uint64(2 * tone + 1 - real_place)] = np.int16(word >> 16)
