"""Label files: CSV tables that say what happened in which span of which recording."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from pathlib import Path, PureWindowsPath
from typing import Any

from stillroom.errors import LabelError, StoreError
from stillroom.files import checked_path, write_atomically
from stillroom.labels.patterns import is_pattern, matching_files
from stillroom.labels.spans import check_no_span_is_ignored, edge_in_seconds
from stillroom.text_table import (
    REAL_NUMBER,
    find_row,
    plain_numbers,
    plain_title,
    split_rows,
    text_lines,
)

MOTION_LABEL = "motion"
QUIET_LABELS = ("empty", "resting", "still")
BREATHING_COLUMN = "per_min"
MAX_FILE_BYTES = 64 * 2**20

_NUMBER_COLUMNS = ("start_s", "end_s", "x_m", "y_m")
_MAX_LINES_ABOVE_HEADER = 100
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(REAL_NUMBER)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(r"(?<=\d)[\s'](?=\d{3}\b)|(?<=\d)[.,](?=\d{3}(?:[.,]\d{3})*[.,]\d+$)")


@dataclass(frozen=True, kw_only=True)
class Label:
    """One row of a label file."""

    path: Path
    """The recording."""
    label: str
    """What happened, or where."""
    start_s: float | None = None
    """On the recording's clock; None is its beginning."""
    end_s: float | None = None
    """Not included in the span; None is the recording's end."""
    x_m: float | None = None
    y_m: float | None = None
    """With `x_m`, the place in metres from any origin."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Every other column, under its name as `column_name` spells it."""
    row: int = field(default=0, compare=False)
    """As a spreadsheet counts rows."""
    file: str = field(default="labels", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", checked_path(self.path))
        check_cells(self, self.where)

    @property
    def where(self) -> str:
        """The file and row, to begin a message with."""
        return f"{self.file}: row {self.row}"

    @property
    def motion(self) -> bool:
        """Whether an intrusion detector should fire."""
        return means_motion(self.label, self.where)

    @property
    def breaths_per_min(self) -> float | None:
        """The true breathing rate, from the column `per_min`; None if the row has none."""
        where = f"{self.where}: {BREATHING_COLUMN}"
        cell = self.groups.get(BREATHING_COLUMN, "")
        # Nobody breathes a thousand times a minute, so either mark is a decimal one.
        per_min = _number(cell, "," if "," in cell else ".", where)
        if per_min is not None and per_min <= 0:
            raise LabelError(f"{where} must be above 0; leave it empty where there is no rate")
        return per_min


def check_cells(row: Any, where: str) -> None:
    """Hold a new `Label` or `Example` to what a label file could say, in the file's spelling."""
    if not isinstance(row.label, str) or not isinstance(row.groups, Mapping):
        raise LabelError(f"{where}: the label must be text, and groups a dictionary")
    for name in _NUMBER_COLUMNS:
        value = getattr(row, name, None)
        if value is not None and not (isinstance(value, Real) and not math.isnan(value)):
            raise LabelError(f"{where}: {name} must be a number or None, not {value!r}")
    groups = {column_name(str(k)): "" if v is None else str(v) for k, v in row.groups.items()}
    object.__setattr__(row, "groups", groups)


def with_groups_spelled_alike(rows: Sequence[Any]) -> list[Any]:
    """Labels or examples from anywhere, with `Hall` and `hall` as one group, as in one file.

    As two, each would train the fold that tests the other.
    """
    spellings = {
        name: _spellings(row.groups.get(name, "") for row in rows)
        for name in {name for row in rows for name in row.groups}
    }
    return [
        row if groups == row.groups else replace(row, groups=groups)
        for row in rows
        for groups in [{name: spellings[name][text] for name, text in row.groups.items()}]
    ]


def means_motion(label: str, where: str) -> bool:
    """Whether an intrusion detector should fire on this label; `where` is named in a refusal."""
    if label.casefold() not in (MOTION_LABEL, *QUIET_LABELS):
        raise LabelError(
            f"{where}: the label {label!r} says nothing about intrusion; "
            f"use {MOTION_LABEL}, {', '.join(QUIET_LABELS)}"
        )
    return label.casefold() == MOTION_LABEL


@lru_cache
def column_name(title: str) -> str:
    """The one spelling of a column's title.

    >>> column_name(" Start (s) "), column_name("Stop time, seconds"), column_name("Site")
    ('start_s', 'end_s', 'site')
    """
    name = plain_title(title)
    joined = {known.replace("_", ""): known for known in _NUMBER_COLUMNS}
    return edge_in_seconds(name) or joined.get(name, name)


def spreadsheet_safe(text: str) -> str:
    """A CSV cell that a spreadsheet shows as text and never runs as a formula.

    >>> spreadsheet_safe("=1+1"), spreadsheet_safe("-1.5"), spreadsheet_safe("hall")
    ("'=1+1", '-1.5', 'hall')
    """
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def read_labels(path: str | os.PathLike[str]) -> list[Label]:
    """Read a label file as a spreadsheet in any locale saves it. Recordings are not opened.

    The columns are `path` (absolute, or relative to the file) and `label`; optionally `start_s`
    and `end_s`, `x_m` and `y_m`; any other is a group. `LabelError` names a row that is wrong.
    A row with a breathing rate under `per_min` needs no label, and is then `still`.

    A pattern such as `{subject}/{label}_*.dat` gives a row for each file that fits, with a column
    for each field. `{trial:d}` takes only digits; `*`, `?` and `**/` are as in a shell.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "labels.csv")
    ...     _ = path.write_text("Path;Label;End (s);Site\\nwalk.dat;motion;12,5;hall")
    ...     [label] = read_labels(path)
    >>> label.path.name, label.label, label.end_s, label.groups
    ('walk.dat', 'motion', 12.5, {'site': 'hall'})
    """
    table = (_pattern_table if is_pattern(checked_path(path)) else _read_table)(Path(path))
    if not table.rows:
        raise LabelError(f"{path}: there are no rows under the header")
    return _labels(table)


def write_labels(labels: Iterable[Label], path: str | os.PathLike[str]) -> None:
    """Replace the file. Recordings in or under its folder get relative paths."""
    rows = [_cells(label, Path(path).parent) for label in labels]
    _write_table(Path(path), [], ["path", "label"], rows, ",")


def append_labels(labels: Iterable[Label], path: str | os.PathLike[str]) -> None:
    """Add rows, and any new columns, to a file that need not exist yet. The rest stays as is."""
    path = Path(path)
    if not path.exists() or not path.stat().st_size:
        write_labels(labels, path)
        return
    table = _read_table(path)
    rows = [_cells(label, path.parent) for label in labels]
    mark = _decimal_mark(table)
    for row in rows:
        row.update({name: row[name].replace(".", mark) for name in _NUMBER_COLUMNS if name in row})
    _write_table(path, table.records, table.header, rows, table.separator, table.header_index)


@dataclass(frozen=True)
class _Table:
    path: Path
    separator: str
    records: list[list[str]]
    """Every row as it was saved, titles and blank rows included."""
    header_index: int
    header: list[str]
    rows: dict[int, dict[str, str]]
    """The rows that hold something, by row number."""


def _read_table(path: Path) -> _Table:
    lines = _read_lines(path)
    if not (found := find_row(lines[:_MAX_LINES_ABOVE_HEADER], _is_header)):
        raise LabelError(f"{path}: found no header row with the columns path and label")
    separator, header_index = found
    records: list[list[str]] = []
    try:
        records.extend(split_rows(lines, separator, strict=True))
    except csv.Error as error:
        raise LabelError(f"{path}: row {len(records) + 1}: broken quotes ({error})") from error
    header = [column_name(title) for title in records[header_index]]
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise LabelError(f"{path}: row {header_index + 1}: two columns are named {repeated[0]}")
    rows = {}
    for number, record in enumerate(records[header_index + 1 :], header_index + 2):
        cells = [_plain_cell(cell) for cell in record]
        if any(cells[len(header) :]):
            raise LabelError(
                f"{path}: row {number}: more cells than the header has columns; "
                f"put quotes around a cell that holds {separator!r}"
            )
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        repeats_header = column_name(row.get("path", "")) == "path" and _is_header(cells)
        if any(row.values()) and not repeats_header:
            rows[number] = row
    return _Table(path, separator, records, header_index, header, rows)


def _pattern_table(pattern: Path) -> _Table:
    rows = {
        number: {column_name(name): value for name, value in fields.items()}
        | {"path": str(path.absolute())}
        for number, (path, fields) in enumerate(matching_files(pattern).items(), 1)
    }
    if "label" not in rows[1]:
        raise LabelError(f"{pattern}: the pattern needs {{label}} where the names hold the class")
    return _Table(pattern, ",", [], 0, list(rows[1]), rows)


def _read_lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise LabelError(f"{path}: a label file may hold at most {MAX_FILE_BYTES >> 20} MiB")
        return list(text_lines([data]))
    except OSError as error:
        raise LabelError(f"{path}: {error.strerror}") from error
    except csv.Error as error:
        raise LabelError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{path}: line {line} is not UTF-8 text; save it as CSV UTF-8") from error


def _is_header(cells: list[str]) -> bool:
    names = set(map(column_name, cells))
    return "path" in names and not names.isdisjoint(("label", BREATHING_COLUMN))


def _plain_cell(cell: str) -> str:
    cell = cell.rstrip("\0").strip()  # Fixed-width exports pad with NUL.
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _labels(table: _Table) -> list[Label]:
    if BREATHING_COLUMN in table.header:
        _label_rates_as_still(table)
    mark = _decimal_mark(table)
    group_names = [n for n in table.header if n and n not in ("path", "label", *_NUMBER_COLUMNS)]
    spellings = {
        name: _spellings(row.get(name, "") for row in table.rows.values())
        for name in ("label", *group_names)
    }
    labels = []
    for number, row in table.rows.items():
        where = f"{table.path}: row {number}"
        for name in ("path", "label"):
            if not row.get(name):
                raise LabelError(f"{where}: {name} is empty")
        start_s, end_s, x_m, y_m = (
            _number(row.get(name, ""), mark, f"{where}: {name}") for name in _NUMBER_COLUMNS
        )
        if (start_s or 0) < 0:
            raise LabelError(f"{where}: start_s is negative")
        if end_s is not None and end_s <= (start_s or 0):
            raise LabelError(f"{where}: end_s {end_s:g} is not after start_s {start_s or 0:g}")
        if (x_m is None) != (y_m is None):
            raise LabelError(f"{where}: give both x_m and y_m, or neither")
        labels.append(
            Label(
                path=_recording_path(row["path"], table.path.parent, where),
                label=spellings["label"][row["label"]],
                start_s=start_s,
                end_s=end_s,
                x_m=x_m,
                y_m=y_m,
                groups={name: spellings[name][row.get(name, "")] for name in group_names},
                row=number,
                file=str(table.path),
            )
        )
    check_no_span_is_ignored(str(table.path), table.header, group_names, table.rows)
    return labels


def _label_rates_as_still(table: _Table) -> None:
    for number, row in table.rows.items():
        if row.get("label") or not (path := row.get("path")):
            continue
        where = f"{table.path}: row {number}"
        if not row.get(BREATHING_COLUMN):
            raise LabelError(f"{where}: give a label, or a rate under {BREATHING_COLUMN}")
        # A spreadsheet's row of totals has a number and no label too, in any language.
        file = _recording_path(path, table.path.parent, where)
        if not file.suffix[1:].isalnum() and not os.path.lexists(file):
            raise LabelError(f"{where}: {path!r} is no recording; delete any row of totals")
        row["label"] = "still"


def _spellings(texts: Iterable[str]) -> dict[str, str]:
    """`Walk`, `walk` and `walk.` are one class, which is spelled as the first tidy one is."""
    tidy = {
        text: unicodedata.normalize("NFKC", " ".join(text.split())).removesuffix(".")
        for text in dict.fromkeys(texts)
    }
    chosen: dict[str, str] = {}
    for text in sorted(tidy, key=lambda text: text != tidy[text]):
        chosen.setdefault(tidy[text].casefold(), unicodedata.normalize("NFC", text))
    return {text: chosen[tidy[text].casefold()] for text in tidy}


def _recording_path(text: str, folder: Path, where: str) -> Path:
    if "\0" in text:
        raise LabelError(f"{where}: the path holds a NUL character")
    if os.name != "nt" and not os.path.lexists(folder / text):
        if PureWindowsPath(text).is_absolute():
            raise LabelError(
                f"{where}: {text} is a path on a Windows machine; "
                "give it relative to the label file"
            )
        text = text.replace("\\", "/")
    return (folder / text).absolute()


def _decimal_mark(table: _Table) -> str:
    """What the file's unambiguous numbers use, or else what goes with its separator."""
    cells = [row.get(name, "") for row in table.rows.values() for name in _NUMBER_COLUMNS]
    marks = {
        found[-1]
        for cell in cells
        if not _MAYBE_THOUSANDS.fullmatch(cell) and (found := re.findall("[.,]", cell))
    }
    if len(marks) == 1:
        return str(marks.pop())
    return "," if table.separator == ";" and not any("." in cell for cell in cells) else "."


def _number(cell: str, decimal_mark: str, where: str) -> float | None:
    if not cell:
        return None
    if _MAYBE_THOUSANDS.fullmatch(cell) and decimal_mark not in cell:
        raise LabelError(
            f"{where} {cell!r} could have a decimal mark or a thousands separator; "
            "write every number the same way, with no thousands separator"
        )
    text = plain_numbers(_THOUSANDS.sub("", cell))
    if not _PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise LabelError(f"{where} {cell!r} is not a plain number, such as 12.5")
    return float(text)


def _cells(label: Label, folder: Path) -> dict[str, str]:
    path, folder = label.path.absolute(), folder.absolute()
    numbers = {name: getattr(label, name) for name in _NUMBER_COLUMNS}
    return {
        "path": (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix(),
        "label": label.label,
        **{name: str(float(value)) for name, value in numbers.items() if value is not None},
        **label.groups,
    }


def _write_table(
    path: Path,
    records: Sequence[list[str]],
    header: list[str],
    rows: Sequence[Mapping[str, str]],
    separator: str,
    header_index: int = 0,
) -> None:
    """Write `records` as they are, but for new columns in their header, and `rows` after them."""
    new_columns = list({name: None for row in rows for name in row if name not in header})
    records = list(records or [header])
    records[header_index] = records[header_index] + new_columns
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows(records)
    for row in rows:
        writer.writerow(
            row.get(name, "") if name in _NUMBER_COLUMNS else spreadsheet_safe(row.get(name, ""))
            for name in header + new_columns
        )
    try:
        data = text.getvalue().encode()
    except UnicodeEncodeError as error:
        raise StoreError(f"{path}: a label or file name is not valid text") from error
    with write_atomically(path) as file:
        file.write(data)
