"""What the default method measures in a window of a position, and of an action in version 1.

`motion`, `clear`, `path` and `kernels` say how fast and in what order things moved, and `gain` how
the receiver followed. None names a tone, so they survive another person or day. `change` says which
tones moved and `course` in what sequence, whatever their level at rest. `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.fft import dct

from stillroom.recognise.ensemble.envelopes import (
    QUANTILES,
    ActionTiming,
    Descriptors,
    Envelope,
    Motions,
    below_peak,
    floored_log,
    median_rows,
    quantile_rows,
    rows_at,
    smoothed,
)
from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool, without_spikes
from stillroom.recognise.inputs.shared_work import shared
from stillroom.signal.scalogram import scalogram, total_power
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
    motions: Motions
    """Of the `shape`, and after it the `log_gain`."""
    scale: float
    """Up to 1: shrinks the distances around an action to fit a short window."""

    @classmethod
    def of(cls, window: Frames, window_packets: int) -> Self:
        """`window_packets` is the model's usual window, which sets the time scales."""
        window = window.mirrored_to(window_packets // 2 + 5)
        slowest = min(0.1, max(_SLOWEST_HZ / window.rate_hz, 1 / window_packets))
        _, links, tones = window.amplitude.shape
        merged = min(tones // 3, _MAX_CHANNELS // links)
        gain = window.gain
        first_links = np.flatnonzero(np.diff(window.pair_of_link, prepend=-1))
        step = max(1, round(min(0.1 * window.rate_hz, window_packets / 50)))
        shape = flat(merge_tones(without_spikes(window.shape_of_channel), merged))
        log_gain = _median_of_three(np.log(gain[:, first_links, 0]))
        return cls(
            window=window,
            step=step,
            bands=_bands_down_to(slowest),
            tones=merged,
            shape=shape,
            log_gain=log_gain,
            motions=Motions.of(np.hstack([shape, log_gain]), window.rate_hz),
            scale=min(1.0, window_packets / step / 95),
        )

    @property
    def sources(self) -> int:
        """Several links see more independent motions than one."""
        return min(self.window.amplitude.shape[1], 2)

    def strongest(self) -> Floats:
        return self.motions.strongest(3 * self.sources, self.shape.shape[1])

    def clearest(self) -> Floats:
        return self.motions.clearest(2 * self.sources, self.shape.shape[1])

    def clearest_with_gain(self, count: int) -> Floats:
        return self.motions.clearest(count, self.shape.shape[1] + self.log_gain.shape[1])

    def envelope(self, components: Floats) -> Envelope:
        power = pool(total_power(components, self.bands), self.step) + TINY
        return Envelope(power=power, scale=self.scale)

    def sharp_level(self, components: Floats) -> Floats:
        """Finer in time than an envelope's level, and coarser in pace."""
        sharp = pool(total_power(components, self.bands, width=0.5), max(1, self.step // 2)) + TINY
        return below_peak(floored_log(sharp, sharp))


@lru_cache(maxsize=16)
def _bands_down_to(slowest: float) -> Floats:
    return np.geomspace(0.4, slowest, _BANDS)


def _median_of_three(rows: Floats) -> Floats:
    before, after = np.concatenate([rows[:1], rows[:-1]]), np.concatenate([rows[1:], rows[-1:]])
    median: Floats = np.maximum(
        np.minimum(before, rows), np.minimum(np.maximum(before, rows), after)
    )
    return median


@dataclass(frozen=True, kw_only=True, eq=False)
class Path:
    """Where the channel goes: a squat retraces its way, and a fall does not."""

    points: Floats
    """`(step, channel)`."""
    ends: Floats
    """`(2, channel)`: at rest before and after the action."""
    to_ends: Floats
    """`(step, 2)`, up to 1."""

    @classmethod
    def of(cls, channels: Channels, action: ActionTiming) -> Self:
        points = smoothed(pool(channels.shape, channels.step), 1)
        ends = np.array([median_rows(points[part]) for part in (action.before, action.after)])
        to_ends = lengths(points[:, None] - ends)
        return cls(points=points, ends=ends, to_ends=to_ends / (to_ends.max() + TINY))

    def remoteness(self, action: ActionTiming) -> Floats:
        """Quantiles of the distances from the ends, then the distances around the action."""
        either = np.column_stack([self.to_ends, np.minimum(*self.to_ends.T)])
        parts = quantile_rows(either, QUANTILES), rows_at(self.to_ends, action.around)
        return np.concatenate(parts, axis=None)


def lengths(vectors: Floats) -> Floats:
    found: Floats = np.sqrt(np.einsum("...c,...c", vectors, vectors))
    return found


@shared
def describe(window: Frames, window_packets: int) -> Description:
    channels = Channels.of(window, window_packets)
    window, step, bands = channels.window, channels.step, channels.bands
    log_gain, merged, links = channels.log_gain, channels.tones, window.amplitude.shape[1]
    log_channel = np.log(channels.shape + 0.1)

    strongest = channels.strongest()
    motion, clear = channels.envelope(strongest), channels.envelope(channels.clearest())
    clear_with_gain = channels.envelope(channels.clearest_with_gain(2 * channels.sources))
    action, level = motion.action, motion.level
    gain_level = np.log(smoothed(pool(total_power(log_gain, bands), step), 1) + 1e-9)

    modes = tone_modes(log_channel, links)
    course = pool(modes, step)
    path = Path.of(channels, action)
    posture = np.log(path.ends + 0.1)
    log_gains = pool(log_gain, step).mean(axis=1)
    gains = np.array([np.median(log_gains[part]) for part in (action.before, action.after)])

    vectors = {
        **_envelope_descriptors(motion, "motion."),
        **_envelope_descriptors(clear, "clear.tones_"),
        **_envelope_descriptors(clear_with_gain, "clear.all_"),
        **_path_descriptors(path, motion.power, action),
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
        "kernels.relative_path": np.hstack([below_peak(level), path.to_ends]),
        "kernels.level_path": np.hstack([level, path.to_ends]),
        "kernels.sharp": channels.sharp_level(strongest),
        "kernels.clear": below_peak(clear.level),
        "kernels.clear_with_gain": below_peak(clear_with_gain.level),
        "gain.kernels": below_peak(gain_level),
        "course.tones": path.points - path.points.mean(axis=0),
        "course.modes": course,
        "course.compressed": np.sign(course) * np.sqrt(np.abs(course)),
        "course.from_start": course - np.median(course[: max(3, len(course) // 6)], axis=0),
        "posture.kernels": np.log(path.points + 0.1),
    }
    if window.ratio is not None:
        ratio = flat(merge_tones(pool(window.ratio, step), merged))
        vectors |= _phase_descriptors(ratio, action)
        series["posture.phase_kernels"] = np.hstack([ratio.real, ratio.imag])
    return Description(
        vectors={
            name: descriptor.astype(np.float32).ravel() for name, descriptor in vectors.items()
        },
        series={name: descriptor.astype(np.float32) for name, descriptor in series.items()},
    )


def _envelope_descriptors(envelope: Envelope, prefix: str) -> Descriptors:
    action, quantiles, aligned = envelope.action, envelope.quantiles(), envelope.aligned()
    staged = rows_at(envelope.level, action.stages)
    durations = np.append(np.diff(action.stages), action.stages[:5:-1] - action.stages[:6])
    descriptors = {
        "quantiles": quantiles,
        "relative_quantiles": quantiles - quantiles[-2].mean(),
        "colour": envelope.colour(),
        "aligned": aligned - aligned.mean(),
        "aligned_bands": aligned - aligned.max(axis=0),
        "aligned_excess": rows_at(envelope.excess, action.around),
        "staged": staged - staged.mean(),
        "lengths": np.log(durations + 0.5),
        "rhythm": envelope.rhythm(),
    }
    return {f"{prefix}{name}": descriptor for name, descriptor in descriptors.items()}


def _path_descriptors(path: Path, power: Floats, action: ActionTiming) -> Descriptors:
    stages = action.stages
    visited = rows_at(path.points, np.r_[stages[0] - 10, stages, stages[-1] + 10])
    first, second = np.triu_indices(len(visited), 1)
    distances = lengths(visited[first] - visited[second])
    before, after = power[action.before], power[action.after]
    return {
        "path.recurrence": distances / (distances.mean() + TINY),
        "path.to_ends": path.remoteness(action),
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
    cosines = _cosines(by_link.shape[2])[:, first : first + count]
    modes: Floats = by_link.reshape(-1, len(cosines)) @ cosines
    return modes.reshape(len(channel), -1)


@lru_cache(maxsize=16)
def _cosines(tones: int) -> Floats:
    cosines: Floats = dct(np.eye(tones, dtype=np.float32), norm="ortho")
    return cosines


def _change_descriptors(channel: Floats, modes: Floats, bands: Floats) -> Descriptors:
    variances, axes = np.linalg.eigh(modes.T @ modes / len(modes))
    log_covariance = axes * np.log(np.maximum(variances, 0) + 1e-5) @ axes.T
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
