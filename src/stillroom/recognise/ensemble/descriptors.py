"""What the default method measures in a window, from what carries furthest to what carries least.

`motion`, `clear`, `path` and `kernels` say how fast and in what order things moved, and `gain` how
the receiver followed. None names a tone, so they survive another person or day. `change` says which
tones moved and `course` in what sequence, whatever their level at rest. `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import dct
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter1d, median_filter

from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool, without_spikes
from stillroom.signal.scalogram import scalogram
from stillroom.signal.stored import Floats

Descriptors = dict[str, Floats]
"""Keyed `group.name`."""

_BANDS = 10
_SLOWEST_HZ = 0.35
_MAX_CHANNELS = 96
_MODES = 7
_MAX_MODES = 15
_QUANTILES = np.array([2, 10, 25, 40, 50, 60, 70, 80, 87, 93, 97, 100]) / 100
_OFFSETS = np.array([-45, -35, -27, -21, -16, -12, -9, -6, -3, 0, 3, 6, 9, 12, 16, 21, 27, 35, 45])
_CYCLES_PER_STEP = np.array([0.015, 0.03, 0.05, 0.08, 0.12, 0.18, 0.27, 0.4])


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    vectors: Descriptors
    series: Descriptors
    """`(step, channel)`, for the random kernels."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Action:
    """When, in steps, the motion in a window happens."""

    weights: Floats
    around: Floats
    """Instants at fixed distances from its middle."""
    stages: Floats
    """Instants by which equal shares of its energy are spent."""
    before: slice
    after: slice

    @classmethod
    def find(cls, level: Floats, excess: Floats, scale: float) -> Self:
        steps = len(level)
        rise = _smooth((level - _quantile(level, 0.2))[:, 2:-2].mean(axis=1), 3)
        weights = np.maximum(rise - 0.3 * rise.max(), 1e-9) ** 2
        weights /= weights.sum()
        middle = weights @ np.arange(steps)
        spent = np.cumsum(excess.sum(axis=1) ** 2 + TINY)
        return cls(
            weights=weights,
            around=middle + scale * _OFFSETS,
            stages=np.interp(np.linspace(0.03, 0.97, 12), spent / spent[-1], np.arange(steps)),
            before=slice(max(3, int(middle - 20 * scale))),
            after=slice(min(steps - 3, int(middle + 20 * scale)), None),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Envelope:
    """The power of some components, `(step, band)`."""

    power: Floats
    level: Floats
    """Its logarithm, floored a little below the noise."""
    excess: Floats
    """The amplitude above the noise, up to 1."""
    action: _Action

    @classmethod
    def of(cls, components: Floats, bands: Floats, step: int, window_packets: int) -> Self:
        power = pool(scalogram(components, bands).sum(axis=2), step) + TINY
        level = _floored_log(_smooth(power, 1), power)
        excess = np.sqrt(np.maximum(_smooth(power, 1.5) - _quantile(power, 0.2), 0))
        excess /= excess.max() + TINY
        action = _Action.find(level, excess, min(1.0, window_packets / step / 95))
        return cls(power=power, level=level, excess=excess, action=action)

    def descriptors(self, prefix: str) -> Descriptors:
        level, action = self.level, self.action
        quantiles = _quantile(level, _QUANTILES)
        colour = level - level.mean(axis=1, keepdims=True)
        aligned = _at(_smooth(level, 1.5), action.around)
        staged = _at(level, action.stages)
        lengths = np.append(np.diff(action.stages), action.stages[:5:-1] - action.stages[:6])
        rhythm = scalogram(np.log(self.power + 1e-9), _CYCLES_PER_STEP, width=0.25).mean(axis=0)
        descriptors = {
            "quantiles": quantiles,
            "relative_quantiles": quantiles - quantiles[-2].mean(),
            "colour": np.vstack([_quantile(colour, _QUANTILES[1:-1:2]), action.weights @ colour]),
            "aligned": aligned - aligned.mean(),
            "aligned_bands": aligned - aligned.max(axis=0),
            "aligned_excess": _at(self.excess, action.around),
            "staged": staged - staged.mean(),
            "lengths": np.log(lengths + 0.5),
            "rhythm": np.log(rhythm + 1e-9),
        }
        return {f"{prefix}{name}": descriptor for name, descriptor in descriptors.items()}


def describe(window: Frames, window_packets: int) -> Description:
    """`window_packets` is the model's usual window, which sets the time scales."""
    window = window.mirrored_to(window_packets // 2 + 5)
    rate_hz = window.rate_hz
    step = max(1, round(min(0.1 * rate_hz, window_packets / 50)))
    bands = np.geomspace(0.4, min(0.1, max(_SLOWEST_HZ / rate_hz, 1 / window_packets)), _BANDS)
    _, links, tones = window.amplitude.shape
    merged = min(tones // 3, _MAX_CHANNELS // links)
    gain = window.gain
    channel = flat(merge_tones(without_spikes(window.amplitude / gain), merged))
    log_channel = np.log(channel + 0.1)
    first_links = np.unique(window.pair_of_link, return_index=True)[1]
    log_gain = median_filter(np.log(gain[:, first_links, 0]), (3, 1))

    strongest = _strongest_motions(channel, 3 * min(links, 2), rate_hz)
    motion = _Envelope.of(strongest, bands, step, window_packets)
    clear, clear_with_gain = (
        _Envelope.of(
            _clearest_motions(own, 2 * min(links, 2), rate_hz), bands, step, window_packets
        )
        for own in (channel, np.hstack([channel, log_gain]))
    )
    action, level = motion.action, motion.level
    sharp = pool(scalogram(strongest, bands, width=0.5).sum(axis=2), max(1, step // 2)) + TINY
    gain_level = np.log(_smooth(pool(scalogram(log_gain, bands).sum(axis=2), step), 1) + 1e-9)

    modes = _modes(log_channel, links)
    course = pool(modes, step)
    path = _smooth(pool(channel, step), 1)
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
        **_path_descriptors(path, to_ends, motion.power, action),
        "gain.quantiles": _quantile(gain_level, _QUANTILES),
        "gain.share": np.stack(
            [action.weights @ (gain_level - level), np.median(gain_level - level, axis=0)]
        ),
        **_change_descriptors(log_channel, modes, bands),
        "change.lasting": posture[1] - posture[0],
        "change.gain": np.append(action.weights @ log_gains - gains, gains[1] - gains[0]),
        "posture.ends": posture,
    }
    series = {
        "kernels.relative": _below_peak(level),
        "kernels.relative_path": np.hstack([_below_peak(level), to_ends]),
        "kernels.level_path": np.hstack([level, to_ends]),
        "kernels.sharp": _below_peak(_floored_log(sharp, sharp)),
        "kernels.clear": _below_peak(clear.level),
        "kernels.clear_with_gain": _below_peak(clear_with_gain.level),
        "gain.kernels": _below_peak(gain_level),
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


def _paced_covariance(channel: Floats, rate_hz: float) -> Floats:
    """Of what changes at a body's pace."""
    paced = (_smooth(channel, rate_hz / 60) - _smooth(channel, rate_hz / 2)).astype(np.float64)
    covariance: Floats = paced.T @ paced
    return covariance


def _strongest_motions(channel: Floats, count: int, rate_hz: float) -> Floats:
    axes = np.linalg.eigh(_paced_covariance(channel, rate_hz))[1][:, -count:]
    components: Floats = (channel - channel.mean(axis=0)) @ axes
    return components


def _clearest_motions(channel: Floats, count: int, rate_hz: float) -> Floats:
    """The components with the most motion for their flicker from packet to packet.

    A saturating receiver flickers in a few directions of its own, which this steers clear of.
    """
    flicker = np.diff(channel, 2, axis=0).astype(np.float64)
    noise = flicker.T @ flicker / len(flicker)
    noise += (0.05 * np.trace(noise) / len(noise) + TINY) * np.eye(len(noise))
    axes = eigh(_paced_covariance(channel, rate_hz), noise)[1][:, -count:]
    components: Floats = (channel - channel.mean(axis=0)) @ axes
    return components


def _path_descriptors(path: Floats, to_ends: Floats, power: Floats, action: _Action) -> Descriptors:
    """Whether the channel returns to where it was: a squat retraces its way, a fall does not."""
    visited = _at(path, np.r_[action.stages[0] - 10, action.stages, action.stages[-1] + 10])
    first, second = np.triu_indices(len(visited), 1)
    distances = np.linalg.norm(visited[first] - visited[second], axis=1)
    before, after = power[action.before], power[action.after]
    return {
        "path.recurrence": distances / (distances.mean() + TINY),
        "path.to_ends": np.r_[
            _quantile(np.c_[to_ends, to_ends.min(axis=1)], _QUANTILES).ravel(),
            _at(to_ends, action.around).ravel(),
        ],
        "path.unrest": np.log(
            [before.mean(axis=0), after.mean(axis=0), np.median(before, 0) / np.median(after, 0)]
        ),
    }


def _modes(channel: Floats, links: int) -> Floats:
    """The smoothest shapes across each link's tones, which stand for the shortest echoes."""
    by_link = (channel - channel.mean(axis=0)).reshape(len(channel), links, -1)
    count = max(1, min(_MODES, _MAX_MODES // links))
    # A single link's mean is the receiver's gain, which has been divided out.
    first = 1 if links == 1 and by_link.shape[2] > 1 else 0
    return flat(dct(by_link, axis=2, norm="ortho")[..., first : first + count])


def _change_descriptors(channel: Floats, modes: Floats, bands: Floats) -> Descriptors:
    variances, axes = np.linalg.eigh(modes.T @ modes / len(modes))
    log_covariance = axes * np.log(variances + 1e-5) @ axes.T
    smooth = _smooth(modes, 1)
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


def _phase_descriptors(ratio: Floats, action: _Action) -> Descriptors:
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


def _floored_log(values: Floats, power: Floats) -> Floats:
    """The fastest band of `power`, at its quietest, stands for the noise."""
    level: Floats = np.log(values + 0.3 * _quantile(power[:, 0], 0.2))
    return level


def _below_peak(level: Floats) -> Floats:
    relative: Floats = level - _quantile(level, 0.97).mean()
    return relative


def _smooth(series: Floats, sigma: float) -> Floats:
    smoothed: Floats = gaussian_filter1d(series, sigma, axis=0)
    return smoothed


def _quantile(series: Floats, shares: float | Floats) -> Floats:
    ranks = np.rint(np.multiply(shares, len(series) - 1)).astype(int)
    rows: Floats = np.sort(series, axis=0)[ranks]
    return rows


def _at(series: Floats, instants: Floats) -> Floats:
    """Rows between the steps; beyond either end, the end."""
    instants = np.clip(instants, 0, len(series) - 1.001)
    whole = instants.astype(int)
    part = (instants - whole)[:, None]
    rows: Floats = series[whole] * (1 - part) + series[whole + 1] * part
    return rows
