"""A file, a pipe or standard input as chunks of bytes, with gzip undone."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator
from typing import IO

from stillroom.formats.decoding.parser import Tally
from stillroom.formats.tables.array_files import check_expansion

CHUNK_BYTES = 320 << 10
"""Of the first, by which a file is recognised."""
_LATER_CHUNKS_TIMES = 3
"""Fewer cost less in calls, as long as one stays in the processor's cache."""
_GZIP_MAGIC = b"\x1f\x8b\x08"


class Chunks:
    """Every chunk but the last is at least `CHUNK_BYTES` long."""

    def __init__(self, file: IO[bytes], tally: Tally) -> None:
        self.file = file
        status = os.fstat(file.fileno())
        self.size_bytes = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.stored_bytes_read = 0
        self.compressed = False
        self._tally = tally
        self._unread = io.BytesIO()

    @property
    def plain_file(self) -> IO[bytes] | None:
        """The file, unless the first chunk showed it to be compressed or it is a pipe."""
        return None if self.compressed or self.size_bytes is None else self.file

    def __iter__(self) -> Iterator[bytes]:
        chunk = self.read(CHUNK_BYTES)
        if chunk.startswith(_GZIP_MAGIC):
            self.compressed, self._unread = True, io.BytesIO(chunk)
            yield from self._unpacked()
            return
        while chunk:
            yield chunk
            chunk = self.read(_LATER_CHUNKS_TIMES * CHUNK_BYTES)

    def is_last(self, chunk: bytes) -> bool:
        """Whether its length shows that no other follows it."""
        return len(chunk) < CHUNK_BYTES

    def read(self, size: int) -> bytes:
        """The stored bytes; `GzipFile` calls this too."""
        if unread := self._unread.read(size):
            return unread
        data = self.file.read(size)
        self.stored_bytes_read += len(data)
        return data

    def _unpacked(self) -> Iterator[bytes]:
        chunk, total_bytes = bytearray(), 0
        try:
            with gzip.GzipFile(fileobj=self, mode="rb") as file:  # type: ignore[call-overload]
                while piece := file.read1(CHUNK_BYTES):
                    chunk += piece
                    total_bytes += len(piece)
                    if len(chunk) >= CHUNK_BYTES:
                        check_expansion("the compressed input", total_bytes, self.stored_bytes_read)
                        yield bytes(chunk)
                        chunk.clear()
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._tally.skipped["gzip stream cut short or damaged"] += 1
        if chunk:
            yield bytes(chunk)
