"""Where a still body is: each packet's amplitudes against each class's, once sway is discounted.

A body that sways changes some combinations of tones a lot and others hardly at all. Whitening by
the variation within classes keeps the second kind. Matchers then vote on every packet: on the
amplitudes as received and with each link's level removed, and on each link alone, so that one link
that has changed cannot outvote the others. `Sway` adds what the first kind tells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from stillroom.recognise.ensemble.sway import Sway, squared_distances
from stillroom.recognise.fitting.spacing import covariance, discounting_sway
from stillroom.recognise.inputs.frames import TINY, Frames, merge_tones
from stillroom.signal.stored import Arrays, Floats, Integers, Stored, nest, unnest
from stillroom.signal.windows import spread_evenly

_MAX_LINK_GROUPS = 4
_MAX_FEATURES = 256
_MAX_PROTOTYPES = 1200
_PACKETS_PER_WINDOW = 10
_NEIGHBOURS = 3
_RIDGE = 0.1
_WINDOWS_AT_ONCE = 64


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
    def fit(cls, packets: Sequence[Floats], within: Floats, at_most: int) -> Self:
        """`packets` holds a `(packet, feature)` array per class, `within` their mean covariance."""
        centres = np.stack([own.mean(axis=0) for own in packets])
        mean = centres.mean(axis=0)
        whitening = discounting_sway(within, centres)
        each = max(_NEIGHBOURS, min(at_most // len(packets), max(map(len, packets))))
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

    def scores(self, packets: Floats) -> Floats:
        """`(window, packet, feature)` to `(window, class)`."""
        whitened = (packets.reshape(-1, len(self.mean)) - self.mean) @ self.whitening
        squared = squared_distances(whitened.astype(np.float64), self.prototypes.astype(np.float64))
        by_class = squared.reshape(len(whitened), len(self.centres), -1)
        nearest = np.partition(by_class, _NEIGHBOURS - 1, axis=2)[..., :_NEIGHBOURS].mean(axis=2)
        direction = _unit(whitened) @ self.centres.T
        regression = np.exp(-squared / self.kernel_width) @ self.dual
        # The factors bring the three to about the same spread.
        scores = -np.log(nearest + 1e-3) + 1.5 * direction + 3 * regression
        votes: Floats = scores.reshape(*packets.shape[:2], -1).mean(axis=1)
        return votes


@dataclass(frozen=True, eq=False)
class Profiles:
    matchers: Sequence[_Matcher]
    """One for each form of the packets."""
    sways: Sequence[Sway]
    """One for each of the first two forms. None in a blend, whose other features tell movement."""

    @classmethod
    def fit(cls, windows: Sequence[Frames], targets: Integers, *, alone: bool = False) -> Self:
        """Profiles that decide `alone` see more forms of the packets, and their sway."""
        matchers, sways = [], []
        prototypes = _MAX_PROTOTYPES // 2 if alone else _MAX_PROTOTYPES
        for number, form in enumerate(_all_forms(windows) if alone else _plain_forms(windows)):
            packets = [
                np.concatenate(form[targets == own], dtype=float) for own in np.unique(targets)
            ]
            within = np.mean([covariance(own) for own in packets], axis=0)
            matchers.append(_Matcher.fit(packets, within, prototypes))
            if alone and number < 2:
                sways.append(Sway.fit(packets, within))
        return cls(matchers, sways)

    def scores(self, windows: Sequence[Frames]) -> Floats:
        """`(window, class)`."""
        starts = range(0, len(windows), _WINDOWS_AT_ONCE)
        return np.concatenate([self._score(windows[at : at + _WINDOWS_AT_ONCE]) for at in starts])

    def to_arrays(self) -> Arrays:
        arrays: dict[str, Floats] = {}
        for number, matcher in enumerate(self.matchers):
            arrays |= matcher.to_arrays(str(number))
        for number, sway in enumerate(self.sways):
            arrays |= nest("sway", sway.to_arrays(str(number)))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        count = len({name.partition(".")[0] for name in arrays} - {"sway"})
        sways = unnest("sway", arrays)
        return cls(
            [_Matcher.from_arrays(arrays, str(number)) for number in range(count)],
            [Sway.from_arrays(sways, str(number)) for number in range(2 if sways else 0)],
        )

    def _score(self, windows: Sequence[Frames]) -> Floats:
        forms = _all_forms(windows) if self.sways else _plain_forms(windows)
        votes = [matcher.scores(form) for matcher, form in zip(self.matchers, forms, strict=True)]
        # The links alone share one vote for each form that they come in.
        links = np.mean(votes[2:], axis=0) * (len(self.sways) or 1) if votes[2:] else 0
        swaying = sum(sway.scores(form) for sway, form in zip(self.sways, forms, strict=False))
        score: Floats = votes[0] + votes[1] + links + swaying
        return score


def _all_forms(windows: Sequence[Frames]) -> list[Floats]:
    """Each `(window, packet, feature)`: as received, levelled, then both link by link."""
    packets = np.stack([_packets(window, 1) for window in windows], axis=1).astype(np.float64)
    # A packet is averaged with those most like it. Its neighbours in time may hold another
    # posture, and the mean of two postures is none that a body takes.
    rows = packets[0].reshape(*packets.shape[1:3], -1)
    alike = np.argsort(squared_distances(rows, rows), axis=2, kind="stable")[..., :_NEIGHBOURS]
    received, levelled = packets[:, np.arange(len(windows))[:, None, None], alike].mean(axis=3)
    return _flat_forms([received, levelled, *_links(received), *_links(levelled)])


def _plain_forms(windows: Sequence[Frames]) -> list[Floats]:
    """Each `(window, packet, feature)`: as received, levelled, then as received link by link."""
    count = min(_PACKETS_PER_WINDOW, max(map(len, windows)))
    received, levelled = np.stack([_packets(window, 3, count) for window in windows], axis=1)
    return _flat_forms([received, levelled, *_links(received)])


def _packets(window: Frames, least_span: int, count: int = _PACKETS_PER_WINDOW) -> Floats:
    """`(2, packet, link, tone)`: a few smoothed packets, as received and levelled."""
    received = merge_tones(window.amplitude, _MAX_FEATURES // window.amplitude.shape[1])
    levelled = received / (received.mean(axis=2, keepdims=True) + TINY)
    span = max(least_span, len(window) // _PACKETS_PER_WINDOW)
    smoothed = uniform_filter1d(np.stack([received, levelled]), span, axis=1, mode="nearest")
    packets: Floats = smoothed[:, np.resize(spread_evenly(len(window), count), count)]
    return packets


def _links(packets: Floats) -> list[Floats]:
    links = packets.shape[2]
    return np.array_split(packets, min(links, _MAX_LINK_GROUPS), axis=2) if links > 1 else []


def _flat_forms(forms: Sequence[Floats]) -> list[Floats]:
    return [form.reshape(*form.shape[:2], -1) for form in forms]


def _unit(rows: Floats) -> Floats:
    units: Floats = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + TINY)
    return units
