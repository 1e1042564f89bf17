"""Phase across the tones of a packet: their spacing, its slope, and the steps in wide channels."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.signal.windows import spread_evenly

WIDE_SPACING_HZ = 312_500.0
"""Up to 802.11ac."""
NARROW_SPACING_HZ = 78_125.0
"""From 802.11ax."""
MAX_SPAN_TONES = 4096
"""From the first tone number to the last: 320 MHz at the narrow spacing."""
QUARTER_TURNS = np.array([1, -1j, -1, 1j], np.complex64)
"""Clockwise."""

# FeitCSI's own tools take the card's values real part first, and so do we. Read that way, echoes
# come before the direct path.
_MIRRORED_FORMATS = ("feitcsi",)
_TONES_PER_20_MHZ = 64
_PACKETS_TO_JUDGE = 50


def phasor(radians: NDArray[Any]) -> NDArray[np.complex64]:
    """exp(j radians); several times faster than numpy's complex exponential."""
    radians = radians.astype(np.float32, copy=False)
    result = np.empty(radians.shape, np.complex64)
    result.real, result.imag = np.cos(radians), np.sin(radians)
    return result


def unmirrored(csi: NDArray[Any], stream: Stream) -> NDArray[Any]:
    """With a phase that falls as a path grows longer."""
    return csi.conj() if stream.format in _MIRRORED_FORMATS and not stream.simulated else csi


def known_spacing_hz(capture: Capture) -> float | None:
    """From one tone number to the next; None where the capture does not show it."""
    tones, width_mhz = capture.subcarriers, capture.stream.bandwidth_mhz
    span = int(tones[-1] - tones[0])
    if tones[0] == 0 and span == len(tones) - 1:  # numbered by position, for want of better
        return None
    if width_mhz:
        return WIDE_SPACING_HZ if span * WIDE_SPACING_HZ <= width_mhz * 1e6 else NARROW_SPACING_HZ
    return WIDE_SPACING_HZ if span <= 2 * _TONES_PER_20_MHZ else None


def usual_step(tones: NDArray[Any]) -> int:
    """Between neighbours: 1, but 2 or 4 on an Intel 5300."""
    steps, counts = np.unique(np.diff(tones), return_counts=True)
    return int(steps[counts.argmax()]) if len(steps) else 1


def phase_slope(csi: NDArray[Any], tones: NDArray[Any]) -> NDArray[np.float32]:
    """`(time, link, 1)` radians per tone number: the paths' mean delay. It needs no unwrapping."""
    step = usual_step(tones)
    neighbours = (np.diff(tones) == step).astype(np.complex64)
    turns = (csi[..., 1:] * csi[..., :-1].conj()).reshape(csi[..., 0].size, -1) @ neighbours
    return np.asarray(np.angle(turns) / step, np.float32).reshape(*csi.shape[:-1], 1)


def without_slope(csi: NDArray[Any], tones: NDArray[Any]) -> NDArray[np.complex64]:
    centred = (tones - tones.mean()).astype(np.float32)
    return np.asarray(csi * phasor(-phase_slope(csi, tones) * centred))


def block_turns(capture: Capture) -> NDArray[np.complex64]:
    """`(tone,)` factors that undo the quarter turns between a wide channel's 20 MHz blocks.

    802.11n and ac senders add them, and only some receivers take them out, so they are measured.
    """
    tones, size = capture.subcarriers, _TONES_PER_20_MHZ
    turns = np.ones(len(tones), np.complex64)
    if tones[-1] - tones[0] <= size or known_spacing_hz(capture) != WIDE_SPACING_HZ:
        return turns
    sample = np.nan_to_num(capture.csi[spread_evenly(len(capture), _PACKETS_TO_JUDGE)])
    sample = sample.reshape(-1, len(tones)) / (np.abs(sample).max() or 1)
    blocks = tones // size
    for below, above in pairwise(np.unique(blocks)):
        halves = np.zeros((2, len(sample), 4 * size), np.complex64)
        for half, block in zip(halves, (below, above), strict=True):
            places = (tones[blocks == block] - size * below) % (4 * size)
            half[:, places] = sample[:, blocks == block]
        lower, upper = np.fft.ifft(halves)
        # With the right turn the two blocks agree on their paths, whose peaks are then sharpest.
        sharpness = [(np.abs(lower + turn * upper) ** 4).sum() for turn in QUARTER_TURNS]
        turns[blocks >= above] *= QUARTER_TURNS[np.argmax(sharpness)]
    return turns
