"""The default method, and its detector, as the registry knows them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.coherent.background import BackgroundStage
from stillroom.detect.coherent.decide import (
    CONFIRMED_SCORE,
    CONFIRMING_TIERS,
    MOTION_SCORE,
    DecisionStage,
    Evidence,
    Tier,
)
from stillroom.detect.coherent.evidence import EvidenceStage
from stillroom.detect.coherent.presence.empty_room import EmptyRoom
from stillroom.detect.coherent.presence.stage import PresenceStage
from stillroom.detect.coherent.replay import Redecider, Weighed, weighing
from stillroom.detect.coherent.ripple import RippleMeter
from stillroom.detect.coherent.site import SiteModel
from stillroom.detect.coherent.ticks import TICK_S
from stillroom.detect.coherent.training import fit_site
from stillroom.detect.verdicts import NO_VERDICTS, Detector, Verdicts
from stillroom.methods.contract import Tuning
from stillroom.methods.digests import Digest, DigestingMethod
from stillroom.methods.examples import Example
from stillroom.methods.model import Model
from stillroom.signal.stored import Arrays, checked_array


class CoherentDetector(Detector):
    """Its score is the summed evidence: up to 1 for motion, and from there to 2 for a person."""

    threshold = MOTION_SCORE

    def __init__(self, site: SiteModel, tuning: Tuning) -> None:
        super().__init__()
        self._site = site
        self._background = BackgroundStage()
        self._ripple = RippleMeter()
        self._room = EmptyRoom()
        self._evidence: EvidenceStage | None = None
        self._tuning, self._decisions = tuning, DecisionStage(*self._bars(tuning))

    @property
    def confirming_threshold(self) -> float:
        return CONFIRMED_SCORE

    def measure(self, block: Capture) -> Evidence | None:
        """The part of the work that no tuning changes. It holds only until the next call."""
        if self._evidence is None:
            self._evidence = EvidenceStage(block, self._site.known_on(block), self._background)
            self._presence = PresenceStage(self._evidence.ticks.bands, self._room)
        if not (ticks := self._evidence.ticks.process(block)):
            return None
        self._ticks = ticks
        return self._evidence.weigh(ticks)

    def redecider(self, measure: Callable[[Capture], Evidence | None]) -> Redecider:
        """This detector's tuning, on another's evidence."""
        return Redecider(measure, DecisionStage(*self._bars(self._tuning)))

    def judge(self, block: Capture) -> Verdicts:
        self._ripple.hear(block)
        if not (evidence := self.measure(block)):
            return NO_VERDICTS
        time_s, score, state, reason = self._decisions.process(evidence)
        self.calm_until_s = time_s.item(-1) + TICK_S * (1 if self._decisions.is_on_edge else 2)
        ripple_hz = self._ripple.process(time_s, reason)
        presence, per_min = self._presence.process(self._ticks, evidence.opinions, state)
        return Verdicts(time_s, score, state, reason, ripple_hz, presence, per_min)

    def retune(self, tuning: Tuning) -> None:
        if tuning.covers(self._tuning):
            self._decisions.retune(*self._bars(tuning))
        else:
            self._decisions = DecisionStage(*self._bars(tuning))
        self._tuning = tuning

    def _bars(self, tuning: Tuning) -> tuple[Tier, float]:
        return CONFIRMING_TIERS[tuning.mode], self._site.stricter_db_for(tuning)

    def save(self) -> Arrays:
        return {"raised_db": np.array([self._background.raised_db]), **self._room.save()}

    def restore(self, learnt: Arrays) -> None:
        self._background.raised_db = checked_array(learnt, "raised_db", 1).item()
        self._room.restore(learnt)


class Coherent(DigestingMethod[Any]):
    tasks = ("intrusion",)
    needs_training = False

    def digest(self, settings: Any) -> Digest[Any]:
        return weighing()

    def fit_digested(
        self, examples: Sequence[Example], digested: Sequence[Sequence[Weighed]], settings: Any
    ) -> Model:
        return fit_site(examples, digested)

    def start(self, model: Model | None, tuning: Tuning) -> CoherentDetector:
        return CoherentDetector(SiteModel.from_model(model) if model else SiteModel(), tuning)
