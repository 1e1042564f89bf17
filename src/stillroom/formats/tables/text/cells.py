"""What a cell holds: a number, a list of numbers, a moment or an address."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stillroom.text_table import REAL_NUMBER, plain_numbers

_SHORTEST_LIST = 10
"""A cell with fewer numbers is a date, a position or the like."""
_LONGEST_NUMBER = 80
MAC_ADDRESS = re.compile(r"[0-9a-f]{2}([:-])(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)(?:[.,:](\d+))?(?![\d:])")

_NUMBER = re.compile(
    rf"\(?(?:{REAL_NUMBER}(?: ?(?=[-+])[-+] ?{REAL_NUMBER}[ij]|[ij])?|[-+]?nan|[-+]?inf)\)?",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(
    r"[1-9]\d{0,2}([,. '])\d{3}(?:(?:\1\d{3}){1,5}(?:(?!\1)[.,]\d+)?|(?!\1)[.,]\d+|(?<=[ ']\d{3}))"
)
"""A time stamp that a spreadsheet has grouped, unless its one mark may be the decimal one."""
_PUNCTUATION = bytes.maketrans(b"[](){},;:|\"'\t", b" " * 13)
_NUMPY_TYPE = re.compile(r"np\.\w+")
_IMAGINARY = re.compile(r"[\d.][ij]\b")
_SPACED_IMAGINARY = re.compile(r" *+([-+]) *+(?=[\d.]++(?:[eE][-+]?\d+)?[ij])")
_DECIMAL_COMMAS = re.compile(r"\[?\s*(?:-?\d+(?:,\d+)?(?:\s+|\]?$))+")
_BYTES = {
    "hex": re.compile(r"(?=.*[a-fA-F])(?:[0-9a-fA-F]{2} ?){100,}"),
    "base64": re.compile(r"(?=.*[a-zA-Z])[A-Za-z0-9+/]{130,}={0,2}"),
}
_MINUTES = re.compile(r"\d\d:\d\d[.,]\d+")
"""What a spreadsheet leaves of a time."""
_COMPACT_DATE = re.compile(r"(\d{4}-?\d\d-?\d\d)[ T_-](\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[._-](\d+))?")


def is_number(cell: str) -> bool:
    """Real or complex, with either decimal mark."""
    cell = cell.strip()
    if len(cell) > _LONGEST_NUMBER:
        return False
    return bool(_NUMBER.fullmatch(plain_numbers(cell)) or _THOUSANDS.fullmatch(cell))


def real_number(cell: str) -> float:
    """NaN if the cell holds none."""
    try:
        return float(plain_numbers(cell))
    except ValueError:
        return np.nan


def thousands_mark(cells: Sequence[str]) -> str:
    """What groups the digits of a column's numbers; empty if none of them shows that."""
    return next((found[1] for cell in cells if (found := _THOUSANDS.fullmatch(cell.strip()))), "")


def moment_s(cell: str) -> float:
    """Unix time for an ISO date, else the seconds since midnight; NaN if it is neither.

    >>> moment_s("1970-01-02 00:00:01.5"), moment_s("[01:00:00,25]"), moment_s("1/2/24 1:00:00 PM")
    (86401.5, 3600.25, 46800.0)
    """
    cell = cell.strip(" []").replace("/", "-")
    if ":" not in cell and (found := _COMPACT_DATE.fullmatch(cell)):
        cell = "{}T{}:{}:{}.{}".format(*found.groups("0"))
    if ":" not in cell:
        return np.nan
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    cell = f"0:{cell}" if _MINUTES.fullmatch(cell) else cell
    if not (found := _TIME_OF_DAY.search(cell)):
        return np.nan
    hours, minutes, seconds, fraction = found.groups("0")
    half = cell[found.end() :].strip().lower()
    hour = int(hours) % 12 + 12 * (half == "pm") if half in ("am", "pm") else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(f"{seconds}.{fraction}")


@dataclass(frozen=True)
class Spelling:
    """How the numbers of a list are written."""

    kind: Literal["real", "complex", "hex", "base64"] = "real"
    decimal_comma: bool = False

    @classmethod
    def of(cls, text: str, *, decimal_comma: bool) -> "Spelling":
        """Of the numbers in `text`."""
        if not decimal_comma and _BYTES["hex"].fullmatch(text):
            return cls("hex")
        if _BYTES["base64"].fullmatch(text):
            return cls("base64")
        return cls("complex" if _IMAGINARY.search(text) else "real", decimal_comma)

    @classmethod
    def of_list(cls, cell: str) -> "Spelling | None":
        """None unless the cell holds a list of numbers."""
        if len(cell) < 2 * _SHORTEST_LIST - 1:
            return None
        spelling = cls.of(cell, decimal_comma=_has_decimal_commas(cell))
        words = spelling.plain(cell).split()
        return (
            spelling if len(words) >= _SHORTEST_LIST and all(map(is_number, words[:64])) else None
        )

    def plain(self, text: str) -> str:
        """The numbers as Python spells them, with spaces between them."""
        if self.kind in _BYTES:
            try:
                data = bytes.fromhex(text) if self.kind == "hex" else base64.b64decode(text)
            except ValueError:
                return "?"
            return " ".join(map(str, memoryview(data).cast("b")))
        text = plain_numbers(text, decimal_comma=self.decimal_comma)
        text = _NUMPY_TYPE.sub("", text) if "p" in text else text
        text = text.encode(errors="replace").translate(_PUNCTUATION).decode()
        if self.kind == "complex":
            text = _joined_complex(text).replace("i", "j").replace("jnf", "inf")
        return text.strip()

    def parse(self, texts: Sequence[str]) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """For each length, which texts have it, and their numbers. Unsound texts are left out."""
        plain = np.array([self.plain(text) for text in texts], object)
        if len(plain) and plain.all():
            with suppress(ValueError):  # Usually all are sound, and of one length.
                numbers = self._numbers(plain.tolist())
                yield np.arange(len(plain)), numbers
                return
        by_length = defaultdict(list)
        for row, text in enumerate(plain):
            if text:
                by_length[len(text.split()) if "  " in text else text.count(" ") + 1].append(row)
        for rows in by_length.values():
            parts = list(self._sound(plain, np.array(rows)))
            for length in {values.shape[1] for _, values in parts}:
                kept, values = zip(*(p for p in parts if p[1].shape[1] == length), strict=True)
                yield np.concatenate(kept), np.concatenate(values)

    def _sound(
        self, plain: NDArray[Any], rows: NDArray[np.intp]
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """Found by halving the rows that are not."""
        try:
            yield rows, self._numbers(plain[rows].tolist())
        except ValueError:
            for half in np.array_split(rows, 2) if len(rows) > 1 else ():
                yield from self._sound(plain, half)

    def _numbers(self, texts: list[str]) -> NDArray[Any]:
        kind = complex if self.kind == "complex" else float
        is_whole = _is_whole(texts[0]) and _is_whole("".join(texts))  # much quicker to read
        numbers = np.loadtxt(texts, np.int64 if is_whole else kind, comments=None, ndmin=2)
        return numbers.astype(kind, copy=False)


def _is_whole(text: str) -> bool:
    return not text.encode().translate(None, b"0123456789 -")


def _has_decimal_commas(cell: str) -> bool:
    return "," in cell and " " in cell and bool(_DECIMAL_COMMAS.fullmatch(cell))


def _joined_complex(text: str) -> str:
    """`1 + 2j` and numpy's `1. +2.j` as one word; a lone `-2j` stays a number of its own."""
    if " +" not in text and "- " not in text and ". " not in text:
        return text
    return _SPACED_IMAGINARY.sub(r"\1", " ".join(text.split()))


def nesting_of(cell: str) -> tuple[int, ...]:
    """The sizes of a list's levels, without the innermost.

    >>> nesting_of("[1, 2]"), nesting_of("[[(1, 2), (3, 4), (5, 6)], [(7, 8), (9, 0), (1, 2)]]")
    ((), (2, 3))
    """
    if _IMAGINARY.search(cell) or "np." in cell:
        cell = cell.replace("(", "").replace(")", "")
    opened: dict[int, int] = defaultdict(int)
    depth = 0
    for bracket in re.findall(r"[][()]", cell):
        depth += 1 if bracket in "[(" else -1
        opened[depth] += bracket in "[("
    counts = [1, *(count for _, count in sorted(opened.items()) if count)]
    sizes = (inner // outer for outer, inner in zip(counts, counts[1:], strict=False))  # noqa: RUF007
    return tuple(size for size in sizes if size > 1)
