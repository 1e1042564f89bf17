"""Presence and breathing, on simulated rooms."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stillroom import Capture, watch
from stillroom.detect.coherent.presence.empty_room import EmptyRoom
from stillroom.detect.coherent.presence.looks import Look
from stillroom.detect.coherent.presence.occupancy import Occupancy
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Presence, Verdicts
from stillroom.simulate import simulate

RATE_HZ = 12
ACROSS = np.arange(52) / 52
ROOM = 1 + 0.4 * np.exp(2j * np.pi * 0.7 * ACROSS)


def path(cycles, radians):
    return np.exp(1j * (2 * np.pi * cycles * ACROSS + np.reshape(radians, (-1, 1))))


def between(time_s, start_s, end_s):
    return ((time_s >= start_s) & (time_s < end_s))[:, None]


def chest(time_s, per_min, depth=0.5):
    return 0.04 * path(1.1, depth * np.sin(2 * np.pi * per_min / 60 * time_s))


def machine(time_s, per_min, size=0.005):
    return size * path(0.5, 0) * np.sin(2 * np.pi * per_min / 60 * time_s[:, None])


def walker(time_s):
    rng = np.random.default_rng(1)
    steps = rng.normal(0, 0.5, (4, len(time_s))) + np.array([[0.3], [-0.7], [1.1], [-0.2]])
    return sum(0.12 * path(0.5 * n + 0.4, np.cumsum(own)) for n, own in enumerate(steps))


def room(seconds, echo=lambda time_s: 0, noise=0.015):
    time_s = np.arange(seconds * RATE_HZ) / RATE_HZ
    hiss = np.random.default_rng(0).standard_normal((len(time_s), 52), np.float32) * noise
    amplitude = np.abs(ROOM + echo(time_s)) + hiss
    return Capture(csi=amplitude[:, None], time_s=time_s, subcarriers=np.arange(52))


def visit(stays, leaves_behind=0):
    """In at 120 s, at rest from 128 to 240 s, and gone by 248 s."""

    def echo(time_s):
        walks = between(time_s, 120, 128) | between(time_s, 240, 248)
        after = between(time_s, 248, np.inf) * leaves_behind
        return walks * walker(time_s) + between(time_s, 128, 240) * stays(time_s) + after

    return echo


@cache
def breathing_visitor():
    return room(320, visit(lambda time_s: chest(time_s, 14)))


def test_an_empty_room_is_unknown_at_first_and_then_clear():
    found = watch(room(300))
    assert (found.presence(), found.breathing()) == ([], [])
    [(start_s, end_s)] = found.presence_gaps()
    assert start_s == 0
    assert 30 < end_s < 40


@pytest.mark.parametrize("radio", ["esp32", "intel", "nexmon"])
def test_the_simulated_empty_flat_stays_clear(radio):
    found = watch(simulate("empty", radio=radio, seconds=400, rate_hz=20).capture)
    assert (found.presence(), found.breathing()) == ([], [])


def test_a_visitor_is_held_throughout_and_the_room_clears_in_half_a_minute():
    [(start_s, end_s)] = watch(breathing_visitor()).presence()
    assert 120 < start_s < 124
    assert 248 < end_s <= 278


def test_a_sleeper_is_found_from_a_cold_start_and_raises_no_alarm():
    found = watch(simulate("night", seconds=400, rate_hz=20).capture, mode="home")
    [(start_s, end_s)] = found.presence()
    assert start_s < 60
    assert end_s > 399
    assert all(11 <= rate.per_min <= 19 for rate in found.breathing())
    assert not found.alarms()


@pytest.mark.parametrize("per_min", [6, 9, 14.5, 22, 36])
@pytest.mark.parametrize("depth", [0.5, 1.6])
def test_the_rate_is_that_of_the_breath_and_not_of_its_overtones(per_min, depth):
    rates = watch(room(120, lambda time_s: chest(time_s, per_min, depth))).breathing()
    assert len(rates) > 10
    assert [rate.per_min for rate in rates] == pytest.approx([per_min] * len(rates), abs=1)


def test_no_rate_is_slower_than_the_slowest_that_is_sought():
    rates = watch(room(120, lambda time_s: chest(time_s, 5.6, depth=1.6))).breathing()
    assert min(rate.per_min for rate in rates) == 6


@pytest.mark.parametrize("sweep_s", [13, 16])
def test_the_overtones_of_a_fan_s_sweep_are_no_rate(sweep_s):
    capture = room(200, lambda time_s: chest(time_s, 60 / sweep_s, depth=3))
    verdicts = new_detector().process(capture)
    assert Presence.BREATHING in verdicts.presence
    assert not verdicts.breaths_per_min[verdicts.time_s > 40].any()


@pytest.mark.parametrize("depth", [0.1, 0.5, 1.6])
def test_a_breath_that_stops_with_no_walk_ends_within_half_a_minute(depth):
    def echo(time_s):
        return chest(np.minimum(time_s, 200), 15, depth)

    found = watch(room(500, echo))
    [(_, end_s)] = found.presence()
    assert 200 < end_s <= 230
    assert found.breathing()[-1].time_s < 225


def test_a_rate_is_given_only_once_two_looks_agree():
    occupancy, shape = Occupancy(EmptyRoom()), np.zeros((1, 8), np.float32)
    looks = [
        Look(4.0 * number, True, breath_db=10, latest_breath_db=10, breaths_per_min=per_min)
        for number, per_min in enumerate([15, 16, 30, 15, 15])
    ]
    given = [occupancy.decide(look, -np.inf, shape).breaths_per_min for look in looks]
    assert given == [0, 16, 0, 0, 15]


def test_fidgets_start_and_hold_presence():
    def echo(time_s):
        return 0.05 * path(
            1.3, 1.5 * np.interp(time_s % 20, [0, 1, 2.5], [0, 1, 0]) * (time_s > 59)
        )

    found = watch(room(180, echo))
    [(start_s, end_s)] = found.presence()
    assert 60 < start_s < 67
    assert end_s > 179
    assert not found.alarms()


def test_a_difference_from_the_empty_room_holds_someone_whose_breath_does_not_show():
    [(_, end_s)] = watch(room(320, visit(lambda _: 0.08 * path(1.1, 0)))).presence()
    assert 248 < end_s <= 278


def test_a_chair_moved_by_someone_who_leaves_does_not_hold():
    echo = visit(lambda time_s: chest(time_s, 14), leaves_behind=0.08 * path(0.6, 0))
    [(_, end_s)] = watch(room(320, echo)).presence()
    assert end_s <= 278


def test_drift_during_a_stay_does_not_hold_after_someone_slips_out_unseen():
    def echo(time_s):
        breathing = between(time_s, 128, 400) * (chest(time_s, 14) + 0.1 * path(1.4, 0))
        drift = np.interp(time_s, [128, 400], [0, 0.05])[:, None] * path(0.6, 0)
        return between(time_s, 120, 128) * walker(time_s) + breathing + drift

    [(_, end_s)] = watch(room(600, echo)).presence()
    assert 400 < end_s <= 435


def door_left_open(time_s):
    return between(time_s, 120, 128) * walker(time_s) + between(time_s, 128, 1e9) * 0.08 * path(
        1, 0
    )


def test_a_door_left_open_holds_for_minutes_and_not_for_ever():
    [(_, end_s)] = watch(room(500, door_left_open)).presence()
    assert 250 < end_s < 400


def test_the_empty_room_is_known_after_a_restart():
    first = new_detector()
    first.process(room(120))
    later = room(260, door_left_open).between(100, 260)
    fresh, restarted = new_detector(), new_detector()
    restarted.restore(first.save())
    assert fresh.process(later).presence[-1] == Presence.CLEAR
    assert restarted.process(later).presence[-1] == Presence.HELD


@pytest.mark.parametrize(("machine_per_min", "learnt_s"), [(8, 900), (24, 5400)])
def test_a_machine_is_learnt_and_then_hides_no_breath(machine_per_min, learnt_s):
    fan = partial(machine, per_min=machine_per_min)
    first = new_detector()
    verdicts = first.process(room(learnt_s + 300, fan))
    before = (verdicts.time_s > 60) & (verdicts.time_s < learnt_s)
    assert (verdicts.presence[before] == Presence.BREATHING).all()
    assert (verdicts.presence[verdicts.time_s > learnt_s + 100] == Presence.CLEAR).all()

    for echo, per_min in ((fan, 0), (lambda t: fan(t) + chest(t, 17), 17)):
        restarted = new_detector()
        restarted.restore(first.save())
        assert abs(restarted.process(room(150, echo)).breaths_per_min[-1] - per_min) <= 1


def test_a_change_that_keeps_coming_is_learnt():
    def echo(time_s):
        return 0.06 * path(1.3, 1.5 * np.interp(time_s % 23, [0, 1, 2.5], [0, 1, 0]))

    verdicts = new_detector().process(room(1500, echo))
    assert Presence.STIRRING in verdicts.presence[verdicts.time_s < 100]
    assert Presence.STIRRING not in verdicts.presence[verdicts.time_s > 1400]


def test_a_router_that_jumps_between_beams_is_nobody():
    assert not watch(room(200, lambda time_s: 0.3 * path(0.8, 2.4 * (time_s // 17)))).presence()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda capture: capture[capture.time_s % 2.5 < 0.8],
        lambda capture: replace(capture, csi=capture.csi * np.nan),
        lambda _: room(120, noise=0.09),
    ],
    ids=["bursts", "invalid", "noise"],
)
def test_a_poor_link_is_never_clear(spoil):
    assert (new_detector().process(spoil(room(120))).presence == Presence.UNKNOWN).all()


@pytest.mark.parametrize(("router", "seed"), [("antenna-switching", 1), ("beam-steering", 0)])
def test_a_sleeper_under_a_router_that_keeps_switching_is_never_clear(router, seed):
    night = simulate("night", seconds=120, rate_hz=20, disturbances=router, seed=seed)
    verdicts = new_detector().process(night.capture)
    assert Presence.CLEAR not in verdicts.presence


def switching(time_s, start_s=0, end_s=np.inf):
    antenna = np.random.default_rng(0).integers(2, size=(len(time_s), 1))
    return 0.3 * path(0.8, 2.4 * antenna * between(time_s, start_s, end_s))


def test_a_link_is_clear_again_once_it_has_stopped_switching():
    found = watch(room(240, lambda time_s: switching(time_s, 60, 120)))
    [_, (start_s, end_s)] = found.presence_gaps()
    assert 60 < start_s < 80
    assert 120 < end_s < 180


def test_a_machine_is_learnt_on_a_link_that_cannot_tell():
    found = watch(room(1200, lambda time_s: machine(time_s, 8, size=0.02) + switching(time_s)))
    [(start_s, end_s)] = found.presence()
    assert start_s < 100
    assert 900 < end_s < 1100


def test_a_sleeper_is_not_called_absent_before_their_breath_can_show():
    verdicts = new_detector().process(room(60, lambda time_s: chest(time_s, 14)))
    assert Presence.CLEAR not in verdicts.presence
    assert verdicts.presence[-1] == Presence.BREATHING


@pytest.mark.parametrize("start_s", [60, 61.5, 63.5])
def test_a_spell_of_noise_is_nobody(start_s):
    def echo(time_s):
        hiss = np.random.default_rng(2).normal(0, 0.5, (len(time_s), 104)).view(complex)
        return hiss * between(time_s, start_s, 80)

    found = watch(room(130, echo))
    assert not found.presence()
    assert found.presence_gaps()[1].start_s == pytest.approx(start_s, abs=2)


def test_what_was_found_before_a_silence_does_not_stand_after_it():
    capture = room(200, lambda time_s: chest(time_s, 14) * between(time_s, 0, 100))
    verdicts = new_detector().process(capture[(capture.time_s < 100) | (capture.time_s > 140)])
    after = verdicts[verdicts.time_s > 140]
    assert after.presence[0] == Presence.UNKNOWN
    assert after.presence[-1] == Presence.CLEAR
    assert not after.breaths_per_min.any()


def test_the_outputs_name_presence_and_the_rate():
    detector = new_detector()
    assert detector.outputs["presence"] is None
    detector.process(breathing_visitor().between(0, 220))
    assert detector.outputs["presence"].value is True
    assert detector.outputs["breaths_per_min"].value == 14


@settings(max_examples=15)
@given(st.lists(st.integers(0, 320 * RATE_HZ), max_size=30), st.integers(1, 320 * RATE_HZ))
def test_neither_block_size_nor_what_comes_later_changes_it(cuts, packets):
    capture, detector = breathing_visitor(), new_detector()
    whole, early = new_detector().process(capture), capture[:packets]
    parts = Verdicts.join(
        [detector.process(early[a:b]) for a, b in pairwise([0, *sorted(cuts), None])]
    )
    assert_array_equal(parts.presence, whole.presence[: len(parts.presence)])
    assert_array_equal(parts.breaths_per_min, whole.breaths_per_min[: len(parts.presence)])
