"""From scores to probabilities that mean what they say."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from stillroom.recognise.fitting.training_windows import TrainingWindows
from stillroom.recognise.inputs.frames import TINY
from stillroom.signal.stored import Floats, Integers


def fit_blend(held_out_scores: Sequence[Floats], targets: Integers) -> Floats:
    """Weights, none negative, for which `softmax` of the weighted sum is best calibrated.

    Each expert's scores are `(window, class)`, on windows that it was not fitted to. With one
    expert this is temperature scaling.
    """
    from scipy.optimize import minimize

    scores = np.stack(held_out_scores).astype(np.float64)
    scores -= scores.mean(axis=2, keepdims=True)
    spread = scores.std(axis=(1, 2)) + TINY
    scores /= spread[:, None, None]
    count, classes = scores.shape[1:]
    # Platt's prior: a flawless run of n windows earns a confidence of about 1 - 1/n, not 1.
    doubt = min(0.5, classes / (count + classes))
    truth = np.eye(classes)[targets] * (1 - doubt) + doubt / classes

    def loss(weights: Floats) -> tuple[float, Floats]:
        probabilities = softmax(np.tensordot(weights, scores, 1), axis=1)
        # Few windows cannot tell similar experts apart, so they start out as equals.
        uneven = weights - weights.mean()
        value = -(truth * np.log(probabilities + TINY)).sum() + 2 * uneven @ uneven
        slope = np.tensordot(scores, probabilities - truth, 2) + 4 * uneven
        return value / count, slope / count

    experts = len(scores)
    found = minimize(loss, np.ones(experts) / experts, jac=True, bounds=[(1e-3, None)] * experts)
    weights: Floats = found.x / spread
    return weights


def cross_validated(held_out_scores: Floats, training: TrainingWindows) -> dict[str, float]:
    """The accuracies to report, from scores that are `(expert, folding, window, class)`.

    The experts get equal votes, because weights fitted to these scores would flatter them.
    """
    centred = held_out_scores - held_out_scores.mean(axis=3, keepdims=True)
    trials, *people = (centred / (centred.std(axis=(2, 3), keepdims=True) + TINY)).sum(axis=0)
    figures, fair = {}, training.is_held_out_whole
    if len(np.unique(training.targets[fair])) > 1:
        figures["cross_validated_accuracy"] = accuracy(trials[fair], training.targets[fair])
    if people:
        figures["cross_validated_accuracy_on_new_people"] = accuracy(people[0], training.targets)
    return figures


def accuracy(scores: Floats, targets: Integers) -> float:
    return round(float((scores.argmax(axis=1) == targets).mean()), 4)
