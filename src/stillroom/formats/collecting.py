"""Gathers a stream's blocks into one capture without ever holding two copies of it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, join_reported

_SPARE = 1.05


class BlockCollector:
    """Starts from a stream's first block."""

    def __init__(self, first: Capture) -> None:
        self._first = first
        self._csi = first.csi
        self._count = len(first)
        self._times_s = [first.time_s]
        self._rssi_dbm = [first.rssi_dbm]
        self._reported = [first.reported]

    def room(self, packets: int) -> NDArray[Any] | None:
        """Where the next block's `csi` goes, if that is reserved. Made there, it is not copied."""
        needed = self._count + packets
        return self._csi[self._count : needed] if needed <= len(self._csi) else None

    def add(self, block: Capture, fraction_read: float) -> None:
        """`fraction_read` of the file, from 0 to 1, tells how much room to reserve."""
        needed = self._count + len(block)
        if self._csi is self._first.csi:
            # Memory that is reserved but never written to costs nothing.
            expected = int(needed * _SPARE / fraction_read)
            self._csi = np.empty((expected, *block.csi.shape[1:]), block.csi.dtype)
            self._csi[: self._count] = self._first.csi
        if needed > len(self._csi):
            self._resize(needed + needed // 4)
        self._csi[self._count : needed] = block.csi
        self._count = needed
        self._times_s.append(block.time_s)
        self._rssi_dbm.append(block.rssi_dbm)
        self._reported.append(block.reported)

    def capture(self) -> Capture:
        """All the blocks as one. Call it last."""
        if self._csi is self._first.csi:
            return self._first
        self._resize(self._count)
        rssi_dbm = [part for part in self._rssi_dbm if part is not None]
        return replace(
            self._first,
            csi=self._csi,
            time_s=np.concatenate(self._times_s),
            rssi_dbm=np.concatenate(rssi_dbm) if rssi_dbm else None,
            reported=join_reported(self._reported),
        )

    def _resize(self, packets: int) -> None:
        self._csi.resize((packets, *self._csi.shape[1:]), refcheck=False)
