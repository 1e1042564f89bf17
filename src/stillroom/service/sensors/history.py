"""A stream's latest packets and verdicts: the start of every clip, and the live picture."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture, concatenate
from stillroom.detect.verdicts import Verdicts

HISTORY_S = 30.0
MAX_BYTES = 96 << 20
MAX_AGE_S = 120.0
"""On the service's clock, for a stream whose own clock is stuck."""

BLOCKS_PER_PART = 24
"""Small blocks are joined, since thousands of objects cost more than the numbers in them."""


class HistoryPart(NamedTuple):
    capture: Capture
    verdicts: Verdicts


class History:
    def __init__(self, head_start: int = 0) -> None:
        """Streams with different `head_start`s join their blocks in different ticks."""
        self._joined: deque[tuple[HistoryPart, float]] = deque()
        self._bytes = 0
        self._blocks: list[Capture] = []
        self._verdicts: list[Verdicts] = []
        self._room = BLOCKS_PER_PART - head_start % BLOCKS_PER_PART

    def add(self, block: Capture, verdicts: Verdicts, now_s: float) -> None:
        self._blocks.append(block)
        self._verdicts.append(verdicts)
        self._room -= 1 + len(block.time_s) // 64
        if self._room > 0:
            return
        part = HistoryPart(concatenate(self._blocks), Verdicts.join(self._verdicts))
        self._blocks, self._verdicts, self._room = [], [], BLOCKS_PER_PART
        self._joined.append((part, now_s))
        self._bytes += part.capture.csi.nbytes
        start_s = block.time_s[-1] - HISTORY_S
        while len(self._joined) > 1:
            oldest, added_s = self._joined[0]
            is_needed = self._joined[1][0].capture.time_s[0] > start_s
            if is_needed and self._bytes <= MAX_BYTES and now_s - added_s < MAX_AGE_S:
                break
            self._bytes -= oldest.capture.csi.nbytes
            self._joined.popleft()

    def parts(self) -> list[HistoryPart]:
        """Oldest first. Nothing is copied, and any thread may go on to read them."""
        return [part for part, _ in self._joined] + list(
            map(HistoryPart, self._blocks, self._verdicts)
        )

    @property
    def newest(self) -> Capture:
        return self._blocks[-1] if self._blocks else self._joined[-1][0].capture

    @property
    def rate_hz(self) -> float:
        """Over the last second or few."""
        recent = [self._joined[-1][0].capture, *self._blocks] if self._joined else self._blocks
        span_s = float(recent[-1].time_s[-1] - recent[0].time_s[0])
        return (sum(map(len, recent)) - 1) / span_s if span_s else 0.0


def join_parts(parts: Sequence[HistoryPart], after_s: float = -np.inf) -> HistoryPart:
    """The packets and verdicts that came later than `after_s`."""
    parts = [part for part in parts if part.capture.time_s[-1] > after_s] or parts[-1:]
    capture = concatenate([part.capture for part in parts])
    verdicts = Verdicts.join([part.verdicts for part in parts])
    return HistoryPart(
        capture[int(np.searchsorted(capture.time_s, after_s, side="right")) :],
        verdicts[verdicts.time_s > after_s],
    )
