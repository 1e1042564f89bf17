"""Simulated links whose speeds and delays are known."""

from dataclasses import replace
from functools import cache

import numpy as np

from stillroom.simulate import Scene, simulate
from stillroom.simulate.body import Body
from stillroom.simulate.channel import LIGHT_M_S
from stillroom.simulate.room import RADIO_HEIGHT_M, Position, Room

WAVELENGTH_M = LIGHT_M_S / 2437e6
HALL = Room(width_m=20, depth_m=16, senders=(Position(2, 8),), receiver=Position(5, 8), furniture=4)
SECONDS = 3.0


class Ball(Body):
    cross_sections_m2 = np.float32([1.0])
    shade = 0.0

    def parts(self, time_s):
        x_m, y_m, *_ = self._pose(time_s)
        return np.float32([x_m, y_m, np.full_like(x_m, RADIO_HEIGHT_M)])[..., None]

    def roll(self, speed_m_s):
        """Along the line through both radios, towards them if the speed is positive."""
        start_m = 7 + max(0, speed_m_s * SECONDS)
        self.appear(Position(start_m, 8), presence=1)
        self._add(np.array([10.0]), {"x_m": np.array([start_m - 10 * speed_m_s])})
        yield


@cache
def rolling(speed_m_s, radio="intel", faults="everyday,no-loss", room_seed=0):
    """Its echo is shifted by 2 x speed / wavelength."""

    def populate(contents):
        ball = Ball(contents.rng, ("x_m", "y_m", "heading", "presence"))
        contents.scripts[ball] = ball.roll(speed_m_s)

    scene = Scene(name="ball", description="", room=HALL, seconds=SECONDS, populate=populate)
    return simulate(scene, radio=radio, rate_hz=200, faults=faults, room_seed=room_seed).capture


@cache
def scene(name, faults="none", radio="intel", **options):
    return simulate(name, radio=radio, faults=faults, **{"seconds": 6, **options}).capture


def without(capture, start_s, end_s):
    return capture[(capture.time_s < start_s) | (capture.time_s >= end_s)]


def times(capture, factors):
    return replace(capture, csi=capture.csi * factors)
