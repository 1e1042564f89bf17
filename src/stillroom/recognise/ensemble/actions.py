"""The default method for actions: which one a window holds, and whether it is any of them.

Two blends of experts are kept. One trusts everything, and serves while the channel looks as it did
in training. The other knows the movement alone, and takes over as the room drifts or antennas move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.methods.model import Fitted
from stillroom.recognise.ensemble.features import ACTION_FEATURES, Features
from stillroom.recognise.ensemble.ridge import RIDGE, Experts
from stillroom.recognise.fitting.blending import cross_validated, fit_blend
from stillroom.recognise.fitting.classifier import ClassScores
from stillroom.recognise.fitting.novelty import Likeness
from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.recognise.inputs.frames import TINY, Frames
from stillroom.signal.stored import Arrays, Floats, Integers, Stored, nest, unnest

# The weight that each expert gives to each of `ACTION_GROUPS`.
_EXPERTS = np.array([[4, 2, 5, 3, 2, 0, 0], [4, 2, 5, 3, 2, 4, 4], [4, 2, 5, 3, 2, 24, 24]])
_EXPERTS_OF_BLEND = ([0, 1, 2], [0])
_POSTURE_STRANGENESS_OF_BLEND = (0.6, 1.0)
"""Where each blend decides alone. At 1, the channel at rest is as far as held-out windows got."""
_GALLERY_EMPHASIS = np.array([4, 2, 5, 3, 2, 4, 0])
# Neighbouring features say much the same, so a few are enough to measure a distance by.
_GALLERY_STRIDE = 7
_DISTANCE_WEIGHT = 0.5
# Where held-out windows hardly differ, a departure smaller than this still means nothing.
_MIN_MARGIN = 0.25
# Windows of a single recording are more alike than another recording will be.
_SINGLE_TAKE_MARGIN = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class _Spans(Stored):
    """The movements that each class's examples can be mixed into."""

    axes: Floats
    """`(example, feature)`, in class order; nearly orthonormal within a class."""
    class_starts: Integers

    @classmethod
    def fit(cls, points: Floats, training: TrainingWindows) -> tuple[Self, Floats]:
        """Also returns each window's distance from its own class, when its trial is held out."""
        axes, distances = [], np.zeros(len(points))
        for target in range(training.class_count):
            own = np.flatnonzero(training.targets == target)
            members = points[own].astype(np.float64)
            gram = members @ members.T + RIDGE * np.eye(len(own))
            axes.append(np.linalg.inv(np.linalg.cholesky(gram)) @ members)
            inverse = np.linalg.inv(gram)
            for held in held_out(training.trial_folds[own]):
                distances[own[held]] = np.diag(np.linalg.inv(inverse[np.ix_(held, held)]))
        counts = np.bincount(training.targets)
        spans = cls(axes=np.vstack(axes).astype(np.float32), class_starts=counts.cumsum() - counts)
        return spans, distances

    def distances(self, points: Floats) -> Floats:
        """`(window, class)`, squared: how much of each window no mix of the class explains."""
        explained = np.add.reduceat((points @ self.axes.T) ** 2, self.class_starts, axis=1)
        distances: Floats = (points**2).sum(axis=1, keepdims=True) - explained + RIDGE
        return distances


@dataclass(frozen=True, kw_only=True, eq=False)
class _Blends(Stored):
    weights: Floats
    """`(blend, feature, class)`, for scores of about 0 to 1."""
    intercepts: Floats
    sharpness: Floats
    """`(blend,)`: turns scores into calibrated logits."""
    usual_misfit: Floats
    """`(blend, class)`, of held-out windows. Some classes are always clear, others never."""
    margin: Floats
    """`(blend,)`: a misfit this far above the usual is unknown."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ActionClassifier:
    features: Features
    blends: _Blends
    spans: _Spans
    posture: Likeness

    @classmethod
    def load(cls, arrays: Arrays, window_packets: int) -> Self:
        return cls(
            features=Features.from_arrays(
                unnest("features", arrays), window_packets, ACTION_FEATURES
            ),
            blends=_Blends.from_arrays(arrays, "blends"),
            spans=_Spans.from_arrays(arrays, "spans"),
            posture=Likeness.from_arrays(arrays, "posture"),
        )

    def __call__(self, windows: Sequence[Frames]) -> ClassScores:
        blends, rows = self.blends, self.features(windows)
        posture = self.posture.strangeness(rows).min(axis=1)
        shares = np.stack(
            [np.interp(posture, _POSTURE_STRANGENESS_OF_BLEND, own) for own in np.eye(2)]
        )
        distances = self.spans.distances(_gallery_points(rows, self.features))
        scores = _unit_groups(rows, self.features) @ blends.weights + blends.intercepts[:, None]
        misfit = _misfit(scores, distances)
        excess = misfit - (blends.usual_misfit + blends.margin[:, None])[:, None]
        return ClassScores(
            logits=np.einsum("bw,b,bwc->wc", shares, blends.sharpness, scores),
            strangeness=np.exp(np.einsum("bw,bwc->wc", shares, excess)),
        )


def fit_actions(training: TrainingWindows, seed: int, unknown_share: float) -> Fitted:
    features, rows = Features.fit(training.windows, training.window_packets, seed, ACTION_FEATURES)
    at_rest = features.columns("posture") & ~features.is_kernel
    posture = Likeness.fit(rows, at_rest, training)
    spans, distances = _Spans.fit(_gallery_points(rows, features), training)
    experts = Experts.fit(features, _unit_groups(rows, features), _EXPERTS, training)

    targets = training.targets
    pooled = experts.held_out_scores.reshape(len(_EXPERTS), -1, training.class_count)
    shares = np.zeros((len(_EXPERTS_OF_BLEND), len(_EXPERTS)))
    for own, chosen in zip(shares, _EXPERTS_OF_BLEND, strict=True):
        own[chosen] = fit_blend(list(pooled[chosen]), np.tile(targets, len(training.foldings)))
    sharpness = shares.sum(axis=1)
    shares /= sharpness[:, None]

    for_own_class = experts.held_out_scores[:, 0, np.arange(len(targets)), targets]
    misfit = _misfit(shares @ for_own_class, distances)
    usual = np.stack(
        [np.median(misfit[:, targets == one], axis=1) for one in np.unique(targets)], 1
    )
    margin = np.quantile(misfit - usual[:, targets], 1 - unknown_share, axis=1, method="higher")
    blends = _Blends(
        weights=np.tensordot(shares, experts.weights, 1).astype(np.float32),
        intercepts=shares @ experts.intercepts,
        sharpness=sharpness,
        usual_misfit=usual,
        margin=np.maximum(margin, _MIN_MARGIN)
        * (1 if training.is_repeated else _SINGLE_TAKE_MARGIN),
    )
    return Fitted(
        arrays={
            **nest("features", features.to_arrays()),
            **blends.to_arrays("blends"),
            **spans.to_arrays("spans"),
            **posture.to_arrays("posture"),
        },
        summary=cross_validated(experts.held_out_scores, training),
    )


def _misfit(scores: Floats, distances: Floats) -> Floats:
    """A low score marks a window between classes, and a long distance one beyond them all."""
    misfit: Floats = _DISTANCE_WEIGHT * np.log(np.maximum(distances, RIDGE)) - scores
    return misfit


def _unit_groups(rows: Floats, features: Features) -> Floats:
    """Each group at unit length, in place: one that is far out must not drown the others."""
    squares = np.zeros((len(features.kind.groups), len(rows), 1), np.float32)
    for group, columns in features.runs:
        squares[group, :, 0] += np.einsum("wf,wf->w", rows[:, columns], rows[:, columns])
    scales = 1 / (np.sqrt(squares) + TINY)
    for group, columns in features.runs:
        rows[:, columns] *= scales[group]
    return rows


def _gallery_points(rows: Floats, features: Features) -> Floats:
    """Without the channel at rest, which drifts, and with a constant for the intercept."""
    columns = np.flatnonzero((_GALLERY_EMPHASIS > 0).take(features.group))[::_GALLERY_STRIDE]
    scales = np.sqrt(_GALLERY_STRIDE * _GALLERY_EMPHASIS / _GALLERY_EMPHASIS.sum(), dtype="f4")
    points = np.ones((len(rows), len(columns) + 1), np.float32)
    np.multiply(rows.take(columns, axis=1), scales.take(features.group[columns]), points[:, :-1])
    return points
