"""A recording weighed once, so that it can be decided again under other settings at little cost."""

from typing import NamedTuple

from stillroom.capture import Capture
from stillroom.detect.coherent.decide import CONFIRMING_TIERS, DecisionStage, Evidence
from stillroom.detect.coherent.evidence import EvidenceStage
from stillroom.detect.coherent.known import KnownStage
from stillroom.detect.coherent.site import SiteModel
from stillroom.detect.coherent.ticks import Ticks
from stillroom.detect.verdicts import Verdicts
from stillroom.errors import LabelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode, Tuning


class Replay(NamedTuple):
    capture: Capture
    ticks: Ticks
    evidence: Evidence

    def decide(
        self, site: SiteModel, mode: Mode, sensitivity: float = DEFAULT_SENSITIVITY
    ) -> Verdicts:
        evidence = self.evidence
        if known := site.known_on(self.capture):
            evidence = evidence._replace(raised_db=evidence.raised_db.copy())
            KnownStage(known).raise_bar(evidence.raised_db, self.ticks)
        stage = DecisionStage(
            CONFIRMING_TIERS[mode], site.stricter_db_for(Tuning(mode, sensitivity))
        )
        return Verdicts(*stage.process(evidence))


def weigh(capture: Capture) -> Replay:
    stage = EvidenceStage(capture)
    if not (ticks := stage.ticks.process(capture)):
        raise LabelError("too little data: a recording holds no packets")
    return Replay(capture, ticks, stage.weigh(ticks))
