"""Measures the frequency of a ripple from the packets, which ticks are too slow to show."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, concatenate
from stillroom.detect.coherent.ticks import Doubles, Singles, cosine_basis
from stillroom.detect.reasons import Reason

WINDOW_S = 5.0
EVERY_S = 30.0
MOST_BLOCKS = 5000
"""They would pile up if the packets' clock stuck."""
SAMPLE_HZ = 200.0
SAMPLES = 2048
SLOWEST_HZ = 0.3
CLEAR_PEAK = 6.0
"""Over the median of the spectrum. Noise alone reaches about three."""

_RIPPLE = int(Reason.RIPPLE)


class RippleMeter:
    def __init__(self) -> None:
        self._blocks: deque[Capture] = deque(maxlen=MOST_BLOCKS)
        self._measured_s, self._hz = -np.inf, 0.0

    def hear(self, block: Capture) -> None:
        self._blocks.append(block)

    def process(self, time_s: Doubles, reason: NDArray[np.int8]) -> Singles:
        """For each of the ticks in the blocks last heard; 0 unless its reason is a ripple."""
        hz = np.zeros(len(reason), np.float32)
        if _RIPPLE in reason.tobytes():
            for tick in np.flatnonzero(reason == _RIPPLE).tolist():
                if time_s[tick] - self._measured_s >= (EVERY_S if self._hz else WINDOW_S):
                    self._measured_s = now_s = float(time_s[tick])
                    recent = [one.between(now_s - WINDOW_S, now_s) for one in self._blocks]
                    self._hz = ripple_hz(concatenate(recent))
                hz[tick] = self._hz
        too_old_s = time_s.item(-1) - WINDOW_S
        while self._blocks[0].time_s.item(-1) < too_old_s:
            self._blocks.popleft()
        return hz


def ripple_hz(capture: Capture) -> float:
    """The strongest steady tone in a few seconds, or 0 if none stands out.

    On an evenly paced link, a tone above half the packet rate shows as a slower one.
    """
    with np.errstate(all="ignore"):
        amplitude = capture.amplitude
        amplitude[:, ~np.isfinite(amplitude).any(axis=0)] = 0  # a dead tone or link
        amplitude = amplitude.sum(axis=1)
        shape = amplitude / amplitude.mean(axis=1, keepdims=True)
        shape = shape @ cosine_basis(shape.shape[1]).T
    usable = np.isfinite(shape).all(axis=1)
    if not usable.any() or not capture.rate_hz:
        return 0.0
    evenly = np.zeros((SAMPLES, shape.shape[1]))
    slots = np.rint((capture.time_s[usable] - capture.time_s[0]) * SAMPLE_HZ).astype(int)
    evenly[slots % SAMPLES] = shape[usable] - shape[usable].mean(axis=0)
    hz = np.fft.rfftfreq(SAMPLES, 1 / SAMPLE_HZ)
    shown = (hz >= SLOWEST_HZ) & (hz <= max(capture.rate_hz / 2, 1))
    power = (np.abs(np.fft.rfft(evenly, axis=0)[shown]) ** 2).sum(axis=1)
    return float(hz[shown][power.argmax()]) if power.max() > CLEAR_PEAK * np.median(power) else 0.0
