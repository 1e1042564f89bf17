"""WiDetect (Zhang et al. 2019): noise is new in every packet, and motion is not."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillroom.detect.windowed import WindowMethod
from stillroom.detect.windowed.boundaries import Threshold
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.methods.model import Fitted
from stillroom.signal.stored import Arrays

UNTRAINED = Threshold(level=0.2, unit=0.15)


def motion_statistic(amplitude: NDArray[np.float32]) -> float:
    """The autocorrelation of power from one packet to the next, averaged over links and tones.

    It is near 0 for noise, whatever its strength, and near 1 for a channel that moves smoothly.
    """
    power = np.square(amplitude.reshape(len(amplitude), -1), dtype=np.float64)
    power -= power[0]
    power -= power.mean(axis=0)
    variance = np.einsum("tk,tk->k", power, power)
    lagged = np.einsum("tk,tk->k", power[1:], power[:-1])
    changing = variance > 0
    # Taking the mean out biases the estimate for pure noise by -1/n.
    return float((lagged[changing] / variance[changing]).mean()) + 1 / len(power)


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
