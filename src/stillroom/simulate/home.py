"""An endless simulated home that can be steered while it runs."""

import math
import threading
from collections.abc import Iterable, Sequence
from typing import Literal

from stillroom.capture import Capture
from stillroom.simulate import flat_scenes
from stillroom.simulate.body import Script
from stillroom.simulate.faults import EVERYDAY_FAULTS
from stillroom.simulate.person import STANDING_HIP_M, Person
from stillroom.simulate.room import Position
from stillroom.simulate.simulation import Scene, Simulation

Role = Literal["intruder", "sleeper"]

TURN_EVERY_S = 30.0
"""Far more often than a real sleeper, so that someone watching gets to see it."""


class SimulatedHome:
    """Call `advance` from one thread; steer from any.

    >>> home = SimulatedHome()
    >>> home.send_in_intruder()
    >>> [block] = home.advance(2.0)
    >>> block.csi.shape[1:], list(home.occupants())
    ((1, 52), ['intruder'])
    """

    room = flat_scenes.FLAT

    def __init__(
        self,
        *,
        radio: str = "esp32",
        rate_hz: float | None = None,
        faults: str | Iterable[str] = EVERYDAY_FAULTS,
        seed: int = 0,
        stops: Sequence[Position] = (),
        bed: Position = flat_scenes.BED,
        turn_every_s: float = TURN_EVERY_S,
    ) -> None:
        """With `stops`, an intruder goes from one to another and pauses at each.

        The usual `bed` is behind a wall, where the link does not show a sleeper's breath.
        """
        self._stops, self._bed, self._turn_every_s = stops, bed, turn_every_s
        scene = Scene(
            name="home", description="", room=self.room, seconds=math.inf, populate=lambda _: None
        )
        self._simulation = Simulation(scene, radio=radio, rate_hz=rate_hz, faults=faults, seed=seed)
        self._contents = self._simulation.contents
        self._people: dict[Role, Person] = {
            "intruder": self._contents.person(),
            "sleeper": self._contents.person(),
        }
        self._staying: set[Role] = set()
        self._lock = threading.Lock()

    @property
    def now_s(self) -> float:
        return self._simulation.now_s

    def advance(self, seconds: float) -> list[Capture]:
        """The packets of the next `seconds`."""
        with self._lock:
            return self._simulation.advance(seconds)

    def send_to(self, place: Position) -> None:
        """The intruder, who comes in if need be, walks to a spot and stands there."""
        with self._lock:
            self._staying.discard("intruder")
            if person := self._summon("intruder"):
                flat_scenes.stand_at(person, place)
                self._contents.scripts[person] = iter(())

    def send_in_intruder(self) -> None:
        """Someone comes in by the front door, and walks about until the home is emptied."""
        with self._lock:
            if person := self._summon("intruder"):
                script = (
                    flat_scenes.visit_stops(person, self._stops)
                    if self._stops
                    else flat_scenes.walk_about(person)
                )
                self._contents.scripts[person] = script

    def put_someone_to_bed(self) -> None:
        """Someone comes home, walks to the bed and lies down, which takes up to about 12 s."""
        with self._lock:
            if person := self._summon("sleeper"):
                self._contents.scripts[person] = _go_to_bed(person, self._bed, self._turn_every_s)

    def empty(self) -> None:
        """Everyone gets up and leaves by the front door."""
        with self._lock:
            for role in self._staying:
                person = self._people[role]
                self._stop(person)
                if person.final("presence"):
                    flat_scenes.go_out(person, 1.5 * flat_scenes.WALKING_M_S)
                self._contents.scripts[person] = iter(())
            self._staying.clear()

    def occupants(self) -> dict[Role, Position]:
        """Who is in, and where."""
        with self._lock:
            places = {role: person.place_at(self.now_s) for role, person in self._people.items()}
        return {role: place for role, place in places.items() if place}

    def _summon(self, role: Role) -> Person | None:
        if role in self._staying:
            return None
        self._staying.add(role)
        person = self._people[role]
        self._stop(person)
        if not person.final("presence"):
            flat_scenes.come_in(person)
        elif person.final("presence") < 1:
            person.move(0.3, presence=1)
        return person

    def _stop(self, person: Person) -> None:
        person.interrupt(self.now_s)
        if person.final("hip_m") < 0.9 * STANDING_HIP_M:
            person.stand_up()


def _go_to_bed(person: Person, bed: Position, turn_every_s: float) -> Script:
    if person.place.x_m < flat_scenes.BEDROOM_DOOR.x_m < bed.x_m:
        person.walk_to(flat_scenes.BEDROOM_DOOR, flat_scenes.WALKING_M_S)
    person.walk_to(bed, flat_scenes.WALKING_M_S)
    person.lie_down()
    yield from flat_scenes.sleep(person, turn_every_s)
