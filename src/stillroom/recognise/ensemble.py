"""The default method: ridge classifiers on differently weighted views, blended by cross-validation.

Two blends are kept. One trusts everything, and serves while the channel looks as it did in
training. The other leaves out what the channel looks like at rest, and takes over as the room
drifts. Positions add the vote of `Profiles`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from stillroom.recognise.calibration import accuracy, fit_blend
from stillroom.recognise.drift import profile_of
from stillroom.recognise.features import GROUPS, Features
from stillroom.recognise.frames import Floats, Frames, Integers, Mask
from stillroom.recognise.gallery import Gallery, Projection
from stillroom.recognise.judgement import CommonSettings, Fitted, Judge, Judgement
from stillroom.recognise.lessons import Lessons, held_out
from stillroom.recognise.profiles import Profiles
from stillroom.recognise.stored import Arrays, Stored, nest, unnest

POSITION_WINDOW_PACKETS = None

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
# second visits in simulated rooms and between trials in the public activity recordings.
_SECOND_VISIT_SHARPNESS = 0.45


class Settings(CommonSettings):
    seed: int = Field(0, ge=0)
    """Of the random kernels."""


def fit(lessons: Lessons, settings: Settings, *, is_position: bool) -> Fitted:
    # Within a single visit, how someone happened to fidget would pass for a trait of the place.
    if is_position and not lessons.is_repeated:
        return _fit_one_visit(lessons)
    return _fit_blend(lessons, settings.seed, is_position)


def load(arrays: Mapping[str, NDArray[Any]], window_packets: int) -> Judge:
    return _Blend.load(arrays, window_packets) if "blend.weights" in arrays else _OneVisit(arrays)


class _OneVisit:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._profiles = Profiles.from_arrays(unnest("profiles", arrays))
        self._gallery = Gallery.from_arrays(arrays, "gallery")
        self._sharpness = arrays["sharpness"]

    def __call__(self, windows: Sequence[Frames]) -> Judgement:
        return Judgement(
            logits=self._sharpness * self._profiles.scores(windows),
            strangeness=self._gallery.strangeness(_at_rest(windows)),
        )


def _at_rest(windows: Sequence[Frames]) -> Floats:
    return np.stack([profile_of(window).ravel() for window in windows])


def _fit_one_visit(lessons: Lessons) -> Fitted:
    profiles = Profiles.fit(lessons.windows, lessons.targets)
    points = _at_rest(lessons.windows)
    gallery = Gallery.fit(lambda _: points, lessons)
    return Fitted(
        arrays={
            **nest("profiles", profiles.to_arrays()),
            **gallery.to_arrays("gallery"),
            "sharpness": np.array(_SECOND_VISIT_SHARPNESS),
        },
        summary={"advice": "visit each cell three times or more, for a check and better answers"},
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
    gallery: Gallery

    @classmethod
    def fit(cls, rows: Floats, columns: Mask, lessons: Lessons, *, whiten: bool) -> Self:
        count = int(columns.sum()) if whiten else _MOTION_COMPONENTS
        own = rows[:, columns]
        projection = Projection.principal(own, count, whiten=whiten)

        def embed(chosen: Mask) -> Floats:
            # Whitening magnifies what it has not seen, so held-out windows must be new to it.
            return (
                Projection.principal(own[chosen], count, whiten=True) if whiten else projection
            )(own)

        gallery = Gallery.fit(embed, lessons)
        return cls(columns=columns, projection=projection, gallery=gallery)

    def to_arrays(self, prefix: str) -> Arrays:
        parts = self.projection.to_arrays(prefix) | self.gallery.to_arrays(prefix)
        return {**parts, f"{prefix}.columns": self.columns}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        return cls(
            columns=arrays[f"{prefix}.columns"],
            projection=Projection.from_arrays(arrays, prefix),
            gallery=Gallery.from_arrays(arrays, prefix),
        )

    def strangeness(self, rows: Floats) -> Floats:
        return self.gallery.strangeness(self.projection(rows[:, self.columns]))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Blend:
    features: Features
    blend: _Weights
    motion: _Likeness
    posture: _Likeness
    profiles: Profiles | None

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]], window_packets: int) -> Self:
        profiles = unnest("profiles", arrays)
        return cls(
            features=Features.from_arrays(unnest("features", arrays), window_packets),
            blend=_Weights.from_arrays(arrays, "blend"),
            motion=_Likeness.from_arrays(arrays, "motion"),
            posture=_Likeness.from_arrays(arrays, "posture"),
            profiles=Profiles.from_arrays(profiles) if profiles else None,
        )

    def __call__(self, windows: Sequence[Frames]) -> Judgement:
        rows = self.features(windows)
        trusting, drift_proof = rows @ self.blend.weights + self.blend.intercepts[:, None]
        posture = self.posture.strangeness(rows)
        if self.profiles:
            trusting += self.blend.profile_weight * self.profiles.scores(windows)
        # Full trust at the usual distance of a held-out window, and none past the farthest.
        trust = np.clip((1.1 - posture.min(axis=1, keepdims=True)) / 0.6, 0, 1)
        return Judgement(
            logits=trust * trusting + (1 - trust) * drift_proof,
            strangeness=posture if self.profiles else self.motion.strangeness(rows),
        )


def _fit_blend(lessons: Lessons, seed: int, is_position: bool) -> Fitted:
    features, rows = Features.fit(lessons.windows, lessons.window_packets, seed)
    truth = np.eye(lessons.class_count)[lessons.targets]
    grams = np.array([_gram(rows[:, features.columns(group)]) for group in GROUPS])
    weights, intercepts, scores = [], [], []
    for emphasis in _EXPERTS / _EXPERTS.sum(axis=1, keepdims=True):
        # The constant term is the intercept.
        gram = np.tensordot(emphasis, grams, 1) + 1
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(rows)))
        dual = inverse @ truth
        weights.append(rows.T @ dual.astype(np.float32) * emphasis[features.group, None])
        intercepts.append(dual.sum(axis=0))
        scores.append([_held_out_ridge(inverse, dual, truth, f) for f in lessons.foldings])
    if is_position:
        scores.append([_held_out_profile_scores(lessons, folds) for folds in lessons.foldings])

    pooled = [np.concatenate(expert) for expert in scores]
    targets = np.tile(lessons.targets, len(lessons.foldings))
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
        **_Likeness.fit(rows, motion, lessons, whiten=False).to_arrays("motion"),
        **_Likeness.fit(rows, posture, lessons, whiten=True).to_arrays("posture"),
    }
    if is_position:
        arrays |= nest("profiles", Profiles.fit(lessons.windows, lessons.targets).to_arrays())
    blended = np.tensordot(shares[0, : len(scores)], np.array(scores), 1)
    names = ("cross_validated_accuracy", "cross_validated_accuracy_on_new_people")
    summary = {name: accuracy(s, lessons.targets) for name, s in zip(names, blended, strict=False)}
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


def _held_out_profile_scores(lessons: Lessons, folds: Integers) -> Floats:
    scores = np.zeros((len(folds), lessons.class_count))
    for held in held_out(folds):
        kept = list(compress(lessons.windows, ~held))
        tested = list(compress(lessons.windows, held))
        scores[held] = Profiles.fit(kept, lessons.targets[~held]).scores(tested)
    return scores
