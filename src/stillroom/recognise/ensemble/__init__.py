"""The default method: ridge classifiers on weighted features, blended by cross-validation.

Two blends are kept. One trusts everything, and serves while the channel looks as it did in
training. The other leaves out what the channel looks like at rest, and takes over as the room
drifts. Positions add the vote of `Profiles`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from pydantic import Field

from stillroom.methods.model import Fitted
from stillroom.recognise.ensemble.features import GROUPS, Features
from stillroom.recognise.ensemble.profiles import Profiles
from stillroom.recognise.fitting.blending import accuracy, fit_blend
from stillroom.recognise.fitting.classifier import ClassScores, WindowClassifier
from stillroom.recognise.fitting.novelty import NoveltyScorer, Projection
from stillroom.recognise.fitting.spacing import CellSpacing
from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.recognise.inputs.frames import Frames
from stillroom.recognise.methods import RecognitionMethod, RecognitionSettings
from stillroom.recognise.tracking.drift import profile_of
from stillroom.signal.stored import Arrays, Floats, Integers, Mask, Stored, nest, unnest

# The weight that each expert gives to each of `GROUPS`.
_EXPERTS = np.array(
    [
        [2, 3, 2, 3, 2, 0, 0, 0],
        [2, 3, 2, 3, 2, 3, 3, 0],
        [2, 3, 2, 3, 2, 12, 72, 0],
        [2, 3, 2, 3, 2, 3, 3, 3],
        [2, 3, 2, 3, 2, 12, 36, 36],
    ]
)
_DRIFT_PROOF_EXPERTS = 3
_RIDGE = 0.03
_MOTION_COMPONENTS = 48
# Held-out parts of one visit are always right, so they cannot calibrate. This factor comes from
# second visits in the public recordings.
_SECOND_VISIT_SHARPNESS = 0.7


class EnsembleSettings(RecognitionSettings):
    seed: int = Field(0, ge=0)
    """Of the random kernels."""


class Ensemble(RecognitionMethod[EnsembleSettings]):
    settings_type = EnsembleSettings

    def learn(self, training: TrainingWindows, settings: EnsembleSettings) -> Fitted:
        # Within a single visit, how someone happened to fidget would pass for a trait of the place.
        if training.is_position and not training.is_repeated:
            return _fit_one_visit(training)
        return _fit_blend(training, settings.seed)

    def classifier(self, arrays: Arrays, window_packets: int) -> WindowClassifier:
        is_blend = "blend.weights" in arrays
        return _Blend.load(arrays, window_packets) if is_blend else _OneVisit(arrays)


class _OneVisit:
    def __init__(self, arrays: Arrays) -> None:
        self._profiles = Profiles.from_arrays(unnest("profiles", arrays))
        self._novelty = NoveltyScorer.from_arrays(arrays, "gallery")
        self._sharpness = arrays["sharpness"]
        self._spacing = CellSpacing.if_stored(arrays)

    def __call__(self, windows: Sequence[Frames]) -> ClassScores:
        familiarity = self._spacing.familiarity(windows) if self._spacing else 1
        return ClassScores(
            logits=familiarity * self._sharpness * self._profiles.scores(windows),
            strangeness=self._novelty.strangeness(_at_rest(windows)),
        )


def _at_rest(windows: Sequence[Frames]) -> Floats:
    return np.stack([profile_of(window).ravel() for window in windows])


def _fit_one_visit(training: TrainingWindows) -> Fitted:
    profiles = Profiles.fit(training.windows, training.targets, alone=True)
    points = _at_rest(training.windows)
    novelty = NoveltyScorer.fit(lambda _: points, training)
    return Fitted(
        arrays={
            **nest("profiles", profiles.to_arrays()),
            **novelty.to_arrays("gallery"),
            **training.spacing.to_arrays("spacing"),
            "sharpness": np.array(_SECOND_VISIT_SHARPNESS),
        },
        summary={"advice": "visit each cell three times or more, the confused cells first"},
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Weights(Stored):
    weights: Floats
    """`(blend, feature, class)`: the trusting blend, then the drift-proof one."""
    intercepts: Floats
    profile_weight: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class _Likeness:
    """How far some groups of a window's features are from the training windows'."""

    columns: Mask
    projection: Projection
    novelty: NoveltyScorer

    @classmethod
    def fit(cls, rows: Floats, columns: Mask, training: TrainingWindows, *, whiten: bool) -> Self:
        own = rows[:, columns]
        projection = (
            Projection.whitening(own) if whiten else Projection.principal(own, _MOTION_COMPONENTS)
        )

        def embed(chosen: Mask) -> Floats:
            # Whitening magnifies what it has not seen, so held-out windows must be new to it.
            return (Projection.whitening(own[chosen]) if whiten else projection)(own)

        novelty = NoveltyScorer.fit(embed, training)
        return cls(columns=columns, projection=projection, novelty=novelty)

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


@dataclass(frozen=True, kw_only=True, eq=False)
class _Blend:
    features: Features
    blend: _Weights
    motion: _Likeness
    posture: _Likeness
    profiles: Profiles | None

    @classmethod
    def load(cls, arrays: Arrays, window_packets: int) -> Self:
        profiles = unnest("profiles", arrays)
        return cls(
            features=Features.from_arrays(unnest("features", arrays), window_packets),
            blend=_Weights.from_arrays(arrays, "blend"),
            motion=_Likeness.from_arrays(arrays, "motion"),
            posture=_Likeness.from_arrays(arrays, "posture"),
            profiles=Profiles.from_arrays(profiles) if profiles else None,
        )

    def __call__(self, windows: Sequence[Frames]) -> ClassScores:
        rows = self.features(windows)
        trusting, drift_proof = rows @ self.blend.weights + self.blend.intercepts[:, None]
        posture = self.posture.strangeness(rows)
        if self.profiles:
            trusting += self.blend.profile_weight * self.profiles.scores(windows)
        # Full trust at the usual distance of a held-out window, and none past the farthest.
        trust = np.clip((1.1 - posture.min(axis=1, keepdims=True)) / 0.6, 0, 1)
        return ClassScores(
            logits=trust * trusting + (1 - trust) * drift_proof,
            strangeness=posture if self.profiles else self.motion.strangeness(rows),
        )


def _fit_blend(training: TrainingWindows, seed: int) -> Fitted:
    features, rows = Features.fit(training.windows, training.window_packets, seed)
    truth = np.eye(training.class_count)[training.targets]
    grams = np.array([_gram(rows[:, features.columns(group)]) for group in GROUPS])
    weights, intercepts, scores = [], [], []
    for emphasis in _EXPERTS / _EXPERTS.sum(axis=1, keepdims=True):
        # The constant term is the intercept.
        gram = np.tensordot(emphasis, grams, 1) + 1
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(rows)))
        dual = inverse @ truth
        weights.append(rows.T @ dual.astype(np.float32) * emphasis[features.group, None])
        intercepts.append(dual.sum(axis=0))
        scores.append([_held_out_ridge(inverse, dual, truth, f) for f in training.foldings])
    if training.is_position:
        scores.append([_held_out_profile_scores(training, folds) for folds in training.foldings])

    pooled = [np.concatenate(expert) for expert in scores]
    targets = np.tile(training.targets, len(training.foldings))
    shares = np.zeros((2, len(_EXPERTS) + 1))
    shares[0, : len(pooled)] = fit_blend(pooled, targets)
    shares[1, :_DRIFT_PROOF_EXPERTS] = fit_blend(pooled[:_DRIFT_PROOF_EXPERTS], targets)
    blend = _Weights(
        weights=np.tensordot(shares[:, :-1], weights, 1).astype(np.float32),
        intercepts=shares[:, :-1] @ np.array(intercepts),
        profile_weight=np.array(shares[0, -1]),
    )
    motion = features.columns("motion", "path") & ~features.is_kernel
    posture = features.columns("posture") & ~features.is_kernel
    arrays = {
        **nest("features", features.to_arrays()),
        **blend.to_arrays("blend"),
        **_Likeness.fit(rows, motion, training, whiten=False).to_arrays("motion"),
        **_Likeness.fit(rows, posture, training, whiten=True).to_arrays("posture"),
    }
    if training.is_position:
        arrays |= nest("profiles", Profiles.fit(training.windows, training.targets).to_arrays())
    blended = np.tensordot(shares[0, : len(scores)], np.array(scores), 1)
    names = ("cross_validated_accuracy", "cross_validated_accuracy_on_new_people")
    summary = {name: accuracy(s, training.targets) for name, s in zip(names, blended, strict=False)}
    return Fitted(arrays=arrays, summary=summary)


def _gram(rows: Floats) -> Floats:
    gram: Floats = rows @ rows.T
    return gram.astype(np.float64)


def _held_out_ridge(inverse: Floats, dual: Floats, truth: Floats, folds: Integers) -> Floats:
    """What ridge regression would predict for each fold without it, at no cost of refitting."""
    scores = truth.copy()
    for held in held_out(folds):
        scores[held] -= np.linalg.solve(inverse[np.ix_(held, held)], dual[held])
    return scores


def _held_out_profile_scores(training: TrainingWindows, folds: Integers) -> Floats:
    scores = np.zeros((len(folds), training.class_count))
    for held in held_out(folds):
        kept = list(compress(training.windows, ~held))
        tested = list(compress(training.windows, held))
        scores[held] = Profiles.fit(kept, training.targets[~held]).scores(tested)
    return scores
