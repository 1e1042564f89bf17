"""Finds the intact records of a binary format, however the bytes between them are damaged.

Every place where a header could begin is tested, so there is no position to lose. A record is
kept if it has its full length and no other header begins inside it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stillroom.formats.decoding.parser import (
    DETAIL,
    POSITION,
    Bytes,
    Int64s,
    Parser,
    Records,
    Tally,
    stamp_arrivals,
)
from stillroom.formats.options import ReadOptions
from stillroom.jit import kernel

_FAULTS = ("record cut short", "bytes that are no record", "record overwritten by text or zeros")
_CUT, _STRAY, _OVERWRITTEN = range(3)
_IN_DAMAGE, _HAS_OTHERS = range(2)

LONGEST_OTHER_RECORD = 1 << 18
"""Nor is more than this buffered while waiting to see what follows a record."""
_TELLTALE_RUN = 20
_TELLTALE_TAIL = 8
_TILE = 4096
_MOST_APART_PER_JOINED = 3
"""One joint proves nothing: damage may have taken just the bytes that wrap a record."""

REPEATED = -1
"""As a mark: the same bytes as four places earlier, where a length is stated twice."""


class OtherRecords(NamedTuple):
    """What else a format's files hold: records without CSI, which are no damage, and a header."""

    size_at: int = 0
    size_bytes: int = 0
    """0 if every record has CSI."""
    big_endian: int = 0
    uncounted_bytes: int = 0
    """Those that the size leaves out."""
    csi_byte: tuple[int, int, int] = (0, 1, 0)
    """The offset, lowest and highest value of a byte that shows that a record should have CSI."""
    mark: tuple[int, int, int] = (0, 0, 0)
    """The offset, count and value of bytes by which the usual such record can be found."""
    file_header_bytes: int = 0
    file_magic: int = 0
    """The header's first two bytes."""


class BinaryParser(Parser):
    """For a format whose records begin with a binary header that states their length."""

    anchors: Int64s
    """Three rows of (offset, lowest value, highest value) that a header's bytes must meet."""
    header_bytes: int
    """No header test looks further than this from the record's start."""
    others = OtherRecords()
    has_magic = False
    """Whether a header alone shows the format, by a number that no other format holds."""

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._held = b""
        self._started = False
        self._state = np.zeros(2, np.int64)

    @abstractmethod
    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        """The valid headers among `places`: their table, and where their CSI and record end."""

    def preamble_bytes(self, head: bytes) -> int:
        """Learn what the start of the file has to tell, and say how long that part is."""
        return 0

    def recognises(self, head: bytes, *, is_whole: bool) -> bool:
        """Other tools wrap the same headers in bytes of their own, so records must also join up."""
        head = head[self.preamble_bytes(head) :]
        table, ends = self.find(head)
        if self.has_magic or not len(table):
            return len(table) > 0
        starts = table[:, POSITION]
        joints = [np.column_stack([ends[:-1, 1], starts[1:]])]
        if is_whole and len(table) <= 2:  # too few for that, but they may meet the input's edges
            joints += [np.array([[ends[-1, 1], len(head)]])]
            joints += [np.array([[0, starts[0]]])] * (len(table) == 1)
        data = np.frombuffer(head, np.uint8)
        joined, apart = _count_joints(data, np.concatenate(joints), self.others)
        return joined > 0 and apart <= _MOST_APART_PER_JOINED * joined

    def resembles(self, head: bytes) -> bool:
        return len(self.find(head)[0]) > 0

    def find(self, data: bytes) -> tuple[Int64s, Int64s]:
        """As `headers`, for every place in `data` that meets the anchors."""
        array = np.frombuffer(data, np.uint8)
        return self.headers(array, _matches(array, self.anchors))

    def parse(self, data: bytes, *, final: bool) -> Records:
        if not self._started:
            self._started = True
            data = data[self.preamble_bytes(data) :]
        data = self._held + data
        array = np.frombuffer(data, np.uint8)
        table, ends = self.find(data)
        skipped = np.zeros(len(_FAULTS), np.int64)
        horizon = len(data) + 1 if final else len(data) - self.header_bytes
        kept, used = _keep_intact(array, table, ends, horizon, self.others, self._state, skipped)
        self._held = data[used:]
        self.tally.skip(_FAULTS, skipped)
        return self.accept(Records(array, table[:kept]), final=final)

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        data = b"".join(datagrams)
        table, ends = self.find(data)
        table = table[ends[:, 1] <= stamp_arrivals(table, datagrams, arrival_ns)]
        if len(table) < len(datagrams):
            self.tally.skipped["datagram without a whole record"] += len(datagrams) - len(table)
        return self.accept(Records(np.frombuffer(data, np.uint8), table), final=True)

    def accept(self, records: Records, *, final: bool) -> Records:
        """Count intact records; a format that joins several into a frame does so here."""
        self.tally.records += len(records.table)
        return records


@kernel
def _mark(data: Bytes, anchors: Int64s, hits: Bytes) -> None:
    a, b, c = data[anchors[0, 0] :], data[anchors[1, 0] :], data[anchors[2, 0] :]
    low_a, low_b, low_c = np.uint8(anchors[0, 1]), np.uint8(anchors[1, 1]), np.uint8(anchors[2, 1])
    span_a, span_b = np.uint8(anchors[0, 2] - low_a), np.uint8(anchors[1, 2] - low_b)
    span_c = np.uint8(anchors[2, 2] - low_c)
    for i in range(len(hits)):
        hit = (np.uint8(a[i] - low_a) <= span_a) & (np.uint8(b[i] - low_b) <= span_b)
        hits[i] = hit & (np.uint8(c[i] - low_c) <= span_c)


@kernel
def _matches(data: Bytes, anchors: Int64s) -> Int64s:
    """The places that meet all three anchors, marked a tile at a time so that it vectorises."""
    count = max(len(data) - max(anchors[0, 0], anchors[1, 0], anchors[2, 0]), 0)
    places = np.empty(count, np.int64)
    words = np.empty((_TILE // 32, 4), np.int64)
    hits = words.reshape(-1).view(np.uint8)
    found = 0
    for tile in range(0, count, _TILE):
        size = min(_TILE, count - tile)
        _mark(data[tile:], anchors, hits[:size])
        for i in range(size, (size + 31) // 32 * 32):
            hits[i] = 0
        for line in range((size + 31) // 32):
            if words[line, 0] | words[line, 1] | words[line, 2] | words[line, 3]:
                for column in range(4):
                    word = words[line, column]
                    while word:
                        byte = (word & -word) * 0x0001020304050607 >> 56  # the lowest that is set
                        places[found] = tile + 32 * line + 8 * column + byte
                        found += 1
                        word &= word - 1
    return places[:found]


@kernel
def _other_record_end(data: Bytes, start: int, others: OtherRecords) -> int:
    """Where a record without CSI that began at `start` would end; -1 if none can begin there."""
    field, width = start + others.size_at, others.size_bytes
    at, lowest, highest = others.csi_byte
    if not width or max(field + width - 1, start + at) >= len(data):
        return -1
    if lowest <= data[start + at] <= highest:
        return -1
    size = 0
    for i in range(width):
        size = size << 8 | data[field + (i if others.big_endian else width - 1 - i)]
    end: int = start + size + others.uncounted_bytes
    return end if size and field + width < end <= start + LONGEST_OTHER_RECORD else -1


@kernel
def _after_other_records(data: Bytes, start: int, stop: int, others: OtherRecords) -> int:
    """How far whole records without CSI reach from `start` towards `stop`."""
    while start < stop:
        end = _other_record_end(data, start, others)
        if not 0 <= end <= stop:
            break
        start = end
    return start


@kernel
def _count_joints(data: Bytes, joints: Int64s, others: OtherRecords) -> tuple[int, int]:
    """Of pairs of places: those that only whole records part, and those that stray bytes do."""
    joined = apart = 0
    for end, following in joints:
        reached = _after_other_records(data, end, following, others)
        joined += reached == following
        apart += reached < following
    return joined, apart


@kernel
def _was_interrupted(
    data: Bytes, start: int, end: int, following: int, others: OtherRecords
) -> bool:
    """Whether records without CSI, or a new file, begin inside this one and reach a header."""
    mark_at, mark_bytes, mark = others.mark
    for place in range(start + 1, min(end, len(data) - mark_at - mark_bytes)):
        marked = mark_bytes > 0
        for at in range(place + mark_at, place + mark_at + mark_bytes):
            marked &= data[at] == (data[at - 4] if mark == REPEATED else mark)
        if marked and _after_other_records(data, place, following, others) == following:
            return True
    file_start = following - others.file_header_bytes
    if not start < file_start < min(end, following):
        return False
    return bool(data[file_start] << 8 | data[file_start + 1] == others.file_magic)


@kernel
def _was_overwritten(data: Bytes, start: int, csi_end: int, end: int) -> bool:
    """Whether the CSI holds a run of text, or ends in zeros that go on past the record."""
    text = zeros = 0
    for place in range(start, csi_end):
        text = text + 1 if 32 <= data[place] < 127 or data[place] in (10, 13) else 0
        zeros = 0 if data[place] else zeros + 1
        if text == _TELLTALE_RUN:
            return True
    text_goes_on = text >= _TELLTALE_TAIL and 32 <= data[csi_end] < 127
    return text_goes_on or (zeros >= _TELLTALE_TAIL and not data[end])


@kernel
def _keep_intact(
    data: Bytes,
    table: Int64s,
    ends: Int64s,
    horizon: int,
    others: OtherRecords,
    state: Int64s,
    skipped: Int64s,
) -> tuple[int, int]:
    """Move the intact rows to the top. Returns their count and the number of bytes dealt with.

    Headers that begin before `horizon` are all known. A damaged stretch is counted once.
    """
    final = horizon > len(data)
    known = len(table)
    while known and table[known - 1, POSITION] >= horizon:
        known -= 1
    kept = used = 0
    for row in range(known):
        start, csi_end, end = table[row, POSITION], ends[row, 0], ends[row, 1]
        if used < start and not state[_IN_DAMAGE]:
            reached = _after_other_records(data, used, start, others)
            state[_HAS_OTHERS] |= reached > used
            skipped[_STRAY] += reached < start
        state[_IN_DAMAGE], used = 0, start
        following = table[row + 1, POSITION] if row + 1 < known else min(horizon, len(data))
        if row + 1 == known and not final and following - end < LONGEST_OTHER_RECORD:
            return kept, used
        cause = -1
        if following < end or table[row, DETAIL] < 0:
            cause = _CUT
        elif following > end:
            reach = min(following, end + LONGEST_OTHER_RECORD)
            if _after_other_records(data, end, reach, others) < reach:
                # A mark of one byte turns up by chance, so it counts only where it is expected.
                is_telling = others.mark[1] != 1 or state[_HAS_OTHERS]
                if is_telling and _was_interrupted(data, start, end, following, others):
                    cause = _CUT
                elif _was_overwritten(data, start, csi_end, end):
                    cause = _OVERWRITTEN
        if cause >= 0:
            skipped[cause] += 1
            state[_IN_DAMAGE], used = 1, min(end, following)
            continue
        if kept < row:
            for column in range(table.shape[1]):
                table[kept, column] = table[row, column]
        kept += 1
        used = end
    stop = min(horizon, len(data))
    if not state[_IN_DAMAGE]:
        reached = _after_other_records(data, used, stop, others)
        state[_HAS_OTHERS] |= reached > used
        used = reached
        if used < stop and (final or stop - used > LONGEST_OTHER_RECORD):
            skipped[_STRAY] += 1
            state[_IN_DAMAGE] = 1
    if state[_IN_DAMAGE]:
        used = max(used, stop)
        state[_IN_DAMAGE] = not final
    return kept, used
