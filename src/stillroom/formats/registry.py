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
    hint: re.Pattern[bytes] | None
    """Found in every file of the format. Only a format whose hint is found gets imported."""
    magics: tuple[bytes, ...] = ()
    """The first two bytes of its datagrams, if they differ from its files."""

    def new_parser(self, options: ReadOptions, tally: Tally) -> Parser:
        module = import_module(f"stillroom.formats.{self.module}")
        parser: Parser = getattr(module, self.parser)(options, tally)
        return parser


def _hint(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


_RUVIEW_MAGICS = (*(bytes([report, 0]) for report in range(1, 7)), b"\x10\xa1")

FORMATS = (
    Format("esp32_lines", "Esp32Lines", _hint(rb"C\0?S\0?I\0?_\0?D\0?A\0?T\0?A")),
    Format("nexmon", "Nexmon", _hint(rb"\x11\x11(?<=\x45.{8}\x11.{20})"), (b"\x11\x11",)),
    Format("intel5300", "Intel5300", _hint(rb"\xbb(?<=[\0-\2]..).{8}[\1-\3]{2}.{7}[\0-\2]")),
    Format("atheros", "Atheros", _hint(rb"(?:\0\x38|\x01\x72)[\1-\3]{2}")),
    Format("feitcsi", "FeitCsi", _hint(rb"[\1\2]{2}.{4}[\x34\x38\x72\xf2\xe4\xc8][\0-\7]\0\0")),
    Format("ruview", "RuView", _hint(rb"i\0?q\0?_\0?h\0?e\0?x\0?\""), _RUVIEW_MAGICS),
    Format("espectre", "Espectre", None, (b"SC",)),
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
            if format.hint and (found := format.hint.search(head, 0, reach))
        }
        for format in sorted(places, key=places.__getitem__):
            parser = format.new_parser(options, tally)
            if parser.recognises(head):
                return parser
    return None
