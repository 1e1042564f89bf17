"""Adapts the default detector to one site, no further than the examples ask."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.false_alarms import learn_disturbance
from stillroom.detect.coherent.replay import Replay, weigh
from stillroom.detect.coherent.site import MOST_STRICTER_DB, SiteModel
from stillroom.detect.verdicts import PIECE_S, State, Verdicts
from stillroom.errors import LabelError
from stillroom.methods.contract import Mode
from stillroom.methods.examples import Example
from stillroom.methods.model import Model

MOST_LAXER_DB = 7.5
MARGIN_DB = 3.0
"""Room left beside the nearest error, since a few minutes do not show the worst of a site."""


def fit_site(examples: Sequence[Example]) -> Model:
    """Learn each disturbance that alarmed. Move the bar only if walks show what it costs."""
    quiet = [(example.name, weigh(example.pairs[0])) for example in examples if not example.motion]
    walks = [weigh(example.pairs[0]) for example in examples if example.motion]
    site, refusals = SiteModel(), []
    if not any(len(_piece_states(replay.decide(site, "away"))) for _, replay in quiet):
        raise LabelError("too little data: record the empty room, at 2 packets/s or more")
    for name, replay in quiet:
        if (replay.decide(site, "away").state == State.CONFIRMED).any():
            try:
                site = learn_disturbance(site, replay, walks)
            except LabelError as refusal:
                refusals.append(f"{name}: {refusal}")
    if walks:
        rooms = [replay for _, replay in quiet]
        bars = {mode: _choose_stricter_db(site, mode, rooms, walks) for mode in site.stricter_db}
        site = replace(site, stricter_db=bars)
    return site.to_model(not_learnt=refusals)


def _choose_stricter_db(
    site: SiteModel, mode: Mode, quiet: Sequence[Replay], walks: Sequence[Replay]
) -> float:
    """The least change of bar with the least share of missed plus false pieces."""

    def error(stricter_db: float) -> float:
        tried, total = replace(site, stricter_db={mode: stricter_db}), 0.0
        for replays, wanted in ((quiet, False), (walks, True)):
            states = np.concatenate([_piece_states(one.decide(tried, mode)) for one in replays])
            total += np.count_nonzero((states == State.CONFIRMED) != wanted) / max(len(states), 1)
        return total

    candidates_db = np.arange(-MOST_LAXER_DB, MOST_STRICTER_DB + 0.25, 0.5)
    errors = np.array([error(db) for db in candidates_db])
    lowest_db, highest_db = candidates_db[errors == errors.min()][[0, -1]]
    margin_db = min(MARGIN_DB, (highest_db - lowest_db) / 2)
    return float(np.clip(0, lowest_db + margin_db, highest_db - margin_db))


def _piece_states(verdicts: Verdicts) -> NDArray[np.int8]:
    """The highest state in each piece that has data."""
    elapsed_s = verdicts.time_s - verdicts.time_s[0]
    # What is left over at the end joins the last whole piece.
    piece = np.minimum(elapsed_s // PIECE_S, max(elapsed_s[-1] // PIECE_S - 1, 0))
    states = np.maximum.reduceat(verdicts.state, np.unique(piece, return_index=True)[1])
    return np.compress(states != State.NO_DATA, states)
