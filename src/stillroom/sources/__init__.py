"""Live radios. A URL names a `Source`; a `Hub` reads many of them fairly and yields blocks."""

import os
import socket
from collections.abc import Collection
from pathlib import Path

from stillroom.errors import SettingError
from stillroom.sources.address import Address, parse_address
from stillroom.sources.bytestream import ByteSource
from stillroom.sources.health import SourceHealth
from stillroom.sources.hub import Hub
from stillroom.sources.paced import PacedSource, ReplaySource
from stillroom.sources.source import Batch, Source
from stillroom.sources.udp import FeitCsiSource, UdpSource

__all__ = [
    "Address",
    "Batch",
    "Hub",
    "PacedSource",
    "Source",
    "SourceHealth",
    "open_source",
    "parse_address",
]

SOURCES: dict[str, type[ByteSource | UdpSource | ReplaySource]] = {
    "serial": ByteSource,
    "tcp": ByteSource,
    "tcp-listen": ByteSource,
    "espectre": ByteSource,
    "stdin": ByteSource,
    "file": ByteSource,
    "udp": UdpSource,
    "feitcsi": FeitCsiSource,
    "replay": ReplaySource,
}


def open_source(
    url: str,
    *,
    senders: Collection[str] = (),
    base_dir: Path = Path(),
) -> Source:
    """The source that `url` names. Nothing is opened until it joins a `Hub`.

    With `senders` (MAC addresses, node ids or IP addresses), all others are refused.
    Relative paths start at `base_dir`.
    """
    address = parse_address(url, base_dir)
    if not _works_here(address.scheme):
        raise SettingError(
            f"source {address.url!r}: {address.scheme}: needs Linux or macOS; on this system use"
            " a serial port such as COM3, tcp://, tcp-listen:// or replay:"
        )
    return SOURCES[address.scheme](address, senders)


def _works_here(scheme: str) -> bool:
    if scheme in ("udp", "feitcsi"):
        return hasattr(socket.socket, "recvmsg")
    return scheme not in ("file", "stdin") or hasattr(os, "O_NONBLOCK")
