"""Teaching one sensor to ignore what raised a false alarm on it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from stillroom.capture import Capture
from stillroom.errors import LabelError, SettingError, StillroomError
from stillroom.methods.model import Model
from stillroom.service.schemas import LearningView
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.clips import ClipStore
from stillroom.service.storage.incidents import Incident, IncidentLog
from stillroom.service.storage.state import StateStore

MAX_KNOWN_WALKS = 12


class FalseAlarmTeacher:
    """Learning is slow, so it takes the alarm's `lock` only to put a model in place."""

    def __init__(
        self,
        registry: SensorRegistry,
        store: StateStore,
        incidents: IncidentLog,
        clips: ClipStore,
        lock: AbstractContextManager[Any],
    ) -> None:
        self._registry, self._store, self._lock = registry, store, lock
        self._incidents, self._clips = incidents, clips

    def learn(self, id: int) -> list[LearningView]:
        """Each sensor that raised this false alarm learns it, or says why it will not."""
        incident = self._incidents[id]
        if incident.kind != "intrusion" or incident.mark != "false":
            raise SettingError("only an alarm that is marked as false can be learnt from")
        views = []
        for name in incident.sensors:
            ids, refusal = {id, *(one.id for one in self._incidents.learnt_by(name))}, None
            try:
                if not self._spans(name, [incident]):
                    raise LabelError("there is no clip of it from the sensor's present board")
                self._put_in_place(name, self._model(name, ids), ids)
            except StillroomError as error:
                refusal = str(error)
            views.append(LearningView(sensor=name, learnt=refusal is None, reason=refusal))
        return views

    def follow_mark(self, incident: Incident) -> None:
        """What was learnt goes with its mark, and must not hide a walk that is now known."""
        for name in incident.sensors if incident.mark != "false" else ():
            if name in self._registry.sensors and (learnt := self._incidents.learnt_by(name)):
                ids = {one.id for one in learnt if one.mark == "false"}
                try:
                    self._put_in_place(name, self._model(name, ids), ids)
                except LabelError:
                    self._put_in_place(name, None, set())

    def _model(self, name: str, false_ids: set[int]) -> Model | None:
        """Known walks are the incidents marked real, and the entries that were disarmed in time."""
        from stillroom.detect.coherent.false_alarms import learn_false_alarms

        if not self._registry[name].setup.can_learn:
            raise LabelError("its config names a model or a method; train that from the label file")
        own = [
            i for i in self._incidents.with_clips() if i.kind == "intrusion" and name in i.sensors
        ]
        false = self._spans(name, (one for one in own if one.id in false_ids))
        walks = [one for one in own if one.mark == "real" or not (one.mark or one.triggered)]
        if not false:
            return None
        known_walks = self._spans(name, walks[-MAX_KNOWN_WALKS:])
        return learn_false_alarms(false, known_walks, self._registry[name].tuning.sensitivity)

    def _spans(self, name: str, incidents: Iterable[Incident]) -> list[Capture]:
        clips = ((one, clip) for one in incidents for clip in one.clips if clip.sensor == name)
        spans = (
            self._clips.own_span(*each) for each in clips if self._clips.path(each[1]).exists()
        )
        # The name may have passed to another board since.
        sender = self._registry[name].sender
        return [span for span in spans if len(span) and span.stream.sender == sender]

    def _put_in_place(self, name: str, model: Model | None, ids: set[int]) -> None:
        sensor = self._registry[name]
        self._registry.memory.detectors.keep(sensor.key, model)
        with self._lock, self._store.together():
            sensor.use_model(model)
            for id in {*ids, *(one.id for one in self._incidents.learnt_by(name))}:
                others = tuple(one for one in self._incidents[id].learnt_by if one != name)
                self._incidents.update(id, learnt_by=(*others, name) if id in ids else others)
