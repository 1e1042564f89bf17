"""How presence and the breathing rate of a detector meet the labels."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stillroom.detect.runs import (
    BREATHING_EVERY_S,
    PresenceLog,
    breathing_rates,
    when_occupied,
    when_told,
)
from stillroom.detect.verdicts import Span, Verdicts

SETTLING_S = 30.0
"""Presence may take this long to clear, so the start of each span is left out."""
BREATHING_SLACK_PER_MIN = 2.0
"""A rate that is off by no more than this is right."""


class PresenceTime(NamedTuple):
    """Labelled time, and what was said of it. What is neither occupied nor unavailable was clear.

    `with_rate_s` counts 5 s for each breathing rate. A share is a part over `total_s`.
    """

    total_s: float
    occupied_s: float
    unavailable_s: float
    with_rate_s: float


class BreathingCount(NamedTuple):
    """Spans whose median rate is within 2 a minute of their `per_min`, is not, or is missing."""

    right: int
    wrong: int
    none: int


def score_presence(span: Span, streams: Sequence[Verdicts]) -> tuple[PresenceTime, float | None]:
    """What `Watch` would say once the span has settled, and the median of all its rates."""
    logs = [PresenceLog() for _ in streams]
    now_s = span.end_s
    for log, verdicts in zip(logs, streams, strict=True):
        # How long a verdict holds depends on the next, so one more is taken at either end.
        first, after = np.searchsorted(verdicts.time_s, span)
        near = verdicts[max(first - 1, 0) : after + 1]
        log.add(near)
        now_s = float(near.time_s.max(initial=now_s))
    settled = Span(min(span.start_s + SETTLING_S, span.end_s), span.end_s)
    total_s = settled.end_s - settled.start_s
    rates = [rate for rate in breathing_rates(logs) if span.start_s <= rate.time_s < span.end_s]
    late_rates = sum(rate.time_s >= settled.start_s for rate in rates)
    time = PresenceTime(
        total_s,
        occupied_s=_overlap_s(when_occupied(logs, now_s), settled),
        unavailable_s=max(total_s - _overlap_s(when_told(logs, now_s), settled), 0.0),
        with_rate_s=min(late_rates * BREATHING_EVERY_S, total_s),
    )
    return time, statistics.median(rate.per_min for rate in rates) if rates else None


def _overlap_s(spans: Iterable[Span], within: Span) -> float:
    return float(np.diff(np.clip(np.reshape(list(spans), (-1, 2)), *within)).sum())


def presence_by_label(spans: Sequence[tuple[str, PresenceTime]]) -> dict[str, PresenceTime]:
    """The sum for each label that has a span of more than `SETTLING_S`."""
    return {
        label: PresenceTime(*np.sum([time for own, time in spans if own == label], axis=0).tolist())
        for label in sorted({label for label, time in spans if time.total_s})
    }


def judge_rate(true_per_min: float, found_per_min: float | None) -> str:
    """A field of `BreathingCount`.

    >>> judge_rate(15, 17), judge_rate(15, 17.1), judge_rate(15, None)
    ('right', 'wrong', 'none')
    """
    if found_per_min is None:
        return "none"
    error = round(abs(found_per_min - true_per_min), 6)
    return "right" if error <= BREATHING_SLACK_PER_MIN else "wrong"


def count_rates(pairs: Iterable[tuple[float | None, float | None]]) -> BreathingCount:
    """From each span's true and found rate. Spans without a true one are left out."""
    counts = Counter(judge_rate(true, found) for true, found in pairs if true is not None)
    return BreathingCount(*(counts[name] for name in BreathingCount._fields))
