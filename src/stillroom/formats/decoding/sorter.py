"""Sorts a parser's records into one `Capture` block per stream."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.clock import RadioClock
from stillroom.formats.decoding.parser import (
    ABSENT,
    ARRIVAL_NS,
    CLOCK_NS,
    COUNTER,
    NO_RECORDS,
    SENDER,
    SHAPE,
    Csi,
    Int64s,
    Parser,
    RecordLayout,
    Records,
)
from stillroom.formats.decoding.reported import ReportedColumns
from stillroom.formats.options import is_selected
from stillroom.jit import kernel

MAX_LAYOUTS = 4096
"""Kinds of record tracked at once, so that a flood of senders cannot fill the memory."""
IDLE_NS = 2 * 10**9
"""A live stream that has been silent for this long makes room when the limit is reached."""
_LONGEST_RUN_LOST = 1000
"""A counter that jumps further has been restarted."""

Room = Callable[[Stream, int], Csi | None]
"""Where so many of a stream's next packets are to end up, if that is known. It saves a copy."""


@dataclass(eq=False)
class _Track:
    layout: RecordLayout
    """That of its first record, which fixes the stream's tones."""
    selected: bool
    reported: ReportedColumns
    clock: RadioClock | None = None
    heard_ns: int = 0


class StreamSorter:
    """With `origin_ns`, each stream has its own clock, started when its first datagram arrived."""

    def __init__(self, parser: Parser, origin_ns: int | None = None) -> None:
        self._parser = parser
        self._origin_ns = origin_ns
        self._clock = RadioClock(parser.clock_period_ns)
        self._packets_sent: Counter[int] = Counter()
        self._routes: dict[tuple[int, int], tuple[_Track, RecordLayout]] = {}
        self._tracks: dict[Stream, _Track] = {}
        self._waiting = NO_RECORDS
        self._swept_ns = 0
        self._counter = ABSENT

    @property
    def streams(self) -> list[Stream]:
        """Those seen so far, selected or not."""
        return list(self._tracks)

    def sort(self, records: Records, *, final: bool, room: Room | None = None) -> list[Capture]:
        """Unless `final`, a last record whose time is in doubt waits for the next.

        `room` is asked only about a stream's first block of those that are returned.
        """
        values, table = records
        if not (len(table) or final):
            return []
        waiting, self._waiting = self._waiting, NO_RECORDS
        blocks = self._sort(waiting, table.item(0, CLOCK_NS) if len(table) else ABSENT, None)
        room = None if blocks else room
        if final or not self._clock.ends_in_a_leap(table):
            return blocks + self._sort(records, ABSENT, room)
        self._waiting = Records(values, table[-1:])
        return blocks + self._sort(Records(values, table[:-1]), table.item(-1, CLOCK_NS), room)

    def _sort(self, records: Records, next_stamp_ns: int, room: Room | None) -> list[Capture]:
        values, table = records
        if not len(table):
            return []
        time_s = self._shared_times_s(table, next_stamp_ns)
        if self._origin_ns is None and table.item(0, COUNTER) != ABSENT:
            lost, self._counter = _count_lost(table, self._counter)
            self._parser.tally.lost = (self._parser.tally.lost or 0) + lost
        now_ns = table.item(-1, ARRIVAL_NS)
        order, groups = _group(table)
        parts: dict[_Track, list[tuple[RecordLayout, Int64s]]] = {}
        for sender, shape, first, last in groups.tolist():
            route = self._routes.get((sender, shape)) or self._add_route(sender, shape, now_ns)
            if route is None:
                self._parser.tally.skipped["too many senders at once"] += last - first
                continue
            track, layout = route
            track.heard_ns = now_ns
            if track.selected:
                parts.setdefault(track, []).append((layout, order[first:last]))
        blocks = []
        for track, layouts in parts.items():
            if len(layouts) > 1:
                blocks += self._mixed_blocks(track, layouts, records, time_s)
                continue
            layout, rows = layouts[0]
            own = table if len(groups) == 1 else table.take(rows, 0)
            own_s = time_s if time_s is None or len(groups) == 1 else time_s.take(rows)
            if room is None or (csi := room(layout.stream, len(own))) is None:
                csi = np.empty((len(own), layout.links, len(layout.slots)), np.complex64)
            self._parser.unpack(values, own, layout, csi)
            blocks.append(self._block(track, layout, csi, own, own_s))
        return blocks

    def _shared_times_s(self, table: Int64s, next_stamp_ns: int) -> NDArray[np.float64] | None:
        rate_hz = self._parser.options.get("rate_hz")
        if rate_hz is None:
            return self._clock.times_s(table, next_stamp_ns) if self._origin_ns is None else None
        time_s = np.empty(len(table))
        for sender in set(table[:, SENDER].tolist()):
            rows = np.flatnonzero(table[:, SENDER] == sender)
            time_s[rows] = (self._packets_sent[sender] + np.arange(len(rows))) / rate_hz
            if len(self._packets_sent) < MAX_LAYOUTS or sender in self._packets_sent:
                self._packets_sent[sender] += len(rows)
        return time_s

    def _block(
        self,
        track: _Track,
        layout: RecordLayout,
        csi: NDArray[Any],
        table: Int64s,
        time_s: NDArray[np.float64] | None,
    ) -> Capture:
        if time_s is None:
            if track.clock is None:
                start_ns = table.item(0, ARRIVAL_NS) - (self._origin_ns or 0)
                track.clock = RadioClock(self._parser.clock_period_ns, start_ns)
            time_s = track.clock.times_s(table)
        rssi_dbm, reported = track.reported.read(table)
        tones = layout.subcarriers
        return Capture._unchecked(csi, time_s, tones, rssi_dbm, layout.stream, reported)

    def _mixed_blocks(
        self,
        track: _Track,
        layouts: list[tuple[RecordLayout, Int64s]],
        records: Records,
        time_s: NDArray[np.float64] | None,
    ) -> list[Capture]:
        """One stream's records of several layouts, in order; a change of channel ends a block."""
        values, table = records
        rows = np.sort(np.concatenate([own for _, own in layouts]))
        csi = np.empty((len(rows), track.layout.links, len(track.layout.slots)), np.complex64)
        which = np.empty(len(rows), np.int64)
        for index, (layout, own) in enumerate(layouts):
            places, part = rows.searchsorted(own), np.empty_like(csi[: len(own)])
            self._parser.unpack(values, table.take(own, 0), layout, part)
            csi[places], which[places] = part, index
        own_s = None if time_s is None else time_s.take(rows)
        block = self._block(track, layouts[which[0]][0], csi, table.take(rows, 0), own_s)
        channels = [layout.stream.channel or 0 for layout, _ in layouts]
        if len(set(channels)) == 1:
            return [block]
        changes = np.flatnonzero(np.diff(np.array(channels)[which])) + 1
        return [
            replace(block[first:last], stream=layouts[which[first]][0].stream)
            for first, last in pairwise([0, *changes.tolist(), len(rows)])
        ]

    def _add_route(
        self, sender: int, shape: int, now_ns: int
    ) -> tuple[_Track, RecordLayout] | None:
        if len(self._routes) >= MAX_LAYOUTS and now_ns - self._swept_ns > IDLE_NS:
            self._forget_idle_streams(now_ns)
        if len(self._routes) >= MAX_LAYOUTS:
            return None
        layout = self._parser.layout(sender, shape)
        track = self._tracks.get(layout.stream)
        if track is None:
            own = replace(layout, subcarriers=layout.subcarriers.copy())  # callers may change it
            selected = is_selected(layout.stream, self._parser.options)
            track = _Track(own, selected, ReportedColumns(layout))
            self._tracks[layout.stream] = track
        # A tone of the stream that is junk in this layout is taken from the next one up.
        wanted = track.layout.subcarriers
        nearest = np.minimum(layout.subcarriers.searchsorted(wanted), len(layout.slots) - 1)
        route = track, replace(layout, subcarriers=wanted, slots=layout.slots[nearest])
        self._routes[sender, shape] = route
        return route

    def _forget_idle_streams(self, now_ns: int) -> None:
        self._swept_ns = now_ns
        self._routes = {
            key: route
            for key, route in self._routes.items()
            if now_ns - route[0].heard_ns < IDLE_NS
        }
        self._tracks = {track.layout.stream: track for track, _ in self._routes.values()}


@kernel
def _count_lost(table: Int64s, previous: int) -> tuple[int, int]:
    """The numbers that the radio's counter left out, and its last value."""
    lost = 0
    for row in range(len(table)):
        step = table[row, COUNTER] - previous & 0xFFFF
        if previous != ABSENT and 1 < step <= _LONGEST_RUN_LOST:
            lost += step - 1
        previous = table[row, COUNTER]
    return lost, previous


@kernel
def _group(table: Int64s) -> tuple[Int64s, Int64s]:
    """Row numbers ordered by group, and each group's sender, shape and span in that order."""
    size = 2
    while size < 2 * len(table):
        size *= 2
    hashed = np.empty(size, np.int64)
    for place in range(size):
        hashed[place] = -1
    groups = np.empty((len(table), 4), np.int64)
    group_of = np.empty(len(table), np.int64)
    count = 0
    for row in range(len(table)):
        sender, shape = table[row, SENDER], table[row, SHAPE]
        place = ((sender * 31 + shape) * 0x2545F4914F6CDD1D >> 32) & (size - 1)
        group = hashed[place]
        while group >= 0 and (groups[group, 0] != sender or groups[group, 1] != shape):
            place = (place + 1) & (size - 1)
            group = hashed[place]
        if group < 0:
            group = hashed[place] = count
            groups[group, 0], groups[group, 1], groups[group, 3] = sender, shape, 0
            count += 1
        group_of[row] = group
        groups[group, 3] += 1
    first = 0
    for group in range(count):
        members = groups[group, 3]
        groups[group, 2] = groups[group, 3] = first
        first += members
    order = np.empty(len(table), np.int64)
    for row in range(len(table)):
        order[groups[group_of[row], 3]] = row
        groups[group_of[row], 3] += 1
    return order, groups[:count]
