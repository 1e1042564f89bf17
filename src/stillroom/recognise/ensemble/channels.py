"""A window made ready for describing, as both positions and actions need it.

Models hold weights for exactly these numbers, so they never change.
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
from stillroom.signal.scalogram import total_power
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
