"""How much is moving: what finds actions in a stream, and bounds how fast a position can change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stillroom.recognise.inputs.frames import TINY, Frames, pool, without_spikes
from stillroom.signal.stored import Floats, Integers, Stored

STEP_S = 0.5
"""How often a stream is looked at."""

_SAMPLE_S = 0.1
_SAMPLES_PER_LEVEL = 10
# A class holds motion when its clips typically peak this far above the quietest moments.
_MIN_CONTRAST = 3.0


def level_packets(rate_hz: float) -> int:
    """The packets that one motion level is measured over: about a second."""
    return _SAMPLES_PER_LEVEL * max(1, round(_SAMPLE_S * rate_hz))


def motion_level(frames: Frames) -> float:
    """The RMS relative change of amplitude, in a tenth of a second, that neighbouring tones share.

    Noise differs from tone to tone, and so cancels in their product.
    """
    packets = max(1, round(_SAMPLE_S * frames.rate_hz))
    if len(frames) < 2 * packets:
        return 0.0
    change = np.diff(pool(without_spikes(frames.shape_of_channel), packets), axis=0)
    shared = change[..., 2:] * change[..., :-2] if change.shape[2] > 2 else change**2
    # A little of the noise stays, so that a still room has a steady level and not zero.
    return float(np.sqrt(max(shared.mean(), 0) + 0.05 * (change**2).mean()) + TINY)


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
        packets = level_packets(windows[0].rate_hz)
        levels = [[motion_level(part) for part in window.windows(packets)] for window in windows]
        highest = np.array([max(own) for own in levels])
        peaks = np.array([np.median(highest[targets == target]) for target in np.unique(targets)])
        rest = np.percentile(np.concatenate(levels), 10)
        moving = peaks[peaks > _MIN_CONTRAST * rest]
        threshold = np.sqrt(rest * moving.min()) if len(moving) else np.inf
        return cls(rest=np.array(rest), peaks=peaks, threshold=np.array(threshold))
