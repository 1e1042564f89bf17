"""The default method: tone-coherent change against each link's noise, summed over time.

Packets go through `shapes`, `flutter`, `changes` and `decide`. It needs no training; `train` only
moves its bar to suit one site.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stillroom.capture import Capture
from stillroom.detect.coherent.changes import ChangeStage
from stillroom.detect.coherent.decide import CONSTANTS, Constants, DecisionStage
from stillroom.detect.coherent.training import MOST_STRICTER_DB, choose_stricter_db
from stillroom.detect.methods import DEFAULT_SENSITIVITY
from stillroom.detect.verdicts import Example, Mode, Verdicts
from stillroom.errors import ModelError, SettingError
from stillroom.model import Model

NEEDS_TRAINING = False
DB_PER_SENSITIVITY = 1.5


class CoherentDetector:
    """Its score is the summed evidence, as a share of what is needed to fire."""

    threshold = 1.0

    def __init__(self, constants: Constants) -> None:
        self._changes = ChangeStage()
        self._decisions = DecisionStage(constants)

    def process(self, block: Capture) -> Verdicts:
        return self._decisions.process(self._changes.process(block))


def build(model: Model | None, *, mode: Mode, sensitivity: float) -> CoherentDetector:
    learnt_db = model.settings.get(f"{mode}_stricter_db") if model else 0.0
    if not isinstance(learnt_db, int | float) or not math.fabs(learnt_db) <= MOST_STRICTER_DB:
        raise ModelError(f"this model is damaged: it has no usable bar for {mode} mode")
    asked_db = (DEFAULT_SENSITIVITY - sensitivity) * DB_PER_SENSITIVITY
    return CoherentDetector(CONSTANTS[mode].stricter(learnt_db + asked_db))


def train(examples: Sequence[Example], settings: Mapping[str, Any]) -> Model:
    if settings:
        raise SettingError(f"coherent has no settings, so not {', '.join(map(repr, settings))}")
    learnt = {f"{mode}_stricter_db": db for mode, db in choose_stricter_db(examples).items()}
    return Model(task="intrusion", method="coherent", settings=learnt, summary=learnt)
