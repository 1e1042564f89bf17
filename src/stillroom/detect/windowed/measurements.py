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

    @classmethod
    def of(
        cls, times_s: Sequence[Floats], usable: Sequence[NDArray[np.bool_]], rows: Sequence[Floats]
    ) -> Self:
        """From pieces of each; `rows` holds the features of the usable windows alone."""
        is_usable = np.concatenate(usable)
        found = np.concatenate(rows) if rows else np.empty((0, 0))
        dtype = np.result_type(found, np.float32)
        features = np.full((len(is_usable), found.shape[1]), np.nan, dtype)
        features[is_usable] = found
        return cls(np.concatenate(times_s), is_usable, features)

    @classmethod
    def join(cls, parts: Sequence["Measurements"]) -> Self:
        """Consecutive ones, as one."""
        rows = [part.features[part.usable] for part in parts if part.usable.any()]
        return cls.of([part.time_s for part in parts], [part.usable for part in parts], rows)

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
        parts = [example.measurements for example in examples]
        sizes = [int(part.usable.sum()) for part in parts]
        motion = np.repeat([example.motion for example in examples], sizes).astype(bool)
        for name, count in (("motion", motion.sum()), ("quiet", (~motion).sum())):
            if count < MIN_TRAINING_WINDOWS:
                raise LabelError(
                    f"training needs at least {MIN_TRAINING_WINDOWS} {name} windows and found "
                    f"{count}; a window must fit inside a labelled span and hold {MIN_PACKETS} "
                    "packets"
                )
        parts = [part for part, size in zip(parts, sizes, strict=True) if size]
        if len({part.features.shape[1] for part in parts}) > 1:
            raise LabelError("the number of features differs between these recordings' radios")
        _, takes = np.unique([example.take for example in examples], return_inverse=True)
        return cls(
            np.concatenate([part.features[part.usable] for part in parts]),
            motion,
            np.repeat(takes, sizes),
            np.concatenate([part.time_s[part.usable] for part in parts]),
        )

    def __getitem__(self, rows: NDArray[Any]) -> "TrainingFeatures":
        return TrainingFeatures(
            self.features[rows], self.motion[rows], self.take[rows], self.time_s[rows]
        )

    def thinned(self, per_class: int) -> "TrainingFeatures":
        """Neighbouring windows overlap almost wholly, so an even sample of them loses little."""
        classes = (np.flatnonzero(self.motion), np.flatnonzero(~self.motion))
        return self[np.concatenate([rows[spread_evenly(len(rows), per_class)] for rows in classes])]
