"""A JSON document that holds a table column by column, as a dict of lists or a data frame does."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from stillroom.formats.tables.names import is_time_name, words_of
from stillroom.formats.tables.text.runs import FEWEST_TONES, TONE_NAME

_CHUNK_ROWS = 256
"""More than a table is judged by."""
_ANOTHER_OBJECT = re.compile(rb"[\[}\n],?[ \t]*+\{")


def is_json_document(head: bytes) -> bool:
    """Whether a file begins an object that holds no list of objects, and that no other follows."""
    start = head.lstrip(b"\xef\xbb\xbf \t\r\n")
    return start.startswith(b"{") and not _ANOTHER_OBJECT.search(start)


def as_json_lines(document: bytes) -> Iterator[bytes] | None:
    """Chunks of lines with an object for each row; None if the document is no such table."""
    try:
        found = json.loads(document)
    except (ValueError, RecursionError):
        return None
    if not isinstance(found, dict):
        return None
    lists = {name: own for name, value in found.items() if (own := _column(value))}
    if {"columns", "data"} <= set(lists) and all(isinstance(row, list) for row in lists["data"]):
        names = list(map(str, lists["columns"]))
        return _chunks(dict(zip(names, row, strict=False)) for row in lists["data"])
    nested = [own for own in lists.values() if isinstance(own[0], list | str)]
    count = max(map(len, nested or lists.values()), default=0)
    columns = {name: own for name, own in lists.items() if len(own) == count}
    is_timed = any(map(is_time_name, columns))
    # Without a clock, the lists may be one packet's links or tones.
    width = max((len(own[0]) for own in nested), default=len(columns))
    is_long = count > width >= FEWEST_TONES
    if not (is_timed or is_long):
        return None
    tones = {
        name: own
        for name, own in lists.items()
        if name not in columns and TONE_NAME.fullmatch(" ".join(words_of(name)))
    }
    return _chunks(
        dict(zip(columns, row, strict=True)) | tones for row in zip(*columns.values(), strict=True)
    )


def _column(value: Any) -> list[Any]:
    """A data frame keys each value by its row's number."""
    if isinstance(value, dict) and all(map(str.isdecimal, value)):
        return list(value.values())
    return value if isinstance(value, list) else []


def _chunks(rows: Iterator[dict[str, Any]]) -> Iterator[bytes]:
    while chunk := "".join(json.dumps(row) + "\n" for row in islice(rows, _CHUNK_ROWS)):
        yield chunk.encode()
