"""A stream's latest packets and verdicts: the start of every clip, and the live picture."""

from collections import deque
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, concatenate
from stillroom.detect.verdicts import NO_VERDICTS, Verdicts

HISTORY_S = 30.0
MAX_BYTES = 96 << 20
MAX_AGE_S = 120.0
"""On the service's clock, for a stream whose own clock is stuck."""

PART_BYTES = 96 << 10
"""Small blocks are copied into parts, since thousands of objects cost more than their numbers."""
RATE_S = 2.0


class HistoryPart(NamedTuple):
    capture: Capture
    verdicts: Verdicts


class _GrowingPart:
    """Arrays with room to spare. What is filled in never changes, so views of it can be shared."""

    def __init__(self, first: Capture, packets: int, verdicts: int) -> None:
        def room(count: int, like: NDArray[Any]) -> NDArray[Any]:
            return np.empty((count, *like.shape[1:]), like.dtype)

        self._packets = self._verdicts = 0
        self._stream, self._subcarriers = first.stream, first.subcarriers
        self._csi, self._time_s = room(packets, first.csi), room(packets, first.time_s)
        self._rssi_dbm = None if first.rssi_dbm is None else room(packets, first.rssi_dbm)
        self._reported = {name: room(packets, each) for name, each in first.reported.items()}
        self._columns = [room(verdicts, column) for column in NO_VERDICTS.columns]

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self._time_s[: self._packets]

    def takes(self, block: Capture, verdicts: Verdicts) -> bool:
        return (
            self._packets + len(block.time_s) <= len(self._time_s)
            and self._verdicts + len(verdicts.time_s) <= len(self._columns[0])
            and block.reported.keys() == self._reported.keys()
            and (block.rssi_dbm is None) == (self._rssi_dbm is None)
        )

    def add(self, block: Capture, verdicts: Verdicts) -> None:
        rows = slice(self._packets, self._packets + len(block.time_s))
        self._csi[rows], self._time_s[rows] = block.csi, block.time_s
        if self._rssi_dbm is not None:
            self._rssi_dbm[rows] = block.rssi_dbm
        for name, values in block.reported.items():
            self._reported[name][rows] = values
        self._packets = rows.stop
        if count := len(verdicts.time_s):
            rows = slice(self._verdicts, self._verdicts + count)
            for column, values in zip(self._columns, verdicts.columns, strict=True):
                column[rows] = values
            self._verdicts = rows.stop

    def filled(self) -> HistoryPart:
        whole = Capture._unchecked(
            self._csi, self._time_s, self._subcarriers, self._rssi_dbm, self._stream, self._reported
        )
        return HistoryPart(
            whole[: self._packets], Verdicts(*(each[: self._verdicts] for each in self._columns))
        )


class History:
    def __init__(self) -> None:
        self.newest: Capture
        """The last block."""
        self._full: deque[tuple[HistoryPart, float]] = deque()
        self._bytes = 0
        self._growing: _GrowingPart | None = None

    def add(self, block: Capture, verdicts: Verdicts, now_s: float) -> None:
        self.newest = block
        if not (self._growing and self._growing.takes(block, verdicts)):
            if self._growing:
                self._keep(self._growing.filled(), now_s)
            packets = len(block) * max(PART_BYTES // block.csi.nbytes, 1)
            self._growing = _GrowingPart(block, packets, max(packets, len(verdicts.time_s)))
        self._growing.add(block, verdicts)

    def parts(self) -> list[HistoryPart]:
        """Oldest first. Nothing is copied, and any thread may go on to read them."""
        return [*(part for part, _ in self._full), self._growing.filled()] if self._growing else []

    @property
    def rate_hz(self) -> float:
        """Over the last `RATE_S`, and from the packet before."""
        newest_s, packets, first_s = self.newest.time_s.item(-1), 0, 0.0
        older = (part.capture.time_s for part, _ in reversed(self._full))
        for time_s in chain([self._growing.time_s] if self._growing else [], older):
            first = max(int(time_s.searchsorted(newest_s - RATE_S)) - 1, 0)
            packets, first_s = packets + len(time_s) - first, time_s.item(first)
            if first_s < newest_s - RATE_S:
                break
        return (packets - 1) / (newest_s - first_s) if newest_s > first_s else 0.0

    def _keep(self, part: HistoryPart, now_s: float) -> None:
        self._full.append((part, now_s))
        self._bytes += part.capture.csi.nbytes
        start_s = part.capture.time_s[-1] - HISTORY_S
        while len(self._full) > 1:
            oldest, added_s = self._full[0]
            is_needed = self._full[1][0].capture.time_s[0] > start_s
            if is_needed and self._bytes <= MAX_BYTES and now_s - added_s < MAX_AGE_S:
                break
            self._bytes -= oldest.capture.csi.nbytes
            self._full.popleft()


def join_parts(parts: Sequence[HistoryPart], after_s: float = -np.inf) -> HistoryPart:
    """The packets and verdicts that came later than `after_s`."""
    parts = [part for part in parts if part.capture.time_s[-1] > after_s] or parts[-1:]
    capture = concatenate([part.capture for part in parts])
    verdicts = Verdicts.join([part.verdicts for part in parts])
    return HistoryPart(
        capture[int(np.searchsorted(capture.time_s, after_s, side="right")) :],
        verdicts[verdicts.time_s > after_s],
    )
