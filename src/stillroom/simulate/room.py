"""Rooms, and where the radios and the furniture stand in them. Lengths are in metres."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CEILING_M = 2.6
RADIO_HEIGHT_M = 1.1
WALL_THICKNESS_M = 0.2


class Position(NamedTuple):
    x_m: float
    y_m: float


class Area(NamedTuple):
    """A rectangle of floor."""

    left_m: float
    near_m: float
    right_m: float
    far_m: float

    def at(self, across: float, along: float) -> Position:
        """The place at these shares of the width and the depth."""
        return Position(
            self.left_m + across * (self.right_m - self.left_m),
            self.near_m + along * (self.far_m - self.near_m),
        )

    def along_wall(self, wall: int, share: float) -> Position:
        """Walls 0 to 3 are the left, near, right and far ones."""
        return self.at(*[(0, share), (share, 0), (1, share), (share, 1)][wall])

    def inset(self, margin_m: float) -> "Area":
        left_m, near_m, right_m, far_m = self
        return Area(left_m + margin_m, near_m + margin_m, right_m - margin_m, far_m - margin_m)


@dataclass(frozen=True, kw_only=True)
class Room:
    """A box with its corner at the origin, which a wall at `wall_x_m` may divide in two."""

    width_m: float
    depth_m: float
    senders: tuple[Position, ...]
    receiver: Position
    furniture: int = 16
    """How many things reflect, besides the walls, the floor and the ceiling."""
    wall_x_m: float | None = None
    wall_loss_db: float = 12.0

    @property
    def floor(self) -> Area:
        """From wall to wall, on the receiver's side of the dividing one."""
        if self.wall_x_m is None:
            return Area(0, 0, self.width_m, self.depth_m)
        if self.receiver.x_m < self.wall_x_m:
            return Area(0, 0, self.wall_x_m, self.depth_m)
        return Area(self.wall_x_m, 0, self.width_m, self.depth_m)

    def wall_gain(
        self, from_x_m: NDArray[np.float32] | float, to_x_m: NDArray[np.float32] | float
    ) -> NDArray[np.float32]:
        """The share of amplitude that gets from one x to another; smooth through a doorway."""
        if self.wall_x_m is None:
            return np.ones(np.broadcast(from_x_m, to_x_m).shape, np.float32)
        from_side, to_side = (
            np.tanh((np.asarray(x_m, np.float32) - self.wall_x_m) / WALL_THICKNESS_M)
            for x_m in (from_x_m, to_x_m)
        )
        gain: NDArray[np.float32] = 10 ** (-self.wall_loss_db / 40 * np.abs(from_side - to_side))
        return gain
