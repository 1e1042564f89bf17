"""Writes the arrays of a MATLAB 5 file a piece at a time; scipy needs each one whole in memory."""

import io
import math
import shutil
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np

from stillroom.errors import SettingError
from stillroom.npz import Rows, row_blocks

DATED_BYTES = 116
"""A .mat file begins with a text that says when it was written."""

_HEADER_BYTES = 128
_INT8, _INT32, _UINT32, _MATRIX = 1, 5, 6, 14
_COMPLEX = 0x800
_CLASS_AND_TYPE = {"float32": (7, 7), "float64": (6, 9), "int64": (14, 12)}


def write_mat(
    file: IO[bytes], arrays: Mapping[str, Rows], texts: Mapping[str, str], folder: Path
) -> None:
    """An array of one axis becomes a column. Each is transposed in a nameless file in `folder`."""
    from scipy.io import savemat

    if any(math.prod(own.shape) * own.dtype.itemsize >= 1 << 31 for own in arrays.values()):
        raise SettingError(
            "MATLAB reads at most 2 GiB per variable from this kind of file; use .npz"
        )
    savemat(rest := io.BytesIO(), texts)
    file.write(rest.getvalue()[:_HEADER_BYTES])
    for name, rows in arrays.items():
        with tempfile.TemporaryFile(dir=folder) as variable:
            _write_variable(variable, name, rows)
            variable.seek(0)
            shutil.copyfileobj(variable, file)
    file.write(rest.getvalue()[_HEADER_BYTES:])


def _write_variable(file: IO[bytes], name: str, rows: Rows) -> None:
    is_complex, real = rows.dtype.kind == "c", np.empty(0, rows.dtype).real.dtype
    matlab_class, stored_type = _CLASS_AND_TYPE[real.name]
    shape = rows.shape if len(rows.shape) > 1 else (len(rows), 1)
    head = _element(_UINT32, struct.pack("=2I", matlab_class | _COMPLEX * is_complex, 0))
    head += _element(_INT32, np.array(shape, np.int32).tobytes()) + _element(_INT8, name.encode())
    size_bytes = math.prod(shape) * real.itemsize
    tag = _tag(stored_type, size_bytes)
    part_bytes = -(-(len(tag) + size_bytes) // 8) * 8
    file.write(_tag(_MATRIX, len(head) + part_bytes * (1 + is_complex)) + head)
    starts = [file.tell() + part_bytes * part for part in range(1 + is_complex)]
    file.truncate(starts[-1] + part_bytes)
    for start in starts:
        file.seek(start)
        file.write(tag)
    done = 0
    for block in row_blocks(rows):
        for start, part in zip(starts, (block.real, block.imag), strict=False):
            # MATLAB's first axis runs fastest, so a block adds a little to every column.
            for column, values in enumerate(part.T.reshape(-1, len(block))):
                file.seek(start + len(tag) + (column * len(rows) + done) * real.itemsize)
                file.write(values.tobytes())
        done += len(block)


def _tag(stored_type: int, size_bytes: int) -> bytes:
    if size_bytes <= 4:
        return struct.pack("=I", size_bytes << 16 | stored_type)
    return struct.pack("=2I", stored_type, size_bytes)


def _element(stored_type: int, data: bytes) -> bytes:
    element = _tag(stored_type, len(data)) + data
    return element + bytes(-len(element) % 8)
