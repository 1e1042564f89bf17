"""Turns a table's rows into numbers, a batch at a time, and counts those that are damaged."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.tables.text.cells import MAC_ADDRESS
from stillroom.formats.tables.text.clocks import TableClock
from stillroom.formats.tables.text.columns import Column
from stillroom.formats.tables.text.plan import TablePlan
from stillroom.formats.tables.text.reported import read_reported
from stillroom.formats.tables.text.rows import Row, is_message

_BATCH_CHARACTERS = 1 << 20
_BATCH_ROWS = 4096
_LATEST_S = 4.5e9
"""Two such times, in nanoseconds, still differ by less than 64 bits hold."""
_BAD_ROW = "row that is not all numbers, or of another length"
_BAD_FIELD = "row with a garbled time or sender"


@dataclass
class RowBatch:
    """Rows in order. `groups` has the sound ones: for each length, their places and their CSI."""

    groups: list[tuple[NDArray[np.intp], NDArray[Any]]]
    stamps_s: NDArray[np.float64]
    rssi_dbm: NDArray[np.float64]
    senders: Sequence[tuple[str, ...]]
    reported: dict[str, NDArray[np.float64]]


def row_batches(plan: TablePlan, lines: Iterable[str], tally: Tally) -> Iterator[RowBatch]:
    """Of all the file's `whole_lines`."""
    width, places = len(plan.columns), [column.index for column in plan.csi.run.columns]
    start, end = places[0], places[-1] + 1
    is_stretch = places == list(range(start, end))
    pick = itemgetter(slice(start, end)) if is_stretch else itemgetter(*places)
    may_vary = is_stretch and len(places) >= 64 and plan.csi.tones is None
    texts: list[str] = []
    rows: list[Row] = []
    size, is_first = 0, True
    run = range(start, end) if is_stretch and end > start + 1 else range(0)
    for row, text in plan.splitter.cut_rows(lines, run, width):
        if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
            texts.append(text or " ".join(pick(row)))
            rows.append(row)
        elif may_vary and len(row) > width - len(places):
            own_end = len(row) - (width - end)
            texts.append(" ".join(row[start:own_end]))
            rows.append([*row[:start], *[""] * len(places), *row[own_end:]])
        else:
            _skip(row, tally)
            continue
        size += len(texts[-1]) + 8 * width
        if size > _BATCH_CHARACTERS or len(rows) >= _BATCH_ROWS:
            yield _parsed(plan, texts, rows, tally, is_first=is_first)
            texts, rows, size, is_first = [], [], 0, False
    if rows:
        yield _parsed(plan, texts, rows, tally, is_first=is_first)


def _skip(row: Row, tally: Tally) -> None:
    if not (row and is_message(",".join(row))):
        tally.skipped[_BAD_ROW] += 1


def _parsed(
    plan: TablePlan, texts: list[str], rows: list[Row], tally: Tally, *, is_first: bool
) -> RowBatch:
    def cells(column: Column) -> list[str]:
        return [row[column.index].strip() for row in rows]

    def numbers(column: Column | None) -> NDArray[np.float64]:
        return np.array([*map(column.number_in, cells(column))] if column else [np.nan] * len(rows))

    @cache
    def own_s(clock: TableClock) -> NDArray[np.float64]:
        return clock.stamps_s(cells(clock.column))

    # If this called itself, it would be a cycle that holds the rows until garbage is collected.
    def times_s(clock: TableClock) -> NDArray[np.float64]:
        return own_s(clock) + own_s(clock.fraction) if clock.fraction else own_s(clock)

    stamps_s = np.zeros(len(rows))
    if plan.clock and plan.clock.unit:
        stamps, stamps_s = cells(plan.clock.column), times_s(plan.clock).copy()
        if is_first and not plan.splitter.names and _lost_its_start(stamps, stamps_s):
            stamps_s[0] = np.nan
    is_sound = np.abs(stamps_s) < _LATEST_S
    senders = [cells(column) for column in plan.senders]
    for column, own in zip(plan.senders, senders, strict=True):
        if column.is_address:
            is_sound &= [bool(MAC_ADDRESS.fullmatch(cell)) for cell in own]
    declared = numbers(plan.length[0]) * plan.length[1] if plan.length else None
    is_read, groups = np.zeros(len(rows), np.bool_), []
    for places, values in plan.csi.run.parse(texts):
        if values.shape[1] in plan.csi.lengths:
            csi = plan.csi.packets(values)
            # A single stream is stored like an array, whose packets with NaN are dropped later.
            fits = np.isfinite(csi).all(axis=(1, 2)) | (not plan.has_streams)
            fits &= declared is None or declared[places] == values.shape[1]
            is_read[places[fits]] = True
            if (fits := fits & is_sound[places]).any():
                groups.append((places[fits], csi if fits.all() else csi[fits]))
    for place in np.flatnonzero(~is_read):
        _skip([texts[place], *rows[place]], tally)
    if garbled := int((is_read & ~is_sound).sum()):
        tally.skipped[_BAD_FIELD] += garbled
    keys = list(zip(*senders, strict=True)) or [()] * len(rows)
    reported = read_reported(plan.reported, numbers)
    if plan.wall_clock and "wall_clock_s" not in reported:
        wall_s = times_s(plan.wall_clock)
        reported["wall_clock_s"] = np.where(np.abs(wall_s) < _LATEST_S, wall_s, np.nan)
    return RowBatch(groups, stamps_s, numbers(plan.rssi), keys, reported)


def _lost_its_start(stamps: Sequence[str], stamps_s: NDArray[np.float64]) -> bool:
    """Whether a log begins in the middle of its first time stamp."""
    if len(stamps) < 2 or not 0 < abs(stamps_s[1] - stamps_s[0]) > GAP_S:
        return False
    return len(stamps[0].partition(".")[0]) < len(stamps[1].partition(".")[0])
