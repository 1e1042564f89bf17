"""The default method: ridge classifiers on weighted features, blended by cross-validation.

Actions are in `actions`. For positions two blends are kept. One trusts everything, with the vote of
`Profiles`, and serves while the channel looks as it did in training. The other leaves out what the
channel looks like at rest, and takes over as the room drifts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from pydantic import Field

from stillroom.methods.model import Fitted
from stillroom.recognise.ensemble.actions import ActionClassifier, fit_actions
from stillroom.recognise.ensemble.features import Features
from stillroom.recognise.ensemble.profiles import Profiles
from stillroom.recognise.ensemble.ridge import Experts
from stillroom.recognise.fitting.blending import cross_validated, fit_blend
from stillroom.recognise.fitting.classifier import ClassScores, WindowClassifier
from stillroom.recognise.fitting.novelty import Likeness, NoveltyScorer
from stillroom.recognise.fitting.spacing import ALL_VISITS_SHARPNESS, CellSpacing
from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.recognise.inputs.frames import Frames
from stillroom.recognise.methods import RecognitionMethod, RecognitionSettings
from stillroom.recognise.tracking.drift import profile_of
from stillroom.signal.stored import Arrays, Floats, Integers, Stored, nest, unnest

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
# Held-out parts of one visit are always right, so they cannot calibrate. This factor comes from
# second visits in the public recordings.
_SECOND_VISIT_SHARPNESS = 0.7


class EnsembleSettings(RecognitionSettings):
    seed: int = Field(0, ge=0)
    """Of the random kernels."""
    unknown_share: float = Field(0.07, ge=0, le=0.5)
    """Of held-out trials of trained actions, at most this share is too strange to be named."""


class Ensemble(RecognitionMethod[EnsembleSettings]):
    settings_type = EnsembleSettings

    def learn(self, training: TrainingWindows, settings: EnsembleSettings) -> Fitted:
        if not training.is_position:
            return fit_actions(training, settings.seed, settings.unknown_share)
        # Within a single visit, how someone happened to fidget would pass for a trait of the place.
        if not training.is_repeated:
            return _fit_one_visit(training)
        return _fit_blend(training, settings.seed)

    def classifier(self, arrays: Arrays, window_packets: int) -> WindowClassifier:
        if "blends.weights" in arrays:
            return ActionClassifier.load(arrays, window_packets)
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
        summary={"advice": "visit each cell three times or more"},
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Weights(Stored):
    weights: Floats
    """`(blend, feature, class)`: the trusting blend, then the drift-proof one."""
    intercepts: Floats
    profile_weight: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class _Blend:
    features: Features
    blend: _Weights
    motion: Likeness | None
    """In models of actions with features of version 1, which have no `profiles`."""
    posture: Likeness
    profiles: Profiles | None

    @classmethod
    def load(cls, arrays: Arrays, window_packets: int) -> Self:
        profiles = unnest("profiles", arrays)
        return cls(
            features=Features.from_arrays(unnest("features", arrays), window_packets),
            blend=_Weights.from_arrays(arrays, "blend"),
            motion=None if profiles else Likeness.from_arrays(arrays, "motion"),
            posture=Likeness.from_arrays(arrays, "posture"),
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
            strangeness=self.motion.strangeness(rows) if self.motion else posture,
        )


def _fit_blend(training: TrainingWindows, seed: int) -> Fitted:
    features, rows = Features.fit(training.windows, training.window_packets, seed)
    experts = Experts.fit(features, rows, _EXPERTS, training)
    scores = list(experts.held_out_scores)
    scores.append(np.array([_held_out_profile_scores(training, f) for f in training.foldings]))

    pooled = [np.concatenate(expert) for expert in scores]
    targets = np.tile(training.targets, len(training.foldings))
    shares = np.zeros((2, len(_EXPERTS) + 1))
    shares[0] = fit_blend(pooled, targets)
    shares[1, :_DRIFT_PROOF_EXPERTS] = fit_blend(pooled[:_DRIFT_PROOF_EXPERTS], targets)
    shares *= ALL_VISITS_SHARPNESS
    blend = _Weights(
        weights=np.tensordot(shares[:, :-1], experts.weights, 1).astype(np.float32),
        intercepts=shares[:, :-1] @ experts.intercepts,
        profile_weight=np.array(shares[0, -1]),
    )
    posture = features.columns("posture") & ~features.is_kernel
    arrays = {
        **nest("features", features.to_arrays()),
        **blend.to_arrays("blend"),
        **Likeness.fit(rows, posture, training).to_arrays("posture"),
        **nest("profiles", Profiles.fit(training.windows, training.targets).to_arrays()),
    }
    return Fitted(arrays=arrays, summary=cross_validated(np.array(scores), training))


def _held_out_profile_scores(training: TrainingWindows, folds: Integers) -> Floats:
    scores = np.zeros((len(folds), training.class_count))
    for held in held_out(folds):
        kept = list(compress(training.windows, ~held))
        tested = list(compress(training.windows, held))
        scores[held] = Profiles.fit(kept, training.targets[~held]).scores(tested)
    return scores
