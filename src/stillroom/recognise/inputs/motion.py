"""How much is moving: what finds actions in a stream, and bounds how fast a position can change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.jit import vector_kernel
from stillroom.recognise.inputs.frames import TINY, Frames, overlapping, without_spikes
from stillroom.recognise.inputs.shared_work import shared
from stillroom.signal.stored import Floats, Integers, Stored

STEP_S = 0.5
"""How often a stream is looked at."""

_SAMPLE_S = 0.1
_SAMPLES_PER_LEVEL = 10
# A class holds motion when its clips typically peak this far above the quietest moments.
_MIN_CONTRAST = 3.0


def level_packets(rate_hz: float) -> int:
    """The packets that one motion level is measured over: about a second."""
    return _SAMPLES_PER_LEVEL * _sample_packets(rate_hz)


def motion_level(frames: Frames) -> float:
    """The RMS relative change of amplitude, in a tenth of a second, that neighbouring tones share.

    Noise differs from tone to tone, and so cancels in their product.
    """
    return _level(without_spikes(frames.shape_of_channel), _sample_packets(frames.rate_hz))


@shared
def _levels_through(window: Frames) -> list[float]:
    shape, packets = window.shape_of_channel, _sample_packets(window.rate_hz)
    parts = overlapping(len(window), level_packets(window.rate_hz))
    return [_level(without_spikes(shape[part]), packets) for part in parts]


def _sample_packets(rate_hz: float) -> int:
    return max(1, round(_SAMPLE_S * rate_hz))


@vector_kernel
def _level(shape: Floats, sample_packets: int) -> float:
    packets, links, tones = shape.shape
    changes = packets // sample_packets - 1
    if changes < 1:
        return 0.0
    rows, apart = shape.reshape(packets, links * tones), 2 if tones > 2 else 0
    common = power = np.float32(0)
    for sample in range(changes):
        change = np.zeros(links * tones, np.float32)
        for packet in range(sample * sample_packets, (sample + 1) * sample_packets):
            earlier, later = rows[packet], rows[packet + sample_packets]
            for at in range(len(change)):
                change[at] += later[at] - earlier[at]
        for at in range(len(change)):
            power += change[at] * change[at]
        for link in range(links):
            lower, upper = change[link * tones :], change[link * tones + apart :]
            for tone in range(tones - apart):
                common += lower[tone] * upper[tone]
    # A little of the noise stays, so that a still room has a steady level and not zero.
    squared = max(common / (tones - apart), 0.0) + 0.05 * power / tones
    return float(np.sqrt(squared / (changes * links)) / sample_packets + TINY)


@dataclass(frozen=True, kw_only=True, eq=False)
class MotionLevels(Stored):
    """The motion levels of the training examples."""

    rest: Floats
    peaks: Floats
    """The usual highest level of each class."""
    threshold: Floats
    """Starts an action; infinite where the examples hold no contrast between rest and motion."""

    @classmethod
    def learn(cls, windows: Sequence[Frames], targets: Integers) -> Self:
        levels = [_levels_through(window) for window in windows]
        highest = np.array([max(own) for own in levels])
        peaks = np.array([np.median(highest[targets == target]) for target in np.unique(targets)])
        rest = np.percentile(np.concatenate(levels), 10)
        moving = peaks[peaks > _MIN_CONTRAST * rest]
        threshold = np.sqrt(rest * moving.min()) if len(moving) else np.inf
        return cls(rest=np.array(rest), peaks=peaks, threshold=np.array(threshold))

    def is_too_lively(self, window: Frames, target: int) -> bool:
        """Whether far more changes all through the window than at the height of that class."""
        return bool(0 < _MIN_CONTRAST * self.peaks[target] < np.median(_levels_through(window)))
