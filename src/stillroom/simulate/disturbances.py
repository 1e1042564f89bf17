"""The table of disturbances: what changes the signal, or spoils it, and is not a person."""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from stillroom.simulate import link_disturbances as link
from stillroom.simulate.body import Body, Script
from stillroom.simulate.chance import Spells
from stillroom.simulate.faults import choose_names
from stillroom.simulate.fixtures import Door, Fan, Fixture, curtain
from stillroom.simulate.pets_and_robots import cat, dog, robot_vacuum
from stillroom.simulate.room import Area, Room


@dataclass
class _Setup:
    """What one disturbance is set up with, and when it turns out to be at work."""

    room: Room
    seconds: float
    rng: np.random.Generator
    packet_rng: np.random.Generator
    spans: Sequence[tuple[float, float]] = ((0.0, math.inf),)

    def spells(self) -> Spells:
        spells = Spells(self.rng, self.seconds)
        self.spans = spells.spans
        return spells


class FixtureKind(NamedTuple):
    description: str
    build: Callable[[_Setup], Sequence[Fixture]]


class RoamerKind(NamedTuple):
    description: str
    build: Callable[[np.random.Generator, Area], tuple[Body, Script]]


class LinkDisturbanceKind(NamedTuple):
    description: str
    add: Callable[[_Setup, link.LinkDisturbances], None]


def _fan(kind: Literal["standing", "oscillating", "ceiling"], setup: _Setup) -> list[Fan]:
    return [Fan(setup.rng, setup.room.floor, setup.seconds, kind)]


def _curtain(setup: _Setup) -> Sequence[Fixture]:
    return curtain(setup.rng, setup.room.floor)


def _door(setup: _Setup, slams: bool) -> list[Door]:
    return [Door(setup.rng, setup.room.floor, setup.seconds, slams)]


def _beam_steering(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.antenna_patterns.append(link.BeamSteering(setup.rng))


def _antenna_switching(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.antenna_patterns.append(link.AntennaSwitching(setup.rng, setup.packet_rng))


def _mixed_senders(setup: _Setup, to: link.LinkDisturbances) -> None:
    home = Area(0, 0, setup.room.width_m, setup.room.depth_m).inset(0.3)
    places = (home.along_wall(wall, setup.rng.random()) for wall in setup.rng.permutation(4))
    apart = sorted(places, key=lambda p: math.dist(p, setup.room.receiver) < 1)
    to.sender_mix = link.SenderMix(tuple(apart[:2]), setup.rng.uniform(0.4, 0.7), setup.packet_rng)


def _bursts(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.pacing = link.Pacing(setup.rng.uniform(0.5, 2.5), setup.rng.uniform(0.05, 0.3))


def _dropouts(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.dropouts = link.Dropouts(setup.rng, setup.spells())


def _microwave(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.noise_sources.append(link.MicrowaveOven(setup.rng, setup.spells(), setup.packet_rng))


def _jammer(setup: _Setup, to: link.LinkDisturbances) -> None:
    level_db = setup.rng.uniform(-10, 5)
    to.noise_sources.append(link.NoiseSource(level_db, setup.spells(), setup.packet_rng))


def _frame_loop(setup: _Setup, to: link.LinkDisturbances) -> None:
    to.frame_loop = link.FrameLoop(setup.rng, setup.spells())


DISTURBANCES: dict[str, FixtureKind | RoamerKind | LinkDisturbanceKind] = {
    "fan": FixtureKind("a standing fan", partial(_fan, "standing")),
    "oscillating-fan": FixtureKind("one that turns to and fro", partial(_fan, "oscillating")),
    "ceiling-fan": FixtureKind("long, slow blades overhead", partial(_fan, "ceiling")),
    "curtain": FixtureKind("a curtain in a gusty draught", _curtain),
    "slamming-door": FixtureKind("a door slams, once", partial(_door, slams=True)),
    "swinging-door": FixtureKind("a door swings shut, once", partial(_door, slams=False)),
    "cat": RoamerKind("a cat walks, dashes and jumps", cat),
    "dog": RoamerKind("a dog walks about", dog),
    "robot-vacuum": RoamerKind("a robot cleans the floor", robot_vacuum),
    "beam-steering": LinkDisturbanceKind("the router keeps changing its beam", _beam_steering),
    "antenna-switching": LinkDisturbanceKind("it picks an antenna per packet", _antenna_switching),
    "mixed-senders": LinkDisturbanceKind("three access points in one stream", _mixed_senders),
    "bursts": LinkDisturbanceKind("packets come in bursts", _bursts),
    "dropouts": LinkDisturbanceKind("spells in which the link comes and goes", _dropouts),
    "microwave": LinkDisturbanceKind("spells of noise in a part of the band", _microwave),
    "jammer": LinkDisturbanceKind("spells of noise about as strong as the signal", _jammer),
    "frame-loop": LinkDisturbanceKind("spells of the same old frames", _frame_loop),
}


def choose_disturbances(names: str | Iterable[str]) -> frozenset[str]:
    """Read a list as `choose_faults` does.

    >>> sorted(choose_disturbances("Fan, cat"))
    ['cat', 'fan']
    """
    return choose_names(names, "disturbance", DISTURBANCES, {"none": ()})


class Disturbances:
    """The chosen ones, set up in a room. Each has its own seed, so none changes another."""

    def __init__(
        self, names: Iterable[str], room: Room, seconds: float, seed: tuple[int, ...]
    ) -> None:
        self.fixtures: list[Fixture] = []
        self.scripts: dict[Body, Script] = {}
        self.links = [link.LinkDisturbances() for _ in room.senders]
        self.spans: list[tuple[str, float, float]] = []
        for name in sorted(names):
            own = (*seed, zlib.crc32(name.encode()))
            rng = np.random.default_rng
            setups = [
                _Setup(room, seconds, rng(own), rng((*own, 1 + sender)))
                for sender in range(len(room.senders))
            ]
            match DISTURBANCES[name]:
                case FixtureKind(build=build_fixtures):
                    self.fixtures += build_fixtures(setups[0])
                    setups[0].spans = [self.fixtures[-1].moving_s]
                case RoamerKind(build=build_roamer):
                    body, script = build_roamer(setups[0].rng, room.floor)
                    self.scripts[body] = script
                case LinkDisturbanceKind(add=add):
                    for setup, disturbances in zip(setups, self.links, strict=True):
                        add(setup, disturbances)
            self.spans += [(name, *span) for span in setups[0].spans]
