"""The files that researchers keep arrays in, as named variables. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.mat_structure import check_mat_structure
from stillroom.npz import read_npy_header

MAX_ARRAY_BYTES = 4 << 30
MAX_EXPANSION = 500
"""Compressed input that grows more than this many times holds no CSI, which is noisy."""
EXPANSION_FREE_BYTES = 128 << 20

Cell = NDArray[Any] | dict[str, NDArray[Any]]
"""What a cell of MATLAB's holds: an array, or a struct's arrays by name."""


@dataclass(frozen=True)
class StoredArray:
    """An array whose values are read only when asked for."""

    shape: tuple[int, ...]
    kind: str
    """As `numpy.dtype.kind`."""
    load: Callable[[], NDArray[Any]]
    stream: Callable[[int], Iterator[NDArray[Any]]] | None = None
    """Yields so many rows at a time, where the file allows that."""
    cells: Callable[[], list[Cell]] | None = None
    """The contents, if it is an array of cells or structs."""
    record_type: np.dtype[Any] | None = None
    """Its type, if that has named fields."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in "iufc"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def as_stored_array(array: NDArray[Any]) -> StoredArray:
    """An array that has been read already."""
    return StoredArray(array.shape, array.dtype.kind, lambda: array)


def rows_of(variable: StoredArray, rows: int, axis: int = 0) -> Iterator[NDArray[Any]]:
    """The array in parts of `rows` along `axis`, read as they are needed where possible."""
    if axis == 0 and variable.stream:
        yield from variable.stream(rows)
        return
    array = variable.load()
    yield from np.split(array, range(rows, array.shape[axis], rows), axis)


def with_fields_apart(variables: dict[str, StoredArray]) -> dict[str, StoredArray]:
    """Each field of an array of records becomes a variable, named `array/field`."""

    def field(records: StoredArray, name: str, dtype: np.dtype[Any]) -> StoredArray:
        def stream(rows: int) -> Iterator[NDArray[Any]]:
            return (part[name] for part in rows_of(records, rows))

        shape = records.shape + dtype.shape
        return StoredArray(shape, dtype.base.kind, lambda: records.load()[name], stream)

    apart: dict[str, StoredArray] = {}
    for name, variable in variables.items():
        if variable.shape and (dtype := variable.record_type) and not dtype.hasobject:
            apart |= {
                f"{name}/{own}": field(variable, own, dtype[own]) for own in dtype.names or ()
            }
        else:
            apart[name] = variable
    return apart


def check_size(what: str, size_bytes: int, stored_bytes: int) -> None:
    """Refuse what is past the limit of size, or of growth when unpacked."""
    if size_bytes > MAX_ARRAY_BYTES:
        limit = f"the limit of {MAX_ARRAY_BYTES >> 30} GiB"
        raise CaptureError(f"{what} is {size_bytes / 2**30:.1f} GiB, past {limit}")
    check_expansion(what, size_bytes, stored_bytes)


def check_expansion(what: str, size_bytes: int, stored_bytes: int) -> None:
    """Refuse what grows too much when unpacked."""
    if size_bytes > max(EXPANSION_FREE_BYTES, MAX_EXPANSION * stored_bytes):
        raise CaptureError(f"{what} is past the limit of {MAX_EXPANSION} times its stored size")


def npy_variables(file: IO[bytes], size_bytes: int) -> dict[str, StoredArray]:
    """The one array of an .npy file, named `array`."""

    def rewound() -> AbstractContextManager[IO[bytes]]:
        file.seek(0)
        return nullcontext(file)

    return {"array": _npy_variable("the array", rewound, size_bytes)}


def npz_variables(file: IO[bytes], size_bytes: int) -> dict[str, StoredArray]:
    """The arrays of an .npz file, by name."""
    archive = zipfile.ZipFile(file)
    return {
        name: _npy_variable(
            f"array {name!r}", partial(archive.open, member), min(member.compress_size, size_bytes)
        )
        for member in archive.infolist()
        if (name := member.filename.removesuffix(".npy")) != member.filename
    }


def _npy_variable(
    what: str, open_: Callable[[], AbstractContextManager[IO[bytes]]], stored_bytes: int
) -> StoredArray:
    with open_() as file:
        shape, fortran_order, dtype = read_npy_header(file)
        header_bytes = file.tell()
    if min(shape, default=0) < 0:
        raise ValueError(f"{what} has a negative length")
    size = math.prod(shape)

    def chunks(count: int) -> Iterator[NDArray[Any]]:
        check_size(what, size * dtype.itemsize, stored_bytes)
        with open_() as file:
            file.read(header_bytes)
            for done in range(0, size, count):
                data = file.read(min(count, size - done) * dtype.itemsize)
                yield np.frombuffer(data, dtype, len(data) // dtype.itemsize)

    def load() -> NDArray[Any]:
        values = next(chunks(max(size, 1)), np.empty(0, dtype))
        return values.reshape(shape, order="F" if fortran_order else "C")

    def stream(rows: int) -> Iterator[NDArray[Any]]:
        row_size = math.prod(shape[1:])
        for values in chunks(rows * row_size):
            if len(values) < row_size:
                return
            yield values[: len(values) // row_size * row_size].reshape(-1, *shape[1:])

    rows = None if fortran_order else stream
    return StoredArray(shape, dtype.kind, load, rows, record_type=dtype if dtype.names else None)


_MATLAB_BYTES = {"double": 8, "single": 4} | {
    f"{sign}int{8 * size}": size for sign in ("", "u") for size in (1, 2, 4, 8)
}


def mat_variables(file: IO[bytes], size_bytes: int) -> dict[str, StoredArray]:
    """The variables of a MATLAB file older than 7.3. A struct's are named `struct/field`."""
    from scipy.io import loadmat, whosmat

    if file.read(10) == b"MATLAB 7.3":
        raise ValueError("it lacks the HDF5 header that MATLAB 7.3 writes")
    check_mat_structure(file, size_bytes)

    def load(name: str, declared_bytes: int) -> NDArray[Any]:
        check_size(f"variable {name!r}", declared_bytes, size_bytes)
        file.seek(0)
        array: NDArray[Any] = loadmat(file, variable_names=[name])[name]
        return array

    file.seek(0)
    variables: dict[str, StoredArray] = {}
    for name, shape, matlab_class in whosmat(file):
        read = partial(load, name, math.prod(shape) * _MATLAB_BYTES.get(matlab_class, 4))
        if matlab_class == "struct" and shape == (1, 1):
            variables |= _fields(name, read())
        elif matlab_class in ("cell", "struct"):
            variables[name] = _cell_array(shape, read)
        else:
            kind = "f" if matlab_class in _MATLAB_BYTES else "U" if matlab_class == "char" else "O"
            variables[name] = StoredArray(shape, kind, read)
    return variables


def _fields(name: str, struct: NDArray[Any]) -> dict[str, StoredArray]:
    found: dict[str, StoredArray] = {}
    for field in struct.dtype.names or ():
        value = np.asarray(struct[field].item())
        if value.dtype.names and value.size == 1:
            found |= _fields(f"{name}/{field}", value)
        elif value.dtype.hasobject:
            found[f"{name}/{field}"] = _cell_array(value.shape, as_stored_array(value).load)
        else:
            found[f"{name}/{field}"] = as_stored_array(value)
    return found


def _cell_array(shape: tuple[int, ...], load: Callable[[], NDArray[Any]]) -> StoredArray:
    def content(item: Any) -> Cell:
        array = np.asarray(item)
        if array.dtype.names and array.size == 1:
            return {name: np.asarray(array[name].item()) for name in array.dtype.names}
        return array

    return StoredArray(shape, "O", load, cells=cache(lambda: [*map(content, load().ravel("F"))]))
