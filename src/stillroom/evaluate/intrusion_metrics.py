"""From verdicts and labels to the figures of an evaluation."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.verdicts import GAP_S, Span, State, Verdicts, piece_edges_s
from stillroom.evaluate.intervals import Estimate, median, proportion, rate_per_hour
from stillroom.evaluate.presence_metrics import (
    BreathingCount,
    PresenceTime,
    count_rates,
    presence_by_label,
    score_presence,
)
from stillroom.labels import Label
from stillroom.store.recordings import number_takes

READING_STEP_S = 0.1
"""Every method is read this often, whatever its own step; each reading is one window."""
ALARM_S = 30.0
"""Firing within this time of a false alarm is the same alarm; after it, another."""
LINGER_S = 5.0
"""An event that began before a quiet span may run this far into it without being an alarm."""


class Count(NamedTuple):
    flagged: int
    total: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """What one candidate said during one labelled span."""

    label: Label
    span: Span
    time_s: NDArray[np.float64]
    """The end of each window that lies wholly in the span."""
    state: NDArray[np.int8]
    score: NDArray[np.float64]
    events: Sequence[Span]
    """When motion was confirmed, cut to the span."""
    fired_before: bool
    motions: Sequence[Span]
    """When there was motion, confirmed or not."""
    moved_before: bool
    presence: PresenceTime
    breaths_per_min: float | None
    """The median of the rates that were given, if any."""

    @property
    def piece_edges_s(self) -> NDArray[np.float64]:
        return piece_edges_s(self.span)

    def windows_per_piece(self, *states: State) -> NDArray[np.intp]:
        return np.histogram(self.time_s[np.isin(self.state, states)], self.piece_edges_s)[0]

    @property
    def flagged_pieces(self) -> NDArray[np.bool_]:
        return self.pieces_with(self.events)

    def pieces_with(self, spans: Sequence[Span]) -> NDArray[np.bool_]:
        edges_s = self.piece_edges_s
        starts_s, ends_s = np.reshape(spans, (-1, 2)).T
        begun = np.searchsorted(starts_s, edges_s[1:])
        return begun > np.searchsorted(ends_s, edges_s[:-1], "right")

    @property
    def wrong_pieces(self) -> NDArray[np.bool_]:
        """A quiet piece in which nothing could be judged is not right either."""
        if self.label.motion:
            return ~self.flagged_pieces
        blind = self.windows_per_piece(State.NO_DATA) > self.windows_per_piece(
            State.QUIET, State.MOTION
        )
        return self.flagged_pieces | blind

    @property
    def false_alarms(self) -> int:
        return self._count_if_quiet(self.events, self.fired_before)

    @property
    def false_motions(self) -> int:
        return self._count_if_quiet(self.motions, self.moved_before)

    @property
    def delay_s(self) -> float | None:
        return self._delay_s(self.events, self.fired_before)

    @property
    def motion_delay_s(self) -> float | None:
        return self._delay_s(self.motions, self.moved_before)

    def _count_if_quiet(self, spans: Sequence[Span], began_before: bool) -> int:
        spans = list(spans)
        if began_before and spans:
            start_s, end_s = spans.pop(0)
            spans[:0] = [Span(start_s + LINGER_S, end_s)] if end_s > start_s + LINGER_S else []
        return 0 if self.label.motion else count_alarms(spans)

    def _delay_s(self, spans: Sequence[Span], began_before: bool) -> float | None:
        """None too where the detector was firing already, as it is when motion began earlier."""
        if not self.label.motion or not spans or began_before:
            return None
        return spans[0].start_s - self.span.start_s

    @property
    def errors(self) -> list[Span]:
        """The runs of windows with the wrong state."""
        return self.runs(State.QUIET if self.label.motion else State.CONFIRMED)

    def runs(self, state: State) -> list[Span]:
        return _runs(np.append(self.time_s, self.span.end_s), self.state == state)


def count_alarms(events: Iterable[Span]) -> int:
    """Unlike a count of events, this never falls when a detector fires more.

    >>> count_alarms([Span(0, 1), Span(5, 6)]), count_alarms([Span(0, 100)])
    (1, 4)
    """
    count, covered_s = 0, -math.inf
    for start_s, end_s in events:
        if end_s > covered_s:
            from_s = max(start_s, covered_s)
            more = max(1, math.ceil((end_s - from_s) / ALARM_S))
            count, covered_s = count + more, from_s + more * ALARM_S
    return count


def score_span(label: Label, streams: Sequence[Verdicts], window_s: float) -> Outcome:
    """Read the verdicts on all streams of a recording during a label that has both ends."""
    assert label.start_s is not None
    assert label.end_s is not None
    span = Span(label.start_s, label.end_s)
    time_s = np.arange(span.start_s + window_s, span.end_s - 1e-9, READING_STEP_S)
    state, score = _read_at(time_s, streams)
    inside = [v.time_s[slice(*np.searchsorted(v.time_s, span))] for v in streams]
    changes_s = np.unique(np.concatenate([[span.start_s], *inside]))
    states, edges_s = _read_at(changes_s, streams)[0], np.append(changes_s, span.end_s)
    before = _read_at(changes_s[:1] - 1e-9, streams)[0].item()
    presence, breaths_per_min = score_presence(span, streams)
    return Outcome(
        label=label,
        span=span,
        time_s=time_s,
        state=state,
        score=score,
        events=_runs(edges_s, states == State.CONFIRMED),
        fired_before=before == State.CONFIRMED,
        motions=_runs(edges_s, states >= State.MOTION),
        moved_before=before >= State.MOTION,
        presence=presence,
        breaths_per_min=breaths_per_min,
    )


def _read_at(
    time_s: NDArray[np.float64], streams: Sequence[Verdicts]
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    state, score = np.zeros(len(time_s), np.int8), np.full(len(time_s), np.nan)
    for verdicts in streams:
        if not len(verdicts.time_s):
            continue
        after = np.searchsorted(verdicts.time_s, time_s, "right")
        # A verdict holds until the next, unless that is more than a gap away.
        until_s = np.maximum(verdicts.time_s.take(after, mode="clip"), time_s)
        holds = (after > 0) & (until_s - verdicts.time_s[after - 1] <= GAP_S)
        state = np.maximum(state, verdicts.state[after - 1] * holds)
        score = np.fmax(score, np.where(holds, verdicts.score[after - 1], np.nan))
    return state, score


def _runs(edges_s: NDArray[np.float64], active: NDArray[np.bool_]) -> list[Span]:
    changes = np.flatnonzero(np.diff(active, prepend=False, append=False))
    return [Span(*pair) for pair in edges_s[changes].reshape(-1, 2).tolist()]


@dataclass(frozen=True, kw_only=True)
class IntrusionMetrics:
    """Shares are between 0 and 1. Windows without data count in `no_data` only.

    Figures per window are of motion, confirmed or not. Those of alarms are of confirmed events.
    """

    precision: Estimate
    """Per window, TP / (TP + FP): equation 19 of the correlation paper."""
    fnr: Estimate
    """Per window, FN / (TP + FN): equation 19."""
    tp_rate: Estimate
    fp_rate: Estimate
    events_caught: Estimate
    """The motion spans in which motion was confirmed."""
    false_alarms_per_hour: Estimate
    delay_s: Estimate
    """The median, from the start of a motion span to its confirmation."""
    no_data: float | None
    pieces: dict[str, Count]
    """By label. A quiet piece without data is left out; a motion piece without data is missed."""
    false_motions_per_hour: Estimate
    motion_delay_s: Estimate
    pieces_with_motion: dict[str, Count]
    """These three are like those above, for motion that need not be confirmed."""
    presence: dict[str, PresenceTime]
    """By label, without the first 30 s of each span."""
    breathing: BreathingCount
    """Of the spans that have a `per_min`."""

    @property
    def headline(self) -> str:
        return (
            f"events caught {self.events_caught.percent(0)}%, "
            f"false alarms {self.false_alarms_per_hour.text()} an hour"
        )

    def as_json(self) -> dict[str, Any]:
        return {
            **{k: v._asdict() if isinstance(v, Estimate) else v for k, v in vars(self).items()},
            **{
                key: {name: count._asdict() for name, count in getattr(self, key).items()}
                for key in ("pieces", "pieces_with_motion", "presence")
            },
            "breathing": self.breathing._asdict(),
        }


def summarise(outcomes: Sequence[Outcome]) -> IntrusionMetrics:
    """The unit of evidence for every share of windows is a piece, within its recording."""
    per_span = [outcome.windows_per_piece(State.MOTION, State.CONFIRMED) for outcome in outcomes]
    sizes = [len(counts) for counts in per_span]
    fired = np.concatenate(per_span)
    judged = fired + np.concatenate([o.windows_per_piece(State.QUIET) for o in outcomes])
    flagged = np.concatenate([outcome.flagged_pieces for outcome in outcomes])
    names = np.repeat([outcome.label.label.casefold() for outcome in outcomes], sizes)
    motion = np.repeat([outcome.label.motion for outcome in outcomes], sizes)
    takes = np.array(number_takes([outcome.label for outcome in outcomes], whole_files=True))
    files = np.repeat(takes, sizes)
    moved = np.concatenate([outcome.pieces_with(outcome.motions) for outcome in outcomes])
    counted = motion | moved | (judged > 0)
    quiet_s = float(judged[~motion].sum()) * READING_STEP_S
    moving = [outcome for outcome in outcomes if outcome.label.motion]
    windows = sum(len(outcome.time_s) for outcome in outcomes)

    def by_label(pieces: NDArray[np.bool_]) -> dict[str, Count]:
        return {
            str(name): Count(int(pieces[names == name].sum()), int(counted[names == name].sum()))
            for name in np.unique(names)
        }

    return IntrusionMetrics(
        precision=proportion(fired * motion, fired, clusters=files),
        fnr=proportion((judged - fired)[motion], judged[motion], clusters=files[motion]),
        tp_rate=proportion(fired[motion], judged[motion], clusters=files[motion]),
        fp_rate=proportion(fired[~motion], judged[~motion], clusters=files[~motion]),
        events_caught=proportion(
            [bool(outcome.events) for outcome in moving],
            clusters=takes[[outcome.label.motion for outcome in outcomes]],
        ),
        false_alarms_per_hour=rate_per_hour(sum(o.false_alarms for o in outcomes), quiet_s),
        delay_s=median([delay_s for o in moving if (delay_s := o.delay_s) is not None]),
        no_data=float(1 - judged.sum() / windows) if windows else None,
        pieces=by_label(flagged),
        false_motions_per_hour=rate_per_hour(sum(o.false_motions for o in outcomes), quiet_s),
        motion_delay_s=median([s for o in moving if (s := o.motion_delay_s) is not None]),
        pieces_with_motion=by_label(moved),
        presence=presence_by_label([(o.label.label.casefold(), o.presence) for o in outcomes]),
        breathing=count_rates((o.label.breaths_per_min, o.breaths_per_min) for o in outcomes),
    )


def roc_curve(outcomes: Sequence[Outcome]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """FP and TP rates as the threshold on the windows' scores falls; empty without both classes."""
    from sklearn import metrics

    score = np.concatenate([outcome.score for outcome in outcomes])
    motion = np.concatenate([np.full(len(o.score), o.label.motion) for o in outcomes])
    scored = np.isfinite(score)
    if len(np.unique(motion[scored])) < 2:
        return np.empty(0), np.empty(0)
    fp_rate, tp_rate, _ = metrics.roc_curve(motion[scored], score[scored])
    return fp_rate, tp_rate
