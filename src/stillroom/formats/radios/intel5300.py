"""Intel 5300 logs, as the Linux 802.11n CSI Tool writes them."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.framing import BinaryParser, OtherRecords
from stillroom.formats.decoding.parser import (
    ABSENT,
    AGC_GAIN,
    ANTENNA_MILLI_DBM,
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
    SIMULATOR,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
)
from stillroom.formats.radios import tones
from stillroom.formats.radios.encoding import (
    antenna_counts,
    choose_tones,
    integer_pairs,
    stamped_packets,
)
from stillroom.jit import kernel

TONES = {
    20: np.array([*range(-28, 0, 2), -1, *range(1, 28, 2), 28]),
    40: tones.both_sides(2, 58, 4),
}
CSI_CODE = 0xBB
FRAME_CODE = 0xC1
SIMULATED_MARK = 0x4D53
"""In the two header bytes that the card leaves unused."""
RSSI_OFFSET_DB = 44
_REPORTED = ("agc_gain", "noise_dbm", "antenna_rssi_dbm")
_UNKNOWN_NOISE, _USUAL_NOISE_DBM = -127, -92
_MILLIWATTS = np.concatenate([[0], 10 ** (np.arange(1, 256) / 10)])


class Intel5300(BinaryParser):
    """8-bit values for up to 3 x 3 links of 30 tones."""

    clock_period_ns = U32_MICROSECONDS_NS
    anchors = np.array([[2, CSI_CODE, CSI_CODE], [11, 1, 3], [12, 1, 3]])
    header_bytes = 23
    others = OtherRecords(
        size_at=0,
        size_bytes=2,
        big_endian=1,
        uncounted_bytes=2,
        csi_byte=(2, CSI_CODE, CSI_CODE),
        mark=(2, 1, FRAME_CODE),
    )

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return _headers(data, places)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        receivers, transmitters, width_mhz = shape.to_bytes(3)
        stream = Stream(
            format="intel5300",
            kind=f"{receivers}x{transmitters} {width_mhz}MHz",
            bandwidth_mhz=width_mhz,
            receive_antennas=receivers,
            simulated=sender == SIMULATOR,
        )
        slots = np.arange(30)
        subcarriers = slots if self.options.get("raw") else TONES[width_mhz]
        links = receivers * transmitters
        return RecordLayout(
            stream=stream, subcarriers=subcarriers, slots=slots, links=links, reported=_REPORTED
        )

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_intel5300(values, table, layout, csi, scaled=self.options.get("scaled", False))


def unpack_intel5300(
    data: Bytes, table: Int64s, layout: RecordLayout, csi: Csi, *, scaled: bool
) -> None:
    """The card's matrices, for records whose DETAIL is their antenna selection."""
    parts = csi.view(np.float32).reshape(len(table), -1)
    _unpack(data, table, layout.stream.receive_antennas, parts)
    if scaled:
        rssi_dbm, noise_dbm = table[:, RSSI_MILLI_DBM] / 1000, table[:, NOISE_MILLI_DBM] / 1000
        csi *= _scale(csi, rssi_dbm, noise_dbm, layout.links // layout.stream.receive_antennas)


def _scale(csi: Csi, rssi_dbm: Any, noise_dbm: Any, transmitters: int) -> Any:
    """The factor that gives each packet in units of the noise; 1 if it has no RSSI or no CSI."""
    power = np.square(np.abs(csi), dtype=np.float64).sum(axis=(1, 2)) / 30
    known = (power > 0) & (rssi_dbm != 0)
    signal = 10 ** (rssi_dbm / 10) / np.where(known, power, 1)
    noise = 10 ** (np.where(noise_dbm, noise_dbm, _USUAL_NOISE_DBM) / 10) + signal * csi.shape[1]
    power_split = (1, 2, 10**0.45)[transmitters - 1]
    return np.where(known, np.sqrt(power_split * signal / noise), 1)[:, None, None]


def pack_intel5300(capture: Capture) -> tuple[int, NDArray[np.uint8]]:
    """The width in MHz, and the card's matrix for each packet."""
    antenna_counts(capture, 3)
    width_mhz = (20, 40)[choose_tones(capture, TONES.values())]
    pairs = integer_pairs(capture, TONES[width_mhz], 127).astype(np.int8).transpose(0, 2, 1, 3)
    bits = np.unpackbits(pairs.reshape(len(capture), 30, -1).view(np.uint8), -1, bitorder="little")
    bits = np.pad(bits, [(0, 0), (0, 0), (3, 0)]).reshape(len(capture), -1)
    return width_mhz, np.packbits(bits, -1, bitorder="little")


def intel5300_records(capture: Capture, first_number: int) -> list[bytes]:
    """One record per packet."""
    receivers, transmitters = antenna_counts(capture, 3)
    width_mhz, matrices = pack_intel5300(capture)
    length, mark = matrices.shape[1], SIMULATED_MARK * capture.stream.simulated
    start = struct.pack(">HB", length + 21, CSI_CODE)
    rate = 0x100 | 8 * (transmitters - 1) | 0x800 * (width_mhz == 40)
    records = []
    for number, (clock_us, rssi_dbm, matrix) in enumerate(
        stamped_packets(capture, matrices), first_number
    ):
        level_db = rssi_dbm + RSSI_OFFSET_DB
        gain_db = max(40 - level_db, 0)
        shape = struct.pack(
            "<IHHBB", clock_us % 2**32, number % 2**16, mark, receivers, transmitters
        )
        levels = struct.pack(
            "<BBBbBBHH", level_db + gain_db, 0, 0, -92, gain_db, 0x24, length, rate
        )
        records.append(start + shape + levels + matrix.tobytes())
    return records


@kernel
def _headers(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    count = 0
    for start in places:
        at = start + 3
        if at + 20 > len(data):
            break
        receivers, transmitters = np.int64(data[at + 8]), np.int64(data[at + 9])
        length = 60 * receivers * transmitters + 12
        size = data[start] << 8 | data[start + 1]
        if data[at + 16] | data[at + 17] << 8 != length or size != length + 21:
            continue
        clock_us = data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24
        milliwatts = 0.0
        for antenna in range(3):
            milliwatts += _MILLIWATTS[data[at + 10 + antenna]]
        rssi_dbm = 10 * np.log10(milliwatts) - RSSI_OFFSET_DB - data[at + 14] if milliwatts else 0
        simulated = data[at + 6] | data[at + 7] << 8 == SIMULATED_MARK
        table[count, SENDER] = SIMULATOR if simulated else ABSENT
        table[count, SHAPE] = (
            receivers << 16 | transmitters << 8 | (40 if data[at + 19] & 8 else 20)
        )
        table[count, CLOCK_NS] = clock_us * 1000
        table[count, RSSI_MILLI_DBM] = round(rssi_dbm * 1000)
        noise_dbm, gain_db = np.int64(np.int8(data[at + 13])), np.int64(data[at + 14])
        table[count, NOISE_MILLI_DBM] = 1000 * noise_dbm * (noise_dbm != _UNKNOWN_NOISE)
        table[count, AGC_GAIN] = gain_db
        used, column = 0, ANTENNA_MILLI_DBM
        for chain in range(receivers):
            used |= 1 << (data[at + 15] >> 2 * chain & 3)
        for antenna in range(3):  # as the links: those in use, in physical order
            table[count, ANTENNA_MILLI_DBM + antenna] = 0
            if used >> antenna & 1:
                level_db = np.int64(data[at + 10 + antenna])
                table[count, column] = 1000 * (level_db - RSSI_OFFSET_DB - gain_db) * (level_db > 0)
                column += 1
        table[count, COUNTER] = data[at + 4] | data[at + 5] << 8
        table[count, OFFSET] = at + 20
        table[count, POSITION] = start
        table[count, DETAIL] = data[at + 15]
        ends[count, 0] = ends[count, 1] = at + 20 + length
        count += 1
    return table[:count], ends[:count]


@kernel
def _unpack(data: Bytes, table: Int64s, receivers: int, parts: Any) -> None:
    """Each tone is 3 spare bits, then a pair of bytes per link. Links go in antenna order."""
    links = parts.shape[1] // 60
    transmitters = links // receivers
    # One load yields three pairs. With fewer left, the two spare rows take what comes before them.
    pairs = np.empty(30 * (links + 2), np.uint16)
    signed_bytes = pairs.view(np.int8)
    places = np.empty(links + 2, np.uint64)
    places[0], places[1] = 30 * links, 30 * (links + 1)
    selection = -1
    for row in range(len(table)):
        if table[row, DETAIL] != selection:
            selection = table[row, DETAIL]
            for chain in range(receivers):
                antenna, rank = selection >> 2 * chain & 3, 0
                for other in range(receivers):
                    rival = selection >> 2 * other & 3
                    rank += (rival < antenna) | ((rival == antenna) & (other < chain))
                for stream in range(transmitters):
                    places[2 + chain * transmitters + stream] = 30 * (rank * transmitters + stream)
        for last in range(links, 0, -3):
            first, second, third = places[last - 1], places[last], places[last + 1]
            bit = 8 * table[row, OFFSET] + 3 + 16 * (last - 3) - 8
            for tone in range(30):
                word = np.uint64(0)
                for byte in range(8):
                    word |= np.uint64(data[np.uint64((bit >> 3) + byte)]) << np.uint64(8 * byte)
                word >>= np.uint64(8 + (bit & 7))
                pairs[first + np.uint64(tone)] = word
                pairs[second + np.uint64(tone)] = word >> np.uint64(16)
                pairs[third + np.uint64(tone)] = word >> np.uint64(32)
                bit += 3 + 16 * links
        for i in range(60 * links):
            parts[row, i] = signed_bytes[i]
