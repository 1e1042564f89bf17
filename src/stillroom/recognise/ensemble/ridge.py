"""Ridge regression on groups of features, with what it would say of windows it had not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.recognise.ensemble.features import Features
from stillroom.recognise.fitting.leave_out import held_out_scores, ridge_inverse
from stillroom.recognise.fitting.training_windows import TrainingWindows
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
        grams = np.zeros((len(features.kind.groups), len(rows), len(rows)))
        for group, columns in features.runs:
            grams[group] += rows[:, columns] @ rows[:, columns].T
        shares = emphases / emphases.sum(axis=1, keepdims=True)
        duals, scores = [], []
        for share in shares:
            # The constant term is the intercept.
            inverse = ridge_inverse(np.tensordot(share, grams, 1) + 1, RIDGE)
            duals.append(inverse @ truth)
            scores.append([held_out_scores(inverse, truth, folds) for folds in training.foldings])
        weights = np.hstack(duals).astype(np.float32).T @ rows
        weights = weights.reshape(len(shares), training.class_count, -1).swapaxes(1, 2)
        return cls(
            weights=weights * shares[:, features.group, None],
            intercepts=np.sum(duals, axis=1),
            held_out_scores=np.array(scores),
        )
