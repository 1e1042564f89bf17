"""Anything that moves about a room: a pose that changes over time, and parts that reflect."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stillroom.simulate.room import Position

KEY_STEP_S = 0.02

Script = Iterator[None]
"""A generator that adds a body's next moves each time it is resumed."""


class Body(ABC):
    """Each move is added after the last, and `free_at_s` is when that one ends.

    A pose is one value for each track. The tracks begin with `x_m`, `y_m` and `heading`, and end
    with `presence`, which fades a body in and out at the door.
    """

    cross_sections_m2: NDArray[np.float32]
    """The radar cross-section of each part."""
    size = 1.0
    """Scales the strength of its echoes."""
    shade = 1.0
    """How much it weakens a path that it stands in; a person is 1."""
    _slowness = 1.0

    def __init__(self, rng: np.random.Generator, tracks: tuple[str, ...]) -> None:
        self.rng = rng
        self._tracks = tracks
        self._time_s = np.zeros(1)
        self._keys = np.zeros((1, len(tracks)))

    @property
    def free_at_s(self) -> float:
        return float(self._time_s[-1])

    @property
    def place(self) -> Position:
        return Position(self.final("x_m"), self.final("y_m"))

    def final(self, track: str) -> float:
        """A track's value once every move is done."""
        return float(self._keys[-1, self._tracks.index(track)])

    def nearest_heading(self, bearing: float) -> float:
        """The heading that faces that way after the least turning."""
        return self.final("heading") + math.remainder(bearing - self.final("heading"), 2 * math.pi)

    def wait(self, seconds: float) -> None:
        self._add(np.array([seconds]), {})

    def move(self, seconds: float, **pose: float) -> None:
        """Ease into a pose, in about `seconds` at this body's pace."""
        seconds *= self._slowness * self.rng.uniform(0.9, 1.1)
        elapsed_s = key_times(seconds)
        share = ease(elapsed_s / seconds)
        tracks = {n: self.final(n) + share * (value - self.final(n)) for n, value in pose.items()}
        self._add(elapsed_s, tracks)

    def appear(self, place: Position, **pose: float) -> None:
        """Be there at once. Only for the start of a scene, or for someone who is away."""
        self._keys[-1, :2] = place
        for name, value in pose.items():
            self._keys[-1, self._tracks.index(name)] = value

    def interrupt(self, time_s: float) -> None:
        """Drop every move after `time_s`, keeping the pose of that moment."""
        pose = self._pose(np.array([time_s])).T
        kept = self._time_s < time_s
        self._time_s = np.append(self._time_s[kept], time_s)
        self._keys = np.concatenate([self._keys[kept], pose])

    def forget_before(self, time_s: float) -> None:
        first = max(int(np.searchsorted(self._time_s, time_s)) - 1, 0)
        self._time_s, self._keys = self._time_s[first:], self._keys[first:]

    def place_at(self, time_s: float) -> Position | None:
        """None for someone who is away."""
        x_m, y_m, *_, presence = self._pose(np.array([time_s]))[:, 0].tolist()
        return Position(x_m, y_m) if presence else None

    def presence(self, time_s: NDArray[np.float64]) -> NDArray[np.float32]:
        return np.interp(time_s, self._time_s, self._keys[:, -1]).astype(np.float32)

    @abstractmethod
    def parts(self, time_s: NDArray[np.float64]) -> NDArray[np.float32]:
        """Where the parts in `cross_sections_m2` are: `(xyz, time, part)`. The trunk's two lead."""

    def _pose(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.stack([np.interp(time_s, self._time_s, track) for track in self._keys.T])

    def _add(self, elapsed_s: NDArray[np.float64], tracks: dict[str, NDArray[np.float64]]) -> None:
        keys = np.repeat(self._keys[-1:], len(elapsed_s), axis=0)
        for name, values in tracks.items():
            keys[:, self._tracks.index(name)] = values
        self._time_s = np.append(self._time_s, self.free_at_s + elapsed_s)
        self._keys = np.concatenate([self._keys, keys])


def key_times(seconds: float) -> NDArray[np.float64]:
    return np.linspace(0, seconds, math.ceil(seconds / KEY_STEP_S) + 1)[1:]


def ease(share: NDArray[np.float64]) -> NDArray[np.float64]:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)
