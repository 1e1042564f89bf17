"""The features of windows: of one stream, and of a whole training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import LabelError
from stillroom.signal.stored import Floats
from stillroom.signal.windows import MIN_PACKETS, spread_evenly

MIN_TRAINING_WINDOWS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Measurements:
    """The features of consecutive windows of one stream."""

    time_s: NDArray[np.float64]
    """Of each window's last packet."""
    usable: NDArray[np.bool_]
    """False where the window held too few packets, or packets that never change."""
    features: Floats
    """`(window, feature)`; NaN where not usable."""

    def __getitem__(self, windows: slice | NDArray[Any]) -> "Measurements":
        return Measurements(self.time_s[windows], self.usable[windows], self.features[windows])


class MeasuredExample(NamedTuple):
    measurements: Measurements
    motion: bool
    take: str


@dataclass(frozen=True, eq=False)
class TrainingFeatures:
    """One row per usable window."""

    features: Floats
    motion: NDArray[np.bool_]
    take: NDArray[np.intp]
    time_s: Floats

    @classmethod
    def of(cls, examples: Sequence[MeasuredExample]) -> Self:
        parts = [example.measurements[example.measurements.usable] for example in examples]
        sizes = [len(part.time_s) for part in parts]
        motion = np.repeat([example.motion for example in examples], sizes).astype(bool)
        for name, count in (("motion", motion.sum()), ("quiet", (~motion).sum())):
            if count < MIN_TRAINING_WINDOWS:
                raise LabelError(
                    f"training needs at least {MIN_TRAINING_WINDOWS} {name} windows and found "
                    f"{count}; a window must fit inside a labelled span and hold {MIN_PACKETS} "
                    "packets"
                )
        if len({part.features.shape[1] for part in parts if len(part.time_s)}) > 1:
            raise LabelError("the number of features differs between these recordings' radios")
        _, takes = np.unique([example.take for example in examples], return_inverse=True)
        return cls(
            np.concatenate([part.features for part in parts if len(part.time_s)]),
            motion,
            np.repeat(takes, sizes),
            np.concatenate([part.time_s for part in parts]),
        )

    def __getitem__(self, rows: NDArray[Any]) -> "TrainingFeatures":
        return TrainingFeatures(
            self.features[rows], self.motion[rows], self.take[rows], self.time_s[rows]
        )

    def thinned(self, per_class: int) -> "TrainingFeatures":
        """Neighbouring windows overlap almost wholly, so an even sample of them loses little."""
        classes = (np.flatnonzero(self.motion), np.flatnonzero(~self.motion))
        return self[np.concatenate([rows[spread_evenly(len(rows), per_class)] for rows in classes])]
