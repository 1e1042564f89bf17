"""What a link has learnt of its empty room: its shape, how much it stirs, and its rhythms."""

from collections import deque

import numpy as np

from stillroom.detect.coherent.presence.signs import RATES_PER_MIN
from stillroom.detect.coherent.ticks import COSINES, Doubles, Singles
from stillroom.signal.stored import Arrays, checked_array

LEAST_DIFFERENCE = 10**-3.3
"""In squared fractions of the mean amplitude. A smaller one may be the temperature's."""
WANDERS = 4.0
"""A difference is this many times the power by which the empty shape wanders."""
FOLLOWED_LOOKS = 8
KNOWN_AFTER_LOOKS = 20
"""A shape is the empty room's once it has been kept this long with nobody there."""

STIR_LOOKS = 8
STIR_RISE_DB, STIR_FALL_DB = 0.075, 0.675
"""Per look. They settle on what nine half minutes in ten exceed: a machine, but no person."""
STIR_RANGE_DB = (-15.0, 15.0)
RHYTHM_FADE_DB = 0.01
"""Per look at which it is absent: a fan that was put away is forgotten in about an hour."""


class EmptyRoom:
    def __init__(self) -> None:
        self.stir_db = STIR_RANGE_DB[0]
        """A `Look.fidget_db` that keeps coming, as from a fan that turns to and fro."""
        self.rhythm_db: Doubles = np.zeros(len(RATES_PER_MIN))
        """How far each rate stands out with nobody there."""
        self._fidgets_db: deque[float] = deque(maxlen=STIR_LOOKS)
        self._shape = np.zeros((0, COSINES), np.float32)
        self._wander = 0.0
        self._kept_looks = self._strayed_looks = 0

    def differs(self, shape: Singles, seated: Singles | None) -> bool:
        """A shape nearer to the empty room's than to `seated` is the empty room after drift."""
        if self._kept_looks < KNOWN_AFTER_LOOKS or shape.shape != self._shape.shape:
            return False
        from_seated = 0.0 if seated is None else _distance(shape, seated)
        return _distance(shape, self._shape) > max(self._least_distance, from_seated)

    def learn_shape(self, shape: Singles) -> None:
        """Follow drift slowly, and start afresh after a change that lasts."""
        if shape.shape != self._shape.shape or self._strayed_looks >= FOLLOWED_LOOKS:
            self._shape, self._kept_looks, self._strayed_looks = shape.copy(), 0, 0
        distance, least = _distance(shape, self._shape), self._least_distance
        self._wander += (min(distance, least) - self._wander) / KNOWN_AFTER_LOOKS
        if distance > least:
            self._strayed_looks += 1
        else:
            self._shape += (shape - self._shape) / FOLLOWED_LOOKS
            self._kept_looks, self._strayed_looks = self._kept_looks + 1, 0

    def learn_stir(self, fidget_db: float) -> None:
        self._fidgets_db.append(fidget_db)
        step_db = STIR_RISE_DB if max(self._fidgets_db) > self.stir_db else -STIR_FALL_DB
        self.stir_db = min(max(self.stir_db + step_db, STIR_RANGE_DB[0]), STIR_RANGE_DB[1])

    def learn_rhythm(self, lines_db: Doubles) -> None:
        self.rhythm_db = np.maximum(self.rhythm_db, lines_db)

    def fade_rhythm(self, lines_db: Doubles) -> None:
        if np.count_nonzero(self.rhythm_db):
            faded_db = self.rhythm_db - RHYTHM_FADE_DB * (lines_db < self.rhythm_db / 2)
            self.rhythm_db = faded_db.clip(min=0)

    def save(self) -> Arrays:
        levels = np.array([self.stir_db, self._wander, self._kept_looks])
        shape = {"empty_shape": self._shape.copy()} if len(self._shape) else {}
        return {"empty_levels": levels, "empty_rhythm_db": self.rhythm_db, **shape}

    def restore(self, learnt: Arrays) -> None:
        if "empty_shape" in learnt:
            self._shape = checked_array(learnt, "empty_shape", None, COSINES).astype(np.float32)
        self.rhythm_db = checked_array(learnt, "empty_rhythm_db", len(RATES_PER_MIN)).astype(float)
        self.stir_db, self._wander, kept_looks = checked_array(learnt, "empty_levels", 3).tolist()
        self._kept_looks = int(kept_looks)

    @property
    def _least_distance(self) -> float:
        return max(LEAST_DIFFERENCE, WANDERS * self._wander)


def _distance(shape: Singles, other: Singles) -> float:
    change = shape - other
    return float(np.vdot(change, change)) / len(shape)
