"""How much moves at each pace, step by step: what all of the default method's features start from.

Models hold weights for exactly these numbers, so they never change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter1d

from stillroom.recognise.inputs.frames import TINY, pool
from stillroom.signal.scalogram import scalogram
from stillroom.signal.stored import Floats

Descriptors = dict[str, Floats]
"""Keyed `group.name`."""

QUANTILES = np.array([2, 10, 25, 40, 50, 60, 70, 80, 87, 93, 97, 100]) / 100
_OFFSETS = np.array([-45, -35, -27, -21, -16, -12, -9, -6, -3, 0, 3, 6, 9, 12, 16, 21, 27, 35, 45])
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
            stages=np.interp(np.linspace(0.03, 0.97, 12), spent / spent[-1], np.arange(steps)),
            before=slice(max(3, int(middle - 20 * scale))),
            after=slice(min(steps - 3, int(middle + 20 * scale)), None),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Envelope:
    """The power of some components, `(step, band)`."""

    power: Floats
    level: Floats
    """Its logarithm, floored a little below the noise."""
    excess: Floats
    """The amplitude above the noise, up to 1."""
    action: ActionTiming

    @classmethod
    def of(cls, components: Floats, bands: Floats, step: int, window_packets: int) -> Self:
        power = pool(scalogram(components, bands).sum(axis=2), step) + TINY
        level = floored_log(smoothed(power, 1), power)
        excess = np.sqrt(np.maximum(smoothed(power, 1.5) - quantile_rows(power, 0.2), 0))
        excess /= excess.max() + TINY
        action = ActionTiming.find(level, excess, min(1.0, window_packets / step / 95))
        return cls(power=power, level=level, excess=excess, action=action)

    def descriptors(self, prefix: str) -> Descriptors:
        level, action = self.level, self.action
        quantiles = quantile_rows(level, QUANTILES)
        colour = level - level.mean(axis=1, keepdims=True)
        aligned = rows_at(smoothed(level, 1.5), action.around)
        staged = rows_at(level, action.stages)
        lengths = np.append(np.diff(action.stages), action.stages[:5:-1] - action.stages[:6])
        rhythm = scalogram(np.log(self.power + 1e-9), _CYCLES_PER_STEP, width=0.25).mean(axis=0)
        descriptors = {
            "quantiles": quantiles,
            "relative_quantiles": quantiles - quantiles[-2].mean(),
            "colour": np.vstack(
                [quantile_rows(colour, QUANTILES[1:-1:2]), action.weights @ colour]
            ),
            "aligned": aligned - aligned.mean(),
            "aligned_bands": aligned - aligned.max(axis=0),
            "aligned_excess": rows_at(self.excess, action.around),
            "staged": staged - staged.mean(),
            "lengths": np.log(lengths + 0.5),
            "rhythm": np.log(rhythm + 1e-9),
        }
        return {f"{prefix}{name}": descriptor for name, descriptor in descriptors.items()}


def _paced_covariance(channel: Floats, rate_hz: float) -> Floats:
    """Of what changes at a body's pace."""
    paced = (smoothed(channel, rate_hz / 60) - smoothed(channel, rate_hz / 2)).astype(np.float64)
    covariance: Floats = paced.T @ paced
    return covariance


def strongest_motions(channel: Floats, count: int, rate_hz: float) -> Floats:
    axes = np.linalg.eigh(_paced_covariance(channel, rate_hz))[1][:, -count:]
    components: Floats = (channel - channel.mean(axis=0)) @ axes
    return components


def clearest_motions(channel: Floats, count: int, rate_hz: float) -> Floats:
    """The components with the most motion for their flicker from packet to packet.

    A saturating receiver flickers in a few directions of its own, which this steers clear of.
    """
    flicker = np.diff(channel, 2, axis=0).astype(np.float64)
    noise = flicker.T @ flicker / len(flicker)
    noise += (0.05 * np.trace(noise) / len(noise) + TINY) * np.eye(len(noise))
    axes = eigh(_paced_covariance(channel, rate_hz), noise)[1][:, -count:]
    components: Floats = (channel - channel.mean(axis=0)) @ axes
    return components


def floored_log(values: Floats, power: Floats) -> Floats:
    """The fastest band of `power`, at its quietest, stands for the noise."""
    level: Floats = np.log(values + 0.3 * quantile_rows(power[:, 0], 0.2))
    return level


def below_peak(level: Floats) -> Floats:
    relative: Floats = level - quantile_rows(level, 0.97).mean()
    return relative


def smoothed(series: Floats, sigma: float) -> Floats:
    smooth: Floats = gaussian_filter1d(series, sigma, axis=0)
    return smooth


def quantile_rows(series: Floats, shares: float | Floats) -> Floats:
    ranks = np.rint(np.multiply(shares, len(series) - 1)).astype(int)
    rows: Floats = np.sort(series, axis=0)[ranks]
    return rows


def rows_at(series: Floats, instants: Floats) -> Floats:
    """Rows between the steps; beyond either end, the end."""
    instants = np.clip(instants, 0, len(series) - 1.001)
    whole = instants.astype(int)
    part = (instants - whole)[:, None]
    rows: Floats = series[whole] * (1 - part) + series[whole + 1] * part
    return rows
