"""IAX files: the header and the values of each Intel AX report, each after a big-endian length."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np

from stillroom.capture import Capture
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    CLOCK_NS,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    SHAPE,
    U32_MICROSECONDS_NS,
    WALL_CLOCK_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
)
from stillroom.formats.radios.encoding import EPOCH_S, channel_of, clocks_us_of
from stillroom.formats.radios.intel_ax import (
    AX_HEADER_BYTES,
    ax_headers,
    ax_layout,
    ax_reports,
    unpack_ax,
)
from stillroom.jit import kernel

_HOST_TIME_AT, _CHANNEL_AT = 208, 216
"""What its driver adds to the card's header."""
_SHAPE_CHANNEL_AT, _HAS_HOST_TIME = 24, 1 << 32


class Iax(BinaryParser):
    """Since April 2023 a record begins with its whole length; the older form is read too."""

    anchors = np.array([[2, 0x01, 0x01], [3, 0x10, 0x10], [50, 1, 2]])
    """From the header's length, which both forms have."""
    header_bytes = 12 + AX_HEADER_BYTES

    def preamble_bytes(self, head: bytes) -> int:
        table, _ = self.find(head)
        self.clock_period_ns = 0 if table[:1, WALL_CLOCK_NS].any() else U32_MICROSECONDS_NS
        return 0

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        table, ends = ax_headers(data, places + 4)
        count = _keep_wrapped(data, table, ends)
        return table[:count], ends[:count]

    def layout(self, sender: int, shape: int) -> RecordLayout:
        reported = ("antenna_rssi_dbm",) + ("wall_clock_s",) * bool(shape & _HAS_HOST_TIME)
        raw = self.options.get("raw", False)
        layout = ax_layout("iax", sender, shape, raw=raw, reported=reported)
        channel = shape >> _SHAPE_CHANNEL_AT & 255
        return replace(layout, stream=replace(layout.stream, channel=channel or None))

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_ax(values, table, layout, csi, real_first=False)


def iax_records(capture: Capture, first_number: int) -> list[bytes]:
    """One record per packet."""
    hosts_ns = (1000 * (EPOCH_S * 10**6 + clocks_us_of(capture))).tolist()
    reports = zip(hosts_ns, ax_reports(capture, for_feitcsi=False), strict=True)
    return [
        struct.pack(">II", 8 + len(header) + len(values), len(header))
        + header[:_HOST_TIME_AT]
        + struct.pack("<QB", host_ns, channel_of(capture))
        + header[_CHANNEL_AT + 1 :]
        + struct.pack(">I", len(values))
        + values
        for host_ns, (header, values) in reports
    ]


@kernel
def _length(data: Bytes, at: int) -> int:
    return int(np.int64(data[at] << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3]))


@kernel
def _keep_wrapped(data: Bytes, table: Int64s, ends: Int64s) -> int:
    """Of the card's headers, those among the right lengths."""
    kept = 0
    for row in range(len(table)):
        header, after = table[row, POSITION], table[row, OFFSET]
        size = ends[row, 1] - after
        if after + 4 > len(data) or _length(data, after) != size:
            continue
        is_newer = header >= 8 and _length(data, header - 8) == 8 + AX_HEADER_BYTES + size
        if _length(data, header - 4) != AX_HEADER_BYTES:
            continue
        host_ns = 0
        for byte in range(8):
            host_ns |= int(np.int64(data[header + _HOST_TIME_AT + byte])) << 8 * byte
        for column in range(RECORD_COLUMNS):
            table[kept, column] = table[row, column]
        table[kept, SHAPE] |= np.int64(data[header + _CHANNEL_AT]) << _SHAPE_CHANNEL_AT
        table[kept, WALL_CLOCK_NS] = 0
        if 0 < host_ns < 1 << 62:
            table[kept, CLOCK_NS] = table[kept, WALL_CLOCK_NS] = host_ns
            table[kept, SHAPE] |= _HAS_HOST_TIME
        table[kept, OFFSET] = after + 4
        table[kept, POSITION] = header - (8 if is_newer else 4)
        ends[kept, 0] = ends[kept, 1] = after + 4 + size
        kept += 1
    return kept
