"""Adapts the default detector to one site, by moving its bar no further than the examples ask."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.changes import Changes, ChangeStage
from stillroom.detect.coherent.decide import CONSTANTS, Constants, DecisionStage
from stillroom.detect.verdicts import PIECE_S, State
from stillroom.errors import LabelError
from stillroom.methods.contract import Mode
from stillroom.methods.examples import Example
from stillroom.signal.windows import cut_evenly

MOST_STRICTER_DB = 15.0
UNCHECKED_STRICTER_DB = 6.0
"""The limit without examples of motion, which would show when the detector has gone deaf."""
MOST_LAXER_DB = 7.5
MARGIN_DB = 3.0
"""Room left beside the nearest error, since a few minutes do not show the worst of a site."""


def choose_stricter_db(examples: Sequence[Example]) -> dict[Mode, float]:
    """Per mode, the change of bar with the least share of missed plus false pieces."""
    measured = [(ChangeStage().process(pair), one.motion) for one in examples for pair in one.pairs]
    checked = any(example.motion for example in examples)
    limit_db = MOST_STRICTER_DB if checked else UNCHECKED_STRICTER_DB
    candidates_db = np.arange(-MOST_LAXER_DB, limit_db + 0.25, 0.5)
    chosen = {}
    for mode, constants in CONSTANTS.items():
        errors = np.array([_error(measured, constants.stricter(db)) for db in candidates_db])
        lowest_db, highest_db = candidates_db[errors == errors.min()][[0, -1]]
        margin_db = min(MARGIN_DB, (highest_db - lowest_db) / 2)
        chosen[mode] = float(np.clip(0, lowest_db + margin_db, highest_db - margin_db))
    return chosen


def _error(measured: Sequence[tuple[Changes, bool]], constants: Constants) -> float:
    wrong: dict[bool, list[bool]] = {False: [], True: []}
    for changes, motion in measured:
        wrong[motion].extend((_piece_states(changes, constants) == State.CONFIRMED) != motion)
    if not wrong[False]:
        raise LabelError("too little data: record the empty room, at 2 packets/s or more")
    return sum(float(np.mean(pieces)) for pieces in wrong.values() if pieces)


def _piece_states(changes: Changes, constants: Constants) -> NDArray[np.int8]:
    """The highest state in each piece that has data."""
    verdicts = DecisionStage(constants).process(changes)
    if not len(verdicts.time_s):
        return verdicts.state
    elapsed_s = verdicts.time_s - verdicts.time_s[0]
    piece = np.searchsorted(cut_evenly(elapsed_s[-1], PIECE_S)[:, 0], elapsed_s, "right")
    states = np.maximum.reduceat(verdicts.state, np.unique(piece, return_index=True)[1])
    return np.compress(states != State.NO_DATA, states)
