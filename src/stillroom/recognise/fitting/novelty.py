"""`NoveltyScorer`: the stored fingerprints of each class, and how far a window is from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.recognise.inputs.frames import TINY
from stillroom.signal.stored import Arrays, Floats, Integers, Mask, Stored

_MATCHED_SHARE = 98


@dataclass(frozen=True, kw_only=True, eq=False)
class NoveltyScorer(Stored):
    points: Floats
    """`(fingerprint, feature)`, in class order."""
    class_starts: Integers
    reach: Floats
    """A window farther than this from a class is unlike it."""

    @classmethod
    def fit(cls, embed: Callable[[Mask], Floats], training: TrainingWindows) -> Self:
        """`embed` places all the windows, by what it learns from the chosen ones.

        The reach covers nearly all held-out windows. Those of a single visit are more alike than
        a second visit will be, so it is then at least the usual distance between classes.
        """
        targets = training.targets
        is_kin = targets[:, None] == targets

        def to_kin(held: Mask) -> Floats:
            points = embed(~held)
            return _nearest(points[held], points[~held], is_kin[held][:, ~held])

        reach = max(
            np.percentile(np.concatenate([*map(to_kin, held_out(folds))]), _MATCHED_SHARE)
            for folds in training.foldings
        )
        points = embed(np.ones(len(targets), bool))
        if not training.is_repeated:
            reach = max(1.5 * reach, np.median(cdist(points, points)[~is_kin]))
        order = np.argsort(targets, kind="stable")
        return cls(
            points=points[order].astype(np.float32),
            class_starts=np.searchsorted(targets[order], np.unique(targets)),
            reach=np.array(reach + TINY),
        )

    def strangeness(self, points: Floats) -> Floats:
        """`(window, class)`: the distance to the nearest fingerprint, in units of the reach."""
        nearest: Floats = np.minimum.reduceat(cdist(points, self.points), self.class_starts, axis=1)
        return nearest / self.reach


@dataclass(frozen=True, kw_only=True, eq=False)
class Projection(Stored):
    mean: Floats
    axes: Floats
    """`(feature, component)`."""

    @classmethod
    def principal(cls, features: Floats, count: int) -> Self:
        from sklearn.decomposition import PCA

        pca = PCA(min(count, *features.shape), svd_solver="covariance_eigh")
        with np.errstate(invalid="ignore"):  # Features that never vary have no shares of variance.
            pca.fit(features.astype(np.float64))
        return cls(mean=pca.mean_.astype(np.float32), axes=pca.components_.T.astype(np.float32))

    @classmethod
    def whitening(cls, features: Floats) -> Self:
        """Unlike PCA it keeps the directions that never varied, so a change there stands out."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features.T, bias=True)))
        axes = axes / np.sqrt(variances + 0.05 * variances.mean() + TINY)
        return cls(mean=features.mean(axis=0).astype(np.float32), axes=axes.astype(np.float32))

    def __call__(self, features: Floats) -> Floats:
        projected: Floats = (features - self.mean) @ self.axes
        return projected


@dataclass(frozen=True, kw_only=True, eq=False)
class Likeness:
    """How far some groups of a window's features are from the training windows'."""

    columns: Mask
    projection: Projection
    novelty: NoveltyScorer

    @classmethod
    def fit(cls, rows: Floats, columns: Mask, training: TrainingWindows) -> Self:
        own = rows[:, columns]
        # Whitening magnifies what it has not seen, so held-out windows must be new to it.
        novelty = NoveltyScorer.fit(lambda chosen: Projection.whitening(own[chosen])(own), training)
        return cls(columns=columns, projection=Projection.whitening(own), novelty=novelty)

    def to_arrays(self, prefix: str) -> Arrays:
        parts = self.projection.to_arrays(prefix) | self.novelty.to_arrays(prefix)
        return {**parts, f"{prefix}.columns": self.columns}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(
            columns=arrays[f"{prefix}.columns"],
            projection=Projection.from_arrays(arrays, prefix),
            novelty=NoveltyScorer.from_arrays(arrays, prefix),
        )

    def strangeness(self, rows: Floats) -> Floats:
        return self.novelty.strangeness(self.projection(rows[:, self.columns]))


def _nearest(points: Floats, others: Floats, allowed: Mask) -> Floats:
    nearest: Floats = np.where(allowed, cdist(points, others), np.inf).min(axis=1)
    return nearest[np.isfinite(nearest)]
