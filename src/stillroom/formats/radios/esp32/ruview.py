"""RuView nodes: their datagrams, and the .jsonl recordings made of them."""

import json
import struct
from collections.abc import Sequence
from functools import lru_cache

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.parser import NO_RECORDS, RecordLayout, Records, Tally
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    EPOCH_S,
    channel_of,
    mac_bytes,
    stamped_packets,
)
from stillroom.formats.radios.esp32.buffers import BufferBatch, Esp32Parser, encode_buffers
from stillroom.formats.radios.esp32.slots import (
    CHANNEL_SHIFT,
    FIRST_WORD_JUNK,
    HAS_WALL_CLOCK,
    NO_RSSI,
    ONE_FIELD,
    SECONDARY_CHANNEL,
    SIMULATED,
    layout_of,
    requested_field,
)

_MAGIC = 0xC5110001
_HEADER = struct.Struct("<IBBHIIbbBB")
"""Magic, node, antennas, slots, MHz, sequence, RSSI, noise floor, kind of frame, flags."""
WIDE_FLAG, ZEROED_WORD_FLAG, _SIMULATED_FLAG = 0x01, 0x20, 0x80
"""The firmware uses the first two and leaves the third free."""
_MAX_LINE_BYTES = 1 << 16

_JSON = json.JSONDecoder()


class RuView(Esp32Parser):
    """The node's id is the sender."""

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._held = b""

    def parse(self, data: bytes, *, final: bool) -> Records:
        # Its objects are flat, so splitting at braces also parts lines that have been fused.
        objects = (self._held + data.replace(b"\0", b"")).split(b"{")
        self._held = b""
        if not final and b"}" not in objects[-1]:
            self._held = objects.pop()[:_MAX_LINE_BYTES]
        buffers = BufferBatch()
        for text in objects:
            if b"iq_hex" in text or b"raw_csi" in text:
                self._add_object(b"{" + text[:_MAX_LINE_BYTES], buffers)
        return self.accept_buffers(buffers) if objects else NO_RECORDS

    def _add_object(self, text: bytes, buffers: BufferBatch) -> None:
        try:
            fields, _ = _JSON.raw_decode(text.decode("latin-1"))
            if fields["type"] != "raw_csi":
                return
            values = bytes.fromhex(fields["iq_hex"])
            node, time_ns = fields["node_id"], round(fields["timestamp"] * 1e6) * 1000
            is_whole = len(values) == 2 * fields["subcarriers"] and 0 <= time_ns < 1 << 62
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError, MemoryError):
            is_whole = False
        if is_whole and isinstance(node, int) and 0 <= node < 256:
            shape = NO_RSSI | HAS_WALL_CLOCK | SIMULATED * ("simulated" in fields)
            buffers.add(node, shape, time_ns, 0, values)
        else:
            self.tally.skipped["line cut short or garbled"] += 1

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        buffers = BufferBatch()
        for datagram, time_ns in zip(datagrams, arrival_ns, strict=True):
            if len(datagram) >= _HEADER.size:
                header = _HEADER.unpack_from(datagram)
                magic, node, _, slots, mhz, _, rssi_dbm, noise_dbm, kind, flags = header
                if magic == _MAGIC and len(datagram) == _HEADER.size + 2 * slots:
                    shape = _shape(mhz, kind, flags)
                    buffers.add(node, shape, time_ns, rssi_dbm, datagram[_HEADER.size :], noise_dbm)
                    continue
            self.tally.skipped["datagram whose length disagrees with its header"] += 1
        return self.accept_buffers(buffers)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        simulated = bool(shape & SIMULATED)
        return layout_of(
            shape,
            format="ruview",
            sender=str(sender),
            simulated=simulated,
            raw=self.options.get("raw", False),
            field=requested_field(shape, self.options),
        )


def ruview_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    """One per packet."""
    name, _, buffers = encode_buffers(capture, ["LLTF", "HT40", "HE20"])
    start = _MAGIC, _node(capture.stream), 1, buffers.shape[1] // 2
    mhz = tones.frequency_mhz(channel_of(capture))
    flags = _SIMULATED_FLAG * capture.stream.simulated
    return [
        _HEADER.pack(*start, mhz, number % 2**32, rssi_dbm, -96, name == "HE20", flags)
        + values.tobytes()
        for number, (_, rssi_dbm, values) in enumerate(
            stamped_packets(capture, buffers), first_number
        )
    ]


def ruview_records(capture: Capture, first_number: int) -> list[bytes]:
    """One line of JSON per packet."""
    _, _, buffers = encode_buffers(capture, ["LLTF", "HT40", "HE20"])
    fixed = {
        "type": "raw_csi",
        "node_id": _node(capture.stream),
        "subcarriers": buffers.shape[1] // 2,
    }
    fixed |= {"simulated": True} if capture.stream.simulated else {}
    objects = (
        {"timestamp": EPOCH_S + clock_us / 1e6, **fixed, "iq_hex": values.tobytes().hex()}
        for clock_us, _, values in stamped_packets(capture, buffers)
    )
    return [json.dumps(fields).encode() + b"\n" for fields in objects]


def _node(stream: Stream) -> int:
    return int(stream.sender) % 256 if stream.sender.isdecimal() else mac_bytes(stream)[-1]


@lru_cache(maxsize=256)
def _shape(mhz: int, kind: int, flags: int) -> int:
    return (
        (tones.channel_number(mhz) or 0) << CHANNEL_SHIFT
        | ONE_FIELD * (1 <= kind <= 3)
        | SECONDARY_CHANNEL * bool(flags & WIDE_FLAG)
        | FIRST_WORD_JUNK * bool(flags & ZEROED_WORD_FLAG)
        | SIMULATED * bool(flags & _SIMULATED_FLAG)
    )
