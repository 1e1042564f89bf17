"""Starting a detector, by its method's name or from a model."""

from typing import Any

from stillroom.detect.verdicts import Detector
from stillroom.errors import ModelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Method, Mode, Tuning
from stillroom.methods.model import Model
from stillroom.methods.registry import find_method, method_of


def new_detector(
    method: str | Method[Any] | None = None,
    *,
    model: Model | None = None,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Detector:
    """A detector for one stream. A model names its own method.

    `sensitivity` runs from 0 (strong motion only) to 10 (the faintest, with more false alarms).
    """
    tuning = Tuning(mode, sensitivity)
    if model is not None and not isinstance(method, Method):
        own = method_of(model)
        if model.task != "intrusion":
            raise ModelError(f"this model is for {model.task}; use it with `stillroom classify`")
        if method not in (None, model.method):
            raise ModelError(f"this model was trained for {model.method}, not for {method}")
        method = own
    found = find_method(method, "intrusion")
    if model is None and found.needs_training:
        raise ModelError(
            f"{found.name} needs a model: run `stillroom train intrusion LABELS.csv --method "
            f"{found.name} --output FILE`, then pass --model FILE"
        )
    detector = found.start(model, tuning)
    if not isinstance(detector, Detector):
        raise ModelError(f"{found.name} is for intrusion, so it must start a Detector")
    return detector
