"""What the published methods share: windows become features, then scores, then verdicts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillroom.capture import Capture
from stillroom.detect.windowed.boundaries import learn_svm, stored_svm
from stillroom.detect.windowed.debouncing import Scorer, WindowDetector
from stillroom.detect.windowed.measurements import MeasuredExample, Measurements, TrainingFeatures
from stillroom.detect.windowed.settings import FEWEST_WINDOW_TONES, SvmSettings, WindowSettings
from stillroom.errors import ModelError, SettingError
from stillroom.methods.contract import Tuning
from stillroom.methods.digests import Digest, DigestingMethod
from stillroom.methods.examples import Example, take_names
from stillroom.methods.model import Fitted, Model
from stillroom.signal.stored import Arrays, Floats
from stillroom.signal.windows import Pacer, SlidingWindows, Windows, normalise_gain, spread_evenly

Extractor = Callable[[Windows], Any]
"""From the next few windows of a stream to `(window, feature)`. It may remember earlier ones."""
OwnWindowSettings = TypeVar("OwnWindowSettings", bound=WindowSettings)

_PACKETS_AT_A_TIME = 4096
_WINDOWS_AT_A_TIME = 64
# A packet beyond this, or below its inverse, is blank or broken; its squares would overflow.
_LARGEST_AMPLITUDE = 1e15


class WindowMethod(DigestingMethod[OwnWindowSettings]):
    """An intrusion method that decides from the features of a sliding window.

    Only `features` is needed: unless `learn` and `scorer` say otherwise, an SVM judges them.
    """

    tasks = ("intrusion",)
    settings_type: type[OwnWindowSettings] = cast(Any, SvmSettings)

    def features(self, window: NDArray[np.float32], settings: OwnWindowSettings) -> ArrayLike:
        """A few numbers that describe one `(time, link, tone)` window of amplitudes."""
        raise ModelError(f"the method {self.name} defines no features")

    def extractor(self, settings: OwnWindowSettings) -> Extractor:
        """In place of `features`, where windows share work or depend on earlier ones."""
        return lambda windows: [self.features(window, settings) for window in windows]

    def packets(
        self, csi: NDArray[Any], subcarriers: NDArray[Any], settings: OwnWindowSettings
    ) -> NDArray[np.float32]:
        """What windows hold of each packet: `(time, link, tone)` amplitudes, unless overridden."""
        amplitude = np.ascontiguousarray(np.abs(csi), np.float32)
        return normalise_gain(amplitude) if settings.normalise_gain else amplitude

    def learn(self, training: TrainingFeatures, settings: OwnWindowSettings) -> Fitted:
        if not np.isfinite(training.features).all():
            raise ModelError(f"the method {self.name} gave features that are not finite")
        return learn_svm(training, cast(SvmSettings, settings))

    def scorer(self, arrays: Arrays, settings: OwnWindowSettings) -> Scorer:
        """From what `learn` gave; for a method that needs no training, perhaps from nothing."""
        svm = stored_svm(arrays)

        def margin(features: Floats) -> Floats:
            if (count := features.shape[1]) != svm.feature_count:
                raise ModelError(
                    f"{self.name} gives {count} features here, and its model has "
                    f"{svm.feature_count}; train it on this kind of radio"
                )
            return svm.margin(features)

        return margin

    def sweeps(self, sample: Capture) -> Mapping[str, Sequence[Any]]:
        return {"window_s": (1, 2, 3, 4, 6)}

    def measure(self, capture: Capture, settings: OwnWindowSettings) -> Measurements:
        return self.digest(settings).of(capture)

    def digest(self, settings: OwnWindowSettings) -> Digest[Measurements]:
        return Digest(WindowMeter(self, settings).process, Measurements.join)

    def fit_digested(
        self,
        examples: Sequence[Example],
        digested: Sequence[Sequence[Measurements]],
        settings: OwnWindowSettings,
    ) -> Model:
        measured = [
            MeasuredExample(pair, example.motion, take)
            for example, own, take in zip(examples, digested, take_names(examples), strict=True)
            for pair in own
        ]
        return self.fit_measured(measured, settings)

    def fit_measured(
        self, examples: Sequence[MeasuredExample], settings: OwnWindowSettings
    ) -> Model:
        """The half of `fit` that differs from one fold of an evaluation to the next."""
        training = TrainingFeatures.of(examples)
        fitted = self.learn(training, settings)
        return Model(
            task="intrusion",
            method=self.name,
            settings=settings.model_dump(),
            arrays=fitted.arrays,
            summary={
                "recordings": len(np.unique(training.take)),
                "motion_windows": int(training.motion.sum()),
                "quiet_windows": int((~training.motion).sum()),
                **fitted.summary,
            },
        )

    def start(self, model: Model | None, tuning: Tuning) -> WindowDetector:
        try:
            settings = self.settings(model.settings if model else None)
        except SettingError as error:
            raise ModelError(f"the model is damaged or too new: {error}") from error
        scorer = self.scorer(model.arrays if model else {}, settings)
        return WindowDetector(WindowMeter(self, settings).process, scorer, settings, tuning)


class WindowMeter:
    """Turns the blocks of one stream into `Measurements`."""

    def __init__(
        self, method: WindowMethod[OwnWindowSettings], settings: OwnWindowSettings
    ) -> None:
        self._method = method
        self._settings = settings
        self._pacer = Pacer(settings.max_rate_hz)
        self._windows = SlidingWindows(settings.window_s, settings.step_s)
        self.extract = method.extractor(settings)

    def process(self, block: Capture) -> Measurements:
        if block.csi.shape[2] < FEWEST_WINDOW_TONES:
            raise ModelError(
                f"{self._method.name} compares tones and needs at least {FEWEST_WINDOW_TONES}; "
                f"this capture has {block.csi.shape[2]}"
            )
        times_s, usable, rows = [np.empty(0)], [np.empty(0, bool)], []
        for first in range(0, len(block), _PACKETS_AT_A_TIME):
            packets = self._prepared(block[first : first + _PACKETS_AT_A_TIME])
            time_s, is_full, windows = self._windows.push(*packets)
            if not len(time_s):
                continue
            times_s.append(time_s)
            # A radio that repeats one stale frame says nothing about the room.
            usable.append(is_full & windows.live_links.any(axis=1))
            chosen = np.flatnonzero(usable[-1])
            for start in range(0, len(chosen), _WINDOWS_AT_A_TIME):
                some = windows[chosen[start : start + _WINDOWS_AT_A_TIME]]
                rows.append(np.reshape(self.extract(some), (len(some), -1)))
        return Measurements.of(times_s, usable, rows)

    def _prepared(self, block: Capture) -> tuple[NDArray[np.float64], NDArray[Any]]:
        tones = spread_evenly(block.csi.shape[2], self._settings.tones)
        csi = block.csi.take(tones, axis=2)
        peak = np.abs(csi).max(axis=(1, 2))
        kept = np.flatnonzero((peak > 1 / _LARGEST_AMPLITUDE) & (peak < _LARGEST_AMPLITUDE))
        kept = kept[self._pacer.passes(block.time_s[kept])]
        packets = self._method.packets(csi[kept], block.subcarriers[tones], self._settings)
        return block.time_s[kept], packets
