from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stillroom.signal.windows import MIN_PACKETS, Pacer, SlidingWindows, Windows

intervals_ms = st.lists(st.sampled_from([0, 1, 20, 20, 20, 70, 130, 900]), min_size=1, max_size=200)


@given(intervals_ms, st.lists(st.integers(0, 200), max_size=8))
def test_windows_are_those_of_the_definition_however_the_stream_is_cut(intervals_ms, cuts):
    time_ms = np.cumsum(intervals_ms)
    expected = []
    for last in np.unique(time_ms // 100, return_index=True)[1]:
        inside = [i for i in range(last + 1) if time_ms[i] > time_ms[last] - 1000]
        full = len(inside) >= MIN_PACKETS and time_ms[last] - time_ms[inside[0]] >= 750
        expected.append((time_ms[last] / 1000, inside if full else None))

    windows, packets = SlidingWindows(1.0, 0.1), np.arange(len(time_ms))
    found = []
    for first, last in pairwise([0, *sorted(cuts), None]):
        pushed = windows.push(time_ms[first:last] / 1000, packets[first:last])
        for time_s, is_full, window in zip(*pushed, strict=True):
            found.append((time_s, window.tolist() if is_full else None))
    assert found == expected


def test_the_pacer_keeps_a_stream_of_its_own_rate_and_bounds_a_stuck_clock():
    assert Pacer(100).passes(np.arange(10_000) / 100).all()
    assert Pacer(100).passes(np.zeros(10_000)).sum() == 1


def test_a_link_counts_only_in_the_windows_in_which_it_changes():
    packets = np.arange(18.0).reshape(6, 3, 1)
    packets[:3, 2] = 0
    windows = Windows(packets, np.array([[0, 3], [2, 5]]))
    assert windows.live_links.tolist() == [[True, True, False], [True, True, True]]
    values = np.array([[1.0, 2, 9]] * 2)[:, :, None]
    assert windows.median_over_links(values).tolist() == [[1.5], [2]]
