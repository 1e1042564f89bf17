"""Cutting windows: sliding ones from a stream as it comes, and even ones from a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture

MIN_PACKETS = 8
MIN_COVERAGE = 0.75
"""The share of a window that its packets must span."""

# Keeps a packet stamped 0.29999999 in the slot that begins at 0.3.
_ROUNDING_S = 1e-7


class Pacer:
    """Passes the first packet of each slot of time, so at most `rate_hz` of them a second.

    >>> Pacer(2.0).passes(np.array([0.0, 0.1, 0.5, 0.9, 2.2])).tolist()
    [True, False, True, False, True]
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._slot = -np.inf

    def passes(self, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        slots = np.concatenate(([self._slot], np.floor((time_s + _ROUNDING_S) * self._rate_hz)))
        self._slot = slots[-1]
        return slots[1:] > slots[:-1]


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows that overlap, so that what they share is worked out once. It iterates over them."""

    packets: NDArray[Any]
    """`(time, ..., link, tone)`."""
    bounds: NDArray[np.intp]
    """`(window, 2)`: each one's first packet, and the one after its last. Neither ever falls."""

    @classmethod
    def one(cls, window: NDArray[Any]) -> Self:
        return cls(window, np.array([[0, len(window)]]))

    def __len__(self) -> int:
        return len(self.bounds)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.packets[first:end] for first, end in self.bounds.tolist())

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Windows":
        """At least one of them, without the packets before and after."""
        bounds = self.bounds[chosen]
        return Windows(self.packets[bounds[0, 0] : bounds[-1, 1]], bounds - bounds[0, 0])

    def over(self, packets: NDArray[Any]) -> "Windows":
        """The same windows, of something else about each packet."""
        return Windows(packets, self.bounds)

    @cached_property
    def live_links(self) -> NDArray[np.bool_]:
        """`(window, link)`: False for one that never changes, as with an unplugged antenna."""
        differs = (self.packets[1:] != self.packets[:-1]).any(axis=-1)
        changes = np.zeros((len(self.packets), self.packets.shape[-2]), np.intp)
        differs.any(axis=tuple(range(1, differs.ndim - 1))).cumsum(axis=0, out=changes[1:])
        alive: NDArray[np.bool_] = changes[self.bounds[:, 1] - 1] > changes[self.bounds[:, 0]]
        return alive

    def median_over_links(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """From `(window, link, feature)` to `(window, feature)`. Only live links count."""
        ordered = np.sort(np.where(self.live_links[:, :, None], values, np.inf), axis=1)
        rows, live = np.arange(len(self)), self.live_links.sum(axis=1)
        middle: NDArray[np.float64] = ordered[rows, (live - 1) // 2] + ordered[rows, live // 2]
        return middle / 2


class SlidingWindows:
    """The last `window_s` of packets, at the first packet of every `step_s`."""

    def __init__(self, window_s: float, step_s: float) -> None:
        self._window_s = window_s
        self._steps = Pacer(1 / step_s)
        self._time_s = np.empty(0)
        self._packets: NDArray[Any] | None = None

    def push(
        self, time_s: NDArray[np.float64], packets: NDArray[Any]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_], Windows]:
        """The windows that end in these packets, after their times and which of them are full."""
        if not len(time_s):
            return time_s, np.empty(0, bool), Windows(packets, np.empty((0, 2), np.intp))
        lasts = len(self._time_s) + np.flatnonzero(self._steps.passes(time_s))
        if self._packets is not None:
            packets = np.concatenate((self._packets, packets))
        time_s = np.concatenate((self._time_s, time_s))
        starts_s = time_s[np.append(lasts, -1)] - self._window_s + _ROUNDING_S
        firsts, kept = (starts := np.searchsorted(time_s, starts_s))[:-1], starts[-1]
        self._time_s, self._packets = time_s[kept:], packets[kept:]
        covers = time_s[lasts] - time_s[firsts] + _ROUNDING_S >= MIN_COVERAGE * self._window_s
        is_full = covers & (lasts + 1 - firsts >= MIN_PACKETS)
        return time_s[lasts], is_full, Windows(packets, np.column_stack((firsts, lasts + 1)))


def cut_evenly(length: float, size: float, *, overlap: bool = False) -> NDArray[np.float64]:
    """`(window, 2)`: the starts and ends of windows that cover `length`, in any unit.

    They abut and are `size` or a little more; with `overlap` they are `size` and overlap by about
    half. What is too short for two windows is one.

    >>> cut_evenly(33, 10).tolist(), cut_evenly(20, 10, overlap=True).tolist()
    ([[0.0, 11.0], [11.0, 22.0], [22.0, 33.0]], [[0.0, 10.0], [5.0, 15.0], [10.0, 20.0]])
    """
    if length <= (1.6 if overlap else 2) * size:
        return np.array([[0.0, length]])
    if overlap:
        starts = np.linspace(0, length - size, round(2 * length / size) - 1)
        return np.column_stack([starts, starts + size])
    edges = np.linspace(0, length, int(length // size) + 1)
    return np.column_stack([edges[:-1], edges[1:]])


def cut_pieces(pairs: Sequence[Capture], piece_s: float) -> list[list[Capture]]:
    """The streams of one recording in even pieces, without those in which the first is silent."""
    first = pairs[0]
    # A span that lost a few packets at its ends keeps its number of pieces.
    count = len(cut_evenly(first.duration_s / piece_s + 0.25, 1))
    if count == 1:
        return [list(pairs)]
    edges_s = np.linspace(first.time_s[0], np.nextafter(first.time_s[-1], np.inf), count + 1)
    pieces = ([pair.between(*span_s) for pair in pairs] for span_s in pairwise(edges_s))
    return [piece for piece in pieces if len(piece[0])]


def normalise_gain(csi: NDArray[Any]) -> NDArray[Any]:
    """Divide each link of each packet of `(time, link, tone)` by its mean amplitude.

    A step in the receiver's gain moves all tones together, just as a body does; this removes it.

    >>> normalise_gain(np.float32([[[1, 3]], [[2, 6]]])).tolist()
    [[[0.5, 1.5]], [[0.5, 1.5]]]
    """
    gain = np.abs(csi).mean(axis=2, keepdims=True)
    normalised: NDArray[Any] = csi / np.where(gain > 0, gain, 1)
    return normalised


def spread_evenly(count: int, at_most: int) -> NDArray[np.intp]:
    """Up to `at_most` of the positions below `count`, from the first to the last.

    >>> spread_evenly(10, 4).tolist(), spread_evenly(3, 4).tolist()
    ([0, 3, 6, 9], [0, 1, 2])
    """
    return np.linspace(0, count - 1, min(count, at_most)).round().astype(np.intp)
