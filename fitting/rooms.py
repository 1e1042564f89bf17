"""Simulated rooms, each with the echoes of one walk, one turn in bed and one fixture.

A body's echo is dear to work out, so clips replay these at other speeds and strengths.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stillroom.signal.tones import WIDE_SPACING_HZ, phasor
from stillroom.simulate.chance import log_uniform
from stillroom.simulate.channel import Channel
from stillroom.simulate.fixtures import Door, Fan, curtain
from stillroom.simulate.person import SEAT_M, Person
from stillroom.simulate.room import Area, Room

TONES = 56
FRAMES_PER_S = 75
WALK_FRAMES = 900
TURN_FRAMES = 75
FIXTURE_SCENE_S = 40.0
FIXTURES = {
    "fan": lambda rng, floor: [
        Fan(rng, floor, FIXTURE_SCENE_S, rng.choice(["standing", "oscillating", "ceiling"]))
    ],
    "curtain": curtain,
    "door": lambda rng, floor: [Door(rng, floor, FIXTURE_SCENE_S, slams=rng.random() < 0.3)],
}


class SimulatedRoom:
    """Its arrays are `(sending antenna, time, tone)`, in units of the empty room's amplitude."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        room = _lay_out(rng)
        # Real rooms differ far more in the length of their echoes than the simulator's do.
        offsets_hz = (np.arange(TONES) - TONES / 2) * WIDE_SPACING_HZ
        self._channel = Channel(
            room,
            room.senders[0],
            antennas=(1, 2),
            carrier_hz=2.437e9,
            offsets_hz=offsets_hz * log_uniform(rng, 0.1, 2.6),
            drift=False,
            seed=seed,
        )
        # Many routers send from both antennas at once, one of them a little late.
        delay_s = rng.choice([50e-9, 100e-9, 200e-9, 200e-9])
        share = rng.uniform(0.4, 1) * (rng.random() < 0.3)
        self._spread = phasor(2 * np.pi * (offsets_hz * delay_s + rng.random())) * np.float32(share)
        empty = self._response(np.zeros(1), [], [])
        self._level = np.sqrt(np.mean(abs(empty) ** 2, axis=2, keepdims=True))
        self.empty = empty / self._level

        floor = room.floor.inset(0.3)
        walker, sleeper = Person(rng), Person(rng)
        walker.appear(floor.at(*rng.random(2)), presence=1)
        while walker.free_at_s < WALK_FRAMES / FRAMES_PER_S:
            walker.wander(floor, rng.uniform(0.7, 1.1))
        self.walk = self._echo(np.arange(WALK_FRAMES) / FRAMES_PER_S, [walker], [])
        # Evened out, so that one pass beside an antenna does not dwarf the rest of the walk.
        power = gaussian_filter1d(np.mean(abs(self.walk) ** 2, axis=2), FRAMES_PER_S / 2)[..., None]
        self.walk /= np.sqrt(power / np.sqrt(power[0]))
        lying = {"hip_m": SEAT_M, "thighs": np.pi / 2, "lean": -np.pi / 2}
        sleeper.appear(floor.at(*rng.random(2)), presence=1, **lying)
        sleeper.turn_over()
        self.turn = self._echo(np.linspace(0, sleeper.free_at_s, TURN_FRAMES), [sleeper], [])
        self.fixture_kind = list(FIXTURES)[seed % len(FIXTURES)]
        self.fixtures = FIXTURES[self.fixture_kind](rng, room.floor)

    def fixture_echo(self, time_s):
        return self._echo(time_s, [], self.fixtures)

    def _echo(self, time_s, bodies, fixtures):
        return self._response(time_s, bodies, fixtures) / self._level - self.empty

    def _response(self, time_s, bodies, fixtures):
        first, second = self._channel.response(time_s, bodies, fixtures)[:, 0].swapaxes(0, 1)
        return np.stack([first + self._spread * second, second - self._spread.conj() * first])


def _lay_out(rng):
    width_m, depth_m = rng.uniform(3, 9), rng.uniform(3, 6)
    inside = Area(0, 0, width_m, depth_m).inset(0.3)
    return Room(
        width_m=width_m,
        depth_m=depth_m,
        senders=(inside.at(*rng.random(2)),),
        receiver=inside.at(*rng.random(2)),
        furniture=int(rng.integers(4, 30)),
        wall_x_m=width_m * rng.uniform(0.3, 0.7) if rng.random() < 0.3 else None,
    )
