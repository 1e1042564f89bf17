"""Sources that hand out ready-made blocks as their time comes: replays and simulations."""

import time
from collections.abc import Collection, Generator, Iterable
from dataclasses import replace

import numpy as np

from stillroom.capture import GAP_S, Capture, Stream
from stillroom.errors import StillroomError
from stillroom.formats import open_capture
from stillroom.sources.address import Address, as_setting
from stillroom.sources.source import Origin, Source

MAX_PULLS = 64
"""Blocks read per tick, so that a fast replay cannot hold up the radios."""


class PacedSource(Source):
    """Releases each packet of `blocks` when its time, divided by the address's `speed`, is up."""

    def __init__(
        self, address: Address, blocks: Iterable[Capture], senders: Collection[str] = ()
    ) -> None:
        super().__init__(address, senders)
        self._blocks = self._guard(blocks)
        self._ahead: dict[Stream, list[Capture]] = {}
        self._origin = Origin()
        self._start_s: float | None = None
        self._is_exhausted = False

    @property
    def may_be_thinned(self) -> bool:
        return False

    def close(self) -> None:
        self._blocks.close()
        self.health.connected = False

    def receive(self) -> bool:
        for _ in range(MAX_PULLS):
            if self._is_exhausted or self._has_read_ahead():
                break
            if (block := next(self._blocks, None)) is None:
                self._is_exhausted = True
            elif len(block):
                self._ahead.setdefault(block.stream, []).append(block)
        if self._start_s is None:  # Only now: the first block may have waited for a compiler.
            self._start_s = time.monotonic()
        return False

    def decode(self) -> list[Capture]:
        now_s, due_s = time.monotonic(), self._due_s()
        due = []
        for waiting in self._ahead.values():
            while waiting and waiting[0].time_s[0] <= due_s:
                block = waiting.pop(0)
                count = int(np.searchsorted(block.time_s, due_s, "right"))
                due.append(block[:count])
                if count < len(block):
                    waiting.insert(0, block[count:])
        self.health.ended = self._is_exhausted and not any(self._ahead.values())
        self.health.connected = not self.health.ended
        return self._admit(due, self._origin, now_s)

    def _due_s(self) -> float:
        return (time.monotonic() - self._start_s) * self.address.speed if self._start_s else 0.0

    def _has_read_ahead(self) -> bool:
        """Files give a block per stream in turn, so a stream's second block ends the turn."""
        due_s = self._due_s()
        return any(len(held) > 1 and held[-1].time_s[0] > due_s for held in self._ahead.values())

    def _guard(self, blocks: Iterable[Capture]) -> Generator[Capture, None, None]:
        try:
            yield from blocks
        except StillroomError as error:
            self.health.error = as_setting(str(error))


class ReplaySource(PacedSource):
    """Plays a capture file in its own time."""

    def __init__(self, address: Address, senders: Collection[str]) -> None:
        super().__init__(address, self._passes(address), senders)

    def _passes(self, address: Address) -> Iterable[Capture]:
        start_s = 0.0
        while True:
            end_s = start_s
            with open_capture(address.path, **address.read_options) as capture:
                for block in capture:
                    self.health.bytes, self.health.skipped = capture.bytes_read, capture.skipped
                    block = replace(block, time_s=block.time_s + start_s)
                    end_s = max(end_s, float(block.time_s[-1]))
                    yield block
            if not address.loop:
                return
            # The jump from the last packet back to the first would look like motion without a gap.
            start_s = end_s + GAP_S + 0.1
