"""Disturbances that one link has been told are no person, and whether a change fits one.

Something that stays in its place always bends the shape in the same few directions, and never by
more than so much. That is an ellipsoid of changes, and a walker soon leaves it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.coherent.ticks import COSINES, NOISE, WEIGHTED_SHAPE, Doubles, Singles, Ticks
from stillroom.jit import kernel
from stillroom.signal.stored import Floats

LAG_TICKS = 4
AVERAGED_TICKS = 2
REACH_TICKS = 4
"""The distance from an ellipsoid's centre is averaged over this many ticks."""


class KnownDisturbance(NamedTuple):
    link: str
    """The `link_name` of the one stream that it holds for."""
    ellipsoid: Floats
    """`(band, cosine, cosine)`: maps the changes that it makes into a unit ball."""
    raised_db: float
    """How far the bar is raised while the change fits it."""


def link_name(capture: Capture) -> str:
    return "{} {}x{}".format(capture.stream.sender, *capture.csi.shape[1:])


class KnownStage:
    def __init__(self, known: Sequence[KnownDisturbance]) -> None:
        self._ellipsoids = np.stack([one.ellipsoid for one in known]).astype(float)
        self._raised_db = np.array([one.raised_db for one in known])
        self._shapes = unseen_shapes(self._ellipsoids.shape[1])
        self._reach = np.zeros(len(known))

    def raise_bar(self, raised_db: Doubles, ticks: Ticks) -> None:
        """Raise it further at the ticks whose change fits a known disturbance."""
        self.raise_bar_at(raised_db, slow_changes(ticks.terms, self._shapes))

    def raise_bar_at(self, raised_db: Doubles, changes: Doubles | Singles) -> None:
        fits = reaches(changes, self._ellipsoids, self._reach) < 1
        np.maximum(raised_db, (fits * self._raised_db).max(axis=1), out=raised_db)


def unseen_shapes(bands: int) -> Doubles:
    """The state with which `slow_changes` begins."""
    return np.full((bands, LAG_TICKS + 1, COSINES), np.nan)


@kernel
def slow_changes(terms: Singles, shapes: Doubles) -> Doubles:
    """`(tick, band, cosine)`; 0 for a dead band."""
    ticks, bands, _ = terms.shape
    changes = np.zeros((ticks, bands, COSINES))
    for tick in range(ticks):
        for band in range(bands):
            if terms[tick, band, NOISE] <= 0:
                continue
            for cosine in range(COSINES):
                past, now = shapes[band, :, cosine], terms[tick, band, WEIGHTED_SHAPE + cosine]
                if np.isnan(past[0]):
                    past[:] = now
                for age in range(LAG_TICKS, 0, -1):
                    past[age] = past[age - 1]
                past[0] += (now - past[0]) / AVERAGED_TICKS
                changes[tick, band, cosine] = past[0] - past[LAG_TICKS]
    return changes


@kernel
def reaches(changes: Doubles | Singles, ellipsoids: Doubles, running: Doubles) -> Doubles:
    """`(tick, disturbance)`: the squared distance from the centre, which is 1 on the surface."""
    ticks, bands, _ = changes.shape
    found = np.empty((ticks, len(ellipsoids)))
    for tick in range(ticks):
        for known, ellipsoid in enumerate(ellipsoids):
            power = 0.0
            for band in range(bands):
                for row in range(COSINES):
                    along = 0.0
                    for cosine in range(COSINES):
                        along += ellipsoid[band, row, cosine] * changes[tick, band, cosine]
                    power += along * along
            running[known] += (power - running[known]) / REACH_TICKS
            found[tick, known] = running[known]
    return found
