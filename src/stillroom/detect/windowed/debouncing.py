"""From the features of windows to verdicts."""

import math
from collections.abc import Callable

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.verdicts import GAP_S, Detector, State, Verdicts
from stillroom.detect.windowed.measurements import Measurements
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Tuning
from stillroom.signal.stored import Floats

Scorer = Callable[[Floats], Floats]
"""From `(window, feature)` to scores: 0 on the boundary, about 1 well inside motion."""

HOME_CONFIRM_S = 3.0
"""In home mode, motion must outlast the window by this much, which turning over in bed does not."""

_THRESHOLD_PER_SENSITIVITY = 0.2
_ROUNDING_S = 1e-6


class WindowDetector(Detector):
    """Changes its state once the windows' scores have been past the threshold for long enough."""

    def __init__(
        self,
        measure: Callable[[Capture], Measurements],
        scorer: Scorer,
        settings: WindowSettings,
        tuning: Tuning,
    ) -> None:
        super().__init__()
        self.measure = measure
        self._scorer = scorer
        self._settings = settings
        self._judged_s = -math.inf
        self._tuning, self._moving, self._differs_since_s = tuning, False, math.inf
        self.retune(tuning)

    def retune(self, tuning: Tuning) -> None:
        if not tuning.covers(self._tuning):
            self._moving, self._differs_since_s = False, math.inf
        self._tuning = tuning
        self.threshold = (DEFAULT_SENSITIVITY - tuning.sensitivity) * _THRESHOLD_PER_SENSITIVITY
        end_s = self._settings.debounce_s
        home_s = self._settings.window_s + HOME_CONFIRM_S if tuning.mode == "home" else 0.0
        self._wait_s = {True: max(end_s, home_s) - _ROUNDING_S, False: end_s - _ROUNDING_S}

    def judge(self, block: Capture) -> Verdicts:
        return self.decide(self.measure(block))

    def decide(self, measurements: Measurements) -> Verdicts:
        """The half of the work that needs the model."""
        usable = measurements.usable
        score = np.full(len(usable), np.nan)
        state = np.full(len(usable), State.NO_DATA, np.int8)
        if usable.any():
            score[usable] = self._scorer(measurements.features[usable])
            usable = ~np.isnan(score)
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
        return State.CONFIRMED if self._moving else State.QUIET
