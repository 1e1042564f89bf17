"""The datagrams of ESPectre's streamer, which carry neither time, RSSI nor a MAC address."""

from collections.abc import Sequence

from stillroom.formats.esp32 import Buffers, Esp32Parser
from stillroom.formats.esp32_slots import (
    HT_EDGES_ZERO,
    LOW_EDGE_ZERO,
    MIDDLE_ZERO,
    NO_RSSI,
    SIMULATED,
    layout_of,
    slot_count_of,
)
from stillroom.formats.espectre_npz import CHIPS, espectre_field
from stillroom.formats.parser import NO_RECORDS, Layout, Records

MAGIC = b"SC"
SIMULATED_FLAG = 0x80
"""The firmware uses only the lowest bit of its flags."""
_HEADER_BYTES = {header + 2 * slots: header for header in (6, 7) for slots in (64, 128, 256)}
"""By the datagram's length. The older header has no flags."""


class Espectre(Esp32Parser):
    def parse(self, data: bytes, *, final: bool) -> Records:
        return NO_RECORDS

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        buffers = Buffers()
        for datagram, time_ns in zip(datagrams, arrival_ns, strict=True):
            header = _HEADER_BYTES.get(len(datagram))
            values = datagram[header:]
            if not header or len(values) != 2 * (datagram[header - 2] | datagram[header - 1] << 8):
                self.tally.skipped["datagram whose length disagrees with its header"] += 1
                continue
            simulated = header == 7 and datagram[3] >= SIMULATED_FLAG
            buffers.add(datagram[2], NO_RSSI | SIMULATED * simulated, time_ns, 0, values)
        return self.accept_buffers(buffers)

    def layout(self, sender: int, shape: int) -> Layout:
        field = espectre_field(
            CHIPS[sender] if sender < len(CHIPS) else "unknown",
            slot_count_of(shape),
            low_edge_zero=bool(shape & LOW_EDGE_ZERO),
            middle_zero=bool(shape & MIDDLE_ZERO),
            legacy=bool(shape & HT_EDGES_ZERO),
        )
        simulated, raw = bool(shape & SIMULATED), self.options.get("raw", False)
        return layout_of(
            shape, format="espectre", sender="", simulated=simulated, raw=raw, field=field
        )
