"""Bytes or datagrams in, `Capture` blocks out, for whichever format they turn out to be."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.parser import ABSENT, ARRIVAL_NS, Parser, Tally
from stillroom.formats.options import ReadOptions, checked_options
from stillroom.formats.registry import RADIO_FORMATS, find_parser, is_ruview_report

if TYPE_CHECKING:
    from stillroom.formats.decoding.sorter import Room, StreamSorter

UNRECOGNISED_BYTES_KEPT = 1 << 17
_LONGEST_HEADER = 512
_BY_MAGIC = {magic: format for format in RADIO_FORMATS for magic in format.magics}
_WITHOUT_MAGIC = [format for format in RADIO_FORMATS if not format.magics]


class ReadCounts(ABC):
    """What a decoder or an open file has found so far."""

    tally: Tally

    @property
    @abstractmethod
    def streams(self) -> list[Stream]:
        """Those seen so far, whether or not the options select them."""

    @property
    def format(self) -> str | None:
        """Such as `intel5300`; None until a record has been decoded."""
        return next((stream.format for stream in self.streams), None)

    @property
    def records(self) -> int:
        """CSI records decoded, over all streams; for Nexmon, datagrams."""
        return self.tally.records

    @property
    def skipped(self) -> int:
        """Damaged records, or stretches of bytes, that were left out."""
        return self.tally.skipped.total()

    @property
    def skipped_causes(self) -> Counter[str]:
        """`skipped`, by cause."""
        return self.tally.skipped


class _Decoder(ReadCounts):
    def __init__(self, **options: Unpack[ReadOptions]) -> None:
        self.options = checked_options(options)
        self.tally = Tally()
        self._sorters: dict[Parser, StreamSorter] = {}

    @property
    def streams(self) -> list[Stream]:
        return [stream for sorter in self._sorters.values() for stream in sorter.streams]

    def _adopt(self, parser: Parser, origin_ns: int | None = None) -> Parser:
        from stillroom.formats.decoding.sorter import StreamSorter  # imports numba

        self._sorters[parser] = StreamSorter(parser, origin_ns)
        return parser


class ByteDecoder(_Decoder):
    """For a file, a serial port, a pipe or a TCP socket.

    Once the format is known, any chunking gives the same packets.
    A binary record is released once the next header has arrived, which shows that it is whole.
    The keywords are those of `ReadOptions`.
    """

    def __init__(self, **options: Unpack[ReadOptions]) -> None:
        super().__init__(**options)
        self._parser: Parser | None = None
        self.room: Room | None = None
        self._head = b""
        self._arrival_ns = ABSENT

    def feed(self, data: bytes, arrival_s: float | None = None) -> list[Capture]:
        """`arrival_s`, on any steady clock, stands in where the radio's is stuck or restarts."""
        if arrival_s is not None:
            self._arrival_ns = round(arrival_s * 1e9)
        return self._decode(bytes(data), final=False)

    def finish(self) -> list[Capture]:
        """Release what was held back, at the end of the input."""
        return self._decode(b"", final=True)

    def _decode(self, data: bytes, *, final: bool) -> list[Capture]:
        if self._parser is None:
            start = 0 if final else max(len(self._head) - _LONGEST_HEADER, 0)
            data = self._head + data
            parser = find_parser(data, self.options, self.tally, start=start, is_whole=final)
            if parser is None:
                self._head = data[-UNRECOGNISED_BYTES_KEPT:]
                return []
            self._parser, self._head = self._adopt(parser), b""
        records = self._parser.parse(data, final=final)
        records.table[:, ARRIVAL_NS] = self._arrival_ns
        return self._sorters[self._parser].sort(records, final=final, room=self.room)


class DatagramDecoder(_Decoder):
    """For UDP. Senders and formats may mix; time counts from the first datagram's arrival."""

    def __init__(self, **options: Unpack[ReadOptions]) -> None:
        super().__init__(**options)
        self._origin_ns: int | None = None
        self._by_start: dict[bytes, Parser] = {}
        self._of_files: Parser | None = None

    def feed(self, datagrams: Sequence[bytes], arrival_s: Sequence[float]) -> list[Capture]:
        """Decode a batch, given when each datagram arrived on any steady clock."""
        batches: dict[Parser, tuple[list[bytes], list[int]]] = {}
        for datagram, time_s in zip(datagrams, arrival_s, strict=True):
            arrival_ns = int(time_s * 1e9 + 0.5)
            if (parser := self._by_start.get(datagram[:2])) is None:
                if is_ruview_report(datagram):
                    continue
                parser = self._parser_for(datagram, arrival_ns)
            if parser is None:
                self.tally.skipped["datagram of no known format"] += 1
                continue
            batch = batches.get(parser) or batches.setdefault(parser, ([], []))
            batch[0].append(datagram)
            batch[1].append(arrival_ns)
        blocks = []
        for parser, batch in batches.items():
            blocks += self._sorters[parser].sort(parser.parse_datagrams(*batch), final=True)
        return blocks

    def finish(self) -> list[Capture]:
        """Release a Nexmon frame that was waiting for more parts."""
        return [
            block
            for parser, sorter in self._sorters.items()
            for block in sorter.sort(parser.parse(b"", final=True), final=True)
        ]

    def _parser_for(self, datagram: bytes, arrival_ns: int) -> Parser | None:
        """A format with a magic number, or else the one that is sent as it stands in files."""
        format = _BY_MAGIC.get(datagram[:2])
        if format is None and self._of_files:
            return self._of_files
        if format:
            parser = self._by_start[datagram[:2]] = format.new_parser(self.options, self.tally)
        elif found := find_parser(datagram, self.options, self.tally, _WITHOUT_MAGIC):
            parser = self._of_files = self._by_start[datagram[:2]] = found
        else:
            return None
        if self._origin_ns is None:
            self._origin_ns = arrival_ns
        return self._adopt(parser, self._origin_ns)
