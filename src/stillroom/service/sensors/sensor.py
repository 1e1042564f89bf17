"""One sender's streams, from blocks to "quiet", "motion" or "unavailable"."""

import logging
from math import inf, nan

from stillroom.capture import Capture
from stillroom.detect.verdicts import NO_VERDICTS, State, Verdicts
from stillroom.errors import StillroomError
from stillroom.methods.contract import Tuning
from stillroom.service.alarm.zones import SensorState
from stillroom.service.sensors.health import MAX_SILENCE_S, Fault, StreamHealth
from stillroom.service.sensors.history import History
from stillroom.service.sensors.setup import SensorSetup

log = logging.getLogger(__name__)

MAX_STREAMS = 8
FORGET_STREAM_S = 60.0

NO_DATA, QUIET, MOTION, CONFIRMED = map(int, State)


class WatchedStream:
    """One stream and its detector."""

    def __init__(self, setup: SensorSetup, tuning: Tuning, head_start: int) -> None:
        self.detector = setup.new_detector(tuning)
        self.health = StreamHealth()
        self.history = History(head_start)
        self.state = NO_DATA
        self.score = nan
        self.moved_at_s: float | None = None
        """Of the latest motion since the last tick, even if it is over."""
        self.error: str | None = None

    def process(self, block: Capture, now_s: float) -> None:
        if now_s - self.health.heard_at_s > MAX_SILENCE_S:
            self.health.hear(block.csi[0].tobytes(), now_s)
        self.health.hear(block.csi[-1].tobytes(), now_s)
        verdicts = self._judge(block)
        self.history.add(block, verdicts, now_s)
        if states := verdicts.state.tobytes():  # far quicker than numpy on a handful of values
            self.state, self.score, self.error = states[-1], verdicts.score.item(-1), None
            if (last := states.rfind(CONFIRMED)) >= 0:
                self.moved_at_s = now_s - max(block.time_s.item(-1) - verdicts.time_s.item(last), 0)
            if self.state != NO_DATA:
                self.health.decide(now_s)

    def came_at_s(self, block: Capture, now_s: float) -> float:
        """A block that waited in a queue came as long after the last as its own clock says."""
        if self.health.heard_at_s == -inf:
            return now_s
        since_s: float = block.time_s.item(-1) - self.history.newest.time_s.item(-1)
        return min(self.health.heard_at_s + since_s, now_s)

    def retune(self, tuning: Tuning) -> None:
        """Motion that the old tuning saw must not count under the new one."""
        self.detector.retune(tuning)
        self.state, self.moved_at_s = min(self.state, QUIET), None

    def _judge(self, block: Capture) -> Verdicts:
        try:
            return self.detector.process(block)
        except Exception as error:  # One sensor's packets must never stop the others.
            if self.error is None and not isinstance(error, StillroomError):
                log.exception("the detector failed on %r", block.stream.name)
            self.state, self.error = NO_DATA, f"the detector failed: {error}"
            return NO_VERDICTS


class Sensor:
    """`settle` brings its public attributes up to date, once per tick."""

    def __init__(
        self, setup: SensorSetup, tuning: Tuning, now_s: float, sender: str | None
    ) -> None:
        self.setup = setup
        self.sender = sender
        """None for the stand-in that holds a name until its sender is heard."""
        self.created_s = now_s
        self.tuning = tuning
        self.state: SensorState = "unavailable"
        self.is_lost = True
        """It has given no verdict on fresh frames for `MAX_SILENCE_S`."""
        self.has_worked = False
        self.simulated = False
        self.heard_at_s = -inf
        self.moved_at_s = -inf
        self.packets = 0
        self._streams: dict[tuple[str, str, int, int], WatchedStream] = {}

    def process(self, block: Capture, now_s: float, *, is_backlog: bool = False) -> None:
        shape = block.csi.shape
        key = block.stream.format, block.stream.kind, shape[1], shape[2]
        self.simulated = block.stream.simulated
        self.packets += shape[0]
        if stream := self._streams.get(key) or self._add_stream(key, now_s):
            now_s = stream.came_at_s(block, now_s) if is_backlog else now_s
            stream.process(block, now_s)
        self.heard_at_s = max(self.heard_at_s, now_s)

    def settle(self, now_s: float) -> None:
        state, self.is_lost = NO_DATA, True
        for stream in self._streams.values():
            health, moved_at_s = stream.health, stream.moved_at_s
            if health.fault(now_s) is None:
                state, self.is_lost, self.has_worked = (
                    max(state, min(stream.state, QUIET)),
                    False,
                    True,
                )
                moved_at_s = health.heard_at_s if stream.state == CONFIRMED else moved_at_s
            # Motion counts even if it waited in a queue for longer than a sensor may be silent.
            if moved_at_s is not None and health.fault(moved_at_s) is None:
                state, self.moved_at_s = MOTION, max(self.moved_at_s, moved_at_s)
            stream.moved_at_s = None
        self.state = "motion" if state == MOTION else "quiet" if state == QUIET else "unavailable"

    def retune(self, tuning: Tuning, now_s: float) -> None:
        # What a keener tuning took for motion must not count as agreement under this one.
        is_keener = tuning.mode in ("away", self.tuning.mode)
        if not (is_keener and tuning.sensitivity >= self.tuning.sensitivity):
            self.moved_at_s = -inf
        self.tuning = tuning
        for stream in self._streams.values():
            stream.retune(tuning)
        self.settle(now_s)

    def main_stream(self, now_s: float) -> WatchedStream | None:
        """The stream to show and record: the busiest of those that work."""

        def merit(stream: WatchedStream) -> tuple[bool, bool, float]:
            fault = stream.health.fault(now_s)
            return fault is None, fault != "silent", stream.history.rate_hz

        streams = list(self._streams.values())
        return streams[0] if len(streams) == 1 else max(streams, key=merit, default=None)

    def deciding_stream(self, now_s: float) -> WatchedStream | None:
        """Like `main_stream`, but one that sees motion if only a lesser stream does."""
        main = self.main_stream(now_s)
        streams = (main, *self._streams.values()) if main else ()
        moving = (
            stream
            for stream in streams
            if stream.state == CONFIRMED and not stream.health.fault(now_s)
        )
        return next(moving, main)

    def fault(self, now_s: float) -> Fault | None:
        if self.state != "unavailable":
            return None
        stream = self.main_stream(now_s)
        return (stream.health.fault(now_s) or "undecided") if stream else "silent"

    def is_silent(self, now_s: float) -> bool:
        return now_s - self.heard_at_s > MAX_SILENCE_S

    def _add_stream(self, key: tuple[str, str, int, int], now_s: float) -> WatchedStream | None:
        self._streams = {
            known: stream
            for known, stream in self._streams.items()
            if now_s - stream.health.heard_at_s < FORGET_STREAM_S
        }
        if len(self._streams) >= MAX_STREAMS:
            return None
        stream = self._streams[key] = WatchedStream(self.setup, self.tuning, hash(self.sender))
        return stream
