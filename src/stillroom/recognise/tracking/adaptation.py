"""Adapting to unlabelled packets, where no empty room was taught to measure the drift by."""

from dataclasses import replace

import numpy as np

from stillroom.recognise.inputs.frames import TINY, Frames
from stillroom.recognise.tracking.drift import carried, profile_of
from stillroom.signal.stored import Arrays, Floats, checked_array

_MIN_CELLS = 3
_MEMORY_WINDOWS = 20


class CellFollower:
    """Keeps how each cell looked when last recognised. What they all share is the room's drift.

    The rest is posture. Each cell counts once, however long someone stays there.
    """

    def __init__(self, trained: Floats) -> None:
        """`trained` is `(cell, link, tone)`: the profile of each cell's examples."""
        self._trained = trained
        self._seen: Floats = trained.astype(np.float64)
        self._windows: Floats = np.zeros(len(trained))
        self._latest: int | None = None

    def observe(self, frames: Frames, cell: int) -> None:
        """Take an uncorrected window, and the cell that it was judged to be."""
        self._windows[cell] = min(self._windows[cell] + 1, _MEMORY_WINDOWS)
        self._seen[cell] += (profile_of(frames) - self._seen[cell]) / self._windows[cell]
        self._latest = cell

    def correct(self, frames: Frames) -> Frames | None:
        """None while the cells share no change."""
        # Leaving out the present cell keeps a wrong answer from confirming itself.
        others = (self._windows > 1) & (np.arange(len(self._windows)) != self._latest)
        if others.sum() < _MIN_CELLS:
            return None
        changes = (self._seen - self._trained)[others]
        shared = changes.mean(axis=0)
        # James and Stein's shrinkage: take away as much as postures alone would leave in a mean.
        share = 1 - changes.var(axis=0, ddof=1).mean() / len(changes) / ((shared**2).mean() + TINY)
        if share <= 0:
            return None
        then = self._trained[others].mean(axis=0)
        amplitude = carried(frames.amplitude, frames.gain, then + share * shared, then)
        return replace(frames, amplitude=amplitude.astype(np.float32))

    def save(self) -> Arrays:
        return {"cells_seen": self._seen.copy(), "cell_windows": self._windows.copy()}

    def restore(self, learnt: Arrays) -> None:
        seen = checked_array(learnt, "cells_seen", *self._seen.shape)
        self._seen, self._windows = seen, checked_array(learnt, "cell_windows", len(seen))
