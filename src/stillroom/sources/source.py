"""What all sources share: one clock, the choice of senders, and health counts."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from stillroom.capture import Capture
from stillroom.detect.verdicts import GAP_S
from stillroom.formats.decoders import ReadCounts
from stillroom.sources.address import Address
from stillroom.sources.health import SourceHealth, explain_silence, is_working
from stillroom.sources.senders import SenderTable

RECONNECT_S = 0.5
SLICE_BYTES = 16_384
"""A source's turn in the hub ends after this much."""
THIS_HOST = ("", "127.0.0.1", "::1")


class Batch(NamedTuple):
    """What one source delivered in one tick."""

    name: str
    blocks: list[Capture]
    arrival_s: float
    """The `time.monotonic()` at which its newest bytes arrived."""


@dataclass(slots=True)
class Origin:
    """One connection, peer host or pass through a file. Each has its own decoder and clock."""

    host: str = ""
    offset_s: float | None = None
    skipped: int = 0
    sender: str | None = None
    is_shared: bool = False
    """Several senders came through it, so its damage cannot be put down to one."""


class Source(ABC):
    """A radio's packets, as blocks whose time never decreases, however often it reconnects.

    `health` and `problem` may be read from any thread; the rest is for the hub.
    """

    def __init__(self, address: Address, senders: Collection[str] = ()) -> None:
        self.address = address
        self.health = SourceHealth()
        self.twins: Collection[str] = ()
        """Full names, as `1@HOST`, of nodes that share their id and so may never go by it alone."""
        self.hear_only(senders)
        self._senders = SenderTable[Origin]()
        self._latest_time_s = 0.0

    @property
    def problem(self) -> str | None:
        """None while packets come, and for the first seconds."""
        return None if is_working(self.health, time.monotonic()) else self.why_no_packets()

    def why_no_packets(self, *, has_worked: bool = False) -> str:
        """One line with the likely cause and its fix. `has_worked` tells of an earlier run."""
        return explain_silence(self.address, self.health, time.monotonic(), has_worked=has_worked)

    def skipped_of(self, sender: str) -> int:
        """The damaged records of a sender that has a host or a connection to itself."""
        known = self._senders.get(sender)
        return known.kept.skipped if known and not known.kept.is_shared else 0

    def hear_only(self, senders: Collection[str]) -> None:
        """Refuse every other sender that has not been heard yet; with none, refuse nobody."""
        self._listed = {sender.strip().lower() for sender in senders}

    def open(self) -> None:
        """Start connecting. A failure shows in `health` and is retried."""
        self.health.opened_s = time.monotonic()

    @abstractmethod
    def receive(self) -> bool:
        """Take one slice of what has arrived, without waiting. True if there may be more."""

    @abstractmethod
    def decode(self) -> list[Capture]:
        """The blocks in the slices taken since the last call."""

    @abstractmethod
    def close(self) -> None:
        """Release the port, socket or file."""

    def _note_decoder(self, decoder: ReadCounts, origin: Origin) -> None:
        if (skipped := decoder.skipped) > origin.skipped:
            self.health.skipped += skipped - origin.skipped
            [(self.health.skip_cause, _)] = decoder.skipped_causes.most_common(1)
            origin.skipped = skipped

    def _refuse(self, count: int) -> None:
        self.health.refused += count
        self.health.last_refusal_s = time.monotonic()

    def _admit(self, blocks: list[Capture], origin: Origin, arrival_s: float) -> list[Capture]:
        """Keep the blocks of wanted senders, named in full and on the source's clock."""
        health = self.health
        admitted = []
        for block in blocks:
            sender = self._full_name(block, origin, arrival_s)
            is_wanted = self._is_wanted(sender, block, origin)
            if not (is_wanted and self._senders.make_room(sender, arrival_s)):
                self._refuse(len(block))
                continue
            if origin.offset_s is None:
                origin.offset_s = self._offset_s(blocks, arrival_s)
            if origin.offset_s or sender != block.stream.sender:
                block = _moved(block, sender, origin.offset_s)
            if origin.sender != sender:
                origin.sender, origin.is_shared = sender, origin.sender is not None
            self._senders.note(sender, origin, len(block), arrival_s)
            health.last_packet_s = arrival_s
            self._latest_time_s = max(self._latest_time_s, block.time_s.item(-1))
            health.packets += len(block)
            health.format = block.stream.format
            admitted.append(block)
        return admitted

    def _offset_s(self, first_blocks: list[Capture], arrival_s: float) -> float:
        """Place a new origin's clock so that the time spent disconnected is a gap."""
        if self.health.last_packet_s is None:
            return 0.0
        start_s = min(float(block.time_s[0]) for block in first_blocks)
        return self._latest_time_s + max(arrival_s - self.health.last_packet_s, 1e-3) - start_s

    def _full_name(self, block: Capture, origin: Origin, now_s: float) -> str:
        """A MAC names the transmitter, which many receivers hear, so the receiver is added.

        A node id names the receiver itself, and follows it to a new address.
        """
        sender = block.stream.sender
        owner = self._senders.get(sender)
        is_free = not owner or owner.kept.host == origin.host or now_s - owner.heard_s > GAP_S
        names_receiver = origin.host in THIS_HOST or (sender != "" and ":" not in sender)
        full = f"{sender}@{origin.host}" if sender else origin.host
        return sender if names_receiver and is_free and full not in self.twins else full

    def _is_wanted(self, sender: str, block: Capture, origin: Origin) -> bool:
        if not self._listed or self._senders.get(sender):
            return True
        names = (sender, block.stream.sender, origin.host)
        return any(name.lower() in self._listed for name in names)


def _moved(block: Capture, sender: str, offset_s: float) -> Capture:
    stream = block.stream if sender == block.stream.sender else replace(block.stream, sender=sender)
    time_s = block.time_s + offset_s if offset_s else block.time_s
    return Capture._unchecked(
        block.csi, time_s, block.subcarriers, block.rssi_dbm, stream, block.reported
    )
