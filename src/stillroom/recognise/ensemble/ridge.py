"""Ridge regression on groups of features, with what it would say of windows it had not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.recognise.ensemble.features import Features
from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.signal.stored import Floats, Integers

RIDGE = 0.03


@dataclass(frozen=True, kw_only=True, eq=False)
class Experts:
    """Each weights the groups in its own way, and scores about 1 for a window's class, else 0."""

    weights: Floats
    """`(expert, feature, class)`."""
    intercepts: Floats
    held_out_scores: Floats
    """`(expert, folding, window, class)`."""

    @classmethod
    def fit(
        cls, features: Features, rows: Floats, emphases: Integers, training: TrainingWindows
    ) -> Self:
        """`emphases` is `(expert, group)`."""
        truth = np.eye(training.class_count)[training.targets]
        grams = np.array([_gram(rows[:, features.columns(name)]) for name in features.kind.groups])
        weights, intercepts, scores = [], [], []
        for emphasis in emphases / emphases.sum(axis=1, keepdims=True):
            # The constant term is the intercept.
            gram = np.tensordot(emphasis, grams, 1) + 1
            inverse = np.linalg.inv(gram + RIDGE * np.eye(len(rows)))
            dual = inverse @ truth
            weights.append(rows.T @ dual.astype(np.float32) * emphasis[features.group, None])
            intercepts.append(dual.sum(axis=0))
            scores.append([_held_out(inverse, dual, truth, folds) for folds in training.foldings])
        return cls(
            weights=np.array(weights),
            intercepts=np.array(intercepts),
            held_out_scores=np.array(scores),
        )


def _gram(rows: Floats) -> Floats:
    gram: Floats = rows @ rows.T
    return gram.astype(np.float64)


def _held_out(inverse: Floats, dual: Floats, truth: Floats, folds: Integers) -> Floats:
    """What ridge regression would predict for each fold without it, at no cost of refitting."""
    scores = truth.copy()
    for held in held_out(folds):
        scores[held] -= np.linalg.solve(inverse[np.ix_(held, held)], dual[held])
    return scores
