"""A method with its settings, as one row of a comparison."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stillroom.capture import Capture
from stillroom.detect.measurements import MeasuredExample, Measurements
from stillroom.detect.methods import find_method, new_detector
from stillroom.detect.verdicts import Example, Mode, Verdicts
from stillroom.detect.windowed import WindowSettings, window_method
from stillroom.errors import SettingError
from stillroom.labels import Label
from stillroom.model import Model
from stillroom.signal.windows import Pacer
from stillroom.store.recordings import span_of

RATE = "rate_hz"
"""The one sweep that changes the input and not a setting."""
SWEEPS: Mapping[str, Sequence[Any]] = {
    "window_s": (1, 2, 3, 4, 6),
    "rho": (0.5, 0.6, 0.7, 0.8, 0.9),
    RATE: (5, 10, 20, 50),
}

Observation = Capture | Measurements | Verdicts
"""As much of the work on one stream as can be done before a fold's model exists."""


class Operating(NamedTuple):
    mode: Mode
    sensitivity: float


@dataclass(frozen=True)
class Candidate:
    """
    >>> Candidate("pads", {"variant": "svm"}, rate_hz=10).name
    'pads variant=svm rate_hz=10'
    """

    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    adapt: bool = False
    """Train it, although it can do without."""
    rate_hz: float | None = None
    """Thin every stream to at most this many packets a second."""

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not (
            isinstance(self.rate_hz, int | float) and self.rate_hz > 0
        ):
            raise SettingError(f"{RATE} must be a positive number, not {self.rate_hz}")
        if windowed := window_method(self.method):
            windowed.settings(self.settings)
        elif self.settings:
            raise SettingError(f"{self.method} has no settings")

    @property
    def name(self) -> str:
        shown = {**self.settings, **({RATE: self.rate_hz} if self.rate_hz else {})}
        words = [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in shown.items()]
        return " ".join([self.method, *(["adapted"] if self.adapt else []), *words])

    @property
    def trained(self) -> bool:
        return self.adapt or find_method(self.method).NEEDS_TRAINING

    @property
    def window_s(self) -> float:
        return float(self.settings.get("window_s", WindowSettings().window_s))

    def takes(self, name: str) -> bool:
        windowed = window_method(self.method)
        return name == RATE or bool(windowed and name in windowed.settings_type.model_fields)

    def changed(self, changes: Mapping[str, Any]) -> "Candidate":
        settings = {**self.settings, **changes}
        return replace(self, rate_hz=settings.pop(RATE, self.rate_hz), settings=settings)

    def observe(self, stream: Capture, operating: Operating) -> Observation:
        if self.rate_hz:
            stream = stream[Pacer(self.rate_hz).passes(stream.time_s)]
        if windowed := window_method(self.method):
            return windowed.measure(stream, windowed.settings(self.settings))
        return stream if self.trained else self.judge(None, stream, operating)

    def fit(self, parts: Sequence[tuple[Label, Observation]]) -> Model | None:
        """Train on each label's span of an observation of its recording."""
        windowed = window_method(self.method)
        if not self.trained:
            return windowed.untrained(windowed.settings(self.settings)) if windowed else None
        examples, measured = [], []
        for label, seen in parts:
            start_s, end_s = span_of(label)
            if isinstance(seen, Measurements):
                inside = seen[(seen.time_s >= start_s + self.window_s) & (seen.time_s < end_s)]
                measured.append(MeasuredExample(inside, label.motion, str(label.path)))
            elif isinstance(seen, Capture) and len(span := seen.between(start_s, end_s)):
                examples.append(Example(span, label.motion, str(label.path)))
        if windowed:
            return windowed.fit(measured, windowed.settings(self.settings))
        return find_method(self.method).train(examples, self.settings)

    def judge(self, model: Model | None, seen: Observation, operating: Operating) -> Verdicts:
        """What the detector says of the stream, with scores counted from its threshold."""
        if isinstance(seen, Verdicts):
            return seen
        mode, sensitivity = operating
        if isinstance(seen, Capture):
            detector = new_detector(self.method, model=model, mode=mode, sensitivity=sensitivity)
            verdicts, threshold = detector.process(seen), detector.threshold
        else:
            windowed = window_method(self.method)
            assert windowed is not None
            assert model is not None
            judge = windowed.judge(model, mode=mode, sensitivity=sensitivity)
            verdicts, threshold = judge.process(seen), judge.threshold
        return replace(verdicts, score=verdicts.score - threshold)
