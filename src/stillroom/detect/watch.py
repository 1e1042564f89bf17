"""From the verdicts on each stream to one list of events, gaps, disturbances and presence."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from stillroom.capture import Capture, Stream
from stillroom.detect.methods import new_detector
from stillroom.detect.reasons import Reason
from stillroom.detect.runs import (
    BreathingRate,
    PresenceLog,
    RunLog,
    VerdictRun,
    breathing_rates,
    overlapping,
    union,
    when_occupied,
    when_told,
)
from stillroom.detect.verdicts import GAP_S, Detector, Span, State, Verdicts
from stillroom.errors import CaptureError, SettingError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode
from stillroom.methods.model import Model

SAME_DISTURBANCE_S = 10.0
"""Sightings of one kind with less time between them are reported as one."""
SAME_GAP_S = 0.5
"""A shorter glimpse of a quiet room does not part two gaps: a walker would not have shown in it."""


class Event(NamedTuple):
    """A stretch of motion. Only a confirmed one raises an alarm."""

    start_s: float
    end_s: float
    confirmed_s: float | None = None
    """When it was taken for a person, if ever."""
    seen: tuple[str, ...] = ()
    """What was seen meanwhile that is no person, in plain words."""


class Gap(NamedTuple):
    """A stretch in which a walker could not have been seen."""

    start_s: float
    end_s: float
    cause: str = Reason.SILENCE.key
    advice: str = Reason.SILENCE.explain()


class SeenDisturbance(NamedTuple):
    """A stretch in which something that is no person changed the signal."""

    start_s: float
    end_s: float
    kind: str
    seen: str


class _Track(NamedTuple):
    detector: Detector
    states: RunLog
    presence: PresenceLog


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
        if block.stream not in self._tracks:
            self._tracks[block.stream] = _Track(self._make_detector(), RunLog(), PresenceLog())
        track = self._tracks[block.stream]
        verdicts = track.detector.process(block)
        track.states.add(verdicts)
        track.presence.add(verdicts)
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

    def events(self) -> list[Event]:
        """When any stream saw motion. An event that is still open ends at the last packet."""
        moving = [run for run in self._runs() if run.state >= State.MOTION]
        spans, events = union(moving), []
        for span, runs in zip(spans, overlapping(spans, moving), strict=True):
            confirmed_s = (run.start_s for run in runs if run.state == State.CONFIRMED)
            seen = {run.reason: run.explain() for run in runs if run.reason}
            events.append(Event(*span, min(confirmed_s, default=None), tuple(seen.values())))
        return events

    def alarms(self) -> list[Span]:
        """The confirmed events, each from its confirmation on."""
        return [Span(e.confirmed_s, e.end_s) for e in self.events() if e.confirmed_s is not None]

    def gaps(self) -> list[Gap]:
        """When no stream could be judged for longer than `GAP_S`, or the whole if none ever was.

        Gaps never touch. One whose cause changed on the way names the cause that lasted longest.
        """
        runs = self._runs()
        seeing = [run for run in runs if run.state != State.NO_DATA]
        unjudged = self._outside(union(seeing), longer_than_s=GAP_S)
        spans = _bridged(unjudged, [run for run in seeing if run.state >= State.MOTION])
        blind = [run for run in runs if run.state == State.NO_DATA]
        causes = map(_main_cause, spans, overlapping(spans, blind))
        return [Gap(*span, c.key, c.explain()) for span, c in zip(spans, causes, strict=True)]

    def sightings(self) -> list[SeenDisturbance]:
        """What was seen that is no person, be it with motion or in a room that stayed quiet."""
        noted = [run for run in self._runs() if run.state != State.NO_DATA and run.reason]
        found = []
        for reason in {run.reason for run in noted}:
            alike = [run for run in noted if run.reason == reason]
            spans = union(alike, SAME_DISTURBANCE_S)
            for span, runs in zip(spans, overlapping(spans, alike), strict=True):
                longest = max(runs, key=lambda run: run.end_s - run.start_s)
                found.append(SeenDisturbance(*span, reason.key, longest.explain()))
        return sorted(found)

    def presence(self) -> list[Span]:
        """When any stream held that someone was there, moving or not.

        The rest of the time the room was clear only outside `presence_gaps()`.
        """
        return when_occupied(self._presence_logs(), self._last_s)

    def presence_gaps(self) -> list[Span]:
        """When no stream could tell whether someone was there, however briefly.

        With a method other than the default, that is the whole recording.
        """
        return self._outside(when_told(self._presence_logs(), self._last_s))

    def breathing(self) -> list[BreathingRate]:
        """A `time_s` and `per_min` about every 5 s, while any stream has a rate to be trusted."""
        return breathing_rates(self._presence_logs())

    def _presence_logs(self) -> list[PresenceLog]:
        return [track.presence for track in self._tracks.values()]

    def _runs(self) -> list[VerdictRun]:
        logs = (track.states for track in self._tracks.values())
        return sorted(run for log in logs for run in log.runs(self._last_s))

    def _outside(self, covered: list[Span], longer_than_s: float = 0.0) -> list[Span]:
        """The rest of the recording: all of it, however short, if nothing is covered."""
        if self._first_s > self._last_s:
            return []
        starts_s = [self._first_s, *(span.end_s for span in covered)]
        ends_s = [*(span.start_s for span in covered), self._last_s]
        # A lone verdict between two silences covers no time.
        rest = union(map(Span, starts_s, ends_s))
        return [span for span in rest if span.end_s - span.start_s > longer_than_s or not covered]


def _bridged(gaps: list[Span], moving: list[VerdictRun]) -> list[Span]:
    """Join the gaps that only a glimpse lies between, unless it showed motion."""
    between = [Span(gap.end_s, later.start_s) for gap, later in pairwise(gaps)]
    glimpses = [
        span
        for span, motion in zip(between, overlapping(between, moving), strict=True)
        if span.end_s - span.start_s < SAME_GAP_S and not motion
    ]
    return union(sorted(gaps + glimpses))


def _main_cause(gap: Span, runs: Iterable[VerdictRun]) -> Reason:
    """The one that lasted longest. Time that no verdict covers was silent."""
    lasted_s: dict[Reason, float] = defaultdict(float)
    for run in runs:
        cause = run.reason or Reason.TOO_FEW_PACKETS
        lasted_s[cause] += min(run.end_s, gap.end_s) - max(run.start_s, gap.start_s)
    lasted_s[Reason.SILENCE] += gap.end_s - gap.start_s - sum(lasted_s.values())
    return max(lasted_s, key=lasted_s.__getitem__)


def watch(
    captures: Capture | Iterable[Capture],
    make_detector: Callable[[], Detector] | None = None,
    *,
    method: str | None = None,
    model: Model | None = None,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Watch:
    """Find when someone moved or was there, in a capture or all streams or blocks of a recording.

    Each stream gets a detector from `make_detector`, or else from `new_detector` with the keywords.

    >>> from stillroom.simulate import simulate
    >>> found = watch(simulate("walk", seconds=10).capture)
    >>> len(found.events()), found.gaps()
    (1, [])
    """
    if not (make_detector is None or callable(make_detector)):
        raise SettingError("give a method or a model by keyword, as in watch(capture, model=model)")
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
