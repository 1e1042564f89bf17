"""FIMD (Xiao et al. 2012): motion is an outlier from the quiet DBSCAN cluster of eigenvalues.

Its filter against lone alerts is `debounce_s`, which every windowed method has.
"""

from collections.abc import Iterator

import numpy as np

from stillroom.detect.windowed import Extractor, WindowMethod
from stillroom.detect.windowed.boundaries import Threshold, balanced_error
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.jit import kernel
from stillroom.methods.model import Fitted
from stillroom.signal.eigenvalues import packet_decorrelation
from stillroom.signal.stored import Arrays, Floats, checked_array

_WINDOWS_TO_CLUSTER = 500
_RADII = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_CORE_SHARES = (0.02, 0.1, 0.3)


@kernel
def distance_from_cluster(features: Floats, cores: Floats) -> Floats:
    """To the nearest core point, counting only the directions of more motion.

    A room that is stiller than any in training is therefore no outlier. Inside the cluster the
    result is negative: how far both features would have to rise to leave it.
    """
    distances = np.full(len(features), np.inf)
    for row in range(len(features)):
        for core in range(len(cores)):
            first, second = features[row, 0] - cores[core, 0], features[row, 1] - cores[core, 1]
            outside = np.sqrt(max(first, 0.0) ** 2 + max(second, 0.0) ** 2)
            distances[row] = min(distances[row], outside + min(max(first, second), 0.0))
    return distances


def _quiet_clusters(quiet: Floats) -> Iterator[Floats]:
    """The core points that DBSCAN finds under each choice of its two parameters."""
    from sklearn.cluster import DBSCAN

    yield _outermost(quiet)
    for radius in _RADII:
        for share in _CORE_SHARES:
            scan = DBSCAN(eps=radius, min_samples=max(2, round(share * len(quiet)))).fit(quiet)
            if len(scan.components_):
                yield _outermost(scan.components_)


def _outermost(cores: Floats) -> Floats:
    """A core below another in both features is never the nearest."""
    ordered = cores[np.argsort(-cores[:, 0])]
    outermost: Floats = ordered[ordered[:, 1] == np.maximum.accumulate(ordered[:, 1])]
    return outermost


class Fimd(WindowMethod[WindowSettings]):
    settings_type = WindowSettings

    def extractor(self, settings: WindowSettings) -> Extractor:
        return lambda windows: windows.median_over_links(packet_decorrelation(windows))

    def learn(self, training: TrainingFeatures, settings: WindowSettings) -> Fitted:
        """The cluster and the distance from it that best separate the training windows."""
        sample = training.thinned(_WINDOWS_TO_CLUSTER)
        choices = []
        for cores in _quiet_clusters(sample.features[~sample.motion]):
            distances = distance_from_cluster(training.features, cores)
            limit = Threshold.fit(distances, training.motion)
            choices.append((balanced_error(distances > limit.level, training.motion), cores, limit))
        error, cores, limit = min(choices, key=lambda choice: choice[0])
        return Fitted({"cores": cores, **limit.to_arrays()}, {"training_error": round(error, 4)})

    def scorer(self, arrays: Arrays, settings: WindowSettings) -> Scorer:
        cores = np.ascontiguousarray(checked_array(arrays, "cores", None, 2), np.float64)
        limit = Threshold.from_arrays(arrays)
        return lambda features: limit.score(distance_from_cluster(features, cores))
