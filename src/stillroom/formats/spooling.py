"""Captures that wait on disk, for writers that must know their length before they begin."""

import os
import tempfile
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.errors import StoreError
from stillroom.formats.tables.array_files import check_size


class SpooledArray:
    """Rows that lie in pieces in a file. A slice reads them back."""

    def __init__(self, file: IO[bytes], like: NDArray[Any]) -> None:
        self.dtype, self.shape = like.dtype, (0, *like.shape[1:])
        self._file = file
        self._first_rows, self._offsets = array("q", [0]), array("q")

    def __len__(self) -> int:
        return self._first_rows[-1]

    def append(self, rows: NDArray[Any]) -> None:
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        self._file.write(np.ascontiguousarray(rows, self.dtype).data)
        self._first_rows.append(len(self) + len(rows))
        self.shape = (len(self), *self.shape[1:])

    def __getitem__(self, chosen: slice) -> NDArray[Any]:
        first, end, _ = chosen.indices(len(self))
        rows, row = np.empty((end - first, *self.shape[1:]), self.dtype), first
        while row < end:
            piece = bisect_right(self._first_rows, row) - 1
            after = min(self._first_rows[piece + 1], end)
            self._file.seek(
                self._offsets[piece] + (row - self._first_rows[piece]) * rows.strides[0]
            )
            self._file.readinto(rows[row - first : after - first])  # type: ignore[attr-defined]
            row = after
        return rows


class SpooledCapture:
    """Has the fields of a `Capture`. It starts empty, like the stream's first block."""

    def __init__(self, file: IO[bytes], first: Capture) -> None:
        self.stream, self.subcarriers = first.stream, first.subcarriers
        self.csi, self.time_s = SpooledArray(file, first.csi), SpooledArray(file, first.time_s)
        self.rssi_dbm = None if first.rssi_dbm is None else SpooledArray(file, first.rssi_dbm)
        self.reported = {name: SpooledArray(file, own) for name, own in first.reported.items()}

    def __len__(self) -> int:
        return len(self.time_s)

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1:].item() - self.time_s[:1].item())

    def add(self, block: Capture) -> None:
        """As in `concatenate`, what one block lacks is left out of the whole."""
        self.csi.append(block.csi)
        # What is larger could not be read back.
        size_bytes = len(self.csi) * block.csi[:1].nbytes
        check_size("its CSI", size_bytes, size_bytes)
        self.time_s.append(block.time_s)
        if self.rssi_dbm is None or block.rssi_dbm is None:
            self.rssi_dbm = None
        else:
            self.rssi_dbm.append(block.rssi_dbm)
        for name, spooled in list(self.reported.items()):
            if name in block.reported and block.reported[name].shape[1:] == spooled.shape[1:]:
                spooled.append(block.reported[name])
            else:
                del self.reported[name]


@contextmanager
def spool(blocks: Iterable[Capture], folder: Path) -> Iterator[list[SpooledCapture]]:
    """Each stream, the busiest first, in a nameless file in `folder`; /tmp may be in memory."""
    captures: dict[Stream, SpooledCapture] = {}
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            for block in blocks:
                if block.stream not in captures:
                    captures[block.stream] = SpooledCapture(file, block)
                captures[block.stream].add(block)
            yield sorted(captures.values(), key=len, reverse=True)
    except OSError as error:
        raise StoreError(f"{folder}: cannot write there: {error.strerror or error}") from error
