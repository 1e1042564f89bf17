"""The table of detection methods."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from stillroom.detect.verdicts import Detector, Example, Mode
from stillroom.errors import ModelError, SettingError
from stillroom.model import Model

DEFAULT_METHOD = "coherent"

# Imported on use: the default must not pay for scikit-learn.
METHODS = {
    "coherent": "stillroom.detect.coherent",
    "correlation-svm": "stillroom.detect.correlation_svm",
    "pads": "stillroom.detect.pads",
    "sied": "stillroom.detect.sied",
    "fimd": "stillroom.detect.fimd",
    "r-pmd": "stillroom.detect.r_pmd",
    "widetect": "stillroom.detect.widetect",
}

DEFAULT_SENSITIVITY = 5.0
MAX_SENSITIVITY = 10.0


class Method(Protocol):
    """What a method's module provides."""

    NEEDS_TRAINING: bool

    def build(self, model: Model | None, *, mode: Mode, sensitivity: float) -> Detector:
        """A fresh detector for one stream."""

    def train(self, examples: Sequence[Example], settings: Mapping[str, Any]) -> Model:
        """Learn from examples; `settings` override the method's defaults by name."""


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise SettingError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return cast(Method, import_module(METHODS[name]))


def new_detector(
    method: str | None = None,
    *,
    model: Model | None = None,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Detector:
    """A detector for one stream. A model names its own method.

    `sensitivity` runs from 0 (strong motion only) to 10 (the faintest, with more false alarms).
    """
    if mode not in ("away", "home"):
        raise SettingError(f"unknown mode {mode!r}; choose away or home")
    if not 0 <= sensitivity <= MAX_SENSITIVITY:
        raise SettingError(f"sensitivity runs from 0 to {MAX_SENSITIVITY:g}, not {sensitivity:g}")
    if model is not None:
        if model.task != "intrusion":
            raise ModelError(f"this model is for {model.task}; use it with `stillroom classify`")
        if method not in (None, model.method):
            raise ModelError(f"this model was trained for {model.method}, not for {method}")
        method = model.method
    found = find_method(method or DEFAULT_METHOD)
    if model is None and found.NEEDS_TRAINING:
        raise ModelError(
            f"{method} needs a model: run `stillroom train intrusion LABELS.csv --method {method} "
            "--output FILE`, then pass --model FILE"
        )
    return found.build(model, mode=mode, sensitivity=sensitivity)
