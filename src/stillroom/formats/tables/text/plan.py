"""Works out from a table's first lines how it is to be read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from stillroom.errors import CaptureError
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.names import is_time_name, part_named, words_of
from stillroom.formats.tables.text.cells import is_number, real_number
from stillroom.formats.tables.text.clocks import TableClock, find_clock, find_wall_clock
from stillroom.formats.tables.text.columns import Column, list_columns
from stillroom.formats.tables.text.csi_columns import COUNTED, CSI_WORDS, CsiColumns, find_csi
from stillroom.formats.tables.text.fields import find_length, find_rssi, find_senders
from stillroom.formats.tables.text.reported import find_reported
from stillroom.formats.tables.text.rows import Row, RowSplitter, is_message, splitters, usual_width
from stillroom.formats.tables.text.tone_rows import ToneRows

_SAMPLE_ROWS = 200
_BOOKKEEPERS_SIGN = re.compile(r'[,;\t|]"?(\(\d[\d.]*+\)|\d[\d.]*+-)"?(?=[,;\t|]|$)')


@dataclass(frozen=True, kw_only=True)
class TableReading:
    """How a table was read, in words. Columns without a name are counted from 1."""

    rows: str
    csi: str
    values: str
    """As the option `values` names it, or `complex`."""
    tones: str
    """What told the tone numbers."""
    time: str | None
    time_unit: str | None
    """`s`, `ms`, `us`, `ns` or `date`; None if it is unclear."""
    time_unit_evidence: str | None
    sender: str | None
    rssi: str | None


@dataclass(frozen=True, kw_only=True)
class TablePlan:
    """What each column holds."""

    splitter: RowSplitter
    columns: Sequence[Column]
    csi: CsiColumns
    clock: TableClock | None
    senders: Sequence[Column]
    rssi: Column | None
    reported: dict[str, list[Column]]
    length: tuple[Column, float] | None
    wall_clock: TableClock | None
    line_kind: str | None = None
    """As `find_line_kind` gives it."""

    @property
    def is_simulated(self) -> bool:
        return any(column.words == ["simulated"] for column in self.columns)

    @property
    def is_from_feitcsi(self) -> bool:
        return any(column.words == ["feitcsi"] for column in self.columns)

    @property
    def has_streams(self) -> bool:
        """Whether its rows may differ in sender or in tones."""
        return bool(self.senders) or self.csi.tones is None

    @property
    def is_bare(self) -> bool:
        """Whether it is numbers alone, with nothing to say that its rows are packets."""
        csi = self.csi
        is_told = csi.form.numbers_per_value > 1 or csi.tone_evidence != COUNTED
        is_told = is_told or np.asarray(csi.slots).size < csi.packets(csi.run.numbers[:1]).shape[2]
        is_whole = len(csi.run.columns) == len(self.columns) > 1
        return is_whole and not (self.splitter.names or is_told)

    @property
    def reading(self) -> TableReading:
        return TableReading(
            rows=self.splitter.description
            + f", on the {self.line_kind} lines" * bool(self.line_kind),
            csi=self.csi.title,
            values=str(self.csi.form),
            tones=self.csi.tone_evidence,
            time=str(self.clock.column) if self.clock else None,
            time_unit=self.clock.unit if self.clock else None,
            time_unit_evidence=(self.clock.evidence or None) if self.clock else None,
            sender=" and ".join(map(str, self.senders)) or None,
            rssi=str(self.rssi) if self.rssi else None,
        )


def plan_table(lines: Sequence[str], options: ReadOptions) -> TablePlan | None:
    """None if the `whole_lines` are no table; `CaptureError` if they are one that leaves doubt."""
    _refuse_bookkeepers_signs(lines[:_SAMPLE_ROWS])
    doubts: list[CaptureError] = []
    described: Sequence[Column] = ()
    for splitter in splitters(lines):
        by_tone = ToneRows(splitter)
        for each in (by_tone, splitter) if by_tone.names else (splitter,):
            if not (columns := sample_columns(each, lines)):
                continue
            try:
                if csi := find_csi(columns, options):
                    break
            except CaptureError as doubt:
                # Without its names, a table would only seem to leave no doubt.
                if each.names and sum(bool(column.list_spelling) for column in columns) != 1:
                    raise
                doubts.append(doubt)
            if each.names and sum(column.is_numeric for column in columns) >= 2:
                described = described or columns
        else:
            if described and not doubts and not _has_text_of_numbers(described):
                break
            continue
        if doubts and csi.tones is not None:
            break
        return _completed(each, columns, csi, options)
    if doubts:
        raise doubts[0]
    if described:
        raise CaptureError(
            f"is a table with no list of numbers or run of numbered columns among"
            f" {list_columns(described)}; if some hold CSI, name them with --csi-columns"
        )
    if len(lines) == 1 and len(next(splitters(lines)).names) > 2 and "{" not in lines[0]:
        raise CaptureError("has a header, but no rows")
    return None


def _refuse_bookkeepers_signs(lines: Sequence[str]) -> None:
    found = [each[1] for line in lines if (each := _BOOKKEEPERS_SIGN.search(line))]
    if 3 * len(found) > len(lines):
        raise CaptureError(f"has numbers such as {found[0]}; save them with a leading minus sign")


def _has_text_of_numbers(columns: Sequence[Column]) -> bool:
    """Whether some cell is a whole line of a log, which may be split further."""
    return any(sum(map(str.isdigit, column.some_cells[-1])) > 50 for column in columns)


def sample_columns(splitter: RowSplitter, lines: Sequence[str]) -> list[Column]:
    """With the cells of the first rows that have the usual width; none if few rows have it."""
    rows = (row for row in splitter.rows(lines) if not row or not _is_words(row))
    sample = list(islice(rows, _SAMPLE_ROWS))
    width = usual_width(sample)
    whole = [row for row in sample if len(row) == width]
    if not width or 5 * len(whole) < len(sample):
        return []
    names = _names(splitter.names, whole, width)
    cells = zip(*whole, strict=True)
    return [Column(index, *named) for index, named in enumerate(zip(names, cells, strict=True))]


def _is_words(row: Row) -> bool:
    return (
        is_message(",".join(row)) and sum(map(is_number, row[:12])) < 2 and max(map(len, row)) < 130
    )


def _names(header: Row, rows: Sequence[Row], width: int) -> Row:
    """One for each cell of a row."""
    if len(header) >= width:
        return header[:width]
    if not header:
        return _names_before_values(rows, width)
    missing = width - len(header)
    if missing == 1:  # a data frame's index, or else a last cell that was given no name
        rising = [(np.diff([real_number(row[i]) for row in rows]) > 0).all() for i in (0, 1)]
        has_index = rows[0][-1].strip() and rising[is_time_name(header[0])]
        return ["", *header] if has_index else [*header, ""]
    if header[-1][-1:].isdecimal():  # the rows have more values than the header numbers
        header = list(takewhile(lambda name: not name[-1:].isdecimal(), header))
        missing = width - len(header)
    for place in reversed(range(len(header))):
        words = words_of(header[place])
        is_csi = words and (words[-1] in CSI_WORDS or part_named(words[-1:]))
        if is_csi and not is_time_name(header[place]):
            after = header[place + 1 :] + [""] * (not rows[0][-1].strip())
            return [*header[:place], *[""] * (width - place - len(after)), *after]
    is_header = any(is_time_name(name) or "rssi" in name.lower() for name in header)
    return [*header, *[""] * missing] if is_header else [""] * width


def _names_before_values(rows: Sequence[Row], width: int) -> Row:
    """A firmware may print `rssi=-50`. A word before a run of numbers names none of them."""
    names = [""] * width
    first = [cell.strip() for cell in rows[len(rows) // 2]]
    for place, word in enumerate(first[:-1]):
        is_fixed = word.isidentifier() and 2 * sum(row[place] == word for row in rows) > len(rows)
        is_alone = "csi" not in word.lower() and not any(
            map(is_number, first[place + 2 : place + 3])
        )
        is_field = is_time_name(word) or word.lower() in ("rssi", "len")
        if is_fixed and not names[place] and (is_field or (is_alone and len(word) > 2)):
            names[place + 1] = word
    return names


def _completed(
    splitter: RowSplitter, columns: Sequence[Column], csi: CsiColumns, options: ReadOptions
) -> TablePlan:
    taken = set(csi.run.columns)
    # Columns that are numbered as the CSI is hold something that was made from it.
    others = [c for c in columns if c not in taken and (len(columns) < 64 or not _is_numbered(c))]
    others = others[:64] + others[64:][-64:]
    senders = find_senders(columns, others, options, is_esp32=csi.tones is None)
    keys = list(zip(*(column.cells for column in senders), strict=True))
    return TablePlan(
        splitter=splitter,
        columns=columns,
        csi=csi,
        clock=None if options.get("rate_hz") else find_clock(columns, others, keys, options),
        wall_clock=find_wall_clock(others, keys),
        senders=senders,
        rssi=find_rssi(columns, others, options),
        reported=find_reported(others),
        length=find_length(others, csi.run) if csi.tones is None else None,
    )


def _is_numbered(column: Column) -> bool:
    return bool(column.words and part_named(column.words) and column.words[-1][-1].isdecimal())
