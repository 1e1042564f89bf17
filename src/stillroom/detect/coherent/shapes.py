"""Packets to ticks: the smooth shape of each link's spectrum, and the noise on it.

A body adds a path that is a few metres longer than the others, so it bends the spectrum smoothly.
Noise is rough from tone to tone. The first few cosines across the band therefore hold the motion,
and the roughness tells how much noise came with it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError
from stillroom.jit import kernel, vector_kernel

TICK_S = 0.045
"""Just under 50 ms, so that jitter on a 20 packets/s link does not merge its packets."""
PACKETS_PER_TICK = 9
"""A tick's median takes its latest packets only: beyond this, slow drift outweighs the noise."""
TONES_PER_COSINE = 11
"""Five cosines across 20 MHz reach echoes of about 140 ns, or 40 m of extra path."""
MIN_TONES = 6
MIN_COSINES = 4
MAX_COSINES = 24


class Ticks(NamedTuple):
    time_s: NDArray[np.float64]
    shape: NDArray[np.float32]
    """`(tick, link, cosine)`, as fractions of the link's mean amplitude."""
    noise: NDArray[np.float32]
    """`(tick, link)`: the power that noise adds to the shape; 0 for a dead link."""


class ShapeStage:
    """Keeps what must carry over from one block of a stream to the next."""

    def __init__(self, first: Capture) -> None:
        _, self.links, tones = first.csi.shape
        if tones < MIN_TONES:
            raise CaptureError(f"detection needs at least {MIN_TONES} subcarriers, not {tones}")
        span = int(np.ptp(first.subcarriers))
        wanted = min(max(round(span / TONES_PER_COSINE), MIN_COSINES), MAX_COSINES)
        self.cosines = min(wanted, tones // 2)
        angles = np.outer(np.arange(1, self.cosines + 1), np.arange(tones) + 0.5) * np.pi / tones
        self._basis = (np.cos(angles) * np.sqrt(2) / tones).astype(np.float32)
        # Some receivers smooth over neighbouring tones, which would hide their noise.
        self._stride = 2 if tones > 40 else 1
        self._previous = np.zeros((self.links, tones), np.float32)
        self._pending = np.zeros((self.links, self.cosines + 1, PACKETS_PER_TICK), np.float32)
        self._progress = np.array([-np.inf, 0.0])

    def process(self, block: Capture) -> Ticks:
        amplitude = np.ascontiguousarray(block.amplitude, np.float32)
        terms = _project(amplitude, self._basis, self._stride, self._previous)
        time_s = np.ascontiguousarray(block.time_s, np.float64)
        return Ticks(*_take_medians(time_s, terms, self._pending, self._progress))


@vector_kernel
def _project(
    amplitude: NDArray[np.float32],
    basis: NDArray[np.float32],
    stride: int,
    previous: NDArray[np.float32],
) -> NDArray[np.float32]:
    """`(packet, link, cosine + 1)`: the shape, then its noise; 0 noise if the link is unchanged."""
    packets, links, tones = amplitude.shape
    cosines = len(basis)
    terms = np.empty((packets, links, cosines + 1), np.float32)
    step = np.empty(tones, np.float32)
    left, middle, right = step[: -2 * stride], step[stride:-stride], step[2 * stride :]
    # A second difference has six times the variance of its terms, a step twice a packet's.
    noise_scale = cosines / (12.0 * len(middle) * tones)
    for packet in range(packets):
        for link in range(links):
            total = np.float32(0)
            for tone in range(tones):
                total += amplitude[packet, link, tone]
            roughness = np.float32(0)
            if 0 < total < np.inf:
                scale = np.float32(tones) / total
                for tone in range(tones):
                    level = amplitude[packet, link, tone] * scale
                    step[tone] = level - previous[link, tone]
                    previous[link, tone] = level
                for tone in range(len(middle)):
                    bend = left[tone] - middle[tone] - middle[tone] + right[tone]
                    roughness += bend * bend
            for cosine in range(cosines):
                weight = np.float32(0)
                for tone in range(tones):
                    weight += basis[cosine, tone] * previous[link, tone]
                terms[packet, link, cosine] = weight
            terms[packet, link, cosines] = roughness * noise_scale
    return terms


@kernel
def _take_medians(
    time_s: NDArray[np.float64],
    terms: NDArray[np.float32],
    pending: NDArray[np.float32],
    progress: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float32], NDArray[np.float32]]:
    """Close a tick at the first packet that comes `TICK_S` after the last tick."""
    packets, links, width = terms.shape
    tick_s = np.empty(packets)
    shape = np.empty((packets, links, width - 1), np.float32)
    noise = np.empty((packets, links), np.float32)
    last_tick_s, held = progress[0], int(progress[1])
    ticks = 0
    for packet in range(packets):
        fresh = False
        for link in range(links):
            fresh |= terms[packet, link, width - 1] > 0
        if not fresh:  # A blank or repeated frame is no evidence of a quiet room.
            continue
        slot = held % PACKETS_PER_TICK
        for link in range(links):
            for term in range(width):
                pending[link, term, slot] = terms[packet, link, term]
        held += 1
        if time_s[packet] - last_tick_s < TICK_S:
            continue
        count = min(held, PACKETS_PER_TICK)
        averaged = count / 1.4 if count > 2 else count  # A median is noisier than a mean.
        for link in range(links):
            for term in range(width):
                for done in range(1, count):  # A sorting network: no branch to mispredict.
                    for at in range(done, 0, -1):
                        low, high = pending[link, term, at - 1], pending[link, term, at]
                        pending[link, term, at - 1] = min(low, high)
                        pending[link, term, at] = max(low, high)
                median = (
                    pending[link, term, (count - 1) // 2] + pending[link, term, count // 2]
                ) / 2
                if term < width - 1:
                    shape[ticks, link, term] = median
                else:
                    noise[ticks, link] = median / averaged
        tick_s[ticks] = last_tick_s = time_s[packet]
        ticks += 1
        held = 0
    progress[0], progress[1] = last_tick_s, held
    return tick_s[:ticks], shape[:ticks], noise[:ticks]
