"""A Kalman filter that takes each series for a random walk seen through white noise."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float32]

# Keeps the gain above 0.39, so that a filter tuned on a still room can follow a person.
MIN_NOISE_RATIO = 0.25
MAX_NOISE_RATIO = 100.0


def estimate_noise_ratio(recordings: Sequence[Series]) -> Series:
    """Process variance over measurement variance, per column of `(time, series)` recordings.

    Under the model, first differences have variance q + 2r and lag-one covariance -r.
    """
    power, lagged = np.zeros((2, recordings[0].shape[1]))
    for series in recordings:
        steps = np.diff(series, axis=0)
        power += (steps[1:] ** 2).sum(axis=0, dtype=np.float64)
        lagged += (steps[1:] * steps[:-1]).sum(axis=0, dtype=np.float64)
    ratio = power / np.maximum(-lagged, 1e-30) - 2
    return np.clip(ratio, MIN_NOISE_RATIO, MAX_NOISE_RATIO).astype(np.float32)


def kalman_filter(series: Series, noise_ratio: Series) -> Series:
    """Filter `(time, series)` causally, starting from its first row.

    >>> kalman_filter(np.float32([[0], [3], [3]]), np.float32([1])).ravel().tolist()
    [0.0, 2.0, 2.625]
    """
    filtered = series.astype(np.float32)
    # In units of the measurement variance, the variance after an update equals the gain.
    gain = np.ones_like(noise_ratio)
    for row in range(1, len(filtered)):
        predicted = gain + noise_ratio
        gain = predicted / (predicted + 1)
        filtered[row] += (1 - gain) * (filtered[row - 1] - filtered[row])
    return filtered
