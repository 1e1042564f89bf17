"""From the verdicts on each stream to one list of events and gaps."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import GAP_S, Detector, Span, State, Verdicts
from stillroom.errors import CaptureError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode
from stillroom.methods.model import Model


class _Track:
    """One stream's verdicts as runs of one state, so memory grows with events and not with time."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._closed: dict[int, list[Span]] = {State.QUIET: [], State.MOTION: []}
        self._state = int(State.NO_DATA)
        self._since_s = 0.0
        self._last_s = 0.0

    def add(self, verdicts: Verdicts) -> None:
        if not len(verdicts.time_s):
            return
        previous_s = np.concatenate(([self._last_s], verdicts.time_s[:-1]))
        previous_state = np.concatenate(([self._state], verdicts.state[:-1]))
        lapsed = verdicts.time_s - previous_s > GAP_S
        for index in np.flatnonzero(lapsed | (verdicts.state != previous_state)):
            now_s = float(verdicts.time_s[index])
            if self._state != State.NO_DATA:
                end_s = float(previous_s[index]) if lapsed[index] else now_s
                self._closed[self._state].append(Span(self._since_s, end_s))
            self._state, self._since_s = int(verdicts.state[index]), now_s
        self._last_s = float(verdicts.time_s[-1])

    def spans(self, state: State, now_s: float) -> list[Span]:
        if self._state != state:
            return self._closed[state]
        end_s = now_s if now_s - self._last_s <= GAP_S else self._last_s
        return [*self._closed[state], Span(self._since_s, end_s)]


def _union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start_s <= merged[-1].end_s:
            merged[-1] = Span(merged[-1].start_s, max(merged[-1].end_s, span.end_s))
        else:
            merged.append(span)
    return merged


class Watch:
    """Runs one detector per stream, and merges what they see."""

    def __init__(self, make_detector: Callable[[], Detector]) -> None:
        self._make_detector = make_detector
        self._tracks: dict[Stream, _Track] = {}
        self._first_s = float("inf")
        self._last_s = float("-inf")

    def process(self, block: Capture) -> Verdicts:
        """Take the next block of any stream, and return the verdicts on that stream."""
        if not isinstance(block, Capture):
            raise CaptureError(f"watch takes captures, such as read() gives, not {block!r:.40}")
        track = self._tracks.get(block.stream)
        if track is None:
            track = self._tracks[block.stream] = _Track(self._make_detector())
        verdicts = track.detector.process(block)
        track.add(verdicts)
        if len(block):
            self._first_s = min(self._first_s, float(block.time_s[0]))
            self._last_s = max(self._last_s, float(block.time_s[-1]))
        return verdicts

    def __repr__(self) -> str:
        counts = f"{len(self.events())} events, {len(self.gaps())} gaps"
        return f"<Watch: {counts} in {self.duration_s:.1f} s>"

    @property
    def duration_s(self) -> float:
        return max(self._last_s - self._first_s, 0.0)

    @property
    def simulated(self) -> bool:
        return any(stream.simulated for stream in self._tracks)

    def events(self) -> list[Span]:
        """When any stream saw motion. An event that is still open ends at the last packet."""
        return self._spans(State.MOTION)

    def gaps(self) -> list[Span]:
        """When no stream could be judged for longer than `GAP_S`, or the whole if none ever was."""
        judged = self._spans(State.QUIET, State.MOTION)
        if not judged:
            return [Span(self._first_s, self._last_s)] if self._first_s <= self._last_s else []
        starts_s = [self._first_s, *(span.end_s for span in judged)]
        ends_s = [*(span.start_s for span in judged), self._last_s]
        return [gap for gap in map(Span, starts_s, ends_s) if gap.end_s - gap.start_s > GAP_S]

    def _spans(self, *states: State) -> list[Span]:
        return _union(
            span
            for track in self._tracks.values()
            for state in states
            for span in track.spans(state, self._last_s)
        )


def watch(
    captures: Capture | Iterable[Capture],
    make_detector: Callable[[], Detector] | None = None,
    *,
    method: str | None = None,
    model: Model | None = None,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Watch:
    """Find when someone moved, in a capture or in all the streams or blocks of one recording.

    Each stream gets a detector from `make_detector`, or else from `new_detector` with the keywords.

    >>> from stillroom.simulate import simulate
    >>> found = watch(simulate("walk", seconds=10).capture)
    >>> len(found.events()), found.gaps()
    (1, [])
    """
    make = make_detector or partial(
        new_detector, method, model=model, mode=mode, sensitivity=sensitivity
    )
    result, packets = Watch(make), 0
    blocks: Any = captures
    for block in (
        blocks if hasattr(blocks, "__iter__") and not isinstance(blocks, str) else [blocks]
    ):
        result.process(block)
        packets += len(block)
    if not packets:
        raise CaptureError("there are no packets to watch")
    return result
