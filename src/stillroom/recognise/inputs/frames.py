"""`Frames`: the packets of all of a model's pairs, side by side on an even clock."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.signal.stored import Floats, Integers
from stillroom.signal.windows import cut_evenly

TINY = 1e-12


@dataclass(frozen=True, kw_only=True, eq=False)
class Frames:
    amplitude: Floats
    """`(time, link, tone)`."""
    ratio: NDArray[np.complex64] | None
    """`(time, link, tone)`: a link times the conjugate of its neighbour, which cancels the
    oscillators' phase. None without phase or without a second antenna."""
    pair_of_link: Integers
    rate_hz: float

    def __len__(self) -> int:
        return len(self.amplitude)

    def __getitem__(self, packets: slice | Integers) -> Self:
        ratio = None if self.ratio is None else self.ratio[packets]
        return replace(self, amplitude=self.amplitude[packets], ratio=ratio)

    @property
    def gain(self) -> Floats:
        """`(time, link, 1)`: the mean amplitude of the link's pair, which its receiver scales."""
        same_pair = (self.pair_of_link[:, None] == self.pair_of_link).astype(np.float32)
        gain: Floats = self.amplitude.mean(axis=2) @ (same_pair / same_pair.sum(axis=0)) + TINY
        return gain[..., None]

    @property
    def shape_of_channel(self) -> Floats:
        """`(time, link, tone)`: amplitude without the receiver's gain."""
        return self.amplitude / self.gain

    def windows(self, size: int) -> list[Self]:
        """Windows of `size` frames that overlap by half. A clip not much longer stays whole."""
        starts, ends = cut_evenly(len(self), size, overlap=True).T
        firsts, length = starts.round().astype(int), round(ends[0])
        return [self[first : first + length] for first in firsts]

    def mirrored_to(self, size: int) -> Self:
        """At least `size` frames: a short clip is reflected at both ends."""
        missing = max(0, size - len(self))
        ends = (missing // 2, missing - missing // 2)
        return self[np.pad(np.arange(len(self)), ends, mode="symmetric")] if missing else self


def merge_tones(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Average neighbouring tones down to `count`: `(time, link, tone)` to `(time, link, count)`."""
    count = max(1, min(count, values.shape[2]))
    edges = np.arange(count + 1) * values.shape[2] // count
    merged: NDArray[Any] = np.add.reduceat(values, edges[:-1], axis=2)
    merged *= (1 / np.diff(edges)).astype(np.float32)
    return merged


def flat(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), -1)


def pool(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Means of `size` rows at a time; a remainder is left out."""
    whole = values[: len(values) // size * size]
    pooled: NDArray[Any] = whole.reshape(-1, size, *values.shape[1:]).mean(axis=1)
    return pooled


def without_spikes(values: Floats) -> Floats:
    """Replace each packet whose tones jump about by the median of it and its two neighbours."""
    if min(len(values), values.shape[2]) < 3:
        return values
    before, now, after = values[:-2], values[1:-1], values[2:]
    median = np.maximum(np.minimum(before, now), np.minimum(np.maximum(before, now), after))
    median = np.concatenate([median[:1], median, median[-1:]])
    roughness = (np.diff(values - median, axis=2) ** 2).mean(axis=(1, 2))
    return np.where((roughness > 6 * np.median(roughness))[:, None, None], median, values)
