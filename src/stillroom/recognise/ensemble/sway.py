"""`Sway`: how the channel varies while someone keeps to a place, which differs from place to place.

A body's echo turns in phase as it sways, and so moves the tones along a few directions that the
echo's path decides. A second visit shifts the mean, but keeps more of those directions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.recognise.inputs.frames import TINY
from stillroom.signal.stored import Floats, Stored
from stillroom.signal.windows import spread_evenly

_DIRECTIONS = 20
_MAX_PACKETS = 128
_SHRINKAGE = 0.3
_OWN_WEIGHT = 2.0
"""A class's own variation, against that of all classes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Sway(Stored):
    whitening: Floats
    centres: Floats
    """`(class, feature)`, whitened."""
    directions: Floats
    """`(feature, class, direction)`: the squares along these explain that much of a distance."""
    volumes: Floats
    """The log determinant of each class's covariance, per feature."""

    @classmethod
    def fit(cls, packets: Sequence[Floats], within: Floats) -> Self:
        """`packets` holds a `(packet, feature)` array per class, `within` their mean covariance."""
        size = len(within)
        shrunk = within / (np.trace(within) + TINY) + _SHRINKAGE * np.eye(size) / size
        whitening = np.linalg.inv(np.linalg.cholesky(shrunk)).T
        directions = np.zeros((size, len(packets), min(_DIRECTIONS, size)), np.float32)
        centres, volumes = np.stack([own.mean(axis=0) for own in packets]), np.zeros(len(packets))
        for target, own in enumerate(packets):
            rows = (own[spread_evenly(len(own), _MAX_PACKETS)] - centres[target]) @ whitening
            powers, axes = _strongest(rows, directions.shape[2])
            excess = _OWN_WEIGHT * size * powers / ((rows**2).sum() + TINY)
            directions[:, target, : len(powers)] = axes * np.sqrt(excess / (1 + excess))
            volumes[target] = np.log1p(excess).sum() / size
        return cls(
            whitening=whitening.astype(np.float32),
            centres=(centres @ whitening).astype(np.float32),
            directions=directions,
            volumes=volumes.astype(np.float32),
        )

    def scores(self, packets: Floats) -> Floats:
        """`(window, packet, feature)` to `(window, class)`."""
        whitened = packets.astype(np.float64) @ self.whitening
        along = np.tensordot(whitened, self.directions, 1)
        swaying = _about_mean(whitened)[..., None] - _about_mean(along)
        offset = along - np.einsum("cf,fcd->cd", self.centres, self.directions)
        apart = squared_distances(whitened, self.centres) - (offset**2).sum(axis=3)
        # Log likelihoods with the scale left free, since a person may sway more or less.
        by_sway = -np.log(np.maximum(swaying, 0) + TINY) - self.volumes
        by_place = -np.log(np.maximum(apart, 0) + TINY).mean(axis=1) - self.volumes
        # Packets that are all the same show no sway, and so say nothing by it.
        sways = np.ptp(packets, axis=1).any(axis=1)[:, None]
        scores: Floats = 8 * by_sway * sways + 2 * by_place
        return scores


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """`(..., row, feature)` and `(..., other, feature)` to `(..., row, other)`."""
    lengths = (rows**2).sum(axis=-1)[..., None] + (others**2).sum(axis=-1)[..., None, :]
    squared: Floats = np.maximum(lengths - 2 * rows @ others.swapaxes(-1, -2), 0)
    return squared


def _about_mean(values: Floats) -> Floats:
    variance: Floats = values.var(axis=1).sum(axis=-1)
    return variance


def _strongest(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest sums of squares along any axes, and those axes as columns."""
    powers, mixes = np.linalg.eigh(rows @ rows.T)
    powers = np.maximum(powers[-count:], 0)
    axes = rows.T @ mixes[:, -count:]
    return powers, axes / (np.linalg.norm(axes, axis=0) + TINY)
