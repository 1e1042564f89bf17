"""Correlation between subcarriers: sections 4.2.3 to 4.4 of the correlation paper."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel

RHO = 0.7


def min_max_scale(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """Equation 10: map each series in `(time, ...)` to [0, 1]; a constant one becomes 0.

    >>> min_max_scale(np.float32([[2, 7], [3, 7], [6, 7]])).tolist()
    [[0.0, 0.0], [0.25, 0.0], [1.0, 0.0]]
    """
    shifted = series - series.min(axis=0)
    spread = shifted.max(axis=0)
    scaled: NDArray[np.float32] = shifted / np.where(spread > 0, spread, np.float32(1))
    return scaled


def correlation_matrices(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """Equations 3 and 4: from `(time, link, tone)` to `(link, tone, tone)`.

    A constant tone has a correlation of 0 with every tone, itself included.
    """
    centred = series - series[0]
    centred -= centred.mean(axis=0)
    covariance = centred.transpose(1, 2, 0) @ centred.transpose(1, 0, 2)
    deviation = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    deviation[deviation == 0] = np.inf
    matrices: NDArray[np.float32] = covariance / deviation[:, :, None] / deviation[:, None, :]
    return matrices


def upper_triangle(matrices: NDArray[np.float32]) -> NDArray[np.float32]:
    """The entries with i < j: from `(..., tone, tone)` to `(..., pair)`."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(_upper_indices(matrices.shape[-1]), axis=-1)


def link_instability(history: NDArray[np.float32]) -> NDArray[np.float64]:
    """Equation 11 and the mean in equation 12, for `(window, link, pair)` upper triangles.

    Per link: each entry's variance over the windows, averaged. With one window only, the
    variance across the entries.
    """
    if len(history) == 1:
        across: NDArray[np.float64] = history[0].var(axis=1, dtype=np.float64)
        return across
    return _mean_variance(history)


def select_link(instability: NDArray[np.float64], matrices: NDArray[np.float32]) -> int:
    """Equation 12: the most stable link. A dead one, which never changes, does not count."""
    alive = matrices.trace(axis1=1, axis2=2) > 0
    return int(np.where(alive, instability, np.inf).argmin())


def detail_feature(matrix: NDArray[np.float32]) -> float:
    """D of equation 13, divided by its number of terms: the mean correlation of adjacent tones."""
    return float(matrix.diagonal(1).sum()) / (len(matrix) - 1)


def general_feature(matrix: NDArray[np.float32], rho: float = RHO) -> float:
    """G of equation 14, the sum of the correlations above `rho`, divided by the number of pairs.

    >>> matrix = np.float32([[1, 0.75, 0.25], [0.75, 1, 0.75], [0.25, 0.75, 1]])
    >>> detail_feature(matrix), general_feature(matrix)
    (0.75, 0.5)
    """
    entries = upper_triangle(matrix)
    return float(entries[entries > rho].sum()) / len(entries)


@cache
def _upper_indices(size: int) -> NDArray[np.intp]:
    return np.flatnonzero(np.triu(np.ones((size, size)), 1))


@vector_kernel
def _mean_variance(history: NDArray[np.float32]) -> NDArray[np.float64]:
    windows, links, pairs = history.shape
    variances = np.zeros(links)
    for link in range(links):
        mean = np.zeros(pairs, np.float32)
        for window in range(windows):
            for pair in range(pairs):
                mean[pair] += history[window, link, pair]
        mean /= np.float32(windows)
        for window in range(windows):
            total = np.float32(0)
            for pair in range(pairs):
                deviation = history[window, link, pair] - mean[pair]
                total += deviation * deviation
            variances[link] += total
    variances /= windows * pairs
    return variances
