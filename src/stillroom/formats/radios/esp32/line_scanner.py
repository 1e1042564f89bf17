"""The compiled loops that find `CSI_DATA` records in text and read their numbers."""

from typing import Any

import numpy as np

from stillroom.formats.decoding.parser import (
    ABSENT,
    AGC_GAIN,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    FFT_GAIN,
    NO_GAIN,
    NOISE_MILLI_DBM,
    OFFSET,
    POSITION,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    WALL_CLOCK_NS,
    Bytes,
    Int64s,
)
from stillroom.formats.radios.esp32.slots import (
    CHANNEL_SHIFT,
    CSI_TOOL,
    FIRST_WORD_JUNK,
    HAS_GAINS,
    HAS_WALL_CLOCK,
    ONE_FIELD,
    SECONDARY_CHANNEL,
)
from stillroom.jit import kernel

LINE_FAULTS = (
    "line cut short or garbled",
    "line with lost characters",
    "line of amplitudes (build the firmware to print raw CSI)",
)
_GARBLED, _LOST, _AMPLITUDES = range(3)

LINE_MARKER = b"CSI_DATA"
MAX_LINE_VALUES = 1024
_MAX_FIELDS = 32
SHORTEST_LINE_BYTES = 100
_LINE_END_BYTES = 2
SCAN_BYTES = 128
LINE_PADDING = b"\n" * (SCAN_BYTES + 8)
"""Ends the text, so that no loop needs to test for the end and a window may overshoot it."""
_NOT_IN_ARRAY = 2
"""The role of a byte; the others are 1 for the last digit of a number, and 0."""
_NOT_A_NUMBER = -(1 << 62)
_DAYS_BEFORE_1970 = 719_484

_MARKER = np.frombuffer(LINE_MARKER, np.uint8)
_LF, _CR, _SPACE, _COMMA, _MINUS, _DOT, _ZERO, _COLON, _OPEN, _CLOSE, _PAD = b"\n\r ,-.0:[]="
_SEMICOLON, _TAB, _QUOTE, _APOSTROPHE = b";\t\"'"


def _lookup(alphabet: bytes) -> Any:
    table = np.full(256, -1, np.int8)
    table[list(alphabet)] = np.arange(len(alphabet))
    return table


_BASE64 = _lookup(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
_HEX = np.maximum(_lookup(b"0123456789abcdef"), _lookup(b"0123456789ABCDEF"))
_IS_WRAPPING = _lookup(b"\"'\\ ") >= 0
_IS_SEPARATOR = _lookup(b",;\t|") >= 0
_IS_IN_NAME = _lookup(b"abcdefghijklmnopqrstuvwxyz_") >= 0
_IS_IN_ARRAY = _lookup(b"0123456789-, ") >= 0


@kernel
def _is_marker(text: Bytes, at: int) -> bool:
    same = True
    for i in range(len(_MARKER)):
        same &= text[np.uint64(at + i)] == _MARKER[i]
    return same


@kernel
def _is_array_end(text: Bytes, at: int) -> bool:
    """Whether a closing bracket ends a row of numbers, and not a word in a log message."""
    numbers = at >= 24
    for place in range(max(at - 24, 0), at):
        numbers &= _IS_IN_ARRAY[text[place]]
    return numbers


@kernel
def _mac(text: Bytes, at: int) -> int:
    # The next record's C could stand in for a last digit that was cut off.
    if text[at + 2] != _COLON or text[at + 17] == _MARKER[1]:
        return ABSENT
    mac = wrong = 0
    for octet in range(6):
        high, low = _HEX[text[at + 3 * octet]], _HEX[text[at + 3 * octet + 1]]
        wrong |= high | low
        if octet < 5 and text[at + 3 * octet + 2] != _COLON:
            return ABSENT
        mac = mac << 8 | high << 4 | low
    return ABSENT if wrong < 0 else mac


@kernel
def _after_name(text: Bytes, start: int) -> int:
    """Where the value begins, if a firmware prints each field with its name, as in `rssi--41`."""
    at = start
    while _IS_IN_NAME[text[at]]:
        at += 1
    if text[at] != _MINUS:
        return start
    at += 1
    while _IS_WRAPPING[text[at]]:
        at += 1
    return at


@kernel
def _header(text: Bytes, at: int, fields: Int64s) -> tuple[int, int, int, int]:
    """Read the fields up to the array: the MAC, the counter, how many follow the MAC, the place.

    Those after the MAC go into `fields`. Their count is -1 if the header is broken.
    """
    while _IS_WRAPPING[text[at]]:
        at += 1
    separator = text[at]
    if not _IS_SEPARATOR[separator]:
        return ABSENT, ABSENT, -1, at
    mac, counter, count = ABSENT, ABSENT, 0
    for index in range(_MAX_FIELDS):
        at += 1
        digit = np.uint8(text[np.uint64(at)] - _ZERO)
        if digit < 10 and text[np.uint64(at + 1)] == separator and mac != ABSENT:
            fields[np.uint64(count)] = digit  # most fields are one digit
            at, count = at + 1, count + 1
            continue
        while _IS_WRAPPING[text[np.uint64(at)]]:
            at += 1
        if _IS_IN_NAME[text[np.uint64(at)]]:
            at = _after_name(text, at)
        if text[np.uint64(at)] == _OPEN and mac != ABSENT:
            # Only esp-radar has 23, after labels. Elsewhere a field has been split.
            return mac, counter, -1 if count == 23 and index - count < 4 else count, at
        start, follows_mac = at, mac != ABSENT
        if not follows_mac:
            mac = _mac(text, at)
            at += 17 * (mac != ABSENT)
        negative = text[np.uint64(at)] == _MINUS
        at += negative
        first_digit, number = at, 0
        while np.uint8(text[np.uint64(at)] - _ZERO) < 10:
            number = 10 * number + int(np.int64(text[np.uint64(at)] - _ZERO))
            at += 1
        number = (-number if negative else number) if 0 < at - first_digit <= 18 else _NOT_A_NUMBER
        in_fraction = False
        while text[np.uint64(at)] != separator:
            byte = text[np.uint64(at)]
            if byte in (_LF, _CR) or (byte == _MARKER[0] and _is_marker(text, at)):
                return mac, counter, -1, at
            if count >= 21 and at - start > 60:  # too long for anything but base64
                return mac, counter, count, start
            in_fraction = byte == _DOT or (in_fraction and byte == _ZERO)  # as in -57.0
            if not (in_fraction or _IS_WRAPPING[byte]):
                number = _NOT_A_NUMBER
            at += 1
        if index == 0 and number >= 0:
            counter = number
        if follows_mac:
            fields[np.uint64(count)] = number
            count += 1
    return mac, counter, -1, at


@kernel
def _classify(text: Bytes, at: int, numbers: Any, roles: Bytes) -> None:
    """For each byte of a window: its role in an array, and the number that would end with it.

    Free of branches, so that it compiles to vector instructions.
    """
    for i in range(SCAN_BYTES):
        place = np.uint64(at + i - 5)
        byte, following = text[place + np.uint64(5)], text[place + np.uint64(6)]
        digit = np.uint8(byte - _ZERO)
        is_digit = digit < 10
        magnitude, in_number = np.uint16(digit), is_digit
        negative: Any = False
        too_large: Any = False
        for back in range(1, 6):
            earlier = text[place + np.uint64(5 - back)]
            negative |= in_number & (earlier == _MINUS)
            digit = np.uint8(earlier - _ZERO)
            in_number &= digit < 10
            if back < 5:
                magnitude = np.uint16(magnitude + (digit if in_number else 0) * 10**back)
            too_large |= in_number & ((back == 5) | ((back == 4) & (digit > 3)))
        digit_follows = np.uint8(following - _ZERO) < 10
        is_gap = (byte == _SPACE) | (byte == _COMMA) | (byte == _SEMICOLON) | (byte == _TAB)
        is_gap |= (byte == _QUOTE) | (byte == _APOSTROPHE)  # a line split into quoted cells
        is_sound = is_digit & (following != _MINUS) & ~too_large & (magnitude < 32768)
        belongs = is_sound | is_gap | ((byte == _MINUS) & digit_follows)
        numbers[i] = -np.int16(magnitude) if negative else np.int16(magnitude)
        roles[i] = (is_digit & ~digit_follows) if belongs else _NOT_IN_ARRAY


@kernel
def _decimal_values(
    text: Bytes, at: int, values: Any, first: int, numbers: Any, roles: Bytes, eights: Int64s
) -> tuple[int, int]:
    """Read `[1,-2 3]` from its bracket: the number of values, or -1, and the place reached.

    `eights` is `roles`, eight at a time.
    """
    stored, stop = np.uint64(first), np.uint64(first + MAX_LINE_VALUES)
    at += 1
    while stored < stop:
        _classify(text, at, numbers, roles)
        for eight in range(SCAN_BYTES // 8):
            if eights[eight] & _NOT_IN_ARRAY * 0x0101010101010101:
                for i in range(8 * eight, 8 * eight + 8):
                    if roles[i] == _NOT_IN_ARRAY:
                        is_closed = text[at + i] == _CLOSE
                        return (
                            int(np.int64(stored)) - first if is_closed else -1
                        ), at + i + is_closed
                    values[stored] = numbers[i]
                    stored += np.uint64(roles[i])
            for i in range(8):
                values[stored] = numbers[8 * eight + i]
                stored += np.uint64(roles[8 * eight + i])
        at += SCAN_BYTES
    return -1, at


@kernel
def _base64_values(text: Bytes, at: int, values: Any, first: int) -> tuple[int, int]:
    start, count, bits, held = at, 0, 0, 0
    while _BASE64[text[at]] >= 0 and not _is_marker(text, at):
        bits, held = (bits << 6 | _BASE64[text[at]]) & 0xFFFF, held + 6
        if held >= 8:
            held -= 8
            values[first + min(count, MAX_LINE_VALUES - 1)] = np.int8(bits >> held)
            count += 1
        at += 1
    while text[at] == _PAD:
        at += 1
    return count if (at - start) % 4 == 0 and count < MAX_LINE_VALUES else -1, at


@kernel
def _describe(
    fields: Int64s, count: int, values: Any, printed: int, table: Int64s, row: int
) -> int:
    """Fill in a row from the fields after the MAC. Returns why it cannot be, or -1."""
    is_tool = count == 22
    # Losing whole fields can leave the count of another layout, but not its plausible values.
    if count == 11 and not (0 <= fields[2] <= 3 and fields[5] <= 1):
        channel, clock_us, shape = fields[5], fields[6], ONE_FIELD
        noise_dbm, fft_gain, agc_gain = fields[2], fields[3], fields[4]
    elif 21 <= count <= 23 and 0 <= fields[14] <= 4 and not 0 < fields[11] <= 3:
        channel, clock_us, shape = fields[13], fields[15], SECONDARY_CHANNEL * (fields[14] > 0)
        noise_dbm = fields[11]
        agc_gain, fft_gain = (fields[19], fields[20]) if count == 23 else (NO_GAIN, NO_GAIN)
    else:
        return _LOST
    for index in range(count):
        if fields[index] == _NOT_A_NUMBER and not (is_tool and index == 20):
            return _LOST
    length, first_word = (fields[21], 1) if is_tool else (fields[count - 2], fields[count - 1])
    if is_tool and 2 * printed == length:
        lowest = 0
        for index in range(table[row, OFFSET], table[row, OFFSET] + printed):
            lowest = min(lowest, values[index])
        if lowest == 0:
            return _AMPLITUDES
    # ESP32-CSI-Tool prints only the first training field unless it is built otherwise.
    is_whole = printed == length or (is_tool and printed == 128 and 256 <= length <= 612)
    in_range = 0 <= first_word <= 1 and 0 <= channel < 256 and -(1 << 31) <= clock_us < 1 << 32
    if not (is_whole and in_range and -128 <= fields[0] < 256) or printed % 2:
        return _LOST
    shape |= FIRST_WORD_JUNK * first_word | CSI_TOOL * is_tool | HAS_GAINS * (agc_gain != NO_GAIN)
    table[row, SHAPE] = shape | printed // 2 | channel << CHANNEL_SHIFT
    table[row, CLOCK_NS] = (clock_us & 0xFFFFFFFF) * 1000
    table[row, RSSI_MILLI_DBM] = np.int8(fields[0]) * 1000
    table[row, NOISE_MILLI_DBM] = np.int8(noise_dbm) * 1000
    table[row, AGC_GAIN], table[row, FFT_GAIN] = agc_gain, fft_gain
    return -1


@kernel
def _digits(text: Bytes, at: int, count: int) -> int:
    """A number of exactly so many digits, or -1."""
    number = 0
    for place in range(at, at + count):
        if np.uint8(text[place] - _ZERO) >= 10:
            return -1
        number = 10 * number + int(np.int64(text[place] - _ZERO))
    return number


@kernel
def _fraction_ns(text: Bytes, at: int, separator: int) -> int:
    is_mark = text[at] in (_DOT, _COMMA) and text[at] != separator
    nanoseconds, weight = 0, 10**8 * is_mark
    while weight and _digits(text, at + 1, 1) >= 0:
        nanoseconds += weight * _digits(text, at + 1, 1)
        at, weight = at + 1, weight // 10
    return nanoseconds


@kernel
def _unix_time_ns(text: Bytes, at: int) -> int:
    """The seconds that ESP32-CSI-Tool's script adds after the array, which ends at `at`; or 0."""
    while _IS_WRAPPING[text[at]]:
        at += 1
    separator = int(np.int64(text[at]))
    if not _IS_SEPARATOR[separator]:
        return 0
    at += 1 + _IS_WRAPPING[text[at + 1]]
    seconds = _digits(text, at, 10)
    if not 10**9 <= seconds < 1 << 32 or _digits(text, at + 10, 1) >= 0:
        return 0
    return seconds * 10**9 + _fraction_ns(text, at + 10, separator)


@kernel
def _date_ns(text: Bytes, start: int) -> int:
    """The `2025-07-10 15:34:26.714` that esp-radar's program puts early in a line; or 0."""
    for at in range(start, start + 32):
        if text[at + 4] != _MINUS or text[at + 7] != _MINUS or text[at + 13] != _COLON:
            continue
        year, month, day = _digits(text, at, 4), _digits(text, at + 5, 2), _digits(text, at + 8, 2)
        hour, minute = _digits(text, at + 11, 2), _digits(text, at + 14, 2)
        second = _digits(text, at + 17, 2)
        if not 1970 <= year < 2100 or min(month, day, hour, minute, second) < 0:
            return 0
        # In years that begin in March, the leap day comes last.
        year, month = year - (month < 3), (month + 9) % 12
        days = 1461 * year // 4 + (153 * month + 2) // 5 + day - _DAYS_BEFORE_1970
        seconds = ((24 * days + hour) * 60 + minute) * 60 + second
        return seconds * 10**9 + _fraction_ns(text, at + 19, _COMMA)
    return 0


@kernel
def scan_lines(text: Bytes, stop: int, values: Any, table: Int64s, skipped: Int64s) -> int:
    """Fill `values`, `table` and `skipped` from padded text; returns how many records."""
    fields = np.empty(_MAX_FIELDS, np.int64)
    numbers, eights = np.empty(SCAN_BYTES, np.int16), np.empty(SCAN_BYTES // 8, np.int64)
    roles = eights.view(np.uint8)
    records = stored = at = int(np.int64(0))  # a literal would have each callee compiled twice
    line_counted = False
    while at < stop:
        byte = text[at]
        if byte != _MARKER[0] or not _is_marker(text, at):
            if byte == _CLOSE and not line_counted and _is_array_end(text, at):
                skipped[_GARBLED] += 1  # the tail of a line whose start is gone
                line_counted = True
            line_counted &= byte != _LF and byte != _CR
            at += 1
            continue
        start = at
        mac, counter, count, at = _header(text, at + len(_MARKER), fields)
        printed = -1
        if count >= 0 and text[at] == _OPEN:
            printed, at = _decimal_values(text, at, values, stored, numbers, roles, eights)
        elif count >= 0:
            printed, at = _base64_values(text, at, values, stored)
        table[records, SENDER], table[records, COUNTER] = mac, counter
        table[records, OFFSET], table[records, POSITION] = stored, start
        cause = (
            _GARBLED if printed < 0 else _describe(fields, count, values, printed, table, records)
        )
        if cause < 0 and at - start >= SHORTEST_LINE_BYTES:
            table[records, DETAIL] = at - start + _LINE_END_BYTES
            wall_clock_ns = _unix_time_ns(text, at) or _date_ns(text, start)
            table[records, WALL_CLOCK_NS] = wall_clock_ns
            table[records, SHAPE] |= HAS_WALL_CLOCK * (wall_clock_ns > 0)
            records += 1
            stored += printed
            continue
        # A header line names a CSI_DATA column too, but has no digit after it.
        for place in range(start, at):
            if 0 <= text[place] - _ZERO <= 9:
                skipped[max(cause, _GARBLED)] += 1
                line_counted = True
                break
    return records
