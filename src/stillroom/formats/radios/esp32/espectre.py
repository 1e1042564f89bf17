"""The datagrams of ESPectre 2's streamer, which carry neither time, RSSI nor a MAC address."""

import struct
from collections.abc import Sequence

from stillroom.capture import Capture
from stillroom.formats.decoding.parser import NO_RECORDS, RecordLayout, Records
from stillroom.formats.radios.esp32.buffers import BufferBatch, Esp32Parser, encode_buffers
from stillroom.formats.radios.esp32.slots import (
    HT_EDGES_ZERO,
    LOW_EDGE_ZERO,
    MIDDLE_ZERO,
    NO_RSSI,
    SIMULATED,
    espectre_field,
    layout_of,
    slot_count_of,
)

_CHIPS = ("unknown", "esp32", "s2", "s3", "c3", "c5", "c6")
"""By the number that datagrams give them."""
_MAGIC = b"SC"
_SIMULATED_FLAG = 0x80
"""The firmware uses only the lowest bit of its flags."""
_HEADER_BYTES = {header + 2 * slots: header for header in (6, 7) for slots in (64, 128, 256)}
"""By the datagram's length. The older header has no flags."""


class Espectre(Esp32Parser):
    """The chip's number stands in for the sender."""

    def parse(self, data: bytes, *, final: bool) -> Records:
        return NO_RECORDS

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        buffers = BufferBatch()
        for datagram, time_ns in zip(datagrams, arrival_ns, strict=True):
            header = _HEADER_BYTES.get(len(datagram))
            values = datagram[header:]
            if not header or len(values) != 2 * (datagram[header - 2] | datagram[header - 1] << 8):
                self.tally.skipped["datagram whose length disagrees with its header"] += 1
                continue
            simulated = header == 7 and datagram[3] >= _SIMULATED_FLAG
            buffers.add(datagram[2], NO_RSSI | SIMULATED * simulated, time_ns, 0, values)
        return self.accept_buffers(buffers)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        field = espectre_field(
            _CHIPS[sender] if sender < len(_CHIPS) else "unknown",
            slot_count_of(shape),
            low_edge_zero=bool(shape & LOW_EDGE_ZERO),
            middle_zero=bool(shape & MIDDLE_ZERO),
            legacy=bool(shape & HT_EDGES_ZERO),
        )
        simulated, raw = bool(shape & SIMULATED), self.options.get("raw", False)
        return layout_of(
            shape, format="espectre", sender="", simulated=simulated, raw=raw, field=field
        )


def espectre_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    """One per packet."""
    _, centred, buffers = encode_buffers(capture)
    chip, flags = 6 if centred else 1, 1 | _SIMULATED_FLAG * capture.stream.simulated
    return [
        struct.pack("<2sBBBH", _MAGIC, chip, flags, number % 256, len(values) // 2)
        + values.tobytes()
        for number, values in enumerate(buffers, first_number)
    ]
