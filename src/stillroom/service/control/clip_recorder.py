"""Cutting clips out of the sensors' histories, and writing them without holding up the alarm."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stillroom.errors import StoreError
from stillroom.service.sensors.history import HISTORY_S, HistoryPart, join_parts
from stillroom.service.sensors.sensor import Sensor, WatchedStream
from stillroom.service.storage.clips import ClipStore
from stillroom.service.storage.incidents import Incident

AFTER_S = 15.0
SPARE_S = 1.0
"""The alarm is raised a tick after the deciding packet, from which the 30 s are counted."""
MAX_CLIPS = 8
"""Per incident: those of the first sensors to take part."""
MAX_WAITING = 64


class PendingClip(NamedTuple):
    incident_id: int
    sensor: str
    stream: WatchedStream
    started_s: float
    before: Sequence[HistoryPart]
    after: Sequence[HistoryPart] = ()

    @property
    def raised_s(self) -> float:
        return float(self.before[-1].capture.time_s[-1])

    def joined(self) -> HistoryPart:
        before = join_parts(self.before, self.raised_s - HISTORY_S - SPARE_S)
        after = [join_parts(self.after, self.raised_s)] if self.after else []
        return join_parts([before, *(part for part in after if len(part.capture))])


class ClipRecorder:
    """A clip is written at once, in case the power is about to go, and again when it is whole."""

    def __init__(self, clips: ClipStore) -> None:
        self.error: str | None = None
        """Why the last clip was not kept, if it was not."""
        self._clips = clips
        self._running: list[PendingClip] = []
        self._waiting: deque[PendingClip] = deque(maxlen=MAX_WAITING)

    @property
    def has_work(self) -> bool:
        return bool(self._waiting)

    def start(self, incident: Incident, name: str, sensor: Sensor, now_s: float) -> None:
        stream = sensor.deciding_stream(now_s)
        is_stale = incident.kind == "tamper" and now_s - sensor.heard_at_s > HISTORY_S
        if stream is None or is_stale or incident.sensors.index(name) >= MAX_CLIPS:
            return
        clip = PendingClip(incident.id, name, stream, now_s, stream.history.parts())
        self._waiting.append(clip)
        if incident.kind == "intrusion":
            self._running.append(clip)

    def rename(self, renamed: Mapping[str, str]) -> None:
        """Not while a clip is being written."""
        for clips in (self._running, self._waiting) if renamed else ():
            for place, clip in enumerate(list(clips)):
                clips[place] = clip._replace(sensor=renamed.get(clip.sensor, clip.sensor))

    def finish(self, now_s: float) -> None:
        """End the clips that are long enough, by the service's clock or by their packets'."""
        running, self._running = self._running, []
        for clip in running:
            recorded_s = clip.stream.history.newest.time_s[-1] - clip.raised_s
            if max(now_s - clip.started_s, recorded_s) >= AFTER_S:
                self._waiting.append(clip._replace(after=clip.stream.history.parts()))
            else:
                self._running.append(clip)

    def unfinished(self, incident_id: int, sensor: str) -> PendingClip | None:
        """A clip as far as it goes, while its file is not whole."""
        for clip in (*self._running, *reversed(self._waiting)):
            if (clip.incident_id, clip.sensor) == (incident_id, sensor):
                return clip._replace(after=clip.after or clip.stream.history.parts())
        return None

    def write_next(self) -> None:
        """Slow; call it from another thread than the rest."""
        clip = self._waiting.popleft()
        capture, verdicts = clip.joined()
        try:
            self._clips.save(
                clip.incident_id,
                clip.sensor,
                capture,
                verdicts,
                raised_s=clip.raised_s,
                threshold=clip.stream.detector.threshold,
            )
        except (StoreError, OSError) as error:
            self.error = f"the clip of incident {clip.incident_id} was not kept: {error}"
        else:
            self.error = None
