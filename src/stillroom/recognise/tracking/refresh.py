"""Bringing fingerprints of different days up to the room as it was last seen empty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stillroom.methods.examples import Example
from stillroom.recognise.inputs.frames import TINY
from stillroom.recognise.inputs.radio_setup import RadioSetup, nearest
from stillroom.recognise.tracking.drift import (
    STALE_DRIFT,
    believed,
    carried,
    drift_between,
    profile_of,
    scatter_of,
)
from stillroom.signal.stored import Floats


class Refreshed(NamedTuple):
    example: Example
    drift: float | None
    """How much the empty room has changed since; None where it was never recorded."""

    @property
    def is_stale(self) -> bool:
        return self.drift is not None and self.drift > STALE_DRIFT


def refresh(
    examples: Sequence[Example], added_s: Sequence[float], anchor: str = "empty"
) -> list[Refreshed]:
    """Correct each example by the change from the empty room nearest to it in time to the latest.

    Examples that share a value of `added_s` count as one occasion.
    """
    is_anchor = np.array([example.label.casefold() == anchor.casefold() for example in examples])
    if not is_anchor.any():
        return [Refreshed(example, None) for example in examples]
    setup, times_s = RadioSetup.learn(examples), np.array(added_s)
    occasions_s = np.unique(times_s[is_anchor])
    occasions = [
        np.stack([profile_of(setup.frames(examples[index].pairs)) for index in own])
        for own in (np.flatnonzero(is_anchor & (times_s == at_s)).tolist() for at_s in occasions_s)
    ]
    scatter, latest = max(map(scatter_of, occasions)), occasions[-1].mean(axis=0)
    refreshed = []
    for example, index in zip(examples, nearest(occasions_s, times_s).tolist(), strict=True):
        then = occasions[index].mean(axis=0)
        carried_over = _carry(example, setup, then, believed(then, latest, scatter))
        refreshed.append(Refreshed(carried_over, drift_between(then, latest)))
    return refreshed


def _carry(example: Example, setup: RadioSetup, seen: Floats, wanted: Floats) -> Example:
    if np.array_equal(seen, wanted):
        return example
    pairs, first = [], 0
    for pair, capture in zip(setup.pairs, setup.select(example.pairs), strict=True):
        links = slice(first, first := first + pair.links)
        tones = nearest(setup.kept_tones(pair), capture.subcarriers)
        amplitude = capture.amplitude
        gain = amplitude.mean(axis=(1, 2), keepdims=True)
        moved = carried(amplitude, gain, seen[links, tones], wanted[links, tones])
        pairs.append(replace(capture, csi=capture.csi * (moved / (amplitude + TINY))))
    return replace(example, pairs=pairs)
