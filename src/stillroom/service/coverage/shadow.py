"""A second detector on a sensor's live packets, so that a test never retunes the alarm's own."""

from collections.abc import Sequence
from functools import partial

from stillroom.capture import Capture
from stillroom.detect.verdicts import Span
from stillroom.detect.watch import Watch
from stillroom.methods.contract import Mode, Tuning
from stillroom.service.sensors.history import join_parts
from stillroom.service.sensors.sensor import Sensor, WatchedStream
from stillroom.service.storage.learnt import restored


class ShadowDetector:
    """It starts at the sensor's next packet, with all that the sensor has learnt.

    `collect` needs the alarm's lock. `judge` does the work, and does not.
    """

    def __init__(self, sensor: Sensor, mode: Mode) -> None:
        self._sensor = sensor
        self._tuning = Tuning(mode, sensor.tuning.sensitivity)
        self._after_s = {one: one.history.newest.time_s.item(-1) for one in sensor.streams}
        self._watches: dict[WatchedStream, Watch] = {}
        self._waiting: list[tuple[WatchedStream, Capture]] = []
        self._first_s: dict[WatchedStream, float] = {}

    def collect(self) -> None:
        for stream in self._sensor.streams:
            after_s = self._after_s.get(stream, float("-inf"))
            if stream.history.newest.time_s.item(-1) <= after_s:
                continue
            if stream not in self._watches:
                new = partial(self._sensor.setup.new_detector, self._tuning, self._sensor.model)
                self._watches[stream] = Watch(partial(restored, new, stream.detector.save()))
            block = join_parts(stream.history.parts(), after_s).capture
            self._waiting.append((stream, block))
            self._first_s.setdefault(stream, block.time_s.item(0))
            self._after_s[stream] = block.time_s.item(-1)

    def judge(self) -> None:
        waiting, self._waiting = self._waiting, []
        for stream, block in waiting:
            self._watches[stream].process(block)

    @property
    def judged_s(self) -> float:
        """For how long its best stream could have seen a walker."""
        return max(
            (
                watch.duration_s - sum(gap.end_s - gap.start_s for gap in watch.gaps())
                for watch in self._watches.values()
            ),
            default=0.0,
        )

    def events(self, *, confirmed: bool) -> Sequence[Span]:
        """In seconds from the start of the test."""
        return sorted(
            Span(start_s - self._first_s[stream], end_s - self._first_s[stream])
            for stream, watch in self._watches.items()
            for start_s, end_s, *_ in (watch.alarms() if confirmed else watch.events())
        )

    def seen(self) -> list[str]:
        """What it saw that is no person, and why it could not see."""
        found: dict[str, str] = {}
        for watch in self._watches.values():
            found |= {one.kind: one.seen for one in watch.sightings()}
            found |= {gap.cause: gap.advice for gap in watch.gaps()}
        return list(found.values())
