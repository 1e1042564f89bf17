"""Sources of bytes: a thread keeps the connection up and fills a bounded queue."""

import os
import queue
import threading
import time
from collections.abc import Collection
from contextlib import closing

from stillroom.capture import Capture
from stillroom.formats import ByteDecoder
from stillroom.sources.address import Address
from stillroom.sources.source import RECONNECT_S, SLICE_BYTES, Origin, Source
from stillroom.sources.transports import TRANSPORTS, StreamMark, explain, is_serial_port

QUEUE_PIECES = 1024
"""Twenty seconds of a serial port, and at most 16 MB."""
NAP_S = 0.02
"""The pause after a short read. A terminal driver holds 4 kB, which is 20 ms at 2 Mbaud."""
SHORT_READ_BYTES = 2048


class ByteSource(Source):
    """A serial port, TCP connection, pipe or growing file.

    When the queue is full, a serial port loses reads; the others just make their writer wait.
    """

    def __init__(self, address: Address, senders: Collection[str]) -> None:
        super().__init__(address, senders)
        self._queue: queue.Queue[tuple[bytes | StreamMark, float]] = queue.Queue(QUEUE_PIECES)
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, name=address.url, daemon=True)
        self._is_read_to_end = False
        self._pending: list[tuple[bytes | StreamMark, float]] = []
        self._decoder, self._origin = ByteDecoder(**address.read_options), Origin()
        self._next_is_past = False

    @property
    def may_be_thinned(self) -> bool:
        return self.address.scheme not in ("stdin", "file")

    def open(self) -> None:
        super().open()
        self._reader.start()

    def close(self) -> None:
        self._closing.set()
        if self._reader.is_alive():
            self._reader.join()

    def receive(self) -> bool:
        size = 0
        while size < SLICE_BYTES:
            if self._queue.empty():
                return False
            piece, arrival_s = self._queue.get()
            self._pending.append((piece, arrival_s))
            size += len(piece) if isinstance(piece, bytes) else SLICE_BYTES
        return True

    def decode(self) -> list[Capture]:
        blocks: list[Capture] = []
        run: list[bytes] = []
        arrival_s = 0.0
        pending, self._pending = self._pending, []
        for piece, arrival_s in pending:
            if piece is StreamMark.RESTART:
                blocks += self._feed(run, arrival_s) + self._restart(arrival_s)
                run = []
            elif isinstance(piece, StreamMark):
                self._next_is_past = True
            elif self._next_is_past:
                self._decoder.feed(piece, arrival_s)
                self._origin.skipped = self._decoder.skipped
                self._next_is_past = False
            else:
                run.append(piece)
        blocks += self._feed(run, arrival_s)
        self.health.ended = self._is_read_to_end and self._queue.empty()
        return self._thinned(blocks)

    def _feed(self, pieces: list[bytes], arrival_s: float) -> list[Capture]:
        if not pieces:
            return []
        data = b"".join(pieces)
        self.health.bytes += len(data)
        self.health.last_byte_s = arrival_s
        blocks = self._decoder.feed(data, arrival_s)
        self._note_decoder(self._decoder, self._origin)
        return self._admit(blocks, self._origin, arrival_s)

    def _restart(self, arrival_s: float) -> list[Capture]:
        """A new stream may open with a header, or be of another format."""
        blocks = self._admit(self._decoder.finish(), self._origin, arrival_s)
        self._note_decoder(self._decoder, self._origin)
        self._decoder, self._origin = ByteDecoder(**self.address.read_options), Origin()
        return blocks

    def _read(self) -> None:
        health = self.health
        is_first, has_connected = True, False
        while not self._closing.is_set():
            try:
                # A name such as udev's shows what it is only once the board is plugged in.
                if self.address.scheme == "file" and is_serial_port(self.address.path):
                    self.address = self.address.model_copy(update={"scheme": "serial"})
                with closing(TRANSPORTS[self.address.scheme](self.address, is_first)) as pieces:
                    for piece in pieces:
                        if not health.connected and piece is not StreamMark.WAITING:
                            health.connected, health.error, has_connected = True, None, True
                        self._offer(piece)
                        is_short = not isinstance(piece, bytes) or len(piece) < SHORT_READ_BYTES
                        if self._closing.wait(NAP_S if is_short else 0):
                            break
                self._offer(StreamMark.RESTART)
                health.connected, self._is_read_to_end = False, True
                return
            except Exception as error:  # Drivers fail with more than OSError.
                if health.connected:
                    self._offer(StreamMark.RESTART)
                health.connected, health.error = False, explain(error, self.address)
            # A file that was missing or replaced is new; an unreadable one still holds the past.
            is_first = is_first and not has_connected and os.path.lexists(self.address.path)
            self._closing.wait(RECONNECT_S)

    def _offer(self, piece: bytes | StreamMark) -> None:
        if piece is StreamMark.REFUSED:
            self._refuse(1)
            return
        while piece and piece is not StreamMark.WAITING and not self._closing.is_set():
            if not self._queue.full():
                self._queue.put((piece, time.monotonic()))
                return
            if self.address.scheme == "serial" and isinstance(piece, bytes):
                self._drop(1)
                return
            self._closing.wait(NAP_S)
