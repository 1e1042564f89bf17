"""Runs presence beside the default detector, on the ticks that it has already made."""

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.presence.empty_room import EmptyRoom
from stillroom.detect.coherent.presence.looks import Looker
from stillroom.detect.coherent.presence.occupancy import Occupancy
from stillroom.detect.coherent.presence.samples import CONFIRMED_S, FINDING, SHAPE, Samples
from stillroom.detect.coherent.ticks import Singles, Ticks


class PresenceStage:
    def __init__(self, bands: int, room: EmptyRoom) -> None:
        self._samples, self._room = Samples(bands), room
        self._looker, self._occupancy = Looker(self._samples), Occupancy(room)

    def process(
        self, ticks: Ticks, opinions: Singles, state: NDArray[np.int8]
    ) -> tuple[NDArray[np.int8], Singles]:
        """Each tick's `Presence` and breathing rate."""
        samples, count, tick = self._samples, len(state), 0
        said = np.empty(count, np.int8), np.empty(count, np.float32)
        while (tick := samples.take_in(*ticks, opinions, state, *said, tick)) < count:
            walked_s = samples.running.item(CONFIRMED_S)
            look = self._looker.look(self._room.rhythm_db)
            samples.running[FINDING] = self._occupancy.decide(look, walked_s, samples.shapes[SHAPE])
        return said
