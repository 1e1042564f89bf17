"""The `CSI_DATA` lines of esp-csi and ESP32-CSI-Tool, however a logger has wrapped them.

A record runs from `CSI_DATA` to the end of its array, so whatever stands before or after it is of
no concern. The number of fields between the MAC address and the array tells the layout.
"""

from typing import Any

import numpy as np

from stillroom.formats.esp32 import Esp32Parser
from stillroom.formats.esp32_slots import (
    CHANNEL_SHIFT,
    CSI_TOOL,
    FIRST_WORD_JUNK,
    ONE_FIELD,
    SECONDARY_CHANNEL,
    layout_of,
)
from stillroom.formats.options import ReadOptions
from stillroom.formats.parser import (
    ABSENT,
    CLOCK_NS,
    COLUMNS,
    COUNTER,
    DETAIL,
    NO_RECORDS,
    OFFSET,
    POSITION,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    U32_MICROSECONDS_NS,
    Bytes,
    Integers,
    Layout,
    Records,
    Tally,
    is_simulated,
    mac_text,
)
from stillroom.jit import kernel

CAUSES = (
    "line cut short or garbled",
    "line with lost characters",
    "line of amplitudes (build the firmware to print raw CSI)",
)
_GARBLED, _LOST, _AMPLITUDES = range(3)

MARKER = b"CSI_DATA"
MAX_LINE_BYTES = 1 << 16
MAX_VALUES = 1024
_MAX_FIELDS = 32
_SHORTEST_RECORD = 100
_LINE_END_BYTES = 2
_NOT_A_NUMBER = -(1 << 62)

_MARKER = np.frombuffer(MARKER, np.uint8)
_LF, _CR, _SPACE, _COMMA, _MINUS, _DOT, _ZERO, _COLON, _OPEN, _CLOSE, _PAD = b"\n\r ,-.0:[]="


def _lookup(alphabet: bytes) -> Any:
    table = np.full(256, -1, np.int8)
    table[list(alphabet)] = np.arange(len(alphabet))
    return table


_BASE64 = _lookup(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
_HEX = np.maximum(_lookup(b"0123456789abcdef"), _lookup(b"0123456789ABCDEF"))
_IS_WRAPPING = _lookup(b"\"'\\ ") >= 0
_IS_SEPARATOR = _lookup(b",;\t|") >= 0
_IS_IN_ARRAY = _lookup(b"0123456789-, ") >= 0


class Esp32Lines(Esp32Parser):
    clock_period_ns = U32_MICROSECONDS_NS
    datagram_separator = b"\n"

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._held = b""

    def parse(self, data: bytes, *, final: bool) -> Records:
        # Without its zero bytes, UTF-16 is ASCII in either byte order and from any starting byte.
        data = self._held + (data.replace(b"\0", b"") if b"\0" in data else data)
        stop = len(data) if final else _end_of_whole_lines(data)
        self._held = data[stop:]
        if not stop:
            return NO_RECORDS
        values = np.empty(stop + MAX_VALUES, np.int16)
        table = np.empty((stop // _SHORTEST_RECORD + 1, COLUMNS), np.int64)
        skipped = np.zeros(len(CAUSES), np.int64)
        count = _scan(np.frombuffer(data, np.uint8, stop), values, table, skipped)
        self.tally.skip(CAUSES, skipped)
        records = self.accept(values, table[:count])
        self.tally.record_bytes += int(records.table[:, DETAIL].sum())
        return records

    def layout(self, sender: int, shape: int) -> Layout:
        return layout_of(
            shape,
            format="esp32_csi_tool" if shape & CSI_TOOL else "esp_csi",
            sender=mac_text(sender),
            simulated=is_simulated(sender),
            raw=self.options.raw,
        )


def _end_of_whole_lines(data: bytes) -> int:
    stop = data.rfind(b"\n") + 1
    stop = max(stop, data.rfind(b"\r", stop) + 1)
    if len(data) - stop <= MAX_LINE_BYTES:
        return stop
    last_record = data.rfind(MARKER, len(data) - MAX_LINE_BYTES // 2)
    return last_record if last_record >= 0 else len(data) - len(MARKER)


@kernel
def _is_marker(text: Bytes, at: int) -> bool:
    if at + len(_MARKER) > len(text):
        return False
    same = True
    for i in range(len(_MARKER)):
        same &= text[at + i] == _MARKER[i]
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
    if at + 17 > len(text):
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
def _header(text: Bytes, at: int, fields: Integers) -> tuple[int, int, int, int]:
    """Read the fields up to the array: the MAC, the counter, how many follow the MAC, the place.

    Those after the MAC go into `fields`. Their count is -1 if the header is broken.
    """
    end = len(text)
    while at < end and _IS_WRAPPING[text[at]]:
        at += 1
    if at == end or not _IS_SEPARATOR[text[at]]:
        return ABSENT, ABSENT, -1, at
    separator = text[at]
    mac, counter, count = ABSENT, ABSENT, 0
    for index in range(_MAX_FIELDS):
        at += 1
        while at < end and _IS_WRAPPING[text[at]]:
            at += 1
        if at == end:
            break
        if text[at] == _OPEN and mac != ABSENT:
            return mac, counter, count, at
        start = at
        is_mac = mac == ABSENT and _mac(text, at) != ABSENT
        if is_mac:
            mac = _mac(text, at)
            at += 17
        negative = at < end and text[at] == _MINUS
        at += negative
        first_digit, number = at, 0
        while at < end and 0 <= text[np.uint64(at)] - _ZERO <= 9:
            number = 10 * number + text[np.uint64(at)] - _ZERO
            at += 1
        number = (-number if negative else number) if 0 < at - first_digit <= 18 else _NOT_A_NUMBER
        in_fraction = False
        while at < end and text[at] != separator:
            if text[at] in (_LF, _CR) or _is_marker(text, at):
                return mac, counter, -1, at
            if count >= 21 and at - start > 60:  # too long for anything but base64
                return mac, counter, count, start
            is_fraction = text[at] == _DOT or (in_fraction and 0 <= text[at] - _ZERO <= 9)
            if not (is_fraction or _IS_WRAPPING[text[at]]):
                number = _NOT_A_NUMBER
            in_fraction = is_fraction
            at += 1
        if at == end:
            break
        if index == 0 and number >= 0:
            counter = number
        if mac != ABSENT and not is_mac:
            fields[count] = number
            count += 1
    return mac, counter, -1, min(at, end)


@kernel
def _decimal_values(text: Bytes, at: int, values: Any, first: int) -> tuple[int, int]:
    """Read `[1,-2 3]` from its bracket: the number of values, or -1, and the place reached."""
    count, end = 0, len(text)
    at += 1
    while at < end and count < MAX_VALUES:
        byte = text[np.uint64(at)]
        if byte == _CLOSE:
            return count, at + 1
        if byte == _SPACE or _IS_SEPARATOR[byte]:
            at += 1
            continue
        negative = byte == _MINUS
        at += negative
        start, number = at, 0
        while at < end and 0 <= text[np.uint64(at)] - _ZERO <= 9:
            number = 10 * number + text[np.uint64(at)] - _ZERO
            at += 1
        if not 0 < at - start <= 5 or number > 32767 + negative or at == end or text[at] == _MINUS:
            break
        values[np.uint64(first + count)] = -number if negative else number
        count += 1
    return -1, at


@kernel
def _base64_values(text: Bytes, at: int, values: Any, first: int) -> tuple[int, int]:
    start, count, bits, held = at, 0, 0, 0
    while at < len(text) and _BASE64[text[at]] >= 0 and not _is_marker(text, at):
        bits, held = (bits << 6 | _BASE64[text[at]]) & 0xFFFF, held + 6
        if held >= 8:
            held -= 8
            values[first + min(count, MAX_VALUES - 1)] = np.int8(bits >> held)
            count += 1
        at += 1
    while at < len(text) and text[at] == _PAD:
        at += 1
    return count if (at - start) % 4 == 0 and count < MAX_VALUES else -1, at


@kernel
def _describe(fields: Integers, count: int, values: Any, printed: int, row: Integers) -> int:
    """Fill in a row from the fields after the MAC. Returns why it cannot be, or -1."""
    is_tool = count == 22
    if count == 11:
        channel, clock_us, shape = fields[5], fields[6], ONE_FIELD
    elif 21 <= count <= 23:
        channel, clock_us, shape = fields[13], fields[15], SECONDARY_CHANNEL * (fields[14] > 0)
    else:
        return _LOST
    for index in range(count):
        if fields[index] == _NOT_A_NUMBER and not (is_tool and index == 20):
            return _LOST
    length, first_word = (fields[21], 1) if is_tool else (fields[count - 2], fields[count - 1])
    if is_tool and 2 * printed == length:
        lowest = 0
        for index in range(row[OFFSET], row[OFFSET] + printed):
            lowest = min(lowest, values[index])
        if lowest == 0:
            return _AMPLITUDES
    # ESP32-CSI-Tool prints only the first training field unless it is built otherwise.
    is_whole = printed == length or (is_tool and printed == 128 and 256 <= length <= 612)
    in_range = 0 <= first_word <= 1 and 0 <= channel < 256 and -(1 << 31) <= clock_us < 1 << 32
    if not (is_whole and in_range and -128 <= fields[0] < 256) or printed % 2:
        return _LOST
    shape |= FIRST_WORD_JUNK * first_word | CSI_TOOL * is_tool
    row[SHAPE] = shape | printed // 2 | channel << CHANNEL_SHIFT
    row[CLOCK_NS] = (clock_us & 0xFFFFFFFF) * 1000
    row[RSSI_MILLI_DBM] = np.int8(fields[0]) * 1000
    return -1


@kernel
def _scan(text: Bytes, values: Any, table: Integers, skipped: Integers) -> int:
    fields = np.empty(_MAX_FIELDS, np.int64)
    records = stored = at = 0
    line_counted = False
    while at < len(text):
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
            printed, at = _decimal_values(text, at, values, stored)
        elif count >= 0:
            printed, at = _base64_values(text, at, values, stored)
        row = table[records]
        row[SENDER], row[COUNTER], row[OFFSET], row[POSITION] = mac, counter, stored, start
        cause = _GARBLED if printed < 0 else _describe(fields, count, values, printed, row)
        if cause < 0 and at - start >= _SHORTEST_RECORD:
            row[DETAIL] = at - start + _LINE_END_BYTES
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
