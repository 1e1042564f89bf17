"""The default method: tone-coherent change against each link's noise, summed over time.

Packets go through `shapes`, `flutter`, `changes` and `decide`. It needs no training; `train` only
moves its bar to suit one site.
"""

import math
from collections.abc import Sequence
from typing import Any

from stillroom.capture import Capture
from stillroom.detect.coherent.changes import ChangeStage
from stillroom.detect.coherent.decide import CONSTANTS, DecisionStage
from stillroom.detect.coherent.training import MOST_STRICTER_DB, choose_stricter_db
from stillroom.detect.verdicts import Detector, Verdicts
from stillroom.errors import ModelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Method, Mode, Tuning
from stillroom.methods.examples import Example
from stillroom.methods.model import Model, Task
from stillroom.signal.stored import Arrays

DB_PER_SENSITIVITY = 1.5


class CoherentDetector(Detector):
    """Its score is the summed evidence, as a share of what is needed to fire."""

    threshold = 1.0

    def __init__(self, learnt_db: dict[Mode, float], tuning: Tuning) -> None:
        super().__init__()
        self._learnt_db = learnt_db
        self._changes = ChangeStage()
        self._decisions = DecisionStage(CONSTANTS[tuning.mode])
        self.retune(tuning)

    def judge(self, block: Capture) -> Verdicts:
        return self._decisions.process(self._changes.process(block))

    def retune(self, tuning: Tuning) -> None:
        asked_db = (DEFAULT_SENSITIVITY - tuning.sensitivity) * DB_PER_SENSITIVITY
        stricter_db = self._learnt_db[tuning.mode] + asked_db
        self._decisions.retune(CONSTANTS[tuning.mode].stricter(stricter_db))

    def save(self) -> Arrays:
        return {"floor_db": self._decisions.floor_db.copy()}

    def restore(self, learnt: Arrays) -> None:
        self._decisions.floor_db = learnt["floor_db"].astype(float).ravel()


class Coherent(Method[Any]):
    tasks = ("intrusion",)
    needs_training = False

    def fit(self, task: Task, examples: Sequence[Example], settings: Any) -> Model:
        learnt = {f"{mode}_stricter_db": db for mode, db in choose_stricter_db(examples).items()}
        return Model(task=task, method=self.name, settings=learnt, summary=learnt)

    def start(self, model: Model | None, tuning: Tuning) -> CoherentDetector:
        return CoherentDetector({mode: _learnt_db(model, mode) for mode in CONSTANTS}, tuning)


def _learnt_db(model: Model | None, mode: Mode) -> float:
    learnt_db = model.settings.get(f"{mode}_stricter_db") if model else 0.0
    if not isinstance(learnt_db, int | float) or not math.fabs(learnt_db) <= MOST_STRICTER_DB:
        raise ModelError(f"this model is damaged: it has no usable bar for {mode} mode")
    return learnt_db
