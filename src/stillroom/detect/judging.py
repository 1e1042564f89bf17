"""From the features of windows to verdicts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.measurements import Floats, Measurements
from stillroom.detect.verdicts import GAP_S, State, Verdicts

Scorer = Callable[[Floats], Floats]
"""From `(window, feature)` to scores: 0 on the boundary, about 1 well inside motion."""

_ROUNDING_S = 1e-6


class Judge:
    """Turns the `Measurements` of one stream into verdicts.

    Motion begins when scores have been above the threshold for `begin_s`, and ends when they
    have been below it for `end_s`.
    """

    def __init__(self, scorer: Scorer, *, threshold: float, begin_s: float, end_s: float) -> None:
        self.threshold = threshold
        self._scorer = scorer
        self._wait_s = {True: begin_s - _ROUNDING_S, False: end_s - _ROUNDING_S}
        self._moving = False
        self._differs_since_s = math.inf
        self._judged_s = -math.inf

    def process(self, measurements: Measurements) -> Verdicts:
        usable = measurements.usable
        score = np.full(len(usable), np.nan)
        state = np.full(len(usable), State.NO_DATA, np.int8)
        if usable.any():
            score[usable] = self._scorer(measurements.features[usable])
            above = (score[usable] > self.threshold).tolist()
            state[usable] = list(map(self._step, measurements.time_s[usable].tolist(), above))
        return Verdicts(measurements.time_s, score, state)

    def _step(self, time_s: float, above: bool) -> State:
        if time_s - self._judged_s > GAP_S:
            self._moving, self._differs_since_s = False, math.inf
        self._judged_s = time_s
        if above != self._moving:
            self._differs_since_s = min(self._differs_since_s, time_s)
            if time_s - self._differs_since_s >= self._wait_s[above]:
                self._moving = above
        if above == self._moving:
            self._differs_since_s = math.inf
        return State.MOTION if self._moving else State.QUIET


@dataclass(frozen=True)
class WindowDetector:
    measure: Callable[[Capture], Measurements]
    judge: Judge

    @property
    def threshold(self) -> float:
        return self.judge.threshold

    def process(self, block: Capture) -> Verdicts:
        return self.judge.process(self.measure(block))
