"""A Kalman filter that takes each series for a random walk seen through white noise."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel

Series = NDArray[np.float32]

# Keeps the gain above 0.39, so that a filter tuned on a still room can follow a person.
MIN_NOISE_RATIO = 0.25
MAX_NOISE_RATIO = 100.0


def estimate_noise_ratio(recordings: Iterable[Series]) -> Series:
    """Process variance over measurement variance, per column of `(time, series)` recordings.

    Under the model, first differences have variance q + 2r and lag-one covariance -r.
    """
    return noise_ratio_of(map(step_products, recordings))


def noise_ratio_of(products: Iterable[NDArray[np.floating]]) -> Series:
    """`estimate_noise_ratio`, from the `step_products` of each recording."""
    power, lagged = np.sum(list(products), axis=0)
    ratio = power / np.maximum(-lagged, 1e-30) - 2
    bounded: Series = np.clip(ratio, MIN_NOISE_RATIO, MAX_NOISE_RATIO).astype(np.float32)
    return bounded


@vector_kernel
def step_products(series: Series) -> NDArray[np.float64]:
    """`(2, series)`: the sums of each step times itself, and times the step before."""
    sums = np.zeros((2, series.shape[1]))
    for row in range(2, len(series)):
        for at in range(series.shape[1]):
            step = series[row, at] - series[row - 1, at]
            sums[0, at] += step * step
            sums[1, at] += step * (series[row - 1, at] - series[row - 2, at])
    return sums


def kalman_filter(series: Series, noise_ratio: Series) -> Series:
    """Filter `(time, series)` causally, starting from its first row.

    >>> kalman_filter(np.float32([[0], [3], [3]]), np.float32([1])).ravel().tolist()
    [0.0, 2.0, 2.625]
    """
    filtered = series.astype(np.float32, order="C")
    ratios = np.broadcast_to(noise_ratio, series.shape[1:]).astype(np.float32).ravel()
    _filter(filtered.reshape(len(series), len(ratios)), ratios)
    return filtered


@vector_kernel
def _filter(series: Series, noise_ratio: Series) -> None:
    # In units of the measurement variance, the variance after an update equals the gain.
    gain, one = np.ones_like(noise_ratio), np.float32(1)
    held, is_settled = np.empty_like(gain), False
    for row in range(1, len(series)):
        if not is_settled:
            is_settled = True
            for at in range(len(gain)):
                held[at] = one / (gain[at] + noise_ratio[at] + one)
                is_settled &= abs(one - held[at] - gain[at]) <= 2e-7 * gain[at]
                gain[at] = one - held[at]
        for at in range(len(gain)):
            series[row, at] += held[at] * (series[row - 1, at] - series[row, at])
