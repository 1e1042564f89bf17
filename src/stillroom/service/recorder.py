"""Cutting clips out of the sensors' histories, and writing them without holding up the alarm."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stillroom.errors import StoreError
from stillroom.service.history import HISTORY_S, Part, join
from stillroom.service.sensor import Feed, Sensor
from stillroom.store.clips import ClipShelf
from stillroom.store.incidents import Incident

AFTER_S = 15.0
SPARE_S = 1.0
"""The alarm is raised a tick after the deciding packet, from which the 30 s are counted."""
MAX_CLIPS = 8
"""Per incident: those of the first sensors to take part."""
MAX_WAITING = 64


class Take(NamedTuple):
    incident_id: int
    sensor: str
    feed: Feed
    started_s: float
    before: Sequence[Part]
    after: Sequence[Part] = ()


class Recorder:
    """A clip is written at once, in case the power is about to go, and again when it is whole."""

    def __init__(self, shelf: ClipShelf) -> None:
        self.error: str | None = None
        """Why the last clip was not kept, if it was not."""
        self._shelf = shelf
        self._running: list[Take] = []
        self._waiting: deque[Take] = deque(maxlen=MAX_WAITING)

    @property
    def has_work(self) -> bool:
        return bool(self._waiting)

    def start(self, incident: Incident, name: str, sensor: Sensor, now_s: float) -> None:
        feed = sensor.deciding_feed(now_s)
        is_stale = now_s - sensor.heard_at_s > HISTORY_S
        if feed is None or is_stale or incident.sensors.index(name) >= MAX_CLIPS:
            return
        take = Take(incident.id, name, feed, now_s, feed.history.parts())
        self._waiting.append(take)
        if incident.kind == "intrusion":
            self._running.append(take)

    def finish(self, now_s: float) -> None:
        """End the takes that are long enough, by the service's clock or by their packets'."""
        running, self._running = self._running, []
        for take in running:
            recorded_s = take.feed.history.newest.time_s[-1] - take.before[-1].capture.time_s[-1]
            if max(now_s - take.started_s, recorded_s) >= AFTER_S:
                self._waiting.append(take._replace(after=take.feed.history.parts()))
            else:
                self._running.append(take)

    def write_next(self) -> None:
        """Slow; call it from another thread than the rest."""
        take = self._waiting.popleft()
        end_s = float(take.before[-1].capture.time_s[-1])
        before = join(take.before, end_s - HISTORY_S - SPARE_S)
        after = [join(take.after, end_s)] if take.after else []
        capture, verdicts = join([before, *(part for part in after if len(part.capture))])
        try:
            self._shelf.save(
                take.incident_id,
                take.sensor,
                capture,
                verdicts,
                raised_s=end_s,
                threshold=take.feed.detector.threshold,
            )
        except (StoreError, OSError) as error:
            self.error = f"the clip of incident {take.incident_id} was not kept: {error}"
        else:
            self.error = None
