"""One sender's streams, from blocks to "quiet", "motion" or "unavailable"."""

import logging
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from math import inf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import GAP_S, NO_VERDICTS, Detector, State, Verdicts
from stillroom.errors import StillroomError
from stillroom.methods.contract import Tuning
from stillroom.methods.model import Model
from stillroom.service.alarm.zones import SensorState
from stillroom.service.sensors.health import MAX_SILENCE_S, Fault, StreamHealth
from stillroom.service.sensors.history import History
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.learnt import learner_key, restored
from stillroom.signal.stored import Arrays

log = logging.getLogger(__name__)

MAX_STREAMS = 8
FORGET_STREAM_S = 60.0
LEAST_THINNED_RATE_HZ = 4.0
"""Thinned further, a link may miss a short walk although its detector still gives verdicts."""

_NO_DATA, _QUIET, _MOTION, _CONFIRMED = map(int, State)


class WatchedStream:
    """One stream and its detector."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.health = StreamHealth()
        self.history = History()
        self.state = _NO_DATA
        self.score = nan
        self.moved_at_s = self.confirmed_at_s = -inf
        """Of the latest motion of each tier since the last tick, even if it is over."""
        self.evident_at_s = -inf
        """When a person last showed. A confirmation is held for some seconds longer."""
        self.error: str | None = None
        self.latest = NO_VERDICTS
        """Of the last block that had any."""
        self._newest_s = -inf
        self._subcarriers: NDArray[Any] = np.empty(0)

    def process(self, block: Capture, now_s: float, *, is_thinned: bool) -> None:
        if now_s - self.health.heard_at_s > MAX_SILENCE_S:
            self.health.hear(block.csi[0].tobytes(), now_s)
        self.health.hear(block.csi[-1].tobytes(), now_s)
        verdicts = self._judge(block)
        self.history.add(block, verdicts, now_s)
        self._newest_s, self._subcarriers = block.time_s.item(-1), block.subcarriers
        if states := verdicts.state.tobytes():  # far quicker than numpy on a handful of values
            if max(states) >= _MOTION:
                self._note_motion(verdicts, states, now_s)
            self.state, self.score, self.error = states[-1], verdicts.score.item(-1), None
            self.latest = verdicts
            if is_thinned and self.state == _QUIET and self.history.rate_hz < LEAST_THINNED_RATE_HZ:
                self.state = _NO_DATA
            self.health.decide(now_s, can_see=self.state != _NO_DATA)

    @property
    def idle_s(self) -> float:
        """For this long after its last packet, none can begin or confirm motion."""
        return max(self.detector.calm_until_s - self._newest_s, 0.0)

    @property
    def explanation(self) -> str | None:
        """Why the detector cannot see, or else what it sees that is no person."""
        latest = self.latest
        if self.error or not len(latest.state):
            return self.error
        return Reason(latest.reason[-1]).explain(latest.ripple_hz[-1]) or None

    def goes_on_with(self, block: Capture) -> bool:
        return block.time_s.item(0) >= self._newest_s and (
            block.subcarriers is self._subcarriers
            or np.array_equal(block.subcarriers, self._subcarriers)
        )

    def came_at_s(self, block: Capture, now_s: float) -> float:
        """A block that waited in a queue came as long after the last as its own clock says."""
        if self.health.heard_at_s == -inf:
            return now_s
        since_s: float = block.time_s.item(-1) - self._newest_s
        return min(self.health.heard_at_s + since_s, now_s)

    def forget_motion(self) -> None:
        """What a keener tuning or another model took for motion must not count now."""
        self.state = min(self.state, _QUIET)
        self.moved_at_s = self.confirmed_at_s = self.evident_at_s = -inf

    def change_detector(self, detector: Detector) -> None:
        """The new one takes over what was learnt and catches up, so there is no blind moment."""
        detector.restore(self.detector.save())
        self.detector = detector
        for part in self.history.parts():
            self._judge(part.capture)
        self.forget_motion()

    def _note_motion(self, verdicts: Verdicts, states: bytes, now_s: float) -> None:
        before, threshold = self.state, self.detector.confirming_threshold
        rows = zip(states, verdicts.time_s.tolist(), verdicts.score.tolist(), strict=True)
        for state, time_s, score in rows:
            if state >= _MOTION:
                self.moved_at_s = now_s - max(self._newest_s - time_s, 0.0)
            if state == _CONFIRMED:
                self.confirmed_at_s = self.moved_at_s
                if before != _CONFIRMED or score > threshold:
                    self.evident_at_s = max(self.evident_at_s, self.moved_at_s)
            before = state

    def _judge(self, block: Capture) -> Verdicts:
        try:
            return self.detector.process(block)
        except Exception as error:  # One sensor's packets must never stop the others.
            if self.error is None and not isinstance(error, StillroomError):
                log.exception("the detector failed on %r", block.stream.name)
            self.state, self.error = _NO_DATA, f"the detector failed: {error}"
            return NO_VERDICTS


class Sensor:
    """`settle` brings its public attributes up to date, once per tick."""

    def __init__(
        self,
        setup: SensorSetup,
        tuning: Tuning,
        now_s: float,
        sender: str | None,
        learnt: Mapping[str, Arrays],
    ) -> None:
        self.setup = setup
        self.sender = sender
        """None for the stand-in that holds a name until its sender is heard."""
        self.key = learner_key(setup.entry.lasting_id, sender)
        """Names the files of what it has learnt, which belongs to its board."""
        self.created_s = now_s
        self.tuning = tuning
        self.state: SensorState = "unavailable"
        self.is_confirmed = False
        """Its motion was taken for a person."""
        self.is_lost = True
        """None of its streams can see; see `StreamHealth.fault`."""
        self.model: Model | None = None
        """What false alarms have taught it."""
        self.has_worked = False
        self.simulated = False
        self.heard_at_s = -inf
        self.moved_at_s = self.confirmed_at_s = -inf
        self.packets = 0
        self._learnt = learnt
        self._streams: dict[tuple[str, str, int, int], WatchedStream] = {}

    def process(
        self, block: Capture, now_s: float, *, is_backlog: bool = False, is_thinned: bool = False
    ) -> None:
        shape = block.csi.shape
        key = block.stream.format, block.stream.kind, shape[1], shape[2]
        self.simulated = block.stream.simulated
        self.packets += shape[0]
        if key in self._streams and not self._streams[key].goes_on_with(block):
            self._streams.pop(key)  # It came back through another connection's decoder.
        if stream := self._streams.get(key) or self._add_stream(key, now_s):
            woke_s = now_s
            for piece in _by_second(block) if is_backlog else (block,):
                now_s = stream.came_at_s(piece, woke_s) if is_backlog else now_s
                stream.process(piece, now_s, is_thinned=is_thinned)
        self.heard_at_s = max(self.heard_at_s, now_s)

    def settle(self, now_s: float) -> None:
        state, self.is_lost = _NO_DATA, True
        for stream in self._streams.values():
            health = stream.health
            if (fault := health.fault(now_s)) is None:
                self.is_lost, self.has_worked = False, True
            if health.is_fresh(now_s):
                # A link with many gaps may report motion, but cannot vouch for a quiet room.
                if not fault and stream.state != _NO_DATA:
                    state = state or _QUIET
                if stream.state >= _MOTION:
                    stream.moved_at_s = health.heard_at_s
                if stream.state == _CONFIRMED:
                    stream.confirmed_at_s = health.heard_at_s
            # Motion counts even if it waited in a queue for longer than a sensor may be silent.
            if stream.moved_at_s > -inf and health.is_fresh(stream.moved_at_s):
                state = max(state, _CONFIRMED if stream.confirmed_at_s > -inf else _MOTION)
                self.moved_at_s = max(self.moved_at_s, stream.moved_at_s)
                self.confirmed_at_s = max(self.confirmed_at_s, stream.confirmed_at_s)
            stream.moved_at_s = stream.confirmed_at_s = -inf
        self.state = "motion" if state >= _MOTION else "quiet" if state == _QUIET else "unavailable"
        self.is_confirmed = state == _CONFIRMED

    def retune(self, tuning: Tuning, now_s: float) -> None:
        for stream in self._streams.values():
            stream.detector.retune(tuning)
        if not tuning.covers(self.tuning):
            self.moved_at_s = self.confirmed_at_s = -inf
            for stream in self._streams.values():
                stream.forget_motion()
            self.settle(now_s)
        self.tuning = tuning

    def can_go_on_as(self, setup: SensorSetup, sender: str | None) -> bool:
        is_same_board = (self.setup.entry.source, self.sender) == (setup.entry.source, sender)
        return is_same_board and self.setup.detects_like(setup)

    def use_model(self, model: Model | None) -> None:
        self.model = model
        for stream in self._streams.values():
            stream.change_detector(self.setup.new_detector(self.tuning, model))

    def save(self) -> dict[str, Arrays]:
        """What each of its detectors has learnt."""
        return {self._learner(key): one.detector.save() for key, one in self._streams.items()}

    @property
    def evident_at_s(self) -> float:
        return max((stream.evident_at_s for stream in self._streams.values()), default=-inf)

    @property
    def idle_s(self) -> float:
        """As `WatchedStream.idle_s`. Streams that take turns are not waited for."""
        if len(self._streams) != 1:
            return 0.0
        [stream] = self._streams.values()
        return stream.idle_s

    @property
    def streams(self) -> list[WatchedStream]:
        return list(self._streams.values())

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
            if stream.state >= _MOTION and stream.health.is_fresh(now_s)
        )
        return max(moving, key=lambda stream: stream.state, default=main)

    def fault(self, now_s: float) -> Fault | None:
        if self.state != "unavailable":
            return None
        stream = self.main_stream(now_s)
        if stream is None or now_s - self.heard_at_s > GAP_S:
            return "silent"
        return stream.health.fault(now_s) or "undecided"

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
        new_detector = partial(self.setup.new_detector, self.tuning, self.model)
        detector = restored(new_detector, self._learnt.get(self._learner(key)))
        stream = self._streams[key] = WatchedStream(detector)
        return stream

    def _learner(self, key: tuple[str, str, int, int]) -> str:
        return f"{self.key}-{learner_key(self.setup.method, *key)}"


def _by_second(block: Capture) -> list[Capture]:
    """A stream's health is noted once per block, so a long one would pass for a gap."""
    cuts = np.flatnonzero(np.diff(np.floor(block.time_s))) + 1
    return [block[first:last] for first, last in pairwise([0, *cuts, len(block)])]
