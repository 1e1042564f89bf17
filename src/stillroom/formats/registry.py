"""The table of formats, and how each is told by its content."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from stillroom.formats.options import ReadOptions
from stillroom.formats.parser import Parser, Tally


class Format(NamedTuple):
    module: str
    parser: str
    hint: re.Pattern[bytes]
    """Found in every file of the format. Only a format whose hint is found gets imported."""
    magic: bytes | None = None
    """How its datagrams begin, if they differ from its files."""

    def new_parser(self, options: ReadOptions, tally: Tally) -> Parser:
        module = import_module(f"stillroom.formats.{self.module}")
        parser: Parser = getattr(module, self.parser)(options, tally)
        return parser


def _hint(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


FORMATS = (
    Format("esp32_lines", "Esp32Lines", _hint(rb"C\0?S\0?I\0?_\0?D\0?A\0?T\0?A")),
    Format("nexmon", "Nexmon", _hint(rb"\x11\x11(?<=\x45.{8}\x11.{20})"), b"\x11\x11"),
    Format("intel5300", "Intel5300", _hint(rb"\xbb(?<=[\0-\2]..).{8}[\1-\3]{2}.{7}[\0-\2]")),
)


def recognise(
    head: bytes, options: ReadOptions, tally: Tally, formats: Sequence[Format] = FORMATS
) -> Parser | None:
    """A parser for the format that shows itself first in `head`."""
    # Most files show it at once, and a hint that is absent is the slow one to search for.
    for reach in (1024, len(head)):
        places = {
            format: found.start()
            for format in formats
            if (found := format.hint.search(head, 0, reach))
        }
        for format in sorted(places, key=places.__getitem__):
            parser = format.new_parser(options, tally)
            if parser.recognises(head):
                return parser
    return None
