"""`Gallery`: the stored fingerprints of each class, and how far a window is from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.recognise.frames import TINY, Floats, Integers, Mask
from stillroom.recognise.lessons import Lessons, held_out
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
    def fit(cls, embed: Callable[[Mask], Floats], lessons: Lessons) -> Self:
        """`embed` places all the windows, by what it learns from the chosen ones.

        The reach covers nearly all held-out windows. Those of a single visit are more alike than
        a second visit will be, so it is then at least the usual distance between classes.
        """
        targets = lessons.targets
        is_kin = targets[:, None] == targets

        def to_kin(held: Mask) -> Floats:
            points = embed(~held)
            return _nearest(points[held], points[~held], is_kin[held][:, ~held])

        reach = max(
            np.percentile(np.concatenate([*map(to_kin, held_out(folds))]), _MATCHED_SHARE)
            for folds in lessons.foldings
        )
        points = embed(np.ones(len(targets), bool))
        if not lessons.is_repeated:
            reach = max(1.5 * reach, np.sqrt(np.median(squared_distances(points, points)[~is_kin])))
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


def _nearest(points: Floats, others: Floats, allowed: Mask) -> Floats:
    squared = squared_distances(points, others)
    nearest: Floats = np.sqrt(np.where(allowed, squared, np.inf).min(axis=1))
    return nearest[np.isfinite(nearest)]
