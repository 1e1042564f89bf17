"""Opinions to verdicts: sum the evidence for each tier over time, and say what else is seen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.background import MOST_RAISED_DB
from stillroom.detect.coherent.network import (
    INTERFERENCE,
    JOLT,
    MOVING,
    NOVELTY_DB,
    PERSON,
    SIZE_DB,
    WALKING,
)
from stillroom.detect.coherent.ticks import FRESH, TIME_S, Doubles, Singles
from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import State
from stillroom.jit import kernel
from stillroom.methods.contract import Mode

MOTION_SCORE, CONFIRMED_SCORE = 1.0, 2.0
USUAL_SIZE_DB = -26.0
"""Most walks in real rooms are larger, and most of what stirs in empty ones is smaller."""
ODDS_PER_DB = 0.3
"""Each dB of size, or of a stricter bar, is worth this much in log odds..."""
MOST_SIZE_DB = 8.0
"""...up to this far above the usual size: a slammed door is large too."""
LEAST_SIZE_DB = -33.0
"""Smaller motion never counts, however like a person. A stricter bar moves this up with it."""
SPARSE_STRICTER_DB = 6.0
"""Between bursts an empty room has time to drift as far as a walker would move it in a tick."""
PLAINLY_NEW_DB = -25.5
NOVELTY_RANGE_DB = (-40.0, -18.0)
NOVELTY_TICKS = 5
"""A shape that keeps landing this far from anywhere it has been is motion, whatever the network
says. That keeps a room unlike any simulated one from being called quiet."""
LONGEST_WEIGHT_S = 0.4
"""One tick speaks for no more time than this."""
MOST_PER_TICK, MOST_PER_FULL_TICK = 0.35, 0.55
FULL_TICK_PACKETS = 4
"""Shares of what is needed. One odd packet spoils two ticks, unless they hold so many others."""
LONGEST_DROPOUT_S = 8.0
"""Evidence carries across a silence up to this long."""
SURPLUS = 1.2
"""A sum stops at this many times what is needed, so that it comes down soon after motion ends."""
HOLD_S = 2.0
"""An event outlasts its evidence by this, so that a pause between strides does not split it."""
CONFIRMED_HOLD_S = 10.0
"""Motion that is no longer like a person keeps its event confirmed for this long."""
NOTICE_ODDS = 1.5
"""Something is named at these log odds, and until they fall as far below zero."""
JOLT_ODDS = -1.0
"""These do for a jolt, which is named only while there is unconfirmed motion to explain."""


class Tier(NamedTuple):
    """Log odds over `bar`, within `-fall` and `rise`, are summed over seconds until `needed`.

    Once the tier has fired, odds within `slack` under the bar keep its event open.
    """

    opinion: int
    bar: float
    needed: float
    rise: float
    fall: float
    slack: float


MOTION_TIER = Tier(MOVING, bar=1.5, needed=0.3, rise=3.0, fall=3.0, slack=0.0)
CONFIRMING_TIERS: dict[Mode, Tier] = {
    "away": Tier(PERSON, bar=0.75, needed=1.0, rise=3.0, fall=1.0, slack=2.5),
    "home": Tier(WALKING, bar=2.0, needed=3.0, rise=3.0, fall=1.0, slack=2.5),
}


class Evidence(NamedTuple):
    """What is known of each tick before any setting has its say."""

    tallies: Doubles
    opinions: Singles
    sight: NDArray[np.int8]
    raised_db: Doubles
    """Over the set bar: by the link's own background, or further by a known disturbance."""


Decisions = tuple[Doubles, Doubles, NDArray[np.int8], NDArray[np.int8]]
_LAST_S, _UNTIL_S, _CONFIRMED, _NOTICED, _NOVELTY_DB, _DOUBT_S, _SUMS = range(7)


class DecisionStage:
    def __init__(
        self, confirming: Tier, stricter_db: float = 0.0, motion: Tier = MOTION_TIER
    ) -> None:
        self.retune(confirming, stricter_db, motion)
        self._running = np.array([-np.inf, -np.inf, 0.0, 0.0, NOVELTY_RANGE_DB[0], 0, 0, 0])

    def retune(self, confirming: Tier, stricter_db: float, motion: Tier = MOTION_TIER) -> None:
        """The sums are shares of what a tier needs, so they carry over."""
        self._tiers = np.array([motion, confirming], float)
        self._stricter_db = float(stricter_db)

    @property
    def is_on_edge(self) -> bool:
        """Whether the very next tick could begin or confirm motion."""
        run = self._running.tolist()
        moves, confirms = (total + MOST_PER_FULL_TICK > 1 for total in run[_SUMS:])
        if -np.inf < run[_LAST_S] <= run[_UNTIL_S]:  # Motion has begun already.
            return confirms and not run[_CONFIRMED]
        novelty_db = run[_NOVELTY_DB] + (NOVELTY_RANGE_DB[1] - run[_NOVELTY_DB]) / NOVELTY_TICKS
        return bool(moves or confirms or novelty_db > PLAINLY_NEW_DB)

    def process(self, evidence: Evidence) -> Decisions:
        """Each tick's time, score, state and reason."""
        count = len(evidence.sight)
        decisions = (
            np.empty(count),
            np.empty(count),
            np.zeros(count, np.int8),
            evidence.sight.copy(),
        )
        _decide(*evidence, *decisions, self._tiers, self._stricter_db, self._running)
        return decisions


@kernel
def _notice(opinions: Singles, noticed: int, unconfirmed: bool) -> int:
    """The opinion that names what is no person, or 0."""
    if unconfirmed and opinions[JOLT] > JOLT_ODDS:
        return JOLT
    best, odds = 0, NOTICE_ODDS
    if noticed > JOLT and opinions[noticed] > -NOTICE_ODDS:
        best, odds = noticed, opinions[noticed] + 2 * NOTICE_ODDS
    for opinion in range(JOLT + 1, INTERFERENCE + 1):
        if opinions[opinion] > odds:
            best, odds = opinion, opinions[opinion]
    return best


@kernel
def _add_evidence(
    opinions: Singles, tier: Doubles, stricter_db: float, weight_s: float, most: float, total: float
) -> tuple[float, bool, bool]:
    """The tier's new sum, as a share of what it needs; whether it fires; whether it holds."""
    opinion, bar, needed, rise, fall, slack = tier
    over_db = min(opinions[SIZE_DB] - USUAL_SIZE_DB, MOST_SIZE_DB) - stricter_db
    odds = opinions[int(opinion)] + ODDS_PER_DB * over_db - bar
    odds = min(odds, opinions[SIZE_DB] - stricter_db - LEAST_SIZE_DB)
    gain = min(min(max(odds, -fall), rise) * weight_s / needed, most)
    total = min(max(total + gain, 0.0), SURPLUS)
    return total, total > 1 and odds > 0, odds > -slack


@kernel
def _decide(
    tallies: Doubles,
    opinions: Singles,
    sight: NDArray[np.int8],
    raised_db: Doubles,
    time_s: Doubles,
    score: Doubles,
    state: NDArray[np.int8],
    reason: NDArray[np.int8],
    tiers: Doubles,
    stricter_db: float,
    run: Doubles,
) -> None:
    for tick in range(len(sight)):
        now_s = time_s[tick] = tallies[tick, TIME_S]
        score[tick] = np.nan
        if np.isnan(opinions[tick, MOVING]):
            continue
        interval_s, run[_LAST_S] = now_s - run[_LAST_S], now_s
        weight_s = min(interval_s, LONGEST_WEIGHT_S)
        if interval_s > LONGEST_DROPOUT_S:
            run[_SUMS:], weight_s = 0.0, 0.0
        else:
            run[_UNTIL_S] += interval_s - weight_s  # The hold runs on watched time only.
        if now_s > run[_UNTIL_S]:
            run[_CONFIRMED] = False
        full = tallies[tick, FRESH] >= FULL_TICK_PACKETS and interval_s == weight_s
        most = MOST_PER_FULL_TICK if full else MOST_PER_TICK
        own, raised = opinions[tick], stricter_db + raised_db[tick]
        if sight[tick] not in (Reason.NONE.value, Reason.NOISE.value):
            raised += SPARSE_STRICTER_DB
        run[_SUMS], moves, _ = _add_evidence(own, tiers[0], stricter_db, weight_s, most, run[_SUMS])
        run[_SUMS + 1], confirms, holds = _add_evidence(
            own, tiers[1], raised, weight_s, most, run[_SUMS + 1]
        )
        novelty_db = min(max(own[NOVELTY_DB], NOVELTY_RANGE_DB[0]), NOVELTY_RANGE_DB[1])
        run[_NOVELTY_DB] += (novelty_db - run[_NOVELTY_DB]) / NOVELTY_TICKS
        moves |= run[_NOVELTY_DB] > PLAINLY_NEW_DB + max(stricter_db, 0.0)
        if moves or confirms or (holds and run[_CONFIRMED]):
            run[_UNTIL_S] = now_s + HOLD_S
        run[_DOUBT_S] = 0.0 if holds else run[_DOUBT_S] + weight_s
        run[_CONFIRMED] = confirms or (run[_CONFIRMED] and run[_DOUBT_S] < CONFIRMED_HOLD_S)
        # A person who shows through counts. Short of that, a blind link says nothing.
        if sight[tick] not in (Reason.NONE.value, Reason.BURSTS.value) and not run[_CONFIRMED]:
            continue
        moving = now_s <= run[_UNTIL_S]
        state[tick] = State.QUIET.value + moving + int(run[_CONFIRMED])
        score[tick] = MOTION_SCORE + run[_SUMS + 1] if moving else min(run[_SUMS], MOTION_SCORE)
        unconfirmed = moving and not run[_CONFIRMED]
        noticed = run[_NOTICED] = _notice(own, int(run[_NOTICED]), unconfirmed)
        if unconfirmed and raised_db[tick] > MOST_RAISED_DB:
            reason[tick] = Reason.KNOWN_DISTURBANCE.value
        elif noticed:
            reason[tick] = Reason.JOLT.value + noticed - JOLT  # Both run in one order.
        elif sight[tick] != Reason.BURSTS.value:
            reason[tick] = Reason.NONE.value
