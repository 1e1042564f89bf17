"""The default detector: what is a person, what is not, and what never changes its output."""

from dataclasses import fields, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stillroom.capture import Capture, concatenate
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import State, Verdicts
from stillroom.detect.watch import watch
from stillroom.errors import CaptureError
from stillroom.simulate import simulate


@cache
def recording(scene, seconds=30, **options):
    return simulate(scene, seconds=seconds, **options).capture


def alarms_s(capture, **options):
    events = watch(capture, **options).events()
    return [event.confirmed_s for event in events if event.confirmed_s is not None]


def shaped(capture, gains):
    return replace(capture, csi=(capture.amplitude * gains).astype(np.float32))


def ripples(capture, *cycles):
    return np.cos(np.outer(cycles, np.linspace(0, np.pi, capture.csi.shape[2])))


def with_echo(capture, depth, phase):
    across = np.linspace(0, 7, capture.csi.shape[2])
    return shaped(capture, abs(1 + depth * np.exp(1j * (across + phase[:, None, None]))))


def with_noise(capture, level):
    noise = np.random.default_rng(0).normal(size=(*capture.csi.shape, 2)) @ [1, 1j]
    return replace(
        capture, csi=(capture.csi + level * capture.amplitude.mean() * noise).astype("c8")
    )


def jolt(capture):
    return with_echo(capture, 0.2, 10 * np.clip((capture.time_s - 12) / 0.6, 0, 1))


def fan(capture):
    return with_echo(capture, 0.1, 2 * np.sin(2 * np.pi * 8.3 * capture.time_s))


def swing(capture):
    return with_echo(capture, 0.1, 2 * np.sin(2 * np.pi * 0.9 * capture.time_s))


def antennas(capture):
    return with_echo(capture, 0.3, np.random.default_rng(0).choice([0, 2, 4], len(capture)))


def beams(capture):
    return with_echo(capture, 0.3, 2.4 * (capture.time_s // 1.3))


def interference(capture):
    hit = np.random.default_rng(0).random((len(capture), 1, 1)) < 0.3
    return with_noise(capture, 0.3 * hit * (np.arange(capture.csi.shape[2]) < 15))


def bursts(capture):
    return capture[capture.time_s % 2 < 0.5]


def flutter(capture):
    weights = np.random.default_rng(0).normal(0, 0.03, (len(capture), 1, 3))
    return shaped(capture, 1 + weights @ ripples(capture, 1, 2, 3))


KINDS = {
    jolt: "jolt",
    fan: "ripple",
    swing: "ripple",
    antennas: "switching",
    beams: "switching",
    interference: "interference",
    bursts: "bursts",
}


@pytest.mark.parametrize("radio", ["esp32", "intel", "nexmon", "atheros"])
@pytest.mark.parametrize("rate_hz", [2, 10, 100, 1000])
def test_a_walk_is_confirmed_from_a_cold_start_and_an_empty_room_is_quiet(radio, rate_hz):
    options = {"radio": radio, "rate_hz": rate_hz, "seconds": {2: 15, 10: 6}.get(rate_hz, 4)}
    assert alarms_s(recording("walk", **options))
    empty = watch(recording("empty", **options))
    assert (empty.events(), empty.gaps()) == ([], [])


def test_motion_comes_first_and_the_score_passes_each_threshold():
    detector = new_detector()
    verdicts = detector.process(recording("break-in"))
    moving, confirmed = (np.argmax(verdicts.state >= s) for s in (State.MOTION, State.CONFIRMED))
    assert 10 < verdicts.time_s[moving] < 11.5 < verdicts.time_s[confirmed] < 14
    assert verdicts.score[moving - 1] <= detector.threshold <= verdicts.score[moving]
    assert (
        verdicts.score[confirmed - 1] <= detector.confirming_threshold < verdicts.score[confirmed]
    )


@pytest.mark.parametrize("disturb", [*KINDS, flutter])
@pytest.mark.parametrize("rate_hz", [20, 100])
def test_a_disturbance_is_no_person_and_hides_none(disturb, rate_hz):
    assert not alarms_s(disturb(recording("empty", rate_hz=rate_hz)))
    assert alarms_s(disturb(recording("walk", seconds=15, rate_hz=rate_hz)))


@pytest.mark.parametrize(("disturb", "kind"), KINDS.items())
def test_it_says_what_it_saw(disturb, kind):
    sightings = watch(disturb(recording("empty"))).sightings()
    assert max(sightings, key=lambda one: one.end_s - one.start_s).kind == kind


def test_it_names_a_fans_frequency_and_nothing_in_an_empty_room():
    assert watch(fan(recording("empty"))).sightings()[-1].seen == "a steady 8.3 Hz ripple: a fan?"
    assert watch(recording("empty")).sightings() == []


def test_a_dead_tone_does_not_hide_a_fans_frequency():
    capture = shaped(fan(recording("empty")), np.where(np.arange(52) == 3, np.nan, 1))
    assert watch(capture).sightings()[-1].seen == "a steady 8.3 Hz ripple: a fan?"


def test_other_transmitters_in_the_stream_neither_alarm_nor_hide_a_walk():
    def mixed(scene):
        own, *others = (recording(s, room_seed=n) for n, s in enumerate([scene, "empty", "empty"]))
        count = min(map(len, [own, *others]))
        sender = np.random.default_rng(0).choice(3, count, p=[0.5, 0.25, 0.25])
        csi = np.stack([one.csi[:count] for one in (own, *others)])[sender, np.arange(count)]
        return replace(own[:count], csi=csi)

    assert not alarms_s(mixed("empty"))
    assert alarms_s(mixed("walk"))


@pytest.mark.parametrize("radio", ["esp32", "intel"])
def test_receiver_faults_are_not_motion(radio):
    found = watch(simulate("empty", radio=radio, seconds=120, faults="all").captures)
    assert not found.events()
    assert found.gaps()


@given(st.lists(st.integers(0, 1500), max_size=40), st.sampled_from(["away", "home"]))
def test_block_size_never_changes_the_verdicts(cuts, mode):
    capture = fan(recording("break-in", radio="intel", rate_hz=50, faults="all"))
    whole, detector = new_detector(mode=mode).process(capture), new_detector(mode=mode)
    parts = [detector.process(capture[a:b]) for a, b in pairwise([0, *sorted(cuts), None])]
    for field in fields(Verdicts):
        assert_array_equal(getattr(Verdicts.join(parts), field.name), getattr(whole, field.name))


@given(st.integers(1, 2900))
def test_cutting_short_never_changes_earlier_verdicts(packets):
    capture = recording("break-in")
    whole, early = new_detector().process(capture), new_detector().process(capture[:packets])
    assert_array_equal(early.score, whole.score[whole.time_s <= capture.time_s[:packets][-1]])


def test_a_random_gain_per_packet_changes_no_alarm():
    capture = recording("break-in")
    gains = 10 ** (np.random.default_rng(0).uniform(-6, 6, (len(capture), 1, 1)) / 20)
    assert alarms_s(capture)
    assert alarms_s(shaped(capture, gains)) == pytest.approx(alarms_s(capture))


def test_a_walker_who_never_stops_is_still_confirmed_minutes_later():
    verdicts = new_detector().process(recording("walk", seconds=300, rate_hz=20))
    assert (verdicts.state[verdicts.time_s > 240] == State.CONFIRMED).mean() > 0.95


def test_home_mode_lets_a_sleeper_turn_over():
    night = recording("night", seconds=3600, rate_hz=25, seed=1)
    assert watch(night).events()
    assert not alarms_s(night, mode="home")


def spoilt_from_10_s(capture, spoil):
    late = capture.between(10, np.inf)
    return concatenate([capture.between(0, 10), spoil(late)])


BLINDING = {
    "noise": lambda late: with_noise(late, 0.5),
    "frozen": lambda late: replace(late, csi=late.csi[np.zeros(len(late), int)]),
    "old_frames": lambda late: replace(late, csi=late.csi[np.arange(len(late)) % 40]),
    "invalid_values": lambda late: replace(late, csi=late.csi * np.nan),
    "too_few_packets": lambda late: late[::180],
}


@pytest.mark.parametrize(("fault", "spoil"), BLINDING.items())
def test_a_link_that_could_not_see_a_walker_has_a_gap_with_a_cause(fault, spoil):
    found = watch(spoilt_from_10_s(recording("empty", seconds=40), spoil))
    (gap,) = found.gaps()
    assert gap.cause == fault.replace("frozen", "old_frames")
    assert 9.9 < gap.start_s < 15
    assert gap.end_s > 37
    assert not found.events()


@pytest.mark.parametrize(("rate_hz", "is_blind"), [(1, True), (1.4, True), (2, False)])
def test_a_link_under_the_least_rate_is_never_quiet(rate_hz, is_blind):
    empty = recording("empty", seconds=40)[:80]
    found = watch(replace(empty, time_s=np.arange(80) / rate_hz))
    blind_s = sum(gap.end_s - gap.start_s for gap in found.gaps() if gap.cause == "too_few_packets")
    assert blind_s > 0.8 * found.duration_s if is_blind else not found.gaps()


@pytest.mark.parametrize("spoilt", [np.nan, np.inf])
@pytest.mark.parametrize("tones", [[0], [20, 21, -1]])
def test_a_few_tones_that_are_no_numbers_blind_nothing(tones, spoilt):
    def spoil(capture):
        csi = capture.csi.copy()
        csi[..., tones] = spoilt
        return replace(capture, csi=csi)

    empty = watch(spoil(recording("empty")))
    assert (empty.events(), empty.gaps()) == ([], [])
    assert alarms_s(spoil(recording("walk", seconds=6)))


@pytest.mark.parametrize("level", [0.03, 0.1, 0.3, 1])
def test_at_no_level_of_noise_is_a_walk_called_quiet(level):
    verdicts = new_detector().process(with_noise(recording("walk", rate_hz=20), level))
    assert (verdicts.state[verdicts.time_s > 3] == State.QUIET).mean() < 0.1


@pytest.mark.parametrize("mode", ["away", "home"])
def test_evidence_carries_across_dropouts(mode):
    walk = recording("walk")
    assert not alarms_s(walk.between(0, 1.5), mode=mode)
    assert alarms_s(walk[walk.time_s % 4.7 < 1.5], mode=mode)


def test_a_jump_across_a_gap_is_not_motion():
    before, after = recording("empty"), recording("empty", room_seed=5)
    found = watch(concatenate([before, replace(after, time_s=after.time_s + 40)]))
    assert not found.events()
    assert [gap[:2] for gap in found.gaps()] == [pytest.approx((30, 40), abs=0.3)]


def test_too_few_tones_are_refused():
    capture = Capture(csi=np.ones((9, 1, 3), "f4"), time_s=np.arange(9.0), subcarriers=np.arange(3))
    with pytest.raises(CaptureError, match="at least 6 subcarriers"):
        watch(capture)


@pytest.mark.parametrize("tones", [6, 30, 52, 114, 242, 500])
@pytest.mark.parametrize("rate_hz", [2, 10, 100])
@pytest.mark.parametrize("signal", [4, 20])
def test_plain_noise_is_never_a_person(tones, rate_hz, signal):
    noise = np.random.default_rng(0).normal(size=(3000, 1, tones, 2)) @ [1, 1j]
    capture = Capture(
        csi=(signal + np.sin(np.arange(tones) / tones * 5) + noise).astype(np.complex64),
        time_s=np.arange(len(noise)) / rate_hz,
        subcarriers=np.arange(tones),
    )
    assert not alarms_s(capture)


@pytest.mark.parametrize("mode", ["away", "home"])
@pytest.mark.parametrize("rate_hz", [10, 100])
def test_no_motion_is_begun_or_confirmed_while_it_promised_calm(mode, rate_hz):
    capture = recording("break-in", 60, rate_hz=rate_hz)
    detector, state, rises, calm_s = new_detector(mode=mode), State.NO_DATA, 0, []
    for packet in range(len(capture)):
        promised_s = detector.calm_until_s
        if len((verdicts := detector.process(capture[packet])).state):
            if verdicts.state[0] > state >= State.QUIET:
                assert verdicts.time_s[0] >= promised_s
                rises += 1
            state = verdicts.state[0]
            calm_s.append(detector.calm_until_s - verdicts.time_s[0])
    assert rises >= 2
    assert np.median(calm_s) > 0.15


def test_where_an_even_clock_started_does_not_move_the_verdicts():
    capture = recording("walk", rate_hz=100)
    even_s = np.arange(len(capture)) / 100
    first, second = (new_detector().process(replace(capture, time_s=even_s + s)) for s in (0, 3.31))
    np.testing.assert_allclose(first.time_s + 3.31, second.time_s)
