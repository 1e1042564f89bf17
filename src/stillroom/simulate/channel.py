"""The multipath channel between two antenna arrays: H(f, t) = sum of a(t) exp(-2 pi j f d(t) / c).

Fixed paths go straight or by way of one reflector. A body shades the fixed paths that it stands
in, and each of its parts adds paths of its own: straight, or by a reflector on either side.
Antennas and body parts each have their own carrier phase, but share their path's delay across
the band, since they lie much closer together than the 15 m that 20 MHz can resolve.
A fixture scatters as a body does, but casts no shadow.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stillroom.signal.tones import phasor
from stillroom.simulate.body import Body, ease
from stillroom.simulate.fixtures import Fixture
from stillroom.simulate.room import CEILING_M, RADIO_HEIGHT_M, Position, Room

LIGHT_M_S = 299_792_458.0
ANTENNA_SPACING_M = 0.06

SURFACES = 6
SURFACE_REFLECTION = 0.5
FURNITURE_REFLECTION = 0.8
MEAN_DETOUR_M = 12.0
"""Extra length of a path that bounces on around the room: 40 ns, as delay spreads are in homes."""
BODY_REFLECTORS = 6
"""How many reflectors light a body. The rest of the room is left out for speed."""
NEAREST_M = 0.7
"""The inverse-square law does not hold closer to a body than its own size."""

SHADOW_DEPTH = 0.6
SHADOW_WIDTH_M = 0.3
SHADOW_SCALE = np.array([1, 1, 0.45], np.float32)
"""A body is taller than it is wide."""

# How far each reflection's phase wanders over each period: a little within seconds, as real empty
# rooms show, and much more over hours, as walls and radios warm and cool.
DRIFT_PERIODS_S = np.array([1.9, 5.3, 17.0, 110.0, 2100.0, 5300.0, 13000.0, 31000.0])
DRIFT_RADIANS = np.array([0.008, 0.014, 0.02, 0.02, 0.05, 0.05, 0.05, 0.05])
QUICK_DRIFTS, DRIFT_KNOTS, DRIFT_MEMORY = 3, 4096, 0.7
"""The first few wander between random values, three to a period. A real empty room's spectrum
falls steadily, and a rhythm or a shoulder in it here would pass for a breath."""


class Channel:
    """One sender's channel. Amplitudes are relative to a free path of one metre."""

    def __init__(
        self,
        room: Room,
        sender: Position,
        *,
        antennas: tuple[int, int],
        carrier_hz: float,
        offsets_hz: NDArray[np.float64],
        drift: bool,
        seed: int,
    ) -> None:
        """`antennas` counts the receiver's, then the sender's. `seed` furnishes the room."""
        rng = np.random.default_rng(seed)
        self._room = room
        self._echo_tables: dict[Fixture, NDArray[np.float32]] = {}
        self._carrier_per_m = np.float32(-2 * np.pi * carrier_hz / LIGHT_M_S)
        self._tones_per_m = (-2 * np.pi * offsets_hz / LIGHT_M_S).astype(np.float32)
        ends = np.array([[*place, RADIO_HEIGHT_M] for place in (room.receiver, sender)], np.float32)
        self._arrays = [
            _antenna_array(end, count, angle)
            for end, count, angle in zip(ends, antennas, rng.uniform(0, np.pi, 2), strict=True)
        ]

        # The direct path is treated as a perfect reflection halfway along it.
        size_m = np.array([room.width_m, room.depth_m, CEILING_M])
        furniture = rng.uniform(0.05, 0.95, (room.furniture, 3)) * size_m
        points = np.concatenate([[ends.mean(axis=0)], _mirror_points(ends, size_m), furniture])
        self._points = points.astype(np.float32)
        self._detours_m = np.zeros(len(points), np.float32)
        self._detours_m[1 + SURFACES :] = rng.exponential(MEAN_DETOUR_M, room.furniture)
        strength = [1] + [SURFACE_REFLECTION] * SURFACES + [FURNITURE_REFLECTION] * room.furniture
        self._reflections = phasor(rng.uniform(0, 2 * np.pi, len(points)))
        self._reflections *= strength
        self._lights = 1 + rng.choice(len(points) - 1, BODY_REFLECTORS, replace=False)
        self._shadow = SHADOW_DEPTH * phasor(rng.normal(0, 0.4, len(points)))
        self._paths = self._fixed_paths()

        self._drift_start = rng.uniform(0, 2 * np.pi, len(DRIFT_PERIODS_S))
        self._drift_knots = _wandering(seed, DRIFT_KNOTS if drift else 1)
        wander = rng.normal(0, DRIFT_RADIANS[:, None] * drift, (len(DRIFT_PERIODS_S), len(points)))
        wander[:, 0] = 0
        modes = np.concatenate([np.ones((1, len(points))), 1j * wander])
        self._modes = modes.astype(np.complex64) @ self._paths

    @property
    def empty_rms(self) -> float:
        return float(np.sqrt(np.mean(np.abs(self._modes[0]) ** 2)))

    def response(
        self, time_s: NDArray[np.float64], bodies: Sequence[Body], fixtures: Sequence[Fixture]
    ) -> NDArray[np.complex64]:
        """`(time, receive antenna, transmit antenna, tone)`."""
        weights = np.ones((len(time_s), len(self._modes)), np.float32)
        weights[:, 1:] = self._drift(time_s)
        flat = (weights @ self._modes.view(np.float32)).view(np.complex64)
        csi = flat.reshape(len(time_s), *map(len, self._arrays), len(self._tones_per_m))
        passed: NDArray[np.complex64] | None = None
        for fixture in fixtures:
            fixture.add_echoes(flat.view(np.float32), time_s, self._echo_table(fixture))
        for body in bodies:
            presence = body.presence(time_s)[:, None]
            if presence.any():
                parts = body.parts(time_s)
                csi += self._scattered(parts, presence * body.size, body.cross_sections_m2)
                unshaded = self._unshaded(parts[..., :2].mean(axis=-1), presence * body.shade)
                passed = unshaded if passed is None else passed * unshaded
        if passed is not None:
            flat += (passed - 1) @ self._paths
        return csi

    def _drift(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """`(time, period)`, with a variance of about a half."""
        turns = 2 * np.pi * time_s[:, None] / DRIFT_PERIODS_S + self._drift_start
        position, slow = turns[:, :QUICK_DRIFTS] * (1.5 / np.pi), turns[:, QUICK_DRIFTS:]
        knot, knots = np.floor(position).astype(np.intp), self._drift_knots
        before, after = (np.take_along_axis(knots, k % len(knots), 0) for k in (knot, knot + 1))
        quick = before + (after - before) * ease(position - knot)
        return np.hstack([quick, np.sin(slow + 2 * np.sin(slow / np.e))])  # never quite periodic

    def _echo_table(self, fixture: Fixture) -> NDArray[np.float32]:
        """Its echo in every pose that it can take: `(pose, real and imaginary values)`."""
        if fixture not in self._echo_tables:
            parts = fixture.every_pose()
            strength = np.ones((1, 1), np.float32)
            echoes = self._scattered(parts, strength, fixture.cross_sections_m2)
            self._echo_tables[fixture] = echoes.reshape(len(echoes), -1).view(np.float32)
        return self._echo_tables[fixture]

    def _fixed_paths(self) -> NDArray[np.complex64]:
        """`(path, receive antenna x transmit antenna x tone)`."""
        inward_m, outward_m = (
            np.linalg.norm(self._points[:, None] - array, axis=-1) for array in self._arrays
        )
        length_m = inward_m[:, :, None] + outward_m[:, None] + self._detours_m[:, None, None]
        receiver_x_m, sender_x_m = (array[0, 0] for array in self._arrays)
        x_m = self._points[:, 0]
        walls = self._room.wall_gain(sender_x_m, x_m) * self._room.wall_gain(x_m, receiver_x_m)
        amplitude = (self._reflections * walls)[:, None, None] / length_m
        radians = length_m[..., None] * (self._carrier_per_m + self._tones_per_m)
        return np.asarray(amplitude[..., None] * phasor(radians)).reshape(len(x_m), -1)

    def _scattered(
        self,
        parts: NDArray[np.float32],
        strength: NDArray[np.float32],
        cross_sections_m2: NDArray[np.float32],
    ) -> NDArray[np.complex64]:
        """The bistatic radar equation: by reciprocity, the product of both arrays' fields."""
        inward, outward = (self._field(array, parts) for array in self._arrays)
        outward *= (strength * np.sqrt(cross_sections_m2 / (4 * np.pi)))[:, :, None, None]
        total = inward[:, 0, :, None] * outward[:, 0, None]
        for part in range(1, len(cross_sections_m2)):
            total += inward[:, part, :, None] * outward[:, part, None]
        return total

    def _field(
        self, array: NDArray[np.float32], parts: NDArray[np.float32]
    ) -> NDArray[np.complex64]:
        """What each antenna would radiate onto each part: `(time, part, antenna, tone)`."""
        lights, wall_gain = self._points[self._lights], self._room.wall_gain
        lead_m = np.linalg.norm(array[:, None] - lights, axis=-1) + self._detours_m[self._lights]
        length_m = np.concatenate(
            [_distances(parts, array)[..., None], _distances(parts, lights)[:, :, None] + lead_m],
            axis=-1,
        )
        source_x_m = np.append(array[0, 0], lights[:, 0])
        gain = np.append(np.complex64(1), self._reflections[self._lights])
        gain = gain * wall_gain(array[0, 0], source_x_m) * wall_gain(source_x_m, parts[0, :, :1])
        amplitude = phasor(length_m * self._carrier_per_m) / np.maximum(length_m, NEAREST_M)
        across_band = gain[..., None] * phasor(length_m[:, 0, 0, :, None] * self._tones_per_m)
        field = amplitude.reshape(len(length_m), -1, len(source_x_m)) @ across_band
        return np.asarray(field).reshape(*length_m.shape[:3], -1)

    def _unshaded(
        self, trunk: NDArray[np.float32], presence: NDArray[np.float32]
    ) -> NDArray[np.complex64]:
        """What is left of each fixed path beside a trunk at `(xyz, time)`: `(time, path)`."""
        cover = np.zeros((trunk.shape[1], len(self._points)), np.float32)
        for array in self._arrays:
            legs = (self._points - array[0]) * SHADOW_SCALE
            body = (trunk.T - array[0]) * SHADOW_SCALE
            leg_m2, projection_m2 = (legs**2).sum(axis=1), body @ legs.T
            along = np.clip(projection_m2 / leg_m2, 0, 1)
            miss_m2 = (body**2).sum(axis=1)[:, None] + along * (along * leg_m2 - 2 * projection_m2)
            # The cap keeps exp() out of the slow, denormal range.
            cover = np.maximum(cover, np.exp(-np.minimum(miss_m2 / SHADOW_WIDTH_M**2, 20)))
        return np.asarray(1 - cover * presence * self._shadow, np.complex64)


def _wandering(seed: int, knots: int) -> NDArray[np.float64]:
    """`(knot, period)`: each value keeps `DRIFT_MEMORY` of the one before."""
    rng = np.random.default_rng((seed, 1))
    news = rng.normal(0, 0.8 * np.sqrt(1 - DRIFT_MEMORY**2), (knots, QUICK_DRIFTS))
    return np.asarray(sum(DRIFT_MEMORY**age * np.roll(news, age, axis=0) for age in range(12)))


def _antenna_array(centre: NDArray[np.float32], count: int, angle: float) -> NDArray[np.float32]:
    step_m = ANTENNA_SPACING_M * np.array([np.cos(angle), np.sin(angle), 0])
    return np.asarray(centre + np.arange(count)[:, None] * step_m, np.float32)


def _mirror_points(ends: NDArray[np.float32], size_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where the path between the two ends touches each wall, the floor and the ceiling."""
    points = []
    for axis in range(3):
        for surface_m in (0, size_m[axis]):
            first_m, second_m = np.abs(ends[:, axis] - surface_m)
            point = ends[0] + (ends[1] - ends[0]) * first_m / (first_m + second_m)
            point[axis] = surface_m
            points.append(point)
    return np.array(points, np.float64)


def _distances(parts: NDArray[np.float32], points: NDArray[np.float32]) -> NDArray[np.float32]:
    """From parts at `(xyz, time, part)` to points at `(point, xyz)`: `(time, part, point)`."""
    x_m, y_m, z_m = (parts[axis, ..., None] - points[:, axis] for axis in range(3))
    return np.asarray(np.sqrt(x_m * x_m + y_m * y_m + z_m * z_m))
