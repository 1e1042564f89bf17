"""A person: a pose that changes over time, the moves that change it, and the parts that reflect."""

import math

import numpy as np
from numpy.typing import NDArray

from stillroom.simulate.body import Body, ease, key_times
from stillroom.simulate.room import Area, Position

# A pose is one value for each of these. Angles are in radians, and zero is upright with the
# limbs hanging.
POSE_TRACKS = (
    "x_m", "y_m", "heading", "hip_m", "lean", "roll", "thighs", "stride",
    "left_arm", "right_arm", "wave_m", "presence",
)  # fmt: skip

# Radar cross-sections of chest, hips, two arms and two legs, in square metres.
CROSS_SECTIONS_M2 = np.array([0.9, 0.5, 0.1, 0.1, 0.2, 0.2], np.float32)

STANDING_HIP_M = 0.95
SEAT_M = 0.5
STANDING_ERROR_M = 0.03
"""Nobody steps on a mark twice in the same way."""
BREATH_M = 0.005
"""Half the travel of a resting chest."""
SWAY_M = 0.004
"""Nobody stands quite still."""


class Person(Body):
    """Size, pace and breathing come from `build`; every repetition of a move differs by `rng`."""

    cross_sections_m2 = CROSS_SECTIONS_M2

    def __init__(self, rng: np.random.Generator, build: np.random.Generator | None = None) -> None:
        build = build or rng
        super().__init__(rng, POSE_TRACKS)
        self.size = build.uniform(0.9, 1.1)
        self._slowness = build.uniform(0.85, 1.2)
        self._breath_hz = build.uniform(0.2, 0.3)
        self._sway_hz = build.uniform(0.1, 0.45, 2)
        self._keys[0, POSE_TRACKS.index("hip_m")] = STANDING_HIP_M

    def walk_to(self, place: Position, speed_m_s: float, **pose: float) -> None:
        """Walk there, turning over the first steps and easing into `pose` on the way."""
        start, heading = self.place, self.final("heading")
        distance_m = math.dist(start, place)
        seconds = max(distance_m / speed_m_s, 0.5)
        elapsed_s = key_times(seconds)
        # Step length grows as the square root of speed: 0.7 m at 1.3 m/s.
        step_hz = math.sqrt(speed_m_s) / (0.61 * self.size)
        step = 2 * np.pi * step_hz * elapsed_s
        under_way = ease(np.minimum(elapsed_s, seconds - elapsed_s) / 0.25)
        share = np.cumsum((0.2 + under_way) * (1 + 0.15 * np.sin(step)))
        share /= share[-1]
        bearing = math.atan2(place.y_m - start.y_m, place.x_m - start.x_m)
        turn = self.nearest_heading(bearing) - heading
        swing = under_way * 0.35 * math.sqrt(speed_m_s) * np.sin(step / 2)
        tracks = {n: self.final(n) + share * (value - self.final(n)) for n, value in pose.items()}
        tracks |= {
            "x_m": start.x_m + share * (place.x_m - start.x_m),
            "y_m": start.y_m + share * (place.y_m - start.y_m),
            "heading": heading + turn * ease(elapsed_s / 0.5),
            "hip_m": self.final("hip_m") + 0.02 * under_way * np.cos(step),
            "stride": swing,
            "left_arm": -swing,
            "right_arm": swing,
        }
        self._add(elapsed_s, tracks)

    def wander(self, area: Area, speed_m_s: float) -> None:
        """Walk one leg to somewhere else in the area."""
        places = [area.at(*self.rng.random(2)) for _ in range(3)]
        self.walk_to(max(places, key=lambda place: math.dist(place, self.place)), speed_m_s)

    def stand_up(self) -> None:
        self.move(1.5, hip_m=STANDING_HIP_M, lean=0, roll=0, thighs=0, left_arm=0, right_arm=0)

    def lie_down(self) -> None:
        self.move(1.5, hip_m=SEAT_M, thighs=np.pi / 2)
        self.move(2.0, lean=-np.pi / 2)

    def turn_over(self) -> None:
        """Roll to another of the back and the two sides, and settle the arms."""
        roll = self.final("roll")
        side = self.rng.choice([side for side in (-1.3, 0.0, 1.3) if abs(side - roll) > 0.5])
        left, right = self.rng.uniform(0, 1.0, 2)
        self.move(2.5, roll=side + self.rng.normal(0, 0.1), left_arm=left)
        self.move(1.0, right_arm=right)

    def parts(self, time_s: NDArray[np.float64]) -> NDArray[np.float32]:
        pose = self._pose(time_s).astype(np.float32)
        x_m, y_m, heading, hip_m, lean, roll, thighs, stride, left, right, wave_m, _ = pose
        zero = np.zeros_like(x_m)
        up = np.stack([zero, zero, zero + 1])
        ahead = np.stack([np.cos(heading), np.sin(heading), zero])
        aside = np.stack([-ahead[1], ahead[0], zero])
        spine = np.sin(lean) * ahead + np.cos(lean) * up
        unrolled = np.cos(lean) * ahead - np.sin(lean) * up
        front = np.cos(roll) * unrolled + np.sin(roll) * aside
        flank = np.cos(roll) * aside - np.sin(roll) * unrolled

        turns = 2 * np.pi * time_s
        breath_m = BREATH_M * np.sin(turns * self._breath_hz + 0.8 * np.sin(turns / 47))
        sway_m = SWAY_M * np.cos(lean) * np.sin(np.multiply.outer(self._sway_hz, turns))
        hip = np.stack([x_m + sway_m[0], y_m + sway_m[1], hip_m * self.size])

        def arm(side: int, angle: NDArray[np.float32]) -> NDArray[np.float32]:
            reach = np.sin(angle) * front - np.cos(angle) * spine
            return np.asarray(0.48 * spine + 0.2 * side * flank + 0.4 * reach)

        def leg(side: int) -> NDArray[np.float32]:
            angle = thighs + side * stride
            reach = np.sin(angle) * ahead - np.cos(angle) * up
            return np.asarray(0.1 * side * flank + 0.5 * reach)

        from_hip = [
            0.35 * spine + (0.11 + breath_m) * front,
            (0.08 + breath_m / 2) * front,
            arm(1, left),
            arm(-1, right) + wave_m * flank,
            leg(1),
            leg(-1),
        ]
        return np.asarray(hip[..., None] + self.size * np.stack(from_hip, axis=-1), np.float32)
