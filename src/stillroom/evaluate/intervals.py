"""Estimates with 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv, gammaincinv, stdtrit

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2


class Estimate(NamedTuple):
    """A figure with its 95% interval. `None` stands for what the data cannot say."""

    value: float | None
    low: float | None
    high: float | None

    def percent(self, digits: int = 1) -> str:
        """
        >>> proportion([1] * 9 + [0]).percent()
        '90.0 (55.5-99.7)'
        """
        return self.text(digits, scale=100)

    def text(self, digits: int = 1, *, scale: float = 1) -> str:
        value, low, high = ("?" if x is None else f"{scale * x:.{digits}f}" for x in self)
        if self.value is None:
            return "-"
        return value if self.low is None and self.high is None else f"{value} ({low}-{high})"


UNKNOWN = Estimate(None, None, None)


def proportion(
    hits: ArrayLike, trials: ArrayLike | None = None, *, clusters: ArrayLike | None = None
) -> Estimate:
    """`sum(hits) / sum(trials)`, with a Clopper-Pearson interval.

    Each entry is one unit of evidence, however many `trials` (default 1) it holds: overlapping
    windows do not narrow the interval. Entries that share a value of `clusters`, such as a
    recording or a person, may fail together; the more they do, the fewer units they count for
    (the effective sample size of Korn and Graubard, 1998).
    """
    successes = np.asarray(hits, np.float64)
    counts = np.ones_like(successes) if trials is None else np.asarray(trials, np.float64)
    used = counts > 0
    if not used.any():
        return UNKNOWN
    share = float(successes.sum() / counts.sum())
    units = float(counts.sum() ** 2 / (counts**2).sum())
    if clusters is not None:
        _, cluster = np.unique(np.asarray(clusters)[used], return_inverse=True)
        residuals = np.bincount(cluster, (successes - share * counts)[used])
        if (size := len(residuals)) > 1 and residuals.any():
            variance = size / (size - 1) * (residuals**2).sum() / counts.sum() ** 2
            few = (stdtrit(used.sum() - 1, _TAIL) / stdtrit(size - 1, _TAIL)) ** 2
            units = min(units, max(size, few * share * (1 - share) / variance))
    good, bad = share * units, (1 - share) * units
    return Estimate(
        share,
        float(betaincinv(good, bad + 1, _TAIL)) if good else 0.0,
        float(betaincinv(good + 1, bad, 1 - _TAIL)) if bad else 1.0,
    )


def rate_per_hour(count: int, duration_s: float) -> Estimate:
    """With the exact Poisson interval.

    >>> rate_per_hour(0, 3600).text()
    '0.0 (0.0-3.7)'
    """
    if duration_s <= 0:
        return UNKNOWN
    hours = duration_s / 3600
    low = float(gammaincinv(count, _TAIL)) if count else 0.0
    return Estimate(count / hours, low / hours, float(gammaincinv(count + 1, 1 - _TAIL)) / hours)


def median(values: ArrayLike) -> Estimate:
    """With the interval of order statistics, which needs six values.

    >>> median(range(1, 11))
    Estimate(value=5.5, low=2.0, high=9.0)
    """
    ordered = np.sort(np.asarray(values, np.float64))
    if not len(ordered):
        return UNKNOWN
    rank = int((bdtr(np.arange(len(ordered)), len(ordered), 0.5) <= _TAIL).sum())
    low, high = (float(ordered[rank - 1]), float(ordered[-rank])) if rank else (None, None)
    return Estimate(float(np.median(ordered)), low, high)
