"""The default detector: what is motion, what is not, and what never changes its output."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stillroom import Example, train
from stillroom.capture import Capture, concatenate
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Span, State
from stillroom.detect.watch import watch
from stillroom.errors import CaptureError
from stillroom.simulate import simulate


@cache
def recording(scene, seconds=30, **options):
    return simulate(scene, seconds=seconds, **options).capture


def events(capture, **options):
    return [Span(*e[:2]) for e in watch([capture], partial(new_detector, **options)).events()]


def shaped(capture, gains):
    return replace(capture, csi=(capture.amplitude * gains).astype(np.float32))


def ripples(capture, *cycles):
    return np.cos(np.outer(cycles, np.linspace(0, np.pi, capture.csi.shape[2])))


@pytest.mark.parametrize("radio", ["esp32", "intel", "nexmon", "atheros"])
@pytest.mark.parametrize("rate_hz", [2, 10, 100, 1000])
def test_walking_fires_from_a_cold_start_and_an_empty_room_does_not(radio, rate_hz):
    options = {"radio": radio, "rate_hz": rate_hz, "seconds": 3 if rate_hz > 2 else 10}
    assert events(recording("walk", **options))
    assert not events(recording("empty", **options))


@pytest.mark.parametrize("radio", ["esp32", "intel"])
def test_receiver_faults_are_not_motion(radio):
    streams = simulate("empty", radio=radio, seconds=120, faults="all").captures
    found = watch(streams, new_detector)
    assert not found.events()
    assert found.gaps()


@given(st.lists(st.integers(0, 1500), max_size=40), st.sampled_from(["away", "home"]))
def test_block_size_never_changes_the_verdicts(cuts, mode):
    capture = recording("break-in", radio="intel", rate_hz=50, faults="all")
    whole, detector = new_detector(mode=mode).process(capture), new_detector(mode=mode)
    parts = [detector.process(capture[a:b]) for a, b in pairwise([0, *sorted(cuts), None])]
    for field in ("time_s", "score", "state"):
        assert_array_equal(
            np.concatenate([getattr(p, field) for p in parts]), getattr(whole, field)
        )


@given(st.integers(1, 2900))
def test_cutting_short_never_changes_earlier_events(packets):
    capture = recording("break-in")
    last_s = capture.time_s[:packets][-1]
    expected = [(a, min(b, last_s)) for a, b in events(capture) if a <= last_s]
    assert events(capture[:packets]) == expected


def test_a_random_gain_per_packet_changes_no_event():
    capture = recording("break-in")
    gains = 10 ** (np.random.default_rng(0).uniform(-6, 6, (len(capture), 1, 1)) / 20)
    assert events(capture)
    assert np.allclose(events(shaped(capture, gains)), events(capture))


@pytest.mark.parametrize("rate_hz", [10, 100])
def test_a_sender_that_switches_antennas_is_not_motion(rate_hz):
    capture = recording("empty", rate_hz=rate_hz)
    antenna = np.random.default_rng(0).integers(2, size=len(capture))
    assert not events(shaped(capture, 1 + 0.2 * ripples(capture, 1, 3)[antenna, None]))


def test_vibration_is_not_motion():
    capture = recording("empty", rate_hz=20)
    swing = 0.05 * np.sin(2 * np.pi * 3.3 * capture.time_s)[:, None, None]
    assert not events(shaped(capture, 1 + swing * ripples(capture, 2)))


@pytest.mark.parametrize(("rate_hz", "learnt_by_s"), [(20, 20), (100, 5)])
def test_flutter_is_learnt_and_a_walker_is_still_seen(rate_hz, learnt_by_s):
    capture = recording("break-in", seconds=120, rate_hz=rate_hz)
    weights = np.random.default_rng(0).normal(0, 0.03, (len(capture), 1, 3))
    found = events(shaped(capture, 1 + weights @ ripples(capture, 1, 2, 3)))
    assert not [event for event in found if event.end_s > learnt_by_s and event.start_s < 40]
    assert [event for event in found if 40 < event.start_s < 70]


def test_a_walker_who_never_stops_is_never_learnt_as_noise():
    verdicts = new_detector().process(recording("walk", seconds=300, rate_hz=20))
    assert (verdicts.state[verdicts.time_s > 240] >= State.MOTION).mean() > 0.95


def test_home_mode_lets_a_sleeper_turn_over():
    night = recording("night", seconds=3600, rate_hz=25, seed=1)
    assert events(night)
    assert not events(night, mode="home")


def test_frozen_frames_are_a_gap():
    capture = recording("empty")
    csi = capture.csi.copy()
    csi[capture.time_s > 10] = csi[0]
    (gap,) = watch([replace(capture, csi=csi)], new_detector).gaps()
    assert gap[:2] == pytest.approx((10, 30), abs=0.2)


def test_a_jump_across_a_gap_is_not_motion():
    before, after = recording("empty"), recording("empty", room_seed=5)
    found = watch([concatenate([before, replace(after, time_s=after.time_s + 40)])], new_detector)
    assert not found.events()
    assert [gap[:2] for gap in found.gaps()] == [pytest.approx((30, 40), abs=0.3)]


def test_too_few_tones_are_refused():
    capture = Capture(csi=np.ones((9, 1, 3), "f4"), time_s=np.arange(9.0), subcarriers=np.arange(3))
    with pytest.raises(CaptureError, match="at least 6 subcarriers"):
        events(capture)


def test_training_raises_the_bar_over_a_restless_background():
    walk, empty = recording("walk"), recording("empty")
    change = walk.amplitude / walk.amplitude.mean(axis=0) - 1
    neighbours = shaped(empty[:2500], 1 + 0.1 * change[:2500])
    model = train(
        "intrusion",
        [Example(pairs=[neighbours], label="empty"), Example(pairs=[walk], label="motion")],
    )
    assert events(neighbours)
    assert not events(neighbours, model=model)
    assert events(recording("walk", seed=1), model=model)


def test_training_leaves_a_quiet_site_as_it_is():
    model = train("intrusion", [Example(pairs=[recording("empty")], label="empty")])
    assert model.settings == {"away_stricter_db": 0, "home_stricter_db": 0}


def test_false_alarms_alone_cannot_make_it_deaf():
    model = train("intrusion", [Example(pairs=[recording("break-in-wall")], label="empty")])
    assert max(model.settings.values()) <= 6
    assert events(recording("walk"), model=model)


@pytest.mark.parametrize("tones", [6, 30, 52, 114, 242])
@pytest.mark.parametrize("rate_hz", [2, 10, 100])
def test_a_very_weak_link_is_quiet(tones, rate_hz):
    noise = np.random.default_rng(0).normal(size=(6000, 1, tones, 2)) @ [1, 1j]
    capture = Capture(
        csi=(4 + np.sin(np.arange(tones) / tones * 5) + noise).astype(np.complex64),
        time_s=np.arange(len(noise)) / rate_hz,
        subcarriers=np.arange(tones),
    )
    assert not events(capture)
