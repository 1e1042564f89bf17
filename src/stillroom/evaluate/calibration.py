"""How often a detector fires in an empty home, at each sensitivity."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from stillroom.capture import Capture, Stream
from stillroom.detect.coherent.method import CoherentDetector
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Detector, Span
from stillroom.detect.watch import Event, Gap, Watch
from stillroom.detect.windowed.debouncing import WindowDetector
from stillroom.errors import CaptureError
from stillroom.evaluate.intervals import Estimate, rate_per_hour
from stillroom.evaluate.intrusion_metrics import count_alarms
from stillroom.methods.contract import DEFAULT_SENSITIVITY, MAX_SENSITIVITY, Mode
from stillroom.methods.model import Model

SENSITIVITIES = tuple(float(level) for level in range(int(MAX_SENSITIVITY) + 1))

WITNESS_SENSITIVITY = 2.0
MOVEMENT_S = 3.0
"""Someone moved if the default detector confirms it this long even at `WITNESS_SENSITIVITY`."""
MARGIN_S = 10.0
"""Left out on both sides of a movement, whose beginning and end are faint."""
MIN_QUIET_S = 10.0


@dataclass(frozen=True, kw_only=True)
class QuietRecording:
    duration_s: float
    quiet_s: float
    """What is left without gaps, movements and their margins."""
    movements: Sequence[Span]
    alarms: Sequence[int]
    """In the quiet time, for each of `SENSITIVITIES`."""
    alarms_in_all: Sequence[int]
    """With the movements counted too."""
    motions: Sequence[int]
    """Like `alarms`, but confirmed or not: these would switch a light on."""
    seen: Sequence[str] = ()
    """What was seen that is no person, in plain words."""


class Level(NamedTuple):
    sensitivity: float
    alarms: int
    per_hour: Estimate
    alarms_in_all: int
    motions: int


@dataclass(frozen=True, kw_only=True)
class Calibration:
    quiet_s: float
    levels: Sequence[Level]
    max_per_hour: float
    sensitivity: float | None
    """The highest that meets `max_per_hour`; None if none does."""
    confirmed: bool
    """Whether the upper confidence bound meets it too."""

    @property
    def hours_to_confirm(self) -> float:
        """The quiet time without one alarm that would confirm the rate."""
        return (rate_per_hour(0, 3600).high or 0) / self.max_per_hour


def watch_empty_home(
    blocks: Iterable[Capture],
    *,
    method: str | None = None,
    model: Model | None = None,
    mode: Mode = "away",
) -> QuietRecording:
    """Watch one recording at every sensitivity at once, in flat memory."""
    watches = [Watch(make) for make in _detector_makers(method, model, mode)]
    witness = Watch(partial(new_detector, mode=mode, sensitivity=WITNESS_SENSITIVITY))
    first_s = math.inf
    for block in blocks:
        first_s = float(block.time_s[:1].min(initial=first_s))
        for watch in (*watches, witness):
            watch.process(block)
    movements = [
        Span(event.start_s, event.end_s)
        for event in witness.events()
        if event.confirmed_s is not None and event.end_s - event.confirmed_s >= MOVEMENT_S
    ]
    left_out = [Span(start_s - MARGIN_S, end_s + MARGIN_S) for start_s, end_s in movements]
    judged = _without([Span(first_s, first_s + witness.duration_s)], _spans(watches[0].gaps()))
    return QuietRecording(
        duration_s=witness.duration_s,
        quiet_s=sum(end_s - start_s for start_s, end_s in _without(judged, left_out)),
        movements=movements,
        alarms=[count_alarms(_without(watch.alarms(), left_out)) for watch in watches],
        alarms_in_all=[count_alarms(watch.alarms()) for watch in watches],
        motions=[count_alarms(_without(_spans(watch.events()), left_out)) for watch in watches],
        seen=list({one.kind: one.seen for one in witness.sightings()}.values()),
    )


def _spans(found: Iterable[Event | Gap]) -> list[Span]:
    return [Span(each.start_s, each.end_s) for each in found]


def calibrate(recordings: Sequence[QuietRecording], max_per_hour: float) -> Calibration:
    """Pool the recordings, and choose a sensitivity.

    A recording too short to confirm the rate can argue for less than the default, never for more.
    """
    quiet_s = sum(recording.quiet_s for recording in recordings)
    if quiet_s < MIN_QUIET_S:
        raise CaptureError(
            f"only {quiet_s:.0f} s were quiet and had enough packets; record the empty home for "
            "longer, with nobody and nothing moving"
        )
    levels = []
    for index, sensitivity in enumerate(SENSITIVITIES):
        alarms = sum(recording.alarms[index] for recording in recordings)
        in_all = sum(recording.alarms_in_all[index] for recording in recordings)
        motions = sum(recording.motions[index] for recording in recordings)
        levels.append(Level(sensitivity, alarms, rate_per_hour(alarms, quiet_s), in_all, motions))

    def highest(rate: Callable[[Estimate], float | None]) -> float | None:
        over = (lv.sensitivity for lv in levels if (rate(lv.per_hour) or 0) > max_per_hour)
        limit = min(over, default=math.inf)
        return max((level for level in SENSITIVITIES if level < limit), default=None)

    sure, seen = highest(lambda rate: rate.high), highest(lambda rate: rate.value)
    chosen = sure if sure is not None or seen is None else min(seen, DEFAULT_SENSITIVITY)
    return Calibration(
        quiet_s=quiet_s,
        levels=levels,
        max_per_hour=max_per_hour,
        sensitivity=chosen,
        confirmed=sure is not None,
    )


def _detector_makers(
    method: str | None, model: Model | None, mode: Mode
) -> list[Callable[[], Detector]]:
    new = partial(new_detector, method, model=model, mode=mode)
    # Features and evidence do not depend on the sensitivity, and they are nearly all of the work.
    meters: dict[Stream, Any] = defaultdict(new)

    @lru_cache(maxsize=1)
    def measure(block: Capture) -> Any:
        return meters[block.stream].measure(block)

    def make(sensitivity: float) -> Detector:
        detector = new(sensitivity=sensitivity)
        if isinstance(detector, CoherentDetector):
            return detector.redecider(measure)
        if isinstance(detector, WindowDetector):
            detector.measure = measure
        return detector

    return [partial(make, level) for level in SENSITIVITIES]


def _without(spans: Sequence[Span], holes: Sequence[Span]) -> list[Span]:
    """Both are in time order."""
    rest, first = [], 0
    for start_s, end_s in spans:
        while first < len(holes) and holes[first].end_s <= start_s:
            first += 1
        index = first
        while index < len(holes) and holes[index].start_s <= end_s:
            if holes[index].start_s > start_s:
                rest.append(Span(start_s, holes[index].start_s))
            start_s = max(start_s, holes[index].end_s)
            index += 1
        if start_s <= end_s:
            rest.append(Span(start_s, end_s))
    return rest
