"""Checks the nesting of a MATLAB 5 file, since scipy trusts it and damage can crash the process.

The layout is that of MathWorks' "MAT-File Format": after a header, elements of a type and a size.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_IS_COMPLEX = 0x800
_PIECE_BYTES = 1 << 16


class _Element(NamedTuple):
    type: int
    start: int
    size: int


def check_mat_structure(file: IO[bytes], size_bytes: int) -> None:
    """`ValueError` or `zlib.error` unless every variable holds the parts that it announces."""
    file.seek(_HEADER_BYTES - 2)
    order = "<" if file.read(2) == b"IM" else ">"
    for element in _elements(file, order, _HEADER_BYTES, size_bytes):
        if element.type == _COMPRESSED:
            _check_sum(file, order, element)
        else:
            _check_matrix(file, order, element)


def _elements(file: IO[bytes], order: str, start: int, end: int) -> Iterator[_Element]:
    while start + 8 <= end:
        file.seek(start)
        type_, size = struct.unpack(f"{order}II", file.read(8))
        if type_ >> 16:  # Up to four bytes share their place with the tag.
            yield _Element(type_ & 0xFFFF, start + 4, type_ >> 16)
            size = 0
        elif start + 8 + size > end:
            raise ValueError("a variable is cut short")
        else:
            yield _Element(type_, start + 8, size)
        start += 8 + size + (0 if type_ == _COMPRESSED else -size % 8)


def _check_sum(file: IO[bytes], order: str, element: _Element) -> None:
    """Only cells and structs have tags all along; a large array is not unpacked twice."""
    file.seek(element.start)
    unpacker = zlib.decompressobj()
    for done in range(0, element.size, _PIECE_BYTES):
        data = unpacker.decompress(file.read(min(_PIECE_BYTES, element.size - done)))
        if not done and struct.unpack_from(f"{order}I", data, 16)[0] & 0xFF > _OBJECT:
            return


def _check_matrix(file: IO[bytes], order: str, matrix: _Element) -> None:
    def numbers(part: _Element) -> tuple[int, ...]:
        file.seek(part.start)
        return struct.unpack(f"{order}{part.size // 4}I", file.read(part.size))

    if matrix.type != _MATRIX:
        raise ValueError("a variable is not where it should be")
    parts = list(_elements(file, order, matrix.start, matrix.start + matrix.size))
    if not parts:
        return
    flags, _ = numbers(parts[0])
    kind = flags & 0xFF
    if kind in (_FUNCTION, _OPAQUE):
        plain, inner = 3 if kind == _FUNCTION else 4, 1
    elif kind == _CELL:
        plain, inner = 3, math.prod(numbers(parts[1]))
    elif kind in (_STRUCT, _OBJECT):
        plain = 5 + (kind == _OBJECT)
        fields = parts[plain - 1].size // numbers(parts[plain - 2])[0]
        inner = fields * math.prod(numbers(parts[1]))
    else:
        plain, inner = 4 + 2 * (kind == _SPARSE) + bool(flags & _IS_COMPLEX), 0
    if len(parts) != plain + inner or any(part.type not in _PLAIN_TYPES for part in parts[:plain]):
        raise ValueError("a variable lacks the parts that it announces")
    for part in parts[plain:]:
        _check_matrix(file, order, part)
