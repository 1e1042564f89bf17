"""A column with its first cells, the words of its name, and the options that name columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.names import words_of
from stillroom.formats.tables.text.cells import (
    MAC_ADDRESS,
    Spelling,
    is_number,
    real_number,
    thousands_mark,
)
from stillroom.text_table import plain_title


@dataclass(eq=False)
class Column:
    """`cells` are those of the table's first rows."""

    index: int
    name: str
    cells: Sequence[str]

    def __str__(self) -> str:
        return self.name or f"column {self.index + 1}"

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @cached_property
    def some_cells(self) -> list[str]:
        """A few, from all over the sample."""
        return [cell.strip() for cell in self.cells[:: len(self.cells) // 9 + 1]]

    @cached_property
    def is_numeric(self) -> bool:
        return 2 * sum(map(is_number, self.some_cells)) >= len(self.some_cells)

    @cached_property
    def is_address(self) -> bool:
        found = sum(bool(MAC_ADDRESS.fullmatch(cell)) for cell in self.some_cells)
        return 2 * found >= len(self.some_cells)

    @cached_property
    def list_spelling(self) -> Spelling | None:
        """None unless its cells hold lists of numbers."""
        found = Counter(filter(None, map(Spelling.of_list, self.some_cells)))
        return found.most_common(1)[0][0] if 2 * found.total() >= len(self.some_cells) else None

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN for a cell that is no real number."""
        return np.array([self.number_in(cell) for cell in self.cells])

    @cached_property
    def _thousands_mark(self) -> str:
        return thousands_mark(self.cells)

    def number_in(self, cell: str) -> float:
        """Where another cell has `1,002,003`, `734,123` is no fraction."""
        return real_number(cell.replace(self._thousands_mark, ""))


def describe_columns(columns: Sequence[Column]) -> str:
    """A few by name, and more by the first and the last."""
    if len(columns) <= 3:
        return " and ".join(map(str, columns))
    return f"{columns[0]} to {columns[-1]}"


def list_columns(columns: Sequence[Column]) -> str:
    """For a message."""
    names = [str(column)[:40] for column in columns]
    return ", ".join(names if len(names) <= 14 else [*names[:11], "...", names[-1]])


def chosen_columns(columns: Sequence[Column], choice: str, flag: str) -> list[Column]:
    """Those that an option names: by name, pattern, `FIRST:LAST` or position from 1."""

    def matches(part: str) -> list[Column]:
        part = part.strip()
        title = plain_title(part, signed=True)
        if found := [c for c in columns if c.name and c.name == part]:
            return found
        if "*" in part or "?" in part:
            return [c for c in columns if fnmatchcase(c.name.casefold(), part.casefold())]
        if ":" in part:
            first, _, last = part.partition(":")
            ends = matches(first) if first else columns[:1], matches(last) if last else columns[-1:]
            return list(columns[ends[0][0].index : ends[1][0].index + 1]) if all(ends) else []
        if found := [c for c in columns if title and plain_title(c.name, signed=True) == title]:
            return found
        return [c for c in columns if str(c.index + 1) == part]

    chosen = []
    for part in [choice] if any(c.name == choice for c in columns) else choice.split(","):
        if not (found := matches(part)):
            raise CaptureError(f"has no column {part!r} for {flag}; it has {list_columns(columns)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def chosen_column(columns: Sequence[Column], choice: str, flag: str) -> Column | None:
    """The one that an option names; None for `none`."""
    if choice.lower() == "none":
        return None
    found = chosen_columns(columns, choice, flag)
    if len(found) > 1:
        raise CaptureError(f"{flag} names several columns: {list_columns(found)}")
    return found[0]
