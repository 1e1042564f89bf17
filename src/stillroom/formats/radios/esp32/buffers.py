"""The CSI buffer of an ESP32, which text lines, RuView and ESPectre all carry."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.formats.decoding.parser import (
    ABSENT,
    MOST_ANTENNA_LEVELS,
    OFFSET,
    RECORD_COLUMNS,
    SHAPE,
    Csi,
    Int64s,
    Parser,
    RecordLayout,
    Records,
    Tally,
)
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    antenna_counts,
    choose_tones,
    integer_pairs,
)
from stillroom.formats.radios.esp32.slots import (
    HIGH_EDGE_ZERO,
    HT_EDGES_ZERO,
    LOW_EDGE_ZERO,
    MIDDLE_ZERO,
    SLOT_BITS,
    SLOT_COUNTS,
    TWELVE_BIT,
    ZERO_FIRST,
    field_of,
)
from stillroom.jit import kernel

_IS_SLOT_COUNT = np.isin(np.arange(1 << SLOT_BITS), SLOT_COUNTS)
_pack_row = struct.Struct(f"7q16xq16xq{8 * MOST_ANTENNA_LEVELS}x").pack
"""A row of the record table up to OFFSET, and its noise and wall-clock time."""


class BufferBatch:
    """Gathers records whose values are bytes already."""

    def __init__(self) -> None:
        self.values = bytearray()
        self.rows = bytearray()

    def add(
        self,
        sender: int,
        shape: int,
        time_ns: int,
        rssi_dbm: int,
        values: bytes,
        noise_dbm: int = 0,
    ) -> None:
        """One record; `values` are pairs of signed bytes. The SHAPE says if the time is of day."""
        shape |= min(len(values) // 2, (1 << SLOT_BITS) - 1)
        offset = len(self.values)
        self.rows += _pack_row(
            sender,
            shape,
            time_ns,
            time_ns,
            rssi_dbm * 1000,
            ABSENT,
            offset,
            noise_dbm * 1000,
            time_ns,
        )
        self.values += values


class Esp32Parser(Parser):
    """Its `values` are integers, in pairs with the imaginary part first."""

    def accept(self, values: Any, table: Int64s) -> Records:
        """As `accept_values`."""
        return accept_values(values, table, self.tally)

    def accept_buffers(self, buffers: BufferBatch) -> Records:
        """As `accept`."""
        table = np.frombuffer(buffers.rows, np.int64).reshape(-1, RECORD_COLUMNS)
        return self.accept(np.frombuffer(buffers.values, np.int8).astype(np.int16), table)

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_values(values, table, layout, csi)


def accept_values(values: Any, table: Int64s, tally: Tally) -> Records:
    """Add what the values say to each SHAPE, and drop buffers that no chip produces."""
    kept = _inspect(values, table)
    if kept < len(table):
        tally.skipped["a number of values that no ESP32 produces"] += len(table) - kept
    tally.records += kept
    return Records(values, table[:kept])


def unpack_values(values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
    """Fills `(record, 1, subcarrier)`."""
    _unpack(values, table, layout.slots, csi.view(np.float32))


def encode_buffers(
    capture: Capture, names: Iterable[str] = ("LLTF", "HT20", "HT40", "HE20")
) -> tuple[str, bool, NDArray[np.int8]]:
    """The training field, whether it is centred, and the values of each packet."""
    antenna_counts(capture, 1)
    slot_counts = {"LLTF": 64, "HT20": 64, "HT40": 128, "HE20": 256}
    fields = [field_of(name, slot_counts[name], centred=True) for name in names]
    field = fields[choose_tones(capture, [field.tones for field in fields])]
    count = slot_counts[field.name]
    # Readers drop tone 1 from FFT order, so a capture without it goes back that way.
    centred = count > 64 or len(capture.subcarriers) == len(field.tones)
    buffers = np.zeros((len(capture), count, 2), np.int8)
    slots = tones.slots_of(field.tones, count, centred=centred)
    buffers[:, slots] = integer_pairs(capture, field.tones, 127)[:, 0, :, ::-1]
    return field.name, centred, buffers.reshape(len(capture), -1)


@kernel
def _inspect(values: Any, table: Int64s) -> int:
    kept = 0
    for row in range(len(table)):
        shape, at = table[row, SHAPE], table[row, OFFSET]
        count = shape & (1 << SLOT_BITS) - 1
        if not _IS_SLOT_COUNT[count]:
            continue
        if count >= 64 and count not in (114, 117, 234, 245):
            low = middle = high = centred_edges = fft_edges = 0
            for i in range(4):
                low |= values[at + 4 + i]  # slots 2 and 3
                middle |= values[at + 60 + i] | values[at + 66 + i]  # 30, 31, 33 and 34
                high |= values[at + 122 + i]  # 61 and 62
                centred_edges |= values[at + 8 + i] | values[at + 118 + i]  # tones 27 and 28
                fft_edges |= values[at + 54 + i] | values[at + 72 + i]
            shape |= (not low) * LOW_EDGE_ZERO | (not middle) * MIDDLE_ZERO
            shape |= (not high) * HIGH_EDGE_ZERO
            shape |= (not (centred_edges if middle else fft_edges)) * HT_EDGES_ZERO
        elif count != 26 and count != 52:
            centre = at + (count // 2 if count in (114, 234) else count) // 2 * 2
            if not values[at] | values[at + 1] and values[centre] | values[centre + 1]:
                shape |= ZERO_FIRST
            if count == 53:
                twelve_bit = True
                for i in range(at + 5, at + 104, 2):
                    twelve_bit &= -8 <= values[i] <= 15
                low_bytes = 0
                for i in range(at + 4, at + 104, 2):
                    low_bytes = max(low_bytes, abs(values[i]))
                if twelve_bit and low_bytes > 31:
                    shape = shape & ~ZERO_FIRST | TWELVE_BIT
        for column in range(table.shape[1] if kept < row else 0):
            table[kept, column] = table[row, column]
        table[kept, SHAPE] = shape
        kept += 1
    return kept


@kernel
def _unpack(values: Any, table: Int64s, slots: Int64s, parts: Any) -> None:
    for row in range(len(table)):
        start = table[row, OFFSET]
        if table[row, SHAPE] & TWELVE_BIT:
            for tone in range(len(slots)):
                for part in range(2):
                    at = start + 4 * slots[tone] + 2 * part
                    number = values[at] & 0xFF | (values[at + 1] & 0xF) << 8
                    parts[row, 0, 2 * tone + 1 - part] = (number ^ 0x800) - 0x800
            continue
        for tone in range(len(slots)):
            at = np.uint64(start + 2 * slots[tone])
            parts[row, 0, 2 * tone] = values[at + np.uint64(1)]
            parts[row, 0, 2 * tone + 1] = values[at]
