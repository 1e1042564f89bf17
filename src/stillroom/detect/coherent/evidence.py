"""Runs a stream's packets through every stage that no setting changes."""

from collections.abc import Sequence

from stillroom.capture import Capture
from stillroom.detect.coherent.background import BackgroundStage
from stillroom.detect.coherent.cues import CueStage
from stillroom.detect.coherent.decide import Evidence
from stillroom.detect.coherent.known import KnownDisturbance, KnownStage
from stillroom.detect.coherent.network import NetworkStage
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

    def process(self, block: Capture) -> Evidence | None:
        """None if no tick ends in this block."""
        ticks = self.ticks.process(block)
        return ticks and self.weigh(ticks)

    def weigh(self, ticks: Ticks) -> Evidence:
        opinions = self._network.process(self._cues.process(ticks), ticks)
        raised_db = self._background.process(ticks, opinions)
        if self._known:
            raised_db = self._known.process(ticks, raised_db)
        return Evidence(ticks.tallies, opinions, self._sight.process(ticks), raised_db)
