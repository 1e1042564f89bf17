"""Adapts the default detector to one site, no further than the examples ask."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.false_alarms import learn_disturbance
from stillroom.detect.coherent.replay import Replay, Weighed
from stillroom.detect.coherent.site import MOST_STRICTER_DB, SiteModel
from stillroom.detect.verdicts import Span, State, piece_edges_s
from stillroom.errors import LabelError
from stillroom.methods.contract import Mode
from stillroom.methods.examples import INCIDENT, Example
from stillroom.methods.model import Model

MOST_LAXER_DB = 7.5
MARGIN_DB = 3.0
"""Room left beside the nearest error, since a few minutes do not show the worst of a site."""


Streams = Sequence[Replay]
"""Those of one example."""


def fit_site(examples: Sequence[Example], weighed: Sequence[Sequence[Weighed]]) -> Model:
    """Learn each disturbance that alarmed. Move the bar only if walks show what it costs."""
    streams = {
        example: [Replay(pair, *one) for pair, one in zip(example.pairs, own, strict=True)]
        for example, own in zip(examples, weighed, strict=True)
    }
    quiet = [example for example in examples if not example.motion]
    walks = [replay for example in examples if example.motion for replay in streams[example]]
    site, refusals = SiteModel(), []
    if not any(len(_piece_states(streams[example], site, "away")) for example in quiet):
        raise LabelError("too little data: record the empty room, at 2 packets/s or more")
    for example in quiet:
        for replay in streams[example]:
            # An incident alarmed at its sensor's own sensitivity, which may not be the default.
            if INCIDENT in example.groups or State.CONFIRMED in replay.decide(site, "away").state:
                try:
                    site = learn_disturbance(site, replay, walks)
                except LabelError as refusal:
                    refusals.append(f"{example.name}: {refusal}")
    # Incidents cannot show what a bar costs: walks that it would lose are seldom among them, a
    # refused one may be a person, and they may be another sensor's.
    recorded = [example for example in examples if INCIDENT not in example.groups]
    rooms = [streams[example] for example in recorded if not example.motion]
    walked = [streams[example] for example in recorded if example.motion]
    if rooms and walked:
        bars = {mode: _choose_stricter_db(site, mode, rooms, walked) for mode in site.stricter_db}
        site = replace(site, stricter_db=bars)
    return site.to_model(not_learnt=refusals)


def _choose_stricter_db(
    site: SiteModel, mode: Mode, quiet: Sequence[Streams], walks: Sequence[Streams]
) -> float:
    """The least change of bar with the least share of missed plus false pieces."""

    def error(stricter_db: float) -> float:
        tried, total = replace(site, stricter_db={mode: stricter_db}), 0.0
        for examples, wanted in ((quiet, False), (walks, True)):
            states = np.concatenate([_piece_states(one, tried, mode) for one in examples])
            total += np.count_nonzero((states == State.CONFIRMED) != wanted) / max(len(states), 1)
        return total

    candidates_db = np.arange(-MOST_LAXER_DB, MOST_STRICTER_DB + 0.25, 0.5)
    errors = np.array([error(db) for db in candidates_db])
    lowest_db, highest_db = candidates_db[errors == errors.min()][[0, -1]]
    margin_db = min(MARGIN_DB, (highest_db - lowest_db) / 2)
    return float(np.clip(0, lowest_db + margin_db, highest_db - margin_db))


def _piece_states(streams: Streams, site: SiteModel, mode: Mode) -> NDArray[np.int8]:
    """The highest state of any stream in each piece that has data."""
    verdicts = [replay.decide(site, mode) for replay in streams]
    time_s = np.concatenate([one.time_s for one in verdicts])
    starts_s = piece_edges_s(Span(time_s.min(), time_s.max()))[:-1]
    states = np.full(len(starts_s), State.NO_DATA, np.int8)
    pieces = np.searchsorted(starts_s, time_s, "right") - 1
    np.maximum.at(states, pieces, np.concatenate([one.state for one in verdicts]))
    return np.compress(states != State.NO_DATA, states)
