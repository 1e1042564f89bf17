"""A flat with a living room and a bedroom, and the scenes of intrusion that play in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from stillroom.simulate.body import Script
from stillroom.simulate.person import SEAT_M, STANDING_ERROR_M, Person
from stillroom.simulate.room import Area, Position, Room
from stillroom.simulate.simulation import Scene, SceneContents, Truth

FLAT = Room(
    width_m=9.0,
    depth_m=5.0,
    senders=(Position(0.6, 3.8),),
    receiver=Position(4.8, 1.6),
    wall_x_m=5.5,
)
THROUGH_WALL = replace(FLAT, receiver=Position(6.1, 1.2))
"""The receiver is in the bedroom."""
BEDROOM_LINK = replace(FLAT, senders=(Position(5.8, 3.2),), receiver=Position(8.7, 2.7))

LIVING_ROOM = Area(0.6, 0.5, 5.0, 4.5)
FRONT_DOOR = Position(2.0, 0.1)
BEDROOM_DOOR = Position(5.5, 2.5)
BED = Position(7.8, 3.8)

SPEEDS_M_S = {"slow": 0.5, "fast": 2.0}
WALKING_M_S = 1.0
PAUSE_S = 3.5
NIGHTLY_TURN_S = 20 * 60.0
RESTLESS_TURN_S = 8.0


def come_in(person: Person) -> None:
    person.appear(FRONT_DOOR, heading=np.pi / 2)
    person.walk_to(Position(FRONT_DOOR.x_m, 0.8), WALKING_M_S, presence=1)


def go_out(person: Person, speed_m_s: float = WALKING_M_S) -> None:
    if person.place.x_m > BEDROOM_DOOR.x_m:
        person.walk_to(BEDROOM_DOOR, speed_m_s)
    person.walk_to(Position(FRONT_DOOR.x_m, 0.8), speed_m_s)
    person.walk_to(FRONT_DOOR, speed_m_s, presence=0)


def walk_about(person: Person, speed_m_s: float = WALKING_M_S) -> Script:
    while True:
        person.wander(LIVING_ROOM, speed_m_s)
        yield


def stand_at(person: Person, spot: Position) -> None:
    person.walk_to(Position(*(spot + person.rng.normal(0, STANDING_ERROR_M, 2))), WALKING_M_S)
    person.move(0.5, heading=person.nearest_heading(0))


def visit_stops(person: Person, stops: Sequence[Position]) -> Script:
    """Go from stop to stop at random, and stand at each for a while."""
    last = None
    while True:
        choices = [stop for stop in stops if stop != last] or list(stops)
        last = choices[person.rng.integers(len(choices))]
        stand_at(person, last)
        person.wait(PAUSE_S)
        yield


def sleep(person: Person, turn_every_s: float) -> Script:
    while True:
        person.wait(turn_every_s * person.rng.uniform(0.5, 1.5))
        person.turn_over()
        yield


def _add_sleeper(contents: SceneContents, turn_every_s: float | None) -> None:
    person = contents.person()
    place = Position(*(BED + person.rng.uniform(-0.15, 0.15, 2)))
    person.appear(place, hip_m=SEAT_M, thighs=np.pi / 2, lean=-np.pi / 2, presence=1)
    contents.scripts[person] = sleep(person, turn_every_s) if turn_every_s else iter(())


def _empty(contents: SceneContents) -> None:
    contents.truths.append(Truth("empty", 0, contents.seconds))


def _night(contents: SceneContents, turn_every_s: float | None = NIGHTLY_TURN_S) -> None:
    _add_sleeper(contents, turn_every_s)
    contents.truths.append(Truth("resting", 0, contents.seconds))


def _intruders(contents: SceneContents, count: int = 1, speed_m_s: float = WALKING_M_S) -> None:
    for _ in range(count):
        person = contents.person()
        person.appear(LIVING_ROOM.at(*person.rng.random(2)), presence=1)
        contents.scripts[person] = walk_about(person, speed_m_s)
    contents.truths.append(Truth("motion", 0, contents.seconds))


def _break_in(contents: SceneContents, quiet: str = "empty") -> None:
    """A third of the way through, someone comes in; after another third, they make for the door."""
    person = contents.person()

    def script() -> Script:
        start_s = contents.seconds / 3
        contents.truths += [Truth(quiet, 0, start_s), Truth("motion", start_s, contents.seconds)]
        person.wait(start_s)
        come_in(person)
        while person.free_at_s < 2 * start_s - 5:
            person.wander(LIVING_ROOM, WALKING_M_S)
            yield
        go_out(person)
        contents.truths[-1:] = [
            Truth("motion", start_s, person.free_at_s),
            Truth(quiet, person.free_at_s, contents.seconds),
        ]

    contents.scripts[person] = script()


def _night_break_in(contents: SceneContents) -> None:
    _add_sleeper(contents, contents.seconds / 6)
    _break_in(contents, quiet="resting")


def _table_2() -> list[Scene]:
    """The 14 scenarios of the subcarrier-correlation paper, in its order and on its radio."""
    cases: list[tuple[str, Callable[[SceneContents], None], dict[str, str]]] = [
        ("nobody", _empty, {}),
        *(
            (
                f"{count} walking {pace}",
                partial(_intruders, count=count, speed_m_s=speed_m_s),
                {"intruders": str(count), "speed": pace},
            )
            for count, (pace, speed_m_s) in product((1, 2), SPEEDS_M_S.items())
        ),
        ("turning over", partial(_night, turn_every_s=RESTLESS_TURN_S), {"sleeper": "turning"}),
        ("breathing", partial(_night, turn_every_s=None), {"sleeper": "breathing"}),
    ]
    placements = [("los", "line of sight", FLAT), ("wall", "through a wall", THROUGH_WALL)]
    return [
        Scene(
            name=f"table2-{number}",
            description=f"{words}, {case}",
            room=room,
            seconds=50.0,
            populate=populate,
            radio="intel",
            groups={"placement": placement, **groups},
        )
        for number, ((placement, words, room), (case, populate, groups)) in enumerate(
            product(placements, cases), 1
        )
    ]


TABLE_2 = _table_2()

HOME_SCENES = [
    Scene(name=name, description=description, room=room, seconds=seconds, populate=populate)
    for name, description, room, seconds, populate in [
        ("break-in", "someone comes in, looks round and leaves", FLAT, 60.0, _break_in),
        ("break-in-wall", "the same, heard from the next room", THROUGH_WALL, 60.0, _break_in),
        ("empty", "nobody at home", FLAT, 60.0, _empty),
        ("walk", "someone walks about from the first packet", FLAT, 60.0, _intruders),
        ("night", "a sleeper beside the link breathes and turns", BEDROOM_LINK, 3600.0, _night),
        ("night-break-in", "a break-in while someone sleeps", THROUGH_WALL, 300.0, _night_break_in),
    ]
]
