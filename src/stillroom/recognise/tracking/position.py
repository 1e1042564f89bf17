"""Speed correction: a position and a cell that change as fast as the measured motion allows."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stillroom.methods.contract import Answer
from stillroom.methods.examples import Place
from stillroom.signal.stored import Floats

CREEP_M_S = 0.25
"""Even in a still room the track may move this fast, so that a wrong start mends itself."""
MAX_SPEED_M_S = 2.5

_SPEED_PER_REST_LEVEL_M_S = 0.5
_STILL_REST_LEVELS = 1.5
# The error of one estimate. Fingerprints are of someone standing, and fit a walker badly.
_STANDING_ERROR_M = 0.5
_ERROR_PER_SPEED_S = 0.8
_CELL_M = 1.0
_RULED_OUT = 0.01
"""A window that gives the tracked cell less than this share of its own best starts afresh."""


def speed_of(level: float, rest_level: float) -> float:
    """How fast, in m/s, whoever causes this motion level may be going."""
    excess = max(0.0, level / max(rest_level, 1e-6) - _STILL_REST_LEVELS)
    return min(MAX_SPEED_M_S, CREEP_M_S + _SPEED_PER_REST_LEVEL_M_S * excess)


class PositionTrack:
    """A Kalman filter on x and y, whose process noise is the distance that the motion allows.

    >>> def after(speed_m_s):
    ...     track = PositionTrack()
    ...     track.update((0, 0))
    ...     track.elapse(2, speed_m_s)
    ...     track.elapse(0.5, 0)
    ...     return round(track.update((1, 0))[0], 2)
    >>> after(0), after(2)
    (0.5, 0.98)
    """

    def __init__(self) -> None:
        self._place: Place | None = None
        self._variance_m2 = self._travel_m = self._elapsed_s = self._speed_m_s = 0.0

    def elapse(self, seconds: float, speed_m_s: float) -> None:
        self._travel_m += seconds * speed_m_s
        self._elapsed_s += seconds
        self._speed_m_s = speed_m_s

    def update(self, estimate: Place) -> Place:
        error_m = _STANDING_ERROR_M + _ERROR_PER_SPEED_S * max(0, self._speed_m_s - CREEP_M_S)
        gain = 1.0
        if self._place is not None:
            predicted_m2 = self._variance_m2 + self._travel_m**2
            gain = predicted_m2 / (predicted_m2 + error_m**2)
            distance_m = math.dist(self._place, estimate)
            share = min(gain, MAX_SPEED_M_S * self._elapsed_s / (distance_m or 1))
            x_m, y_m = self._place
            estimate = (x_m + share * (estimate[0] - x_m), y_m + share * (estimate[1] - y_m))
        self._place, self._variance_m2 = estimate, gain * error_m**2
        self._travel_m = self._elapsed_s = 0.0
        return estimate

    def lose(self) -> None:
        self._place = None


class CellEvidence:
    """The mean probability of each cell since someone last moved.

    Windows of one visit err together, so adding their evidence up would only breed confidence. Even
    a mean of logarithms lets a sure past, such as the empty room, outweigh a doubtful present.
    """

    def __init__(self, cells: Mapping[str, Place]) -> None:
        self._cells = cells
        self._mean: Floats | None = None
        self._weight = 1.0
        """Of the latest window."""

    def update(self, answer: Answer, travel_m: float) -> Answer:
        shares = np.array(list(answer.probabilities.values()))
        mean = None if answer.unknown else self._mean
        if mean is None or shares[mean.argmax()] < _RULED_OUT * shares.max():
            self._weight = 1.0
        else:
            self._weight = max(self._weight / (1 + self._weight), min(1, travel_m / _CELL_M))
            shares = mean + self._weight * (shares - mean)
        self._mean = shares
        probabilities = dict(zip(answer.probabilities, shares.tolist(), strict=True))
        label = max(probabilities, key=probabilities.__getitem__)
        if label != answer.label:
            x_m, y_m = self._cells.get(label, (None, None))
            answer = replace(answer, label=label, x_m=x_m, y_m=y_m)
        return replace(answer, confidence=probabilities[label], probabilities=probabilities)

    def lose(self) -> None:
        self._mean = None
