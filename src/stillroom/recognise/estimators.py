"""Stillroom's stages as scikit-learn transformers and classifiers.

`X` is a sequence of clips. A clip is a `Capture`, a list of them (one per pair), or an array of
`(time, link, subcarrier)` at `rate_hz`; so a four-dimensional array will do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from stillroom.capture import Capture
from stillroom.errors import SettingError
from stillroom.methods.examples import Example
from stillroom.methods.model import Task
from stillroom.recognise.ensemble.features import GROUPS, Features
from stillroom.recognise.fitting.training_windows import MIN_WINDOW_PACKETS
from stillroom.recognise.inputs.frames import flat
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.signal.kalman import estimate_noise_ratio, kalman_filter
from stillroom.signal.stored import Floats

Clips = Sequence[Any] | NDArray[Any]


class ClipEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `X` is clips."""

    rate_hz: float | None

    def _pairs(self, clips: Clips) -> list[Sequence[Capture]]:
        return [self._pairs_of(clip) for clip in clips]

    def _pairs_of(self, clip: Any) -> Sequence[Capture]:
        if isinstance(clip, Capture):
            return [clip]
        if len(clip) and isinstance(clip[0], Capture):
            return list(clip)
        csi = np.asarray(clip)
        if csi.ndim != 3 or not self.rate_hz:
            raise SettingError("a clip is a Capture, or (time, link, subcarrier) with rate_hz set")
        csi = csi.astype(np.complex64 if np.iscomplexobj(csi) else np.float32)
        time_s = np.arange(len(csi), dtype=np.float64) / self.rate_hz
        return [Capture(csi=csi, time_s=time_s, subcarriers=np.arange(csi.shape[2]))]


class KalmanFilter(TransformerMixin, ClipEstimator):  # type: ignore[misc]
    """Clips in, clips of filtered amplitudes out. `fit` estimates each tone's noise."""

    def __init__(self, *, rate_hz: float | None = None) -> None:
        self.rate_hz = rate_hz

    def fit(self, X: Clips, y: object = None) -> Self:
        self.noise_ratios_ = [
            estimate_noise_ratio([flat(capture.amplitude) for capture in captures])
            for captures in zip(*self._pairs(X), strict=True)
        ]
        return self

    def transform(self, X: Clips) -> list[list[Capture]]:
        check_is_fitted(self)
        return [
            [
                replace(one, csi=kalman_filter(flat(one.amplitude), ratio).reshape(one.csi.shape))
                for one, ratio in zip(pairs, self.noise_ratios_, strict=True)
            ]
            for pairs in self._pairs(X)
        ]


class ToneStatistics(TransformerMixin, ClipEstimator):  # type: ignore[misc]
    """Clips in; out, one row each of every tone's mean amplitude and then its deviation."""

    def __init__(self, *, rate_hz: float | None = None) -> None:
        self.rate_hz = rate_hz

    def fit(self, X: Clips, y: object = None) -> Self:
        self.setup_ = _learn_setup(self._pairs(X))
        return self

    def transform(self, X: Clips) -> Floats:
        check_is_fitted(self)
        return self.of([self.setup_.frames(pairs).amplitude for pairs in self._pairs(X)])

    @staticmethod
    def of(amplitudes: Sequence[Floats]) -> Floats:
        series = map(flat, amplitudes)
        return np.stack([np.concatenate([one.mean(axis=0), one.std(axis=0)]) for one in series])


class MotionFeatures(TransformerMixin, ClipEstimator):  # type: ignore[misc]
    """Clips in; out, one row each of the standardised features that the default has for positions.

    `groups` picks among motion, clear, path, kernels, gain, change, course and posture.
    """

    def __init__(
        self, *, groups: Sequence[str] = GROUPS, rate_hz: float | None = None, random_state: int = 0
    ) -> None:
        self.groups = groups
        self.rate_hz = rate_hz
        self.random_state = random_state

    def fit(self, X: Clips, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Clips, y: object = None) -> Floats:
        if not self.groups or not set(self.groups) <= set(GROUPS):
            raise SettingError(f"groups are chosen from {', '.join(GROUPS)}")
        clips = self._pairs(X)
        self.setup_ = _learn_setup(clips)
        windows = [self.setup_.frames(pairs) for pairs in clips]
        packets = max(MIN_WINDOW_PACKETS, int(np.median([len(window) for window in windows])))
        self.features_, rows = Features.fit(windows, packets, self.random_state)
        return rows[:, self.features_.columns(*self.groups)]

    def transform(self, X: Clips) -> Floats:
        check_is_fitted(self)
        rows = self.features_([self.setup_.frames(pairs) for pairs in self._pairs(X)])
        return rows[:, self.features_.columns(*self.groups)]


class CsiClassifier(ClassifierMixin, ClipEstimator):  # type: ignore[misc]
    """A whole method, as `stillroom train` runs it. `model_` can be saved with `save_model`."""

    def __init__(
        self,
        task: Task = "activity",
        *,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
        rate_hz: float | None = None,
    ) -> None:
        self.task = task
        self.method = method
        self.settings = settings
        self.rate_hz = rate_hz

    def fit(self, X: Clips, y: ArrayLike, subjects: ArrayLike | None = None) -> Self:
        labels = np.asarray(y)
        people = np.full(len(labels), "") if subjects is None else np.asarray(subjects)
        examples = [
            Example(pairs=pairs, label=str(label), groups={"subject": str(person)})
            for pairs, label, person in zip(self._pairs(X), labels, people, strict=True)
        ]
        self.model_ = train(self.task, examples, self.method, self.settings)
        self.classes_ = np.unique(labels)
        return self

    def predict_proba(self, X: Clips) -> Floats:
        check_is_fitted(self)
        recogniser = Recogniser(self.model_)
        answers = [recogniser.classify(pairs).probabilities for pairs in self._pairs(X)]
        return np.array([[answer[str(name)] for name in self.classes_] for answer in answers])

    def predict(self, X: Clips) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[likeliest]
        return labels


def _learn_setup(clips: Sequence[Sequence[Capture]]) -> RadioSetup:
    return RadioSetup.learn([Example(pairs=pairs, label="") for pairs in clips])
