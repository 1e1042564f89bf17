"""What all sources share: one clock, the choice of senders, and health counts."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from stillroom.capture import GAP_S, Capture, Stream
from stillroom.formats.decoders import ReadCounts
from stillroom.sources.address import Address
from stillroom.sources.health import SourceHealth, explain_silence, is_recent, is_working
from stillroom.sources.senders import SenderTable
from stillroom.sources.thinning import Thinning

RECONNECT_S = 0.5
SLICE_BYTES = 16_384
"""A source's turn in the hub ends after this much."""
RECENT_S = 10.0
"""Thinning or a loss stays a problem for this long, so that it does not flicker."""
NEXT_PACKET_S = 0.012
"""A turn just before the packet that matters would be wasted."""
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
    due_s: float = 0.0
    """Its packets may be held back until then."""
    renamed: tuple[Stream, Stream] | None = None
    """Its latest stream, as the decoder names it and in full."""


class Source(ABC):
    """A radio's packets, as blocks whose time never decreases, however often it reconnects.

    `health` and `problem` may be read from any thread; the rest is for the hub.
    """

    def __init__(self, address: Address, senders: Collection[str] = ()) -> None:
        self.address = address
        self.health = SourceHealth()
        self.twins: Collection[str] = ()
        """Full names, as `1@HOST`, of nodes that share their id and so may never go by it alone."""
        self.thinning = Thinning()
        self.waited_s = 0.0
        """How long the packets of the last `decode` had waited, where the source can tell."""
        self.hear_only(senders)
        self._senders = SenderTable[Origin]()
        self._latest_time_s = 0.0

    @property
    def problem(self) -> str | None:
        """None while packets come, and for the first seconds."""
        return None if is_working(self.health, time.monotonic()) else self.why_no_packets()

    @property
    def may_be_thinned(self) -> bool:
        """Not if a recording can be poured in at any speed: it must give the events of its file."""
        return True

    @property
    def is_thinned(self) -> bool:
        """Packets were lately left out to keep up."""
        return is_recent(self.health.last_thinning_s, time.monotonic(), RECENT_S)

    @property
    def is_dropping(self) -> bool:
        """Packets were lately lost to a full queue."""
        return is_recent(self.health.last_drop_s, time.monotonic(), RECENT_S)

    def hears(self, sender: str) -> bool:
        """Whether its packets still come, even if none is passed on."""
        known = self._senders.get(sender)
        return is_recent(known.heard_s if known else None, time.monotonic())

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

    def defer(self, sender: str, seconds: float) -> None:
        """Nothing that follows its last packet by less than this is urgent, so it may be held."""
        if seconds and (known := self._senders.get(sender)) and not known.kept.is_shared:
            known.kept.due_s = known.heard_s + seconds + NEXT_PACKET_S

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

    def _drop(self, count: int) -> None:
        self.health.dropped += count
        self.health.last_drop_s = time.monotonic()

    def _thin_out(self, name: str, count: int) -> list[int]:
        """Which to keep of the next packets of a sender or host."""
        chosen = self.thinning.choose(name, count)
        self.health.thinned += count - len(chosen)
        self.health.last_thinning_s = time.monotonic()
        return chosen

    def _thinned(self, blocks: list[Capture]) -> list[Capture]:
        if self.thinning.kept_share == 1:
            return blocks
        return [
            block[chosen]
            for block in blocks
            if (chosen := self._thin_out(block.stream.name, len(block)))
        ]

    def _admit(self, blocks: list[Capture], origin: Origin, arrival_s: float) -> list[Capture]:
        """Keep the blocks of wanted senders, named in full and on the source's clock."""
        health = self.health
        admitted = []
        for block in blocks:
            sender, packets = self._full_name(block, origin, arrival_s), len(block.time_s)
            if not (self._senders.get(sender) or self._welcomes(sender, block, origin, arrival_s)):
                self._refuse(packets)
                continue
            if origin.offset_s is None:
                origin.offset_s = self._offset_s(blocks, arrival_s)
            if origin.offset_s or sender != block.stream.sender:
                block = _moved(block, sender, origin)
            if origin.sender != sender:
                origin.sender, origin.is_shared = sender, origin.sender is not None
            self._senders.note(sender, origin, packets, arrival_s)
            health.last_packet_s = max(arrival_s, health.last_packet_s or 0.0)
            self._latest_time_s = max(self._latest_time_s, block.time_s.item(-1))
            health.packets += packets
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

    def _welcomes(self, sender: str, block: Capture, origin: Origin, now_s: float) -> bool:
        names = (sender, block.stream.sender, origin.host)
        is_wanted = not self._listed or any(name.lower() in self._listed for name in names)
        return is_wanted and self._senders.make_room(sender, now_s)


def _moved(block: Capture, sender: str, origin: Origin) -> Capture:
    if (stream := block.stream).sender != sender:
        renamed = origin.renamed
        if not (renamed and renamed[0] is stream and renamed[1].sender == sender):
            renamed = origin.renamed = stream, replace(stream, sender=sender)
        stream = renamed[1]
    time_s = block.time_s + origin.offset_s if origin.offset_s else block.time_s
    return Capture._unchecked(
        block.csi, time_s, block.subcarriers, block.rssi_dbm, stream, block.reported
    )
