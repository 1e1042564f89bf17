"""Learning where quiet ends and motion begins: a threshold, or a cross-validated SVM."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import SvmSettings
from stillroom.errors import ModelError
from stillroom.methods.model import Fitted
from stillroom.signal.stored import Arrays, Floats, checked_array
from stillroom.signal.svm import SvmClassifier

PAPER_C = 8.0
PAPER_GAMMA = 0.03125
C_GRID = (0.5, 2.0, PAPER_C, 32.0, 128.0)
GAMMA_GRID = (0.0078125, PAPER_GAMMA, 0.125, 0.5, 2.0)
_FOLDS = 4

_WINDOWS_TO_SEARCH = 500
_WINDOWS_TO_FIT = 2000


def balanced_error(fired: NDArray[np.bool_], motion: NDArray[np.bool_]) -> float:
    return float((~fired[motion]).mean() + fired[~motion].mean()) / 2


@dataclass(frozen=True)
class Threshold:
    """A boundary on one statistic that rises with motion."""

    level: float
    unit: float
    """The change in the statistic that is worth a score of 1."""

    @classmethod
    def fit(cls, values: Floats, motion: NDArray[np.bool_]) -> Self:
        """The level with the least balanced error, midway between the values on either side.

        >>> Threshold.fit(np.array([0.0, 1, 5, 6]), np.array([False, False, True, True]))
        Threshold(level=3.0, unit=1.25)
        """
        levels, rank = np.unique(values, return_inverse=True)
        weights = np.where(motion, -1 / motion.sum(), 1 / (~motion).sum())
        best = int(np.bincount(rank, weights).cumsum().argmax())
        distance = abs(np.median(values[motion]) - np.median(values[~motion]))
        return cls(float(levels[best : best + 2].mean()), float(distance) / 4 or 1.0)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        level, unit = checked_array(arrays, "threshold", 2)
        if unit <= 0:
            raise ModelError("the model is damaged: its threshold has no scale")
        return cls(level, unit)

    def to_arrays(self) -> Arrays:
        return {"threshold": np.array([self.level, self.unit])}

    def score(self, values: Floats) -> Floats:
        return (values - self.level) / self.unit


def learn_svm(training: TrainingFeatures, settings: SvmSettings, prefix: str = "svm") -> Fitted:
    """Equations 17 and 18 of the correlation paper, with C and gamma from `search_svm`."""
    c, gamma, error = search_svm(training, settings)
    svm = _fit(training.thinned(_WINDOWS_TO_FIT), c, gamma)
    summary = {
        "c": c,
        "gamma": gamma,
        "support_vectors": len(svm.support_vectors),
        "validation_error": None if error is None else round(error, 4),
    }
    return Fitted(svm.to_arrays(prefix), summary)


def stored_svm(
    arrays: Arrays, feature_count: int | None = None, prefix: str = "svm"
) -> SvmClassifier:
    svm = SvmClassifier.from_arrays(arrays, prefix)
    if svm.class_count != 2 or feature_count not in (None, svm.feature_count):
        raise ModelError("the model is damaged: its SVM is not one of this method")
    return svm


def search_svm(
    training: TrainingFeatures, settings: SvmSettings
) -> tuple[float, float, float | None]:
    """C, gamma and their balanced error in cross-validation; None if the data allow no folds.

    Of the pairs within one standard error of the best, the one nearest to the paper's wins: a
    tighter fit to the training rooms that gains nothing there tends to lose elsewhere.
    """
    cs = C_GRID if settings.c is None else (settings.c,)
    gammas = GAMMA_GRID if settings.gamma is None else (settings.gamma,)
    pairs = sorted(
        product(cs, gammas),
        key=lambda pair: (np.abs(np.log2(np.divide(pair, (PAPER_C, PAPER_GAMMA)))).sum(), pair),
    )
    sample = training.thinned(_WINDOWS_TO_SEARCH)
    folds = [(sample[a], sample[b]) for a, b in validation_folds(sample, settings.window_s)]
    if len(folds) < 2:
        return *pairs[0], None
    errors = np.full((len(pairs), len(folds)), np.inf)
    order, least = np.arange(len(folds)), np.inf
    for own, (c, gamma) in zip(errors, pairs, strict=True):
        # A pair that cannot beat a nearer one is never chosen. The hardest folds show that soonest.
        total = 0.0
        for fold in order:
            if total >= least:
                break
            train, test = folds[fold]
            fired = _fit(train, c, gamma).margin(test.features) > 0
            own[fold] = balanced_error(fired, test.motion)
            total += own[fold]
        if own.sum() < least:
            order, least = np.argsort(-own), own.sum()
    means = errors.mean(axis=1)
    standard_error = errors[means.argmin()].std(ddof=1) / np.sqrt(len(folds))
    chosen = int(np.argmax(means <= means.min() + standard_error))
    return *pairs[chosen], float(means[chosen])


def validation_folds(
    training: TrainingFeatures, window_s: float
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """Masks of the rows to train and to test on, with both classes on both sides.

    Whole takes are held out where each class has several, and stretches of time otherwise.
    No training window overlaps a test window.
    """
    classes = (training.motion, ~training.motion)
    takes = [np.unique(training.take[rows]) for rows in classes]
    count = min(_FOLDS, *map(len, takes))
    fold = np.zeros(len(training.motion), np.intp)
    if count > 1:
        # Takes that hold both classes are dealt first, so that each class is dealt in turn.
        both = np.intersect1d(takes[0], takes[1])
        for own in takes:
            for turn, take in enumerate([*both, *np.setdiff1d(own, both)]):
                fold[training.take == take] = turn % count
    else:
        count = _FOLDS
        for rows in map(np.flatnonzero, classes):
            in_order = rows[np.lexsort((training.time_s[rows], training.take[rows]))]
            fold[in_order] = np.arange(len(rows)) * count // len(rows)
    for number in range(count):
        test = fold == number
        overlaps = (training.take[:, None] == training.take[test]) & (
            np.abs(training.time_s[:, None] - training.time_s[test]) < window_s
        )
        train = ~overlaps.any(axis=1)
        if all((side & rows).any() for side in (train, test) for rows in classes):
            yield train, test


def _fit(training: TrainingFeatures, c: float, gamma: float) -> SvmClassifier:
    classes = training.motion.astype(int)
    return SvmClassifier.fit(training.features, classes, c=c, gamma=gamma, balanced=True)
