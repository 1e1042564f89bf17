"""The PCA-Kalman paper's method: a Kalman filter, PCA, then support vector machines.

The fingerprint of an action is each tone's filtered mean and deviation over the window. For a
position, every filtered packet is a fingerprint, and the packets of a window vote.
Cross-validation decides whether the receiver's gain is divided out first, and whether
an action has one mean or three in a row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from stillroom.capture import Capture
from stillroom.methods.model import Fitted
from stillroom.recognise.fitting.blending import accuracy, fit_blend
from stillroom.recognise.fitting.classifier import ClassScores, WindowClassifier
from stillroom.recognise.fitting.novelty import NoveltyScorer, Projection
from stillroom.recognise.fitting.spacing import ALL_VISITS_SHARPNESS, CellSpacing
from stillroom.recognise.fitting.training_windows import TrainingWindows, held_out
from stillroom.recognise.inputs.frames import TINY, Frames, flat, mean_and_deviation
from stillroom.recognise.inputs.shared_work import shared
from stillroom.recognise.methods import RecognitionMethod, RecognitionSettings
from stillroom.signal.kalman import kalman_filter, noise_ratio_of, step_products
from stillroom.signal.stored import Arrays, Floats, Integers, Mask
from stillroom.signal.svm import SvmClassifier, SvmRegressor
from stillroom.signal.windows import spread_evenly

_COMPONENTS = (40, 20, 10, 5)
_KERNEL_WIDTHS = (4.0, 1.0, 0.25)
"""In units of the components' total variance."""
_PENALTY = 30.0
_MAX_FINGERPRINTS = 3000
_VOTERS = 10
_PARTS = (1, 3)
"""A mean for each third of the window tells sitting down from standing up."""
_PER_PACKET = 0
_SECOND_VISIT_SHARPNESS = 3.2
"""From second visits in the public recordings: held-out parts of one visit cannot calibrate."""
_USUAL_MARGIN = 1.15
"""Confidence in a cell falls once a window is so much stranger than held-out visits were."""


class PcaKalmanSettings(RecognitionSettings):
    kalman: bool = True
    """Off, the method is plain PCA."""
    components: int | None = Field(None, ge=1)
    """By default, cross-validation chooses."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Candidate:
    front_end: Arrays
    points: Floats
    """`(fingerprint, component)`."""
    owners: Integers
    kernel_width: float

    def held_out_scores(self, training: TrainingWindows) -> Floats:
        scores = np.zeros((len(self.points), training.class_count))
        for held in held_out(training.trial_folds[self.owners]):
            svm = self.classifier(training, ~held, _MAX_FINGERPRINTS // 5)
            scores[held] = _scores(svm, self.points[held])
        return _per_window(scores, self.owners)

    def classifier(self, training: TrainingWindows, chosen: Mask, at_most: int) -> SvmClassifier:
        targets = training.targets[self.owners]
        classes = [np.flatnonzero(chosen & (targets == target)) for target in np.unique(targets)]
        each = max(2, at_most // len(classes))
        kept = np.concatenate([own[spread_evenly(len(own), each)] for own in classes])
        gamma = _gamma(self.points, self.kernel_width)
        return SvmClassifier.fit(
            self.points[kept], targets[kept], c=_PENALTY, gamma=gamma, standardise=False
        )


class _FrontEnd(NamedTuple):
    """One way from windows to their principal components."""

    arrays: Arrays
    pca: Projection
    prints: Floats
    owners: Integers

    def candidate(self, components: int, kernel_width: float) -> _Candidate:
        projection = Projection(mean=self.pca.mean, axes=self.pca.axes[:, :components])
        return _Candidate(
            front_end={**self.arrays, **projection.to_arrays("pca")},
            points=projection(self.prints),
            owners=self.owners,
            kernel_width=kernel_width,
        )


def _front_ends(training: TrainingWindows, settings: PcaKalmanSettings) -> list[_FrontEnd]:
    front_ends = []
    for removes_gain in (True, False):
        filtering = {"removes_gain": np.array(removes_gain)}
        if settings.kalman:
            products = (_step_products(window)[removes_gain] for window in training.windows)
            filtering["noise_ratio"] = noise_ratio_of(products)
        choices = (_PER_PACKET,) if training.is_position else _PARTS
        for parts, (prints, owners) in zip(
            choices, _fingerprints(training.windows, filtering, choices), strict=True
        ):
            deviation = prints.std(axis=0) + np.float32(1e-3 * prints.std(axis=0).mean() + TINY)
            pca = Projection.principal(prints / deviation, settings.components or max(_COMPONENTS))
            pca = Projection(mean=pca.mean * deviation, axes=pca.axes / deviation[:, None])
            front_ends.append(
                _FrontEnd(filtering | {"parts": np.array(parts)}, pca, prints, owners)
            )
    return front_ends


def _best_candidate(
    training: TrainingWindows, settings: PcaKalmanSettings
) -> tuple[_Candidate, Floats]:
    """Also its scores on held-out trials. Ties go to no gain, more components, a smoother edge."""
    front_ends = _front_ends(training, settings)
    counts = (settings.components,) if settings.components else _COMPONENTS

    @cache
    def tried(front_end: int, components: int, kernel_width: float) -> tuple[_Candidate, Floats]:
        candidate = front_ends[front_end].candidate(components, kernel_width)
        return candidate, candidate.held_out_scores(training)

    def best(*choices: Sequence[Any]) -> tuple[Any, ...]:
        return max(product(*choices), key=lambda one: accuracy(tried(*one)[1], training.targets))

    if training.is_position:
        return tried(*best(range(len(front_ends)), counts, _KERNEL_WIDTHS))
    # Actions have twice the choices, and lose little if these are made one at a time.
    front_end, *_ = best(range(len(front_ends)), counts[:1], _KERNEL_WIDTHS[:1])
    *_, kernel_width = best([front_end], counts[:1], _KERNEL_WIDTHS)
    return tried(*best([front_end], counts, [kernel_width]))


class PcaKalman(RecognitionMethod[PcaKalmanSettings]):
    settings_type = PcaKalmanSettings
    position_window_packets = 10

    def learn(self, training: TrainingWindows, settings: PcaKalmanSettings) -> Fitted:
        return _fit(training, settings)

    def classifier(self, arrays: Arrays, window_packets: int) -> WindowClassifier:
        return _load(arrays)

    def sweeps(self, sample: Capture) -> Mapping[str, Sequence[Any]]:
        """The paper's experiments."""
        packets, tones = len(sample), len(sample.subcarriers)
        lengths = (5, 10, 20, 50, 100, 200, 500, 1000)
        return {
            "window_packets": [length for length in (2, *lengths) if length <= packets],
            "components": [1, 2, 3, 5, 10, 20, 40],
            "packets": [length for length in lengths if length < packets] + [packets],
            "subcarriers": [n for n in (2, 5, 10, 20, 30) if n < tones] + [min(tones, 256)],
            "kalman": [0, 1],
        }


def _fit(training: TrainingWindows, settings: PcaKalmanSettings) -> Fitted:
    best, scores = _best_candidate(training, settings)
    points, owners = best.points, best.owners
    everything, means = np.ones(len(points), bool), _per_window(points, owners)
    novelty = NoveltyScorer.fit(lambda _: means, training)
    arrays = {
        **best.front_end,
        **best.classifier(training, everything, _MAX_FINGERPRINTS).to_arrays("svc"),
        **novelty.to_arrays("gallery"),
        **_calibration(training, scores, means / novelty.reach),
    }
    if training.places is not None:
        placed = np.flatnonzero(np.isfinite(training.places[owners, 0]))
        placed = placed[spread_evenly(len(placed), _MAX_FINGERPRINTS // 2)]
        arrays |= SvmRegressor.fit(
            points[placed],
            training.places[owners[placed]],
            c=_PENALTY / 3,
            gamma=_gamma(points, min(best.kernel_width, 1.0)),
            standardise=False,
        ).to_arrays("svr")
    # The best of many candidates scores well on anything, so its accuracy is not reported.
    return Fitted(arrays=arrays, summary={"components": points.shape[1]})


def _calibration(training: TrainingWindows, scores: Floats, points: Floats) -> Arrays:
    """`points` places each window, in units of strangeness."""
    if not training.is_position:
        return {"sharpness": fit_blend([scores], training.targets)}
    if training.is_repeated:
        sharpness = ALL_VISITS_SHARPNESS * fit_blend([scores], training.targets)
        folds = held_out(training.trial_folds)
        nearest = np.concatenate([cdist(points[held], points[~held]).min(1) for held in folds])
        usual = _USUAL_MARGIN * np.median(nearest) + TINY
        return {"sharpness": sharpness, "usual_strangeness": np.array(usual)}
    sharpness = np.array([_SECOND_VISIT_SHARPNESS])
    if training.is_held_out_whole.all():  # Two visits to every cell can check each other.
        familiarity = training.spacing.familiarity(training.windows)
        sharpness = ALL_VISITS_SHARPNESS * fit_blend([familiarity * scores], training.targets)
    return {"sharpness": sharpness, **training.spacing.to_arrays("spacing")}


def _load(arrays: Arrays) -> WindowClassifier:
    projection = Projection.from_arrays(arrays, "pca")
    classifier = SvmClassifier.from_arrays(arrays, "svc")
    regressor = SvmRegressor.from_arrays(arrays, "svr") if "svr.dual" in arrays else None
    novelty = NoveltyScorer.from_arrays(arrays, "gallery")
    spacing = CellSpacing.if_stored(arrays)

    def classify(windows: Sequence[Frames]) -> ClassScores:
        ((prints, owners),) = _fingerprints(windows, arrays, [int(arrays["parts"])])
        points = projection(prints)
        strangeness = novelty.strangeness(_per_window(points, owners))
        sharpness = arrays["sharpness"] * (spacing.familiarity(windows) if spacing else 1)
        if (usual := arrays.get("usual_strangeness")) is not None:
            sharpness = sharpness / np.maximum(1, strangeness.min(1, keepdims=True) / usual) ** 3
        return ClassScores(
            logits=sharpness * _per_window(_scores(classifier, points), owners),
            strangeness=strangeness,
            places=_per_window(regressor.predict(points), owners) if regressor else None,
        )

    return classify


def _fingerprints(
    windows: Sequence[Frames], arrays: Arrays, choices: Sequence[int]
) -> list[tuple[Floats, Integers]]:
    """For each choice of parts: the fingerprints, and the window that each belongs to."""
    prints: dict[int, list[Floats]] = {parts: [] for parts in choices}
    for window in windows:
        series = _amplitudes(window, bool(arrays["removes_gain"]))
        if "noise_ratio" in arrays:
            series = kalman_filter(series, arrays["noise_ratio"])
        if _PER_PACKET in prints:
            prints[_PER_PACKET].append(series[spread_evenly(len(series), _VOTERS)])
            continue
        deviation = mean_and_deviation(series)[1]
        for parts, own in prints.items():
            own.append(np.append(_part_weights(parts, len(series)) @ series, deviation)[None])
    return [
        (np.concatenate(own), np.repeat(np.arange(len(own)), list(map(len, own))))
        for own in prints.values()
    ]


@lru_cache(maxsize=256)
def _part_weights(parts: int, length: int) -> Floats:
    """`(part, packet)`: a packet at the edge of two parts counts for both."""
    packets = np.arange(parts * length).reshape(parts, length) // parts
    return np.array([np.bincount(own, minlength=length) / length for own in packets], np.float32)


def _per_window(rows: Floats, owners: Integers) -> Floats:
    counts = np.bincount(owners)
    means: Floats = np.add.reduceat(rows, counts.cumsum() - counts) / counts[:, None]
    return means


def _gamma(points: Floats, kernel_width: float) -> float:
    return 1 / (kernel_width * float(points.var(axis=0).sum()) + TINY)


def _amplitudes(window: Frames, removes_gain: bool) -> Floats:
    return flat(window.shape_of_channel if removes_gain else window.amplitude)


@shared
def _step_products(window: Frames) -> dict[bool, Floats]:
    return {removes: step_products(_amplitudes(window, removes)) for removes in (True, False)}


def _scores(svm: SvmClassifier, points: Floats) -> Floats:
    """Each class's margin in its hardest contest, which unlike a count of wins has a scale."""
    margins = np.full((len(points), svm.class_count, svm.class_count), np.inf)
    first, second = np.triu_indices(svm.class_count, 1)
    margins[:, first, second] = svm.pairwise(points)
    margins[:, second, first] = -margins[:, first, second]
    hardest: Floats = margins.min(axis=2)
    return hardest
