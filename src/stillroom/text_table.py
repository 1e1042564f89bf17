"""Tables in text, as people and spreadsheets save them: lines, separators, titles and numbers."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

SEPARATORS = ";\t|,"
"""The comma is last, because it may be the decimal mark beside any of the others."""
MAX_LINE_CHARACTERS = 32 << 20
REAL_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
"""A pattern for a number, after `plain_numbers`."""


def text_lines(chunks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    """The lines, without their endings, of UTF-8 or of UTF-16 that begins with its mark.

    Raises `UnicodeDecodeError` as `errors` says, and `csv.Error` for a line past the limit.
    """
    chunks = iter(chunks)
    head = next(chunks, b"")
    encoding = "utf-16" if head[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig"
    newlines, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
    for text in codecs.iterdecode(chain([head], chunks), encoding, errors):
        *lines, rest = (rest + newlines.decode(text)).split("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise csv.Error(f"a line is past the limit of {MAX_LINE_CHARACTERS >> 20} MiB")
        yield from lines
    if rest:
        yield rest


def is_blank(line: str) -> bool:
    """Whether a line is a row of empty cells."""
    return not line.strip(' "\0\x1a' + SEPARATORS)


def split_rows(
    lines: Iterable[str], separator: str, *, strict: bool = False
) -> Iterator[list[str]]:
    """Each row's cells. A quoted cell may span lines; a space stands for any run of white space."""
    if separator == " ":
        return map(str.split, lines)
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def find_row(
    lines: Sequence[str], is_wanted: Callable[[list[str]], bool]
) -> tuple[str, int] | None:
    """The first separator under which a row is wanted, and the number of that row, from 0.

    >>> find_row(["My flat, day one", "path;label"], lambda cells: "label" in cells)
    (';', 1)
    """
    for separator in SEPARATORS:
        try:
            for number, cells in enumerate(split_rows(lines, separator)):
                if is_wanted(cells):
                    return separator, number
        except csv.Error:
            continue
    return None


def plain_title(title: str, *, signed: bool = False) -> str:
    """The one spelling of a column's title. With `signed`, a number keeps its minus sign.

    >>> plain_title(" Time (ms) "), plain_title("Link0 tone-26", signed=True)
    ('time_ms', 'link0_tone-26')
    """
    title = unicodedata.normalize("NFC", title).casefold().replace("\N{MINUS SIGN}", "-")
    return "_".join(re.findall(r"(?:[^\W_]|-(?=\d))+" if signed else r"[^\W_]+", title))


def plain_numbers(text: str, *, decimal_comma: bool = True) -> str:
    """A cell or a line with its numbers as Python spells them."""
    text = text.replace("\N{MINUS SIGN}", "-")
    return text.replace(",", ".") if decimal_comma else text
