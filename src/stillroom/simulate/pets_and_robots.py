"""Cats, dogs and robot vacuums: bodies that roam the floor, and the scripts that they follow."""

import math

import numpy as np
from numpy.typing import NDArray

from stillroom.simulate.body import Body, Script, ease, key_times
from stillroom.simulate.person import CROSS_SECTIONS_M2
from stillroom.simulate.room import Area, Position

PERSON_KG = 75.0


class _LowBody(Body):
    """Parts are given as rows of metres ahead, metres aside, metres up, and swing per stride."""

    def __init__(self, rng: np.random.Generator, parts_m: NDArray[np.float64]) -> None:
        super().__init__(rng, ("x_m", "y_m", "heading", "raised_m", "stride", "presence"))
        self._parts_m = parts_m

    def face(self, place: Position, radians_per_s: float) -> None:
        bearing = math.atan2(place.y_m - self.place.y_m, place.x_m - self.place.x_m)
        heading = self.nearest_heading(bearing)
        self.move(0.1 + abs(heading - self.final("heading")) / radians_per_s, heading=heading)

    def go_to(self, place: Position, speed_m_s: float, stride_m: float = math.inf) -> None:
        start, distance_m = self.place, math.dist(self.place, place)
        seconds = max(distance_m / speed_m_s, 0.3)
        elapsed_s = key_times(seconds)
        under_way = ease(np.minimum(elapsed_s, seconds - elapsed_s) / 0.2)
        share = np.cumsum(0.2 + under_way)
        share /= share[-1]
        tracks = {
            "x_m": start.x_m + share * (place.x_m - start.x_m),
            "y_m": start.y_m + share * (place.y_m - start.y_m),
            "stride": under_way * np.sin(2 * np.pi * share * distance_m / stride_m),
        }
        self._add(elapsed_s, tracks)

    def parts(self, time_s: NDArray[np.float64]) -> NDArray[np.float32]:
        x_m, y_m, heading, raised_m, stride, _ = self._pose(time_s)[..., None]
        ahead_m, aside_m, up_m, swing_m = self._parts_m.T
        ahead_m = ahead_m + stride * swing_m
        cos, sin = np.cos(heading), np.sin(heading)
        x_m, y_m = x_m + ahead_m * cos - aside_m * sin, y_m + ahead_m * sin + aside_m * cos
        return np.stack([x_m, y_m, raised_m + up_m]).astype(np.float32)


class Pet(_LowBody):
    """It reflects and shades as a person does, scaled by surface: mass to the power of 2/3."""

    # In shoulder heights: chest, hips, head, and four legs that swing in diagonal pairs.
    _SHAPE = np.array([
        [0.3, 0, 0.8, 0], [-0.3, 0, 0.8, 0], [0.75, 0, 1.05, 0.03],
        [0.4, 0.15, 0.3, 0.2], [0.4, -0.15, 0.3, -0.2],
        [-0.45, 0.15, 0.3, -0.2], [-0.45, -0.15, 0.3, 0.2],
    ])  # fmt: skip
    _SHARES = np.array([0.4, 0.3, 0.14, 0.04, 0.04, 0.04, 0.04])

    def __init__(self, rng: np.random.Generator, mass_kg: float) -> None:
        self.shoulder_m = 0.17 * mass_kg ** (1 / 3)
        super().__init__(rng, self.shoulder_m * self._SHAPE)
        self.shade = (mass_kg / PERSON_KG) ** (2 / 3)
        total_m2 = self.shade * CROSS_SECTIONS_M2.sum()
        self.cross_sections_m2 = (total_m2 * self._SHARES).astype(np.float32)

    def roam(self, floor: Area, speeds_m_s: tuple[float, float], jumps: bool) -> Script:
        """Wide awake: it walks, dashes now and then, and pauses for up to 8 s."""
        rng = self.rng
        while True:
            place = floor.at(*rng.random(2))
            speed_m_s = rng.uniform(*speeds_m_s) * (2.5 if rng.random() < 0.1 else 1)
            self.face(place, 4.0)
            self.go_to(place, speed_m_s, stride_m=1.6 * self.shoulder_m)
            if jumps and rng.random() < 0.25:
                self.move(0.4, raised_m=rng.uniform(0.45, 0.9))
                self.wait(rng.uniform(2, 8))
                self.move(0.4, raised_m=0)
            elif rng.random() < 0.6:
                self.wait(rng.uniform(1, 8))
            yield


class RobotVacuum(_LowBody):
    """A disc, 34 cm across and 9 cm high, that reflects at its motor, battery and bumper."""

    def __init__(self, rng: np.random.Generator) -> None:
        parts_m = np.array([[0, 0.05, 0.06, 0], [-0.1, -0.04, 0.04, 0], [0.16, 0, 0.05, 0]])
        super().__init__(rng, parts_m)
        self.speed_m_s = rng.uniform(0.2, 0.33)
        self.shade = 0.05
        self.cross_sections_m2 = np.full(3, rng.uniform(0.01, 0.04), np.float32)

    def clean(self, floor: Area) -> Script:
        """Straight on to a wall, a turn on the spot, and on to another."""
        wall = 0
        while True:
            wall, share = (wall + int(self.rng.integers(1, 4))) % 4, self.rng.random()
            place = floor.along_wall(wall, share)
            self.face(place, 1.5)
            self.go_to(place, self.speed_m_s)
            yield


def cat(rng: np.random.Generator, floor: Area) -> tuple[Body, Script]:
    pet = Pet(rng, rng.uniform(3, 6))
    return pet, pet.roam(_put_down(pet, floor), (0.4, 0.9), jumps=True)


def dog(rng: np.random.Generator, floor: Area) -> tuple[Body, Script]:
    pet = Pet(rng, rng.uniform(8, 35))
    return pet, pet.roam(_put_down(pet, floor), (0.6, 1.3), jumps=False)


def robot_vacuum(rng: np.random.Generator, floor: Area) -> tuple[Body, Script]:
    robot = RobotVacuum(rng)
    return robot, robot.clean(_put_down(robot, floor))


def _put_down(body: Body, floor: Area) -> Area:
    """Start it somewhere, and return the floor that it can reach."""
    reach = floor.inset(0.4)
    body.appear(reach.at(*body.rng.random(2)), presence=1)
    return reach
