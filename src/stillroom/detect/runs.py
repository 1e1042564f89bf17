"""Verdicts as runs of one state and reason, so that memory grows with changes and not with time."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import GAP_S, Span, State, Verdicts


class VerdictRun(NamedTuple):
    start_s: float
    end_s: float
    state: State
    reason: Reason
    ripple_hz: float

    def explain(self) -> str:
        return self.reason.explain(self.ripple_hz)


class RunLog:
    """The runs of one stream."""

    def __init__(self) -> None:
        self._closed: list[VerdictRun] = []
        self._open: VerdictRun | None = None

    def add(self, verdicts: Verdicts) -> None:
        time_s, state, reason = verdicts.time_s, verdicts.state, verdicts.reason
        if not len(time_s):
            return
        differs = (np.diff(time_s) > GAP_S) | (np.diff(state) != 0) | (np.diff(reason) != 0)
        firsts = [0, *(np.flatnonzero(differs) + 1).tolist()]
        for first, after in zip(firsts, [*firsts[1:], len(time_s)], strict=True):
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
