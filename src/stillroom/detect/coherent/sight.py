"""The one rule for whether a link could see a walker now, and if not, why."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S, LEAST_RATE_HZ
from stillroom.detect.coherent.ticks import (
    COPIED,
    FRESH,
    INVALID,
    LOOPED,
    NOISE,
    TICK_NOISE,
    TIME_S,
    Doubles,
    Singles,
    Step,
    Ticks,
)
from stillroom.detect.reasons import Reason
from stillroom.jit import kernel

WARM_UP_TICKS = 3
LONGEST_LOOK_S = 0.75
"""A tick vouches for no more time than this, however long the wait for it was."""
LEAST_COVERAGE = 0.4
BURSTY_COVERAGE = 0.75
COVERAGE_S = 8.0
"""Under the first share of about this much time vouched for, a walk could slip between packets.
Under the second, the link is said to come in bursts."""
BLIND_RATE_HZ = 0.8 * LEAST_RATE_HZ
"""Leaves the slowest link room to lose a packet, and to recover."""
LONE_S = 1.5
"""Two waits this long in a row blind a link at once."""
MOST_NOISE_DB = -33.0
"""In the best band's ticks. Above it, the fainter walks in real rooms are no longer seen."""
NOISE_S = 1.5
RECOVERY = 1.2
"""A blind link must do this much better than the limit, so that it does not flicker."""

_COUNT, _LAST_S, _COVERED_S, _ELAPSED_S, _NOISE_DB, _CAUSE, _LONE_TICKS = range(7)


class SightStage:
    def __init__(self) -> None:
        self._running = np.zeros(7)
        self._lately = np.zeros(LOOPED + 1)

    def bind(self, causes: NDArray[np.int8], ticks: Ticks) -> Step:
        """For each tick, a cause of blindness, `Reason.BURSTS` or `Reason.NONE`."""
        return partial(_look, *ticks, causes, self._running, self._lately)


@kernel
def _want_of_packets(counts: Doubles) -> int:
    old = counts[COPIED] + counts[LOOPED]
    if counts[FRESH] >= max(old, counts[INVALID]):
        return Reason.TOO_FEW_PACKETS.value
    return Reason.INVALID_VALUES.value if counts[INVALID] > old else Reason.OLD_FRAMES.value


@kernel
def _look(
    tallies: Doubles, terms: Singles, causes: NDArray[np.int8], run: Doubles, lately: Doubles
) -> None:
    for tick in range(len(tallies)):
        noise = np.inf
        for band in range(terms.shape[1]):
            if terms[tick, band, NOISE] > 0:
                noise = min(noise, terms[tick, band, TICK_NOISE])
        if noise == np.inf:
            first = tallies[tick, FRESH] > 0
            causes[tick] = Reason.STARTING.value if first else _want_of_packets(tallies[tick])
            continue
        now_s = tallies[tick, TIME_S]
        interval_s = min(now_s - run[_LAST_S], GAP_S) if run[_COUNT] else 0.0
        run[_COUNT], run[_LAST_S] = run[_COUNT] + 1, now_s
        run[_LONE_TICKS] = run[_LONE_TICKS] + 1 if interval_s > LONE_S else 0
        kept = np.exp(-interval_s / COVERAGE_S)
        run[_COVERED_S] = kept * run[_COVERED_S] + min(interval_s, LONGEST_LOOK_S)
        run[_ELAPSED_S] = kept * run[_ELAPSED_S] + interval_s
        for kind in range(FRESH, LOOPED + 1):
            lately[kind] = kept * lately[kind] + tallies[tick, kind]
        share = max(min(interval_s, LONGEST_LOOK_S) / NOISE_S, 1 / run[_COUNT])
        run[_NOISE_DB] += (10 * np.log10(noise) - run[_NOISE_DB]) * share

        coverage = run[_COVERED_S] / run[_ELAPSED_S]
        margin = (
            1.0
            if run[_CAUSE] in (Reason.NONE.value, Reason.STARTING.value, Reason.BURSTS.value)
            else RECOVERY
        )
        is_slow = lately[FRESH] < BLIND_RATE_HZ * margin * run[_ELAPSED_S]
        if run[_COUNT] < WARM_UP_TICKS:
            cause = Reason.STARTING.value
        elif lately[LOOPED] * margin > lately[FRESH]:
            cause = Reason.OLD_FRAMES.value
        elif coverage < LEAST_COVERAGE * margin or is_slow or run[_LONE_TICKS] > 1:
            cause = _want_of_packets(lately)
        elif run[_NOISE_DB] + 10 * np.log10(margin) > MOST_NOISE_DB:
            cause = Reason.NOISE.value
        else:
            cause = Reason.BURSTS.value if coverage < BURSTY_COVERAGE else Reason.NONE.value
        causes[tick] = run[_CAUSE] = cause
