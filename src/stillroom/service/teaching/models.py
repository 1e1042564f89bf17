"""Keeps each board's running models in step with what it has been taught."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

from stillroom.errors import StillroomError
from stillroom.service.sensors.recognition import RunningModel
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.teaching.lessons import EMPTY, TASK_OF_KIND, Lessons, TakeKind, edition
from stillroom.service.teaching.trainer import TrainingRun
from stillroom.store.models import load_model

log = logging.getLogger(__name__)


class ModelKeeper:
    """One model is trained at a time, and the old one answers until the new one is ready."""

    def __init__(self, registry: SensorRegistry, alarm_lock: AbstractContextManager[Any]) -> None:
        self._registry, self._alarm_lock = registry, alarm_lock
        self._run: TrainingRun | None = None
        self._failures: dict[tuple[str, TakeKind], tuple[str, str]] = {}
        """The edition that could not be trained, and why. It is not tried again."""

    def load(self, key: str, lessons: Lessons) -> None:
        for kind in TASK_OF_KIND:
            model = None
            if lessons.damage or edition(lessons.takes, kind):
                with suppress(StillroomError):  # It is trained again.
                    model = RunningModel(load_model(lessons.model_path(kind)), is_taught=True)
            self._use(key, kind, model)

    def summaries(self, key: str, lessons: Lessons) -> dict[TakeKind, Mapping[str, Any]]:
        """Of the models that are up to date."""
        return {
            kind: model.summary
            for kind in TASK_OF_KIND
            if (model := self._running(key, kind))
            and model.summary.get("edition") == edition(lessons.takes, kind)
        }

    def due(self, key: str, lessons: Lessons) -> dict[TakeKind, str]:
        """The editions that are yet to be trained."""
        return {
            kind: wanted
            for kind in TASK_OF_KIND
            if (wanted := edition(lessons.takes, kind))
            and kind not in self.summaries(key, lessons)
            and wanted != self._failures.get((key, kind), ("", ""))[0]
        }

    def error(self, key: str, lessons: Lessons) -> str | None:
        for kind in TASK_OF_KIND:
            failed, why = self._failures.get((key, kind), ("", ""))
            if failed == edition(lessons.takes, kind):
                return why
        return None

    def advance(self, all_lessons: Mapping[str, Lessons]) -> None:
        taught = {key: lessons for key, lessons in all_lessons.items() if lessons.takes}
        if run := self._run:
            if run.key in taught and run.edition == edition(taught[run.key].takes, run.kind):
                self._collect(run, taught[run.key])
            else:
                self.stop()
        for key, lessons in taught.items():
            for kind in TASK_OF_KIND:
                if not any(take.kind == kind for take in lessons.takes):
                    self._drop(key, kind, lessons)
            for kind, wanted in self.due(key, lessons).items():
                try:
                    self._run = self._run or TrainingRun(key, lessons, kind, wanted)
                except StillroomError as error:
                    self._fail(key, kind, lessons, error)

    def stop(self, key: str | None = None) -> None:
        """End the training of this board, or of any."""
        if self._run and key in (None, self._run.key):
            run, self._run = self._run, None
            run.stop()

    def _collect(self, run: TrainingRun, lessons: Lessons) -> None:
        try:
            if (path := run.result()) is None:
                return
            self._use(run.key, run.kind, RunningModel(load_model(path), is_taught=True))
        except StillroomError as error:
            self._fail(run.key, run.kind, lessons, error)
        self.stop()

    def _fail(self, key: str, kind: TakeKind, lessons: Lessons, error: StillroomError) -> None:
        """The old model goes on, unless it would report a name that is no more."""
        log.warning("a taught %s model could not be trained: %s", TASK_OF_KIND[kind], error)
        self._failures[key, kind] = edition(lessons.takes, kind) or "", str(error)
        old = self._running(key, kind)
        if old and not all(label == EMPTY or lessons.of(label) for label in old.labels):
            self._drop(key, kind, lessons)

    def _drop(self, key: str, kind: TakeKind, lessons: Lessons) -> None:
        if self._running(key, kind):
            self._use(key, kind, None)
            lessons.model_path(kind).unlink(missing_ok=True)

    def _running(self, key: str, kind: TakeKind) -> RunningModel | None:
        return self._registry.memory.recognisers.get(key, {}).get(TASK_OF_KIND[kind])

    def _use(self, key: str, kind: TakeKind, model: RunningModel | None) -> None:
        memory, task = self._registry.memory, TASK_OF_KIND[kind]
        if not (model or self._running(key, kind)):
            return
        with self._alarm_lock:
            own = memory.recognisers.setdefault(key, {})
            own.pop(task, None)
            if model:
                own[task] = model
            self._registry.revision += 1
