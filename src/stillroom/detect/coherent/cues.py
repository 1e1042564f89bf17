"""Ticks to cues: how far each band's shape has moved, at several time scales and in what way.

A person keeps going somewhere new. A fan or a swing goes round one closed curve, a router that
switches keeps coming back to a few shapes, and noise is as far from the last tick as from any.
No cue depends on which way the shape moves, and only one on the unit of the signal.
"""

from functools import partial
from typing import Any

import numpy as np

from stillroom.detect.coherent.ticks import (
    COSINES,
    FRESH,
    MEAN_NOISE,
    NEAREST,
    NOISE,
    PLAIN_SHAPE,
    STEP,
    TICK_NOISE,
    TIME_S,
    TONES_PER_BAND,
    WEIGHTED_SHAPE,
    Doubles,
    Singles,
    Step,
    Ticks,
)
from stillroom.jit import vector_kernel

HISTORY_TICKS = 64
"""About 6 s: a few swings of anything that hangs in a room."""
NOISE_TICKS = 10
PERIOD_TICKS = 8
DIRECTION_TICKS = 24
"""How long the noise, each lag's distance and the steps' directions are averaged."""
SMOOTH_TICKS = 3
PLAIN_TICKS = 2
"""How long each shape is averaged for the slow cues, which find walks that one step hides."""
SMOOTHEST_COSINES = 3
"""Most of a walker's change is in these, and three eighths of the noise."""
FAMILIAR_NOISES = 12.0
"""Shapes this close count as one: a steady transmitter among others keeps returning to its own."""
LONGEST_INTERVAL_S = 5.0
NEGLIGIBLE = 0.003
"""A power this far under the noise counts as none."""

_POWERS = 25
"""The first cues are the logarithms of powers over the noise."""
FROM_THE_LATEST, FROM_THE_OLDER, LEFT_NOISE = 5, 7, 12
"""Among them: the distances to the nearest of those shapes, and the noise left in the tick."""
STRAIGHTNESS, LOG_NOISE, LOG_PACKETS, LOG_INTERVAL, LOG_TONES, LOG_SEEN, FAMILIAR, CUES = range(
    _POWERS, _POWERS + 8
)

_COUNT, _LAST_S, _LEVEL = range(3)


class CueStage:
    def __init__(self, bands: int, tones: int) -> None:
        self._tones = tones
        self._state: tuple[Any, ...] = (
            np.zeros((bands, 3, COSINES, HISTORY_TICKS), np.float32),
            np.zeros((bands, HISTORY_TICKS), np.float32),
            np.zeros((bands, COSINES, COSINES)),
            np.zeros((bands, 3)),
            np.empty(HISTORY_TICKS, np.float32),
            np.empty((COSINES + 1, COSINES)),
        )

    def bind(self, cues: Singles, ticks: Ticks) -> Step:
        """`(tick, band, CUES)`; NaN for a dead band."""
        return partial(_cues, *ticks, cues, self._tones, *self._state)


@vector_kernel
def _remember(history: Singles, shape: Singles, ticks: float, distance: Singles) -> None:
    """Put the average over `ticks` first in `(cosine, age)`, with its distance from each before."""
    distance[:] = 0
    for cosine in range(COSINES):
        past = history[cosine]
        now = np.float32(past[0] + (shape[cosine] - past[0]) / ticks)
        for age in range(HISTORY_TICKS):
            distance[age] += (now - past[age]) ** 2
        for age in range(HISTORY_TICKS - 1, 0, -1):
            past[age] = past[age - 1]
        past[0] = now


@vector_kernel
def _least(values: Singles, first: int, last: int) -> int:
    """Where the least lies; faster than `argmin` on a slice."""
    best, least = first, values[first]
    for index in range(first + 1, last):
        if values[index] < least:
            best, least = index, values[index]
    return best


@vector_kernel
def _share_within(distance: Singles, limit: float) -> float:
    """The root of it, which spreads the small shares."""
    near = 0
    for age in range(HISTORY_TICKS):
        near += distance[age] < limit
    return float(np.sqrt(near / HISTORY_TICKS))


@vector_kernel
def _factor(directions: Doubles, noise: float, root: Doubles) -> None:
    """The Cholesky root of the recent steps' covariance, in units of the noise, plus one."""
    for row in range(COSINES):
        for column in range(row + 1):
            rest = directions[row, column] / noise + (row == column)
            for done in range(column):
                rest -= root[row, done] * root[column, done]
            root[row, column] = (
                np.sqrt(max(rest, 1.0)) if row == column else rest / root[column, column]
            )


@vector_kernel
def _unusual(history: Singles, lag: int, root: Doubles) -> float:
    """The power of the change over `lag` that lies off the directions of the recent steps."""
    power, solved = 0.0, root[COSINES]
    for row in range(COSINES):
        rest = np.float64(history[row, 0] - history[row, lag])
        for done in range(row):
            rest -= root[row, done] * solved[done]
        solved[row] = rest / root[row, row]
        power += solved[row] ** 2
    return power


@vector_kernel
def _quick_powers(shapes: Singles, distance: Singles, periods: Singles, powers: Singles) -> float:
    """Fill in 12 powers of the unsmoothed shape, and return how straight its last two steps ran."""
    for index, lag in enumerate((1, 2, 4, 8, 16)):
        powers[index] = distance[lag - 1]
    # How new it is: the distance to the nearest shape just before, a while before, and ever.
    for index, (first, last) in enumerate(((0, 4), (4, 16), (4, HISTORY_TICKS))):
        powers[5 + index] = distance[_least(distance, first, last)]
    # Whatever repeats has a lag at which it stays close.
    powers[8] = distance[_least(periods, 4, HISTORY_TICKS)]
    for age in range(HISTORY_TICKS):
        periods[age] += (np.sqrt(distance[age]) - periods[age]) * np.float32(1 / PERIOD_TICKS)
    powers[9] = periods[_least(periods, 4, HISTORY_TICKS)] ** 2
    powers[10] = periods[_least(periods, 0, 4)] ** 2
    # A path that grows draws a circle; vibration draws a line.
    step, earlier, overlap = float(distance[0]), 0.0, 0.0
    for cosine in range(COSINES):
        before = shapes[cosine, 1] - shapes[cosine, 2]
        earlier += before * before
        overlap += before * (shapes[cosine, 0] - shapes[cosine, 1])
    powers[11] = max(step * earlier - overlap**2, 0.0) / max(step, earlier, 1e-30)
    return float(overlap / np.sqrt(step * earlier + 1e-30))


@vector_kernel
def _cues(
    tallies: Doubles,
    terms: Singles,
    cues: Singles,
    tones: int,
    histories: Singles,
    periods: Singles,
    directions: Doubles,
    running: Doubles,
    distance: Singles,
    root: Doubles,
) -> None:
    ticks, bands, _ = terms.shape
    for tick in range(ticks):
        for band in range(bands):
            own, out, run = terms[tick, band], cues[tick, band], running[band]
            if own[NOISE] <= 0:
                out[:] = np.nan
                continue
            quick, smooth, plain = histories[band, 0], histories[band, 1], histories[band, 2]
            if not run[_COUNT]:
                run[_LAST_S] = tallies[tick, TIME_S] - 0.1
                for cosine in range(COSINES):
                    quick[cosine] = smooth[cosine] = own[WEIGHTED_SHAPE + cosine]
                    plain[cosine] = own[PLAIN_SHAPE + cosine]
            interval_s, run[_LAST_S] = tallies[tick, TIME_S] - run[_LAST_S], tallies[tick, TIME_S]
            seen = run[_COUNT] = min(run[_COUNT] + 1, HISTORY_TICKS)
            run[_LEVEL] += (np.log10(own[NOISE]) - run[_LEVEL]) / min(seen, NOISE_TICKS)

            _remember(quick, own[WEIGHTED_SHAPE:], 1.0, distance)
            straightness = _quick_powers(quick, distance, periods[band], out)
            out[FAMILIAR] = _share_within(distance, FAMILIAR_NOISES * own[TICK_NOISE])
            out[12], out[13] = own[TICK_NOISE], own[MEAN_NOISE]
            out[14], out[15] = own[STEP], own[NEAREST]

            _remember(smooth, own[WEIGHTED_SHAPE:], min(seen, SMOOTH_TICKS), distance)
            out[16], out[17], out[18] = distance[3], distance[_least(distance, 7, HISTORY_TICKS)], 0
            for cosine in range(SMOOTHEST_COSINES):
                out[18] += (smooth[cosine, 0] - smooth[cosine, 4]) ** 2

            _remember(plain, own[PLAIN_SHAPE:], min(seen, PLAIN_TICKS), distance)
            out[19], out[20] = distance[0], distance[3]
            out[21] = distance[_least(distance, 4, HISTORY_TICKS)]

            # A walker shows beside a fan in the directions that the fan does not take.
            _factor(directions[band], 2 * own[TICK_NOISE] / COSINES, root)
            out[22], out[23] = _unusual(quick, 1, root), _unusual(quick, 3, root)
            out[24] = _unusual(smooth, 4, root)
            share = 1 / min(seen, DIRECTION_TICKS)
            for row in range(COSINES):
                for column in range(row + 1):
                    both = (quick[row, 0] - quick[row, 1]) * (quick[column, 0] - quick[column, 1])
                    directions[band, row, column] += (both - directions[band, row, column]) * share

            scale = np.float32(10 ** -run[_LEVEL])
            for cue in range(_POWERS):
                out[cue] = np.log10(out[cue] * scale + np.float32(NEGLIGIBLE))
            out[STRAIGHTNESS], out[LOG_NOISE] = straightness, run[_LEVEL]
            out[LOG_PACKETS] = np.log10(tallies[tick, FRESH])
            out[LOG_INTERVAL] = np.log10(min(interval_s, LONGEST_INTERVAL_S))
            out[LOG_TONES] = np.log10(tones / TONES_PER_BAND)
            out[LOG_SEEN] = np.log10(seen / HISTORY_TICKS)
