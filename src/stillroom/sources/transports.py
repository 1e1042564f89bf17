"""Where byte streams come from.

A transport is a generator. It yields what has arrived (perhaps nothing) without waiting for more,
raises `OSError` when the connection is lost, and returns when its input is over for good.
"""

import errno
import os
import select
import socket
import stat
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from stillroom.capture import GAP_S
from stillroom.errors import SourceError
from stillroom.sources.address import EXAMPLES, Address
from stillroom.sources.espectre import BoardSession
from stillroom.sources.source import SLICE_BYTES

_WHILE_SERVING = "if the alarm has it, use the checks and tests on its dashboard"

CONNECT_TIMEOUT_S = 2.0
HEAD_BYTES = 65_536
"""Enough of a file's start to hold its header."""
KEEPALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}


class StreamMark(Enum):
    """What a transport yields between its bytes."""

    RESTART = auto()
    """The stream is over; any bytes that follow begin a new one."""
    PAST = auto()
    """The next piece was written before we came. It shows the format, but is not live."""
    REFUSED = auto()
    """A connection was turned away."""
    WAITING = auto()
    """Nothing, from a connection whose other end has yet to accept or refuse."""


Pieces = Generator[bytes | StreamMark, None, None]


def read_serial(address: Address, is_first: bool) -> Pieces:
    """Hold the port exclusively, at the address's baud rate."""
    # DTR and RTS stay as the driver sets them: changing either alone resets most ESP32 boards.
    with serial.Serial(str(address.path), address.baud, timeout=0, exclusive=True) as port:
        while True:
            yield port.read(SLICE_BYTES)


def read_tcp(address: Address, is_first: bool) -> Pieces:
    """Connect to a node that serves its bytes."""
    with socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_S) as link:
        yield from _read_connection(link)
    raise ConnectionResetError(errno.ECONNRESET, "the other end closed the connection")


def read_espectre(address: Address, is_first: bool) -> Pieces:
    """Hold the one streaming session that an ESPectre 3 board allows."""
    with socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_S) as link:
        session = BoardSession(address)
        link.sendall(session.request)
        for received in _read_connection(link):
            frames = b"".join(session.frames_in(received))
            yield frames if session.is_streaming else StreamMark.WAITING
    raise ConnectionResetError(errno.ECONNRESET, "the board closed the connection")


def read_tcp_listener(address: Address, is_first: bool) -> Pieces:
    """Serve one connection at a time. A newcomer displaces only one that has fallen silent."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    allowed_hosts = {str(peer) for peer in address.peers}
    with socket.create_server((address.host, address.port), family=family) as listener:
        listener.setblocking(False)
        pieces: Pieces | None = None
        heard_s = 0.0
        try:
            while True:
                piece = next(pieces, None) if pieces else b""
                if piece is None:
                    pieces, piece = None, StreamMark.RESTART
                elif piece:
                    heard_s = time.monotonic()
                elif caller := _accept(listener):
                    link, host = caller
                    is_busy = pieces and time.monotonic() - heard_s < GAP_S
                    if is_busy or (allowed_hosts and host not in allowed_hosts):
                        link.close()
                        piece = StreamMark.REFUSED
                    else:
                        if pieces:
                            pieces.close()
                            piece = StreamMark.RESTART
                        pieces, heard_s = _read_caller(link), time.monotonic()
                yield piece
        finally:
            if pieces:
                pieces.close()


def _accept(listener: socket.socket) -> tuple[socket.socket, str] | None:
    try:
        link, peer = listener.accept()
    except (BlockingIOError, ConnectionError):
        return None
    return link, peer[0]


def _read_caller(link: socket.socket) -> Pieces:
    with link, suppress(OSError):
        yield from _read_connection(link)


def _read_connection(link: socket.socket) -> Generator[bytes, None, None]:
    link.setblocking(False)
    # Without probes, a peer that lost power would hold the connection open for ever.
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in KEEPALIVE.items():
        if hasattr(socket, option):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    while True:
        try:
            piece = link.recv(SLICE_BYTES)
        except BlockingIOError:
            yield b""
            continue
        if not piece:
            return
        yield piece


def read_stdin(address: Address, is_first: bool) -> Pieces:
    """Until standard input is closed."""
    descriptor = sys.stdin.fileno()
    while True:
        if not select.select([descriptor], [], [], 0)[0]:
            yield b""
        elif piece := os.read(descriptor, SLICE_BYTES):
            yield piece
        else:
            return


def read_file(address: Address, is_first: bool) -> Pieces:
    """Follow a FIFO from writer to writer, or a growing file from its present end."""
    path = address.path
    with open(path, "rb", 0, opener=_open_detached) as file:
        opened = os.fstat(file.fileno())
        is_fifo = stat.S_ISFIFO(opened.st_mode)
        if is_first and opened.st_size and not is_fifo:
            # Yesterday's movements must not raise an alarm today.
            yield StreamMark.PAST
            yield file.read(min(HEAD_BYTES, opened.st_size))
            file.seek(opened.st_size)
        has_writer = False
        while True:
            piece = file.read(SLICE_BYTES)
            if piece == b"":
                if is_fifo and has_writer:
                    yield StreamMark.RESTART
                now = path.stat()
                if now.st_ino != opened.st_ino or (not is_fifo and now.st_size < file.tell()):
                    raise OSError(errno.ESTALE, "the file was replaced")
            has_writer = piece != b""
            yield piece or b""


def is_serial_port(path: Path) -> bool:
    """Whatever it is called, and through any links."""
    if not path.is_char_device():
        return False
    try:
        with open(path, "rb", 0, opener=_open_detached) as device:
            return device.isatty()
    except OSError:
        return path.resolve().name.startswith("tty")  # for the advice on why it does not open


def _open_detached(name: str, flags: int) -> int:
    """Without waiting, and without making it our terminal, whose hang-up would stop us."""
    return os.open(name, flags | os.O_NONBLOCK | os.O_NOCTTY)


TRANSPORTS: dict[str, Callable[[Address, bool], Pieces]] = {
    "serial": read_serial,
    "tcp": read_tcp,
    "tcp-listen": read_tcp_listener,
    "espectre": read_espectre,
    "stdin": read_stdin,
    "file": read_file,
}


def explain(error: Exception, address: Address) -> str:
    """One line on why a source cannot be read, with the usual fix."""
    place = f"{address.host}:{address.port}" if address.host else str(address.path)
    match address.scheme, getattr(error, "errno", None):
        case "serial", errno.ENOENT:
            return f"{place} does not exist: plug the board in with a cable that carries data"
        case "serial", errno.EACCES:
            return f"no permission to open {place}: add this user to the dialout group"
        case "serial", errno.EAGAIN | errno.EBUSY:
            return f"{place} is in use: close the serial monitor, or {_WHILE_SERVING}"
        case "serial", None:
            return f"{place} was unplugged or is not a serial port ({error})"
        case _, errno.EADDRINUSE:
            return f"{place} is in use: choose another port, or {_WHILE_SERVING}"
        case _, errno.EADDRNOTAVAIL:
            return f"{address.host} is not this computer: listen on 0.0.0.0, not the node's address"
        case "espectre", errno.ECONNREFUSED:
            return f"nothing listens at {place}: the board must run ESPectre 3, with direct_api on"
        case _, errno.ECONNREFUSED:
            return f"nothing listens at {place}: start the sender, or use tcp-listen:// if it dials"
        case _:
            return f"{place}: {getattr(error, 'strerror', None) or error}"


@dataclass(frozen=True)
class SerialPort:
    """A USB serial port."""

    device: str
    path: str
    """One that still leads to this board after a reboot, where the system has such names."""
    description: str


def usb_serial_ports() -> list[SerialPort]:
    """Those that are plugged in now."""
    ports = sorted(port for port in comports() if port.vid is not None)
    # Boards of one make that have no serial number share a name, so they go by their socket.
    makes = Counter((port.vid, port.pid, port.serial_number) for port in ports)
    found = []
    for port in ports:
        is_unique = port.serial_number and makes[port.vid, port.pid, port.serial_number] == 1
        links = sorted(Path("/dev/serial").glob("by-id/*" if is_unique else "by-path/*"))
        own = (str(link) for link in links if link.resolve() == Path(port.device))
        found.append(SerialPort(port.device, next(own, port.device), port.description))
    return found


def only_usb_serial_port() -> str:
    """The port of the one board that is plugged in."""
    ports = [port.device for port in usb_serial_ports()]
    if len(ports) != 1:
        found = f"several are plugged in: {', '.join(ports)}" if ports else "no USB board is found"
        raise SourceError(f"name a source, such as {EXAMPLES} ({found})")
    return ports[0]
