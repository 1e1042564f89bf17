"""Reading many sources from one thread, so that none can starve another."""

import heapq
import logging
import threading
import time
from collections.abc import Mapping
from typing import Self

from stillroom.capture import Capture
from stillroom.sources.source import Batch, Source

_LOG = logging.getLogger(__name__)

POLL_S = 0.03
"""Work is done once per tick and sensor, not per packet. That is what lets one core keep up."""
BACKLOG_SHARE = 0.75
"""Of a tick or a longer one's work, for reading and decoding what one slice did not empty."""
LONGEST_SHARED_S = 0.05
"""Enough to empty a full kernel queue, and too little for a flood to make the others late."""
MAX_SLICES = 48
"""Per source and tick, or twice its last tick's: what a new flood costs is not yet known."""


class Hub:
    """Opens its sources as a context manager; `poll` then hands over what they received.

    With `thins`, a source whose packets keep being late leaves some out instead of falling behind.
    """

    def __init__(
        self, sources: Mapping[str, Source], *, tick_s: float = POLL_S, thins: bool = False
    ) -> None:
        self.sources = dict(sources)
        self._wanted = self.sources
        self._closers: list[threading.Thread] = []
        self._tick_s = tick_s
        self._thins = thins
        self._polled_s = self._polled_cpu_s = 0.0
        self._slice_cost_s: dict[str, float] = {}
        self._slices: dict[str, int] = {}
        self._has_failed: set[str] = set()

    def __enter__(self) -> Self:
        for source in self.sources.values():
            source.open()
        return self

    def __exit__(self, *exception: object) -> None:
        for source in self.sources.values():
            source.close()
        for closer in self._closers:
            closer.join()

    def use(self, sources: Mapping[str, Source]) -> None:
        """Read these from the next poll on, which opens and closes. Any thread may call it."""
        self._wanted = dict(sources)

    def poll(self) -> list[Batch]:
        """Wait for the next tick. Returns one batch for each source that has new packets."""
        time.sleep(max(self._polled_s + self._tick_s - time.monotonic(), 0.0))
        now_s = time.monotonic()
        away_s, self._polled_s = now_s - self._polled_s, now_s
        if self._wanted is not self.sources:
            self._change_to(self._wanted)

        backlogged = [name for name, source in self.sources.items() if source.receive()]
        cpu_s = time.thread_time()
        worked_s, self._polled_cpu_s = cpu_s - self._polled_cpu_s, cpu_s
        shared_s = min(max(worked_s, self._tick_s), LONGEST_SHARED_S)
        slices = self._share_out(backlogged, BACKLOG_SHARE * shared_s)
        batches = []
        for name, source in self.sources.items():
            if name in slices:
                started_s = time.thread_time()
                blocks = self._decode(name)
                self._slice_cost_s[name] = (time.thread_time() - started_s) / slices[name]
            else:
                blocks = self._decode(name)
            if self._thins and source.may_be_thinned:
                source.thinning.note_wait(max(source.waited_s, away_s), now_s)
            if blocks:
                batches.append(Batch(name, blocks, source.health.last_packet_s or 0.0))
        return batches

    def _change_to(self, wanted: dict[str, Source]) -> None:
        """Closing may wait for a connection to time out, which the others must not feel."""
        old, new = set(self.sources.values()), set(wanted.values())
        self.sources = wanted
        self._closers = [closer for closer in self._closers if closer.is_alive()]
        for source in old - new:
            self._closers.append(threading.Thread(target=source.close, name="close", daemon=True))
            self._closers[-1].start()
        for source in new - old:
            source.open()

    def _decode(self, name: str) -> list[Capture]:
        """Bytes that trip a decoder cost their own source one tick, and the others nothing."""
        source = self.sources[name]
        try:
            return source.decode()
        except Exception as error:
            source.health.skipped += 1
            source.health.skip_cause = f"the decoder failed ({error})"
            if name not in self._has_failed:
                self._has_failed.add(name)
                _LOG.exception("decoding %s failed", source.address.url)
            return []

    def _share_out(self, backlogged: list[str], left_s: float) -> dict[str, int]:
        """Give the next slice to whoever has cost least so far, and count the slices of each.

        Time is what is shared, not bytes: some garbage costs a hundred times more to refuse than
        a good packet does to decode.
        """
        slices = dict.fromkeys(backlogged, 1)
        queue = sorted((self._slice_cost_s.get(name, 0.0), name) for name in backlogged)
        while queue and left_s > 0:
            spent_s, name = heapq.heappop(queue)
            started_s = time.thread_time()
            has_more = self.sources[name].receive()
            cost_s = time.thread_time() - started_s + self._slice_cost_s.get(name, 0.0)
            left_s -= cost_s
            slices[name] += 1
            if has_more and slices[name] < max(MAX_SLICES, 2 * self._slices.get(name, 0)):
                heapq.heappush(queue, (spent_s + cost_s, name))
        # A pipe's writer can wait, and larger blocks would only cost memory.
        self._slices = {name: n for name, n in slices.items() if self.sources[name].may_be_thinned}
        return slices
