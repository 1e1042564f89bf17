"""`Gallery`: the stored fingerprints of each class, and how far a window is from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stillroom.recognise.frames import TINY, Floats, Integers
from stillroom.recognise.stored import Stored

_MATCHED_SHARE = 98


@dataclass(frozen=True, kw_only=True, eq=False)
class Gallery(Stored):
    points: Floats
    """`(fingerprint, feature)`, in class order."""
    class_starts: Integers
    reach: Floats
    """A window farther than this from a class is unlike it."""

    @classmethod
    def fit(
        cls, points: Floats, targets: Integers, foldings: Sequence[Integers], *, one_visit: bool
    ) -> Self:
        """The reach covers nearly all held-out windows.

        Windows of `one_visit` are more alike than a second visit will be. The reach is then at
        least the usual distance between neighbouring classes.
        """
        squared = squared_distances(points, points)
        is_kin = targets[:, None] == targets
        reach = max(
            np.percentile(_nearest(squared, is_kin & (folds[:, None] != folds)), _MATCHED_SHARE)
            for folds in foldings
        )
        if one_visit:
            reach = max(1.5 * reach, np.median(_nearest(squared, ~is_kin)))
        order = np.argsort(targets, kind="stable")
        return cls(
            points=points[order].astype(np.float32),
            class_starts=np.searchsorted(targets[order], np.unique(targets)),
            reach=np.array(reach + TINY),
        )

    def strangeness(self, points: Floats) -> Floats:
        """`(window, class)`: the distance to the nearest fingerprint, in units of the reach."""
        squared = squared_distances(points, self.points)
        nearest: Floats = np.sqrt(np.minimum.reduceat(squared, self.class_starts, axis=1))
        return nearest / self.reach


@dataclass(frozen=True, kw_only=True, eq=False)
class Projection(Stored):
    mean: Floats
    axes: Floats
    """`(feature, component)`."""

    @classmethod
    def principal(cls, features: Floats, count: int, *, whiten: bool = False) -> Self:
        """PCA. Whitening makes a small change in a direction that never varied stand out."""
        mean = features.mean(axis=0, dtype=np.float64)
        centred = features - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
        if whiten:
            axes = axes / np.sqrt(variances + 0.05 * variances.mean() + TINY)
        return cls(mean=mean.astype(np.float32), axes=axes.astype(np.float32))

    def __call__(self, features: Floats) -> Floats:
        projected: Floats = (features - self.mean) @ self.axes
        return projected


def squared_distances(first: Floats, second: Floats) -> Floats:
    squared = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    clipped: Floats = np.maximum(squared, 0)
    return clipped


def _nearest(squared: Floats, allowed: NDArray[np.bool_]) -> Floats:
    nearest: Floats = np.sqrt(np.where(allowed, squared, np.inf).min(axis=1))
    return nearest[np.isfinite(nearest)]
