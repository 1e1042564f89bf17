"""R-PMD (Zhu et al. 2015): how far the profile of variance is from the quiet room's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from stillroom.detect.windowed import Extractor, WindowMethod
from stillroom.detect.windowed.boundaries import Threshold, balanced_error
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.methods.model import Fitted
from stillroom.signal.correlation import covariance_matrices
from stillroom.signal.eigenvalues import principal_variances
from stillroom.signal.stored import Arrays, Floats, checked_array
from stillroom.signal.windows import Windows, normalise_gain

PROFILE_SIZE = 15
_QUANTILES = (np.arange(PROFILE_SIZE) + 0.5) / PROFILE_SIZE


class RPmdSettings(WindowSettings):
    components: int = Field(default=3, ge=1, le=128)
    """The principal components that the filter keeps."""


def variance_profiles(windows: Windows, used: NDArray[np.bool_], components: int) -> Floats:
    """Quantiles of the tones' variances after PCA filtering, on the `(window, link)` that are used.

    Each link's mean amplitude is its unit, and quantiles let radios of any shape be compared.
    """
    each = zip(windows, used, strict=True)
    covariances = np.concatenate([covariance_matrices(w.compress(own, 1)) for w, own in each])
    units = np.diff(windows.bounds) * np.maximum(_mean_amplitudes(windows), 1e-30) ** 2
    totals = covariances.trace(axis1=1, axis2=2, dtype=np.float64) / units[used]
    variances = np.full((*used.shape, covariances.shape[-1]), np.inf, np.float32)
    variances[used] = principal_variances(covariances, components) * totals[:, None]
    ordered = np.sort(variances.reshape(len(windows), -1))
    counts = used.sum(axis=1, keepdims=True) * covariances.shape[-1]
    return np.take_along_axis(ordered, (_QUANTILES * counts).astype(int), axis=1)


def best_links(windows: Windows) -> NDArray[np.bool_]:
    """`(window, link)`: the stronger half of the live ones; on the others, noise hides motion."""
    strength = np.where(windows.live_links, _mean_amplitudes(windows), -np.inf)
    rank = np.argsort(-strength, kind="stable").argsort()
    best: NDArray[np.bool_] = 2 * rank < windows.live_links.sum(axis=1, keepdims=True)
    return best


def _mean_amplitudes(windows: Windows) -> Floats:
    """`(window, link)`."""
    levels = np.zeros((len(windows.packets) + 1, windows.packets.shape[1]))
    levels[:-1] = windows.packets.mean(axis=2)
    means: Floats = np.add.reduceat(levels, windows.bounds.ravel())[::2] / np.diff(windows.bounds)
    return means


def earth_movers_distance(profiles: Floats, quiet: Floats) -> Floats:
    """In one dimension it is the mean distance between equal quantiles.

    >>> earth_movers_distance(np.array([[1.0, 5.0]]), np.array([0.0, 2.0])).tolist()
    [2.0]
    """
    distances = np.zeros(len(profiles))
    for quantiles, own in zip(profiles.T, quiet.astype(np.float64), strict=True):
        distances += np.abs(quantiles - own)
    return distances / len(quiet)


def _statistic(profiles: Floats, quiet: Floats) -> Floats:
    return np.log10(np.maximum(earth_movers_distance(profiles, quiet), 1e-12))


class RPmd(WindowMethod[RPmdSettings]):
    settings_type = RPmdSettings

    def packets(
        self, csi: NDArray[Any], subcarriers: NDArray[Any], settings: RPmdSettings
    ) -> NDArray[np.float32]:
        """With the gain left in, because links are chosen by their strength."""
        return np.ascontiguousarray(np.abs(csi), np.float32)

    def extractor(self, settings: RPmdSettings) -> Extractor:
        def extract(windows: Windows) -> Floats:
            amplitude = windows.packets
            steady = normalise_gain(amplitude) if settings.normalise_gain else amplitude
            return variance_profiles(windows.over(steady), best_links(windows), settings.components)

        return extract

    def learn(self, training: TrainingFeatures, settings: RPmdSettings) -> Fitted:
        quiet = np.median(training.features[~training.motion], axis=0, overwrite_input=True)
        distances = _statistic(training.features, quiet)
        limit = Threshold.fit(distances, training.motion)
        error = balanced_error(distances > limit.level, training.motion)
        return Fitted({"quiet": quiet, **limit.to_arrays()}, {"training_error": round(error, 4)})

    def scorer(self, arrays: Arrays, settings: RPmdSettings) -> Scorer:
        quiet, limit = checked_array(arrays, "quiet", PROFILE_SIZE), Threshold.from_arrays(arrays)
        return lambda features: limit.score(_statistic(features, quiet))
