"""The PCA-Kalman paper's method: a Kalman filter, PCA, then support vector machines.

The fingerprint of an action is each tone's filtered mean and deviation over the window. For a
position, every filtered packet is a fingerprint, and the packets of a window vote.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from stillroom.recognise.calibration import accuracy, fit_blend
from stillroom.recognise.frames import TINY, Floats, Frames, Integers, flat
from stillroom.recognise.gallery import Gallery, Projection
from stillroom.recognise.judgement import CommonSettings, Fitted, Judge, Judgement
from stillroom.recognise.lessons import Lessons, held_out
from stillroom.signal.kalman import estimate_noise_ratio, kalman_filter
from stillroom.signal.svm import SvmClassifier, SvmRegressor
from stillroom.signal.windows import spread_evenly

POSITION_WINDOW_PACKETS = 10

_COMPONENTS = (5, 10, 20, 40)
_KERNEL_WIDTHS = (4.0, 1.0, 0.25)
"""In units of the components' total variance."""
_PENALTY = 30.0
_MAX_FINGERPRINTS = 3000
_VOTERS = 10


class Settings(CommonSettings):
    kalman: bool = True
    """Off, the method is plain PCA."""
    components: int | None = Field(None, ge=1)
    """By default, cross-validation chooses."""


class _Choice(NamedTuple):
    components: int
    kernel_width: float


def fit(lessons: Lessons, settings: Settings, *, is_position: bool) -> Fitted:
    arrays: dict[str, NDArray[Any]] = {"per_packet": np.array(is_position)}
    if settings.kalman:
        amplitudes = [flat(window.amplitude) for window in lessons.windows]
        arrays["noise_ratio"] = estimate_noise_ratio(amplitudes)
    prints, owners = _fingerprints(lessons.windows, arrays)
    counts = (settings.components,) if settings.components else _COMPONENTS
    deviation = prints.std(axis=0) + np.float32(1e-3 * prints.std(axis=0).mean() + TINY)
    projection = Projection.principal(prints / deviation, max(counts))
    projection = Projection(
        mean=projection.mean * deviation, axes=projection.axes / deviation[:, None]
    )
    points, targets = projection(prints), lessons.targets[owners]

    def held_out_scores(choice: _Choice) -> Floats:
        scores = np.zeros((len(points), lessons.class_count))
        chosen = points[:, : choice.components]
        for held in held_out(lessons.trial_folds[owners]):
            svm = _classifier(chosen[~held], targets[~held], choice, _MAX_FINGERPRINTS // 3)
            scores[held] = _scores(svm, chosen[held])
        return _per_window(scores, owners)

    choices = [_Choice(min(n, points.shape[1]), w) for n in counts[::-1] for w in _KERNEL_WIDTHS]
    tried = {choice: held_out_scores(choice) for choice in dict.fromkeys(choices)}
    # A tie goes to the first: more components and a smoother boundary.
    best = max(tried, key=lambda choice: accuracy(tried[choice], lessons.targets))
    points = points[:, : best.components]
    gallery = Gallery.fit(
        _per_window(points, owners),
        lessons.targets,
        lessons.foldings,
        one_visit=not lessons.is_repeated,
    )
    arrays |= {
        **replace(projection, axes=projection.axes[:, : best.components]).to_arrays("pca"),
        **_classifier(points, targets, best, _MAX_FINGERPRINTS).to_arrays("svc"),
        **gallery.to_arrays("gallery"),
        "sharpness": fit_blend([tried[best]], lessons.targets),
    }
    if lessons.places is not None:
        placed = np.flatnonzero(np.isfinite(lessons.places[owners, 0]))
        placed = placed[spread_evenly(len(placed), _MAX_FINGERPRINTS // 2)]
        arrays |= SvmRegressor.fit(
            points[placed],
            lessons.places[owners[placed]],
            c=_PENALTY / 3,
            gamma=_gamma(points, min(best.kernel_width, 1.0)),
            standardise=False,
        ).to_arrays("svr")
    summary = {
        "components": best.components,
        "cross_validated_accuracy": accuracy(tried[best], lessons.targets),
    }
    return Fitted(arrays=arrays, summary=summary)


def load(arrays: Mapping[str, NDArray[Any]], window_packets: int) -> Judge:
    projection = Projection.from_arrays(arrays, "pca")
    classifier = SvmClassifier.from_arrays(arrays, "svc")
    regressor = SvmRegressor.from_arrays(arrays, "svr") if "svr.dual" in arrays else None
    gallery = Gallery.from_arrays(arrays, "gallery")

    def judge(windows: Sequence[Frames]) -> Judgement:
        prints, owners = _fingerprints(windows, arrays)
        points = projection(prints)
        return Judgement(
            logits=arrays["sharpness"] * _per_window(_scores(classifier, points), owners),
            strangeness=gallery.strangeness(_per_window(points, owners)),
            places=_per_window(regressor.predict(points), owners) if regressor else None,
        )

    return judge


def _fingerprints(
    windows: Sequence[Frames], arrays: Mapping[str, NDArray[Any]]
) -> tuple[Floats, Integers]:
    """The fingerprints, and the window that each belongs to."""
    prints = []
    for window in windows:
        series = flat(window.amplitude)
        if "noise_ratio" in arrays:
            series = kalman_filter(series, arrays["noise_ratio"])
        if arrays["per_packet"]:
            prints.append(series[spread_evenly(len(series), _VOTERS)])
        else:
            prints.append(np.concatenate([series.mean(axis=0), series.std(axis=0)])[None])
    return np.concatenate(prints), np.repeat(np.arange(len(windows)), list(map(len, prints)))


def _per_window(rows: Floats, owners: Integers) -> Floats:
    counts = np.bincount(owners)
    means: Floats = np.add.reduceat(rows, counts.cumsum() - counts) / counts[:, None]
    return means


def _gamma(points: Floats, kernel_width: float) -> float:
    return 1 / (kernel_width * float(points.var(axis=0).sum()) + TINY)


def _classifier(points: Floats, targets: Integers, choice: _Choice, at_most: int) -> SvmClassifier:
    classes = [np.flatnonzero(targets == target) for target in np.unique(targets)]
    each = max(2, at_most // len(classes))
    kept = np.concatenate([own[spread_evenly(len(own), each)] for own in classes])
    gamma = _gamma(points, choice.kernel_width)
    return SvmClassifier.fit(
        points[kept], targets[kept], c=_PENALTY, gamma=gamma, standardise=False
    )


def _scores(svm: SvmClassifier, points: Floats) -> Floats:
    """Each class's margin in its hardest contest, which unlike a count of wins has a scale."""
    margins = np.full((len(points), svm.class_count, svm.class_count), np.inf)
    first, second = np.triu_indices(svm.class_count, 1)
    margins[:, first, second] = svm.pairwise(points)
    margins[:, second, first] = -margins[:, first, second]
    hardest: Floats = margins.min(axis=2)
    return hardest
