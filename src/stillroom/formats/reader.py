"""Reads a capture from a file, a pipe or standard input."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import IO, Unpack

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError
from stillroom.files import checked_path
from stillroom.formats.chunks import Chunks
from stillroom.formats.collecting import BlockCollector
from stillroom.formats.decoders import ByteDecoder, ReadCounts
from stillroom.formats.options import COLUMN_OPTIONS, ReadOptions, is_selected
from stillroom.formats.registry import resembled_format
from stillroom.formats.tables import array_files
from stillroom.formats.tables.array_formats import is_array_file, open_variables
from stillroom.formats.tables.arrays import StoredStream, array_stream
from stillroom.formats.tables.espectre import espectre_stream
from stillroom.formats.tables.intel_cells import intel_records, intel_structs
from stillroom.formats.tables.text.json_columns import as_json_lines, is_json_document
from stillroom.formats.tables.text.plan import TablePlan, TableReading
from stillroom.formats.tables.text.table import find_table, table_blocks
from stillroom.formats.tables.time_units import ASK_FOR_RATE, unclear_unit_message

MAX_BYTES_BEFORE_A_RECORD = 64 << 20
_STUCK_PACKETS = 10_000
"""A clock that has stood still for this many packets is not waited for."""
_PCAP_STARTS = (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2", b"\n\r\r\n")

_LOG = logging.getLogger("stillroom")

FilePath = str | os.PathLike[str]


class CaptureFile(ReadCounts):
    """Iterate it once for `Capture` blocks. Its counts are complete when that ends."""

    def __init__(self, name: str, file: IO[bytes], options: ReadOptions, timed: bool) -> None:
        self.name = name
        self.has_time_stamps = True
        self.table: TableReading | None = None
        """How its columns were read, if it is a table."""
        self._timed = timed
        self.decoder = ByteDecoder(**options)
        self._options, self.tally = self.decoder.options, self.decoder.tally
        self._chunks = Chunks(file, self.tally)
        self._stored_streams: list[Stream] | None = None
        self._array_fraction_read: float | None = None
        self._head = b""
        self._table_doubt = ""

    @property
    def size_bytes(self) -> int | None:
        """As stored; None for a pipe."""
        return self._chunks.size_bytes

    @property
    def bytes_read(self) -> int:
        """Of `size_bytes`, for showing progress."""
        if self._array_fraction_read is not None and self.size_bytes:
            return round(self._array_fraction_read * self.size_bytes)
        return self._chunks.stored_bytes_read

    @property
    def streams(self) -> list[Stream]:
        return self.decoder.streams if self._stored_streams is None else self._stored_streams

    def __iter__(self) -> Iterator[Capture]:
        packets, clock_moved = 0, False
        with naming_errors(self.name):
            for block in self._blocks():
                packets += len(block)
                clock_moved = clock_moved or block.time_s[-1] > 0
                if self._timed and not clock_moved and packets > _STUCK_PACKETS:
                    break
                yield block
            if not packets:
                raise CaptureError(self._why_no_packets())
            if self._timed and not clock_moved and packets > 1:
                raise no_clock_error(self.has_time_stamps, self.table)

    def _blocks(self) -> Iterator[Capture]:
        rest = iter(self._chunks)
        self._head = head = next(rest, b"")
        chunks = chain([head], rest)
        if is_array_file(head):
            yield from self._array_blocks(chunks)
            return
        skipped_before = self.tally.skipped.copy()
        first_blocks = self.decoder.feed(head)
        if is_whole := self._chunks.is_last(head):
            first_blocks += self.decoder.finish()
        if not self.records and is_json_document(head):
            held: list[bytes] = []
            while sum(map(len, held)) < MAX_BYTES_BEFORE_A_RECORD and (chunk := next(rest, b"")):
                held.append(chunk)
            rest = chain(held, rest)
            chunks = chain([head], rest)
            if lines := as_json_lines(b"".join([head, *held])):
                head = next(lines)
                chunks = chain([head], lines)
        if plan := self._table_in(head):
            self.tally.records, self.tally.skipped = 0, skipped_before
            self.tally.record_bytes, self.tally.lost = 0, None
            self.table, self._stored_streams = plan.reading, []
            self.has_time_stamps = bool(self.table.time_unit or self._options.get("rate_hz"))
            yield from table_blocks(plan, chunks, self._stored_streams, self._options, self.tally)
            return
        yield from first_blocks
        if is_whole:
            return
        unpacked_bytes = 0
        for chunk in rest:
            yield from self.decoder.feed(chunk)
            unpacked_bytes += len(chunk)
            if not self.records and unpacked_bytes > MAX_BYTES_BEFORE_A_RECORD:
                limit = f"no CSI in its first {MAX_BYTES_BEFORE_A_RECORD >> 20} MiB"
                raise CaptureError(self._table_doubt or limit)
        yield from self.decoder.finish()

    def _table_in(self, head: bytes) -> TablePlan | None:
        """A home-made log may have a firmware's marker, and fields of its own after it."""
        if any(self._options.get(name) for name in COLUMN_OPTIONS):
            return find_table(head, self._options)
        if self.records > self.skipped / 4:
            return None
        try:
            plan = find_table(head, self._options)
        except CaptureError as doubt:
            self._table_doubt = str(doubt)  # a radio's records may yet follow
            return None
        # Where the lines are a firmware's, but damaged, few of them agree with each other.
        sound = sum(len(rows) for rows, _ in plan.csi.run.groups[:3]) if plan else 0
        return plan if sound >= min(self.skipped / 5 + 2 * self.records, 40) else None

    def _array_blocks(self, chunks: Iterator[bytes]) -> Iterator[Capture]:
        with open_variables(self._head, chunks, self._chunks.plain_file) as variables:
            if array := espectre_stream(variables, self._options):
                yield from self._blocks_of(array)
            elif structs := intel_structs(variables, self._options.get("variable")):
                yield from self.decoder.feed(b"".join(intel_records(structs, self.tally)))
                yield from self.decoder.finish()
            else:
                yield from self._blocks_of(array_stream(variables, self._options))

    def _blocks_of(self, array: StoredStream) -> Iterator[Capture]:
        self._stored_streams = [array.stream]
        self.has_time_stamps = bool(array.time_name or self._options.get("rate_hz"))
        if not is_selected(array.stream, self._options):
            return
        for block in array.blocks(self._options, self.tally):
            if array.declared:
                self._array_fraction_read = self.records / array.declared
            yield block

    def _why_no_packets(self) -> str:
        if self.streams and not any(is_selected(s, self._options) for s in self.streams):
            names = ", ".join(stream.name for stream in self.streams[:12])
            return f"has no such sender or stream; it has: {names}"
        if self.skipped:
            as_table = self._table_doubt and f". As a table: {self._table_doubt}"
            return f"has no usable CSI; skipped {describe_skipped(self.skipped_causes)}{as_table}"
        if self._table_doubt:
            return self._table_doubt
        if not self._head:
            return "is empty"
        if self._head.startswith(_PCAP_STARTS):
            return "is a packet capture with no Nexmon CSI in it"
        if format := resembled_format(self._head):
            return (
                f"has headers like those of {format}, but its records do not join up;"
                " it is in another tool's format, or damaged throughout"
            )
        return (
            "holds no CSI in a known format"
            " (if it is a serial port's log, check the baud rate and the firmware)"
        )


def describe_skipped(causes: Counter[str]) -> str:
    """The causes in one line, the commonest first.

    >>> describe_skipped(Counter({"record cut short": 2}))
    '2 x record cut short'
    """
    return ", ".join(f"{count} x {cause}" for cause, count in causes.most_common())


@contextmanager
def open_capture(
    path: FilePath, *, timed: bool = True, **options: Unpack[ReadOptions]
) -> Iterator[CaptureFile]:
    """Open a capture to go through it block by block, in flat memory. `-` is standard input.

    Unless `timed` is off, a capture whose clock is stuck or missing raises an error that asks for
    the rate. The other keywords are those of `ReadOptions`.
    """
    checked, name = checked_path(path), os.fspath(path)
    with ExitStack() as stack:
        with naming_errors(name):
            file = sys.stdin.buffer if name == "-" else stack.enter_context(checked.open("rb"))
        yield CaptureFile(name, file, options, timed)


def timed_blocks(file: CaptureFile) -> Iterator[Capture]:
    """Its blocks. A stuck clock may pass, but a file without any asks for the rate."""
    yield from file
    with naming_errors(file.name):
        if not file.has_time_stamps:
            raise no_clock_error(has_time_stamps=False, table=file.table)


def collect(file: CaptureFile) -> list[Capture]:
    """All of an open capture's streams, the busiest first."""
    collectors: dict[Stream, BlockCollector] = {}
    size_bytes = 0
    file.decoder.room = lambda stream, packets: (
        collectors[stream].room(packets) if stream in collectors else None
    )
    with naming_errors(file.name):
        for block in timed_blocks(file):
            size_bytes += block.csi.nbytes
            array_files.check_size("its CSI", size_bytes, size_bytes)
            if collector := collectors.get(block.stream):
                fraction = file.bytes_read / file.size_bytes if file.size_bytes else 1
                most = size_bytes / array_files.MAX_ARRAY_BYTES
                collector.add(block, min(max(fraction, most), 1))
            else:
                collectors[block.stream] = BlockCollector(block)
    file.decoder.room = None
    return sorted((c.capture() for c in collectors.values()), key=len, reverse=True)


def read_streams(path: FilePath, **options: Unpack[ReadOptions]) -> list[Capture]:
    """Every stream of a capture, the busiest first. The keywords are those of `ReadOptions`."""
    with open_capture(path, timed=False, **options) as file:
        captures = collect(file)
    log_skipped(file.name, file.skipped_causes)
    return captures


def log_skipped(name: str, causes: Counter[str]) -> None:
    """One warning for a file, if anything was skipped."""
    if causes.total():
        name = name if name.isprintable() else repr(name)
        _LOG.warning("stillroom: %s: skipped %s", name, describe_skipped(causes))


def read(path: FilePath, **options: Unpack[ReadOptions]) -> Capture:
    """The busiest stream of a capture in any supported format, which its content tells.

    The keywords are those of `ReadOptions`, such as `sender`, `stream`, `rate_hz`, `axes` and
    `csi_columns`. Damaged records are left out, and logged as one warning.
    `CaptureError` names the file and the cause if nothing can be read.

    >>> import tempfile
    >>> import numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/walk.npy", np.ones((200, 3, 30)))
    ...     capture = read(f"{folder}/walk.npy", rate_hz=100)
    >>> capture.csi.shape, capture.duration_s  # (time, link, subcarrier), and seconds
    ((200, 3, 30), 1.99)
    """
    return read_streams(path, **options)[0]


def no_clock_error(has_time_stamps: bool, table: TableReading | None = None) -> CaptureError:
    """Asks for the rate."""
    problem = "its clock stands still" if has_time_stamps else "has no time stamps"
    if table and table.time and not table.time_unit:
        return CaptureError(unclear_unit_message(table.time))
    if table and not has_time_stamps:
        return CaptureError(f"{problem}; name their column with --time-column, or {ASK_FOR_RATE}")
    return CaptureError(f"{problem}; {ASK_FOR_RATE}")


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Whatever goes wrong with a file becomes a `CaptureError` that begins with its name."""
    try:
        yield
    except CaptureError as error:
        if str(error).startswith(f"{name}: "):
            raise
        raise CaptureError(f"{name}: {error}") from error
    except IsADirectoryError:
        raise CaptureError(f"{name}: is a folder; name the captures in it") from None
    except OSError as error:
        raise CaptureError(f"{name}: {error.strerror or error}") from error
    except MemoryError:
        raise CaptureError(f"{name}: is too large for the memory that is available") from None
