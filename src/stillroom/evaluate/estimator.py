"""Any scikit-learn classifier as a method, for one comparison. Its models cannot be saved."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from stillroom.capture import Capture
from stillroom.detect import sied, widetect
from stillroom.detect.windowed import WindowMethod
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.errors import SettingError, StillroomError
from stillroom.methods.contract import Answer, Method, Processor, Tuning
from stillroom.methods.examples import Example
from stillroom.methods.model import Fitted, Model, Task
from stillroom.recognise.estimators import ClipEstimator, ToneStatistics
from stillroom.recognise.fitting.training_windows import choose_window
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.recognise.methods import check_classes
from stillroom.signal import correlation
from stillroom.signal.eigenvalues import packet_decorrelation
from stillroom.signal.stored import Arrays, Floats
from stillroom.signal.windows import Windows, cut_pieces

_WINDOWS_PER_CLASS = 2000


def estimator_method(estimator: Any, task: Task, name: str | None = None) -> Method[Any]:
    """What it gets as `X` depends on its first step.

    One of Stillroom's estimators gets clips. A `FunctionTransformer` gets a list of
    `(time, link, subcarrier)` amplitudes. Anything else gets a table of features.
    """
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "predict")):
        raise SettingError(f"{estimator!r:.60} is neither a method nor a scikit-learn classifier")
    kind = get_tags(estimator).estimator_type if isinstance(estimator, BaseEstimator) else None
    if kind not in (None, "classifier"):
        raise SettingError(f"{estimator!r:.60} is no classifier: scikit-learn calls it {kind!r}")
    method = _WindowEstimator(estimator) if task == "intrusion" else _ClipClassifier(estimator)
    method.name = str(name or type(_last_step(estimator)).__name__)
    return method


def _first_step(estimator: Any) -> Any:
    """Also from inside a wrapper, such as a grid search."""
    inner = (
        estimator[0] if isinstance(estimator, Pipeline) else getattr(estimator, "estimator", None)
    )
    return estimator if inner is None else _first_step(inner)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise SettingError(f"the estimator cannot be used: {reason}") from error


@_explaining_failure()
def _fitted(estimator: Any, inputs: Any, targets: ArrayLike) -> Arrays:
    held = np.empty((), object)
    held[()] = clone(estimator, safe=False).fit(inputs, targets)
    return {"estimator": held}


@_explaining_failure()
def _probabilities(arrays: Arrays, inputs: Any, class_count: int) -> Floats:
    """`(sample, class)`; from an estimator that gives none, its margins or its votes."""
    estimator = arrays["estimator"].item()
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(inputs))
    if not hasattr(estimator, "decision_function"):
        predicted = np.rint(estimator.predict(inputs)).astype(int)
        return np.asarray(np.eye(class_count).take(predicted, axis=0, mode="clip"))
    margins = estimator.decision_function(inputs)
    return np.asarray(softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, axis=1))


class _EstimatorSettings(WindowSettings):
    step_s: float = Field(default=0.5, ge=0.02, le=2)


class _WindowEstimator(WindowMethod[_EstimatorSettings]):
    settings_type = _EstimatorSettings

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._first = estimator, _first_step(estimator)

    def features(self, window: NDArray[np.float32], settings: _EstimatorSettings) -> ArrayLike:
        """The table holds the published methods' features, which mean the same on every radio."""
        whole = np.empty(1, object)
        if isinstance(self._first, ClipEstimator):
            time_s = np.linspace(0, settings.window_s, len(window), endpoint=False)
            whole[0] = Capture(csi=window, time_s=time_s, subcarriers=np.arange(window.shape[2]))
        elif isinstance(self._first, FunctionTransformer):
            whole[0] = window
        else:
            one = Windows.one(window)
            alive = window.compress(one.live_links[0], axis=1)
            matrix = correlation.correlation_matrices(alive).mean(axis=0)
            return [
                correlation.detail_feature(matrix),
                correlation.general_feature(matrix),
                *one.median_over_links(packet_decorrelation(one))[0],
                float(np.median(sied.variance_of_variances(alive))),
                widetect.motion_statistic(window),
            ]
        return whole

    def learn(self, training: TrainingFeatures, settings: _EstimatorSettings) -> Fitted:
        sample = training.thinned(_WINDOWS_PER_CLASS)
        return Fitted(_fitted(self._estimator, _inputs(sample.features), sample.motion.astype(int)))

    def scorer(self, arrays: Arrays, settings: _EstimatorSettings) -> Scorer:
        return lambda features: 2 * _probabilities(arrays, _inputs(features), 2)[:, 1] - 1


def _inputs(features: NDArray[Any]) -> Any:
    return list(features[:, 0]) if features.dtype == object else features


class _ClipClassifier(Method[Any]):
    tasks = ("activity", "location")

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._first = estimator, _first_step(estimator)

    def fit(self, task: Task, examples: Sequence[Example], settings: Any) -> Model:
        check_classes([example.label for example in examples])
        classes, targets = np.unique([example.label for example in examples], return_inverse=True)
        setup = RadioSetup.learn(examples)
        clips = [setup.frames(example.pairs) for example in examples]
        window_s = choose_window(clips, targets, is_position=task == "location") / setup.rate_hz
        pieces = [cut_pieces(example.pairs, window_s) for example in examples]
        inputs = self._inputs(setup, [piece for own in pieces for piece in own])
        return Model(
            task=task,
            method=self.name,
            settings=setup.to_settings(),
            arrays=_fitted(self._estimator, inputs, np.repeat(targets, list(map(len, pieces)))),
            summary={"classes": classes.tolist(), "window_s": window_s},
        )

    def classify(self, model: Model, clips: Iterable[Sequence[Capture]]) -> Iterator[Answer]:
        setup, classes = RadioSetup.from_settings(model.settings), model.summary["classes"]
        for clip in clips:
            inputs = self._inputs(setup, cut_pieces(clip, model.summary["window_s"]))
            shares = _probabilities(model.arrays, inputs, len(classes)).mean(axis=0)
            yield Answer(
                label=classes[shares.argmax()],
                confidence=float(shares.max()),
                probabilities=dict(zip(classes, shares.tolist(), strict=True)),
            )

    def start(self, model: Model | None, tuning: Tuning) -> Processor[Any]:
        raise StillroomError("a scikit-learn estimator answers whole clips only")

    def _inputs(self, setup: RadioSetup, clips: Sequence[Sequence[Capture]]) -> Any:
        if isinstance(self._first, ClipEstimator):
            return clips
        amplitudes = [setup.frames(clip).amplitude for clip in clips]
        if isinstance(self._first, FunctionTransformer):
            return amplitudes
        return ToneStatistics.of(amplitudes)
