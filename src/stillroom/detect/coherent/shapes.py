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
FAR_PACKETS = 16

ROUGHNESS, JITTER, CONTINUITY = -3, -2, -1


class Ticks(NamedTuple):
    """Powers are in squared fractions of the link's mean amplitude, after the tick's median."""

    time_s: NDArray[np.float64]
    packets: NDArray[np.int64]
    terms: NDArray[np.float32]
    """`(tick, link, term)`: the weight of each cosine, and then

    - `ROUGHNESS`: the power that rough noise adds to the shape; 0 for a dead link.
    - `JITTER`: the power of the shape's change from one packet to the next.
    - `CONTINUITY`, from -1 to 1: how much nearer a packet is to the last than to one far before.
    """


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
        self._recent = np.zeros((FAR_PACKETS, self.links, self.cosines), np.float32)
        self._pending = np.zeros((self.links, self.cosines + 3, PACKETS_PER_TICK), np.float32)
        self._progress = np.array([-np.inf, 0.0, 0.0])

    def process(self, block: Capture) -> Ticks:
        amplitude = np.ascontiguousarray(block.amplitude, np.float32)
        terms = _project(amplitude, self._basis, self._stride, self._previous)
        time_s = np.ascontiguousarray(block.time_s, np.float64)
        tick_s, packets, terms = _take_medians(
            time_s, terms, self._recent, self._pending, self._progress
        )
        return Ticks(tick_s, packets, terms)


@vector_kernel
def _project(
    amplitude: NDArray[np.float32],
    basis: NDArray[np.float32],
    stride: int,
    previous: NDArray[np.float32],
) -> NDArray[np.float32]:
    """`(packet, link, term)`: the shape, then its noise, which is 0 if the link is unchanged."""
    packets, links, tones = amplitude.shape
    cosines = len(basis)
    terms = np.empty((packets, links, cosines + 3), np.float32)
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
            terms[packet, link, ROUGHNESS] = roughness * noise_scale
    return terms


@kernel
def _compare(
    terms: NDArray[np.float32], packet: int, recent: NDArray[np.float32], seen: int
) -> None:
    """Fill in a packet's jitter and continuity, and remember its shape."""
    slot, last = seen % FAR_PACKETS, (seen - 1) % FAR_PACKETS
    far = slot if seen >= FAR_PACKETS else 0
    for link in range(recent.shape[1]):
        near_power = far_power = np.float32(0)
        for cosine in range(recent.shape[2]):
            here = terms[packet, link, cosine]
            near_power += (here - recent[last, link, cosine]) ** 2
            far_power += (here - recent[far, link, cosine]) ** 2
            recent[slot, link, cosine] = here
        terms[packet, link, JITTER] = near_power if seen else 0
        terms[packet, link, CONTINUITY] = (far_power - near_power) / (
            far_power + near_power + 1e-30
        )


@kernel
def _median(pending: NDArray[np.float32], link: int, term: int, count: int) -> float:
    for done in range(1, count):  # A sorting network: no branch to mispredict.
        for at in range(done, 0, -1):
            low, high = pending[link, term, at - 1], pending[link, term, at]
            pending[link, term, at - 1], pending[link, term, at] = min(low, high), max(low, high)
    return float(pending[link, term, (count - 1) // 2] + pending[link, term, count // 2]) / 2


@kernel
def _take_medians(
    time_s: NDArray[np.float64],
    terms: NDArray[np.float32],
    recent: NDArray[np.float32],
    pending: NDArray[np.float32],
    progress: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float32]]:
    """Close a tick at the first packet that comes `TICK_S` after the last tick."""
    packets, links, width = terms.shape
    tick_s, counts, medians = np.empty(packets), np.empty(packets, np.int64), np.empty_like(terms)
    last_tick_s, held, seen = progress[0], int(progress[1]), int(progress[2])
    ticks = 0
    for packet in range(packets):
        fresh = False
        for link in range(links):
            fresh |= terms[packet, link, ROUGHNESS] > 0
        if not fresh:  # A blank or repeated frame is no evidence of a quiet room.
            continue
        _compare(terms, packet, recent, seen)
        slot = held % PACKETS_PER_TICK
        for link in range(links):
            for term in range(width):
                pending[link, term, slot] = terms[packet, link, term]
        held, seen = held + 1, seen + 1
        if time_s[packet] - last_tick_s < TICK_S:
            continue
        count = counts[ticks] = min(held, PACKETS_PER_TICK)
        averaged = count / 1.4 if count > 2 else count  # A median is noisier than a mean.
        for link in range(links):
            for term in range(width):
                medians[ticks, link, term] = _median(pending, link, term, count)
            medians[ticks, link, ROUGHNESS] /= averaged
            medians[ticks, link, JITTER] /= averaged
        tick_s[ticks] = last_tick_s = time_s[packet]
        ticks, held = ticks + 1, 0
    progress[0], progress[1], progress[2] = last_tick_s, held, seen
    return tick_s[:ticks], counts[:ticks], medians[:ticks]
