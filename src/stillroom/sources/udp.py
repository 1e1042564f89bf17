"""Datagram sources.

They have no thread: the kernel's socket buffer is the bounded queue, and the kernel stamps each
datagram's arrival and counts the drops. A reader thread would queue for the GIL once per datagram.
"""

import socket
import struct
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from stillroom.capture import Capture
from stillroom.formats import DatagramDecoder
from stillroom.sources.address import Address
from stillroom.sources.senders import SenderTable
from stillroom.sources.source import RECONNECT_S, SLICE_BYTES, Origin, Source
from stillroom.sources.transports import explain

QUEUE_BYTES = 4 << 20
"""Asked of the kernel, which grants at most `net.core.rmem_max`."""
SLICE_DATAGRAMS = 64
MAX_DATAGRAM_BYTES = 65_535
NOTES_BYTES = 64
ASK_AGAIN_S = 10.0

# Linux socket options that the socket module does not name.
SO_TIMESTAMP = 29
SO_RXQ_OVFL = 40
TIMEVAL = struct.Struct("ll")


class UdpSource(Source):
    """Listens on a port. Each peer host gets its own decoder, so garbage stays with its sender."""

    def __init__(self, address: Address, senders: Collection[str]) -> None:
        super().__init__(address, senders)
        self._allowed_hosts = {str(peer) for peer in address.peers}
        self._socket: socket.socket | None = None
        self._retry_s = 0.0
        self._pending: dict[str, tuple[list[bytes], list[float]]] = {}
        self._peers = SenderTable[tuple[DatagramDecoder, Origin]]()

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
        health, pending, receive = self.health, self._pending, self._socket.recvmsg
        now_s = time.monotonic()
        to_monotonic_s = now_s - time.time()
        arrival_s = health.last_byte_s or health.opened_s
        size = 0
        for _ in range(SLICE_DATAGRAMS):
            try:
                datagram, notes, _, peer = receive(MAX_DATAGRAM_BYTES, NOTES_BYTES)
            except OSError:  # Emptied, or an ICMP error left over from a command to FeitCSI.
                health.bytes += size
                return False
            stamp_s = now_s
            for _, kind, note in notes:
                if kind == SO_TIMESTAMP:
                    seconds, microseconds = TIMEVAL.unpack(note)
                    stamp_s = seconds + microseconds * 1e-6 + to_monotonic_s
                elif kind == SO_RXQ_OVFL:
                    health.dropped = int.from_bytes(note, sys.byteorder)
            # The kernel stamps by the wall clock, which can jump.
            if stamp_s > arrival_s:
                arrival_s = stamp_s if stamp_s < now_s else now_s
            health.last_byte_s = arrival_s
            if peer[0] not in pending:
                pending[peer[0]] = [], []
            datagrams, arrivals_s = pending[peer[0]]
            datagrams.append(datagram)
            arrivals_s.append(arrival_s)
            size += len(datagram)
            if size >= SLICE_BYTES:
                break
        health.bytes += size
        return True

    def decode(self) -> list[Capture]:
        blocks = []
        pending, self._pending = self._pending, {}
        for peer, (datagrams, arrivals_s) in pending.items():
            now_s = arrivals_s[-1]
            known = self._peers.get(peer)
            if not (reader := known.kept if known else self._welcome(peer, now_s)):
                self._refuse(len(datagrams))
                continue
            decoder, origin = reader
            packets = self.health.packets
            blocks += self._admit(decoder.feed(datagrams, arrivals_s), origin, now_s)
            self._peers.note(peer, reader, self.health.packets - packets, now_s)
            self._note_decoder(decoder, origin)
        return blocks

    def _welcome(self, peer: str, now_s: float) -> tuple[DatagramDecoder, Origin] | None:
        host = peer.removeprefix("::ffff:")
        if self._allowed_hosts and host not in self._allowed_hosts:
            return None
        if not self._peers.make_room(peer, now_s):
            return None
        return DatagramDecoder(**self.address.read_options), Origin(host)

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
