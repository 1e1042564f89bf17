"""Changes to verdicts: weigh each against the link's noise, and sum the evidence over time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.changes import Changes
from stillroom.detect.verdicts import GAP_S, State, Verdicts
from stillroom.jit import kernel


class Constants(NamedTuple):
    level: float
    needed: float
    rise: float
    fall: float
    hold_s: float


AWAY = Constants(level=-1.15, needed=0.25, rise=1.0, fall=0.6, hold_s=2.5)
HOME = Constants(level=-1.0, needed=1.5, rise=0.5, fall=0.6, hold_s=2.5)


class DecisionStage:
    def __init__(self, links: int, constants: Constants) -> None:
        self._constants = np.array(constants)
        self._running = np.array([-np.inf, 0.0, -np.inf])

    def process(self, changes: Changes) -> Verdicts:
        return Verdicts(changes.time_s, *_decide(*changes, self._constants, self._running))


@kernel
def _decide(
    time_s: NDArray[np.float64],
    lag_s: NDArray[np.float64],
    step: NDArray[np.float64],
    area: NDArray[np.float64],
    novelty: NDArray[np.float64],
    noise: NDArray[np.float64],
    constants: NDArray[np.float64],
    running: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    level, needed, rise, fall, hold_s = constants
    last_s, total, until_s = running
    ticks, links = step.shape
    score = np.full(ticks, np.nan)
    state = np.zeros(ticks, np.int8)
    for tick in range(ticks):
        elapsed_s, last_s = time_s[tick] - last_s, time_s[tick]
        if elapsed_s > GAP_S or np.isnan(lag_s[tick]):
            total, until_s = 0.0, -np.inf
            continue
        evidence = 0.0
        for link in range(links):
            change = min(
                step[tick, link] ** 0.75 * area[tick, link] ** 0.25, 10 * novelty[tick, link]
            )
            bar = 10**level * np.sqrt(noise[tick, link]) * (lag_s[tick] * 10) ** 0.35
            bar += 2 * noise[tick, link] + 1e-12
            evidence += np.log10(max(change / bar, 0.1)) / links
        total += min(min(max(evidence, -fall), rise) * min(elapsed_s, 0.25), needed / 3.9)
        total = min(max(total, 0.0), 1.25 * needed)
        if total > needed:
            until_s = last_s + hold_s
        score[tick] = total / needed
        state[tick] = State.MOTION.value if last_s < until_s else State.QUIET.value
    running[0], running[1], running[2] = last_s, total, until_s
    return score, state
