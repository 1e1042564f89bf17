"""Wavelet denoising: section 4.2.2 of the correlation paper."""

from functools import lru_cache

import numpy as np
import pywt
from numpy.typing import NDArray

from stillroom.jit import vector_kernel

WAVELET = "db8"
LEVELS = 2

_MEDIAN_OF_UNIT_NOISE = 0.6745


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
    columns = np.ascontiguousarray(series, np.float32).reshape(len(series), -1)
    denoised = columns.copy()
    # Centred, so that a constant series has no details of rounding errors.
    centred = columns - columns[0]
    noise = None
    for analysis, synthesis in transforms:
        details = np.zeros((len(analysis), columns.shape[1]), np.float32)
        _add_product(analysis, centred, details)
        sizes = np.abs(details.T, order="C")
        sizes.sort()
        if noise is None:
            middle = sizes[:, (len(details) - 1) // 2] + sizes[:, len(details) // 2]
            noise = middle / np.float32(2 * _MEDIAN_OF_UNIT_NOISE)
        threshold = sure_threshold(sizes, noise)
        # Soft thresholding takes away the part of each detail that lies within the threshold.
        _add_product(synthesis, -np.minimum(np.maximum(details, -threshold), threshold), denoised)
    return denoised.reshape(series.shape)


@vector_kernel
def sure_threshold(sizes: NDArray[np.float32], noise: NDArray[np.float32]) -> NDArray[np.float32]:
    """The soft threshold that minimises Stein's unbiased estimate of risk, for each series.

    `sizes` is `(series, coefficient)`: absolute values in ascending order. `noise` is each
    series' standard deviation of noise.
    """
    series, count = sizes.shape
    thresholds = np.zeros(series, np.float32)
    for row in range(series):
        variance = np.float64(noise[row]) ** 2
        below, least = 0.0, np.inf
        for i in range(count):
            square = np.float64(sizes[row, i]) ** 2
            below += square
            risk = variance * (count - 2 * (i + 1)) + below + (count - 1 - i) * square
            if risk < least:
                least, thresholds[row] = risk, sizes[row, i]
    return thresholds


@lru_cache(maxsize=128)
def _detail_transforms(
    length: int, wavelet: str, levels: int
) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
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
        transforms.append(
            (bands[index].astype(np.float32, order="C"), synthesis.astype(np.float32, order="C"))
        )
    return transforms


@vector_kernel
def _add_product(
    banded: NDArray[np.float32], columns: NDArray[np.float32], total: NDArray[np.float32]
) -> None:
    for i in range(banded.shape[0]):
        for j in range(banded.shape[1]):
            weight = banded[i, j]
            if weight != 0:
                for k in range(columns.shape[1]):
                    total[i, k] += weight * columns[j, k]
