"""A scene played out in front of a radio, block by block and in flat memory."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture, concatenate
from stillroom.errors import SettingError
from stillroom.simulate.body import Body, Script
from stillroom.simulate.disturbances import Disturbances, choose_disturbances
from stillroom.simulate.faults import EVERYDAY_FAULTS, choose_faults
from stillroom.simulate.link import Link
from stillroom.simulate.person import Person
from stillroom.simulate.radios import FASTEST_SENDING_HZ, SLOWEST_SENDING_HZ, find_radio
from stillroom.simulate.room import Position, Room

VALUES_PER_STEP = 2**17
"""Complex values per block: enough to hide numpy's overhead, few enough to stay in cache."""
LOOK_AHEAD_S = 1.0
"""Scripts run this far ahead, so that a packet which jitter delays still finds a pose."""
MAX_SECONDS = 7 * 24 * 3600.0


class Truth(NamedTuple):
    """What happened in a span, as a row of a label file."""

    label: str
    start_s: float
    end_s: float
    place: Position | None = None
    groups: tuple[tuple[str, str], ...] = ()


@dataclass
class SceneContents:
    """What a scene fills in: the bodies with their scripts, and the truth as it unfolds."""

    seconds: float
    rng: np.random.Generator
    scripts: dict[Body, Script] = field(default_factory=dict)
    truths: list[Truth] = field(default_factory=list)

    def person(self, build: int | None = None) -> Person:
        """Someone new. The same `build` is the same body in any scene, whatever the seed."""
        [rng] = self.rng.spawn(1)
        return Person(rng, None if build is None else np.random.default_rng(build))


@dataclass(frozen=True, kw_only=True)
class Scene:
    name: str
    description: str
    room: Room
    seconds: float
    """How long it runs unless told otherwise."""
    populate: Callable[[SceneContents], None]
    radio: str = "esp32"
    groups: Mapping[str, str] = field(default_factory=dict)
    """Columns for every row of its label file."""


@dataclass(frozen=True)
class Recording:
    """A simulated scene: its packets, and what really happened."""

    captures: list[Capture]
    """One per stream, the first sender's usual stream first."""
    truths: list[Truth]
    """What people did. A room with only a fan or a cat in it is `empty`."""
    disturbed: list[Truth]
    """When each disturbance was at work, labelled with its name."""

    @property
    def capture(self) -> Capture:
        return self.captures[0]


class Simulation:
    """`room_seed` places the furniture, and `seed` drives everything else.

    `disturbances` adds things that are not people to any scene, and changes nothing else in it.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        radio: str | None = None,
        rate_hz: float | None = None,
        seconds: float | None = None,
        faults: str | Iterable[str] = EVERYDAY_FAULTS,
        disturbances: str | Iterable[str] = (),
        seed: int = 0,
        room_seed: int = 0,
    ) -> None:
        self.scene = scene
        self.radio = find_radio(radio or scene.radio)
        self.rate_hz = self.radio.rate_hz if rate_hz is None else rate_hz
        self.seconds = scene.seconds if seconds is None else seconds
        self.faults = choose_faults(faults)
        self.disturbances = choose_disturbances(disturbances)
        self.now_s = 0.0
        if not SLOWEST_SENDING_HZ <= self.rate_hz <= FASTEST_SENDING_HZ:
            raise SettingError(
                f"the rate runs from {SLOWEST_SENDING_HZ:g} to {FASTEST_SENDING_HZ:g} packets/s, "
                f"not {rate_hz:g}"
            )
        # Only a scene's own length may be endless, and disturbances are planned to the end.
        if (seconds is not None or self.disturbances) and not 1 <= self.seconds <= MAX_SECONDS:
            raise SettingError(f"a scene lasts from 1 to {MAX_SECONDS:g} s, not {self.seconds:g}")
        if min(seed, room_seed) < 0:
            raise SettingError("a seed cannot be negative")
        self.seed = seed
        # Scenes that shared their noise would leak from a training set into a test set.
        own_seed = (seed, room_seed, zlib.crc32(scene.name.encode()))
        self.contents = SceneContents(self.seconds, np.random.default_rng(own_seed))
        scene.populate(self.contents)
        self._added = Disturbances(self.disturbances, scene.room, self.seconds, own_seed)
        self.contents.scripts |= self._added.scripts
        self._links = [
            Link(
                scene.room,
                sender,
                self.radio,
                rate_hz=self.rate_hz,
                faults=self.faults,
                room_seed=room_seed,
                seed=own_seed,
                fixtures=self._added.fixtures,
                disturbances=self._added.links[sender],
            )
            for sender in range(len(scene.room.senders))
        ]

    @property
    def truths(self) -> list[Truth]:
        """What has happened so far, in order."""
        return self._so_far(self.contents.truths)

    @property
    def disturbed(self) -> list[Truth]:
        """When each disturbance has been at work so far, labelled with its name."""
        return self._so_far(Truth(*span) for span in self._added.spans)

    def _so_far(self, truths: Iterable[Truth]) -> list[Truth]:
        begun = (truth for truth in truths if truth.start_s < self.now_s)
        spans = (
            t._replace(start_s=round(t.start_s, 3), end_s=round(min(t.end_s, self.now_s), 3))
            for t in begun
        )
        return sorted((t for t in spans if t.end_s > t.start_s), key=lambda t: t.start_s)

    def advance(self, seconds: float) -> list[Capture]:
        """The next packets: a block for each sender and each way of sending, or none at all."""
        until_s = self.now_s + seconds
        for body, script in self.contents.scripts.items():
            body.forget_before(self.now_s)
            while body.free_at_s < until_s + LOOK_AHEAD_S and next(script, True) is None:
                pass
        bodies = list(self.contents.scripts)
        blocks = [block for link in self._links for block in link.blocks(until_s, bodies)]
        self.now_s = until_s
        return blocks

    def skip(self, seconds: float) -> None:
        """Let time pass without the cost of working out its packets."""
        self.now_s += seconds
        for link in self._links:
            link.skip(self.now_s)

    def steps(self) -> Iterator[list[Capture]]:
        """The rest of the scene, as one `advance` after another."""
        radio = self.radio
        values = radio.receive_antennas * radio.transmit_streams * len(radio.subcarriers)
        step_s = min(math.ceil(VALUES_PER_STEP / values / self.rate_hz), 60)
        while self.now_s < self.seconds:
            yield self.advance(min(step_s, self.seconds - self.now_s))

    def blocks(self) -> Iterator[Capture]:
        for step in self.steps():
            yield from step

    def record(self) -> Recording:
        """The rest of the scene, in memory."""
        streams: dict[object, list[Capture]] = {}
        for block in self.blocks():
            streams.setdefault(block.stream, []).append(block)
        return Recording(
            [concatenate(blocks) for blocks in streams.values()], self.truths, self.disturbed
        )
