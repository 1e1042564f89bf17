"""What the default method measures in a window of a position, and of an action in version 1.

`motion`, `clear`, `path` and `kernels` say how fast and in what order things moved, and `gain` how
the receiver followed. None names a tone, so they survive another person or day. `change` says which
tones moved and `course` in what sequence, whatever their level at rest. `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import dct
from scipy.ndimage import median_filter

from stillroom.recognise.ensemble.envelopes import (
    QUANTILES,
    ActionTiming,
    Descriptors,
    Envelope,
    below_peak,
    clearest_motions,
    floored_log,
    quantile_rows,
    rows_at,
    smoothed,
    strongest_motions,
)
from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool, without_spikes
from stillroom.signal.scalogram import scalogram
from stillroom.signal.stored import Floats

_BANDS = 10
_SLOWEST_HZ = 0.35
_MAX_CHANNELS = 96
_MODES = 7
_MAX_MODES = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    vectors: Descriptors
    series: Descriptors
    """`(step, channel)`, for the random kernels."""
    parts: Mapping[str, Floats] | None = None
    """For each series, `(part, step)`: the weights of the parts that are summed up one by one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Channels:
    """A window's amplitudes without gain and spikes, and the time scales to measure them on."""

    window: Frames
    step: int
    """In packets."""
    bands: Floats
    """In cycles a packet, from the fastest."""
    tones: int
    """Per link, once neighbours are merged."""
    shape: Floats
    """`(packet, link and tone)`."""
    log_gain: Floats
    """`(packet, pair)`."""

    @classmethod
    def of(cls, window: Frames, window_packets: int) -> Self:
        """`window_packets` is the model's usual window, which sets the time scales."""
        window = window.mirrored_to(window_packets // 2 + 5)
        slowest = min(0.1, max(_SLOWEST_HZ / window.rate_hz, 1 / window_packets))
        _, links, tones = window.amplitude.shape
        merged = min(tones // 3, _MAX_CHANNELS // links)
        gain = window.gain
        first_links = np.unique(window.pair_of_link, return_index=True)[1]
        return cls(
            window=window,
            step=max(1, round(min(0.1 * window.rate_hz, window_packets / 50))),
            bands=np.geomspace(0.4, slowest, _BANDS),
            tones=merged,
            shape=flat(merge_tones(without_spikes(window.amplitude / gain), merged)),
            log_gain=median_filter(np.log(gain[:, first_links, 0]), (3, 1)),
        )


def describe(window: Frames, window_packets: int) -> Description:
    channels = Channels.of(window, window_packets)
    window, step, bands = channels.window, channels.step, channels.bands
    channel, log_gain, merged = channels.shape, channels.log_gain, channels.tones
    rate_hz, links = window.rate_hz, window.amplitude.shape[1]
    log_channel = np.log(channel + 0.1)

    strongest = strongest_motions(channel, 3 * min(links, 2), rate_hz)
    motion = Envelope.of(strongest, bands, step, window_packets)
    clear, clear_with_gain = (
        Envelope.of(clearest_motions(own, 2 * min(links, 2), rate_hz), bands, step, window_packets)
        for own in (channel, np.hstack([channel, log_gain]))
    )
    action, level = motion.action, motion.level
    sharp = pool(scalogram(strongest, bands, width=0.5).sum(axis=2), max(1, step // 2)) + TINY
    gain_level = np.log(smoothed(pool(scalogram(log_gain, bands).sum(axis=2), step), 1) + 1e-9)

    modes = tone_modes(log_channel, links)
    course = pool(modes, step)
    path = smoothed(pool(channel, step), 1)
    ends = np.stack([np.median(path[part], axis=0) for part in (action.before, action.after)])
    to_ends = np.linalg.norm(path[:, None] - ends, axis=2)
    to_ends /= to_ends.max() + TINY
    posture = np.log(ends + 0.1)
    log_gains = pool(log_gain, step).mean(axis=1)
    gains = np.array([np.median(log_gains[part]) for part in (action.before, action.after)])

    vectors = {
        **motion.descriptors("motion."),
        **clear.descriptors("clear.tones_"),
        **clear_with_gain.descriptors("clear.all_"),
        **path_descriptors(path, to_ends, motion.power, action),
        "gain.quantiles": quantile_rows(gain_level, QUANTILES),
        "gain.share": np.stack(
            [action.weights @ (gain_level - level), np.median(gain_level - level, axis=0)]
        ),
        **_change_descriptors(log_channel, modes, bands),
        "change.lasting": posture[1] - posture[0],
        "change.gain": np.append(action.weights @ log_gains - gains, gains[1] - gains[0]),
        "posture.ends": posture,
    }
    series = {
        "kernels.relative": below_peak(level),
        "kernels.relative_path": np.hstack([below_peak(level), to_ends]),
        "kernels.level_path": np.hstack([level, to_ends]),
        "kernels.sharp": below_peak(floored_log(sharp, sharp)),
        "kernels.clear": below_peak(clear.level),
        "kernels.clear_with_gain": below_peak(clear_with_gain.level),
        "gain.kernels": below_peak(gain_level),
        "course.tones": path - path.mean(axis=0),
        "course.modes": course,
        "course.compressed": np.sign(course) * np.sqrt(np.abs(course)),
        "course.from_start": course - np.median(course[: max(3, len(course) // 6)], axis=0),
        "posture.kernels": np.log(path + 0.1),
    }
    if window.ratio is not None:
        ratio = pool(flat(merge_tones(window.ratio, merged)), step)
        vectors |= _phase_descriptors(ratio, action)
        series["posture.phase_kernels"] = np.hstack([ratio.real, ratio.imag])
    return Description(
        vectors={
            name: descriptor.astype(np.float32).ravel() for name, descriptor in vectors.items()
        },
        series={name: descriptor.astype(np.float32) for name, descriptor in series.items()},
    )


def path_descriptors(
    path: Floats, to_ends: Floats, power: Floats, action: ActionTiming
) -> Descriptors:
    """Whether the channel returns to where it was: a squat retraces its way, a fall does not."""
    visited = rows_at(path, np.r_[action.stages[0] - 10, action.stages, action.stages[-1] + 10])
    first, second = np.triu_indices(len(visited), 1)
    distances = np.linalg.norm(visited[first] - visited[second], axis=1)
    before, after = power[action.before], power[action.after]
    return {
        "path.recurrence": distances / (distances.mean() + TINY),
        "path.to_ends": np.r_[
            quantile_rows(np.c_[to_ends, to_ends.min(axis=1)], QUANTILES).ravel(),
            rows_at(to_ends, action.around).ravel(),
        ],
        "path.unrest": np.log(
            [before.mean(axis=0), after.mean(axis=0), np.median(before, 0) / np.median(after, 0)]
        ),
    }


def tone_modes(channel: Floats, links: int) -> Floats:
    """The smoothest shapes across each link's tones, which stand for the shortest echoes."""
    by_link = (channel - channel.mean(axis=0)).reshape(len(channel), links, -1)
    count = max(1, min(_MODES, _MAX_MODES // links))
    # A single link's mean is the receiver's gain, which has been divided out.
    first = 1 if links == 1 and by_link.shape[2] > 1 else 0
    return flat(dct(by_link, axis=2, norm="ortho")[..., first : first + count])


def _change_descriptors(channel: Floats, modes: Floats, bands: Floats) -> Descriptors:
    variances, axes = np.linalg.eigh(modes.T @ modes / len(modes))
    log_covariance = axes * np.log(variances + 1e-5) @ axes.T
    smooth = smoothed(modes, 1)
    lagged = smooth[1:].T @ smooth[:-1]
    upper = np.triu_indices(len(axes))
    return {
        "change.spread": np.log(
            np.stack([channel.std(axis=0), np.diff(channel, axis=0).std(axis=0)]) + 1e-6
        ),
        "change.spectra": np.log(scalogram(channel, bands[1::2], width=0.5).mean(axis=0) + 1e-9),
        "change.covariance": log_covariance[upper],
        # Ripples slide across the tones one way as a path lengthens, and back as it shortens.
        "change.direction": (lagged - lagged.T)[upper]
        / ((np.diff(smooth, axis=0) ** 2).sum() + TINY),
    }


def _phase_descriptors(ratio: Floats, action: ActionTiming) -> Descriptors:
    before, after = ratio[action.before].mean(axis=0), ratio[action.after].mean(axis=0)
    during = action.weights @ ratio
    turn = after * before.conj()
    return {
        "posture.phase": np.stack([before.real, before.imag, after.real, after.imag]),
        "change.phase_lasting": np.stack([turn.real, turn.imag]),
        "change.phase_during": np.stack(
            [(during * before.conj()).imag, (during * after.conj()).imag, np.abs(during)]
        ),
    }
