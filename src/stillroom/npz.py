"""Named numeric arrays and JSON documents as one `.npz`. Nothing is ever pickled or run."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any, Protocol

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from stillroom.errors import StoreError

_NUMERIC_KINDS = "biufc"
_BLOCK_BYTES = 4 << 20


class Rows(Protocol):
    """An array, or something on disk that gives its rows when it is sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, chosen: slice, /) -> NDArray[Any]: ...


def row_blocks(rows: Rows) -> Iterator[NDArray[Any]]:
    """A few megabytes at a time."""
    count = _BLOCK_BYTES // max(math.prod(rows.shape[1:]) * rows.dtype.itemsize, 1) + 1
    return (rows[first : first + count] for first in range(0, len(rows), count))


def write_npz(
    file: IO[bytes],
    arrays: Mapping[str, Rows],
    documents: Mapping[str, Any] | None = None,
    *,
    compress: bool = False,
) -> None:
    """Equal contents give equal bytes, and `numpy.load` opens them.

    A document whose name ends in `.json` is stored as plain text, and any other as a text array.
    """
    if wrong := [name for name, array in arrays.items() if array.dtype.kind not in _NUMERIC_KINDS]:
        raise TypeError(f"the array {wrong[0]} is not numeric")
    texts = {
        name: json.dumps(document, allow_nan=False, default=np.generic.item)
        for name, document in (documents or {}).items()
    }
    compression = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, value in (texts | dict(arrays)).items():
            if isinstance(value, str) and name.endswith(".json"):
                archive.writestr(zipfile.ZipInfo(name), value, compression)
            else:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    _write_array(entry, np.asarray(value) if isinstance(value, str) else value)


def read_npz(file: IO[bytes], max_bytes: int) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The arrays and the documents, by name.

    `StoreError` says "is damaged" or "may hold at most", for the caller to put a name before.

    >>> import io
    >>> file = io.BytesIO()
    >>> write_npz(file, {"level": np.arange(3)}, {"about.json": {"version": 1}})
    >>> read_npz(file, max_bytes=1000)
    ({'level': array([0, 1, 2])}, {'about.json': {'version': 1}})
    """
    arrays, documents = {}, {}
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise StoreError(f"may hold at most {max_bytes / 2**20:.0f} MiB")
            for entry in archive.infolist():
                name = entry.filename.removesuffix(".npy")
                with archive.open(entry) as member:
                    if name.endswith(".json"):
                        documents[name] = json.load(member)
                    elif (array := _read_array(member, entry.file_size)).dtype.kind == "U":
                        documents[name] = json.loads(array.item())
                    else:
                        arrays[name] = array
    except StoreError:
        raise
    except Exception as error:  # zipfile, zlib and numpy raise all sorts for damage
        raise StoreError(f"is damaged ({error})") from error
    return arrays, documents


def read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is in Fortran order, and its dtype. Its values follow."""
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def _write_array(member: IO[bytes], rows: Rows) -> None:
    header = {"descr": npy.dtype_to_descr(rows.dtype), "fortran_order": False, "shape": rows.shape}
    npy.write_array_header_1_0(member, header)
    for block in row_blocks(rows) if rows.shape else [rows]:
        member.write(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)


def _read_array(member: IO[bytes], size_bytes: int) -> NDArray[Any]:
    shape, _, dtype = read_npy_header(member)
    if dtype.kind not in _NUMERIC_KINDS + "U":
        raise ValueError("an array is not numeric")
    # Bounds the memory, and makes the read reach the end, where zipfile tests the checksum.
    if member.tell() + math.prod(shape) * dtype.itemsize != size_bytes:
        raise ValueError("an array is not of the size that it states")
    member.seek(0)
    array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
    return array
