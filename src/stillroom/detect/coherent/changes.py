"""Ticks to changes: how far each link's shape has moved, and whether as a body would move it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.detect.coherent.flutter import STATE_SIZE, follow_flutter
from stillroom.detect.coherent.shapes import ROUGHNESS, ShapeStage
from stillroom.jit import vector_kernel

HISTORY_TICKS = 64
"""Shapes remembered per link: enough to know a receiver's few gain and antenna states again."""
NEVER_SEEN = 1e6

STEP, NOVELTY, TURN, NOISE, FLUTTER = range(5)


class Changes(NamedTuple):
    time_s: NDArray[np.float64]
    powers: NDArray[np.float64]
    """`(tick, link, 5)`, in squared fractions of the link's mean amplitude:

    - `STEP`: the change since the last tick.
    - `NOVELTY`: the difference from the nearest remembered shape. A receiver that switches between
      states keeps coming back to them; a body does not.
    - `TURN`: the part of the last two steps that is off their common line. A path that grows by a
      good part of a wavelength draws a circle; vibration and interference draw a line.
    - `NOISE`: what noise alone would give as `STEP`; 0 for a dead link.
    - `FLUTTER`: likewise for the link's flutter.
    """
    noise_novelty: float
    """`NOVELTY` over `NOISE` for pure noise, which is less likely to repeat in more dimensions."""


class ChangeStage:
    """Takes a stream's packets, and sizes itself by the first block."""

    def __init__(self) -> None:
        self._shapes: ShapeStage | None = None
        self._ticks_seen = 0

    def process(self, block: Capture) -> Changes:
        if self._shapes is None:
            self._shapes = shapes = ShapeStage(block)
            size = (shapes.links, shapes.cosines, HISTORY_TICKS)
            self._history = np.full(size, NEVER_SEEN, np.float32)
            self._last_noise = np.zeros(shapes.links)
            self._flutter_state = np.zeros((shapes.links, STATE_SIZE))
        ticks = self._shapes.process(block)
        flutter = follow_flutter(*ticks, self._flutter_state)
        powers = _measure(ticks.terms, flutter, self._ticks_seen, self._history, self._last_noise)
        self._ticks_seen += len(powers)
        cosines = self._shapes.cosines
        return Changes(ticks.time_s, powers, cosines / (cosines + 20))  # Fits 4 to 24 cosines.


@vector_kernel
def _measure(
    terms: NDArray[np.float32],
    flutter: NDArray[np.float64],
    ticks_seen: int,
    history: NDArray[np.float32],
    last_noise: NDArray[np.float64],
) -> NDArray[np.float64]:
    ticks, (links, cosines, _) = len(terms), history.shape
    noise = terms[:, :, ROUGHNESS]
    powers = np.empty((ticks, links, 5))
    distance = np.empty(HISTORY_TICKS, np.float32)
    for tick in range(ticks):
        now = (ticks_seen + tick) % HISTORY_TICKS
        last, before_last = (now - 1) % HISTORY_TICKS, (now - 2) % HISTORY_TICKS
        for link in range(links):
            distance[:] = 0
            step = earlier_step = overlap = 0.0
            for cosine in range(cosines):
                here = terms[tick, link, cosine]
                for slot in range(HISTORY_TICKS):
                    difference = here - history[link, cosine, slot]
                    distance[slot] += difference * difference
                latest = np.float64(here - history[link, cosine, last])
                earlier = np.float64(
                    history[link, cosine, last] - history[link, cosine, before_last]
                )
                step += latest * latest
                earlier_step += earlier * earlier
                overlap += latest * earlier
                history[link, cosine, now] = here
            novelty = distance[0]
            for slot in range(HISTORY_TICKS):
                novelty = min(novelty, distance[slot])
            area_squared = max(step * earlier_step - overlap * overlap, 0.0)
            alive = noise[tick, link] > 0 and last_noise[link] > 0
            powers[tick, link, STEP] = step
            powers[tick, link, NOVELTY] = novelty
            powers[tick, link, TURN] = area_squared / max(step, earlier_step, 1e-30)
            powers[tick, link, NOISE] = noise[tick, link] + last_noise[link] if alive else 0.0
            powers[tick, link, FLUTTER] = flutter[tick, link]
            last_noise[link] = noise[tick, link]
    return powers
