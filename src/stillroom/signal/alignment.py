"""Matching each packet to those before it, which removes the radios' errors and leaves motion."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError
from stillroom.jit import vector_kernel
from stillroom.signal.tones import MAX_SPAN_TONES, usual_step

MEMORY_S = 0.1
"""Packets are matched to the mean of about this long."""

_MAX_SHARE = 0.5
_REFINEMENTS = 2


def align_packets(capture: Capture) -> Capture:
    """Give each link a power of 1, and the phase and timing that best fit its recent past. Causal.

    Unlike a straight line through the phase, this needs no unwrapping, so a fade makes no jump.
    """
    csi, tones = capture.csi.copy(), capture.subcarriers
    if tones[-1] - tones[0] >= MAX_SPAN_TONES:
        raise CaptureError(
            f"aligning needs subcarriers within {MAX_SPAN_TONES} tone numbers; "
            "give their numbers, not their frequencies"
        )
    shares = -np.expm1(-np.diff(capture.time_s, prepend=-np.inf) / MEMORY_S)
    _align(csi, tones - tones[0], usual_step(tones), shares.clip(0.02, _MAX_SHARE))
    return replace(capture, csi=csi)


@vector_kernel
def _align(
    csi: NDArray[np.complex64], tones: NDArray[np.int64], step: int, shares: NDArray[np.float64]
) -> None:
    count = len(tones)
    offsets = tones - tones.mean()
    packet, match = np.empty(count, np.complex128), np.empty(count, np.complex128)
    turns = np.ones(tones[-1] + 1, np.complex128)
    for link in range(csi.shape[1]):
        past = np.zeros(count, np.complex128)
        for row in range(len(csi)):
            power = weight = middle = spread = 0.0
            for k in range(count):
                packet[k] = csi[row, link, k]
                match[k] = packet[k] * past[k].conjugate()
                power += packet[k].real ** 2 + packet[k].imag ** 2
                own = past[k].real ** 2 + past[k].imag ** 2
                weight += own
                middle += own * offsets[k]
                spread += own * offsets[k] ** 2
            if power == 0 or weight == 0:  # a link that reports nothing has not moved
                if power:
                    past[:] = packet * np.sqrt(count / power)
                csi[row, link] = past
                continue
            middle /= weight
            spread = max(spread / weight - middle**2, 1.0)
            neighbours = 0j
            for k in range(1, count):
                if tones[k] - tones[k - 1] == step:
                    neighbours += match[k] * match[k - 1].conjugate()
            slope, total, moment = np.angle(neighbours) / step, 0j, 0j
            for refinement in range(_REFINEMENTS + 1):
                if refinement and total != 0:
                    slope += min(max((moment / total).imag / spread, -(spread**-0.5)), spread**-0.5)
                turn = np.exp(-1j * slope)
                for k in range(1, len(turns)):
                    turns[k] = turns[k - 1] * turn
                total = moment = 0j
                for k in range(count):
                    turned = match[k] * turns[tones[k]]
                    total += turned
                    moment += turned * (offsets[k] - middle)
            scale = np.sqrt(count / power) * np.exp(-1j * np.angle(total))
            # An echo tilts both phase and amplitude; half of that pair would be a mirror image.
            tilt = (moment * scale).real / (spread * weight)
            for k in range(count):
                aligned = packet[k] * turns[tones[k]] * scale
                csi[row, link, k] = aligned - past[k] * tilt * (offsets[k] - middle)
                past[k] += shares[row] * (aligned - past[k])
