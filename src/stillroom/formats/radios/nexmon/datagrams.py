"""Nexmon CSI: one datagram per core and spatial stream, in a packet capture or from a socket."""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    ARRIVAL_NS,
    CLOCK_NS,
    DETAIL,
    NO_RECORDS,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    SHAPE,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
    Records,
    Tally,
    is_simulated,
    mac_text,
)
from stillroom.formats.options import NEXMON_CHIPS, ReadOptions
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    EPOCH_S,
    antenna_counts,
    channel_of,
    choose_tones,
    clocks_us_of,
    integer_pairs,
    mac_bytes,
    stamped_packets,
)
from stillroom.formats.radios.nexmon import pcap
from stillroom.formats.radios.nexmon.frames import (
    ANY_CHIP,
    BETWEEN_BLOCKS,
    BLOCKS_AT,
    CHANNEL_AT,
    CONTROL_AT,
    NEXMON_FAULTS,
    NO_CONTROL,
    PARTS_AT,
    POSSIBLY_AT,
    PROBABLY_AT,
    SURELY_AT,
    assemble_frames,
    read_headers,
    unpack_frames,
)

FULL_TONES = {1: tones.HT20, 2: tones.HT40, 4: tones.VHT80}
STATUS_SLOT = {1: 28, 2: 2, 4: 2}
"""The one used tone that the firmware overwrites, by the number of 20 MHz blocks."""

NEXMON_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)

_NO_FRAME = Records(np.frombuffer(b"", np.uint8), NO_RECORDS.table)


class Nexmon(BinaryParser):
    """Joins the datagrams of one Wi-Fi frame into one packet."""

    anchors = pcap.ANCHORS
    header_bytes = pcap.PACKET_HEADER_BYTES
    has_magic = True

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._chip = NEXMON_CHIPS.index(chip) if (chip := options.get("chip")) else ANY_CHIP
        self._container = pcap.UNKNOWN_CONTAINER
        self._reported: tuple[str, ...] = ("wall_clock_s",)
        self._open_frame = _NO_FRAME
        self._occupied_sets: dict[tuple[int, int], list[int]] = {}

    def preamble_bytes(self, head: bytes) -> int:
        table, _ = self.find(head)
        if len(table):
            self._container = pcap.container_of(head, table.item(-1, POSITION))
        self.others = self._container.others
        return self._container.preamble_bytes

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        container = self._container
        return pcap.find_datagrams(data, places, container.ticks_per_s, container.kind)

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        self._reported = ()  # the time is the packet capture's
        lengths = [*map(len, datagrams)]
        table = np.empty((len(datagrams), RECORD_COLUMNS), np.int64)
        table[:, CLOCK_NS] = table[:, ARRIVAL_NS] = arrival_ns
        table[:, OFFSET] = [0, *accumulate(lengths[:-1])]
        table[:, DETAIL] = lengths
        data = np.frombuffer(b"".join(datagrams), np.uint8)
        return self.accept(Records(data, table), final=False)

    def accept(self, records: Records, *, final: bool) -> Records:
        """Datagrams in, frames out. The last frame is held back while it may get more parts."""
        data, table = records
        skipped = np.zeros(len(NEXMON_FAULTS), np.int64)
        table = table[: read_headers(data, table, self._chip, skipped)]
        self.tally.skip(NEXMON_FAULTS, skipped)
        self.tally.records += len(table)
        held, held_rows = self._open_frame
        if len(held_rows):
            table = np.concatenate([held_rows, table])
        frames, used = assemble_frames(data, held, table, final)
        self._open_frame = _NO_FRAME
        if used < len(table):
            rows = table[used:].copy()
            size = 256 * (rows.item(0, SHAPE) >> BLOCKS_AT & 7)
            parts = [(data if at >= 0 else held)[at:][:size] for at in rows[:, OFFSET].tolist()]
            rows[:, OFFSET] = range(-size * len(rows), 0, size)
            self._open_frame = Records(np.frombuffer(b"".join(parts), np.uint8), rows)
        return Records((data, held, table), frames)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        blocks, control = shape >> BLOCKS_AT & 7, shape >> CONTROL_AT & 511
        parts = [part for part in range(16) if shape >> PARTS_AT + part & 1]
        cores, streams = {part // 4 for part in parts}, {part % 4 for part in parts}
        words = [] if control == NO_CONTROL else [f"0x{control:02x}"]
        is_grid = len(cores) * len(streams) == len(parts)
        if is_grid and max(cores) < len(cores) and max(streams) < len(streams):
            words.append(f"{len(cores)}x{len(streams)}")
        else:
            words.append("+".join(f"c{part // 4}s{part % 4}" for part in parts))
        width_mhz = 20 * blocks
        if self.options.get("raw"):
            subcarriers = slots = np.arange(64 * blocks)
            words.append(f"{width_mhz}MHz")
        else:
            occupied = self._occupied(sender, shape)
            subcarriers = _tones(blocks, occupied)
            slots = tones.slots_of(subcarriers, 64 * blocks, centred=False)
            words += _width_words(blocks, occupied)
            width_mhz = 20 * (occupied % BETWEEN_BLOCKS).bit_count()
        stream = Stream(
            format="nexmon",
            sender=mac_text(sender),
            kind=" ".join(words),
            channel=shape >> CHANNEL_AT & 255,
            bandwidth_mhz=width_mhz,
            receive_antennas=len(cores) if is_grid else 1,
            simulated=is_simulated(sender),
        )
        return RecordLayout(
            stream=stream,
            subcarriers=subcarriers,
            slots=slots,
            links=len(parts),
            has_rssi=control != NO_CONTROL,
            reported=self._reported,
        )

    def _occupied(self, sender: int, shape: int) -> int:
        """A frame joins a stream of its sender that it could belong to, so doubt splits nothing."""
        surely, probably, possibly = (
            shape >> at & 31 for at in (SURELY_AT, PROBABLY_AT, POSSIBLY_AT)
        )
        if len(self._occupied_sets) > 1 << 14:
            self._occupied_sets.clear()
        known = self._occupied_sets.setdefault((sender, shape & (1 << PARTS_AT) - 1), [])
        for occupied in sorted(known, key=lambda occupied: occupied != probably):
            if not surely & ~occupied and not occupied & ~possibly:
                return occupied
        known.append(probably)
        return probably

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        data, held, datagrams = values
        unpack_frames(
            data, held, datagrams, table, layout.slots, layout.links, csi.view(np.float32).ravel()
        )


def nexmon_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    """One for each link of each packet, as from a Raspberry Pi."""
    _, transmitters = antenna_counts(capture, 4)
    spans = [np.arange(-32 * blocks, 32 * blocks) for blocks in FULL_TONES]
    width = choose_tones(capture, spans)
    pairs = np.fft.ifftshift(integer_pairs(capture, spans[width], 32767), 2).astype("<i2")
    channel = channel_of(capture)
    chanspec = channel | 0x1000 + 0x800 * width | 0xC000 * (channel > 14)
    mac, data_frame = mac_bytes(capture.stream), 0x88
    return [
        struct.pack("<HbB6sH", 0x1111, rssi_dbm, data_frame, mac, number % 4096 << 4)
        + struct.pack("<HHH", link // transmitters | link % transmitters << 3, chanspec, 0x0065)
        + values.tobytes()
        for number, (_, rssi_dbm, links) in enumerate(stamped_packets(capture, pairs), first_number)
        for link, values in enumerate(links)
    ]


def nexmon_records(capture: Capture, first_number: int) -> list[bytes]:
    """Each datagram as a record of an Ethernet pcap."""
    payloads = nexmon_datagrams(capture, first_number)
    size = len(payloads[0])
    ethernet = b"\xff" * 6 + b"NEXMON\x08\x00"
    addresses = bytes([10, 10, 10, 10, 255, 255, 255, 255])
    ip = struct.pack(">BBHIBBH8s", 0x45, 0, size + 28, 0, 1, 17, 0, addresses)
    headers = ethernet + ip + struct.pack(">HHHH", 5500, 5500, size + 8, 0)
    clocks_us = (EPOCH_S * 10**6 + clocks_us_of(capture)).repeat(capture.csi.shape[1]).tolist()
    return [
        struct.pack("<4I", *divmod(clock_us, 10**6), size + 42, size + 42) + headers + payload
        for clock_us, payload in zip(clocks_us, payloads, strict=True)
    ]


def _tones(blocks: int, occupied: int) -> Int64s:
    used: Int64s = FULL_TONES[blocks]
    if not occupied & BETWEEN_BLOCKS:
        centres = [64 * block + 32 - 32 * blocks for block in range(4) if occupied >> block & 1]
        used = np.concatenate([centre + tones.LEGACY for centre in centres])
    return np.delete(used, used == STATUS_SLOT[blocks])


def _width_words(blocks: int, occupied: int) -> list[str]:
    filled = [block for block in range(blocks) if occupied >> block & 1]
    if len(filled) < blocks:
        return [f"{20 * len(filled)}MHz", f"{filled[0] // len(filled) + 1}/{blocks // len(filled)}"]
    return [f"{20 * blocks}MHz"] + ([] if occupied & BETWEEN_BLOCKS else ["legacy"])
