"""`Frames`: the packets of all of a model's pairs, side by side on an even clock."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel
from stillroom.signal.stored import Floats, Integers
from stillroom.signal.windows import cut_evenly

TINY = 1e-12

_FROZEN_PACKETS = 10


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
        gain: Floats = merge_tones(self.amplitude, 1)[..., 0] @ (same_pair / same_pair.sum(axis=0))
        return gain[..., None] + TINY

    @property
    def shape_of_channel(self) -> Floats:
        """`(time, link, tone)`: amplitude without the receiver's gain."""
        return np.divide(self.amplitude, self.gain, order="C")

    @property
    def is_blind(self) -> bool:
        """Whether it holds only zeros, or one packet over and over, as no working radio gives."""
        first, last = self.amplitude[0], self.amplitude[-1]
        is_the_same = bool((first == last).all() and (self.amplitude == first).all())
        return is_the_same and (len(self) >= _FROZEN_PACKETS or not first.any())

    def windows(self, size: int) -> list[Self]:
        """Windows of `size` frames that overlap by half. A clip not much longer stays whole."""
        return [self[packets] for packets in overlapping(len(self), size)]

    def mirrored_to(self, size: int) -> Self:
        """At least `size` frames: a short clip is reflected at both ends."""
        missing = max(0, size - len(self))
        ends = (missing // 2, missing - missing // 2)
        return self[np.pad(np.arange(len(self)), ends, mode="symmetric")] if missing else self


@lru_cache(maxsize=256)
def overlapping(length: int, size: int) -> list[slice]:
    starts, ends = cut_evenly(length, size, overlap=True).T
    return [slice(first, first + round(ends[0])) for first in map(round, starts.tolist())]


def merge_tones(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Average neighbouring tones down to `count`: `(time, link, tone)` to `(time, link, count)`."""
    packets, links, tones = values.shape
    merged: NDArray[Any] = values.reshape(-1, tones) @ _merging(tones, max(1, min(count, tones)))
    return merged.reshape(packets, links, -1)


@lru_cache(maxsize=64)
def _merging(tones: int, count: int) -> Floats:
    sizes = np.diff(np.arange(count + 1) * tones // count)
    return np.repeat(np.diag(1 / sizes), sizes, axis=0).astype(np.float32)


def flat(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), -1)


def pool(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Means of `size` rows at a time; a remainder is left out."""
    if size == 1:
        return values
    count = len(values) // size
    runs = values[: count * size].reshape(count, size, -1)
    pooled: NDArray[Any] = np.full(size, 1 / size, np.float32) @ runs
    return pooled.reshape(count, *values.shape[1:])


@vector_kernel
def mean_and_deviation(rows: Floats) -> tuple[Floats, Floats]:
    """Of each column, in one pass."""
    count, width = rows.shape
    sums, squares = np.zeros(width), np.zeros(width)
    for row in range(count):
        for at in range(width):
            offset = np.float64(rows[row, at] - rows[0, at])
            sums[at] += offset
            squares[at] += offset * offset
    mean, deviation = np.empty(width, np.float32), np.empty(width, np.float32)
    for at in range(width):
        mean[at] = rows[0, at] + sums[at] / count
        deviation[at] = np.sqrt(max(squares[at] / count - (sums[at] / count) ** 2, 0.0))
    return mean, deviation


def without_spikes(values: Floats) -> Floats:
    """Replace each packet whose tones jump about by the median of it and its two neighbours."""
    packets, _, tones = values.shape
    if min(packets, tones) < 3:
        return values
    medians, roughness = _medians_and_roughness(values.reshape(-1), packets, tones)
    ordered = np.sort(roughness)
    usual = (ordered[(packets - 1) // 2] + ordered[packets // 2]) / 2
    (spikes,) = (roughness > 6 * usual).nonzero()
    if not len(spikes):
        return values
    cleaned = values.copy()
    cleaned[spikes] = medians.reshape(values.shape)[spikes]
    return cleaned


@vector_kernel
def _medians_and_roughness(values: Floats, packets: int, tones: int) -> tuple[Floats, Floats]:
    """`values` and their medians over three packets are flat."""
    width = len(values) // packets
    medians, roughness = np.empty(len(values), np.float32), np.empty(packets, np.float32)
    within_link = np.empty(width, np.float32)
    for at in range(width):
        within_link[at] = (at + 1) % tones > 0
    for packet in range(packets):
        first = min(max(packet - 1, 0), packets - 3) * width
        before, now, after = values[first:], values[first + width :], values[first + 2 * width :]
        row, median = values[packet * width :], medians[packet * width :]
        for at in range(width):
            median[at] = max(min(before[at], now[at]), min(max(before[at], now[at]), after[at]))
        total = np.float32(0)
        for at in range(width - 1):
            jump = (row[at + 1] - median[at + 1]) - (row[at] - median[at])
            total += jump * jump * within_link[at]
        roughness[packet] = total
    return medians, roughness
