"""Turns a capture into each radio's records: the inverse of the parsers.

Values are rounded to the format's integers, and scaled down only if they would not fit.
"""

import json
import struct
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError
from stillroom.formats import atheros, espectre, feitcsi, intel5300, nexmon, ruview, tones
from stillroom.formats.esp32_slots import field_of
from stillroom.formats.parser import SIMULATED_MAC_PREFIX, Integers

_EPOCH_S = 1_700_000_000
"""Where the clock of formats with Unix time starts."""
_DEFAULT_RSSI_DBM = -50
_DEFAULT_CHANNEL = 6
_NUMBER_TEXT = np.array([str(number).encode() for number in range(-128, 128)], object)

PCAP_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)


def intel5300_records(capture: Capture, first_number: int) -> list[bytes]:
    receivers, transmitters = _antennas(capture, 3)
    width_mhz = (20, 40)[_choose_tones(capture, intel5300.TONES.values())]
    pairs = _pairs(capture, intel5300.TONES[width_mhz], 127).astype(np.int8).transpose(0, 2, 1, 3)
    bits = np.unpackbits(pairs.reshape(len(capture), 30, -1).view(np.uint8), -1, bitorder="little")
    bits = np.pad(bits, [(0, 0), (0, 0), (3, 0)]).reshape(len(capture), -1)
    matrices = np.packbits(bits, -1, bitorder="little")
    length, mark = matrices.shape[1], intel5300.SIMULATED_MARK * capture.stream.simulated
    start = struct.pack(">HB", length + 21, intel5300.CSI_CODE)
    rate = 0x100 | 8 * (transmitters - 1) | 0x800 * (width_mhz == 40)
    records = []
    for number, (clock_us, rssi_dbm, matrix) in enumerate(
        _packets(capture, matrices), first_number
    ):
        level_db = rssi_dbm + intel5300.RSSI_OFFSET_DB
        gain_db = max(40 - level_db, 0)
        shape = struct.pack(
            "<IHHBB", clock_us % 2**32, number % 2**16, mark, receivers, transmitters
        )
        levels = struct.pack(
            "<BBBbBBHH", level_db + gain_db, 0, 0, -92, gain_db, 0x24, length, rate
        )
        records.append(start + shape + levels + matrix.tobytes())
    return records


def atheros_records(capture: Capture, first_number: int) -> list[bytes]:
    receivers, transmitters = _antennas(capture, 3)
    is_wide = _choose_tones(capture, atheros.TONES.values())
    used = atheros.TONES[(56, 114)[is_wide]]
    pairs = _pairs(capture, used, 511).reshape(len(capture), receivers, transmitters, -1, 2)
    fours = pairs.transpose(0, 3, 2, 1, 4)[..., ::-1].reshape(len(capture), -1, 4)
    words = ((fours.astype(np.int64) & 0x3FF) << [0, 10, 20, 30]).sum(axis=-1).astype("<i8")
    matrices = np.ascontiguousarray(words)[..., None].view(np.uint8)[..., :5]
    length, frame = 5 * words.shape[1], atheros.SIMULATED_FRAME * capture.stream.simulated
    mhz = tones.frequency_mhz(capture.stream.channel or _DEFAULT_CHANNEL)
    rate = 0x80 + 8 * (transmitters - 1)
    shape = struct.pack(
        "<HH7B", length, mhz, 0, 0, rate, is_wide, len(used), receivers, transmitters
    )
    return [
        struct.pack("<HQ", 25 + length + len(frame), clock_us % 2**32)
        + shape
        + struct.pack("<4bH", *[rssi_dbm - atheros.NOISE_FLOOR_DBM] * 4, len(frame))
        + matrix.tobytes()
        + frame
        for clock_us, rssi_dbm, matrix in _packets(capture, matrices)
    ]


def feitcsi_records(capture: Capture, first_number: int) -> list[bytes]:
    receivers, transmitters = _antennas(capture, 2)
    signals = sorted(feitcsi.SIGNALS, key=lambda s: s.width_mhz != capture.stream.bandwidth_mhz)
    signal = signals[_choose_tones(capture, [signal.tones for signal in signals])]
    pairs = _pairs(capture, signal.tones, 32767).astype("<i2")
    rate = signal.modulation << 8 | (20, 40, 80, 160).index(signal.width_mhz) << 11
    shape = struct.pack("<I42xBB4xI4x", pairs[0].nbytes, receivers, transmitters, len(signal.tones))
    mac = _mac(capture.stream)
    return [
        shape
        + struct.pack("<II6s14xII176x", -rssi_dbm, -rssi_dbm, mac, clock_us % 2**32, rate)
        + matrix.tobytes()
        for clock_us, rssi_dbm, matrix in _packets(capture, pairs)
    ]


def nexmon_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    """One for each link of each packet, as from a Raspberry Pi."""
    _, transmitters = _antennas(capture, 4)
    spans = [np.arange(-32 * blocks, 32 * blocks) for blocks in nexmon.FULL_TONES]
    width = _choose_tones(capture, spans)
    pairs = np.fft.ifftshift(_pairs(capture, spans[width], 32767), 2).astype("<i2")
    channel = capture.stream.channel or _DEFAULT_CHANNEL
    chanspec = channel | 0x1000 + 0x800 * width | 0xC000 * (channel > 14)
    mac, data_frame = _mac(capture.stream), 0x88
    return [
        struct.pack("<HbB6sH", 0x1111, rssi_dbm, data_frame, mac, number % 4096 << 4)
        + struct.pack("<HHH", link // transmitters | link % transmitters << 3, chanspec, 0x0065)
        + values.tobytes()
        for number, (_, rssi_dbm, links) in enumerate(_packets(capture, pairs), first_number)
        for link, values in enumerate(links)
    ]


def nexmon_records(capture: Capture, first_number: int) -> list[bytes]:
    payloads = nexmon_datagrams(capture, first_number)
    size = len(payloads[0])
    ethernet = b"\xff" * 6 + b"NEXMON\x08\x00"
    addresses = bytes([10, 10, 10, 10, 255, 255, 255, 255])
    ip = struct.pack(">BBHIBBH8s", 0x45, 0, size + 28, 0, 1, 17, 0, addresses)
    headers = ethernet + ip + struct.pack(">HHHH", 5500, 5500, size + 8, 0)
    clocks_us = (_EPOCH_S * 10**6 + _clock_us(capture)).repeat(capture.csi.shape[1]).tolist()
    return [
        struct.pack("<4I", *divmod(clock_us, 10**6), size + 42, size + 42) + headers + payload
        for clock_us, payload in zip(clocks_us, payloads, strict=True)
    ]


def esp_csi_records(capture: Capture, first_number: int) -> list[bytes]:
    """The 25 fields of an ESP32 for LLTF, and the 15 of a C6 for the other training fields."""
    name, centred, buffers = _esp32_buffers(capture)
    mac, channel = (
        _mac(capture.stream).hex(":").encode(),
        capture.stream.channel or _DEFAULT_CHANNEL,
    )
    if name == "LLTF":
        middle = b"11,0,0,0,0,0,0,0,0,0,-96,0,%d,%d,%%d,0,44,0" % (channel, centred)
    else:
        middle = b"11,-96,0,0,%d,%%d,47,0" % channel
    line = b'CSI_DATA,%%d,%b,%%d,%b,%d,0,"[%%b]"\n' % (mac, middle, buffers.shape[1])
    packets = _packets(capture, _NUMBER_TEXT[buffers.astype(np.int16) + 128].tolist())
    return [
        line % (number, rssi_dbm, (clock_us + 2**31) % 2**32 - 2**31, b",".join(values))
        for number, (clock_us, rssi_dbm, values) in enumerate(packets, first_number)
    ]


def esp32_csi_tool_records(capture: Capture, first_number: int) -> list[bytes]:
    _, centred, buffers = _esp32_buffers(capture, ["LLTF"])
    mac, channel = (
        _mac(capture.stream).hex(":").encode(),
        capture.stream.channel or _DEFAULT_CHANNEL,
    )
    line = b"CSI_DATA,STA,%b,%%d,11,0,0,0,0,0,0,0,0,0,-96,0,%d,%d," % (mac, channel, centred)
    line += b"%d,0,44,0,0,%.6f,128,[%b ]\n"
    packets = _packets(capture, _NUMBER_TEXT[buffers.astype(np.int16) + 128].tolist())
    return [
        line % (rssi_dbm, clock_us % 2**32, clock_us / 1e6, b" ".join(values))
        for clock_us, rssi_dbm, values in packets
    ]


def ruview_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    name, _, buffers = _esp32_buffers(capture, ["LLTF", "HT40", "HE20"])
    start = ruview.MAGIC, _node(capture.stream), 1, buffers.shape[1] // 2
    mhz = tones.frequency_mhz(capture.stream.channel or _DEFAULT_CHANNEL)
    flags = ruview.SIMULATED_FLAG * capture.stream.simulated
    return [
        ruview.HEADER.pack(*start, mhz, number % 2**32, rssi_dbm, -96, name == "HE20", flags)
        + values.tobytes()
        for number, (_, rssi_dbm, values) in enumerate(_packets(capture, buffers), first_number)
    ]


def ruview_records(capture: Capture, first_number: int) -> list[bytes]:
    _, _, buffers = _esp32_buffers(capture, ["LLTF", "HT40", "HE20"])
    fixed = {
        "type": "raw_csi",
        "node_id": _node(capture.stream),
        "subcarriers": buffers.shape[1] // 2,
    }
    fixed |= {"simulated": True} if capture.stream.simulated else {}
    objects = (
        {"timestamp": _EPOCH_S + clock_us / 1e6, **fixed, "iq_hex": values.tobytes().hex()}
        for clock_us, _, values in _packets(capture, buffers)
    )
    return [json.dumps(fields).encode() + b"\n" for fields in objects]


def espectre_datagrams(capture: Capture, first_number: int) -> list[bytes]:
    _, centred, buffers = _esp32_buffers(capture)
    chip, flags = 6 if centred else 1, 1 | espectre.SIMULATED_FLAG * capture.stream.simulated
    return [
        struct.pack("<2sBBBH", espectre.MAGIC, chip, flags, number % 256, len(values) // 2)
        + values.tobytes()
        for number, values in enumerate(buffers, first_number)
    ]


def _esp32_buffers(
    capture: Capture, names: Iterable[str] = ("LLTF", "HT20", "HT40", "HE20")
) -> tuple[str, bool, NDArray[np.int8]]:
    """The training field, whether it is centred, and the values of each packet."""
    _antennas(capture, 1)
    slot_counts = {"LLTF": 64, "HT20": 64, "HT40": 128, "HE20": 256}
    fields = [field_of(name, slot_counts[name], centred=True) for name in names]
    field = fields[_choose_tones(capture, [field.tones for field in fields])]
    count = slot_counts[field.name]
    # Readers drop tone 1 from FFT order, so a capture without it goes back that way.
    centred = count > 64 or len(capture.subcarriers) == len(field.tones)
    buffers = np.zeros((len(capture), count, 2), np.int8)
    slots = tones.slots_of(field.tones, count, centred=centred)
    buffers[:, slots] = _pairs(capture, field.tones, 127)[:, 0, :, ::-1]
    return field.name, centred, buffers.reshape(len(capture), -1)


def _antennas(capture: Capture, most: int) -> tuple[int, int]:
    receivers = capture.stream.receive_antennas
    transmitters, left_over = divmod(capture.csi.shape[1], receivers)
    if left_over or max(receivers, transmitters) > most:
        links = f"{capture.csi.shape[1]} links on {receivers} receive antennas"
        raise CaptureError(f"this format holds at most {most} x {most} links, not {links}")
    return receivers, transmitters


def _places(capture: Capture, used: Integers) -> Integers | None:
    """Where the capture's tones lie among `used`; unnamed ones fit a set of the same size."""
    named = capture.subcarriers
    if len(named) == len(used) and (named == np.arange(len(used))).all():
        return np.arange(len(used))
    places = np.minimum(used.searchsorted(named), len(used) - 1)
    return places if (used[places] == named).all() else None


def _choose_tones(capture: Capture, choices: Iterable[Integers]) -> int:
    """The index of the smallest set that holds the capture's tones."""
    sizes = {i: len(used) for i, used in enumerate(choices) if _places(capture, used) is not None}
    if not sizes:
        raise CaptureError(f"this format has no room for these {len(capture.subcarriers)} tones")
    return min(sizes, key=sizes.__getitem__)


def _pairs(capture: Capture, used: Integers, largest: int) -> NDArray[np.int16]:
    """`(time, link, tone, real and imaginary)`, with zeros for tones that the capture lacks."""
    parts = np.stack([capture.csi.real, capture.csi.imag], axis=-1)
    excess = max(float(parts.max()) / largest, -float(parts.min()) / (largest + 1), 1)
    pairs = np.zeros((*parts.shape[:2], len(used), 2), np.int16)
    pairs[:, :, _places(capture, used)] = np.rint(parts / excess)
    return pairs


def _clock_us(capture: Capture) -> Integers:
    return np.rint(capture.time_s * 1e6).astype(np.int64)


def _packets(capture: Capture, values: Iterable[Any]) -> Iterable[tuple[int, int, Any]]:
    rssi_dbm = np.full(len(capture), np.nan) if capture.rssi_dbm is None else capture.rssi_dbm
    whole_dbm = np.rint(np.nan_to_num(rssi_dbm, nan=_DEFAULT_RSSI_DBM)).clip(-127, -1).astype(int)
    return zip(_clock_us(capture).tolist(), whole_dbm.tolist(), values, strict=True)


def _mac(stream: Stream) -> bytes:
    """The sender's address, or a local one made from its name; the prefix marks simulated ones."""
    try:
        mac = bytes.fromhex(stream.sender.replace(":", ""))
    except ValueError:
        mac = b""
    if len(mac) != 6:
        mac = b"\x02\x00" + zlib.crc32(stream.sender.encode()).to_bytes(4)
    return (
        bytes.fromhex(SIMULATED_MAC_PREFIX.replace(":", "")) + mac[4:] if stream.simulated else mac
    )


def _node(stream: Stream) -> int:
    return int(stream.sender) % 256 if stream.sender.isdecimal() else _mac(stream)[-1]
