"""Columns that mean a span by another name. Taken for groups, they would label whole files."""

import re
from collections.abc import Mapping, Sequence

from stillroom.errors import LabelError

_EDGES = {"start_s": "start|begin|onset|from", "end_s": "end|stop|finish|offset|to|until"}
_TIME = "(?:t|ts|time|timestamp|stamp|clock|date|at|ed|ning|span|segment|event|label|activity)"
_UNIT = (
    "(?:[mμun]?s|[mμun]?secs?|(?:milli|micro)?seconds?|millis|min|mins|minutes|unix|utc|epoch"
    "|(?:frame|packet|pkt|sample|row|line)s?|index|idx|number)"
)
_WORDS = f"(?:{_TIME}|{_UNIT}){{0,3}}"
_IN_ANY_UNIT = {name: re.compile(f"{_WORDS}(?:{edge}){_WORDS}") for name, edge in _EDGES.items()}
_IN_SECONDS = {
    name: re.compile(f"(?:{_TIME}_?)?(?:{edge})(?:_?{_TIME})?(?:_s|_?secs?|_?seconds?)")
    for name, edge in _EDGES.items()
}
_LENGTH = re.compile(f"(?:duration|dur|length|len){_WORDS}")
_LIKE_A_TIME = re.compile(r"[-+.,]?\d")


def edge_in_seconds(title: str) -> str | None:
    """`start_s` or `end_s`, if a plain title means that and says that it is in seconds.

    >>> edge_in_seconds("stop_time_sec"), edge_in_seconds("stop_time")
    ('end_s', None)
    """
    return next((name for name, alike in _IN_SECONDS.items() if alike.fullmatch(title)), None)


def check_no_span_is_ignored(
    file: str, header: Sequence[str], groups: Sequence[str], rows: Mapping[int, Mapping[str, str]]
) -> None:
    """Refuse `groups` that hold times and either are named like a span or are used like one."""
    timed = [n for n in groups if any(_LIKE_A_TIME.match(row.get(n, "")) for row in rows.values())]
    for name in timed:
        title = name.replace("_", "")
        meant = next((edge for edge, alike in _IN_ANY_UNIT.items() if alike.fullmatch(title)), None)
        if _LENGTH.fullmatch(title) and "start_s" in header:
            meant = "end_s"
        if meant and meant not in header:
            raise LabelError(
                f"{file}: the column {name} would not select a span; give {meant}, in seconds "
                "from the recording's first packet, or rename the column if it is a group"
            )
    if set(_EDGES) & set(header):
        return
    firsts: dict[str, Mapping[str, str]] = {}
    for number, row in rows.items():
        first = firsts.setdefault(row["path"], row)
        differing = [name for name in timed if row.get(name) != first.get(name)]
        if len(differing) + (row["label"] != first["label"]) > 1:
            raise LabelError(
                f"{file}: row {number}: all of {row['path']} is labelled again, with another "
                f"{' and '.join(differing)}; spans need the columns start_s and end_s, in seconds"
            )
