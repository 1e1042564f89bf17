"""A recording weighed once, so that it can be decided again under other settings at little cost."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.coherent.decide import CONFIRMING_TIERS, DecisionStage, Evidence
from stillroom.detect.coherent.evidence import EvidenceStage
from stillroom.detect.coherent.known import KnownStage, slow_changes, unseen_shapes
from stillroom.detect.coherent.site import SiteModel
from stillroom.detect.coherent.ticks import Singles
from stillroom.detect.verdicts import NO_VERDICTS, Detector, Verdicts
from stillroom.errors import LabelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode, Tuning
from stillroom.methods.digests import Digest

Weighed = tuple[Singles, Evidence]


class Replay(NamedTuple):
    capture: Capture
    """Its first and last packets are enough."""
    changes: Singles
    """`slow_changes` at each tick."""
    evidence: Evidence

    def decide(
        self, site: SiteModel, mode: Mode, sensitivity: float = DEFAULT_SENSITIVITY
    ) -> Verdicts:
        evidence = self.evidence
        if known := site.known_on(self.capture):
            evidence = evidence._replace(raised_db=evidence.raised_db.copy())
            KnownStage(known).raise_bar_at(evidence.raised_db, self.changes)
        stage = DecisionStage(
            CONFIRMING_TIERS[mode], site.stricter_db_for(Tuning(mode, sensitivity))
        )
        return Verdicts(*stage.process(evidence))


class Redecider(Detector):
    """Both tiers of motion, but no presence, from evidence that was weighed elsewhere."""

    def __init__(
        self, measure: Callable[[Capture], Evidence | None], decisions: DecisionStage
    ) -> None:
        super().__init__()
        self._measure, self._decisions = measure, decisions

    def judge(self, block: Capture) -> Verdicts:
        evidence = self._measure(block)
        return Verdicts(*self._decisions.process(evidence)) if evidence else NO_VERDICTS


class _Weigher:
    _stage: EvidenceStage | None = None

    def process(self, block: Capture) -> Weighed | None:
        if self._stage is None:
            self._stage = EvidenceStage(block)
            self._shapes = unseen_shapes(self._stage.ticks.bands)
        if not (ticks := self._stage.ticks.process(block)):
            return None
        evidence = deepcopy(self._stage.weigh(ticks))
        return slow_changes(ticks.terms, self._shapes).astype(np.float32), evidence


def _join(parts: Sequence[Weighed | None]) -> Weighed:
    if not any(parts):
        raise LabelError("too little data: a recording holds no packets")
    changes, evidence = zip(*filter(None, parts), strict=True)
    return np.concatenate(changes), Evidence._make(map(np.concatenate, zip(*evidence, strict=True)))


def weighing() -> Digest[Weighed | None]:
    """Its result is what a `Replay` holds beside the capture."""
    return Digest(_Weigher().process, _join)


def weigh(capture: Capture) -> Replay:
    return Replay(capture, *_join([_Weigher().process(capture)]))
