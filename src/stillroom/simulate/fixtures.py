"""Things that move but stay in their place: fans, curtains and doors.

A fixture has one or two joints, so it can take few poses. The channel works out its echo once for
each, as it would for a person's parts, and every packet then only interpolates between them.
"""

import math
from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import kernel
from stillroom.simulate.body import ease
from stillroom.simulate.chance import RandomSequence, log_uniform
from stillroom.simulate.room import CEILING_M, Area

POSE_STEP_M = 0.005
"""No part moves further between two poses. It is a 25th of the wavelength."""

_UP = np.array([0.0, 0.0, 1.0])[:, None, None]

Joint = NDArray[np.float64]
"""How far a joint is along its travel, from 0 to 1."""


class Fixture(ABC):
    cross_sections_m2: NDArray[np.float32]
    travel_m: tuple[float, float]
    """How far each joint can move a part; 0 for a joint that it lacks."""
    moving_s: tuple[float, float] = (0.0, math.inf)

    @abstractmethod
    def joints(self, time_s: NDArray[np.float64]) -> tuple[Joint, Joint]: ...

    @abstractmethod
    def parts(self, first: Joint, second: Joint) -> NDArray[np.float64]:
        """From joints of shape `(pose, 1)` to `(xyz, pose, part)`."""

    def every_pose(self) -> NDArray[np.float32]:
        axes = (np.linspace(0, 1, steps + 1) for steps in self._steps)
        first, second = (joint.reshape(-1, 1) for joint in np.meshgrid(*axes, indexing="ij"))
        return self.parts(first, second).astype(np.float32)

    def add_echoes(
        self, values: NDArray[np.float32], time_s: NDArray[np.float64], table: NDArray[np.float32]
    ) -> None:
        """Add to each packet's `values` from `table`, which has a row for each of `every_pose`."""
        (first, second), (rows, columns) = self.joints(time_s), self._steps
        grid = table.reshape(rows + 1, columns + 1, -1)
        _add_interpolated(values, grid, first * rows, second * columns)

    @property
    def _steps(self) -> list[int]:
        return [math.ceil(travel_m / POSE_STEP_M) for travel_m in self.travel_m]


@kernel
def _add_interpolated(
    values: NDArray[np.float32],
    grid: NDArray[np.float32],
    rows: NDArray[np.float64],
    columns: NDArray[np.float64],
) -> None:
    for packet in range(len(values)):
        top, left = int(rows[packet]), int(columns[packet])
        for row in range(top, min(top + 2, grid.shape[0])):
            for column in range(left, min(left + 2, grid.shape[1])):
                weight = np.float32(
                    (1 - abs(rows[packet] - row)) * (1 - abs(columns[packet] - column))
                )
                for index in range(values.shape[1]):
                    values[packet, index] += weight * grid[row, column, index]


class Fan(Fixture):
    """Blades round a motor. Half of all fans run from the start; a timer starts the others."""

    SPIN_UP_S = 1.5
    SPEED_WANDER = 0.003
    """The speed follows the mains voltage, by up to this share over `WANDER_S`."""
    WANDER_S = 20.0
    NECK_M = 0.1
    """From the pivot to the blades' hub."""

    def __init__(
        self,
        rng: np.random.Generator,
        floor: Area,
        seconds: float,
        kind: Literal["standing", "oscillating", "ceiling"],
    ) -> None:
        self._on_ceiling = kind == "ceiling"
        self._blades = int(rng.integers(3, 6))
        # The radius is that of a blade's strongest reflection, about two thirds of the way out.
        # Its cross-section runs from plastic to metal.
        if self._on_ceiling:
            height_m, self._radius_m = CEILING_M - 0.3, rng.uniform(0.3, 0.5)
            turns_per_min, blade_m2 = rng.uniform(60, 250), log_uniform(rng, 0.01, 0.3)
        else:
            height_m, self._radius_m = rng.uniform(0.6, 1.3), rng.uniform(0.08, 0.15)
            turns_per_min, blade_m2 = rng.uniform(500, 1400), log_uniform(rng, 0.005, 0.1)
        self.blade_rate_hz = self._blades * turns_per_min / 60
        self.sweep_period_s = rng.uniform(8, 20)
        self._sweep = rng.uniform(1.0, 1.6) if kind == "oscillating" else 0.0
        self._facing = rng.uniform(0, 2 * np.pi)
        self._pivot = np.array([*floor.inset(0.6).at(*rng.random(2)), height_m])[:, None, None]
        self._wander = RandomSequence(rng)
        start_s = rng.uniform(0.1, 0.3) * min(seconds, 600) if rng.random() < 0.5 else 0.0
        self._switched_on_s = start_s or -rng.uniform(60, 120)
        self.moving_s = (start_s, math.inf)
        self.cross_sections_m2 = np.array([0.03] + [blade_m2] * self._blades, np.float32)
        self.travel_m = (
            2 * np.pi / self._blades * self._radius_m,
            self._sweep * math.hypot(self.NECK_M, self._radius_m),
        )

    def joints(self, time_s: NDArray[np.float64]) -> tuple[Joint, Joint]:
        on_s = np.maximum(time_s - self._switched_on_s, 0)
        # The time that it would have needed at a steady full speed to turn as far.
        run_s = on_s + self.SPIN_UP_S * np.expm1(-on_s / self.SPIN_UP_S)
        run_s += self.SPEED_WANDER * self.WANDER_S / 1.5 * self._wander.smooth(on_s / self.WANDER_S)
        sweep = 0.5 + 0.5 * np.sin(2 * np.pi * run_s / self.sweep_period_s)
        return run_s * self.blade_rate_hz % 1, sweep

    def parts(self, first: Joint, second: Joint) -> NDArray[np.float64]:
        bearing = self._facing + self._sweep * second
        ahead, aside = _level(bearing), _level(bearing + np.pi / 2)
        axle, across = (-_UP, ahead) if self._on_ceiling else (ahead, _UP)
        angle = 2 * np.pi * (first + np.arange(self._blades)) / self._blades
        spokes = self._radius_m * (np.cos(angle) * aside + np.sin(angle) * across)
        motor = np.broadcast_to(-self.NECK_M * axle, ahead.shape)
        return np.asarray(self._pivot + np.concatenate([motor, self.NECK_M * axle + spokes], -1))


class CurtainFold(Fixture):
    """Gusts lift it off the wall, by `reach_m` at most, and it swings and flutters in them."""

    SWING_HZ = 0.42
    """That of a cloth that hangs for 2 m."""

    def __init__(
        self,
        rng: np.random.Generator,
        foot: NDArray[np.float64],
        inward: float,
        reach_m: float,
        cross_section_m2: float,
        draught: RandomSequence,
    ) -> None:
        self._foot, self._inward, self._draught = foot, inward, draught
        self._eddies, self._lag_s = RandomSequence(rng), rng.uniform(0, 0.6)
        self.reach_m = reach_m
        self.cross_sections_m2 = np.full(2, cross_section_m2 / 2, np.float32)
        self.travel_m = (reach_m, 0.0)

    def joints(self, time_s: NDArray[np.float64]) -> tuple[Joint, Joint]:
        gust = ease((self._draught.smooth((time_s + self._lag_s) / 5) - 0.35) / 0.65)
        eddy = self._eddies.smooth(time_s / 1.3)
        swing = np.sin(2 * np.pi * self.SWING_HZ * (time_s + self._lag_s) + 2 * eddy)
        return gust * (0.45 + 0.35 * eddy + 0.2 * swing), np.zeros_like(time_s)

    def parts(self, first: Joint, second: Joint) -> NDArray[np.float64]:
        lift_m = self.reach_m * first * np.array([1.0, 0.5])  # the hem, and halfway up
        out = _level(np.full_like(first, self._inward))
        return np.asarray(self._foot + (0.1 + lift_m) * out + np.array([0.5, 1.4]) * _UP)


def curtain(rng: np.random.Generator, floor: Area) -> list[CurtainFold]:
    """Three folds, half a metre apart, in one draught. Dry cloth reflects little."""
    foot, inward = _on_a_wall(rng, floor)
    along = _level(np.full((1, 1), inward + np.pi / 2))
    reach_m, fold_m2 = log_uniform(rng, 0.05, 0.35), log_uniform(rng, 0.003, 0.04)
    draught = RandomSequence(rng)
    return [
        CurtainFold(rng, foot + offset_m * along, inward, reach_m, fold_m2, draught)
        for offset_m in (-0.5, 0.0, 0.5)
    ]


class Door(Fixture):
    """It stands open until, once in the scene, a draught slams it or it swings gently shut."""

    WIDTH_M = 0.8

    def __init__(self, rng: np.random.Generator, floor: Area, seconds: float, slams: bool) -> None:
        self._hinge, inward = _on_a_wall(rng, floor)
        self._shut, self._opening, self._slams = inward - np.pi / 2, rng.uniform(0.5, 1.5), slams
        start_s = rng.uniform(0.3, 0.7) * seconds
        self.moving_s = (start_s, start_s + (rng.uniform(0.4, 1.0) if slams else rng.uniform(2, 5)))
        self.cross_sections_m2 = np.full(6, log_uniform(rng, 0.05, 0.4), np.float32)
        self.travel_m = (self._opening * self.WIDTH_M, 0.0)

    def joints(self, time_s: NDArray[np.float64]) -> tuple[Joint, Joint]:
        share = np.interp(time_s, self.moving_s, (0, 1))
        return 1 - (share**2 if self._slams else ease(share)), np.zeros_like(time_s)

    def parts(self, first: Joint, second: Joint) -> NDArray[np.float64]:
        out_m = self.WIDTH_M * np.array([0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
        height_m = np.array([0.5, 1.5, 1.0, 0.3, 1.7, 1.0])
        leaf = _level(self._shut + self._opening * first)
        return np.asarray(self._hinge + out_m * leaf + height_m * _UP)


def _level(bearing: NDArray[np.float64]) -> NDArray[np.float64]:
    """The horizontal unit vectors that point that way."""
    return np.stack([np.cos(bearing), np.sin(bearing), np.zeros_like(bearing)])


def _on_a_wall(rng: np.random.Generator, floor: Area) -> tuple[NDArray[np.float64], float]:
    """A point at the foot of a wall, and the bearing from it into the room."""
    wall = int(rng.integers(4))
    place = floor.along_wall(wall, rng.uniform(0.3, 0.7))
    return np.array([*place, 0.0])[:, None, None], wall * np.pi / 2
