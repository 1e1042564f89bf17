"""The loop of teaching: record a take, train, put the model to work, and refresh the empty room."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import inf
from pathlib import Path
from typing import Any

from stillroom.errors import SettingError, StillroomError
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.control.controller import AlarmController
from stillroom.service.sensors.occupancy import sensor_occupancy
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.state import StateStore
from stillroom.service.teaching.lessons import EMPTY, TAKE_S, Lessons, TakeKind
from stillroom.service.teaching.models import ModelKeeper
from stillroom.service.teaching.progress import TakeView, TeachingView, lesson_views, next_take
from stillroom.service.teaching.recording import Absence, PlannedTake, cut_take, latest_packets

log = logging.getLogger(__name__)

REFRESH_S = 3 * 3600.0
"""Between two recordings of the empty room in one absence. Each costs a training."""
RETRY_REFRESH_S = 60.0


class Tutor:
    """Any thread but the alarm's may call it. `alarm_lock` is held only to look at sensors."""

    def __init__(
        self,
        data_dir: Path,
        controller: AlarmController,
        registry: SensorRegistry,
        store: StateStore,
        clock: SystemClock,
        alarm_lock: AbstractContextManager[Any],
    ) -> None:
        self._folder, self._registry, self._clock = data_dir / "fingerprints", registry, clock
        self._lock, self._alarm_lock = threading.RLock(), alarm_lock
        self._absence, self._models = Absence(controller, store), ModelKeeper(registry, alarm_lock)
        self._lessons: dict[str, Lessons] = {}
        """Of every sensor, by its key."""
        self._revision = -1
        self._take: PlannedTake | None = None
        self._is_recording = False
        self._take_error: str | None = None
        self._refresh_due_s: dict[str, float] = {}
        self._follow_sensors()

    def record(self, sensor: str, kind: TakeKind, name: str, countdown_s: float) -> None:
        """In place of any take that is under way."""
        with self._about(sensor) as (key, lessons):
            with self._alarm_lock:
                now_s, found = self._clock.now().steady_s, self._registry[sensor]
                if found.is_lost or (stream := found.main_stream(now_s)) is None:
                    raise SettingError(f"{sensor!r} cannot see just now")
                bytes_per_s = stream.history.rate_hz * stream.history.newest.csi[0].nbytes
            name = lessons.spelling(name, kind)
            lessons.check_room(kind, bytes_per_s)
            ends_s = now_s + countdown_s + TAKE_S[kind]
            self._take = PlannedTake(key=key, kind=kind, name=name, ends_s=ends_s)
            self._is_recording, self._take_error = True, None

    def cancel(self) -> None:
        with self._lock:
            self._take, self._is_recording = None, False

    def rename(self, sensor: str, name: str, new_name: str) -> None:
        with self._about(sensor) as (key, lessons):
            if (
                self._is_recording
                and self._take
                and (self._take.key, self._take.name) == (key, name)
            ):
                raise SettingError(f"{name!r} is being recorded")
            lessons.rename(name, new_name)

    def remove(self, sensor: str, name: str | None, *, only_latest: bool = False) -> None:
        """One name or its latest take, or with None all that the sensor was taught."""
        with self._about(sensor) as (key, lessons):
            if self._take and self._take.key == key and name in (None, self._take.name):
                self.cancel()
            if name is not None:
                lessons.remove(name, only_latest=only_latest)
                return
            self._models.stop(key)
            lessons.hand_over(None)
            self._lessons[key] = Lessons(self._folder, key)
            self._models.load(key, self._lessons[key])

    def view(self, sensor: str) -> TeachingView:
        with self._about(sensor) as (key, lessons):
            views = lesson_views(lessons.takes, self._models.summaries(key, lessons))
            return TeachingView(
                lessons=views,
                empty_at=max((take.at for take in lessons.of(EMPTY)), default=None),
                next_take=next_take(lessons.takes, views),
                take=self._take_view(),
                take_s=TAKE_S,
                is_training=bool(self._models.due(key, lessons)),
                error=lessons.damage or self._models.error(key, lessons),
            )

    def advance(self) -> None:
        """Call it about once a second."""
        with self._lock:
            self._follow_sensors()
            now = self._clock.now()
            if self._is_recording and self._take and now.steady_s >= self._take.ends_s:
                self._is_recording, self._take_error = False, self._keep(self._take, now)
            self._refresh_empty_rooms(now)
            self._models.advance(self._lessons)

    def stop(self) -> None:
        with self._lock:
            self._models.stop()

    @contextmanager
    def _about(self, sensor: str) -> Iterator[tuple[str, Lessons]]:
        with self._lock:
            with self._alarm_lock:
                key = self._registry[sensor].key
            self._follow_sensors()
            yield key, self._lessons.get(key) or Lessons(self._folder, key)

    def _follow_sensors(self) -> None:
        memory = self._registry.memory
        with self._alarm_lock:
            if self._revision == self._registry.revision and not memory.handovers:
                return
            self._revision, handovers = self._registry.revision, list(memory.handovers)
            keys = [sensor.key for sensor in self._registry.sensors.values()]
        for old, new in handovers:
            self._models.stop(old)
            try:
                Lessons(self._folder, old).hand_over(new)
            except StillroomError as error:
                log.warning("%s", error)
            self._lessons = {k: own for k, own in self._lessons.items() if k not in (old, new)}
            with self._alarm_lock:
                memory.note_handed_over()
        known = self._lessons
        self._lessons = {key: known.get(key) or Lessons(self._folder, key) for key in keys}
        for key in self._lessons.keys() - known.keys():
            self._models.load(key, self._lessons[key])

    def _keep(self, take: PlannedTake, now: Moment) -> str | None:
        """Gives the reason, if it could not be kept."""
        with self._alarm_lock:
            heard = latest_packets(
                self._registry.sensors.get(self._name_of(take.key)), now.steady_s
            )
        try:
            capture = cut_take(heard, take)
            self._lessons[take.key].add(take.kind, take.name, capture, now.wall_at)
        except StillroomError as error:
            return str(error)
        return None

    def _refresh_empty_rooms(self, now: Moment) -> None:
        now_s = now.steady_s
        with self._alarm_lock:
            self._absence.follow(now_s)
            due = [
                sensor.key
                for name, sensor in self._registry.sensors.items()
                if now_s >= self._refresh_due_s.get(sensor.key, -inf)
                and sensor.key in self._lessons
                and self._lessons[sensor.key].takes
                and self._absence.vouches_for(sensor, now_s)
                and not self._may_hold_someone(name, now_s)
            ]
        for key in due[:1]:
            take = PlannedTake(key=key, kind="empty", name=EMPTY, ends_s=now_s, is_asked_for=False)
            error = self._keep(take, now)
            self._refresh_due_s[key] = now_s + (RETRY_REFRESH_S if error else REFRESH_S)

    def _may_hold_someone(self, name: str, now_s: float) -> bool:
        """Presence has the last word: it is a drifted empty room that gets a place's name."""
        if sensor_occupancy(self._registry[name], now_s).state == "clear":
            return False
        position = self._registry.answer(name, "position")
        return position is not None and position.label != EMPTY

    def _name_of(self, key: str) -> str:
        """Hold the alarm's lock. Empty for a board that has gone."""
        return next((name for name, s in self._registry.sensors.items() if s.key == key), "")

    def _take_view(self) -> TakeView | None:
        if (take := self._take) is None:
            return None
        with self._alarm_lock:
            now_s, sensor = self._clock.now().steady_s, self._name_of(take.key)
        is_early = now_s < take.starts_s
        return TakeView(
            sensor=sensor,
            kind=take.kind,
            name=take.name,
            state=("countdown" if is_early else "recording")
            if self._is_recording
            else ("failed" if self._take_error else "kept"),
            remaining_s=max((take.starts_s if is_early else take.ends_s) - now_s, 0.0),
            error=self._take_error,
        )
