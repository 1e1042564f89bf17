"""What the default method measures in a window of an action.

`spectrum`, `timing`, `kernels`, `travel` and `gain` say how fast, how far and in what order things
moved. None names a tone or a link, so they survive another person, day or antenna. `course` says
which tones moved in what sequence, whatever their level at rest, and `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel
from stillroom.recognise.ensemble.channels import (
    Channels,
    Description,
    Path,
    lengths,
    tone_modes,
)
from stillroom.recognise.ensemble.envelopes import (
    ActionTiming,
    Descriptors,
    Envelope,
    below_peak,
    smoothed,
)
from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool
from stillroom.recognise.inputs.shared_work import shared
from stillroom.signal.scalogram import band_signals
from stillroom.signal.stored import Floats

ACTION_GROUPS = ("spectrum", "timing", "kernels", "travel", "gain", "course", "posture")

_TRAVEL_STEPS = np.array([1, 2, 3, 5, 8, 12, 18, 27])
_PART_STEPS = 12
_SLIDE_TONES = 6


@shared
def describe_action(window: Frames, window_packets: int) -> Description:
    channels = Channels.of(window, window_packets)
    window, step, bands = channels.window, channels.step, channels.bands
    shape, links = channels.shape, window.amplitude.shape[1]
    log_shape = np.log(shape + 0.1)

    count, strongest = 2 * channels.sources, channels.strongest()
    motion, gain = channels.envelope(strongest), channels.envelope(channels.log_gain)
    clear, with_gain = (
        channels.envelope(channels.clearest()),
        channels.clearest_with_gain(2 * count),
    )
    clear_with_gain = wide = channels.envelope(with_gain[:, -count:])
    if with_gain.shape[1] > count:
        fainter = channels.envelope(with_gain[:, :-count])
        wide = replace(wide, power=wide.power + fainter.power)
    action = clear_with_gain.action
    path = Path.of(channels, action)
    course, aligned = pool(tone_modes(log_shape, links), step), clear.aligned()

    vectors = {
        **_spectrum_descriptors(clear),
        "timing.rhythm": motion.rhythm(),
        "timing.clear_rhythm": clear.rhythm(),
        "timing.aligned_bands": aligned - aligned.max(axis=0),
        "timing.to_ends": path.remoteness(action),
        "gain.colour": gain.colour(),
        "gain.quantiles": gain.quantiles(),
        "posture.ends": np.log(path.ends + 0.1),
    }
    excess = clear_with_gain.excess
    movement = {
        "kernels.sharp": channels.sharp_level(strongest),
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
        "posture.kernels": np.log(path.points + 0.1),
    }
    if window.ratio is not None:
        ratio = flat(merge_tones(pool(window.ratio, step), channels.tones))
        at_ends = np.stack([ratio[part].mean(axis=0) for part in (action.before, action.after)])
        vectors["posture.phase"] = np.stack([at_ends.real, at_ends.imag])
    parts = {
        length: _around(action, length, _PART_STEPS * channels.scale)
        for length in set(map(len, movement.values()))
    }
    whole = np.full((1, len(course)), 1 / len(course), np.float32)
    return Description(
        vectors={name: vector.astype(np.float32).ravel() for name, vector in vectors.items()},
        series={name: one.astype(np.float32) for name, one in (movement | placed).items()},
        parts={name: parts[len(one)] for name, one in movement.items()}
        | dict.fromkeys(placed, whole),
    )


def _spectrum_descriptors(envelope: Envelope) -> Descriptors:
    """How the power falls from one band to the next, and which bands rise together."""
    centred = envelope.level - envelope.level.mean(axis=0)
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-3)
    return {
        "spectrum.slope": envelope.typical(np.diff(envelope.level, axis=1)),
        "spectrum.together": (unit.T @ unit)[~np.tri(unit.shape[1], dtype=bool)],
        "spectrum.quantiles": envelope.quantiles(),
        "spectrum.colour": envelope.colour(),
    }


def _travel(path: Floats) -> Floats:
    """`(step, span)`: how far the channel is from where it was, over several spans of time."""
    path, steps = smoothed(path, 0.7), np.arange(len(path))[:, None]
    earlier, later = (path.take(steps + way * _TRAVEL_STEPS, 0, mode="clip") for way in (-1, 1))
    distance = lengths(later - earlier)
    travel: Floats = np.log(distance / (distance.max() + TINY) + 0.03)
    return travel


def _slide(log_shape: Floats, bands: Floats, step: int) -> Floats:
    """`(step, band)`: the sign of the Doppler shift, from amplitudes alone.

    Ripples slide across the tones one way as a path lengthens, and back as it shortens.
    """
    coarse = merge_tones(log_shape, _SLIDE_TONES)
    signals = band_signals(flat(coarse), bands).transpose(1, 2, 0)
    sums = _lead_and_power(np.ascontiguousarray(signals), coarse.shape[2])
    lead, power = smoothed(pool(sums.T, step), 1).transpose(2, 0, 1)
    slide: Floats = lead / (power + 0.1 * power.max(axis=0) + TINY)
    return slide


@vector_kernel
def _lead_and_power(signals: NDArray[np.complex64], tones: int) -> Floats:
    """`(2, band, packet)`, from `(band, link and tone, packet)`: sums over the tones."""
    bands, rows, packets = signals.shape
    sums = np.zeros((2, bands, packets), np.float32)
    for band in range(bands):
        lead, power = sums[0, band], sums[1, band]
        for row in range(rows):
            # A link's first tone has no neighbour, and leads itself by nothing.
            own, other = signals[band, row], signals[band, row - (row % tones > 0)]
            for at in range(packets):
                lead[at] += own[at].imag * other[at].real - own[at].real * other[at].imag
                power[at] += own[at].real * own[at].real + own[at].imag * own[at].imag
    return sums


def _around(action: ActionTiming, length: int, spread: float) -> Floats:
    """`(part, length)`: weights for the whole of the action, then its start, middle and end."""
    steps = len(action.weights)
    instants = (np.arange(length) + 0.5) * steps / length - 0.5
    offsets = (instants - action.middle) / spread - np.array([[-1], [0], [1]])
    whole = np.interp(instants, np.arange(steps), action.weights)
    parts = np.vstack([whole, np.exp(-2 * offsets**2)]) + TINY
    weights: Floats = (parts / parts.sum(axis=1, keepdims=True)).astype(np.float32)
    return weights
