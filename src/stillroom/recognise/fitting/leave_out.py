"""What kernel ridge regression would say of windows it had not seen, at no cost of refitting."""

import numpy as np
from scipy.linalg import inv

from stillroom.recognise.fitting.training_windows import held_out
from stillroom.signal.stored import Floats, Integers


def ridge_inverse(gram: Floats, ridge: float) -> Floats:
    """Overwrites `gram`."""
    gram[np.diag_indices(len(gram))] += ridge
    inverse: Floats = inv(gram.T, overwrite_a=True, check_finite=False)
    return inverse


def held_out_scores(inverse: Floats, truth: Floats, folds: Integers) -> Floats:
    """`(window, class)`, like `truth`: for each fold, from a fit to the others."""
    scores, dual = truth.copy(), inverse @ truth
    for held in held_out(folds):
        scores[held] -= np.linalg.solve(inverse[np.ix_(held, held)], dual[held])
    return scores
