"""A config's text, changed in place so that its owner's comments and layout stay."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.items import AoT, Item, Table, Whitespace

_DROPPED = "# \0dropped"
"""Marks the heading of a table that goes while its comments stay. TOML cannot hold a NUL."""

_HEADING = re.compile(r"(?m)^(?=[ \t]*\[\[?[ \t]*(\w+)[ \t]*\])")

Values = Mapping[str, Any]
"""None takes a key out."""


class ConfigDocument:
    r"""Comments below a table's last key may be about what follows, so they stay below.

    >>> document = ConfigDocument("[alarm]\nexit_delay_s = 60  # slow lift\n\n# [mqtt]\n")
    >>> document.set("alarm", {"exit_delay_s": 90.0, "entry_delay_s": 20})
    >>> print(document.text(), end="")
    [alarm]
    exit_delay_s = 90  # slow lift
    entry_delay_s = 20
    <BLANKLINE>
    # [mqtt]
    """

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._places = {key: place for place, (key, _) in enumerate(_tables(text))}
        self._root: Any = tomlkit.parse(text.replace("\r\n", "\n").removesuffix("\n") + "\n")

    def text(self) -> str:
        text = re.sub(rf"(?m)^.*{_DROPPED}\n", "", self._in_order(tomlkit.dumps(self._root)))
        return text.lstrip("\n").replace("\n", self._newline)

    def _in_order(self, text: str) -> str:
        """tomlkit gathers the entries of a kind, which parts them from the comments above them."""
        placed, place = [], 0
        for key, table in _tables(text):
            place = self._places.get(key, place)  # A new one stays behind its neighbour.
            placed.append((place, table))
        return "".join(table for _, table in sorted(placed, key=lambda each: each[0]))

    def set(self, name: str, values: Values) -> None:
        """Set keys of the table with this dotted name, which is made if need be."""
        table = self._root
        for key in name.split("."):
            if key not in table:
                if all(value is None for value in values.values()):
                    return
                is_open = table is self._root or isinstance(table, Table)
                table[key] = tomlkit.table() if is_open else tomlkit.inline_table()
            table = table[key]
        _update(table, values)

    def drop(self, name: str) -> None:
        if isinstance(table := self._root.get(name), Table) and not table.is_super_table():
            _empty(table)
        else:
            self._root.pop(name, None)

    def add_entry(self, kind: str, values: Values) -> None:
        if not self._root.get(kind):
            self._root.pop(kind, None)
            self._root[kind] = tomlkit.aot()
        entries = self._root[kind]
        table = tomlkit.table() if isinstance(entries, AoT) else tomlkit.inline_table()
        _update(table, values)
        if isinstance(table, Table) and entries:
            below = _take_end(entries[-1])
            entries[-1].add(tomlkit.nl())
            table.value.body.extend(below)
        entries.append(table)

    def set_entry(self, kind: str, place: int, values: Values) -> None:
        """`place` counts the entries that are left, from 0."""
        _update([each for each in self._root[kind] if each][place], values)

    def drop_entry(self, kind: str, place: int) -> None:
        entries = self._root[kind]
        if isinstance(entries, AoT):
            _empty([each for each in entries if each][place])
        else:
            del entries[place]


def _tables(text: str) -> Iterator[tuple[tuple[str, int], str]]:
    """The text from each heading to the next, under its name and its number among those."""
    parts, seen = ["", *_HEADING.split(text)], Counter[str]()
    for name, table in zip(parts[::2], parts[1::2], strict=True):
        seen[name] += 1
        yield (name, seen[name]), table


def _update(table: Any, values: Values) -> None:
    below = _take_end(table) if isinstance(table, Table) else []
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif key not in table or table[key] != value:
            table[key] = _plain(value)
    if below:
        table.value.body.extend(below)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _plain(each) for key, each in value.items()})
        return table
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _take_end(table: Table) -> list[tuple[Any, Item]]:
    """What follows the first empty line below the table's last key."""
    body = table.value.body
    start = max((i for i, (key, _) in enumerate(body) if key), default=-1) + 1
    cut = next((i for i in range(start, len(body)) if type(body[i][1]) is Whitespace), len(body))
    end, body[cut:] = body[cut:], []
    return end


def _empty(table: Table) -> None:
    for key in list(table):
        del table[key]
    table.trivia.comment = _DROPPED
