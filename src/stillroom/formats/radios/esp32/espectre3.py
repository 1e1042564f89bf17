"""The frames that ESPectre 3 streams over HTTP: a prefix, a header, and an ESP32's buffer."""

import struct
from typing import Any

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    CLOCK_NS,
    COUNTER,
    DETAIL,
    NOISE_MILLI_DBM,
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
    Records,
)
from stillroom.formats.radios.encoding import channel_of, mac_bytes, stamped_packets
from stillroom.formats.radios.esp32.buffers import accept_values, encode_buffers, unpack_values
from stillroom.formats.radios.esp32.slots import (
    CHANNEL_SHIFT,
    FIRST_WORD_JUNK,
    HT_EDGES_ZERO,
    LOW_EDGE_ZERO,
    MIDDLE_ZERO,
    SIMULATED,
    field_of,
    layout_of,
    slot_count_of,
)
from stillroom.jit import kernel

_PREFIX = struct.Struct("<8s16sQH2xQ16x")
"""Magic and versions, session, sequence, length of the rest, records sent."""
_HEADER = struct.Struct("<4sBBIHHQQ12xBbb8xIIBBB")
"""Magic and version, chip, flags, sequence, slots, their bytes, device, microseconds since boot,
channel, RSSI, noise floor, records sent and offered, kind of frame, training field, width."""
_PREFIX_START, _HEADER_START = b"ESPR\x01\x08\x3c\0", b"SC\x08\x40"
_HEADER_AT, _CSI_AT = _PREFIX.size, _PREFIX.size + _HEADER.size
_PREFIX_WORD, _HEADER_WORD = (
    int.from_bytes(start, "little") for start in (_PREFIX_START, _HEADER_START)
)

_JUNK_FLAG, _ALWAYS_FLAG, _SIMULATED_FLAG = 0x01, 0x08, 0x80
"""The firmware leaves the last one free."""
_FIELD_NUMBERS = {"LLTF": 1, "HT20": 2, "HT40": 2, "HE20": 4}
_LLTF, _ESP32, _C5, _C6 = 1, 1, 5, 6


class Espectre3(BinaryParser):
    """The board's device id is the sender."""

    anchors = np.array([[at, _PREFIX_START[at], _PREFIX_START[at]] for at in (0, 3, 5)])
    header_bytes = _CSI_AT
    has_magic = True

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return _headers(data, places)

    def accept(self, records: Records, *, final: bool) -> Records:
        data, table = records
        values, table = accept_values(data.view(np.int8).astype(np.int16), table, self.tally)
        table[table[:, DETAIL] == _LLTF, SHAPE] |= HT_EDGES_ZERO
        return Records(values, table)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        count = slot_count_of(shape)
        name = {64: "LLTF" if shape & HT_EDGES_ZERO else "HT20", 128: "HT40", 256: "HE20"}[count]
        # The firmware centres the slots, but only once it has found its chip's order.
        is_fft_order = count == 64 and shape & (MIDDLE_ZERO | LOW_EDGE_ZERO) == MIDDLE_ZERO
        field = field_of(name, count, centred=not is_fft_order)
        if shape & FIRST_WORD_JUNK:
            kept = field.tones != 1
            field = field._replace(tones=field.tones[kept], slots=field.slots[kept])
        return layout_of(
            shape,
            format="espectre3",
            sender=f"{sender % 2**64:016x}",
            simulated=bool(shape & SIMULATED),
            raw=self.options.get("raw", False),
            field=field,
        )

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_values(values, table, layout, csi)


def espectre3_records(capture: Capture, first_number: int) -> list[bytes]:
    """One frame per packet."""
    name, has_every_tone, buffers = encode_buffers(capture)
    chip, flags = _C6, _ALWAYS_FLAG | _SIMULATED_FLAG * capture.stream.simulated
    size = buffers.shape[1]
    if not has_every_tone:
        chip, flags, buffers = _ESP32, flags | _JUNK_FLAG, np.roll(buffers, size // 2, axis=1)
    device, channel = _device_id(capture.stream), channel_of(capture)
    kind = _FIELD_NUMBERS[name], _FIELD_NUMBERS[name], 2 if name == "HT40" else 1
    frames = []
    packets = stamped_packets(capture, buffers)
    for number, (clock_us, rssi_dbm, values) in enumerate(packets, first_number + 1):
        short = min(number, 2**32 - 1)
        board = chip, flags, short, size // 2, size, device, clock_us
        frames.append(
            _PREFIX.pack(_PREFIX_START, b"\xa5" * 16, number, _HEADER.size + size, number)
            + _HEADER.pack(_HEADER_START, *board, channel, rssi_dbm, -96, short, short, *kind)
            + values.tobytes()
        )
    return frames


def _device_id(stream: Stream) -> int:
    if stream.format == "espectre3" and len(stream.sender) == 16:
        return int(stream.sender, 16)
    return int.from_bytes(mac_bytes(stream))


@kernel
def _number(data: Bytes, at: int, size: int) -> int:
    number = 0
    for i in range(size):
        number |= int(np.int64(data[at + i])) << 8 * i
    return number


@kernel
def _headers(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for start in places:
        if start + _CSI_AT > len(data):
            break
        at = start + _HEADER_AT
        slots, clock_us = _number(data, at + 10, 2), _number(data, at + 22, 8)
        if (
            _number(data, start, 8) != _PREFIX_WORD
            or _number(data, at, 4) != _HEADER_WORD
            or slots not in (64, 128, 256)
            or _number(data, at + 12, 2) != 2 * slots
            or _number(data, start + 32, 2) != _CSI_AT - _HEADER_AT + 2 * slots
            or not 0 <= clock_us < 1 << 52
        ):
            continue
        chip, flags, field = data[at + 4], data[at + 5], data[at + 62]
        shape = slots | _number(data, at + 42, 1) << CHANNEL_SHIFT
        if flags & _JUNK_FLAG and chip != _C5 and chip != _C6:  # theirs falls on null tones
            shape |= FIRST_WORD_JUNK
        if flags & _SIMULATED_FLAG:
            shape |= SIMULATED
        table[count, SENDER] = _number(data, at + 14, 8)
        table[count, SHAPE] = shape
        table[count, CLOCK_NS] = clock_us * 1000
        table[count, RSSI_MILLI_DBM] = 1000 * ((_number(data, at + 43, 1) ^ 0x80) - 0x80)
        table[count, NOISE_MILLI_DBM] = 1000 * ((_number(data, at + 44, 1) ^ 0x80) - 0x80)
        table[count, COUNTER] = _number(data, start + 24, 2)
        table[count, OFFSET] = start + _CSI_AT
        table[count, POSITION] = start
        table[count, DETAIL] = field
        ends[count, 1] = end = start + _CSI_AT + 2 * slots
        ends[count, 0] = end - (10 if field == _LLTF or slots > 64 else 6)  # less the null slots
        count += 1
    return table[:count], ends[:count]
