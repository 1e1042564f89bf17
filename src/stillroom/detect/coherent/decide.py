"""Changes to verdicts: weigh each against the link's noise, and sum the evidence over time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.changes import (
    FLUTTER,
    HISTORY_TICKS,
    NOISE,
    NOVELTY,
    STEP,
    TURN,
    Changes,
)
from stillroom.detect.verdicts import GAP_S, State, Verdicts
from stillroom.jit import kernel
from stillroom.methods.contract import Mode

REFERENCE_INTERVAL_S = 0.1
INTERVAL_EXPONENT = 0.6
"""Ticks that lie further apart see more of any slow drift, though less than in proportion."""
NOVEL_SHARE = 1 / 12
"""At least this much of a step must lead somewhere new, or only the new part counts."""
FLUTTER_MARGIN = 2.5
"""Flutter has few degrees of freedom, so its steps are often several times their usual size."""
VETO_POWER = 3
"""Novelty, turn and flutter act as vetoes, softened so that a near miss still counts a little."""
NOISY_FLOOR = 3e-4
"""Above this floor, plain noise drowns the faults that the vetoes are for, so they may relax..."""
SAFE_NOISE_FACTOR = 2.3
"""...until novelty is compared with this many times what plain noise would show."""
FLOOR_FALL_S = 0.5
FLOOR_RISE_DB_PER_S = 1.0
"""The floor falls fast and rises slowly, so the fades that a walker causes cannot lift it."""
LONGEST_WEIGHT_S = 0.5
"""One packet speaks for no more time than this, however long the wait for it was."""
SURPLUS_S = 0.5
"""The sum stops this far over what is needed, so that it comes down soon after motion ends."""
SLOWEST_INTERVAL_S = 0.9
"""Ticks further apart than this on average are too few to call a room quiet."""
WARM_UP_TICKS = 3


class Constants(NamedTuple):
    """What `benchmarks.tuning` chooses, and what sets the two modes apart."""

    bar: float
    """The step that is neither for nor against motion, over the root of the noise floor.

    The root is halfway between a fixed size, which noisy links would reach with nobody there, and
    a fixed ratio to noise, at which clean links would hear the neighbours.
    """
    veto: float
    """Novelty and turn must exceed the noise by this factor."""
    needed_s: float
    """Steps of twice the bar fire after this long."""
    shortest_s: float
    """No motion fires sooner, however strong."""
    fewest_ticks: int
    """Nor on fewer ticks: a bad packet spoils three, and at 2 packets/s a turn in bed seven."""
    hold_s: float = 2.0
    """An event outlasts its evidence by this, so that a pause between strides does not split it."""

    def stricter(self, by_db: float) -> "Constants":
        factor = 10 ** (by_db / 10)
        return self._replace(bar=self.bar * factor, veto=self.veto * factor ** (1 / VETO_POWER))


CONSTANTS: dict[Mode, Constants] = {
    "away": Constants(bar=0.04, veto=1.4, needed_s=2.0, shortest_s=0.15, fewest_ticks=4),
    "home": Constants(bar=0.04, veto=1.2, needed_s=6.0, shortest_s=2.5, fewest_ticks=8),
}


class DecisionStage:
    def __init__(self, constants: Constants) -> None:
        self._constants = np.array(constants)
        self.floor_db = np.empty(0)
        self._running = np.array([-np.inf, 0.0, 0.0, 0.0, -np.inf])

    def retune(self, constants: Constants) -> None:
        self._constants = np.array(constants)
        self._running[3:] = 0.0, -np.inf

    def process(self, changes: Changes) -> Verdicts:
        if len(self.floor_db) != changes.powers.shape[1]:
            self.floor_db = np.full(changes.powers.shape[1], np.nan)
        score, state = _decide(*changes, self._constants, self.floor_db, self._running)
        return Verdicts(changes.time_s, score, state)


@kernel
def _decide(
    time_s: NDArray[np.float64],
    powers: NDArray[np.float64],
    noise_novelty: float,
    constants: NDArray[np.float64],
    floor_db: NDArray[np.float64],
    running: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    bar, veto, needed_s, shortest_s, fewest_ticks, hold_s = constants
    last_s, run, usual_interval_s, total, motion_until_s = running
    most_per_tick = 1.04 / fewest_ticks  # So that the last of them passes the threshold.
    most_relaxation = max(1 - SAFE_NOISE_FACTOR * noise_novelty, 0.0)
    ticks, links, _ = powers.shape
    score = np.full(ticks, np.nan)
    state = np.zeros(ticks, np.int8)
    for tick in range(ticks):
        interval_s, last_s = time_s[tick] - last_s, time_s[tick]
        if interval_s > GAP_S:
            run, total, motion_until_s = 1.0, 0.0, -np.inf
            continue
        usual_interval_s += (interval_s - usual_interval_s) / min(run, 10.0)
        run += 1
        if run < WARM_UP_TICKS:
            continue
        weight_s = min(interval_s, LONGEST_WEIGHT_S)
        tick_bar = bar * (interval_s / REFERENCE_INTERVAL_S) ** INTERVAL_EXPONENT
        # Noise looks more novel while there is little history to find it in.
        relaxation = most_relaxation * min(run / HISTORY_TICKS, 1.0)
        strength, alive = 0.0, 0
        for link in range(links):
            noise = powers[tick, link, NOISE]
            if noise <= 0:
                continue
            alive += 1
            noise_db = 10 * np.log10(noise)
            if np.isnan(floor_db[link]):
                floor_db[link] = noise_db
            toward_db = (noise_db - floor_db[link]) * weight_s / FLOOR_FALL_S
            floor_db[link] += min(toward_db, FLOOR_RISE_DB_PER_S * weight_s)
            novelty = powers[tick, link, NOVELTY]
            size = min(powers[tick, link, STEP], novelty / NOVEL_SHARE)
            floor = 10 ** (floor_db[link] / 10)
            allowance = relaxation * min(max(floor - NOISY_FLOOR, 0.0), noise)
            over_noise = min(novelty, powers[tick, link, TURN]) / (noise - allowance)
            flutter = FLUTTER_MARGIN * powers[tick, link, FLUTTER]
            over_flutter = powers[tick, link, STEP] / flutter if flutter else np.inf
            clearance = min(over_noise, over_flutter) / veto
            strength += min(size / (tick_bar * np.sqrt(floor)), clearance**VETO_POWER)
        if not alive:
            continue
        gain = (strength / alive - 1) * weight_s / needed_s
        total += min(gain, weight_s / shortest_s, most_per_tick)
        total = min(max(total, 0.0), 1 + SURPLUS_S / needed_s)
        if total > 1:
            motion_until_s = last_s + hold_s
        if last_s < motion_until_s:
            score[tick], state[tick] = total, State.CONFIRMED.value
        elif usual_interval_s <= SLOWEST_INTERVAL_S:
            score[tick], state[tick] = total, State.QUIET.value
    running[0], running[1], running[2] = last_s, run, usual_interval_s
    running[3], running[4] = total, motion_until_s
    return score, state
