"""The default method: tone-coherent change against each link's noise, summed over time."""

from collections.abc import Mapping, Sequence
from typing import Any

from stillroom.capture import Capture
from stillroom.detect.coherent.changes import ChangeStage
from stillroom.detect.coherent.decide import AWAY, HOME, Constants, DecisionStage
from stillroom.detect.coherent.shapes import ShapeStage
from stillroom.detect.methods import DEFAULT_SENSITIVITY
from stillroom.detect.verdicts import Example, Mode, Verdicts
from stillroom.model import Model

NEEDS_TRAINING = False


class CoherentDetector:
    threshold = 1.0

    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._stages: tuple[ShapeStage, ChangeStage, DecisionStage] | None = None

    def process(self, block: Capture) -> Verdicts:
        if self._stages is None:
            shapes = ShapeStage(block)
            changes = ChangeStage(shapes.links, shapes.cosines)
            self._stages = shapes, changes, DecisionStage(shapes.links, self._constants)
        shapes, changes, decisions = self._stages
        return decisions.process(changes.process(shapes.process(block)))


def build(model: Model | None, *, mode: Mode, sensitivity: float) -> CoherentDetector:
    constants = HOME if mode == "home" else AWAY
    shift = (DEFAULT_SENSITIVITY - sensitivity) * 0.15
    return CoherentDetector(constants._replace(level=constants.level + shift))


def train(examples: Sequence[Example], settings: Mapping[str, Any]) -> Model:
    return Model(task="intrusion", method="coherent")
