"""Atheros CSI Tool logs, in the byte order of whichever host captured them."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.framing import BinaryParser, OtherRecords
from stillroom.formats.decoding.parser import (
    ABSENT,
    ANTENNA_MILLI_DBM,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    MOST_ANTENNA_LEVELS,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    SIMULATOR,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
)
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    antenna_counts,
    channel_of,
    choose_tones,
    integer_pairs,
    stamped_packets,
)
from stillroom.jit import kernel

_TONES = {56: tones.HT20, 114: tones.HT40}
NOISE_FLOOR_DBM = -95
"""The card gives RSSI in dB over the noise floor; this is the floor that ath9k assumes."""
SIMULATED_FRAME = b"SIM\x01"
_SIMULATED_FRAME = int.from_bytes(SIMULATED_FRAME)
_REPORTED = ("antenna_rssi_dbm",)
"""Its driver leaves the noise at 0."""
_NO_LEVEL = -128
_HEADER = 27
_LONGEST_CSI = 4096


class Atheros(BinaryParser):
    """10-bit values for up to 3 x 3 links of 56 or 114 tones."""

    clock_period_ns = U32_MICROSECONDS_NS
    anchors = np.array([[17, 0, 1], [19, 1, 3], [20, 1, 3]])
    header_bytes = _HEADER

    def preamble_bytes(self, head: bytes) -> int:
        """Some versions start with a byte that marks the order, but a size can look like it."""
        table, _ = self.find(head)
        big_endian = bool(table[:1, DETAIL].any())
        self.others = OtherRecords(
            size_at=0,
            size_bytes=2,
            big_endian=int(big_endian),
            uncounted_bytes=2,
            csi_byte=(10 + big_endian, 1, 255),
            mark=(10, 2, 0),
        )
        size, frame_bytes = (
            int.from_bytes(head[at : at + 2], "big" if big_endian else "little") for at in (1, 26)
        )
        follows_marker = 1 in table[:1, POSITION] or size == 25 + frame_bytes
        return int(follows_marker and head[0] == 0xFF * big_endian)

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return _headers(data, places)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        receivers, transmitters, count = (shape & 0xFFFFFF).to_bytes(3)
        width_mhz = 20 if count == 56 else 40
        stream = Stream(
            format="atheros",
            kind=f"{receivers}x{transmitters} {width_mhz}MHz",
            channel=tones.channel_number(shape >> 24),
            bandwidth_mhz=width_mhz,
            receive_antennas=receivers,
            simulated=sender == SIMULATOR,
        )
        slots = np.arange(count)
        subcarriers = slots if self.options.get("raw") else _TONES[count]
        links = receivers * transmitters
        return RecordLayout(
            stream=stream, subcarriers=subcarriers, slots=slots, links=links, reported=_REPORTED
        )

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_atheros(values, table, layout, csi)


def unpack_atheros(data: Bytes, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
    """The card's matrices."""
    _unpack(data, table, layout.stream.receive_antennas, csi.view(np.float32))


def pack_atheros(capture: Capture) -> tuple[int, NDArray[np.uint8]]:
    """The number of tones, and the card's matrix for each packet."""
    receivers, transmitters = antenna_counts(capture, 3)
    used = _TONES[(56, 114)[choose_tones(capture, _TONES.values())]]
    pairs = integer_pairs(capture, used, 511).reshape(len(capture), receivers, transmitters, -1, 2)
    fours = pairs.transpose(0, 3, 2, 1, 4)[..., ::-1].reshape(len(capture), -1, 4)
    words = ((fours.astype(np.int64) & 0x3FF) << [0, 10, 20, 30]).sum(axis=-1).astype("<i8")
    matrices = np.ascontiguousarray(words)[..., None].view(np.uint8)[..., :5]
    return len(used), matrices.reshape(len(capture), -1)


def atheros_records(capture: Capture, first_number: int) -> list[bytes]:
    """One little-endian record per packet."""
    receivers, transmitters = antenna_counts(capture, 3)
    count, matrices = pack_atheros(capture)
    length, frame = matrices.shape[1], SIMULATED_FRAME * capture.stream.simulated
    mhz = tones.frequency_mhz(channel_of(capture))
    rate = 0x80 + 8 * (transmitters - 1)
    shape = struct.pack(
        "<HH7B", length, mhz, 0, 0, rate, count == 114, count, receivers, transmitters
    )
    return [
        struct.pack("<HQ", 25 + length + len(frame), clock_us % 2**32)
        + shape
        + struct.pack("<4bH", *[rssi_dbm - NOISE_FLOOR_DBM] * 4, len(frame))
        + matrix.tobytes()
        + frame
        for clock_us, rssi_dbm, matrix in stamped_packets(capture, matrices)
    ]


@kernel
def _number(data: Bytes, at: int, size: int, big_endian: int) -> int:
    number = 0
    for i in range(size):
        number = number << 8 | data[at + (i if big_endian else size - 1 - i)]
    return number


@kernel
def _headers(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    """DETAIL is 1 for a big-endian record."""
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for start in places:
        at = start + 2
        if start + _HEADER > len(data) or data[at + 16] != (114 if data[at + 15] else 56):
            continue
        tone_count, receivers, transmitters = np.int64(data[at + 16]), data[at + 17], data[at + 18]
        needed = 5 * tone_count * receivers * transmitters // 2
        for big_endian in range(2):
            size, csi_bytes = (
                _number(data, start, 2, big_endian),
                _number(data, at + 8, 2, big_endian),
            )
            frame_bytes = _number(data, at + 23, 2, big_endian)
            if size != 25 + csi_bytes + frame_bytes or not needed <= csi_bytes <= _LONGEST_CSI:
                continue
            end, frame = at + size, start + _HEADER + csi_bytes
            simulated = (
                frame + 4 == end <= len(data) and _number(data, frame, 4, 1) == _SIMULATED_FRAME
            )
            shape = _number(data, at + 10, 2, big_endian) << 24 | tone_count
            table[count, SENDER] = SIMULATOR if simulated else ABSENT
            table[count, SHAPE] = shape | np.int64(receivers) << 16 | np.int64(transmitters) << 8
            table[count, CLOCK_NS] = _number(data, at + 4 * big_endian, 4, big_endian) * 1000
            table[count, RSSI_MILLI_DBM] = (np.int8(data[at + 19]) + NOISE_FLOOR_DBM) * 1000
            for antenna in range(MOST_ANTENNA_LEVELS):
                level_db = np.int64(np.int8(data[at + 20 + antenna]))
                milli_dbm = (level_db + NOISE_FLOOR_DBM) * 1000
                table[count, ANTENNA_MILLI_DBM + antenna] = milli_dbm * (level_db != _NO_LEVEL)
            table[count, COUNTER] = ABSENT
            table[count, OFFSET] = start + _HEADER
            table[count, POSITION] = start
            table[count, DETAIL] = big_endian
            ends[count, 0], ends[count, 1] = start + _HEADER + needed, end
            count += 1
            break
    return table[:count], ends[:count]


@kernel
def _unpack(data: Bytes, table: Int64s, receivers: int, parts: Any) -> None:
    """Pairs of 10-bit numbers, imaginary first: tone slowest, then stream, then antenna."""
    links, tone_count = parts.shape[1], parts.shape[2] // 2
    transmitters = links // receivers
    # One load yields three pairs. With fewer left, the two spare rows take what comes before them.
    pairs = np.empty((links + 2) * tone_count, np.uint32)
    places = np.empty(links + 2, np.uint64)
    places[0], places[1] = links * tone_count, (links + 1) * tone_count
    for stored in range(links):
        places[2 + stored] = (stored % receivers * transmitters + stored // receivers) * tone_count
    flat = parts.reshape(len(table), -1)
    for row in range(len(table)):
        for last in range(links, 0, -3):
            first, second, third = places[last - 1], places[last], places[last + 1]
            bit = 8 * table[row, OFFSET] + 20 * (last - 3)
            for tone in range(tone_count):
                word = np.uint64(0)
                for byte in range(8):
                    word |= np.uint64(data[np.uint64((bit >> 3) + byte)]) << np.uint64(8 * byte)
                word >>= np.uint64(bit & 7)
                pairs[first + np.uint64(tone)] = word
                pairs[second + np.uint64(tone)] = word >> np.uint64(20)
                pairs[third + np.uint64(tone)] = word >> np.uint64(40)
                bit += 20 * links
        for i in range(links * tone_count):
            flat[row, 2 * i] = np.int32(pairs[i] << 12) >> 22
            flat[row, 2 * i + 1] = np.int32(pairs[i] << 22) >> 22
