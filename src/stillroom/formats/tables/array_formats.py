"""Tells the kinds of array file by their first bytes, and opens them."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from stillroom.errors import CaptureError, StillroomError
from stillroom.formats.tables import array_files
from stillroom.formats.tables.array_files import StoredArray

_READERS = {
    b"PK\x03\x04": array_files.npz_variables,
    b"PK\x05\x06": array_files.npz_variables,
    b"\x93NUMPY": array_files.npy_variables,
    b"MATLAB": array_files.mat_variables,
}
_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_HDF5_STARTS = (0, 512, 1024, 2048)
"""A writer may put a block of its own first, as MATLAB does."""


def is_array_file(head: bytes) -> bool:
    """Whether a file that begins so is .npy, .npz, MATLAB's or HDF5."""
    return head.startswith(tuple(_READERS)) or _is_hdf5(head)


def _is_hdf5(head: bytes) -> bool:
    return any(head.startswith(_HDF5_MAGIC, start) for start in _HDF5_STARTS)


@contextmanager
def open_variables(
    head: bytes, chunks: Iterable[bytes], file: IO[bytes] | None
) -> Iterator[dict[str, StoredArray]]:
    """The variables of the `file`, or of a copy of the `chunks` if there is none to seek in.

    Damage that shows while they are used raises `CaptureError`.
    """
    with ExitStack() as stack:
        if file is None:
            file = stack.enter_context(tempfile.TemporaryFile())
            for chunk in chunks:
                array_files.check_size("the input", file.tell(), file.tell())
                file.write(chunk)
        size_bytes = file.seek(0, os.SEEK_END)
        file.seek(0)
        try:
            if _is_hdf5(head) and not head.startswith(b"PK"):
                from stillroom.formats.tables.hdf5 import hdf5_variables

                with hdf5_variables(file, is_matlab=head.startswith(b"MATLAB")) as variables:
                    yield array_files.with_fields_apart(variables)
            else:
                reader = next(own for magic, own in _READERS.items() if head.startswith(magic))
                yield array_files.with_fields_apart(reader(file, size_bytes))
        except (StillroomError, MemoryError):
            raise
        except Exception as error:  # zipfile, numpy, scipy and h5py raise all sorts for damage
            raise CaptureError(f"is a damaged array file: {error}") from error
