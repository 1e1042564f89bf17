"""Splits lines into rows of cells, and finds the names of the columns."""

import csv
import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np

from stillroom.formats.tables.names import is_time_name, words_of
from stillroom.formats.tables.text.cells import MAC_ADDRESS, Spelling, is_number, moment_s
from stillroom.text_table import (
    MAX_LINE_CHARACTERS,
    SEPARATORS,
    is_blank,
    plain_numbers,
    split_rows,
)

Row = list[str]
"""Empty for a line that is damaged."""

_SAMPLE_LINES = 400
_MOST_FAULTS_IN_A_LINE = 8
_LONGEST_TONE = 200
"""In characters, of an object that describes one tone."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PRINTED_BYTES = re.compile(r"\bb'(?!:)([^']*?)(?:\\r)?(?:\\n)?'")
"""What Python makes of a serial port's line that was not decoded."""
_ROW_AS_LIST = re.compile(r"\[([^][]++\[[^][]++\][^][]*+)\],?")
_BRACKETS = re.compile(r"\[(?:[^][]++|\[(?:[^][]++|\[(?:[^][]++|\[[^][]*+\])*+\])*+\])*+\]")
_SHORTEST_BRACKETS = 21
_HELD = "\x01"
"""Stands in for what is in brackets while a line is split."""
_NAME_END = re.compile(r"=|->|:(?![0-9A-Fa-f])|(?<=[G-Zg-z_)\]]):|(?<=[A-Za-z]{3})[:-]")
_BOOT_LINE = re.compile(r"rst:0x|ets |mode:\w+, clock|[EWIDV] \(\d+\) ")
_MOST_WORDS = 20
_WORD_GAPS = str.maketrans(dict.fromkeys(",;|\"'(){}<>", " "))
MANY_NUMBERS = re.compile(r"(?:\d[\s,;|()-]++(?:np\.\w+\(-?)?(?:[\d.](?=[\d.]))*+){8}")
_SEVERAL_FIELDS = re.compile(r"\d[\s,;|]+-?\d|[=:>]\s*-?\d|[a-z]--\d")


def is_message(text: str) -> bool:
    """Whether text that is no row is words, such as a boot message, and so not damage."""
    start = text[:400]
    is_wordy = 2 * sum(map(str.isalpha, start)) >= sum(map(str.isdigit, start))
    return is_wordy and not MANY_NUMBERS.search(start)


def whole_lines(lines: Iterable[str]) -> Iterator[str]:
    """Without blank lines and colour codes, and with wrapped lists and objects on one line."""
    held: list[str] = []
    open_brackets = size = 0
    for coloured in _with_quotes_closed(lines):
        line = _COLOUR.sub("", coloured) if "\x1b" in coloured else coloured
        line = line.replace("\0", "") if "\0" in line else line
        line = _PRINTED_BYTES.sub(r"\1", line) if "'" in line else line
        if not line.isascii():
            line = plain_numbers(unicodedata.normalize("NFKC", line), decimal_comma=False)
        if is_blank(line):
            continue
        if held and not (line[0] in " \t]}" and size < MAX_LINE_CHARACTERS):
            yield "".join(held)
            held, open_brackets, size = [], 0, 0
        if not (held or "[" in line or "{" in line):
            yield line
            continue
        for opening, closing in ("[]", "{}"):
            if held or opening in line:
                open_brackets += line.count(opening) - line.count(closing)
        # Where every line is indented, the next one does not go on with a line that was cut.
        if open_brackets > 0 and (held or line[0] not in " \t" or line.strip() == "{"):
            held.append(line)
            size += len(line)
            continue
        yield "".join([*held, line])
        held, open_brackets, size = [], 0, 0
    if held:
        yield "".join(held)


def _with_quotes_closed(lines: Iterable[str]) -> Iterator[str]:
    """A serial port's line that went into a cell with its ending leaves the quote to the next."""
    opened = ""
    for line in lines:
        if opened and not line:
            continue
        is_open = '"' in line and line.count('"') % 2
        if opened and is_open and line[:2].rstrip(SEPARATORS) == '"':
            line, is_open = opened + line, False
        elif opened:
            yield opened
        opened = line if is_open else ""
        if not is_open:
            yield line
    yield opened


class RowSplitter(ABC):
    """One way to split a table's lines."""

    description: str
    names: Row
    """Empty if there is no header. There may be fewer than there are cells."""

    @abstractmethod
    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Of all the file's `whole_lines`."""

    def cut_rows(self, lines: Iterable[str], run: range, width: int) -> Iterator[tuple[Row, str]]:
        """`rows`, each with its cells in `run` as one text with spaces, if they need no splitting.

        Those cells are then blank in the row. Without that text, it is as `rows` gives it.
        """
        return zip(self.rows(lines), repeat(""))


class Delimited(RowSplitter):
    """Cells between separators. What stands in quotes or brackets is one cell."""

    def __init__(self, separator: str, lines: Sequence[str]) -> None:
        self._separator = separator
        name = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
        self.description = f"cells between {name.get(separator, 'spaces or punctuation')}"
        self.names, self._header, self._first_line = [], "", 0
        if separator:
            self._find_header(lines)

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        return (row for row, _ in self.cut_rows(lines, range(0), 0))

    def cut_rows(self, lines: Iterable[str], run: range, width: int) -> Iterator[tuple[Row, str]]:
        mark, before, after = self._separator, run.start, width - run.stop
        may_cut, blanks = run and mark.strip(" "), [""] * len(run)
        spaced = bytes.maketrans(mark.encode(), b" " * len(mark))  # quicker than `str.replace`
        for line in islice(lines, self._first_line, None):
            if line == self._header:
                continue
            is_plain = may_cut and '"' not in line and "[" not in line and "]" not in line
            if is_plain and line.count(mark) == width - 1:
                row = line.split(mark, before)
                text, *rest = row.pop().rsplit(mark, after)
                yield [*row, *blanks, *rest], text.encode().translate(spaced).decode()
            elif (row := self.cells(line)) or not is_message(line):
                yield row, ""

    def cells(self, line: str) -> Row:
        """Empty if a quote or a bracket is left open."""
        if '"' in line and line.count('"') % 2:
            return []
        if "[" not in line and "]" not in line:
            return self._split(line)
        if line.count("[") != line.count("]") or _HELD in line:
            return []
        if found := _ROW_AS_LIST.fullmatch(line.strip()):
            line = found[1] if found[1].partition("[")[0].strip() else line
        held: list[str] = []

        def hold(found: re.Match[str]) -> str:
            if len(found[0]) < _SHORTEST_BRACKETS:
                return found[0]
            held.append(found[0])
            return _HELD if self._separator else f" {_HELD} "

        cells = self._split(_BRACKETS.sub(hold, line))
        lists = iter(held)
        for index, cell in enumerate(cells):
            if _HELD in cell:
                first, *rest = cell.split(_HELD)
                cells[index] = first + "".join(next(lists) + after for after in rest)
        return cells

    def _split(self, line: str) -> Row:
        if self._separator and self._separator != " " and '"' not in line:
            return line.split(self._separator)
        if not self._separator:
            return _NAME_END.sub(" ", line).translate(_WORD_GAPS).split()
        try:
            if self._separator == " " and '"' in line:
                return next(csv.reader([line.strip()], delimiter=" ", skipinitialspace=True))
            return next(split_rows([line], self._separator))
        except csv.Error:
            return []

    def _is_chatter(self, cells: Row) -> bool:
        """Whether a board's words, such as `Connecting, please wait`, only look like a header."""
        titles = [cell.strip().lower() for cell in cells[:64]]
        if len(cells) > _MOST_WORDS or "rssi" in titles or any(map(is_time_name, titles)):
            return False
        return self._separator == " " or any(" " in title or ":" in title for title in titles)

    def _find_header(self, lines: Sequence[str]) -> None:
        rows = [self.cells(line.removeprefix("#").lstrip(" ")) for line in lines[:_SAMPLE_LINES]]
        width = usual_width(rows[1:] or rows)
        best = (False, False, 0)
        has_booted = False
        for number, cells in enumerate(rows):
            is_boot_line = bool(_BOOT_LINE.match(lines[number]))
            has_booted |= is_boot_line
            if is_boot_line or (has_booted and self._is_chatter(cells)):
                continue
            if not _is_header(cells, may_be_numbers=not best[0]):
                if len(cells) == width:
                    return
                continue
            filled = len(cells) - next((i for i, c in enumerate(cells[::-1]) if c.strip()), 0)
            is_whole = len(cells) >= width or filled >= width - 1 > 1
            # A shorter one gives a single name to the values at the end of each row.
            if is_whole or (len(cells) > 1 and all(len(words_of(c)) <= 3 for c in cells)):
                # Of titles, names and units, the names differ most from each other.
                merit = (is_whole, any(map(is_time_name, cells[:64])), len(set(cells)))
                if merit > best:
                    best, self._header, self._first_line = merit, lines[number], number + 1
                    self.names = [cell.strip() for cell in cells[:filled]]
                    self.names += [""] * (len(cells) - filled) * is_whole


def usual_width(rows: Iterable[Row]) -> int:
    """The number of cells in the rows that hold most of the text."""
    sizes: Counter[int] = Counter()
    for row in rows:
        sizes[len(row)] += sum(map(len, row))
    return max(sizes, key=sizes.__getitem__, default=0)


def _is_header(cells: Row, *, may_be_numbers: bool) -> bool:
    numbers = [plain_numbers(cell) for cell in cells if is_number(cell)]
    if not cells or any(_is_value(cell.strip()) for cell in cells[:64]):
        return False
    if len(numbers) < 3 or len(cells) < 6:
        return not numbers or (2 * len(numbers) < len(cells) and any(map(is_time_name, cells)))
    if any(map(is_time_name, cells)) or 4 * len(numbers) < len(cells):
        return True
    # Column or tone numbers, as a data frame writes them, perhaps without their minus signs.
    try:
        steps = np.diff([int(cell) for cell in numbers])
    except ValueError:
        return False
    rises = ((steps > 0) & (steps <= 4)).all()
    is_even = len(steps) > 20 and any((abs(steps) != n).sum() <= 3 for n in (1, 2, 4))
    return may_be_numbers and bool(rises or is_even)


def _is_value(cell: str) -> bool:
    return bool(MAC_ADDRESS.fullmatch(cell) or Spelling.of_list(cell) or moment_s(cell) >= 0)


class JsonLines(RowSplitter):
    """An object is a row. Nested keys are joined by dots, and a list is one cell."""

    description = "JSON lines"
    _decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).raw_decode

    def __init__(self, typical: str) -> None:
        cells = max(self._objects(typical), key=lambda each: len(str(each)), default={})
        self.names = list(cells)
        self._main_key = max(cells, key=lambda key: len(cells[key]), default="")

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        for line in lines:
            if "{" not in line and not is_message(line):
                yield []
            for cells in self._objects(line):
                if not cells:
                    yield []
                elif self._main_key in cells:
                    yield [cells.get(name, "") for name in self.names]

    def _objects(self, line: str) -> Iterator[dict[str, str]]:
        """With one that is empty if some of the line cannot be decoded."""
        line = line if '"' in line else line.replace("'", '"')  # as Python prints a dict
        line = line.replace(",]", "]").replace(", ]", "]").replace(",}", "}")  # as a loop prints
        start, faults = line.find("{"), 0
        prefix = line[: max(start, 0)].strip(" \t,;:->[]")
        while start >= 0 and faults < _MOST_FAULTS_IN_A_LINE:
            try:
                found, end = self._decode(line, start)
                for packet in _packets_in(found):
                    cells = {"prefix": prefix} if prefix else {}
                    _flatten(packet, "", cells)
                    yield cells
            except (ValueError, RecursionError):
                faults, end = faults + 1, start + 1
            start = line.find("{", end)
        if faults:
            yield {}


def _packets_in(found: dict[str, Any]) -> list[Any]:
    """An object is one packet, unless it holds a list of them, which share its single values."""
    for value in found.values():
        is_objects = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_objects and len(str(value[0])) > _LONGEST_TONE:
            shared = {key: item for key, item in found.items() if isinstance(item, str)}
            return [shared | packet for packet in value if isinstance(packet, dict)]
    return [found]


def _flatten(value: Any, name: str, cells: dict[str, str]) -> None:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {key: [item.get(key) for item in value] for key in value[0]}
    if isinstance(value, dict):
        for key, item in value.items():
            _flatten(item, f"{name}.{key}" if name else key, cells)
    else:
        cells[name] = _text(value)


def _text(value: Any) -> str:
    if not isinstance(value, list):
        return "nan" if value is None else str(value)
    try:
        return f"[{','.join(value)}]"
    except TypeError:
        return f"[{','.join(map(_text, value))}]"


def splitters(lines: Sequence[str]) -> Iterator[RowSplitter]:
    """The ways in which the first `whole_lines` of a file may be meant, the likeliest first."""
    by_length = sorted(lines[1:] or lines, key=len)
    if not by_length:
        return
    sizes = np.cumsum([len(line) for line in by_length])
    middle = int(sizes.searchsorted(sizes[-1] / 2))
    typical = by_length[max(middle - 2, 0) : middle + 3]
    objects = max(map(JsonLines, typical), key=lambda splitter: len(splitter.names))
    if sum(name != "prefix" for name in objects.names) and "{" in by_length[middle]:
        yield from (objects, Delimited("", lines))  # the second, for a log's line in a string
        return
    outside = _BRACKETS.sub("", by_length[middle])
    separators = [each for each in SEPARATORS + " " if each in outside.strip()] or [","]

    def doubts(splitter: Delimited) -> tuple[int, bool]:
        mixed = min(sum(map(_is_mixed, splitter.cells(line) or ["0 0"])) for line in typical)
        return mixed, not splitter.names

    best = min((Delimited(separator, lines) for separator in separators), key=doubts)
    words = Delimited("", lines)
    yield from (words, best) if all(doubts(best)) else (best, words)


def _is_mixed(cell: str) -> bool:
    """Whether a cell holds several fields, or a field and its name."""
    cell = cell.strip()
    if is_number(cell) or MAC_ADDRESS.fullmatch(cell) or Spelling.of_list(cell):
        return False
    if cell[:1] + cell[-1:] == "{}":
        return False
    if moment_s(cell) >= 0:
        return ">" in cell or len(cell) > 36
    return "[" in cell[1:] or bool(_SEVERAL_FIELDS.search(cell))
