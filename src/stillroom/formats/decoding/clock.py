"""Turns a radio's clock, which wraps, stumbles and restarts, into time that never decreases."""

import numpy as np
from numpy.typing import NDArray

from stillroom.formats.decoding.parser import ABSENT, ARRIVAL_NS, CLOCK_NS, Int64s
from stillroom.jit import kernel

LONGEST_GAP_OVER_A_WRAP_NS = 300 * 10**9
"""A clock that falls and, read as a wrap, would have paused for longer than this has restarted."""
LONGEST_EXCURSION_NS = 10 * 10**9
SMALLEST_SPIKE_NS = 3 * 10**9
"""One stamp that leaps this far ahead of both of its neighbours is garbled."""
INTERVALS_KEPT = 31

# The state. _TIME follows the stamps, and may briefly lag _LATEST, the last time given out. _AWAY
# counts the records since a step back, which left the stamps' course at _HOME_STAMP.
_SEEN, _STAMP, _TIME, _LATEST, _ARRIVAL, _MOVES, _AWAY, _HOME_STAMP, _HOME_TIME = range(9)
_INTERVALS = 9


class RadioClock:
    """A record's time depends on earlier records only, and on the next one after a long leap.

    A step back continues one median interval later. If the stamps soon return to their old
    course, so does the time. Arrival times, where there are any, measure how long a restart took
    and stand in for a clock that has never moved.
    """

    def __init__(self, period_ns: int = 0, start_ns: int = 0) -> None:
        self._period_ns = period_ns
        self._state = np.zeros(_INTERVALS + INTERVALS_KEPT, np.int64)
        self._state[_TIME] = start_ns

    def ends_in_a_leap(self, table: Int64s) -> bool:
        """Whether only the next record can tell if the last one follows a gap or is garbled."""
        earlier = table.item(-2, CLOCK_NS) if len(table) > 1 else self._state.item(_STAMP)
        is_first = len(table) == 1 and not self._state.item(_SEEN)
        return not is_first and abs(table.item(-1, CLOCK_NS) - earlier) > SMALLEST_SPIKE_NS

    def times_s(self, table: Int64s, next_stamp_ns: int = ABSENT) -> NDArray[np.float64]:
        """`(record,)`: seconds, for the next rows of the record table."""
        time_s = np.empty(len(table))
        _advance(table, next_stamp_ns, self._period_ns, self._state, time_s)
        return time_s


@kernel
def _elapsed(earlier: int, later: int, period: int) -> int:
    """Negative for a step back."""
    step = later - earlier
    if period and step < 0 and step + period < LONGEST_GAP_OVER_A_WRAP_NS:
        return step + period
    return step - period if period and step > period // 2 else step


@kernel
def _median_interval(state: Int64s) -> int:
    count = min(state[_MOVES], INTERVALS_KEPT)
    median = 0
    for i in range(_INTERVALS, _INTERVALS + count):
        smaller = 0
        for j in range(_INTERVALS, _INTERVALS + count):
            smaller += state[j] < state[i]
        if smaller <= count // 2:
            median = max(median, state[i])
    return median


@kernel
def _advance(
    table: Int64s, next_stamp: int, period: int, state: Int64s, time_s: NDArray[np.float64]
) -> None:
    for row in range(len(table)):
        stamp, arrival, time = table[row, CLOCK_NS], table[row, ARRIVAL_NS], state[_TIME]
        step = _elapsed(state[_STAMP], stamp, period) if state[_SEEN] else 0
        following = table[row + 1, CLOCK_NS] if row + 1 < len(table) else next_stamp
        if step > SMALLEST_SPIKE_NS and following != ABSENT:
            bridging = _elapsed(state[_STAMP], following, period)
            if 0 <= bridging < step - SMALLEST_SPIKE_NS:
                step = min(_median_interval(state), bridging)
                stamp = (state[_STAMP] + step) % period if period else state[_STAMP] + step
        waited = arrival - state[_ARRIVAL] if state[_SEEN] and arrival != ABSENT else 0
        returned = False
        if state[_AWAY] and time - state[_HOME_TIME] > LONGEST_EXCURSION_NS:
            state[_AWAY] = 0
        if state[_AWAY]:
            since_home = _elapsed(state[_HOME_STAMP], stamp, period)
            if since_home >= 0:
                interval = _median_interval(state)
                at_home = state[_HOME_TIME] + since_home
                fits_better = abs(at_home - time - interval) <= abs(step - interval)
                returned = state[_AWAY] <= 2 or (fits_better and 2 * step > 3 * interval)
                if returned:
                    time = at_home
                    state[_AWAY] = 0
        if not returned:
            if step < 0 and not state[_AWAY]:
                state[_HOME_STAMP], state[_HOME_TIME] = state[_STAMP], time
            if step < 0 or state[_AWAY]:
                state[_AWAY] += 1
            if step < 0:
                time += max(_median_interval(state), waited)
            elif step > 0:
                time += step
                state[_INTERVALS + state[_MOVES] % INTERVALS_KEPT] = step
                state[_MOVES] += 1
            elif not state[_MOVES]:
                time += max(waited, 0)
        state[_SEEN], state[_STAMP], state[_TIME], state[_ARRIVAL] = 1, stamp, time, arrival
        state[_LATEST] = max(state[_LATEST], time)
        time_s[row] = state[_LATEST] / 1e9
