"""Where a still body is: each packet's amplitudes against each class's, once sway is discounted.

A body that sways changes some combinations of tones a lot and others hardly at all. Whitening by
the variation within classes keeps the second kind. Three matchers then vote on every packet, both
on the amplitudes as received and with each link's level removed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from stillroom.recognise.frames import TINY, Floats, Frames, Integers, flat, merge_tones
from stillroom.recognise.gallery import squared_distances
from stillroom.recognise.stored import Arrays, Stored
from stillroom.signal.windows import spread_evenly

_FORMS = ("received", "levelled")
_MAX_FEATURES = 256
_MAX_PROTOTYPES = 1200
_PACKETS_PER_WINDOW = 10
# A second visit moves the profile further than sway does, partly the way that another cell would.
_SHARE_BETWEEN_CLASSES = 0.2
_SHRINKAGE = 0.02
_NEIGHBOURS = 3
_RIDGE = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class _Matcher(Stored):
    mean: Floats
    whitening: Floats
    centres: Floats
    """`(class, feature)`, of unit length."""
    prototypes: Floats
    """Whitened packets, as many for each class, in class order."""
    kernel_width: Floats
    dual: Floats

    @classmethod
    def fit(cls, packets: Sequence[Floats]) -> Self:
        """`packets` holds one `(packet, feature)` array per class."""
        packets = [own.astype(np.float64) for own in packets]
        centres = np.stack([own.mean(axis=0) for own in packets])
        mean = centres.mean(axis=0)
        within = np.mean([_covariance(own) for own in packets], axis=0)
        between = _covariance(centres)
        size = np.trace(within) + 1e-6 * np.trace(between) + TINY
        variances, axes = np.linalg.eigh(
            within / size
            + _SHARE_BETWEEN_CLASSES * between / (np.trace(between) + TINY)
            + _SHRINKAGE * np.eye(len(mean)) / len(mean)
        )
        whitening = axes / np.sqrt(variances * size)
        each = max(_NEIGHBOURS, min(_MAX_PROTOTYPES // len(packets), max(map(len, packets))))
        picked = [own[np.arange(each) * len(own) // each] for own in packets]
        prototypes = (np.concatenate(picked) - mean) @ whitening
        squared = squared_distances(prototypes, prototypes)
        width = squared.mean() / 2 + TINY
        truth = np.repeat(np.eye(len(packets)), each, axis=0) - 1 / len(packets)
        dual = np.linalg.solve(np.exp(-squared / width) + _RIDGE * np.eye(len(truth)), truth)
        return cls(
            mean=mean.astype(np.float32),
            whitening=whitening.astype(np.float32),
            centres=_unit((centres - mean) @ whitening).astype(np.float32),
            prototypes=prototypes.astype(np.float32),
            kernel_width=np.array(width, np.float32),
            dual=dual.astype(np.float32),
        )

    def whiten(self, packets: Floats) -> Floats:
        whitened: Floats = (packets - self.mean) @ self.whitening
        return whitened

    def scores(self, packets: Floats) -> Floats:
        whitened = self.whiten(packets)
        squared = squared_distances(whitened, self.prototypes)
        by_class = squared.reshape(len(packets), len(self.centres), -1)
        nearest = np.partition(by_class, _NEIGHBOURS - 1, axis=2)[..., :_NEIGHBOURS].mean(axis=2)
        direction = _unit(whitened) @ self.centres.T
        regression = np.exp(-squared / self.kernel_width) @ self.dual
        # The factors bring the three to about the same spread.
        scores: Floats = -np.log(nearest + 1e-3) + 1.5 * direction + 3 * regression
        return scores


@dataclass(frozen=True, eq=False)
class Profiles:
    matchers: Sequence[_Matcher]

    @classmethod
    def fit(cls, windows: Sequence[Frames], targets: Integers) -> Self:
        classes = [np.flatnonzero(targets == target) for target in np.unique(targets)]
        matchers = []
        for form in _FORMS:
            packets = [_packets(window, form) for window in windows]
            by_class = [np.concatenate([packets[index] for index in own]) for own in classes]
            matchers.append(_Matcher.fit(by_class))
        return cls(matchers)

    def scores(self, windows: Sequence[Frames]) -> Floats:
        """`(window, class)`."""
        return np.stack([self._score(window) for window in windows])

    def embed(self, windows: Sequence[Frames]) -> Floats:
        means = np.stack([_packets(window, _FORMS[0]).mean(axis=0) for window in windows])
        return self.matchers[0].whiten(means)

    def to_arrays(self) -> Arrays:
        parts = zip(_FORMS, self.matchers, strict=True)
        return {name: a for form, part in parts for name, a in part.to_arrays(form).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls([_Matcher.from_arrays(arrays, form) for form in _FORMS])

    def _score(self, window: Frames) -> Floats:
        parts = zip(_FORMS, self.matchers, strict=True)
        votes = [matcher.scores(_packets(window, form)) for form, matcher in parts]
        score: Floats = np.mean(votes, axis=(0, 1))
        return score


def _packets(window: Frames, form: str) -> Floats:
    amplitude = merge_tones(window.amplitude, _MAX_FEATURES // window.amplitude.shape[1])
    if form == "levelled":
        amplitude = amplitude / (amplitude.mean(axis=2, keepdims=True) + TINY)
    span = max(3, len(window) // _PACKETS_PER_WINDOW)
    smoothed: Floats = uniform_filter1d(flat(amplitude), span, axis=0, mode="nearest")
    return smoothed[spread_evenly(len(window), _PACKETS_PER_WINDOW)]


def _covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    covariance: Floats = centred.T @ centred / len(rows)
    return covariance


def _unit(rows: Floats) -> Floats:
    units: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + TINY)
    return units
