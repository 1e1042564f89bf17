"""The stepped system with its real detector, listening to a simulated home."""

from dataclasses import replace

import numpy as np

from stillroom.simulate import SimulatedHome
from stillroom.sources import Batch
from tests.service.loopback import wait_for
from tests.service.stepped_system import SteppedSystem

STEP_S = 0.5
WALK_S = 8
"""Enough to get anywhere in the room, or out of it."""


class SimulatedSystem(SteppedSystem):
    def __init__(self, folder):
        self.room = SimulatedHome(radio="intel", rate_hz=20)
        self.ripple = 0.0
        """How far the radios' response has bent across the band, as a share of itself."""
        super().__init__(folder, ["hall"])

    def run(self, seconds, **_levels):
        for _ in range(round(seconds / STEP_S)):
            blocks = [
                replace(b, csi=b.csi * (1 + self.ripple * np.sin(b.subcarriers / 5, dtype="f4")))
                for b in self.room.advance(STEP_S)
            ]
            self.wait(STEP_S)
            self.parts.tick([Batch("hall", blocks, self.steady_s)])
            self.parts.tidy()
            self.teaching.advance()
        return self.state

    def finish_training(self):
        wait_for(lambda: self.teaching.advance() or not self.teaching.view("hall").is_training, 600)

    def said_at(self, place):
        """The positions that it reports while someone stands there, or with None, nobody."""
        self.room.send_to(place) if place else self.room.empty()
        self.run(WALK_S)
        positions = [self.run(1).sensors["hall"].position for _ in range(3)]
        return {position and position.label for position in positions}
