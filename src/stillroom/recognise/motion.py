"""How much is moving: what finds actions in a stream, and bounds how fast a position can change."""

from collections.abc import Sequence

import numpy as np

from stillroom.recognise.frames import TINY, Floats, Frames, Integers, pool, without_spikes

TICK_S = 0.5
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


def motion_levels(frames: Frames) -> Floats:
    return np.array([motion_level(part) for part in frames.windows(level_packets(frames.rate_hz))])


def learn_motion(windows: Sequence[Frames], targets: Integers) -> dict[str, Floats]:
    """The level that starts an action, each class's peak, and how long its motion lasts in ticks.

    The threshold is infinite where the examples hold no contrast between rest and motion.
    """
    levels = [motion_levels(window) for window in windows]
    classes = [np.flatnonzero(targets == target) for target in np.unique(targets)]
    peaks = np.array([np.median([levels[index].max() for index in own]) for own in classes])
    rest = np.percentile(np.concatenate(levels), 10)
    moving = peaks[peaks > _MIN_CONTRAST * rest]
    threshold = np.sqrt(rest * moving.min()) if len(moving) else np.inf
    return {"threshold": np.array(threshold), "peaks": peaks, "rest": np.array(rest)}
