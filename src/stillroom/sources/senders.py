"""A bounded table of senders, in which strays cannot keep a radio out."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

from stillroom.capture import GAP_S

MAX_SENDERS = 2048
STREAMING_PACKETS = 20
"""In a row, with no gap between them."""

Kept = TypeVar("Kept")


@dataclass(slots=True)
class HeardSender(Generic[Kept]):
    kept: Kept
    heard_s: float
    packets: int = 0


class SenderTable(Generic[Kept]):
    """At the limit, a newcomer displaces the longest silent of those that are not streaming."""

    def __init__(self) -> None:
        self._senders: OrderedDict[str, HeardSender[Kept]] = OrderedDict()

    def get(self, name: str) -> HeardSender[Kept] | None:
        return self._senders.get(name)

    def make_room(self, name: str, now_s: float) -> bool:
        """False only if every place is held by another sender that is streaming."""
        if name in self._senders or len(self._senders) < MAX_SENDERS:
            return True
        for other, sender in self._senders.items():
            if sender.packets < STREAMING_PACKETS or now_s - sender.heard_s > GAP_S:
                del self._senders[other]
                return True
        return False

    def note(self, name: str, kept: Kept, packets: int, now_s: float) -> None:
        """Call `make_room` first."""
        sender = self._senders.get(name)
        if sender is None or now_s - sender.heard_s > GAP_S:
            sender = self._senders[name] = HeardSender(kept, now_s)
        sender.kept, sender.heard_s = kept, now_s
        sender.packets += packets
        self._senders.move_to_end(name)
