"""The `CSI_DATA` lines of esp-csi and ESP32-CSI-Tool, however a logger has wrapped them.

A record runs from `CSI_DATA` to the end of its array, so whatever stands before or after it is of
no concern. The number of fields between the MAC address and the array tells the layout.
"""

from collections.abc import Sequence

import numpy as np

from stillroom.capture import Capture
from stillroom.formats.decoding.parser import (
    DETAIL,
    NO_RECORDS,
    RECORD_COLUMNS,
    U32_MICROSECONDS_NS,
    RecordLayout,
    Records,
    Tally,
    is_simulated,
    mac_text,
    stamp_arrivals,
)
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios.encoding import (
    channel_of,
    mac_bytes,
    stamped_packets,
)
from stillroom.formats.radios.esp32.buffers import Esp32Parser, encode_buffers
from stillroom.formats.radios.esp32.line_scanner import (
    LINE_FAULTS,
    LINE_MARKER,
    LINE_PADDING,
    MAX_LINE_VALUES,
    SCAN_BYTES,
    SHORTEST_LINE_BYTES,
    scan_lines,
)
from stillroom.formats.radios.esp32.slots import (
    CSI_TOOL,
    layout_of,
    requested_field,
)

_MAX_LINE_BYTES = 1 << 16
_NUMBER_TEXT = np.array([str(number).encode() for number in range(-128, 128)], object)


class Esp32Lines(Esp32Parser):
    """Holds back a line until its end has come."""

    clock_period_ns = U32_MICROSECONDS_NS

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._held = b""

    def parse(self, data: bytes, *, final: bool) -> Records:
        # Without its zero bytes, UTF-16 is ASCII in either byte order and from any starting byte.
        data = b"".join(
            [self._held, data.replace(b"\0", b"") if b"\0" in data else data, LINE_PADDING]
        )
        end = len(data) - len(LINE_PADDING)
        stop = end if final else _end_of_whole_lines(data, end)
        self._held = data[stop:end]
        if not stop:
            return NO_RECORDS
        values = np.empty(stop + MAX_LINE_VALUES + SCAN_BYTES, np.int16)
        table = np.empty((stop // SHORTEST_LINE_BYTES + 1, RECORD_COLUMNS), np.int64)
        skipped = np.zeros(len(LINE_FAULTS), np.int64)
        count = scan_lines(np.frombuffer(data, np.uint8), stop, values, table, skipped)
        self.tally.skip(LINE_FAULTS, skipped)
        records = self.accept(values, table[:count])
        self.tally.record_bytes += int(records.table[:, DETAIL].sum())
        return records

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        lines = [datagram.replace(b"\0", b"") + b"\n" for datagram in datagrams]
        records = self.parse(b"".join(lines), final=True)
        stamp_arrivals(records.table, lines, arrival_ns)
        return records

    def layout(self, sender: int, shape: int) -> RecordLayout:
        return layout_of(
            shape,
            format="esp32_csi_tool" if shape & CSI_TOOL else "esp_csi",
            sender=mac_text(sender),
            simulated=is_simulated(sender),
            raw=self.options.get("raw", False),
            field=requested_field(shape, self.options),
        )


def esp_csi_records(capture: Capture, first_number: int) -> list[bytes]:
    """The 25 fields of an ESP32 for LLTF, and the 15 of a C6 for the other training fields."""
    name, centred, buffers = encode_buffers(capture)
    mac, channel = mac_bytes(capture.stream).hex(":").encode(), channel_of(capture)
    if name == "LLTF":
        middle = b"11,0,0,0,0,0,0,0,0,0,-96,0,%d,%d,%%d,0,44,0" % (channel, centred)
    else:
        middle = b"11,-96,0,0,%d,%%d,47,0" % channel
    line = b'CSI_DATA,%%d,%b,%%d,%b,%d,0,"[%%b]"\n' % (mac, middle, buffers.shape[1])
    packets = stamped_packets(capture, _NUMBER_TEXT[buffers.astype(np.int16) + 128].tolist())
    return [
        line % (number, rssi_dbm, (clock_us + 2**31) % 2**32 - 2**31, b",".join(values))
        for number, (clock_us, rssi_dbm, values) in enumerate(packets, first_number)
    ]


def esp32_csi_tool_records(capture: Capture, first_number: int) -> list[bytes]:
    """One line of 26 fields per packet."""
    _, centred, buffers = encode_buffers(capture, ["LLTF"])
    mac, channel = mac_bytes(capture.stream).hex(":").encode(), channel_of(capture)
    line = b"CSI_DATA,STA,%b,%%d,11,0,0,0,0,0,0,0,0,0,-96,0,%d,%d," % (mac, channel, centred)
    line += b"%d,0,44,0,0,%.6f,128,[%b ]\n"
    packets = stamped_packets(capture, _NUMBER_TEXT[buffers.astype(np.int16) + 128].tolist())
    return [
        line % (rssi_dbm, clock_us % 2**32, clock_us / 1e6, b" ".join(values))
        for clock_us, rssi_dbm, values in packets
    ]


def _end_of_whole_lines(data: bytes, end: int) -> int:
    stop = data.rfind(b"\n", 0, end) + 1
    stop = max(stop, data.rfind(b"\r", stop) + 1)
    if end - stop <= _MAX_LINE_BYTES:
        return stop
    last_record = data.rfind(LINE_MARKER, end - _MAX_LINE_BYTES // 2)
    return last_record if last_record >= 0 else end - len(LINE_MARKER)
