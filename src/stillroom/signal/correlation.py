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
    return _scaled(_columns(series)).reshape(series.shape)


def covariance_matrices(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """From `(time, link, tone)` to `(link, tone, tone)`, summed and not averaged over time."""
    centred = _centred(_columns(series)).reshape(series.shape)
    # numpy's product of an array with itself takes a way that is slower at this size.
    matrices: NDArray[np.float32] = centred.transpose(1, 2, 0) @ centred.copy().swapaxes(0, 1)
    return matrices


def correlation_matrices(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """Equations 3 and 4: from `(time, link, tone)` to `(link, tone, tone)`.

    A constant tone has a correlation of 0 with every tone, itself included.
    """
    return _normalised(covariance_matrices(series))


def upper_triangle(matrices: NDArray[np.float32]) -> NDArray[np.float32]:
    """The entries with i < j: from `(..., tone, tone)` to `(..., pair)`."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(_upper_indices(matrices.shape[-1]), axis=-1)


class LinkHistory:
    """The `(link, pair)` upper triangles of the last so many windows."""

    def __init__(self, windows: int) -> None:
        self._size, self._seen = windows, 0

    def instability(self, entries: NDArray[np.float32]) -> NDArray[np.float64]:
        """Take the next window in, and give equation 11 and the mean in equation 12.

        Per link: each entry's variance over the windows, averaged. With one window only, the
        variance across the entries.
        """
        if not self._seen:
            self._entries = np.zeros((self._size, *entries.shape), np.float32)
            self._sums = np.zeros((2, *entries.shape))
        oldest, self._seen = self._entries[self._seen % self._size], self._seen + 1
        count = min(self._seen, self._size)
        over_time = _exchange(oldest, entries, self._sums, count)
        return over_time if count > 1 else entries.var(axis=1, dtype=np.float64)


def link_instability(history: NDArray[np.float32]) -> NDArray[np.float64]:
    """What `LinkHistory` gives after all of `(window, link, pair)`."""
    return [*map(LinkHistory(len(history)).instability, history)][-1]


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


def _columns(series: NDArray[np.float32]) -> NDArray[np.float32]:
    values = np.ascontiguousarray(series, np.result_type(series, np.float32))
    return values.reshape(len(series), -1)


@vector_kernel
def _scaled(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    count, size = columns.shape
    low, high, scaled = columns[0].copy(), columns[0].copy(), np.empty_like(columns)
    for row in range(count):
        for k in range(size):
            value = columns[row, k]
            low[k] = value if value < low[k] else low[k]
            high[k] = value if value > high[k] else high[k]
    for k in range(size):
        high[k] = high[k] - low[k] if high[k] > low[k] else 1
    for row in range(count):
        for k in range(size):
            scaled[row, k] = (columns[row, k] - low[k]) / high[k]
    return scaled


@vector_kernel
def _centred(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """The first row goes first, so that a constant column becomes exactly 0."""
    count, size = columns.shape
    mean, centred = np.zeros(size, columns.dtype), np.empty_like(columns)
    for row in range(count):
        for k in range(size):
            centred[row, k] = columns[row, k] - columns[0, k]
            mean[k] += centred[row, k]
    for k in range(size):
        mean[k] /= count
    for row in range(count):
        for k in range(size):
            centred[row, k] -= mean[k]
    return centred


@vector_kernel
def _normalised(covariances: NDArray[np.float32]) -> NDArray[np.float32]:
    links, tones, _ = covariances.shape
    scale = np.empty(tones, covariances.dtype)
    for link in range(links):
        for i in range(tones):
            scale[i] = 1 / np.sqrt(covariances[link, i, i]) if covariances[link, i, i] > 0 else 0
        for i in range(tones):
            for j in range(tones):
                covariances[link, i, j] *= scale[i] * scale[j]
    return covariances


@vector_kernel
def _exchange(
    oldest: NDArray[np.float32], entries: NDArray[np.float32], sums: NDArray[np.float64], count: int
) -> NDArray[np.float64]:
    """Put `entries` in the place of `oldest`, also in the sums of values and of their squares."""
    links, pairs = entries.shape
    variances = np.empty(links)
    for link in range(links):
        total = 0.0
        for pair in range(pairs):
            old, new = np.float64(oldest[link, pair]), np.float64(entries[link, pair])
            oldest[link, pair] = entries[link, pair]
            sums[0, link, pair] += new - old
            sums[1, link, pair] += new * new - old * old
            total += count * sums[1, link, pair] - sums[0, link, pair] ** 2
        variances[link] = max(total, 0.0) / (count * count * pairs)
    return variances
