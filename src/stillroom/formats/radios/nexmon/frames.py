"""The bytes of Nexmon datagrams: headers, values, and the frames and bands that they make up."""

from typing import Any

import numpy as np

from stillroom.formats.decoding.parser import (
    ABSENT,
    ARRIVAL_NS,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    WALL_CLOCK_NS,
    Bytes,
    Int64s,
)
from stillroom.formats.options import NEXMON_CHIPS
from stillroom.jit import kernel, vector_kernel

NEXMON_FAULTS = (
    "Nexmon datagram whose length fits no known header and width",
    f"unknown Nexmon chip id (name the chip with --chip: {', '.join(NEXMON_CHIPS)})",
)
_BAD_LENGTH, _UNKNOWN_CHIP = range(2)
_PI, _BCM4339, _BCM4358, _BCM4366 = range(4)
ANY_CHIP = -1

# A frame's SHAPE. The low bits come from the header. Then one bit for each part (4 * core + stream)
# that is there, and three sets of occupied 20 MHz blocks: surely, probably and possibly.
BLOCKS_AT, _CHIP_AT, CHANNEL_AT, CONTROL_AT, PARTS_AT = 0, 3, 5, 13, 22
SURELY_AT, PROBABLY_AT, POSSIBLY_AT = 38, 43, 48
NO_CONTROL = 256
BETWEEN_BLOCKS = 16
"""In a set of blocks: the tones that only HT and VHT frames use are occupied too."""
_LONGEST_PAYLOAD = 1068
_LONGEST_FRAME_NS = 2_000_000
"""The datagrams of one frame reach the host within this time."""
_STUCK_SEQUENCES = (0, 0xFFFF)

# Against the strongest block, in power. Empty blocks reach 11% of its amplitude in real captures.
_SURELY, _PROBABLY, _POSSIBLY = 0.3**2, 0.15**2, 0.08**2
# Neighbouring tones of a channel are alike, and those of noise are not (about 0.14 over 50 tones).
_NOISE_COHERENCE, _SIGNAL_COHERENCE = 0.45, 0.7

_POWERS_OF_TWO = np.exp2(np.arange(-32, 32), dtype=np.float32)
_IS_IMAGINARY = np.arange(96, dtype=np.float32) % 2
_IS_REAL = 1 - _IS_IMAGINARY


@kernel
def read_headers(data: Bytes, table: Int64s, chosen_chip: int, skipped: Int64s) -> int:
    """Fill in each datagram's row, with its part as DETAIL and its sequence control as POSITION."""
    kept = 0
    for row in range(len(table)):
        start, length = table[row, OFFSET], table[row, DETAIL]
        is_long = length in (300, 556, _LONGEST_PAYLOAD)
        csi = start + (44 if is_long else 18)
        blocks = (start + length - csi) // 256
        if not (is_long or length in (274, 530, 1042)) or data[csi - 3] >> 3 & 7 != 2 + blocks // 2:
            skipped[_BAD_LENGTH] += 1
            continue
        chip, chip_id = chosen_chip, data[csi - 2] | data[csi - 1] << 8
        if chip == ANY_CHIP:
            if chip_id in (0x0065, 0xA6DC):
                chip = _PI
            elif chip_id == 0x0001:
                chip = _BCM4339
            elif chip_id in (0x0003, 0xDEAD):
                chip = _BCM4358
            elif chip_id == 0x006A:
                chip = _BCM4366
            else:
                skipped[_UNKNOWN_CHIP] += 1
                continue
        mac_at, sequence_at, rssi_at, control_at = (10, 24, 26, 22) if is_long else (4, 10, 2, 3)
        is_old = not is_long and data[start + 2] == 0x11 and data[start + 3] == 0x11
        control = NO_CONTROL if is_old else np.int64(data[start + control_at])
        mac = 0
        for at in range(start + mac_at, start + mac_at + 6):
            mac = mac << 8 | data[at]
        core_and_stream = np.int64(data[csi - 6] | data[csi - 5])
        shape = blocks << BLOCKS_AT | chip << _CHIP_AT | np.int64(data[csi - 4]) << CHANNEL_AT
        table[kept, SENDER] = mac
        table[kept, SHAPE] = shape | control << CONTROL_AT
        table[kept, CLOCK_NS] = table[row, CLOCK_NS]
        table[kept, WALL_CLOCK_NS] = table[row, WALL_CLOCK_NS]
        table[kept, ARRIVAL_NS] = table[row, ARRIVAL_NS]
        table[kept, RSSI_MILLI_DBM] = 0 if is_old else np.int8(data[start + rssi_at]) * 1000
        table[kept, COUNTER] = ABSENT
        table[kept, OFFSET] = csi
        table[kept, POSITION] = data[start + sequence_at] | data[start + sequence_at + 1] << 8
        table[kept, DETAIL] = 4 * (core_and_stream & 3) + (core_and_stream >> 3 & 3)
        kept += 1
    return kept


@kernel
def _decode(data: Bytes, start: int, count: int, chip: int, parts: Any, first: int) -> None:
    """`count` slots from byte `start` on, as real and imaginary parts in turn from `first` on."""
    if chip <= _BCM4339:
        for i in range(2 * count):
            at = np.uint64(start + 2 * i)
            parts[np.uint64(first + i)] = np.int16(data[at] | data[at + np.uint64(1)] << 8)
        return
    mantissa_bits, exponent_bits = (9, 5) if chip == _BCM4358 else (12, 6)
    sign, exponent_sign = 1 << mantissa_bits - 1, 1 << exponent_bits - 1
    for slot in range(count):
        word = np.int64(0)
        for byte in range(4):
            word |= np.int64(data[np.uint64(start + 4 * slot + byte)]) << 8 * byte
        scale = _POWERS_OF_TWO[
            np.uint64(((word & 2 * exponent_sign - 1) ^ exponent_sign) - exponent_sign + 32)
        ]
        for part in range(2):
            number = word >> exponent_bits + mantissa_bits * (1 - part)
            value = np.float32(number & sign - 1) * scale
            parts[np.uint64(first + 2 * slot + part)] = -value if number & sign else value


@vector_kernel
def _measure_block(parts: Any, first: int) -> tuple[float, float]:
    """The power of the middle 48 of a block's 64 slots, and how alike neighbours are."""
    power = real = imaginary = np.float32(0)
    for i in range(96):
        at = np.uint64(first + 16 + i)
        power += parts[at] * parts[at]
        real += parts[at] * parts[at + np.uint64(2)]
        crossed = (
            _IS_REAL[i] * parts[at + np.uint64(3)] - _IS_IMAGINARY[i] * parts[at + np.uint64(1)]
        )
        imaginary += parts[at] * crossed
    return float(power), float(np.sqrt(real * real + imaginary * imaginary))


@kernel
def _power(parts: Any, tone: int, count: int) -> float:
    at = np.uint64(2 * (tone & count - 1))
    real, imaginary = parts[at], parts[at + np.uint64(1)]
    return float(real * real + imaginary * imaginary)


@kernel
def _channel_covering(blocks: int) -> int:
    """The narrowest 20, 40 or 80 MHz channel that holds a set of blocks."""
    if not blocks & blocks - 1:
        return blocks
    return 15 if blocks & 3 and blocks & 12 else (3 if blocks & 3 else 12)


@kernel
def _occupancy(parts: Any, shape: int, measures: Any) -> int:
    """The three sets of occupied blocks, in place for a SHAPE, from one datagram's values."""
    blocks = shape >> BLOCKS_AT & 7
    count, everything = 64 * blocks, (1 << blocks) - 1
    surely = probably = possibly = 1
    if blocks > 1:
        best = 0
        for block in range(blocks):
            first = 2 * (64 * block + count // 2 & count - 1)
            measures[block, 0], measures[block, 1] = _measure_block(parts, first)
            best = block if measures[block, 0] > measures[best, 0] else best
        strongest = measures[best, 0]
        is_clear = measures[best, 1] > _SIGNAL_COHERENCE * strongest
        surely = probably = possibly = 0
        for block in range(blocks):
            power = measures[block, 0]
            if not (is_clear and measures[block, 1] < _NOISE_COHERENCE * power):
                surely |= (power >= _SURELY * strongest) << block
                probably |= (power >= _PROBABLY * strongest) << block
                possibly |= (power >= _POSSIBLY * strongest) << block
        probably, possibly = _channel_covering(probably), _channel_covering(possibly)
    # Management and control frames are legacy. Others are, if the tones that HT adds are empty.
    control = shape >> CONTROL_AT & 511
    if possibly == everything and (control == NO_CONTROL or control >> 2 & 3 == 2):
        added = beside = 0.0
        if blocks == 1:
            for tone, neighbour in ((-28, -25), (-27, -26), (27, 26)):
                added += _power(parts, tone, count)
                beside += _power(parts, neighbour, count)
        else:
            for centre in range(32 - count // 2, count // 2, 64):
                added += _power(parts, centre, count)
                beside += _power(parts, centre + 1, count)
        if probably == everything:
            surely |= (added > 0.6**2 * beside) * BETWEEN_BLOCKS
            probably |= (added >= 0.3**2 * beside) * BETWEEN_BLOCKS
        possibly |= (added >= 0.1**2 * beside) * BETWEEN_BLOCKS
    return surely << SURELY_AT | probably << PROBABLY_AT | possibly << POSSIBLY_AT


@kernel
def _number_cores(table: Int64s, first: int, final: bool) -> bool:
    """Some firmware says core 0 in all of a frame's datagrams; they come in the cores' order.

    Returns False if only more datagrams can tell whether the frame at `first` is like that.
    """
    sender, sequence, shape = table[first, SENDER], table[first, POSITION], table[first, SHAPE]
    last, seen = first, 0  # four bits for each stream count its datagrams
    while last < len(table) and table[last, SENDER] == sender and table[last, POSITION] == sequence:
        part, delay_ns = table[last, DETAIL], table[last, CLOCK_NS] - table[first, CLOCK_NS]
        if part >= 4 or seen >> 4 * part & 15 == 4:
            return True
        if table[last, SHAPE] != shape or not 0 <= delay_ns <= _LONGEST_FRAME_NS:
            return True
        last, seen = last + 1, seen + (1 << 4 * part)
    if last == len(table) and not final:
        return False
    has_moved_on = last < len(table) and table[last, SENDER] == sender
    if has_moved_on or sequence not in _STUCK_SEQUENCES:
        seen = 0
        for row in range(first, last):
            part = table[row, DETAIL]
            table[row, DETAIL] += 4 * (seen >> 4 * part & 15)
            seen += 1 << 4 * part
    return True


@kernel
def assemble_frames(data: Bytes, held: Bytes, table: Int64s, final: bool) -> tuple[Int64s, int]:
    """One row per frame, with its first datagram's row as OFFSET; and the datagrams used."""
    frames = np.empty((len(table), RECORD_COLUMNS), np.int64)
    values, measures = np.empty(512, np.float32), np.empty((4, 2))
    count = first = int(np.int64(0))  # a literal would have each callee compiled twice
    while first < len(table):
        shape, last = table[first, SHAPE], first + 1
        has_several_cores = shape >> _CHIP_AT & 3 >= _BCM4358
        if has_several_cores and not _number_cores(table, first, final):
            break
        parts = 1 << table[first, DETAIL]
        while (
            last < len(table)
            and not parts >> table[last, DETAIL] & 1
            and table[last, SENDER] == table[first, SENDER]
            and table[last, POSITION] == table[first, POSITION]
            and table[last, SHAPE] == shape
        ):
            parts |= 1 << table[last, DETAIL]
            last += 1
        if last == len(table) and not final:
            break
        for column in range(RECORD_COLUMNS):
            frames[count, column] = table[first, column]
        start, slots, chip = (
            table[first, OFFSET],
            64 * (shape >> BLOCKS_AT & 7),
            shape >> _CHIP_AT & 3,
        )
        if start >= 0:
            _decode(data, start, slots, chip, values, 0)
        else:
            _decode(held, len(held) + start, slots, chip, values, 0)
        frames[count, SHAPE] = shape | parts << PARTS_AT | _occupancy(values, shape, measures)
        frames[count, OFFSET] = first
        count, first = count + 1, last
    return frames[:count], first


@kernel
def unpack_frames(
    data: Bytes,
    held: Bytes,
    datagrams: Int64s,
    table: Int64s,
    slots: Int64s,
    links: int,
    parts: Any,
) -> None:
    """A negative OFFSET counts back from the end of `held`."""
    runs, count = np.empty(len(slots) + 1, np.int64), 0
    for tone in range(len(slots) + 1):
        if tone in (0, len(slots)) or slots[tone] != slots[tone - 1] + 1:
            runs[count] = tone
            count += 1
    for row in range(len(table)):
        first, chip = table[row, OFFSET], table[row, SHAPE] >> _CHIP_AT & 3
        for datagram in range(first, first + links):
            link = 0
            for other in range(first, first + links):
                link += datagrams[other, DETAIL] < datagrams[datagram, DETAIL]
            offset = datagrams[datagram, OFFSET]
            for run in range(count - 1):
                start, length = offset + 4 * slots[runs[run]], runs[run + 1] - runs[run]
                place = 2 * ((row * links + link) * len(slots) + runs[run])
                if offset >= 0:
                    _decode(data, start, length, chip, parts, place)
                else:
                    _decode(held, len(held) + start, length, chip, parts, place)
