"""Eigenvalues of correlation matrices, on which PADS and FIMD decide."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FLOOR = 1e-7


def largest_eigenvalues(matrices: NDArray[Any], count: int) -> NDArray[np.float64]:
    """From `(link, n, n)` to `(link, count)`: descending, as shares of the sum of all of them.

    >>> largest_eigenvalues(np.array([[[1, 0.5], [0.5, 1]]]), 3).tolist()
    [[0.75, 0.25, 0.0]]
    """
    values = np.linalg.eigvalsh(matrices)[:, ::-1].clip(min=0)
    shares = np.zeros((len(matrices), count))
    shares[:, : values.shape[1]] = values[:, :count]
    shares /= np.maximum(values.sum(axis=1, keepdims=True), _FLOOR)
    return shares


def packet_decorrelation(series: NDArray[Any]) -> NDArray[np.float64]:
    """The top two eigenvalues of the correlation between the packets of `(time, link, tone)`.

    In a quiet room all packets are alike and the first takes nearly everything, so the result is
    log10 of what the first leaves and of the second: the median over links, rising with motion.
    """
    centred = (series - series.mean(axis=2, keepdims=True)).astype(np.float64)
    length = np.sqrt((centred**2).sum(axis=2, keepdims=True))
    unit = centred / np.where(length > 0, length, 1)
    # The tone-by-tone product has the same eigenvalues as the far larger packet-by-packet one.
    first, second = largest_eigenvalues(unit.transpose(1, 2, 0) @ unit.transpose(1, 0, 2), 2).T
    logs: NDArray[np.float64] = np.log10(np.maximum([1 - first, second], _FLOOR))
    return np.median(logs, axis=1)
