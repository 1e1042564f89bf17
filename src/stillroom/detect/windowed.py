"""What the published methods share: windows become features, then scores, then verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stillroom.capture import Capture
from stillroom.detect.judging import Judge, Scorer, WindowDetector
from stillroom.detect.measurements import Floats, MeasuredExample, Measurements, TrainingSet
from stillroom.detect.methods import DEFAULT_SENSITIVITY, find_method
from stillroom.detect.verdicts import Detector, Example, Mode
from stillroom.errors import ModelError, SettingError
from stillroom.model import Model
from stillroom.signal.windows import (
    Pacer,
    SlidingWindows,
    normalise_gain,
    spread_evenly,
)

Arrays = Mapping[str, NDArray[Any]]
Extractor = Callable[[NDArray[Any]], Sequence[float] | Floats]
"""From one window to its features. It may remember earlier windows."""

MIN_TONES = 4
MAX_WINDOW_PACKETS = 1000
HOME_CONFIRM_S = 3.0
"""In home mode, motion must outlast the window by this much, which turning over in bed does not."""

_THRESHOLD_PER_SENSITIVITY = 0.2
_PACKETS_AT_A_TIME = 4096
# A packet beyond this, or below its inverse, is blank or broken; its squares would overflow.
_LARGEST_AMPLITUDE = 1e15


class WindowSettings(BaseModel):
    """The settings that every windowed method has."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    window_s: float = Field(default=2.0, ge=0.1, le=10)
    step_s: float = Field(default=0.1, ge=0.02, le=2)
    max_rate_hz: float = Field(default=100.0, ge=1)
    """Faster streams are thinned, which bounds the work per window."""
    tones: int = Field(default=30, ge=MIN_TONES, le=128)
    """Radios with more tones give this many, spread over the band as on an Intel 5300."""
    normalise_gain: bool = True
    debounce_s: float = Field(default=1.5, ge=0, le=60)
    """How long the windows must agree before the state changes. With 0, each window decides."""


Settings = TypeVar("Settings", bound=WindowSettings)


class Learnt(NamedTuple):
    arrays: Arrays
    summary: Mapping[str, Any]


class WindowMethod(ABC, Generic[Settings]):
    """A method that decides from the features of a window."""

    name: ClassVar[str]
    settings_type: type[Settings]

    def packets(
        self, csi: NDArray[Any], subcarriers: NDArray[Any], settings: Settings
    ) -> NDArray[np.float32]:
        """What windows hold of each packet: `(time, link, tone)` amplitudes, unless overridden."""
        amplitude = np.ascontiguousarray(np.abs(csi), np.float32)
        return normalise_gain(amplitude) if settings.normalise_gain else amplitude

    @abstractmethod
    def feature_count(self, settings: Settings) -> int: ...

    @abstractmethod
    def extractor(self, settings: Settings) -> Extractor: ...

    @abstractmethod
    def learn(self, training: TrainingSet, settings: Settings) -> Learnt: ...

    @abstractmethod
    def scorer(self, arrays: Arrays, settings: Settings) -> Scorer: ...

    def settings(self, overrides: Mapping[str, Any]) -> Settings:
        try:
            settings = self.settings_type.model_validate(dict(overrides))
        except ValidationError as error:
            fault = error.errors()[0]
            name = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                known = ", ".join(self.settings_type.model_fields)
                message = f"{self.name} has no setting {name!r}; it has {known}"
            else:
                message = f"{self.name}: {name}={fault['input']}: {fault['msg']}"
            raise SettingError(message) from error
        if settings.window_s * settings.max_rate_hz > MAX_WINDOW_PACKETS:
            raise SettingError(f"window_s times max_rate_hz may be at most {MAX_WINDOW_PACKETS}")
        return settings

    def measure(self, capture: Capture, settings: Settings) -> Measurements:
        return Meter(self, settings).process(capture)

    def fit(self, examples: Sequence[MeasuredExample], settings: Settings) -> Model:
        training = TrainingSet.of(examples)
        learnt = self.learn(training, settings)
        return Model(
            task="intrusion",
            method=self.name,
            settings=settings.model_dump(),
            arrays=learnt.arrays,
            summary={
                "recordings": len(np.unique(training.recording)),
                "motion_windows": int(training.motion.sum()),
                "quiet_windows": int((~training.motion).sum()),
                **learnt.summary,
            },
        )

    def train(self, examples: Sequence[Example], settings: Mapping[str, Any]) -> Model:
        chosen = self.settings(settings)
        measured = [
            MeasuredExample(self.measure(capture, chosen), motion, recording)
            for capture, motion, recording in examples
        ]
        return self.fit(measured, chosen)

    def judge(self, model: Model, *, mode: Mode, sensitivity: float) -> Judge:
        """The half of a detector that needs the model; `measure` is the other half."""
        settings = self.settings_of(model)
        home_s = settings.window_s + HOME_CONFIRM_S if mode == "home" else 0.0
        return Judge(
            self.scorer(model.arrays, settings),
            threshold=(DEFAULT_SENSITIVITY - sensitivity) * _THRESHOLD_PER_SENSITIVITY,
            begin_s=max(settings.debounce_s, home_s),
            end_s=settings.debounce_s,
        )

    def untrained(self, settings: Settings) -> Model:
        """What stands in for a model where the method can do without."""
        raise ModelError(f"{self.name} needs a model")

    def build(self, model: Model | None, *, mode: Mode, sensitivity: float) -> Detector:
        model = model or self.untrained(self.settings({}))
        judge = self.judge(model, mode=mode, sensitivity=sensitivity)
        return WindowDetector(Meter(self, self.settings_of(model)).process, judge)

    def settings_of(self, model: Model) -> Settings:
        try:
            return self.settings(model.settings)
        except SettingError as error:
            raise ModelError(f"the model is damaged or too new: {error}") from error


def window_method(name: str) -> WindowMethod[Any] | None:
    """The named method, if its features can be measured once and judged many times."""
    method = getattr(find_method(name), "METHOD", None)
    return method if isinstance(method, WindowMethod) else None


class Meter:
    """Turns the blocks of one stream into `Measurements`."""

    def __init__(self, method: WindowMethod[Settings], settings: Settings) -> None:
        self._method = method
        self._settings = settings
        self._pacer = Pacer(settings.max_rate_hz)
        self._windows = SlidingWindows(settings.window_s, settings.step_s)
        self.extract = method.extractor(settings)

    def process(self, block: Capture) -> Measurements:
        if block.csi.shape[2] < MIN_TONES:
            raise ModelError(
                f"{self._method.name} compares tones and needs at least {MIN_TONES}; "
                f"this capture has {block.csi.shape[2]}"
            )
        times_s, usable, rows = [], [], []
        for first in range(0, len(block), _PACKETS_AT_A_TIME):
            packets = self._prepared(block[first : first + _PACKETS_AT_A_TIME])
            for time_s, window in self._windows.push(*packets):
                times_s.append(time_s)
                # A radio that repeats one stale frame says nothing about the room.
                usable.append(window is not None and _changes(window))
                if window is not None and usable[-1]:
                    rows.append(self.extract(window))
        features = np.full((len(times_s), self._method.feature_count(self._settings)), np.nan)
        if rows:
            features[usable] = rows
        return Measurements(np.array(times_s, np.float64), np.array(usable, bool), features)

    def _prepared(self, block: Capture) -> tuple[Floats, NDArray[Any]]:
        tones = spread_evenly(block.csi.shape[2], self._settings.tones)
        csi = block.csi.take(tones, axis=2)
        peak = np.abs(csi).max(axis=(1, 2))
        kept = np.flatnonzero((peak > 1 / _LARGEST_AMPLITUDE) & (peak < _LARGEST_AMPLITUDE))
        kept = kept[self._pacer.passes(block.time_s[kept])]
        packets = self._method.packets(csi[kept], block.subcarriers[tones], self._settings)
        return block.time_s[kept], packets


def _changes(window: NDArray[Any]) -> bool:
    return bool((window[0] != window[-1]).any() or (window != window[0]).any())


def live_links(window: NDArray[Any]) -> NDArray[Any]:
    """Without the links that never change, such as those of an unplugged antenna."""
    alive = (window != window[0]).any(axis=(0, 2))
    return window if alive.all() else window[:, alive]


def stored(arrays: Arrays, name: str, *shape: int | None) -> Floats:
    """An array of a model, checked; None in `shape` is any length but zero."""
    array = arrays.get(name)
    if (
        array is None
        or array.dtype.kind != "f"
        or array.ndim != len(shape)
        or any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True))
        or not array.size
        or not np.isfinite(array).all()
    ):
        raise ModelError(f"the model is damaged: its array {name} is missing or wrong")
    return array.astype(np.float64)
