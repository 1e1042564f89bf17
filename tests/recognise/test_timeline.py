from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from stillroom.capture import Capture, Stream
from stillroom.errors import ModelError
from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.recognise.timeline import Timeline
from tests.recognise.scenes import action_model, examples_of, record, record_cells

TONES = np.arange(24)
EMPTY = 1 + 0.3 * np.sin(TONES / 3)
SOFA = EMPTY + 0.1 * np.sin(TONES / 2)


def sightings(timeline, blocks):
    return [seen for block in blocks for seen in timeline.process(block)] + timeline.finish()


def in_blocks(captures, block_s):
    edges_s = np.arange(0, captures[0].time_s[-1] + 2 * block_s, block_s)
    return [capture.between(*edges) for edges in pairwise(edges_s) for capture in captures]


def still_room(profiles, seed):
    """Ten packets a second."""
    csi = profiles[:, None] + np.random.default_rng(seed).normal(0, 0.02, (len(profiles), 1, 24))
    return Capture(csi=csi.astype("f4"), time_s=np.arange(len(csi)) / 10, subcarriers=TONES)


@cache
def sofa_model():
    examples = [
        Example(pairs=[still_room(np.tile(profile, (300, 1)), 0)], label=label)
        for label, profile in (("empty", EMPTY), ("sofa", SOFA))
    ]
    return train("location", examples)


def test_actions_are_found_at_their_times():
    recording = record(2)
    seen = sightings(Timeline(action_model()), recording.captures)
    for truth in (truth for truth in recording.truths if truth.label in ("jump", "squat")):
        (own,) = [s for s in seen if s.label == truth.label and abs(s.start_s - truth.start_s) < 4]
        assert truth.start_s < own.end_s < truth.end_s + 4
    assert all(first.end_s <= second.start_s for first, second in pairwise(seen))


@pytest.mark.parametrize("block_s", [0.04, 0.77, 13])
def test_blocks_change_nothing(block_s):
    captures = record(2, trials=1).captures
    whole = sightings(Timeline(action_model()), captures)
    assert whole
    assert sightings(Timeline(action_model()), in_blocks(captures, block_s)) == whole


def test_several_pairs_may_arrive_in_any_order_and_the_track_does_not_jump():
    model = train("location", examples_of(record_cells(1, 4, access_points=3)))
    captures = record_cells(2, access_points=3).captures
    timeline, track = Timeline(model), []
    seen = []
    for block in in_blocks(captures[::-1], 0.25):
        seen += timeline.process(block)
        if (now := timeline.current) and now.x_m is not None:
            track.append((now.end_s, now.x_m, now.y_m))
    assert seen + timeline.finish() == sightings(Timeline(model), captures)
    steps = np.diff(track, axis=0)
    assert (np.hypot(steps[:, 1], steps[:, 2]) <= 2.5 * steps[:, 0] + 1e-9).all()
    assert np.ptp(track, axis=0)[1:].max() > 1


def test_nobody_appears_in_an_empty_room_for_a_single_tick():
    examples = [
        Example(pairs=[still_room(np.tile(profile, (100, 1)), 0)], label=label)
        for label, profile in (("empty", EMPTY), ("sitting", SOFA))
    ]
    model = train("activity", examples, settings={"window_packets": 5})
    for packets, labels in ((5, 1), (20, 3)):
        profiles = np.tile(EMPTY, (100, 1))
        profiles[50 : 50 + packets] = SOFA
        assert len(sightings(Timeline(model), [still_room(profiles, 1)])) == labels


def test_a_silence_ends_what_was_seen_and_costs_no_time():
    capture = still_room(np.tile(SOFA, (200, 1)), 1)
    capture.time_s[100:] += 1e8
    first, second = sightings(Timeline(sofa_model()), [capture])
    assert first.label == second.label == "sofa"
    assert first.end_s <= 12
    assert second.start_s >= 1e8 + 10


def test_another_sender_is_ignored_and_a_wrong_shape_is_an_error():
    capture = still_room(np.tile(SOFA, (400, 1)), 1)
    stranger = replace(still_room(np.tile(EMPTY, (400, 1)), 2), stream=Stream(sender="other"))
    (seen,) = sightings(Timeline(sofa_model()), in_blocks([stranger, capture], 0.2))
    assert seen.label == "sofa"
    wide = replace(capture, csi=np.tile(capture.csi, (1, 2, 1)))
    timeline = Timeline(sofa_model())
    with pytest.raises(ModelError, match="the capture is 2 x 24"):
        list(map(timeline.process, in_blocks([wide], 0.2)))


@pytest.mark.parametrize(("tilt", "is_stale"), [(0.1, False), (0.25, True)])
def test_following_the_empty_room_keeps_the_other_fingerprints_valid(tilt, is_stale):
    drift = 1 + tilt * np.minimum(np.arange(2100) / 2000, 1)[:, None] * np.cos(TONES / 1.7)
    capture = still_room(np.vstack([np.tile(EMPTY, (2000, 1)), np.tile(SOFA, (100, 1))]) * drift, 1)
    following = Timeline(sofa_model())
    assert [seen.label for seen in sightings(following, [capture])] == ["empty", "sofa"]
    assert following.stale == is_stale
    fixed = Timeline(sofa_model(), follow_drift=False)
    assert sightings(fixed, [capture])[-1].label != "sofa"
    assert fixed.stale or not is_stale


def test_a_motionless_person_is_never_absorbed_into_the_empty_room():
    timeline = Timeline(sofa_model())
    (seen,) = sightings(timeline, [still_room(np.tile(SOFA, (1500, 1)), 1)])
    assert (seen.label, timeline.drift.amount) == ("sofa", 0)


def test_someone_moving_about_is_unknown_and_does_not_make_the_fingerprints_stale():
    ripples = 0.4 * np.sin(np.arange(600)[:, None] + TONES / 4)
    timeline = Timeline(sofa_model())
    (seen,) = sightings(timeline, [still_room(EMPTY[::-1] + 0.3 * np.cos(TONES) + ripples, 1)])
    assert (seen.label, timeline.stale) == ("unknown", False)


def test_the_drift_that_was_followed_survives_a_restart():
    empty = record(2, actions=("empty",), trials=6).capture
    tilted = replace(empty, csi=empty.csi * np.linspace(0.99, 1.01, empty.csi.shape[2]))
    first, second = Timeline(action_model()), Timeline(action_model())
    first.process(tilted)
    assert first.outputs["activity"].value == "empty"
    second.restore(first.save())
    assert first.drift.amount > 0.005
    assert second.drift.amount == pytest.approx(first.drift.amount)
