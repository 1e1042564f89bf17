from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.detect.verdicts import Span, State, Verdicts
from stillroom.evaluate.intrusion_metrics import count_alarms, roc_curve, score_span, summarise
from stillroom.labels import Label


def verdicts(*firing, silent=(), seconds=200):
    time_s = np.arange(10 * seconds) / 10
    for start_s, end_s in silent:
        time_s = time_s[(time_s < start_s) | (time_s >= end_s)]
    fires = np.zeros(len(time_s), bool)
    for start_s, end_s in firing:
        fires |= (time_s >= start_s) & (time_s < end_s)
    return Verdicts(time_s, fires - 0.5, (State.QUIET + 2 * fires).astype(np.int8))


def scored(label, start_s, end_s, *streams):
    return score_span(Label(path=Path("a"), label=label, start_s=start_s, end_s=end_s), streams, 2)


def test_figures_of_a_case_worked_by_hand():
    stream = verdicts((10, 15), (104, 140))
    outcomes = [scored("empty", 0, 52, stream), scored("motion", 100, 152, stream)]
    metrics = summarise(outcomes)

    assert metrics.precision.value == pytest.approx(36 / 41, abs=0.005)
    assert metrics.fnr.value == pytest.approx(14 / 50, abs=0.005)
    assert metrics.tp_rate.value == pytest.approx(1 - metrics.fnr.value)
    assert metrics.fp_rate.value == pytest.approx(5 / 50, abs=0.005)
    assert metrics.false_alarms_per_hour.value == pytest.approx(3600 / 50)
    assert (metrics.events_caught.value, metrics.delay_s.value, metrics.no_data) == (1, 4, 0)
    assert metrics.pieces == {"empty": (2, 5), "motion": (4, 5)}
    assert np.array(outcomes[1].errors) == pytest.approx(
        np.array([[102, 104], [140, 152]]), abs=0.11
    )
    assert [rate[1] for rate in roc_curve(outcomes)] == [
        metrics.fp_rate.value,
        metrics.tp_rate.value,
    ]


def test_silence_is_neither_quiet_time_nor_caught_motion():
    stream = verdicts(silent=[(20, 150)])
    metrics = summarise([scored("empty", 0, 60, stream), scored("motion", 100, 140, stream)])
    assert metrics.pieces == {"empty": (0, 2), "motion": (0, 4)}
    assert metrics.false_alarms_per_hour.high == pytest.approx(3.689 * 3600 / 18, rel=0.01)
    assert (metrics.events_caught.value, metrics.fnr.value) == (0, None)
    assert metrics.no_data == pytest.approx(78 / 96, abs=0.005)


def test_any_stream_can_raise_the_alarm():
    streams = verdicts((10, 20), silent=[(30, 200)]), verdicts((15, 25), (50, 51))
    assert scored("empty", 0, 100, *streams).events == [(10, 25), (50, 51)]


def test_the_tail_of_real_motion_is_no_false_alarm_but_endless_firing_is():
    assert scored("empty", 50, 150, verdicts((40, 53))).false_alarms == 0
    assert scored("empty", 50, 150, verdicts((0, 200))).false_alarms == 4
    assert scored("motion", 50, 150, verdicts((0, 200))).delay_s is None


@given(st.sets(st.integers(0, 300)), st.sets(st.integers(0, 300)))
def test_firing_more_never_counts_as_fewer_alarms(some, more):
    def alarms(seconds):
        return count_alarms(Span(second, second + 1) for second in sorted(seconds))

    assert alarms(some) <= alarms(some | more)


def test_only_confirmed_motion_counts_as_an_alarm():
    stream = verdicts((10, 15), (104, 140))
    unconfirmed = (stream.state == State.CONFIRMED) & (stream.time_s < 106)
    stream.state[unconfirmed] = State.MOTION
    metrics = summarise([scored("empty", 0, 52, stream), scored("motion", 100, 152, stream)])
    assert (metrics.false_alarms_per_hour.value, metrics.delay_s.value) == (0, 6)
    assert metrics.false_motions_per_hour.value == pytest.approx(3600 / 50)
    assert metrics.motion_delay_s.value == 4
    assert (metrics.pieces["empty"], metrics.pieces_with_motion["empty"]) == ((0, 5), (2, 5))
    assert metrics.no_data == 0
