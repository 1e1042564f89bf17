"""Where a still body is: each packet's amplitudes against each class's, once sway is discounted.

A body that sways changes some combinations of tones a lot and others hardly at all. Whitening by
the variation within classes keeps the second kind. Three matchers then vote on every packet: on
the amplitudes as received, with each link's level removed, and on each link alone, so that one
link that has changed cannot outvote the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist, pdist, squareform

from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones
from stillroom.signal.stored import Arrays, Floats, Integers, Stored
from stillroom.signal.windows import spread_evenly

_MAX_LINK_GROUPS = 4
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
        squared = squareform(pdist(prototypes, "sqeuclidean"))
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

    def scores(self, packets: Floats) -> Floats:
        whitened = (packets - self.mean) @ self.whitening
        squared = cdist(whitened, self.prototypes, "sqeuclidean")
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
    """One for each of `_forms`."""

    @classmethod
    def fit(cls, windows: Sequence[Frames], targets: Integers) -> Self:
        classes = [np.flatnonzero(targets == target) for target in np.unique(targets)]
        return cls(
            [
                _Matcher.fit([np.concatenate([form[index] for index in own]) for own in classes])
                for form in zip(*map(_forms, windows), strict=True)
            ]
        )

    def scores(self, windows: Sequence[Frames]) -> Floats:
        """`(window, class)`."""
        return np.stack([self._score(window) for window in windows])

    def to_arrays(self) -> Arrays:
        parts = (matcher.to_arrays(str(number)) for number, matcher in enumerate(self.matchers))
        return {name: array for part in parts for name, array in part.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        count = len({name.partition(".")[0] for name in arrays})
        return cls([_Matcher.from_arrays(arrays, str(number)) for number in range(count)])

    def _score(self, window: Frames) -> Floats:
        parts = zip(self.matchers, _forms(window), strict=True)
        votes = [matcher.scores(packets).mean(axis=0) for matcher, packets in parts]
        # The links alone share one vote.
        score: Floats = votes[0] + votes[1] + (np.mean(votes[2:], axis=0) if votes[2:] else 0)
        return score


def _forms(window: Frames) -> list[Floats]:
    """A few smoothed packets, `(packet, feature)`: as received, levelled, then link by link."""
    links = window.amplitude.shape[1]
    received = merge_tones(window.amplitude, _MAX_FEATURES // links)
    levelled = received / (received.mean(axis=2, keepdims=True) + TINY)
    span = max(3, len(window) // _PACKETS_PER_WINDOW)
    smoothed = uniform_filter1d(np.stack([received, levelled]), span, axis=1, mode="nearest")
    received, levelled = smoothed[:, spread_evenly(len(window), _PACKETS_PER_WINDOW)]
    alone = np.array_split(received, min(links, _MAX_LINK_GROUPS), axis=1) if links > 1 else []
    return [flat(form) for form in (received, levelled, *alone)]


def _covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    covariance: Floats = centred.T @ centred / len(rows)
    return covariance


def _unit(rows: Floats) -> Floats:
    units: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + TINY)
    return units
