"""Outlier removal by the local outlier factor: section 4.2.1 of the correlation paper."""

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import kernel, vector_kernel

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
    if len(points) < 2:
        return np.ones(len(points))
    neighbours = min(neighbours or round(NEIGHBOUR_SHARE * len(points)), len(points) // 2)
    distances = _distances(np.ascontiguousarray(points, np.float32))
    return _factors(distances, np.sort(distances)[:, neighbours - 1].copy())


def remove_outliers(
    amplitude: NDArray[np.float32], *, neighbours: int | None = None, threshold: float = THRESHOLD
) -> NDArray[np.float32]:
    """Drop the packets of `(time, ...)` whose factor is above `threshold`, the paper's xi.

    A packet's amplitudes on all links are one point.
    """
    factors = local_outlier_factor(amplitude.reshape(len(amplitude), -1), neighbours)
    return amplitude[factors <= threshold]


@vector_kernel
def _distances(points: NDArray[np.float32]) -> NDArray[np.float32]:
    count, size = points.shape
    distances = np.empty((count, count), np.float32)
    for i in range(count):
        distances[i, i] = np.inf
        for j in range(i):
            total = np.float32(0)
            for k in range(size):
                difference = points[i, k] - points[j, k]
                total += difference * difference
            distances[i, j] = distances[j, i] = np.sqrt(total)
    return distances


@kernel
def _factors(
    distances: NDArray[np.float32], k_distance: NDArray[np.float32]
) -> NDArray[np.float64]:
    count = len(distances)
    near = np.empty((count, count + 1), np.int32)
    sizes = np.zeros(count, np.int32)
    density = np.empty(count)
    for p in range(count):
        # Points tied with the k-th neighbour are neighbours too.
        size = 0
        for o in range(count):
            near[p, size] = o
            size += distances[p, o] <= k_distance[p]
        reach = 0.0
        for o in near[p, :size]:
            reach += max(k_distance[o], distances[p, o])
        # Repeated packets would otherwise be infinitely dense.
        density[p] = 1 / (reach / size + 1e-10)
        sizes[p] = size
    factors = np.empty(count)
    for p in range(count):
        total = 0.0
        for o in near[p, : sizes[p]]:
            total += density[o]
        factors[p] = total / sizes[p] / density[p]
    return factors
