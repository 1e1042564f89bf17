"""Outlier removal by the local outlier factor: section 4.2.1 of the correlation paper."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel
from stillroom.signal.windows import Windows

NEIGHBOUR_SHARE = 0.4
THRESHOLD = 1.5


def local_outlier_factor(
    points: NDArray[np.float32], neighbours: int | None = None
) -> NDArray[np.float64]:
    """Equations 8 and 9, for `(point, coordinate)`: near 1 inside a cluster, greater outside.

    The paper leaves k, `neighbours`, open. Here it is 40% of the points, and never over half: a
    step in transmit power then stands out even if it lasts for a third of the window.

    >>> local_outlier_factor(np.float32([[0], [1], [2], [3], [30]]), 2).round(1).tolist()
    [1.0, 1.0, 1.0, 1.0, 18.3]
    """
    return next(_factors_in(Windows.one(points), neighbours))


def remove_outliers(
    amplitude: NDArray[np.float32], *, neighbours: int | None = None, threshold: float = THRESHOLD
) -> NDArray[np.float32]:
    """Drop the packets of `(time, ...)` whose factor is above `threshold`, the paper's xi.

    A packet's amplitudes on all links are one point.
    """
    return amplitude[next(inliers(Windows.one(amplitude), neighbours, threshold))]


def inliers(
    windows: Windows, neighbours: int | None = None, threshold: float = THRESHOLD
) -> Iterator[NDArray[np.bool_]]:
    """For each window, the packets that `remove_outliers` keeps."""
    return (factors <= threshold for factors in _factors_in(windows, neighbours))


def _factors_in(windows: Windows, neighbours: int | None) -> Iterator[NDArray[np.float64]]:
    points = np.ascontiguousarray(windows.packets, np.float32)
    points = points.reshape(len(points), math.prod(points.shape[1:]))
    distances, earlier_first = np.empty((0, 0), np.float32), 0
    for first, end in windows.bounds.tolist():
        distances = _distances(points[first:end], distances, first - earlier_first)
        count, earlier_first = end - first, first
        if count < 2:
            yield np.ones(count)
        else:
            k = min(neighbours or round(NEIGHBOUR_SHARE * count), count // 2)
            yield _factors(distances, np.sort(distances)[:, k - 1].copy())


@vector_kernel
def _distances(
    points: NDArray[np.float32], earlier: NDArray[np.float32], shift: int
) -> NDArray[np.float32]:
    """`earlier` holds the distances in a window that began `shift` points before this one."""
    count, size = points.shape
    distances = np.empty((count, count), np.float32)
    known = max(len(earlier) - shift, 0)
    for i in range(known):
        row = earlier[shift + i, shift:]
        for j in range(known):
            distances[i, j] = row[j]
    for i in range(known, count):
        distances[i, i] = np.inf
        for j in range(i):
            total = np.float32(0)
            for k in range(size):
                difference = points[i, k] - points[j, k]
                total += difference * difference
            distances[i, j] = distances[j, i] = np.sqrt(total)
    return distances


@vector_kernel
def _factors(
    distances: NDArray[np.float32], k_distance: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Points tied with the k-th neighbour are neighbours too.

    Distances are symmetric, so each row `o` adds its part to all points `p` at once.
    """
    count = len(distances)
    zero, one = np.float32(0), np.float32(1)
    reach, sizes = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for o in range(count):
        least = k_distance[o]
        for p in range(count):
            distance = distances[o, p]
            is_near = distance <= k_distance[p]
            reach[p] += (distance if distance > least else least) if is_near else zero
            sizes[p] += one if is_near else zero
    around, factors = np.zeros(count, np.float32), np.empty(count)
    for o in range(count):
        # Repeated packets would otherwise be infinitely dense.
        factors[o] = density = np.float32(1 / (reach[o] / sizes[o] + 1e-10))
        for p in range(count):
            around[p] += density if distances[o, p] <= k_distance[p] else zero
    for p in range(count):
        factors[p] = around[p] / sizes[p] / factors[p]
    return factors
