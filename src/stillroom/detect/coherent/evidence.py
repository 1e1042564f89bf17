"""Runs a stream's packets through every stage that no setting changes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.coherent.background import BackgroundStage
from stillroom.detect.coherent.cues import CUES, CueStage
from stillroom.detect.coherent.decide import Evidence
from stillroom.detect.coherent.known import KnownDisturbance, KnownStage
from stillroom.detect.coherent.network import OPINIONS, NetworkStage
from stillroom.detect.coherent.sight import SightStage
from stillroom.detect.coherent.ticks import Ticks, TickStage


class EvidenceStage:
    def __init__(
        self,
        first: Capture,
        known: Sequence[KnownDisturbance] = (),
        background: BackgroundStage | None = None,
    ) -> None:
        self.ticks = ticks = TickStage(first)
        self._cues = CueStage(ticks.bands, ticks.tones)
        self._network = NetworkStage(ticks.bands)
        self._sight = SightStage()
        self._background = background or BackgroundStage()
        self._known = KnownStage(known) if known else None
        self._bound: Ticks | None = None

    def weigh(self, ticks: Ticks) -> Evidence:
        """Like the ticks, it holds only until the next call."""
        if ticks is not self._bound:
            self._bind(ticks)
        for step in self._steps:
            step()
        return self._evidence

    def _bind(self, ticks: Ticks) -> None:
        count, bands, _ = ticks.terms.shape
        cues = np.empty((count, bands, CUES), np.float32)
        opinions = np.empty((count, OPINIONS + 1), np.float32)
        sight, raised_db = np.empty(count, np.int8), np.empty(count)
        self._bound, self._evidence = ticks, Evidence(ticks.tallies, opinions, sight, raised_db)
        self._steps = [
            self._cues.bind(cues, ticks),
            self._network.bind(opinions, cues, ticks),
            self._sight.bind(sight, ticks),
            self._background.bind(raised_db, ticks, opinions),
        ]
        if self._known:
            self._steps.append(partial(self._known.raise_bar, raised_db, ticks))
