"""Datagram sources.

They have no thread: the kernel's socket buffer is the bounded queue, and the kernel stamps each
datagram's arrival and counts the drops. A reader thread would queue for the GIL once per datagram.

A block costs far more than a packet in it. So the hosts on a busy port take turns, the longest
waiting first, and their blocks grow with the load while the socket is still emptied in time.
"""

import mmap
import socket
import struct
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter

from stillroom.capture import Capture
from stillroom.formats import DatagramDecoder
from stillroom.sources.address import Address
from stillroom.sources.senders import MAX_SENDERS, SenderTable
from stillroom.sources.source import RECONNECT_S, SLICE_BYTES, Origin, Source
from stillroom.sources.transports import explain

QUEUE_BYTES = 4 << 20
"""Asked of the kernel, which grants at most `net.core.rmem_max`."""
SLICE_DATAGRAMS = 64
MAX_DATAGRAM_BYTES = 65_535
NOTES_BYTES = 64
ASK_AGAIN_S = 10.0
DECODING_S = 0.012
"""Of processor time, after which the hosts that have not had their turn wait for the next tick."""
TURNS_PER_LOOK = 8
"""Reading that clock is a system call."""

# Linux socket options that the socket module does not name.
SO_TIMESTAMP = 29
SO_RXQ_OVFL = 40
TIMEVAL = struct.Struct("ll")


@dataclass(slots=True)
class _Peer:
    decoder: DatagramDecoder
    origin: Origin
    is_plain: bool = False
    """Each datagram is one packet of its one sender, so it can be thinned before it is decoded."""


@dataclass(slots=True)
class _Waiting:
    """What a host has sent since its last turn."""

    host: str
    due_s: float
    datagrams: list[bytes]
    arrivals_s: list[float]


class UdpSource(Source):
    """Listens on a port. Each peer host gets its own decoder, so garbage stays with its sender."""

    def __init__(self, address: Address, senders: Collection[str]) -> None:
        super().__init__(address, senders)
        self._allowed_hosts = {str(peer) for peer in address.peers}
        self._socket: socket.socket | None = None
        self._retry_s = 0.0
        self._buffer = mmap.mmap(-1, MAX_DATAGRAM_BYTES)
        """Its slices are bytes. Allocating this much for each datagram would cost more."""
        self._pending: dict[str, _Waiting] = {}
        self._peers = SenderTable[_Peer]()
        self._overflows = b""
        """The kernel's count of drops, as it last gave it."""

    def open(self) -> None:
        super().open()
        self._connect()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
        self.health.connected = False

    def receive(self) -> bool:
        if self._socket is None:
            if time.monotonic() >= self._retry_s:
                self._connect()
            return False
        health, pending, receive = self.health, self._pending, self._socket.recvmsg_into
        buffers = [buffer := self._buffer]
        now_s = time.monotonic()
        to_monotonic_s = now_s - time.time()
        arrival_s = health.last_byte_s or health.opened_s
        size, has_more = 0, True
        for _ in range(SLICE_DATAGRAMS):
            try:
                length, notes, _, peer = receive(buffers, NOTES_BYTES)
            except OSError:  # Emptied, or an ICMP error left over from a command to FeitCSI.
                has_more = False
                break
            stamp_s = now_s
            for _, kind, note in notes:
                if kind == SO_TIMESTAMP:
                    seconds, microseconds = TIMEVAL.unpack(note)
                    stamp_s = seconds + microseconds * 1e-6 + to_monotonic_s
                elif kind == SO_RXQ_OVFL and note != self._overflows:
                    self._note_overflows(note)
            # The kernel stamps by the wall clock, which can jump.
            if stamp_s > arrival_s:
                arrival_s = stamp_s if stamp_s < now_s else now_s
            health.last_byte_s = arrival_s
            if waiting := pending.get(peer[0]) or self._start_waiting(peer[0], arrival_s):
                waiting.datagrams.append(buffer[:length])
                waiting.arrivals_s.append(arrival_s)
            if (size := size + length) >= SLICE_BYTES:
                break
        health.bytes += size
        return has_more

    def decode(self) -> list[Capture]:
        blocks: list[Capture] = []
        now_s = time.monotonic()
        due = [waiting for waiting in self._pending.values() if waiting.due_s <= now_s]
        due.sort(key=attrgetter("due_s"))
        self.waited_s = now_s - due[0].due_s if due else 0.0
        deadline_s = time.thread_time() + DECODING_S if due else 0.0
        for turn, waiting in enumerate(due, 1):
            del self._pending[waiting.host]
            blocks += self._take_turn(waiting)
            if turn % TURNS_PER_LOOK == 0 and time.thread_time() > deadline_s:
                break
        return blocks

    def _note_overflows(self, note: bytes) -> None:
        before, after = (int.from_bytes(count, sys.byteorder) for count in (self._overflows, note))
        self._drop((after - before) % 2**32)
        self._overflows = note

    def _start_waiting(self, host: str, arrival_s: float) -> _Waiting | None:
        known = self._peers.get(host)
        if not known and len(self._pending) >= 2 * MAX_SENDERS:
            self._refuse(1)
            return None
        due_s = max(arrival_s, known.kept.origin.due_s) if known else arrival_s
        return self._pending.setdefault(host, _Waiting(host, due_s, [], []))

    def _take_turn(self, waiting: _Waiting) -> list[Capture]:
        host, datagrams, arrivals_s = waiting.host, waiting.datagrams, waiting.arrivals_s
        now_s, known = arrivals_s[-1], self._peers.get(host)
        if not (peer := known.kept if known else self._new_peer(host, now_s)):
            self._refuse(len(datagrams))
            return []
        if (thins_datagrams := peer.is_plain) and self.thinning.kept_share < 1:
            if not (chosen := self._thin_out(host, len(datagrams))):
                self._note_unread(host, peer, now_s)
                return []
            datagrams, arrivals_s = [datagrams[i] for i in chosen], [arrivals_s[i] for i in chosen]
        before = self.health.packets
        blocks = self._admit(peer.decoder.feed(datagrams, arrivals_s), peer.origin, arrivals_s[-1])
        packets = self.health.packets - before
        peer.is_plain = packets == len(datagrams) and not peer.origin.is_shared
        self._peers.note(host, peer, packets, now_s)
        self._note_decoder(peer.decoder, peer.origin)
        return blocks if thins_datagrams else self._thinned(blocks)

    def _note_unread(self, host: str, peer: _Peer, now_s: float) -> None:
        """It has not fallen silent, so it keeps its place and its name."""
        self.health.last_packet_s = max(now_s, self.health.last_packet_s or 0.0)
        self._peers.note(host, peer, 0, now_s)
        if peer.origin.sender is not None and self._senders.get(peer.origin.sender):
            self._senders.note(peer.origin.sender, peer.origin, 0, now_s)

    def _new_peer(self, host: str, now_s: float) -> _Peer | None:
        plain_host = host.removeprefix("::ffff:")
        if self._allowed_hosts and plain_host not in self._allowed_hosts:
            return None
        if not self._peers.make_room(host, now_s):
            return None
        return _Peer(DatagramDecoder(**self.address.read_options), Origin(plain_host))

    def _connect(self) -> None:
        family = socket.AF_INET6 if ":" in self.address.host else socket.AF_INET
        link = socket.socket(family, socket.SOCK_DGRAM)
        try:
            link.setblocking(False)
            with suppress(OSError):  # macOS refuses more than its limit, where Linux caps it
                link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, QUEUE_BYTES)
            if sys.platform == "linux":
                link.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
                link.setsockopt(socket.SOL_SOCKET, SO_RXQ_OVFL, 1)
            self._attach(link)
        except OSError as error:
            link.close()
            self.health.error = explain(error, self.address)
            # A failed name look-up can block the hub, so it is not repeated at the usual pace.
            is_look_up = isinstance(error, socket.gaierror)
            self._retry_s = time.monotonic() + (60.0 if is_look_up else RECONNECT_S)
        else:
            self._socket = link
            self.health.connected, self.health.error = True, None

    def _attach(self, link: socket.socket) -> None:
        link.bind((self.address.host, self.address.port))


class FeitCsiSource(UdpSource):
    """Asks `feitcsi --udp-socket` to measure, and asks again whenever it falls silent."""

    _asked_s = -ASK_AGAIN_S

    def receive(self) -> bool:
        has_more = super().receive()
        now_s = time.monotonic()
        if now_s - max(self._asked_s, self.health.last_byte_s or self._asked_s) >= ASK_AGAIN_S:
            if self._asked_s > 0:
                self._send("stop")  # Each command starts a measurement beside any earlier one.
            self._asked_s = now_s
            address = self.address
            self._send(
                f"feitcsi --frequency {address.frequency_mhz} --channel-width {address.width} "
                f"--format {address.format} --mode {address.mode}"
            )
        return has_more

    def close(self) -> None:
        self._send("stop")
        super().close()

    def _attach(self, link: socket.socket) -> None:
        link.connect((self.address.host, self.address.port))

    def _send(self, command: str) -> None:
        if self._socket:
            with suppress(OSError):  # The silence that follows is reported, and it is sent again.
                self._socket.send(command.encode())
