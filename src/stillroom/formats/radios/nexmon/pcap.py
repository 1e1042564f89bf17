"""Finds Nexmon's UDP datagrams in pcap and pcapng files, under any link type.

The search starts from the IP header and looks back for the container's, so it needs neither an
unbroken chain of records nor the file header, which only tells the unit of time.
"""

import struct
from typing import NamedTuple

import numpy as np

from stillroom.formats.decoding.framing import REPEATED, OtherRecords
from stillroom.formats.decoding.parser import (
    CLOCK_NS,
    DETAIL,
    OFFSET,
    POSITION,
    RECORD_COLUMNS,
    WALL_CLOCK_NS,
    Bytes,
    Int64s,
)
from stillroom.jit import kernel

ANCHORS = np.array([[0, 0x45, 0x45], [28, 0x11, 0x11], [29, 0x11, 0x11]])
"""An IPv4 header, and Nexmon's magic number after the UDP header."""
PACKET_HEADER_BYTES = 28 + 20 + 30

_PCAP_MAGICS = {
    b"\xd4\xc3\xb2\xa1": (False, 10**6),
    b"\xa1\xb2\xc3\xd4": (True, 10**6),
    b"\x4d\x3c\xb2\xa1": (False, 10**9),
    b"\xa1\xb2\x3c\x4d": (True, 10**9),
}
_SECTION, _INTERFACE, _PACKET, _TIME_UNIT_OPTION = 0x0A0D0D0A, 1, 6, 9
_LINK_HEADER_BYTES = (14, 18, 16, 20, 0)
_UDP = 17
_EITHER, _PCAP, _PCAPNG = range(3)
_MOST_SPARE_BYTES = 64
_MOST_OPTION_BYTES = 512


class PcapContainer(NamedTuple):
    """What a packet capture's header says about its records."""

    preamble_bytes: int
    ticks_per_s: Int64s
    """By interface."""
    others: OtherRecords
    kind: int


def _pcap(big_endian: bool, ticks_per_s: int, file_header: bytes = b"") -> PcapContainer:
    records = OtherRecords(
        size_at=8,
        size_bytes=4,
        big_endian=int(big_endian),
        uncounted_bytes=16,
        mark=(12, 4, REPEATED),
        file_header_bytes=len(file_header),
        file_magic=int.from_bytes(file_header[:2]),
    )
    return PcapContainer(len(file_header), np.array([ticks_per_s]), records, _PCAP)


def _pcapng(big_endian: bool, ticks_per_s: list[int]) -> PcapContainer:
    mark = (3 * big_endian, 1, _PACKET)
    blocks = OtherRecords(size_at=4, size_bytes=4, big_endian=int(big_endian), mark=mark)
    return PcapContainer(0, np.array(ticks_per_s), blocks, _PCAPNG)


UNKNOWN_CONTAINER = _pcap(big_endian=False, ticks_per_s=10**6)._replace(kind=_EITHER)


def container_of(head: bytes, record_at: int) -> PcapContainer:
    """By the file's header or, if that is gone, by the record at `record_at`."""
    if head[:4] in _PCAP_MAGICS:
        return _pcap(*_PCAP_MAGICS[head[:4]], head[:24])
    if head.startswith(_SECTION.to_bytes(4)):
        big_endian = head[8:9] == b"\x1a"
        return _pcapng(big_endian, _time_units(head, ">" if big_endian else "<"))
    for order in "<>":
        words = struct.unpack_from(order + "4I", head, record_at)
        if words[0] == _PACKET and words[2] < words[1] < 1 << 16:
            return _pcapng(order == ">", [10**9 if words[3] > 1 << 24 else 10**6])
        if words[0] != _PACKET << 24 and words[2] < 1 << 16:
            return _pcap(order == ">", 10**9 if words[1] >= 10**6 else 10**6)
    return UNKNOWN_CONTAINER


def _time_units(head: bytes, order: str) -> list[int]:
    """Ticks per second of each interface that a pcapng file declares before its first packet."""
    units, at = [], 0
    while at + 8 <= len(head):
        kind, size = struct.unpack_from(order + "II", head, at)
        if kind == _PACKET or size < 12 or at + size > len(head):
            break
        if kind == _INTERFACE:
            units.append(10**6)
            option = at + 16
            while option + 5 <= at + size - 4:
                code, length, unit = struct.unpack_from(order + "HHB", head, option)
                if code == _TIME_UNIT_OPTION:
                    units[-1] = min(2 ** (unit & 127) if unit & 128 else 10**unit, 1 << 62)
                option += 4 + (length + 3) // 4 * 4
        at += size
    return units or [10**6]


@kernel
def _u32(data: Bytes, at: int, big_endian: bool) -> int:
    a, b, c, d = np.int64(data[at]), np.int64(data[at + 1]), data[at + 2], data[at + 3]
    return int(a << 24 | b << 16 | c << 8 | d if big_endian else a | b << 8 | c << 16 | d << 24)


@kernel
def find_datagrams(
    data: Bytes, places: Int64s, ticks_per_s: Int64s, kind: int
) -> tuple[Int64s, Int64s]:
    """OFFSET is that of the UDP payload, and DETAIL its length, or -1 if it is not all there."""
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for ip in places:
        payload_bytes = (np.int64(data[ip + 24]) << 8 | data[ip + 25]) - 8
        if data[ip + 9] != _UDP or payload_bytes < 18:
            continue
        payload_end = ip + 28 + payload_bytes
        for choice in range(2 * len(_LINK_HEADER_BYTES)):
            frame, big_endian = ip - _LINK_HEADER_BYTES[choice // 2], choice % 2 == 1
            if frame < 16:
                continue
            stored, original = _u32(data, frame - 8, big_endian), _u32(data, frame - 4, big_endian)
            if not (0 <= frame + original - payload_end <= _MOST_SPARE_BYTES):
                continue
            if not ip + 30 - frame <= stored <= original:
                continue
            high, low = _u32(data, frame - 16, big_endian), _u32(data, frame - 12, big_endian)
            whole = frame + stored >= payload_end
            size = _u32(data, frame - 24, big_endian) if kind != _PCAP and frame >= 28 else 0
            is_block = 0 <= size - 32 - stored <= _MOST_OPTION_BYTES and size % 4 == 0
            if is_block and _u32(data, frame - 28, big_endian) == _PACKET:
                start, end = frame - 28, frame - 28 + size
                whole &= end > len(data) or _u32(data, end - 4, big_endian) == size
                unit = ticks_per_s[min(_u32(data, frame - 20, big_endian), len(ticks_per_s) - 1)]
                ticks = (high & 0x7FFFFFFF) << 32 | low
                seconds, fraction = ticks // unit, ticks % unit
            elif kind == _PCAPNG:
                continue
            else:
                start, end = frame - 16, frame + stored
                unit, seconds, fraction = ticks_per_s[0], high, low
            table[count, CLOCK_NS] = (seconds & 0xFFFFFFFF) * 10**9 + round(fraction * 1e9 / unit)
            table[count, WALL_CLOCK_NS] = table[count, CLOCK_NS]
            table[count, OFFSET] = ip + 28
            table[count, POSITION] = start
            table[count, DETAIL] = payload_bytes if whole else -1
            ends[count, 0], ends[count, 1] = payload_end, end
            count += 1
            break
    return table[:count], ends[:count]
