"""Verdicts as runs of like ones, so that memory grows with changes and not with every verdict."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import GAP_S, Presence, Span, State, Verdicts

HELD_SILENCE_S = 30.0
"""Someone who is there before and after a silence of up to this length was there all along."""
BREATHING_EVERY_S = 5.0
"""One breathing rate is kept from each stretch of this length."""


class VerdictRun(NamedTuple):
    start_s: float
    end_s: float
    state: State
    reason: Reason
    ripple_hz: float

    def explain(self) -> str:
        return self.reason.explain(self.ripple_hz)


class BreathingRate(NamedTuple):
    """Breaths a minute, and the time of the packet at which that was found."""

    time_s: float
    per_min: float


class RunLog:
    """The runs of one state and reason on one stream."""

    def __init__(self) -> None:
        self._closed: list[VerdictRun] = []
        self._open: VerdictRun | None = None

    def add(self, verdicts: Verdicts) -> None:
        time_s, state, reason = verdicts.time_s, verdicts.state, verdicts.reason
        for first, after in _alike(time_s, state, reason):
            kind = State(state[first]), Reason(reason[first])
            hz = verdicts.ripple_hz.item(after - 1)
            self._append(VerdictRun(time_s.item(first), time_s.item(after - 1), *kind, hz))

    def runs(self, now_s: float) -> list[VerdictRun]:
        return [*self._closed, _until(self._open, now_s)] if self._open else []

    def _append(self, run: VerdictRun) -> None:
        if self._open:
            last = _until(self._open, run.start_s)
            if (last.end_s, last.state, last.reason) == (run.start_s, run.state, run.reason):
                run = run._replace(start_s=last.start_s)
            else:
                self._closed.append(last)
        self._open = run


class PresenceLog:
    """When one stream held someone, when it could tell at all, and the breathing that it saw."""

    def __init__(self) -> None:
        self._occupied: list[Span] = []
        self._told: list[Span] = []
        self._latest, self._latest_s = Presence.UNKNOWN, float("-inf")
        self._rate_time_s, self._per_min = array("d"), array("d")
        self._rate_slot = float("-inf")

    def add(self, verdicts: Verdicts) -> None:
        time_s = verdicts.time_s
        # Which sign of life holds someone changes all the time, and makes no new run.
        presence = np.minimum(verdicts.presence, np.int8(Presence.HELD))
        for first, after in _alike(time_s, presence):
            now, run = Presence(presence[first]), Span(time_s.item(first), time_s.item(after - 1))
            held = now == self._latest == Presence.HELD
            lasted = run.start_s - self._latest_s <= (HELD_SILENCE_S if held else GAP_S)
            for spans, least in (self._occupied, Presence.HELD), (self._told, Presence.CLEAR):
                if lasted and self._latest >= least:
                    end_s = run.end_s if now >= least else run.start_s
                    spans[-1] = Span(spans[-1].start_s, end_s)
                elif now >= least:
                    spans.append(run)
            self._latest, self._latest_s = now, run.end_s
        self._add_rates(verdicts)

    def occupied(self, now_s: float) -> list[Span]:
        return self._up_to(now_s, self._occupied, Presence.HELD)

    def told(self, now_s: float) -> list[Span]:
        return self._up_to(now_s, self._told, Presence.CLEAR)

    def rates(self) -> list[BreathingRate]:
        """The first of each `BREATHING_EVERY_S` of the clock, which all streams share."""
        return list(map(BreathingRate, self._rate_time_s, self._per_min))

    def _add_rates(self, verdicts: Verdicts) -> None:
        given = np.flatnonzero(verdicts.breaths_per_min > 0)
        if not len(given):
            return
        slots = verdicts.time_s[given] // BREATHING_EVERY_S
        for index in given[np.diff(slots, prepend=self._rate_slot) > 0]:
            self._rate_time_s.append(verdicts.time_s.item(index))
            self._per_min.append(round(verdicts.breaths_per_min.item(index), 1))
        self._rate_slot = slots.item(-1)

    def _up_to(self, now_s: float, spans: list[Span], least: Presence) -> list[Span]:
        if self._latest >= least and now_s - self._latest_s <= GAP_S:
            return [*spans[:-1], Span(spans[-1].start_s, now_s)]
        return spans[:]


def when_occupied(logs: Iterable[PresenceLog], now_s: float) -> list[Span]:
    """When any of the streams held someone."""
    return union(sorted(span for log in logs for span in log.occupied(now_s)))


def when_told(logs: Iterable[PresenceLog], now_s: float) -> list[Span]:
    """When any of the streams could tell whether someone was there."""
    return union(sorted(span for log in logs for span in log.told(now_s)))


def breathing_rates(logs: Iterable[PresenceLog]) -> list[BreathingRate]:
    """One series for all the streams: in each `BREATHING_EVERY_S`, the rate that came first."""
    firsts: dict[float, BreathingRate] = {}
    for rate in sorted(rate for log in logs for rate in log.rates()):
        firsts.setdefault(rate.time_s // BREATHING_EVERY_S, rate)
    return list(firsts.values())


def _alike(time_s: NDArray[np.float64], *columns: NDArray[np.int8]) -> list[tuple[int, int]]:
    """The index ranges in which no column changes and there is no silence."""
    if not len(time_s):
        return []
    differs = np.diff(time_s) > GAP_S
    for column in columns:
        differs |= np.diff(column) != 0
    return list(pairwise([0, *(np.flatnonzero(differs) + 1).tolist(), len(time_s)]))


def _until(run: VerdictRun, now_s: float) -> VerdictRun:
    """A verdict holds until now, unless the stream has been silent for too long."""
    return run._replace(end_s=now_s) if now_s - run.end_s <= GAP_S else run


def union(runs: Iterable[VerdictRun | Span], within_s: float = 0.0) -> list[Span]:
    """Merge runs, which come in order of their start, that touch or lie `within_s` apart."""
    merged: list[Span] = []
    for run in runs:
        if merged and run.start_s <= merged[-1].end_s + within_s:
            merged[-1] = Span(merged[-1].start_s, max(merged[-1].end_s, run.end_s))
        else:
            merged.append(Span(run.start_s, run.end_s))
    return merged


def overlapping(spans: Sequence[Span], runs: Iterable[VerdictRun]) -> list[list[VerdictRun]]:
    """For each of spans that lie apart and in order, the runs that touch it."""
    found: list[list[VerdictRun]] = [[] for _ in spans]
    for run in runs:
        index = bisect_left(spans, run.start_s, key=lambda span: span.end_s)
        while index < len(spans) and spans[index].start_s <= run.end_s:
            found[index].append(run)
            index += 1
    return found
