"""PicoScenes files: frames of named segments, one of which holds the card's own CSI bytes."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    ABSENT,
    DETAIL,
    MOST_ANTENNA_LEVELS,
    POSITION,
    SHAPE,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
    Records,
    Tally,
    is_simulated,
    mac_text,
)
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios import atheros, intel5300, intel_ax, tones
from stillroom.formats.radios.encoding import (
    EPOCH_S,
    antenna_counts,
    channel_of,
    mac_bytes,
    stamped_packets,
)
from stillroom.formats.radios.picoscenes.segments import (
    DEVICE_AT,
    DEVICE_IDS,
    FRAME_HEADER_BYTES,
    HAS_HOST_TIME,
    MHZ_AT,
    PICOSCENES_FAULTS,
    PICOSCENES_MAGIC,
    TONE_OFFSET_BIAS,
    TONES_AT,
    WIDTH_AT,
    WIDTH_STEP_MHZ,
    find_frames,
    unpack_floats,
)

_DEVICES = list(DEVICE_IDS)
_LONG_CLOCK_IDS = (DEVICE_IDS["IWL5300"], DEVICE_IDS["USRP"])


class PicoScenes(BinaryParser):
    """A stream's kind begins with the device's name."""

    anchors = np.array([[4, 0x15, 0x15], [5, 0x03, 0x03], [7, 0x20, 0x20]])
    header_bytes = FRAME_HEADER_BYTES
    has_magic = True

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        # By SHAPE. The sorter may ask for a record's layout one batch late.
        self._usrp_tones: dict[int, Int64s] = {}
        self._earlier_usrp_tones: dict[int, Int64s] = {}

    def preamble_bytes(self, head: bytes) -> int:
        table, _ = self.find(head)
        if len(table):
            name = head.index(b"RxSBasic", table.item(0, POSITION))
            device_id = int.from_bytes(head[name + head[name - 1] + 2 :][:2], "little")
            self.clock_period_ns = 0 if device_id in _LONG_CLOCK_IDS else U32_MICROSECONDS_NS
        return 0

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return find_frames(data, places)

    def accept(self, records: Records, *, final: bool) -> Records:
        data, table = records
        shapes = table[:, SHAPE]
        changes = (shapes[1:] != shapes[:-1]).nonzero()[0].tolist()
        rows = {shapes.item(row): row for row in [*changes, -1][: len(table)]}
        usrp_tones = {
            shape: np.frombuffer(
                data, "<i2", intel_ax.stored_shape(shape)[2], table.item(row, DETAIL)
            ).astype(np.int64)
            for shape, row in rows.items()
            if shape >= 0 and _DEVICES[shape >> DEVICE_AT & 7] == "USRP"
        }
        if usrp_tones:
            self._earlier_usrp_tones, self._usrp_tones = self._usrp_tones, usrp_tones
        if min(rows, default=0) < 0:
            counts = np.bincount(-1 - shapes[shapes < 0], minlength=len(PICOSCENES_FAULTS))
            self.tally.skip(PICOSCENES_FAULTS, counts)
            table = table[shapes >= 0]
        return super().accept(Records(data, table), final=final)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        device, raw = _DEVICES[shape >> DEVICE_AT & 7], self.options.get("raw", False)
        if device.startswith("AX"):
            layout = intel_ax.ax_layout("picoscenes", sender, shape, raw=raw, reported=())
        else:
            layout = self._layout_of_all_slots(device, sender, shape)
        words, subcarriers = [device, layout.stream.kind], layout.subcarriers
        if raw:
            subcarriers = layout.slots
        if device == "USRP":
            first, last = layout.subcarriers[[0, -1]]
            words.append(f"{len(subcarriers)} tones {first}..{last}")
        elif not raw and (offset := (shape >> TONES_AT) - TONE_OFFSET_BIAS):
            subcarriers = subcarriers + offset
            words.append(f"{offset:+}")
        reported = ["noise_dbm"]
        reported += ["antenna_rssi_dbm"] * (layout.stream.receive_antennas <= MOST_ANTENNA_LEVELS)
        reported += ["wall_clock_s"] * bool(shape & HAS_HOST_TIME)
        channel = tones.channel_number(shape >> MHZ_AT & 0x1FFF)
        stream = replace(layout.stream, kind=" ".join(words), channel=channel)
        return replace(layout, stream=stream, subcarriers=subcarriers, reported=tuple(reported))

    def _layout_of_all_slots(self, device: str, sender: int, shape: int) -> RecordLayout:
        receivers, transmitters, count = intel_ax.stored_shape(shape)
        width_mhz = (shape >> WIDTH_AT & 127) * WIDTH_STEP_MHZ
        if device == "IWL5300":
            width_mhz = 40 if width_mhz == 40 else 20
            used = intel5300.TONES[width_mhz]
        elif device == "QCA9300":
            width_mhz, used = (20, tones.HT20) if count == 56 else (40, tones.HT40)
        else:
            used = (self._earlier_usrp_tones | self._usrp_tones)[shape]
        stream = Stream(
            format="picoscenes",
            sender="" if sender == ABSENT else mac_text(sender),
            kind=f"{receivers}x{transmitters} {width_mhz}MHz",
            bandwidth_mhz=width_mhz or None,
            receive_antennas=receivers,
            simulated=is_simulated(sender),
        )
        links = receivers * transmitters
        return RecordLayout(stream=stream, subcarriers=used, slots=np.arange(count), links=links)

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        match _DEVICES[table.item(0, SHAPE) >> DEVICE_AT & 7]:
            case "IWL5300":
                scaled = self.options.get("scaled", False)
                intel5300.unpack_intel5300(values, table, layout, csi, scaled=scaled)
            case "QCA9300":
                atheros.unpack_atheros(values, table, layout, csi)
            case "USRP":
                unpack_floats(values, table, csi.view(np.float32).reshape(len(table), -1))
            case _:
                intel_ax.unpack_ax(values, table, layout, csi, real_first=False)


def picoscenes_records(capture: Capture, first_number: int) -> list[bytes]:
    """One frame per packet, of the device that the stream's kind begins with, or else an AX200."""
    device = capture.stream.kind.partition(" ")[0]
    device = device if device in DEVICE_IDS else "AX200"
    receivers, transmitters = antenna_counts(capture, 15)
    signal, width_mhz, count, matrices = _pack(capture, device)
    device_id, mhz = DEVICE_IDS[device], tones.frequency_mhz(channel_of(capture))
    radio = struct.pack("<hhHbHH5B", mhz, mhz, width_mhz, signal, width_mhz, 800, 0, 1, 0, 1, 1)
    sizes = count, transmitters, receivers, 0, 1, 0x24, 0, matrices[0].nbytes
    csi_header = struct.pack(
        "<HBbHQQIHBBBHBhI", device_id, 0, signal, width_mhz, mhz * 10**6, 0, 312_500, *sizes
    )
    wifi = b"\x08\0\0\0" + b"\xff" * 6 + 2 * mac_bytes(capture.stream) + b"\x10\x01"
    frames = []
    for clock_us, dbm, matrix in stamped_packets(capture, matrices):
        host_ns = 1000 * (EPOCH_S * 10**6 + clock_us)
        clock = {"IWL5300": clock_us, "QCA9300": clock_us % 2**32, "USRP": host_ns}.get(device, 0)
        levels = struct.pack("<B5b", 0, -92, *[dbm] * 4)
        basic = struct.pack("<HQQ", device_id, clock, host_ns) + radio + levels
        segments = [_segment(b"RxSBasic", 4, basic)]
        if device.startswith("AX"):
            extra = struct.pack("<H88xI180x", intel_ax.AX_HEADER_BYTES, clock_us % 2**32)
            segments.append(_segment(b"MVMExtra", 1, extra))
        segments.append(_segment(b"CSI", 4, csi_header + matrix.tobytes()))
        body = struct.pack("<IHB", PICOSCENES_MAGIC, 1, len(segments)) + b"".join(segments) + wifi
        frames.append(struct.pack("<I", len(body)) + body)
    return frames


def _segment(name: bytes, version: int, body: bytes) -> bytes:
    rest = bytes([len(name) + 1]) + name + struct.pack("<xH", version) + body
    return struct.pack("<I", len(rest)) + rest


def _pack(capture: Capture, device: str) -> tuple[int, int, int, NDArray[Any]]:
    """The frames' format (1 for HT), width in MHz and tone count, and the data of each."""
    if device == "IWL5300":
        width_mhz, matrices = intel5300.pack_intel5300(capture)
        return 1, width_mhz, 30, matrices
    if device == "QCA9300":
        count, matrices = atheros.pack_atheros(capture)
        return 1, 20 if count == 56 else 40, count, matrices
    if device != "USRP":
        kind, pairs = intel_ax.pack_ax(capture, for_feitcsi=False)
        return kind.modulation - 1, kind.width_mhz, pairs.shape[2], pairs
    count, (receivers, transmitters) = len(capture.subcarriers), antenna_counts(capture, 15)
    if count >> intel_ax.STORED_BITS or np.abs(capture.subcarriers).max() >= TONE_OFFSET_BIAS:
        raise CaptureError(f"this format has no room for these {count} tones")
    start = capture.subcarriers.astype("<i2").tobytes()
    start += struct.pack("<4sB3Q2sBc", b"BBv2", 3, count, transmitters, receivers, b"CD", 64, b"C")
    values = capture.csi.astype("<c16").reshape(len(capture), -1).view(np.uint8)
    starts = np.tile(np.frombuffer(start, np.uint8), (len(capture), 1))
    return 1, capture.stream.bandwidth_mhz or 20, count, np.hstack([starts, values])
