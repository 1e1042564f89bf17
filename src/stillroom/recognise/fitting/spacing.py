"""`CellSpacing`: how far apart the cells lie as the radio sees them, and a window from them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones
from stillroom.signal.stored import Arrays, Floats, Integers, Stored, unnest
from stillroom.signal.windows import spread_evenly

ENOUGH_VISITS = 3
"""From so many occasions on, held-out ones can check and calibrate a model."""
ALL_VISITS_SHARPNESS = 1.2
"""A model is right more often than those that calibrate it, which lack a visit to each cell."""

_MAX_CONFUSED_PAIRS = 5
_MAX_FEATURES = 256
_PACKETS_PER_WINDOW = 10
# A second visit moves the profile further than sway does, partly the way that another cell would.
_SHARE_BETWEEN_CLASSES = 0.2
_SHRINKAGE = 0.02
_SECOND_VISIT_REMOTENESS = 1.2
"""About how far from the nearest cell a second visit lands, in a room that has not changed."""


def covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    product: Floats = centred.T @ centred / len(rows)
    return product


def discounting_sway(within: Floats, centres: Floats) -> Floats:
    """A whitening for `(class, feature)` centres whose packets have the covariance `within`."""
    between = covariance(centres)
    size = np.trace(within) + 1e-6 * np.trace(between) + TINY
    expected = (
        within / size
        + _SHARE_BETWEEN_CLASSES * between / (np.trace(between) + TINY)
        + _SHRINKAGE * np.eye(len(within)) / len(within)
    )
    whitening: Floats = np.linalg.inv(np.linalg.cholesky(expected * size)).T
    return whitening


@dataclass(frozen=True, kw_only=True, eq=False)
class CellSpacing(Stored):
    whitening: Floats
    centres: Floats
    """`(class, feature)`, in units of the usual distance from a cell to its nearest neighbour."""
    usual_remoteness: Floats
    """How far a window may be from the nearest centre, and be no sign of a changed room."""

    @classmethod
    def fit(cls, windows: Sequence[Frames], targets: Integers) -> Self:
        rows = [_packets(window) for window in windows]
        members = (np.flatnonzero(targets == target) for target in np.unique(targets))
        packets = [np.concatenate([rows[index] for index in own]) for own in members]
        centres = np.stack([own.mean(axis=0) for own in packets])
        whitening = discounting_sway(np.mean([*map(covariance, packets)], axis=0), centres)
        whitening /= np.median(_apart(centres @ whitening).min(axis=1)) or 1
        centres = centres @ whitening
        remoteness = cdist([row.mean(axis=0) for row in rows] @ whitening, centres).min(axis=1)
        return cls(
            whitening=whitening.astype(np.float32),
            centres=centres.astype(np.float32),
            usual_remoteness=np.array(max(_SECOND_VISIT_REMOTENESS, np.median(remoteness))),
        )

    @classmethod
    def if_stored(cls, arrays: Arrays) -> Self | None:
        """Models of feature version 1 have none."""
        return cls.from_arrays(arrays, "spacing") if unnest("spacing", arrays) else None

    def familiarity(self, windows: Sequence[Frames]) -> Floats:
        """`(window, 1)`: a factor for logits, up to 1. Far from all cells, none is likely."""
        points = np.stack([_packets(window).mean(axis=0) for window in windows]) @ self.whitening
        remoteness = cdist(points, self.centres).min(axis=1, keepdims=True)
        factor: Floats = np.maximum(1, remoteness / self.usual_remoteness) ** -3
        return factor

    def confused(self, visits: Integers) -> list[tuple[int, int]]:
        """The pairs of cells that lie closest and have had too few visits, the neediest first."""
        apart = _apart(self.centres)
        fewest = np.minimum(visits[:, None], visits)
        is_close = apart <= np.median(apart.min(axis=1))
        pairs = np.argwhere(np.triu(is_close & (fewest < ENOUGH_VISITS))).tolist()
        pairs.sort(key=lambda pair: (fewest[*pair], apart[*pair]))
        return [(first, second) for first, second in pairs[:_MAX_CONFUSED_PAIRS]]


def _apart(centres: Floats) -> Floats:
    apart: Floats = cdist(centres, centres)
    np.fill_diagonal(apart, np.inf)
    return apart


def _packets(window: Frames) -> Floats:
    some = window[spread_evenly(len(window), _PACKETS_PER_WINDOW)]
    tones = _MAX_FEATURES // some.amplitude.shape[1]
    return flat(merge_tones(some.shape_of_channel, tones)).astype(np.float64)
