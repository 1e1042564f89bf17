"""The largest eigenvalues of many small matrices, on which PADS, FIMD and R-PMD decide.

LAPACK takes one matrix at a time, and at 30 x 30 most of its time is overhead. Here the same steps
(Householder reduction, bisection, inverse iteration) run on many side by side, one in each lane of
the last axis, so that every inner loop uses vector instructions.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel
from stillroom.signal.stored import Floats
from stillroom.signal.windows import Windows

_FLOOR = 1e-7
_LANES = 64
_HALVINGS = 46
_NEGLIGIBLE = 1e-30
"""Beside a trace of 1."""


def largest_eigenvalues(matrices: NDArray[Any], count: int) -> Floats:
    """From covariances `(..., n, n)` to `(..., count)`: descending, as shares of the trace.

    >>> largest_eigenvalues(np.array([[[1, 0.5], [0.5, 1]]]), 3).round(12).tolist()
    [[0.75, 0.25, 0.0]]
    """
    shares = [_bisect(_reduce(batch), count).T for batch in _batches(matrices)]
    return np.concatenate(shares).reshape(*matrices.shape[:-2], count)


def principal_variances(covariances: NDArray[Any], count: int) -> Floats:
    """From `(..., n, n)` to `(..., n)`: the share of the trace that each variable keeps in the
    `count` principal components."""
    count = min(count, covariances.shape[-1])
    reduced = map(_reduce, _batches(covariances))
    shares = [_kept_variances(batch, _bisect(batch, count)) for batch in reduced]
    return np.concatenate(shares).reshape(covariances.shape[:-1])


def packet_decorrelation(
    windows: Windows, kept: Iterable[NDArray[np.bool_]] | None = None
) -> Floats:
    """`(window, link, 2)`: the top two eigenvalues of the correlation between a window's packets.

    In a quiet room all packets are alike and the first takes nearly everything, so the result is
    log10 of what the first leaves and of the second, which both rise with motion. `kept` says, for
    each window, which of its packets count.
    """
    unit = _unit_shapes(np.ascontiguousarray(windows.packets, np.float32))
    counted = (
        np.ones(np.diff(windows.bounds).sum(), bool) if kept is None else np.concatenate([*kept])
    )
    # The tone-by-tone product has the same eigenvalues as the far larger packet-by-packet one.
    shares = largest_eigenvalues(_products(unit, windows.bounds, counted), 2)
    shares[..., 0] = 1 - shares[..., 0]
    return np.log10(np.maximum(shares, _FLOOR))


def _batches(matrices: NDArray[Any]) -> list[Floats]:
    stack = np.ascontiguousarray(matrices, np.float64).reshape(-1, *matrices.shape[-2:])
    return [stack[first : first + _LANES] for first in range(0, len(stack), _LANES)]


@vector_kernel
def _unit_shapes(series: NDArray[np.float32]) -> Floats:
    """From `(time, link, tone)` to `(link, time, tone)`, with a mean of 0 and a length of 1."""
    packets, links, tones = series.shape
    unit = np.empty((links, packets, tones))
    for packet in range(packets):
        for link in range(links):
            total = power = 0.0
            for tone in range(tones):
                total += series[packet, link, tone]
            mean = total / tones
            for tone in range(tones):
                power += (series[packet, link, tone] - mean) ** 2
            scale = 1 / np.sqrt(power) if power > 0 else 0.0
            for tone in range(tones):
                unit[link, packet, tone] = (series[packet, link, tone] - mean) * scale
    return unit


@vector_kernel
def _products(unit: Floats, bounds: NDArray[np.intp], counted: NDArray[np.bool_]) -> Floats:
    """`(window, link, tone, tone)`, each from the one before and the packets that came or went.

    `counted` has an entry for each packet of each window, end to end.
    """
    links, packets, tones = unit.shape
    products = np.empty((len(bounds), links, tones, tones))
    for link in range(links):
        total, inside = np.zeros((tones, tones)), np.zeros(packets, np.bool_)
        entry = earlier_first = 0
        for window in range(len(bounds)):
            first, end = bounds[window, 0], bounds[window, 1]
            for packet in range(earlier_first, end):
                wanted = packet >= first and counted[entry + packet - first]
                if wanted != inside[packet]:
                    inside[packet] = wanted
                    for i in range(tones):
                        weight = unit[link, packet, i] if wanted else -unit[link, packet, i]
                        for j in range(tones):
                            total[i, j] += weight * unit[link, packet, j]
            entry, earlier_first, trace = entry + end - first, first, 0.0
            for i in range(tones):
                trace += total[i, i]
            for i in range(tones):
                for j in range(tones):
                    # Each packet adds 1 to the trace, or nothing; less is left over from rounding.
                    products[window, link, i, j] = total[i, j] if trace > 0.5 else 0.0
    return products


@vector_kernel
def _reduce(matrices: Floats) -> Floats:
    """From `(lane, n, n)` to `(n, n, lane)`: tridiagonal, with the same eigenvalues over the trace.

    The result is on and just above the diagonal. Below it, each column holds the `v` of the
    reflection `I - v v'` that cleared it.
    """
    lanes, n, _ = matrices.shape
    a, w = np.empty((n, n, lanes)), np.empty((n, lanes))
    sums = np.empty(lanes)
    for lane in range(lanes):
        trace = 0.0
        for i in range(n):
            trace += matrices[lane, i, i]
        sums[lane] = 1 / trace if trace > 0 else 0.0
    for i in range(n):
        for lane in range(lanes):
            for j in range(i + 1):
                a[i, j, lane] = matrices[lane, i, j] * sums[lane]
    v = np.empty((n, lanes))
    for k in range(n - 1):
        sums[:] = 0
        for i in range(k + 1, n):
            for lane in range(lanes):
                sums[lane] += a[i, k, lane] ** 2
        for lane in range(lanes):
            length = np.copysign(np.sqrt(sums[lane]), a[k + 1, k, lane])
            a[k, k + 1, lane] = -length
            a[k + 1, k, lane] += length
            is_clear = sums[lane] < _NEGLIGIBLE**2
            sums[lane] = 0.0 if is_clear else 1 / np.sqrt(length * a[k + 1, k, lane])
        for i in range(k + 1, n):
            for lane in range(lanes):
                a[i, k, lane] = v[i, lane] = a[i, k, lane] * sums[lane]
                w[i, lane] = a[i, i, lane] * v[i, lane]
            for j in range(k + 1, i):
                for lane in range(lanes):
                    w[i, lane] += a[i, j, lane] * v[j, lane]
                for lane in range(lanes):
                    w[j, lane] += a[i, j, lane] * v[i, lane]
        sums[:] = 0
        for i in range(k + 1, n):
            for lane in range(lanes):
                sums[lane] += v[i, lane] * w[i, lane] / 2
        for i in range(k + 1, n):
            for lane in range(lanes):
                w[i, lane] -= sums[lane] * v[i, lane]
            for j in range(k + 1, i + 1):
                for lane in range(lanes):
                    a[i, j, lane] -= v[i, lane] * w[j, lane] + w[i, lane] * v[j, lane]
    return a


@vector_kernel
def _bisect(a: Floats, count: int) -> Floats:
    """`(count, lane)`. The pivots of `a - x I` are positive once for each eigenvalue above `x`."""
    n, _, lanes = a.shape
    values = np.zeros((count, lanes))
    pivots, above = np.empty(lanes), np.empty(lanes)
    for rank in range(min(count, n)):
        step = 0.5
        values[rank] = step
        for _ in range(_HALVINGS):
            for lane in range(lanes):
                pivots[lane] = a[0, 0, lane] - values[rank, lane]
                above[lane] = 1.0 if pivots[lane] >= 0 else 0.0
            for i in range(1, n):
                for lane in range(lanes):
                    coupling = a[i - 1, i, lane] ** 2 + _NEGLIGIBLE**2
                    pivots[lane] = a[i, i, lane] - values[rank, lane] - coupling / pivots[lane]
                    above[lane] += 1.0 if pivots[lane] >= 0 else 0.0
            step /= 2
            for lane in range(lanes):
                values[rank, lane] += step if above[lane] > rank else -step
    return values


@vector_kernel
def _kept_variances(a: Floats, values: Floats) -> Floats:
    """`(lane, n)`: the sum over `values` of each one times its eigenvector's squares."""
    n, _, lanes = a.shape
    vectors, pivots = np.empty((len(values), n, lanes)), np.empty((n, lanes))
    sums, variances = np.empty(lanes), np.zeros((lanes, n))
    for rank in range(len(values)):
        z = vectors[rank]
        for i in range(n):
            start = np.sin(1.0 + i * i + 7 * rank * i)  # anything that favours no direction
            for lane in range(lanes):
                coupling = a[i - 1, i, lane] ** 2 / pivots[i - 1, lane] if i else 0.0
                pivot = a[i, i, lane] - values[rank, lane] - coupling
                pivots[i, lane], z[i, lane] = pivot if abs(pivot) > 1e-16 else 1e-16, start
        for _ in range(2):
            for i in range(1, n):
                for lane in range(lanes):
                    z[i, lane] -= a[i - 1, i, lane] / pivots[i - 1, lane] * z[i - 1, lane]
            for i in range(n - 1, -1, -1):
                for lane in range(lanes):
                    later = a[i, i + 1, lane] * z[i + 1, lane] if i < n - 1 else 0.0
                    z[i, lane] = (z[i, lane] - later) / pivots[i, lane]
            # Equal eigenvalues would otherwise give one vector twice.
            for earlier in range(rank):
                _project_out(z, vectors[earlier], 0, sums)
            _dot(z, z, 0, sums)
            for i in range(n):
                for lane in range(lanes):
                    z[i, lane] /= np.sqrt(sums[lane] + _NEGLIGIBLE)
    for k in range(n - 2, -1, -1):
        for i in range(k + 1, n):
            for lane in range(lanes):
                pivots[i, lane] = a[i, k, lane]
        for rank in range(len(values)):
            _project_out(vectors[rank], pivots, k + 1, sums)
    for rank in range(len(values)):
        for i in range(n):
            for lane in range(lanes):
                variances[lane, i] += values[rank, lane] * vectors[rank, i, lane] ** 2
    return variances


@vector_kernel
def _dot(z: Floats, v: Floats, first: int, sums: Floats) -> None:
    sums[:] = 0
    for i in range(first, len(z)):
        for lane in range(len(sums)):
            sums[lane] += z[i, lane] * v[i, lane]


@vector_kernel
def _project_out(z: Floats, v: Floats, first: int, sums: Floats) -> None:
    """`z -= v v' z`, from the row `first` on."""
    _dot(z, v, first, sums)
    for i in range(first, len(z)):
        for lane in range(len(sums)):
            z[i, lane] -= sums[lane] * v[i, lane]
