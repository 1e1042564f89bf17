"""HDF5 files, which those of MATLAB 7.3 are too, as named variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from stillroom.formats.tables.array_files import Cell, StoredArray, check_size

_COMPLEX_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i")}


@contextmanager
def hdf5_variables(file: IO[bytes], *, is_matlab: bool) -> Iterator[dict[str, StoredArray]]:
    """The data sets, named `group/name`. MATLAB's have their axes in the order that it shows."""
    variables = {}

    def add(name: str, item: Any) -> None:
        if _is_stored_here(item) and not name.startswith("#"):  # where MATLAB keeps cells' contents
            variables[name] = _variable(item, is_matlab)

    with h5py.File(file, "r") as root:
        root.visititems(add)
        yield variables


def _is_stored_here(item: Any) -> bool:
    """A data set may point into any other file, and none is opened."""
    is_data = isinstance(item, h5py.Dataset) and item.shape is not None
    return is_data and not (item.external or item.is_virtual)


def _variable(data: Any, is_matlab: bool) -> StoredArray:
    def check() -> None:
        size_bytes = data.size * data.dtype.itemsize
        check_size(f"variable {data.name[1:]!r}", size_bytes, data.id.get_storage_size())

    def load() -> NDArray[Any]:
        check()
        return _numbers(data[()]).T if is_matlab else _numbers(data[()])

    def stream(rows: int) -> Iterator[NDArray[Any]]:
        check()
        # A compressed chunk that spans several blocks would be unpacked for each of them.
        step = max(rows, data.chunks[0] if data.chunks else 0)
        for first in range(0, len(data), step // rows * rows):
            part = _numbers(data[first : first + step // rows * rows])
            yield from np.split(part, range(rows, len(part), rows))

    def texts() -> NDArray[Any]:
        check()
        return np.asarray(data.asstr("utf-8")[()], str)

    @cache
    def cells() -> list[Cell]:
        return [_cell(data.file[reference]) for reference in load().ravel("F")]

    shape = data.shape[::-1] if is_matlab else data.shape
    if h5py.check_string_dtype(data.dtype):
        return StoredArray(shape, "U", texts)
    if h5py.check_ref_dtype(data.dtype):
        return StoredArray(shape, "O", load, cells=cells if is_matlab else None)
    if data.attrs.get("MATLAB_empty"):  # Its values are its shape.
        return StoredArray((0, 0), "f", lambda: np.empty((0, 0)))
    if data.attrs.get("MATLAB_class") == b"char":
        return StoredArray(shape[:1], "U", lambda: _characters(load()))
    kind = "c" if data.dtype.names in _COMPLEX_FIELDS else data.dtype.kind
    record_type = data.dtype if kind == "V" and data.dtype.names else None
    return StoredArray(shape, kind, load, None if is_matlab else stream, record_type=record_type)


def _numbers(stored: Any) -> NDArray[Any]:
    stored = np.asarray(stored)
    if stored.dtype.names not in _COMPLEX_FIELDS:
        return np.asarray(stored)
    values = np.empty(stored.shape, np.complex64)
    with np.errstate(over="ignore", invalid="ignore"):
        values.real, values.imag = (stored[name] for name in stored.dtype.names)
    return values


def _characters(codes: NDArray[Any]) -> NDArray[Any]:
    return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in codes])


def _cell(item: Any) -> Cell:
    if isinstance(item, h5py.Group):
        # Only hard links: the others may lead out of the file.
        own = (name for name in item if isinstance(item.get(name, getlink=True), h5py.HardLink))
        return {n: _variable(item[n], True).load() for n in own if _is_stored_here(item[n])}
    return _variable(item, True).load() if _is_stored_here(item) else np.empty(0)
