"""Live activity and position, from a sensor's trained models."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np

from stillroom.capture import Capture
from stillroom.errors import StillroomError
from stillroom.methods.model import Model
from stillroom.service.schemas import CellView, RecognitionView
from stillroom.service.sensors.rehearsal import rehearse_timeline
from stillroom.service.storage.learnt import learner_key, restored
from stillroom.signal.stored import Arrays

log = logging.getLogger(__name__)

RecognitionKind = Literal["activity", "position"]
RECOGNITION_KINDS: tuple[RecognitionKind, ...] = ("activity", "position")
MODEL_RETRY_S = 60.0
STUCK_S = 15.0
"""A model of several links stands still when one falls silent. Its last answer lapses."""


class RunningModel:
    """Runs one model. If it fails, it says why and the alarm goes on without it."""

    def __init__(self, model: Model, *, is_taught: bool = False) -> None:
        """One that `is_taught` on the dashboard is corrected only by a room known to be empty.

        It tells of its age on the dashboard, and is no problem of the alarm.
        """
        from stillroom.recognise.timeline import Timeline  # only those with a model pay for it

        self._new_timeline = partial(Timeline, model, follow_drift=not is_taught)
        rehearse_timeline(self._new_timeline())
        self._timeline = self._new_timeline()
        self.task, self.summary, self._is_taught = model.task, model.summary, is_taught
        self.key = learner_key(model.task, np.asarray(model.arrays.get("anchor", ())).tolist())
        """Drift counts from the empty room that this very model was trained on."""
        self._error: str | None = None
        self._retry_s = 0.0
        self._seen, self._seen_s, self._is_stuck = self._timeline.current, 0.0, False
        recogniser = self._timeline.recogniser
        self._has_many_senders = len(recogniser.setup.pairs) > 1
        self.outputs = self._timeline.outputs
        self.labels, self.places = recogniser.classes, recogniser.cells

    def save(self) -> dict[str, Arrays]:
        return {} if self._is_taught else {self.key: self._timeline.save()}

    def restore(self, learnt: Mapping[str, Arrays]) -> None:
        self._timeline = restored(self._new_timeline, learnt.get(self.key))

    def process(
        self,
        blocks: Sequence[Capture],
        sender: str | None,
        now_s: float,
        *,
        is_occupied: bool = False,
    ) -> None:
        """Takes the blocks of the whole source, as a model may span several of its senders."""
        if now_s < self._retry_s:
            return
        if self._timeline.drift:
            self._timeline.drift.is_occupied = is_occupied
        try:
            for block in blocks:
                if self._has_many_senders or block.stream.sender == sender:
                    self._timeline.process(block)
        except Exception as error:
            if self._error is None and not isinstance(error, StillroomError):
                log.exception("the %s model failed", self.task)
            self._error = f"the {self.task} model cannot be used: {error}"
            self._timeline, self._retry_s = self._new_timeline(), now_s + MODEL_RETRY_S
        if (seen := self._timeline.current) is not self._seen:
            self._seen, self._seen_s, self.outputs = seen, now_s, self._timeline.outputs
            self._error = None if seen else self._error
        self._is_stuck = now_s - self._seen_s > STUCK_S

    def answer(self, kind: RecognitionKind) -> RecognitionView | None:
        """None while it sees nothing, or nothing like what it was taught."""
        if self._is_stuck or (said := self.outputs[kind]) is None:
            return None
        x_m, y_m = (None if value is None else round(value, 2) for value in (said.x_m, said.y_m))
        return RecognitionView(
            label=str(said.value), confidence=round(said.score, 2), x_m=x_m, y_m=y_m
        )

    @property
    def problem(self) -> str | None:
        if self._timeline.stale and not self._is_taught:
            return f"the room no longer matches the {self.task} model; record and train it again"
        return self._error


class SensorModels:
    """The processors that a sensor runs beside its detectors.

    Where two have an output of the same name, the later one gives it.
    """

    def __init__(self, *running: RunningModel) -> None:
        self.running = running
        self._giving = {name: model for model in self.running for name in model.outputs}

    def classes(self, kind: RecognitionKind) -> list[CellView]:
        """Empty where no model gives that kind of answer."""
        if (model := self._giving.get(kind)) is None:
            return []
        if kind == "activity":
            return [CellView(label=label) for label in model.labels]
        labels = model.labels if model.task == "location" else model.places
        places = {label: model.places.get(label, (None, None)) for label in labels}
        return [CellView(label=label, x_m=x_m, y_m=y_m) for label, (x_m, y_m) in places.items()]

    def answer(self, kind: RecognitionKind) -> RecognitionView | None:
        return self._giving[kind].answer(kind) if kind in self._giving else None
