"""The table of radio formats, and how each is told by its content."""

import re
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from stillroom.formats.decoding.parser import Parser, Tally
from stillroom.formats.options import ReadOptions


class RadioFormat(NamedTuple):
    """A line of the table. Its module is imported, and numba with it, only once it is needed."""

    names: tuple[str, ...]
    """What its streams call their `format`. To write one, the module has `NAME_records` (with
    `NAME_FILE_HEADER`, if any), `NAME_datagrams` or both, of a capture and its first number."""
    parser: str
    """The `Parser` class, as `module.Class` under `formats.radios`."""
    hint: bytes | None
    """A pattern that is found in every file of the format; None if it has no files."""
    magics: tuple[bytes, ...] = ()
    """The first two bytes of its datagrams, if they differ from its files."""

    @property
    def module(self) -> ModuleType:
        return import_module(f"stillroom.formats.radios.{self.parser.rpartition('.')[0]}")

    def new_parser(self, options: ReadOptions, tally: Tally) -> Parser:
        parser: Parser = getattr(self.module, self.parser.rpartition(".")[2])(options, tally)
        return parser


_CSI_DATA = rb"C\0?S\0?I\0?_\0?D\0?A\0?T\0?A"
_NEXMON_IN_IP = rb"\x11\x11(?<=\x45.{8}\x11.{20})"
_INTEL_HEADER = rb"\xbb(?<=[\0-\2]..).{8}[\1-\3]{2}.{7}[\0-\2]"
_AX_SHAPE = rb"[\1\2]{2}.{4}[\x34\x38\x72\xf2\xe4\xc8][\0-\7]\0\0"
_PICOSCENES_START = rb"\x15\x03\x15\x20.{8,10}RxSBasic"

RADIO_FORMATS = (
    RadioFormat(("esp_csi", "esp32_csi_tool"), "esp32.lines.Esp32Lines", _CSI_DATA),
    RadioFormat(("nexmon",), "nexmon.datagrams.Nexmon", _NEXMON_IN_IP, (b"\x11\x11",)),
    RadioFormat(("intel5300",), "intel5300.Intel5300", _INTEL_HEADER),
    RadioFormat(("atheros",), "atheros.Atheros", rb"(?:\0\x38|\x01\x72)[\1-\3]{2}"),
    RadioFormat(("feitcsi",), "feitcsi.FeitCsi", _AX_SHAPE),
    RadioFormat(("iax",), "iax.Iax", rb"\0\0\x01\x10.{46}" + _AX_SHAPE + rb".{216}\0\0.."),
    RadioFormat(("picoscenes",), "picoscenes.frames.PicoScenes", _PICOSCENES_START),
    RadioFormat(("ruview",), "esp32.ruview.RuView", rb"i\0?q\0?_\0?h\0?e\0?x\0?\"", (b"\1\0",)),
    RadioFormat(("espectre",), "esp32.espectre.Espectre", None, (b"SC",)),
    RadioFormat(("espectre3",), "esp32.espectre3.Espectre3", rb"ESPR\x01\x08"),
)
_HINTS = {each: re.compile(each.hint, re.DOTALL) for each in RADIO_FORMATS if each.hint}


def is_ruview_report(datagram: bytes) -> bool:
    """Vitals, clock, mesh health and the like, which a node sends to the same port as its CSI."""
    return datagram[2:4] == b"\x11\xc5" and datagram[:2] != b"\1\0"


def find_parser(
    head: bytes,
    options: ReadOptions,
    tally: Tally,
    formats: Sequence[RadioFormat] = RADIO_FORMATS,
    *,
    start: int = 0,
    is_whole: bool = True,
) -> Parser | None:
    """A parser for the first format that shows itself in `head`, from `start` on, and proves true.

    Unless `is_whole`, more bytes may follow.
    """
    # Most files show it at once, and a hint that is absent is the slow one to search for.
    for reach in (start + 1024, len(head)):
        places = {
            format: found.start()
            for format in formats
            if format.hint and (found := _HINTS[format].search(head, start, reach))
        }
        for format in sorted(places, key=places.__getitem__):
            parser = format.new_parser(options, tally)
            if parser.recognises(head, is_whole=is_whole):
                return parser
    return None


def resembled_format(head: bytes) -> str | None:
    """The format whose headers stand in bytes that no format has claimed."""
    for format, hint in _HINTS.items():
        if hint.search(head) and format.new_parser({}, Tally()).resembles(head):
            return format.names[0]
    return None
