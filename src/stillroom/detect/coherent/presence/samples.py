"""Ticks to the slow, even samples in which a breath or a fidget shows."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.network import SWITCHING
from stillroom.detect.coherent.ticks import (
    COSINES,
    NOISE,
    PLAIN_SHAPE,
    TIME_S,
    Doubles,
    Singles,
)
from stillroom.detect.verdicts import Presence, State
from stillroom.jit import vector_kernel

SAMPLE_S = 0.25
WINDOW_SAMPLES = 120
"""Three of the slowest breaths, and no longer than a room may take to clear."""
LOOK_SAMPLES = 16
"""The window is looked at whenever it has this many new samples."""
LOOK_S = LOOK_SAMPLES * SAMPLE_S
HOLD_S = 24.0
"""After a walk or a fidget. With a look's delay and an event's own hold it makes half a minute."""
LATELY_SAMPLES = 64
MOST_HOLES = 0.2
"""Of those. Between bursts an empty room drifts as far as a fidget would move it."""
LONGEST_WAIT_S = 1.0
"""A longer wait for a tick is a hole in the window."""
SWITCHING_FADE = 0.05
"""Per tick, in log odds."""
JUMP = 25.0
"""A step with this many times the power of those beside it is the radio's, not a body's."""
SURGE, SURGE_TICKS = 10.0, 3
"""Noise of this many times the typical power, in so many ticks in a row, flattens the shape."""
TYPICAL_GROWTH = 1.05
"""Per tick. The typical step and noise follow their medians."""

HOLE, WALKED, REPEATED, MEASURED = range(4)
"""What a sample is worth. One in which no tick fell repeats the last, as do those of a walk."""
FINDING = slice(3)
_PRESENCE, _UNTIL_S, _PER_MIN, LOOKED_S, CONFIRMED_S, SWITCHING_ODDS, BEGUN_S, SURGED_S = range(8)
_NEXT_S, _LAST_S, _SUMMED, _ADDED, _EARLIER, _OLDER, _NEWER = range(8, 15)
_TYPICAL_STEP, _TYPICAL_NOISE, _SURGING, _RUNNING = range(15, 19)
SHAPE = 0
_OLDER_STEP, _NEWER_STEP, _LEVEL, _SUM, _ROWS = range(1, 6)


class Samples:
    """The latest half minute of one stream, oldest first, with the radio's jumps taken out."""

    def __init__(self, bands: int) -> None:
        self.window = np.zeros((bands, COSINES, WINDOW_SAMPLES), np.float32)
        self.worth = np.zeros(WINDOW_SAMPLES, np.int8)
        self.shapes = np.zeros((_ROWS, bands, COSINES), np.float32)
        """Row `SHAPE` is the latest as it came, jumps and all."""
        self.running = np.zeros(_RUNNING)
        self.running[[_UNTIL_S, CONFIRMED_S, SURGED_S, _NEXT_S, _LAST_S]] = -np.inf
        self.take_in = partial(_take_in, self.window, self.worth, self.shapes, self.running)

    def count(self) -> tuple[int, float, bool]:
        """How many are measured; the share of the latest that are still; whether few are holes."""
        worth = self.worth.tobytes()
        holes, walked = (worth.count(kind, -LATELY_SAMPLES) for kind in (HOLE, WALKED))
        still_share = 1 - (holes + walked) / LATELY_SAMPLES
        return worth.count(MEASURED), still_share, holes < MOST_HOLES * LATELY_SAMPLES


@vector_kernel
def _nudged(typical: float, value: float) -> float:
    if not typical:
        return value
    return typical * TYPICAL_GROWTH if value > typical else typical / TYPICAL_GROWTH


@vector_kernel
def _follow_noise(terms: Singles, now_s: float, run: Doubles) -> None:
    """It goes by the best band."""
    noise = np.inf
    for band in range(len(terms)):
        if terms[band, NOISE] > 0:
            noise = min(noise, terms[band, NOISE])
    if noise < np.inf:
        run[_TYPICAL_NOISE] = _nudged(run[_TYPICAL_NOISE], noise)
        run[_SURGING] = run[_SURGING] + 1 if noise > SURGE * run[_TYPICAL_NOISE] else 0
    if run[_SURGING] >= SURGE_TICKS:
        run[SURGED_S] = now_s


@vector_kernel
def _take_step(terms: Singles, is_followed: bool, shapes: Singles, run: Doubles) -> None:
    """Follow the shape two ticks late: a jump falls in two steps at most, and they stand alone."""
    power = 0.0
    for band in range(len(terms)):
        for cosine in range(COSINES if terms[band, NOISE] > 0 else 0):
            power += (terms[band, PLAIN_SHAPE + cosine] - shapes[SHAPE, band, cosine]) ** 2
    power *= is_followed
    if max(run[_OLDER], run[_NEWER]) > JUMP * max(run[_EARLIER], power, run[_TYPICAL_STEP]):
        shapes[_OLDER_STEP] = shapes[_NEWER_STEP] = run[_OLDER] = run[_NEWER] = 0
    for band in range(len(terms)):
        for cosine in range(COSINES):
            shapes[_LEVEL, band, cosine] += shapes[_OLDER_STEP, band, cosine]
            shapes[_SUM, band, cosine] += shapes[_LEVEL, band, cosine]
            last = shapes[SHAPE, band, cosine]
            now = terms[band, PLAIN_SHAPE + cosine] if terms[band, NOISE] > 0 else last
            shapes[_OLDER_STEP, band, cosine] = shapes[_NEWER_STEP, band, cosine]
            shapes[_NEWER_STEP, band, cosine] = (now - last) * is_followed
            shapes[SHAPE, band, cosine] = now
    run[_SUMMED] += 1
    run[_EARLIER], run[_OLDER], run[_NEWER] = run[_OLDER], run[_NEWER], power
    if is_followed:
        run[_TYPICAL_STEP] = _nudged(run[_TYPICAL_STEP], power)


@vector_kernel
def _add_sample(
    kind: int, window: Singles, worth: NDArray[np.int8], shapes: Singles, run: Doubles
) -> None:
    if not run[_ADDED]:  # Making room once for each look is cheaper than once for each sample.
        for age in range(WINDOW_SAMPLES - LOOK_SAMPLES):
            worth[age] = worth[age + LOOK_SAMPLES]
        for band in range(len(window)):
            for cosine in range(COSINES):
                for age in range(WINDOW_SAMPLES - LOOK_SAMPLES):
                    window[band, cosine, age] = window[band, cosine, age + LOOK_SAMPLES]
    place = WINDOW_SAMPLES - LOOK_SAMPLES + int(run[_ADDED])
    for band in range(len(window)):
        for cosine in range(COSINES):
            mean = shapes[_SUM, band, cosine] / max(run[_SUMMED], 1)
            window[band, cosine, place] = mean if run[_SUMMED] else window[band, cosine, place - 1]
            shapes[_SUM, band, cosine] = 0
    worth[place] = MEASURED if run[_SUMMED] else kind
    if worth[place] != HOLE and run[CONFIRMED_S] == run[_LAST_S]:
        worth[place] = WALKED
    run[_SUMMED], run[_ADDED] = 0, (run[_ADDED] + 1) % LOOK_SAMPLES


@vector_kernel
def _presence(now_s: float, state: int, run: Doubles) -> int:
    """The last look's finding, unless a person or blindness has come since."""
    if state == State.CONFIRMED.value:
        return Presence.STIRRING.value
    found = Presence.UNKNOWN.value if state == State.NO_DATA.value else int(run[_PRESENCE])
    is_held = now_s < max(run[_UNTIL_S], run[CONFIRMED_S] + HOLD_S)
    return max(found, Presence.HELD.value) if is_held else found


@vector_kernel
def _take_in(
    window: Singles,
    worth: NDArray[np.int8],
    shapes: Singles,
    run: Doubles,
    tallies: Doubles,
    terms: Singles,
    opinions: Singles,
    state: NDArray[np.int8],
    presence: NDArray[np.int8],
    breaths_per_min: Singles,
    first: int,
) -> int:
    """Take in the ticks from `first`, and stop before one at which a look is due."""
    for tick in range(first, len(state)):
        now_s, was_due = tallies[tick, TIME_S], False
        interval_s = now_s - run[_LAST_S]
        if now_s - run[_NEXT_S] > WINDOW_SAMPLES * SAMPLE_S:
            worth[:], run[BEGUN_S], run[_NEXT_S] = HOLE, now_s, now_s + SAMPLE_S
            run[_PRESENCE] = run[_PER_MIN] = 0
        while run[_NEXT_S] <= now_s and not was_due:
            kind = REPEATED if interval_s <= LONGEST_WAIT_S else HOLE
            _add_sample(kind, window, worth, shapes, run)
            run[LOOKED_S], was_due = run[_NEXT_S], not run[_ADDED]
            run[_NEXT_S] += SAMPLE_S
        if was_due:
            return tick
        if state[tick] != State.NO_DATA.value:
            is_still = state[tick] != State.CONFIRMED.value
            if is_still:
                _follow_noise(terms[tick], now_s, run)
            _take_step(terms[tick], is_still and interval_s <= LONGEST_WAIT_S, shapes, run)
            run[_LAST_S], run[CONFIRMED_S] = now_s, run[CONFIRMED_S] if is_still else now_s
            faded = run[SWITCHING_ODDS] - SWITCHING_FADE
            run[SWITCHING_ODDS] = max(faded, opinions[tick, SWITCHING])
        presence[tick] = _presence(now_s, state[tick], run)
        breaths_per_min[tick] = run[_PER_MIN] * (presence[tick] == Presence.BREATHING.value)
    return len(state)
