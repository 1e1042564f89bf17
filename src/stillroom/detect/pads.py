"""PADS (Qian et al. 2014): the largest eigenvalues of amplitude and phase correlation, an SVM.

With `variant="svm"`, the form that the correlation paper compares against: its own preprocessing,
and the ten largest eigenvalues of the correlation between tones, on amplitude alone.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.correlation_svm import RivalSettings, preprocessed
from stillroom.detect.windowed import Extractor, WindowMethod
from stillroom.detect.windowed.boundaries import learn_svm, stored_svm
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import MIN_TRAINING_WINDOWS, TrainingFeatures
from stillroom.methods.model import Fitted
from stillroom.signal.correlation import correlation_matrices
from stillroom.signal.eigenvalues import largest_eigenvalues, packet_decorrelation
from stillroom.signal.outliers import inliers
from stillroom.signal.phase import detrended_phase
from stillroom.signal.stored import Arrays, Floats
from stillroom.signal.windows import Windows

_TONE_EIGENVALUES = 10
_AMPLITUDE = 2
_WITH_PHASE = "with_phase"


def _packet_features(windows: Windows) -> Floats:
    """The packets are `(time, amplitude then phase, link, tone)`."""
    features = np.full((len(windows), 2, _AMPLITUDE), np.nan)
    for part, series in enumerate(map(windows.over, windows.packets.swapaxes(0, 1))):
        features[:, part] = windows.median_over_links(packet_decorrelation(series, inliers(series)))
    return features


def _tone_features(windows: Windows) -> Floats:
    matrices = np.array(list(map(correlation_matrices, preprocessed(windows))))
    return windows.median_over_links(largest_eigenvalues(matrices, _TONE_EIGENVALUES))


class Pads(WindowMethod[RivalSettings]):
    settings_type = RivalSettings

    def packets(
        self, csi: NDArray[Any], subcarriers: NDArray[Any], settings: RivalSettings
    ) -> NDArray[np.float32]:
        amplitude = super().packets(csi, subcarriers, settings)
        if settings.variant == "svm":
            return amplitude
        if not np.iscomplexobj(csi):
            return amplitude[:, None]
        return np.stack((amplitude, detrended_phase(csi, subcarriers)), axis=1)

    def extractor(self, settings: RivalSettings) -> Extractor:
        return _tone_features if settings.variant == "svm" else _packet_features

    def learn(self, training: TrainingFeatures, settings: RivalSettings) -> Fitted:
        """One SVM for radios that give phase and one for those that do not."""
        if settings.variant == "svm":
            return learn_svm(training, settings)
        plain = learn_svm(replace(training, features=training.features[:, :_AMPLITUDE]), settings)
        phased = training[np.isfinite(training.features[:, -1])]
        if min(phased.motion.sum(), (~phased.motion).sum()) < MIN_TRAINING_WINDOWS:
            return Fitted(plain.arrays, {**plain.summary, "uses_phase": False})
        full = learn_svm(phased, settings, _WITH_PHASE)
        return Fitted({**plain.arrays, **full.arrays}, {**full.summary, "uses_phase": True})

    def scorer(self, arrays: Arrays, settings: RivalSettings) -> Scorer:
        if settings.variant == "svm":
            return stored_svm(arrays, _TONE_EIGENVALUES).margin
        plain = stored_svm(arrays, _AMPLITUDE)
        has_phase = any(name.startswith(_WITH_PHASE) for name in arrays)
        full = stored_svm(arrays, 2 * _AMPLITUDE, _WITH_PHASE) if has_phase else None

        def score(features: Floats) -> Floats:
            if full and np.isfinite(features).all():
                return full.margin(features)
            return plain.margin(features[:, :_AMPLITUDE])

        return score
