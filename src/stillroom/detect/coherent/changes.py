"""Ticks to changes: how far each link's shape has moved, and whether to anywhere new."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.shapes import Ticks
from stillroom.detect.verdicts import GAP_S
from stillroom.jit import vector_kernel

LAG_S = 0.09
"""In about 0.1 s a walker changes a path by a wavelength; a breathing chest, by a hundredth."""
HISTORY_TICKS = 64
"""Shapes remembered per link: enough to know a receiver's few gain and antenna states again."""


class Changes(NamedTuple):
    """Powers are `(tick, link)`, as squared fractions of the link's mean amplitude."""

    time_s: NDArray[np.float64]
    lag_s: NDArray[np.float64]
    """The time over which the step was taken; NaN while there is too little to compare with."""
    step: NDArray[np.float64]
    """The power of the shape's latest step."""
    area: NDArray[np.float64]
    """The area that the last two steps span. Vibration and two-way switching span none."""
    novelty: NDArray[np.float64]
    """The power of the difference from the nearest remembered shape."""
    noise: NDArray[np.float64]
    """What noise alone would give as `step`; 0 for a dead link."""


class ChangeStage:
    def __init__(self, links: int, cosines: int) -> None:
        self._times_s = np.full(HISTORY_TICKS, -np.inf)
        self._shapes = np.full((links, cosines, HISTORY_TICKS), 1e9, np.float32)
        self._noises = np.zeros((links, HISTORY_TICKS))
        self._newest = np.zeros(1, np.int64)

    def process(self, ticks: Ticks) -> Changes:
        lag_s, powers = _measure(*ticks, self._times_s, self._shapes, self._noises, self._newest)
        return Changes(ticks.time_s, lag_s, powers[0], powers[1], powers[2], powers[3])


@vector_kernel
def _step_back(times_s: NDArray[np.float64], start: int, lag_s: float) -> int:
    """The slot of the latest tick that is `lag_s` before `start`; -1 if a gap comes first."""
    slot = start
    while True:
        earlier = (slot - 1) % HISTORY_TICKS
        if times_s[slot] - times_s[earlier] > GAP_S:
            return -1
        slot = earlier
        if times_s[start] - times_s[slot] >= lag_s:
            return slot


@vector_kernel
def _measure(
    time_s: NDArray[np.float64],
    shape: NDArray[np.float32],
    noise: NDArray[np.float32],
    packets: NDArray[np.int64],
    times_s: NDArray[np.float64],
    shapes: NDArray[np.float32],
    noises: NDArray[np.float64],
    newest: NDArray[np.int64],
) -> tuple[NDArray[Any], NDArray[Any]]:
    ticks, links, cosines = shape.shape
    lag_s = np.full(ticks, np.nan)
    powers = np.zeros((4, ticks, links))
    distance = np.empty(HISTORY_TICKS, np.float32)
    for tick in range(ticks):
        now = newest[0] = (newest[0] + 1) % HISTORY_TICKS
        times_s[now] = time_s[tick]
        # A median of several packets is about 1.4 times as noisy as their mean.
        averaged = packets[tick] / 1.4 if packets[tick] > 2 else float(packets[tick])
        for link in range(links):
            noises[link, now] = noise[tick, link] / averaged
            for cosine in range(cosines):
                shapes[link, cosine, now] = shape[tick, link, cosine]
        before = _step_back(times_s, now, LAG_S)
        first = _step_back(times_s, before, LAG_S) if before >= 0 else -1
        if first < 0:
            continue
        lag_s[tick] = times_s[now] - times_s[before]
        for link in range(links):
            distance[:] = 0
            step = earlier_step = overlap = 0.0
            for cosine in range(cosines):
                here = shapes[link, cosine, now]
                for slot in range(HISTORY_TICKS):
                    distance[slot] += (here - shapes[link, cosine, slot]) ** 2
                latest = here - shapes[link, cosine, before]
                earlier = shapes[link, cosine, before] - shapes[link, cosine, first]
                step += latest * latest
                earlier_step += earlier * earlier
                overlap += latest * earlier
            novelty = distance[now] = distance[before]
            for slot in range(HISTORY_TICKS):
                novelty = min(novelty, distance[slot])
            powers[0, tick, link] = step
            powers[1, tick, link] = np.sqrt(max(step * earlier_step - overlap * overlap, 0.0))
            powers[2, tick, link] = novelty
            if noises[link, now] > 0 and noises[link, before] > 0:
                powers[3, tick, link] = noises[link, now] + noises[link, before]
    return lag_s, powers
