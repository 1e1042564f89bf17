"""What the default method measures in a window of an action.

`spectrum`, `timing`, `kernels`, `travel` and `gain` say how fast, how far and in what order things
moved. None names a tone or a link, so they survive another person, day or antenna. `course` says
which tones moved in what sequence, whatever their level at rest, and `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

import numpy as np

from stillroom.recognise.ensemble.descriptors import (
    Channels,
    Description,
    path_descriptors,
    tone_modes,
)
from stillroom.recognise.ensemble.envelopes import (
    QUANTILES,
    ActionTiming,
    Descriptors,
    Envelope,
    below_peak,
    clearest_motions,
    floored_log,
    quantile_rows,
    smoothed,
    strongest_motions,
)
from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool
from stillroom.signal.scalogram import band_signals, scalogram
from stillroom.signal.stored import Floats

ACTION_GROUPS = ("spectrum", "timing", "kernels", "travel", "gain", "course", "posture")

_TRAVEL_STEPS = np.array([1, 2, 3, 5, 8, 12, 18, 27])
_PART_STEPS = 12
_SLIDE_TONES = 6


def describe_action(window: Frames, window_packets: int) -> Description:
    channels = Channels.of(window, window_packets)
    window, step, bands = channels.window, channels.step, channels.bands
    rate_hz, links = window.rate_hz, window.amplitude.shape[1]
    shape, log_gain = channels.shape, channels.log_gain
    log_shape = np.log(shape + 0.1)

    def envelope(components: Floats) -> Envelope:
        return Envelope.of(components, bands, step, window_packets)

    count = 2 * min(links, 2)
    strongest = strongest_motions(shape, 3 * min(links, 2), rate_hz)
    motion, gain = envelope(strongest), envelope(log_gain)
    clear = envelope(clearest_motions(shape, count, rate_hz))
    with_gain = clearest_motions(np.hstack([shape, log_gain]), 2 * count, rate_hz)
    clear_with_gain, wide = envelope(with_gain[:, -count:]), envelope(with_gain)
    action = clear_with_gain.action
    sharp = pool(scalogram(strongest, bands, width=0.5).sum(axis=2), max(1, step // 2)) + TINY

    path = smoothed(pool(shape, step), 1)
    ends = np.stack([np.median(path[part], axis=0) for part in (action.before, action.after)])
    to_ends = np.linalg.norm(path[:, None] - ends, axis=2)
    to_ends /= to_ends.max() + TINY
    course = pool(tone_modes(log_shape, links), step)
    of_motion, of_clear, of_gain = (one.descriptors("") for one in (motion, clear, gain))
    of_path = path_descriptors(path, to_ends, motion.power, action)

    vectors = {
        **_spectrum_descriptors(clear),
        "spectrum.quantiles": of_clear["quantiles"],
        "spectrum.colour": of_clear["colour"],
        "timing.rhythm": of_motion["rhythm"],
        "timing.clear_rhythm": of_clear["rhythm"],
        "timing.aligned_bands": of_clear["aligned_bands"],
        "timing.to_ends": of_path["path.to_ends"],
        "gain.colour": of_gain["colour"],
        "gain.quantiles": of_gain["quantiles"],
        "posture.ends": np.log(ends + 0.1),
    }
    excess = clear_with_gain.excess
    movement = {
        "kernels.sharp": below_peak(floored_log(sharp, sharp)),
        "kernels.clear": below_peak(clear.level),
        "kernels.clear_with_gain": below_peak(clear_with_gain.level),
        "kernels.wide": below_peak(wide.level),
        "kernels.each_band": excess / (excess.max(axis=0) + 0.1),
        "travel.distance": _travel(pool(shape, step)),
        "travel.slide": _slide(log_shape.reshape(len(shape), links, -1), bands[1:-1], step),
    }
    placed = {
        "course.modes": course,
        "course.compressed": np.sign(course) * np.sqrt(np.abs(course)),
        "posture.kernels": np.log(path + 0.1),
    }
    if window.ratio is not None:
        ratio = pool(flat(merge_tones(window.ratio, channels.tones)), step)
        at_ends = np.stack([ratio[part].mean(axis=0) for part in (action.before, action.after)])
        vectors["posture.phase"] = np.stack([at_ends.real, at_ends.imag])
    spread = _PART_STEPS * min(1.0, window_packets / step / 95)
    return Description(
        vectors={name: vector.astype(np.float32).ravel() for name, vector in vectors.items()},
        series={name: one.astype(np.float32) for name, one in (movement | placed).items()},
        parts={name: _around(action, len(one), spread) for name, one in movement.items()}
        | {name: np.full((1, len(one)), 1 / len(one)) for name, one in placed.items()},
    )


def _spectrum_descriptors(envelope: Envelope) -> Descriptors:
    """How the power falls from one band to the next, and which bands rise together."""
    slope = np.diff(envelope.level, axis=1)
    centred = envelope.level - envelope.level.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-3)
    return {
        "spectrum.slope": np.vstack(
            [quantile_rows(slope, QUANTILES[1:-1:2]), envelope.action.weights @ slope]
        ),
        "spectrum.together": (unit.T @ unit)[np.triu_indices(unit.shape[1], 1)],
    }


def _travel(path: Floats) -> Floats:
    """`(step, span)`: how far the channel is from where it was, over several spans of time."""
    path, steps = smoothed(path, 0.7), np.arange(len(path))[:, None]
    earlier, later = (path.take(steps + way * _TRAVEL_STEPS, 0, mode="clip") for way in (-1, 1))
    distance = np.linalg.norm(later - earlier, axis=2)
    travel: Floats = np.log(distance / (distance.max() + TINY) + 0.03)
    return travel


def _slide(log_shape: Floats, bands: Floats, step: int) -> Floats:
    """`(step, band)`: the sign of the Doppler shift, from amplitudes alone.

    Ripples slide across the tones one way as a path lengthens, and back as it shortens.
    """
    coarse = merge_tones(log_shape, _SLIDE_TONES)
    signals = band_signals(flat(coarse), bands).reshape(len(coarse), len(bands), *coarse.shape[1:])
    lead, power = (
        smoothed(pool(product.sum(axis=(2, 3)), step), 1)
        for product in ((signals[..., 1:] * signals[..., :-1].conj()).imag, np.abs(signals) ** 2)
    )
    slide: Floats = lead / (power + 0.1 * power.max(axis=0) + TINY)
    return slide


def _around(action: ActionTiming, length: int, spread: float) -> Floats:
    """`(part, length)`: weights for the whole of the action, then its start, middle and end."""
    steps = len(action.weights)
    instants = (np.arange(length) + 0.5) * steps / length - 0.5
    offsets = (instants - action.middle) / spread - np.array([[-1], [0], [1]])
    whole = np.interp(instants, np.arange(steps), action.weights)
    parts = np.vstack([whole, np.exp(-2 * offsets**2)]) + TINY
    weights: Floats = parts / parts.sum(axis=1, keepdims=True)
    return weights
