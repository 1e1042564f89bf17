"""The compiled loops that walk a PicoScenes frame's segments, in every version of each."""

from typing import Any

import numpy as np

from stillroom.formats.decoding.parser import (
    ABSENT,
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
    WALL_CLOCK_NS,
    Bytes,
    Int64s,
)
from stillroom.formats.radios.intel_ax import (
    AX_STORED_COUNTS,
    HE_AT,
    RECEIVERS_AT,
    STORED_BITS,
    TRANSMITTERS_AT,
)
from stillroom.jit import inner_kernel, kernel

PICOSCENES_MAGIC = 0x20150315
DEVICE_IDS = {
    "AX200": 0x2000,
    "AX210": 0x2100,
    "IWL5300": 0x5300,
    "QCA9300": 0x9300,
    "USRP": 0x1234,
}
_AX200, _AX210, _IWL5300, _QCA9300, _USRP = range(5)
_DEVICE_IDS = np.array([*DEVICE_IDS.values()])
FRAME_HEADER_BYTES = 32
"""Enough to reach the device's id in the first segment."""
_LONGEST_FRAME = 64 << 20
"""A USRP's may hold the baseband signal too."""

PICOSCENES_FAULTS = (
    "PicoScenes frame without CSI",
    "PicoScenes frame of an unknown version or device",
    "PicoScenes frame whose CSI disagrees with its header",
)
_NO_CSI, _UNKNOWN, _UNSOUND = range(3)

# A frame's SHAPE continues that of an Intel AX report. Its top bits are the offset of the tone
# numbers or, for a USRP, a digest of its list of them. A negative SHAPE is a fault: -1 - cause.
DEVICE_AT, WIDTH_AT, MHZ_AT, TONES_AT = 21, 24, 31, 46
DOUBLE_PRECISION, HAS_HOST_TIME = 1 << 44, 1 << 45
WIDTH_STEP_MHZ, TONE_OFFSET_BIAS = 5, 1 << 15

_BASIC, _CSI, _MVM = (int.from_bytes(name, "little") for name in (b"RxSBasic", b"CSI", b"MVMExtra"))
_LEVELS_AT = np.array([0, 21, 23, 27, 35, 37, 37])
"""By the version of RxSBasic: where the noise, the RSSI and each chain's RSSI begin."""
_CSI_FIELDS_AT = np.array(
    [[0] * 6, [2, 25, 30, 0, 31, 35], [2, 25, 30, 31, 33, 37], [2, 25, 32, 33, 35, 39]]
    + [[3, 26, 33, 34, 36, 40]]
    + [[3, 35, 42, 43, 45, 49]] * 3
)
"""By the version of CSI: its format, tone count, antenna selection, offset, length and data."""
_MATRIX_TAG = int.from_bytes(b"BBv", "little")
_COMPLEX = _TONE_FASTEST = ord("C")
_ACK, _CTS, _NO_SENDER = 0xD4, 0xC4, 0xEFBEADDEADDE
_SENDER_END, _MAC_HEADER_BYTES = 16, 24


@inner_kernel
def _u8(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))


@inner_kernel
def _u16(data: Bytes, at: int) -> int:
    return _u8(data, at) | _u8(data, at + 1) << 8


@inner_kernel
def _u32(data: Bytes, at: int) -> int:
    return _u16(data, at) | _u16(data, at + 2) << 16


@inner_kernel
def _u64(data: Bytes, at: int) -> int:
    return _u32(data, at) | _u32(data, at + 4) << 32


@inner_kernel
def _mac(data: Bytes, at: int) -> int:
    mac = 0
    for place in range(at, at + 6):
        mac = mac << 8 | data[np.uint64(place)]
    return mac


@inner_kernel
def _device(data: Bytes, at: int) -> int:
    for device in range(len(_DEVICE_IDS)):
        if _DEVICE_IDS[device] == _u16(data, at):
            return device
    return ABSENT


@inner_kernel
def _walk(data: Bytes, at: int, count: int, stop: int, bodies: Int64s) -> int:
    """Where the segments end, or -1. `bodies` gets the span of RxSBasic, CSI and MVMExtra."""
    for index in range(3):
        bodies[index, 0] = bodies[index, 1] = 0
    for _ in range(count):
        if at + 7 > stop:
            return -1
        end, letters = at + 4 + _u32(data, at), _u8(data, at + 4)
        body = at + 7 + letters
        if not (letters and body <= end <= stop):
            return -1
        letters -= data[np.uint64(body - 3)] == 0
        name = 0
        if letters == 8:
            name = _u64(data, at + 5)
        elif letters == 3:
            name = _u32(data, at + 5) & 0xFFFFFF
        if name in (_BASIC, _CSI, _MVM):
            index = 0 if name == _BASIC else (1 if name == _CSI else 2)
            bodies[index, 0], bodies[index, 1] = body, end
        at = end
    return at


@inner_kernel
def _usrp_shape(
    data: Bytes, at: int, stop: int, tones: int, length: int, table: Int64s, row: int
) -> int:
    """`length` is the matrix's if it comes before the tone numbers, else 0. They go into DETAIL."""
    matrix, numbers = (at, at + length) if length else (at + 2 * tones, at)
    if numbers + 2 * tones > stop or matrix + 5 > stop:
        return -1 - _UNSOUND
    size_bytes, axes = 4 * (_u8(data, matrix + 3) - 48), _u8(data, matrix + 4)
    values = matrix + 9 + axes * size_bytes
    is_known = _u32(data, matrix) & 0xFFFFFF == _MATRIX_TAG and size_bytes in (4, 8)
    if not (is_known and 1 <= axes <= 4 and values <= stop):
        return -1 - _UNKNOWN
    bits = _u8(data, values - 2)
    if data[values - 4] != _COMPLEX or data[values - 1] != _TONE_FASTEST or bits not in (32, 64):
        return -1 - _UNKNOWN
    transmitters = _u32(data, matrix + 5 + size_bytes) if axes > 1 else 1
    receivers = _u32(data, matrix + 5 + 2 * size_bytes) if axes > 2 else 1
    if _u32(data, matrix + 5) != tones or not (0 < transmitters < 16 and 0 < receivers < 16):
        return -1 - _UNSOUND
    end = values + bits // 4 * tones * transmitters * receivers
    if end > stop:
        return -1 - _UNSOUND
    # A number's last two bytes hold its exponent: this refuses NaN, and what float32 cannot hold.
    too_large = 0x47E0 if bits == 64 else 0x7F00
    largest = 0
    for last in range(values + bits // 8 - 2, end, bits // 8):
        largest = max(largest, _u16(data, last) & 0x7FFF)
    if largest >= too_large:
        return -1 - _UNSOUND
    digest, previous = 0, -1
    for place in range(numbers, numbers + 2 * tones, 2):
        tone = _u16(data, place) ^ TONE_OFFSET_BIAS
        if tone <= previous:
            return -1 - _UNSOUND
        digest, previous = (digest * 31 + tone) & 0xFFFFFFFF, tone
    table[row, OFFSET], table[row, DETAIL] = values, numbers
    shape = receivers << RECEIVERS_AT | transmitters << TRANSMITTERS_AT
    return int(shape | DOUBLE_PRECISION * (bits == 64) | digest % 131071 << TONES_AT)


@inner_kernel
def _csi_shape(data: Bytes, body: int, stop: int, table: Int64s, row: int) -> int:
    """Also fills in OFFSET, and the antenna selection as DETAIL."""
    version = _u16(data, body - 2)
    if not 1 <= version < len(_CSI_FIELDS_AT):
        return -1 - _UNKNOWN
    values = body + _CSI_FIELDS_AT[version, 5]
    if values > stop:
        return -1 - _UNSOUND
    device = _device(data, body)
    if device == ABSENT:
        return -1 - _UNKNOWN
    signal, sizes = body + _CSI_FIELDS_AT[version, 0], body + _CSI_FIELDS_AT[version, 1]
    tones, length = _u16(data, sizes), _u32(data, body + _CSI_FIELDS_AT[version, 4])
    transmitters, receivers = _u8(data, sizes + 2), _u8(data, sizes + 3)
    width_mhz, mhz = _u16(data, signal + 1), _u64(data, signal + 3) // 10**6
    shape = tones | device << DEVICE_AT | min(width_mhz // WIDTH_STEP_MHZ, 127) << WIDTH_AT
    shape |= (3 <= _u8(data, signal) < 128) << HE_AT
    shape |= (mhz if 0 < mhz < 1 << 13 else 0) << MHZ_AT
    if not (0 < tones < 1 << STORED_BITS and receivers):
        return -1 - _UNSOUND
    if device == _USRP:
        matrix = _usrp_shape(data, values, stop, tones, length * (version >= 7), table, row)
        return int(matrix if matrix < 0 else shape | matrix)
    most = 3
    if device == _IWL5300:
        transmitters = (length - 12) // (60 * receivers)
        fits = tones == 30 and length == 60 * receivers * transmitters + 12
    elif device == _QCA9300:
        transmitters = 2 * length // (5 * tones * receivers)
        fits = tones in (56, 114)
    else:
        most, fits = 2, tones in AX_STORED_COUNTS and length >= 4 * receivers * transmitters * tones
    if not (fits and 0 < transmitters <= most and receivers <= most and values + length <= stop):
        return -1 - _UNSOUND
    table[row, OFFSET], table[row, DETAIL] = values, data[body + _CSI_FIELDS_AT[version, 2]]
    offset = _u16(data, body + _CSI_FIELDS_AT[version, 3]) if version > 1 else 0
    shape |= receivers << RECEIVERS_AT | transmitters << TRANSMITTERS_AT
    return int(shape | (offset ^ TONE_OFFSET_BIAS) << TONES_AT)


@inner_kernel
def _level_dbm(data: Bytes, body: int, version: int, index: int) -> float:
    """The noise, the RSSI and then each chain's RSSI; 0 if it is absent."""
    at = body + _LEVELS_AT[version]
    if version >= 6:
        level = float(np.uint32(_u32(data, at + 4 * index)).view(np.float32))
    else:
        level = float(np.int8(data[np.uint64(at + index)]))
    if version <= 2 and index:
        noise = np.int8(data[np.uint64(at)])
        level = level + noise if noise > -127 and level != -128 else 0.0
    return level if -127 < level < 127 else 0.0


@inner_kernel
def _read_levels(data: Bytes, body: int, version: int, table: Int64s, row: int) -> None:
    shape, rssi_dbm = table[row, SHAPE], _level_dbm(data, body, version, 1)
    receivers = shape >> RECEIVERS_AT & 15
    table[row, NOISE_MILLI_DBM] = int(1000 * _level_dbm(data, body, version, 0))
    table[row, RSSI_MILLI_DBM] = table[row, ANTENNA_MILLI_DBM] = int(1000 * rssi_dbm)
    if receivers == 1:
        return
    used, excess_db = 7, 0.0
    if shape >> DEVICE_AT & 7 == _IWL5300:
        # Its chains' levels are from before the gain is taken off, so only their ratios hold.
        used, milliwatts = 0, 0.0
        for chain in range(receivers):
            antenna = min(table[row, DETAIL] >> 2 * chain & 3, 2)
            used |= 1 << antenna
            level_dbm = _level_dbm(data, body, version, 2 + antenna)
            milliwatts += np.exp(level_dbm * (np.log(10) / 10)) * (level_dbm != 0)
        excess_db = 10 * np.log10(milliwatts) - rssi_dbm
    column = ANTENNA_MILLI_DBM
    for antenna in range(3):
        table[row, ANTENNA_MILLI_DBM + antenna] = 0
        level_dbm = _level_dbm(data, body, version, 2 + antenna)
        if used >> antenna & 1:
            if level_dbm and rssi_dbm:
                table[row, column] = int(1000 * (level_dbm - excess_db))
            column += 1


@inner_kernel
def _describe(data: Bytes, bodies: Int64s, table: Int64s, row: int) -> None:
    """Fill in all of a row but its sender."""
    basic, extra = bodies[0, 0], bodies[2, 0]
    version = _u16(data, basic - 2) if basic else 0
    if not bodies[1, 0]:
        table[row, SHAPE] = -1 - _NO_CSI
    elif not 1 <= version < len(_LEVELS_AT):
        table[row, SHAPE] = -1 - _UNKNOWN
    elif basic + _LEVELS_AT[version] + (20 if version >= 6 else 5) > bodies[0, 1]:
        table[row, SHAPE] = -1 - _UNSOUND
    else:
        table[row, SHAPE] = _csi_shape(data, bodies[1, 0], bodies[1, 1], table, row)
    if table[row, SHAPE] < 0:
        return
    _read_levels(data, basic, version, table, row)
    host_ns = _u64(data, basic + 10) & (1 << 62) - 1 if version >= 4 else 0
    clock = _u64(data, basic + 2) & (1 << 62) - 1
    device = table[row, SHAPE] >> DEVICE_AT & 7
    if device == _USRP:
        table[row, CLOCK_NS] = clock
        host_ns = host_ns or (clock if clock > 10**18 else 0)
    elif device == _IWL5300:
        table[row, CLOCK_NS] = (clock & (1 << 52) - 1) * 1000
    elif device == _QCA9300:
        table[row, CLOCK_NS] = clock % (1 << 32) * 1000
    elif extra + 94 <= bodies[2, 1]:  # an AX card leaves the usual clock at 0
        table[row, CLOCK_NS] = _u32(data, extra + 90) * 1000
    else:
        table[row, CLOCK_NS] = (clock or host_ns // 1000) % (1 << 32) * 1000
    table[row, WALL_CLOCK_NS] = host_ns
    table[row, SHAPE] |= HAS_HOST_TIME * (host_ns > 0)


@kernel
def find_frames(data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
    """As `BinaryParser.headers`. DETAIL is -1 for a frame whose segments are not all there."""
    table = np.empty((len(places), RECORD_COLUMNS), np.int64)
    ends = np.empty((len(places), 2), np.int64)
    bodies = np.empty((3, 2), np.int64)
    count = payload_start = payload_end = int(np.int64(0))  # a literal would compile callees twice
    for start in places:
        if start + FRAME_HEADER_BYTES > len(data):
            break
        end, has_lengths = start + 4 + _u32(data, start), _u16(data, start + 8) >= 2
        first = start + 11 + 2 * has_lengths
        if _u32(data, start + 4) != PICOSCENES_MAGIC or _u64(data, first + 5) != _BASIC:
            continue
        if not FRAME_HEADER_BYTES <= end - start <= _LONGEST_FRAME:
            continue
        if payload_start < start and end <= payload_end:
            continue
        stop = min(end, len(data))
        wifi = _walk(data, first, _u8(data, start + 10), stop, bodies)
        table[count, POSITION], table[count, COUNTER] = start, ABSENT
        table[count, DETAIL] = 0 if wifi >= 0 and end == stop else -1
        table[count, SHAPE], table[count, SENDER] = -1 - _UNSOUND, ABSENT
        wifi += 4 * has_lengths * (wifi >= 0)
        if not table[count, DETAIL]:
            if _u16(data, start + 8) in (1, 2):
                _describe(data, bodies, table, count)
            else:
                table[count, SHAPE] = -1 - _UNKNOWN
            if wifi + _SENDER_END <= end and data[wifi] != _ACK and data[wifi] != _CTS:
                table[count, SENDER] = _mac(data, wifi + 10)
            elif bodies[2, 0] + 76 <= bodies[2, 1] and _mac(data, bodies[2, 0] + 70) != _NO_SENDER:
                table[count, SENDER] = _mac(data, bodies[2, 0] + 70)
        # What PicoScenes itself has sent may quote a whole frame, which is no record of this file.
        body = wifi + _MAC_HEADER_BYTES
        if wifi >= 0 and body + 4 <= stop and _u32(data, body) == PICOSCENES_MAGIC:
            payload_start, payload_end = body, end
        ends[count, 0], ends[count, 1] = min(wifi + _SENDER_END, end), end
        count += 1
    return table[:count], ends[:count]


@kernel
def unpack_floats(data: Bytes, table: Int64s, parts: Any) -> None:
    """A USRP's values, which are stored in the order of `parts`: `(record, part)`."""
    count = parts.shape[1]
    for row in range(len(table)):
        start = table[row, OFFSET]
        if table[row, SHAPE] & DOUBLE_PRECISION:
            for i in range(count):
                parts[row, i] = np.int64(_u64(data, start + 8 * i)).view(np.float64)
        else:
            for i in range(count):
                parts[row, i] = np.uint32(_u32(data, start + 4 * i)).view(np.float32)
