"""Randomness that is looked up by time, so that it does not depend on how blocks are cut."""

import numpy as np
from numpy.typing import NDArray

from stillroom.simulate.body import ease


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


class RandomSequence:
    """An endless row of numbers, uniform from 0 to 1, that can be read anywhere."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._bits = np.random.PCG64(rng.integers(2**63))
        self._start = self._bits.state

    def at(self, index: NDArray[np.int64]) -> NDArray[np.float64]:
        first = int(index.min())
        self._bits.state = self._start
        self._bits.advance(first)
        return np.random.Generator(self._bits).random(int(index.max()) - first + 1)[index - first]

    def smooth(self, position: NDArray[np.float64]) -> NDArray[np.float64]:
        """A curve that eases from each number to the next."""
        index = position.astype(np.int64)
        before, after = self.at(np.stack([index, index + 1]))
        return np.asarray(before + (after - before) * ease(position - index))


class Spells:
    """Stretches of 30 s to 3 minutes, about 15 minutes apart. The first comes early in a scene."""

    def __init__(self, rng: np.random.Generator, seconds: float) -> None:
        self.spans: list[tuple[float, float]] = []
        start_s = rng.uniform(0.15, 0.3) * min(seconds, 600)
        while start_s < seconds:
            end_s = start_s + rng.uniform(30, 180)
            self.spans.append((start_s, end_s))
            start_s = end_s + rng.exponential(900)
        self._edges_s = np.ravel(self.spans)

    def numbers(self, time_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """Which spell each time is in, from 1; 0 outside them."""
        edges = np.searchsorted(self._edges_s, time_s)
        return np.asarray(edges % 2 * (edges + 1) // 2)

    def during(self, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self.numbers(time_s) > 0
