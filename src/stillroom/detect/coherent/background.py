"""Learns, over hours, how restless a link's empty room is, and raises its bar to suit.

Nobody can teach it to ignore them. It learns only long after anyone was seen, follows the median
minute, climbs by about 1 dB an hour, and stops where walks in real rooms begin.
"""

from functools import partial

import numpy as np

from stillroom.detect.coherent.network import PERSON, SIZE_DB
from stillroom.detect.coherent.ticks import TIME_S, Doubles, Singles, Step, Ticks
from stillroom.jit import kernel

CALM_DB = -33.0
"""A room whose usual minute peaks under this size keeps the default bar."""
MOST_RAISED_DB = 4.0
STEP_DB = 0.02
"""Per minute. Equal steps up and down settle on the median."""
MINUTE_S = 60.0
SURELY_A_PERSON = 3.0
MINUTES_AFTER_A_PERSON = 10

_RAISED_DB, _LAST_S, _WATCHED_S, _PEAK_DB, _WAIT = range(5)


class BackgroundStage:
    def __init__(self) -> None:
        self._running = np.array([0.0, -np.inf, 0.0, -np.inf, 0.0])

    @property
    def raised_db(self) -> float:
        return float(self._running[_RAISED_DB])

    @raised_db.setter
    def raised_db(self, raised_db: float) -> None:
        self._running[_RAISED_DB] = min(max(raised_db, 0.0), MOST_RAISED_DB)

    def bind(self, raised_db: Doubles, ticks: Ticks, opinions: Singles) -> Step:
        """How far the bar is raised at each tick."""
        return partial(_learn, ticks.tallies, opinions, raised_db, self._running)


@kernel
def _learn(tallies: Doubles, opinions: Singles, raised_db: Doubles, run: Doubles) -> None:
    for tick in range(len(tallies)):
        raised_db[tick] = run[_RAISED_DB]
        if np.isnan(opinions[tick, PERSON]):
            continue
        run[_WATCHED_S] += min(tallies[tick, TIME_S] - run[_LAST_S], 1.0)
        run[_LAST_S] = tallies[tick, TIME_S]
        run[_PEAK_DB] = max(run[_PEAK_DB], opinions[tick, SIZE_DB])
        if opinions[tick, PERSON] > SURELY_A_PERSON:
            run[_WAIT] = MINUTES_AFTER_A_PERSON
        if run[_WATCHED_S] < MINUTE_S:
            continue
        if run[_WAIT]:
            run[_WAIT] -= 1
        else:
            step_db = STEP_DB if run[_PEAK_DB] > CALM_DB + run[_RAISED_DB] else -STEP_DB
            run[_RAISED_DB] = min(max(run[_RAISED_DB] + step_db, 0.0), MOST_RAISED_DB)
        run[_WATCHED_S], run[_PEAK_DB] = 0.0, -np.inf
