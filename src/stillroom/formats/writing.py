"""Writes captures: as array files for other programs, or as a radio would."""

import json
import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from hashlib import file_digest
from pathlib import Path
from typing import IO, Any

import numpy as np

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError, StoreError
from stillroom.files import check_suffix, checked_path, write_atomically
from stillroom.formats.registry import RADIO_FORMATS
from stillroom.formats.spooling import SpooledCapture
from stillroom.formats.tables.arrays import ARRAY_FILE_VERSION, BLOCK_VALUES
from stillroom.formats.tables.mat_writing import DATED_BYTES, write_mat
from stillroom.npz import Rows, write_npz

_BY_NAME = {name: format for format in RADIO_FORMATS for name in format.names}
DATAGRAM_FORMATS = tuple(_BY_NAME)
FILE_FORMATS = tuple(name for name, format in _BY_NAME.items() if format.hint)

Packets = Capture | SpooledCapture


class Encoder:
    """Encodes block after block, of any streams, into one file or one flow of datagrams."""

    def __init__(self, format: str) -> None:
        if format not in DATAGRAM_FORMATS:
            raise SettingError(f"unknown format {format!r}; choose {', '.join(DATAGRAM_FORMATS)}")
        module = _BY_NAME[format].module
        self._format = format
        self._records = getattr(module, f"{format}_records", None)
        self._datagrams = getattr(module, f"{format}_datagrams", self._records)
        self._file_header: bytes = getattr(module, f"{format.upper()}_FILE_HEADER", b"")
        self._packets = 0

    def encode(self, block: Capture) -> bytes:
        """The next bytes of the file."""
        header, self._file_header = self._file_header, b""
        return header + b"".join(self.records(block))

    def records(self, block: Capture) -> list[bytes]:
        """As they stand in a file, after its header."""
        if self._records is None:
            raise SettingError(f"{self._format} exists only as datagrams")
        return self._numbered(self._records, block)

    def datagrams(self, block: Capture) -> list[bytes]:
        """One per packet; for Nexmon, one per link of each packet."""
        return self._numbered(self._datagrams, block)

    def _numbered(self, encode: Any, block: Capture) -> list[bytes]:
        first, self._packets = self._packets, self._packets + len(block)
        return encode(block, first) if len(block) else []


def encode(capture: Capture, format: str) -> bytes:
    """A whole file in one of `FILE_FORMATS`, with values rounded to the radio's integers."""
    return Encoder(format).encode(capture)


def datagrams(capture: Capture, format: str) -> list[bytes]:
    """The UDP payloads that the radio would send."""
    return Encoder(format).datagrams(capture)


def write(capture: Capture, path: str | os.PathLike[str], *, private: bool = False) -> None:
    """Write .npz, .mat or .csv, as the name ends. `stillroom.read` reads each of them back.

    .npz and .mat hold `csi` as `(time, link, subcarrier)`, `time_s`, `subcarriers`, `rssi_dbm`,
    each array of `reported` and the stream. CSV has a row per packet. A failure leaves an older
    file of that name as it was, and a `private` file is readable by its owner only.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> capture = Capture(csi=np.ones((2, 1, 3)), time_s=[0, 0.01], subcarriers=[-1, 1, 2])
    >>> with TemporaryDirectory() as folder:
    ...     write(capture, f"{folder}/walk.csv")
    ...     print(Path(folder, "walk.csv").read_text(), end="")
    time_s,link0_tone-1,link0_tone1,link0_tone2
    0.000000,1,1,1
    0.010000,1,1,1
    """
    if not isinstance(capture, Capture):
        raise CaptureError(f"write takes a Capture and then a path, not a {type(capture).__name__}")
    if not len(capture):
        raise CaptureError(f"{os.fspath(path)}: the capture has no packets to write")
    write_packets(capture, path, private=private)


def write_packets(packets: Packets, path: str | os.PathLike[str], *, private: bool = False) -> None:
    """`write`, also for a capture that waits on disk."""
    writer = writer_for(path)
    with write_atomically(path, private=private) as file:
        writer(packets, file)


def is_written(packets: Packets, path: Path) -> bool:
    """Whether the file holds just what `write` would put there."""
    writer = writer_for(path)
    try:
        with tempfile.TemporaryFile(dir=path.parent) as fresh, path.open("rb") as stored:
            writer(packets, fresh)
            for file in (fresh, stored):
                file.seek(DATED_BYTES if path.suffix.lower() == ".mat" else 0)
            return file_digest(fresh, "sha256").digest() == file_digest(stored, "sha256").digest()
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error


def writer_for(path: str | os.PathLike[str]) -> Callable[[Packets, IO[bytes]], None]:
    """What `write` would use for this name; `SettingError` if there is none."""
    writers: dict[str, Callable[[Packets, IO[bytes]], None]] = {
        ".npz": _write_npz,
        ".mat": partial(_write_mat, folder=checked_path(path).parent),
        ".csv": _write_csv,
    }
    check_suffix(Path(path), tuple(writers))
    return writers[Path(path).suffix.lower()]


def _arrays(capture: Packets) -> dict[str, Rows]:
    names = ("csi", "time_s", "subcarriers", "rssi_dbm")
    arrays = {name: array for name in names if (array := getattr(capture, name)) is not None}
    return {**arrays, **capture.reported}


def _metadata(capture: Packets) -> dict[str, Any]:
    return {"stillroom_version": ARRAY_FILE_VERSION, **asdict(capture.stream)}


def _write_npz(capture: Packets, file: IO[bytes]) -> None:
    write_npz(file, _arrays(capture), {"metadata": _metadata(capture)})


def _write_mat(capture: Packets, file: IO[bytes], folder: Path) -> None:
    metadata = json.dumps(_metadata(capture), default=int)
    write_mat(file, _arrays(capture), {"metadata": metadata}, folder)


def _write_csv(capture: Packets, file: IO[bytes]) -> None:
    is_complex = capture.csi.dtype.kind == "c"
    names = [
        f"link{link}_tone{tone}{part}"
        for link in range(capture.csi.shape[1])
        for tone in capture.subcarriers.tolist()
        for part in (("_re", "_im") if is_complex else ("",))
    ]
    leading = _arrays(capture)
    del leading["csi"], leading["subcarriers"]
    columns = [
        f"antenna{index}_rssi_dbm" if own.shape[1:] else name
        for name, own in leading.items()
        for index in range(math.prod(own.shape[1:]))
    ]
    line_start = b",".join(b"%.6f" if name.endswith("_s") else b"%g" for name in columns)
    # FeitCSI's values are mirrored, which nothing else in the file would show.
    marks = {"simulated": capture.stream.simulated, "feitcsi": capture.stream.format == "feitcsi"}
    for mark in filter(marks.get, marks):
        columns, line_start = [*columns, mark], line_start + b",1"
    file.write(",".join([*columns, *names]).encode() + b"\n")
    rows = BLOCK_VALUES // len(names) + 1
    for first in range(0, len(capture), rows):
        starts = np.column_stack([own[first : first + rows] for own in leading.values()])
        csi = capture.csi[first : first + rows].astype(
            np.complex64 if is_complex else np.float32, "C"
        )
        values = csi.view(np.float32).reshape(len(csi), -1)
        # Whole numbers, which is what radios give, print several times faster as such.
        is_whole = bool((values == np.rint(values)).all())
        line = line_start + (b",%d" if is_whole else b",%.9g") * len(names) + b"\n"
        cells = values.astype(np.int64) if is_whole and np.abs(values).max() < 1e18 else values
        pairs: Any = zip(starts.tolist(), cells.tolist(), strict=True)
        file.writelines(line % (*start, *rest) for start, rest in pairs)
