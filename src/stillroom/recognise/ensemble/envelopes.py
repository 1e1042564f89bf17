"""How much moves at each pace, step by step: what all of the default method's features start from.

Models hold weights for exactly these numbers, so they never change.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.fft import dct
from scipy.linalg import eigh

from stillroom.jit import vector_kernel
from stillroom.recognise.inputs.frames import TINY
from stillroom.signal.scalogram import scalogram
from stillroom.signal.stored import Floats

Descriptors = dict[str, Floats]
"""Keyed `group.name`."""

QUANTILES = np.array([2, 10, 25, 40, 50, 60, 70, 80, 87, 93, 97, 100]) / 100
_OFFSETS = np.array([-45, -35, -27, -21, -16, -12, -9, -6, -3, 0, 3, 6, 9, 12, 16, 21, 27, 35, 45])
_STAGES = np.linspace(0.03, 0.97, 12)
_CYCLES_PER_STEP = np.array([0.015, 0.03, 0.05, 0.08, 0.12, 0.18, 0.27, 0.4])


@dataclass(frozen=True, kw_only=True, eq=False)
class ActionTiming:
    """When, in steps, the motion in a window happens."""

    weights: Floats
    middle: float
    around: Floats
    """Instants at fixed distances from its middle."""
    stages: Floats
    """Instants by which equal shares of its energy are spent."""
    before: slice
    after: slice

    @classmethod
    def find(cls, level: Floats, excess: Floats, scale: float) -> Self:
        steps = len(level)
        rise = smoothed((level - quantile_rows(level, 0.2))[:, 2:-2].mean(axis=1), 3)
        weights = np.maximum(rise - 0.3 * rise.max(), 1e-9) ** 2
        weights /= weights.sum()
        middle = weights @ np.arange(steps)
        spent = np.cumsum(excess.sum(axis=1) ** 2 + TINY)
        return cls(
            weights=weights,
            middle=middle,
            around=middle + scale * _OFFSETS,
            stages=np.interp(_STAGES, spent / spent[-1], np.arange(steps)),
            before=slice(max(3, int(middle - 20 * scale))),
            after=slice(min(steps - 3, int(middle + 20 * scale)), None),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Envelope:
    """How strongly some components move, `(step, band)`."""

    power: Floats
    scale: float
    """Up to 1: shrinks the distances around an action to fit a short window."""

    @cached_property
    def level(self) -> Floats:
        """The power's logarithm, floored a little below the noise."""
        return floored_log(smoothed(self.power, 1), self.power)

    @cached_property
    def excess(self) -> Floats:
        """The amplitude above the noise, up to 1."""
        excess = np.sqrt(np.maximum(smoothed(self.power, 1.5) - quantile_rows(self.power, 0.2), 0))
        scaled: Floats = excess / (excess.max() + TINY)
        return scaled

    @cached_property
    def action(self) -> ActionTiming:
        return ActionTiming.find(self.level, self.excess, self.scale)

    def quantiles(self) -> Floats:
        return quantile_rows(self.level, QUANTILES)

    def colour(self) -> Floats:
        return self.typical(self.level - self.level.mean(axis=1, keepdims=True))

    def typical(self, series: Floats) -> Floats:
        """Some quantiles of `(step, column)`, and then its mean during the action."""
        return np.vstack([quantile_rows(series, QUANTILES[1:-1:2]), self.action.weights @ series])

    def aligned(self) -> Floats:
        return rows_at(smoothed(self.level, 1.5), self.action.around)

    def rhythm(self) -> Floats:
        beats = scalogram(np.log(self.power + 1e-9), _CYCLES_PER_STEP, width=0.25)
        rhythm: Floats = np.log(beats.mean(axis=0) + 1e-9)
        return rhythm


@dataclass(frozen=True, kw_only=True, eq=False)
class Motions:
    """The directions in which some channels move. Each method takes the first `channels` only."""

    centred: Floats
    """`(packet, channel)`."""
    paced: Floats
    """The covariance of what changes at a body's pace."""
    flicker: Floats
    """The covariance of what changes from packet to packet."""

    @classmethod
    def of(cls, channels: Floats, rate_hz: float) -> Self:
        centred = channels - channels.mean(axis=0)
        # The cosine transform keeps covariances, and turns smoothing into a product.
        paced = dct(centred, axis=0, norm="ortho") * _pace_filter(len(centred), rate_hz)
        flicker = np.diff(channels, 2, axis=0)
        return cls(
            centred=centred, paced=paced.T @ paced, flicker=flicker.T @ flicker / len(flicker)
        )

    def strongest(self, count: int, channels: int) -> Floats:
        return self._components(count, channels, None)

    def clearest(self, count: int, channels: int) -> Floats:
        """The components with the most motion for their flicker, the clearest last.

        A saturating receiver flickers in a few directions of its own, which this steers clear of.
        """
        noise = self.flicker[:channels, :channels]
        noise = noise + (0.05 * noise.trace() / channels + TINY) * np.eye(channels, dtype="f4")
        return self._components(count, channels, noise)

    def _components(self, count: int, channels: int, noise: Floats | None) -> Floats:
        last = max(0, channels - count), channels - 1
        _, axes = eigh(
            self.paced[:channels, :channels], noise, subset_by_index=last, check_finite=False
        )
        components: Floats = self.centred[:, :channels] @ axes
        return components


@lru_cache(maxsize=64)
def _pace_filter(length: int, rate_hz: float) -> Floats:
    """`(length, 1)`: what one smoothing less another does to each cosine."""
    response = np.zeros(2 * length)
    for sign, sigma in ((1, rate_hz / 60), (-1, rate_hz / 2)):
        weights = _gaussian(sigma)
        offsets = np.arange(len(weights)) - len(weights) // 2
        np.add.at(response, offsets % len(response), sign * weights)
    return np.fft.rfft(response).real[:length, None].astype(np.float32)


def floored_log(values: Floats, power: Floats) -> Floats:
    """The fastest band of `power`, at its quietest, stands for the noise."""
    level: Floats = np.log(values + 0.3 * quantile_rows(power[:, 0], 0.2))
    return level


def below_peak(level: Floats) -> Floats:
    relative: Floats = level - quantile_rows(level, 0.97).mean()
    return relative


def smoothed(series: Floats, sigma: float) -> Floats:
    """By a Gaussian along the first axis, with the ends mirrored."""
    rows = np.ascontiguousarray(series, np.float32).reshape(len(series), -1)
    return _filtered(rows, _gaussian(sigma)).reshape(series.shape)


@lru_cache(maxsize=64)
def _gaussian(sigma: float) -> Floats:
    reach = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    unit: Floats = (weights / weights.sum()).astype(np.float32)
    return unit


@vector_kernel
def _filtered(rows: Floats, weights: Floats) -> Floats:
    length, width = rows.shape
    padded = np.empty((length + len(weights) - 1, width), np.float32)
    for row in range(len(padded)):
        source = (row - len(weights) // 2) % (2 * length)
        source = min(source, 2 * length - 1 - source)
        for column in range(width):
            padded[row, column] = rows[source, column]
    filtered = np.zeros(length * width, np.float32)
    for tap in range(len(weights)):
        shifted, weight = padded.reshape(-1)[tap * width :], weights[tap]
        for at in range(len(filtered)):
            filtered[at] += weight * shifted[at]
    return filtered.reshape(length, width)


def median_rows(series: Floats) -> Floats:
    ordered = np.sort(series, axis=0)
    median: Floats = (ordered[(len(series) - 1) // 2] + ordered[len(series) // 2]) / 2
    return median


def quantile_rows(series: Floats, shares: float | Floats) -> Floats:
    places = shares * (len(series) - 1)
    ranks = round(places) if isinstance(places, float) else places.round().astype(int)
    rows: Floats = np.sort(series, axis=0)[ranks]
    return rows


def rows_at(series: Floats, instants: Floats) -> Floats:
    """Rows between the steps; beyond either end, the end."""
    instants = np.minimum(np.maximum(instants, 0), len(series) - 1.001)
    whole = instants.astype(int)
    part = (instants - whole)[:, None]
    rows: Floats = series[whole] * (1 - part) + series[whole + 1] * part
    return rows
