"""Wavelet denoising: section 4.2.2 of the correlation paper."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pywt
from numpy.typing import NDArray

from stillroom.jit import vector_kernel

WAVELET = "db8"
LEVELS = 2

_MEDIAN_OF_UNIT_NOISE = 0.6745
_TAPS = 4
_VECTOR = 32


def denoise(
    series: NDArray[np.float32], *, wavelet: str = WAVELET, levels: int = LEVELS
) -> NDArray[np.float32]:
    """Soft-threshold the details of each series in `(time, ...)` at its rigorous SURE threshold.

    The noise level comes from the finest details. A short series gets as many levels as it
    allows: with db8, two from 60 samples, one from 30, and none below that.
    """
    transforms = _detail_transforms(len(series), wavelet, levels)
    if not transforms:
        return series
    size = series[0].size
    # Whole vectors of the processor are several times quicker than a few numbers left over.
    denoised = np.zeros((len(series), -(-size // _VECTOR) * _VECTOR), np.float32)
    denoised[:, :size] = series.reshape(len(series), size)
    # Centred, so that a constant series has no details of rounding errors.
    centred, noise = denoised - denoised[0], None
    for analysis, synthesis in transforms:
        details = np.zeros((len(analysis.firsts), centred.shape[1]), np.float32)
        _add_product(*analysis, centred, details)
        sizes = np.abs(details.T, order="C")
        sizes.sort()
        if noise is None:
            middle = sizes[:, (len(details) - 1) // 2] + sizes[:, len(details) // 2]
            noise = middle / np.float32(2 * _MEDIAN_OF_UNIT_NOISE)
        _keep_noise(details, sure_threshold(sizes, noise))
        _add_product(*synthesis, details, denoised)
    return np.ascontiguousarray(denoised[:, :size]).reshape(series.shape)


@vector_kernel
def sure_threshold(sizes: NDArray[np.float32], noise: NDArray[np.float32]) -> NDArray[np.float32]:
    """The soft threshold that minimises Stein's unbiased estimate of risk, for each series.

    `sizes` is `(series, coefficient)`: absolute values in ascending order. `noise` is each
    series' standard deviation of noise.
    """
    series, count = sizes.shape
    thresholds, size = np.zeros(series, np.float32), np.empty(series, np.float32)
    below, least = np.zeros(series), np.full(series, np.inf)
    for i in range(count):
        for row in range(series):
            size[row] = sizes[row, i]
        for row in range(series):
            square = np.float64(size[row]) ** 2
            below[row] += square
            risk = np.float64(noise[row]) ** 2 * (count - 2 * (i + 1))
            risk += below[row] + (count - 1 - i) * square
            thresholds[row] = size[row] if risk < least[row] else thresholds[row]
            least[row] = risk if risk < least[row] else least[row]
    return thresholds


@vector_kernel
def _keep_noise(details: NDArray[np.float32], thresholds: NDArray[np.float32]) -> None:
    """Soft thresholding takes away the part of each detail that lies within the threshold.

    This leaves that part, negated.
    """
    for i in range(details.shape[0]):
        for k in range(details.shape[1]):
            limit, detail = thresholds[k], -details[i, k]
            detail = limit if detail > limit else detail
            details[i, k] = -limit if detail < -limit else detail


class _Band(NamedTuple):
    """A matrix in whose rows all that is not zero lies close together."""

    firsts: NDArray[np.intp]
    """The column at which each row of `weights` begins."""
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: NDArray[np.float64]) -> Self:
        columns = matrix.shape[1]
        firsts, lasts = (
            (matrix != 0).argmax(axis=1),
            columns - (matrix[:, ::-1] != 0).argmax(axis=1),
        )
        width = -((firsts - lasts).min() // _TAPS) * _TAPS
        padded = np.pad(matrix.astype(np.float32), ((0, 0), (0, width)))
        return cls(firsts, np.take_along_axis(padded, firsts[:, None] + np.arange(width), axis=1))


@lru_cache(maxsize=512)
def _detail_transforms(length: int, wavelet: str, levels: int) -> list[tuple[_Band, _Band]]:
    """Per level, finest first: the matrices from a series to its details, and back.

    With them, all tones of a window go through the transform in one pass of vector instructions.
    """
    levels = min(levels, pywt.dwt_max_level(length, wavelet))
    bands = pywt.wavedec(np.eye(length), wavelet, level=levels, axis=0)
    transforms = []
    for index in range(levels, 0, -1):
        size = len(bands[index])
        alone = [np.zeros((len(band), size)) for band in bands]
        alone[index] = np.eye(size)
        synthesis = pywt.waverec(alone, wavelet, axis=0)[:length]
        transforms.append((_Band.of(bands[index]), _Band.of(synthesis)))
    return transforms


@vector_kernel
def _add_product(
    firsts: NDArray[np.intp],
    weights: NDArray[np.float32],
    columns: NDArray[np.float32],
    total: NDArray[np.float32],
) -> None:
    last = len(columns) - 1
    for i in range(len(firsts)):
        for tap in range(0, weights.shape[1], _TAPS):
            # Several rows in one pass over the total. Those past the last weigh nothing.
            w, j = weights[i, tap : tap + _TAPS], firsts[i] + tap
            w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
            a, b = columns[min(j, last)], columns[min(j + 1, last)]
            c, d = columns[min(j + 2, last)], columns[min(j + 3, last)]
            for k in range(total.shape[1]):
                total[i, k] += w0 * a[k] + w1 * b[k] + w2 * c[k] + w3 * d[k]
