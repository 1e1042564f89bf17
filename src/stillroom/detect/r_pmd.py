"""R-PMD (Zhu et al. 2015): how far the profile of variance is from the quiet room's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from stillroom.detect.windowed import WindowMethod, live_links
from stillroom.detect.windowed.boundaries import Threshold, balanced_error
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.methods.model import Fitted
from stillroom.signal.stored import Arrays, Floats, checked_array
from stillroom.signal.windows import normalise_gain

PROFILE_SIZE = 15
_QUANTILES = (np.arange(PROFILE_SIZE) + 0.5) / PROFILE_SIZE


class RPmdSettings(WindowSettings):
    components: int = Field(default=3, ge=1, le=128)
    """The principal components that the filter keeps."""


def variance_profile(amplitude: NDArray[np.float32], components: int) -> Floats:
    """Quantiles of the tones' variances after PCA filtering, for `(time, link, tone)`.

    Each link's mean amplitude is its unit, and quantiles let radios of any shape be compared.
    """
    level = amplitude.mean(axis=(0, 2), keepdims=True)
    centred = (amplitude - amplitude.mean(axis=0)) / np.maximum(level, 1e-30)
    covariance = centred.transpose(1, 2, 0) @ centred.transpose(1, 0, 2) / len(centred)
    values, vectors = np.linalg.eigh(covariance)
    variances = (vectors[:, :, -components:] ** 2 * values[:, None, -components:]).sum(axis=2)
    ordered = np.sort(variances, axis=None)
    profile: Floats = ordered[(_QUANTILES * len(ordered)).astype(int)].astype(np.float64)
    return profile


def best_links(amplitude: NDArray[np.float32]) -> NDArray[np.float32]:
    """The stronger half of the links; on the others, noise hides the motion."""
    order = np.argsort(-amplitude.mean(axis=(0, 2)), kind="stable")
    return amplitude[:, order[: (len(order) + 1) // 2]]


def earth_movers_distance(profiles: Floats, quiet: Floats) -> Floats:
    """In one dimension it is the mean distance between equal quantiles.

    >>> earth_movers_distance(np.array([[1.0, 5.0]]), np.array([0.0, 2.0])).tolist()
    [2.0]
    """
    distances: Floats = np.abs(profiles - quiet).mean(axis=1)
    return distances


def _statistic(profiles: Floats, quiet: Floats) -> Floats:
    return np.log10(np.maximum(earth_movers_distance(profiles, quiet), 1e-12))


class RPmd(WindowMethod[RPmdSettings]):
    settings_type = RPmdSettings

    def packets(
        self, csi: NDArray[Any], subcarriers: NDArray[Any], settings: RPmdSettings
    ) -> NDArray[np.float32]:
        """With the gain left in, because links are chosen by their strength."""
        return np.ascontiguousarray(np.abs(csi), np.float32)

    def features(self, window: NDArray[np.float32], settings: RPmdSettings) -> ArrayLike:
        best = best_links(live_links(window))
        steady = normalise_gain(best) if settings.normalise_gain else best
        return variance_profile(steady, settings.components)

    def learn(self, training: TrainingFeatures, settings: RPmdSettings) -> Fitted:
        quiet = np.median(training.features[~training.motion], axis=0)
        distances = _statistic(training.features, quiet)
        limit = Threshold.fit(distances, training.motion)
        error = balanced_error(distances > limit.level, training.motion)
        return Fitted({"quiet": quiet, **limit.to_arrays()}, {"training_error": round(error, 4)})

    def scorer(self, arrays: Arrays, settings: RPmdSettings) -> Scorer:
        quiet, limit = checked_array(arrays, "quiet", PROFILE_SIZE), Threshold.from_arrays(arrays)
        return lambda features: limit.score(_statistic(features, quiet))
