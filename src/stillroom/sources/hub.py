"""Reading many sources from one thread, so that none can starve another."""

import time
from collections.abc import Mapping
from typing import Self

from stillroom.sources.source import Batch, Source

TICK_S = 0.04
"""Work is done once per tick and sensor, not per packet. That is what lets one core keep up."""
EXTRA_SLICES = 64
"""Shared out evenly, each tick, among the sources that one slice did not empty."""


class Hub:
    """Opens its sources as a context manager; `poll` then hands over what they received."""

    def __init__(self, sources: Mapping[str, Source], *, tick_s: float = TICK_S) -> None:
        self.sources = dict(sources)
        self._tick_s = tick_s
        self._next_tick_s = 0.0

    def __enter__(self) -> Self:
        for source in self.sources.values():
            source.open()
        return self

    def __exit__(self, *exception: object) -> None:
        for source in self.sources.values():
            source.close()

    def poll(self) -> list[Batch]:
        """Wait for the next tick. Returns one batch for each source that has new packets."""
        time.sleep(max(self._next_tick_s - time.monotonic(), 0.0))
        self._next_tick_s = time.monotonic() + self._tick_s

        backlogged = [source for source in self.sources.values() if source.receive()]
        slices = EXTRA_SLICES
        while backlogged and slices > 0:
            slices -= len(backlogged)
            backlogged = [source for source in backlogged if source.receive()]

        return [
            Batch(name, blocks, source.health.last_packet_s or 0.0)
            for name, source in self.sources.items()
            if (blocks := source.decode())
        ]
