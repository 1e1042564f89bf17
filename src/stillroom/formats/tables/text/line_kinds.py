"""Logs that print a packet several times: its raw values, its amplitudes and its phases."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from stillroom.errors import CaptureError
from stillroom.formats.tables.names import part_named, words_of
from stillroom.formats.tables.text.rows import MANY_NUMBERS

_RAW = "raw"
_SAMPLE_LINES = 200


def find_line_kind(lines: Sequence[str]) -> str | None:
    """The one kind of line to read, if several take turns."""
    kinds = [kind for line in lines[:_SAMPLE_LINES] if (kind := _kind_of(line))]
    usual = {kind for kind, count in Counter(kinds).items() if 6 * count > len(kinds)}
    if len(usual) < 2 or 2 * sum(a != b for a, b in pairwise(kinds)) < len(kinds):
        return None
    if best := next((kind for kind in (_RAW, "amplitude", "db", "power") if kind in usual), None):
        return best
    raise CaptureError(
        f"has its {' and '.join(sorted(usual))} parts on separate lines; save them on one"
    )


def lines_of_kind(lines: Iterable[str], kind: str | None) -> Iterator[str]:
    """Without those of other kinds."""
    return (line for line in lines if _kind_of(line) in (kind, None)) if kind else iter(lines)


def _kind_of(line: str) -> str | None:
    """By the words before its values; None if it has no values."""
    values = MANY_NUMBERS.search(line[:400])
    return values and (part_named(words_of(line[: values.start()])) or _RAW)
