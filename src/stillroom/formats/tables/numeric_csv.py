"""Plain tables of numbers, one packet per row, as scripts and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import filterfalse, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Stream
from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.array_axes import SUBCARRIER, TIME, axis_roles
from stillroom.formats.tables.array_files import as_stored_array, check_size
from stillroom.formats.tables.arrays import (
    BLOCK_VALUES,
    MAX_PACKET_VALUES,
    TIME_NAMES,
    StoredPackets,
    StoredStream,
    array_stream,
)
from stillroom.text_table import (
    REAL_NUMBER,
    SEPARATORS,
    find_row,
    is_blank,
    plain_numbers,
    plain_title,
    split_rows,
    text_lines,
)

FEWEST_COLUMNS = 6
"""A narrower table is something else."""
_SAMPLE_LINES = 200
_TIME_UNITS = dict.fromkeys(TIME_NAMES, 1.0) | {
    f"{name}_{unit}": scale
    for name in ("time", "timestamp", "t")
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
}
_NOT_CSI = {"", "index", "unnamed_0", "id", "seq", "label", "channel", "simulated"}
_OUR_COLUMN = re.compile(r"link_?(\d+)_?tone_?(-?\d+)(_re|_im)?")
_NUMBER = re.compile(
    rf"\(?(?:{REAL_NUMBER}(?:{REAL_NUMBER}[ij]|[ij])?|[-+]?nan|[-+]?inf)\)?", re.IGNORECASE
)


@dataclass
class _Table:
    """How the rows are written, and what each column holds."""

    separator: str
    width: int
    header: list[str] | None = None
    csi: list[int] = field(default_factory=list)
    time: int | None = None
    rssi: int | None = None
    is_complex: bool = False

    def cells(self, line: str) -> list[str]:
        cells = next(split_rows([line], self.separator))
        while len(cells) > self.width and not cells[-1].strip():
            cells.pop()
        return cells

    def fits(self, line: str) -> bool:
        if (
            self.separator != " "
            and '"' not in line
            and line.count(self.separator) + 1 == self.width
        ):
            return True
        try:
            return line.count('"') % 2 == 0 and len(self.cells(line)) == self.width
        except csv.Error:
            return False

    def normalised(self, line: str) -> str:
        line = line.replace("i", "j") if self.is_complex else line
        return plain_numbers(line, decimal_comma=self.separator != ",")


def _numbers_in(cells: list[str]) -> list[str]:
    return [cell for cell in cells if _NUMBER.fullmatch(plain_numbers(cell.strip()))]


def _is_packet(cells: list[str]) -> bool:
    return len(_numbers_in(cells)) >= max(FEWEST_COLUMNS, sum(map(bool, cells)) / 2)


def csv_stream(
    head: bytes, chunks: Iterable[bytes], options: ReadOptions, tally: Tally
) -> StoredStream | None:
    """None unless `head`, with which `chunks` begin, shows a table of numbers."""
    sample = list(_lines([head]))
    try:
        table, first_row = _recognise(sample[:_SAMPLE_LINES])
    except csv.Error:
        return None
    if table is None or len(table.csi) < FEWEST_COLUMNS:
        return None
    packets = _packets(table, islice(_lines(chunks), first_row, None), tally)
    if table.header is None:
        _refuse_unnamed_index(table, sample[first_row:])
    if axes := options.get("axes"):
        rows_are_packets = axis_roles(axes) == [TIME, SUBCARRIER]
    else:
        rows_are_packets = bool(table.header) or len(sample) - first_row > table.width
    return _row_by_row(table, packets) if rows_are_packets else _as_array(table, packets, options)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    try:
        yield from filterfalse(is_blank, text_lines(chunks, errors="replace"))
    except csv.Error as error:
        raise CaptureError(str(error)) from error


def _recognise(lines: list[str]) -> tuple[_Table | None, int]:
    """The table that most of the lines fit, and the line of its first packet."""
    if not lines:
        return None, 0
    typical = lines[(len(lines) - 1) * 2 // 3 + (len(lines) == 2)]
    # With brackets it is a logger's table, whose other numbers are not the CSI.
    if "[" in typical or not (found := find_row([typical], _is_packet, SEPARATORS + " ")):
        return None, 0
    table = _Table(found[0], 0)
    table.width = Counter(len(table.cells(line)) for line in lines[::-1]).most_common(1)[0][0]
    whole = [line for line in lines if len(table.cells(line)) == table.width]
    typical = max(whole[::-1] or [typical], key=lambda line: len(_numbers_in(table.cells(line))))
    for number, line in enumerate(lines):
        cells = table.cells(line.removeprefix("#"))
        names = [plain_title(cell, signed=True) for cell in cells]
        numbers = [plain_numbers(cell) for cell in _numbers_in(cells)]
        is_header = 2 * len(numbers) < len(cells) or not _TIME_UNITS.keys().isdisjoint(names)
        if not is_header and (table.header or not _counts_up(numbers)):
            _assign_columns(table, typical)
            return table, number
        # Of titles, names and units, the names differ most from each other.
        if len(names) >= table.width and len(set(names)) > len(set(table.header or [])):
            table.header = names[: table.width]
    return None, 0


def _counts_up(cells: list[str]) -> bool:
    """A header of column or tone numbers, as a data frame writes."""
    try:
        steps = np.diff([int(cell) for cell in cells])
    except ValueError:
        return False
    return len(steps) > 0 and bool(((steps > 0) & (steps <= 4)).all())


def _assign_columns(table: _Table, row: str) -> None:
    cells = table.cells(table.normalised(row))[: table.width]
    columns = [i for i, cell in enumerate(cells) if _NUMBER.fullmatch(cell.strip())]
    if names := table.header:
        table.time = next((i for i, name in enumerate(names) if name in _TIME_UNITS), None)
        table.rssi = next((i for i in columns if names[i] in ("rssi", "rssi_dbm")), None)
        columns = [i for i in columns if i not in (table.time, table.rssi)]
        columns = [i for i in columns if names[i] not in _NOT_CSI]
        # Columns of CSI are numbered, so one whose name has no digit holds something else.
        numbered = [i for i in columns if re.search(r"\d", names[i])]
        columns = numbered if 2 * len(numbered) > len(columns) else columns
    table.csi = columns
    table.is_complex = any(cells[i].strip(" )").endswith(("i", "j")) for i in columns)


def _refuse_unnamed_index(table: _Table, lines: list[str]) -> None:
    rows = _parse(table, [line for line in lines[:_SAMPLE_LINES] if table.fits(line)])
    rising = (np.diff(rows[:, :2].real, axis=0) > 0).all(axis=0).tolist()
    if len(rows) >= 10 and rising == [True, False]:
        raise CaptureError(
            "its first column only rises; add a header row that names it time_s or index"
        )


def _packets(table: _Table, lines: Iterator[str], tally: Tally) -> Iterator[StoredPackets]:
    while batch := list(islice(lines, BLOCK_VALUES // table.width + 1)):
        rows = _parse(table, [line for line in batch if table.fits(line)])
        if len(rows) < len(batch):
            tally.skipped["row that is not all numbers, or of another length"] += len(batch) - len(
                rows
            )
        if len(rows):
            stamps = None if table.time is None else rows[:, len(table.csi)].real
            yield (
                rows[:, : len(table.csi)],
                stamps,
                None if table.rssi is None else rows[:, -1].real,
            )


def _parse(table: _Table, lines: list[str]) -> NDArray[Any]:
    """The CSI, time and RSSI of the lines that are sound, found by halving those that are not."""
    converters: dict[Any, Callable[[str], float]] = {}
    if table.header and table.time is not None:
        converters[table.time] = partial(_seconds, unit_s=_TIME_UNITS[table.header[table.time]])
    if table.rssi is not None:
        converters[table.rssi] = lambda cell: float(cell.strip() or "nan")
    columns = [*table.csi, *converters]
    if not lines:
        return np.empty((0, len(columns)))
    try:
        rows: NDArray[Any] = np.loadtxt(
            map(table.normalised, lines),
            complex if table.is_complex else float,
            comments=None,
            delimiter=table.separator.strip(" ") or None,
            converters=converters,
            usecols=columns,
            ndmin=2,
            encoding=None,
            quotechar='"',
        )
    except ValueError:
        half = len(lines) // 2
        rows = np.concatenate(
            [_parse(table, lines[:half]), _parse(table, lines[half:] if half else [])]
        )
    return rows


def _seconds(cell: str, unit_s: float) -> float:
    try:
        return float(cell) * unit_s
    except ValueError:
        moment = datetime.fromisoformat(cell.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _row_by_row(table: _Table, packets: Iterator[StoredPackets]) -> StoredStream:
    header = table.header or []
    names = [header[i] if header else "" for i in table.csi]
    links, subcarriers, in_pairs = 1, np.arange(len(names)), False
    ours = [found for name in names if (found := _OUR_COLUMN.fullmatch(name))]
    order = list(range(len(names)))
    if len(ours) == len(names):
        keys = [(int(found[1]), int(found[2]), found[3] == "_im") for found in ours]
        order.sort(key=keys.__getitem__)
        links, in_pairs = len({key[0] for key in keys}), any(key[2] for key in keys)
        subcarriers = np.array(sorted({key[1] for key in keys}))
        if not len(keys) == len(set(keys)) == links * len(subcarriers) * (1 + in_pairs):
            raise CaptureError(
                "lacks the columns of some links or tones, or repeats some;"
                " check that the header has kept its minus signs"
            )
    elif all(re.fullmatch(r"-?\d{1,4}", name) for name in names) and len(set(names)) == len(names):
        subcarriers = np.array(names, np.int64)
    if len(names) > 2 * MAX_PACKET_VALUES:
        raise CaptureError(f"a packet of {len(names)} values is past the limit")

    def shaped() -> Iterator[StoredPackets]:
        for values, stamps, rssi_dbm in packets:
            csi = values.take(order, 1).view(np.complex128) if in_pairs else values.take(order, 1)
            yield csi.reshape(len(csi), links, -1), stamps, rssi_dbm

    stream = Stream(simulated="simulated" in header)
    time_name = None if table.time is None else header[table.time]
    return StoredStream(stream, subcarriers, shaped(), time_name=time_name, declared=None)


def _as_array(
    table: _Table, packets: Iterator[StoredPackets], options: ReadOptions
) -> StoredStream:
    """Nothing says that rows are packets, so the table is treated like any other array."""
    parts, size_bytes = [], 0
    for values, _, _ in packets:
        parts.append(values.astype(np.complex64 if table.is_complex else np.float32))
        size_bytes += parts[-1].nbytes
        check_size("the table", size_bytes, size_bytes)
    array = np.concatenate(parts) if parts else np.empty((0, len(table.csi)))
    return array_stream({"table": as_stored_array(array)}, options)
