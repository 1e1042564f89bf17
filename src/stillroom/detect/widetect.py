"""WiDetect (Zhang et al. 2019): noise is new in every packet, and motion is not."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillroom.detect.windowed import WindowMethod
from stillroom.detect.windowed.boundaries import Threshold
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.jit import vector_kernel
from stillroom.methods.model import Fitted
from stillroom.signal.stored import Arrays

UNTRAINED = Threshold(level=0.2, unit=0.15)


@vector_kernel
def motion_statistic(amplitude: NDArray[np.float32]) -> float:
    """The autocorrelation of power from one packet to the next, averaged over links and tones.

    It is near 0 for noise, whatever its strength, and near 1 for a channel that moves smoothly.
    """
    count, size = len(amplitude), amplitude[0].size
    columns = amplitude.reshape(count, size)
    # Of the power less the first packet's, so that a constant tone has no variance at all.
    sums, squares, products, last = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for packet in range(1, count):
        for k in range(size):
            power = np.float64(columns[packet, k]) ** 2 - np.float64(columns[0, k]) ** 2
            sums[k] += power
            squares[k] += power * power
            products[k] += power * last[k]
            last[k] = power
    total, changing = 0.0, 0
    for k in range(size):
        if squares[k] > 0:
            mean = sums[k] / count
            lagged = products[k] + mean * (last[k] - sums[k] - mean)
            total += lagged / (squares[k] - mean * sums[k])
            changing += 1
    # Taking the mean out biases the estimate for pure noise by -1/n.
    return total / changing + 1 / count


class WiDetect(WindowMethod[WindowSettings]):
    settings_type = WindowSettings
    needs_training = False

    def features(self, window: NDArray[np.float32], settings: WindowSettings) -> ArrayLike:
        return motion_statistic(window)

    def learn(self, training: TrainingFeatures, settings: WindowSettings) -> Fitted:
        limit = Threshold.fit(training.features[:, 0], training.motion)
        return Fitted(limit.to_arrays(), {"threshold": round(limit.level, 3)})

    def scorer(self, arrays: Arrays, settings: WindowSettings) -> Scorer:
        limit = Threshold.from_arrays(arrays) if arrays else UNTRAINED
        return lambda features: limit.score(features[:, 0])
