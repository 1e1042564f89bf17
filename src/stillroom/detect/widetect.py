"""WiDetect (Zhang et al. 2019): noise is new in every packet, and motion is not."""

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.boundaries import Threshold
from stillroom.detect.judging import Scorer
from stillroom.detect.measurements import TrainingSet
from stillroom.detect.windowed import Arrays, Extractor, Learnt, WindowMethod, WindowSettings
from stillroom.model import Model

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
    name = "widetect"
    settings_type = WindowSettings

    def feature_count(self, settings: WindowSettings) -> int:
        return 1

    def extractor(self, settings: WindowSettings) -> Extractor:
        return lambda window: [motion_statistic(window)]

    def learn(self, training: TrainingSet, settings: WindowSettings) -> Learnt:
        limit = Threshold.fit(training.features[:, 0], training.motion)
        return Learnt(limit.to_arrays(), {"threshold": round(limit.level, 3)})

    def untrained(self, settings: WindowSettings) -> Model:
        arrays = UNTRAINED.to_arrays()
        return Model(task="intrusion", method=self.name, settings=dict(settings), arrays=arrays)

    def scorer(self, arrays: Arrays, settings: WindowSettings) -> Scorer:
        limit = Threshold.from_arrays(arrays)
        return lambda features: limit.score(features[:, 0])


METHOD = WiDetect()
NEEDS_TRAINING, build, train = False, METHOD.build, METHOD.train
