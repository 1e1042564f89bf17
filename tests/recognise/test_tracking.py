import math
from functools import cache

import numpy as np
import pytest

from stillroom.methods.contract import Answer
from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.recognise.timeline import Timeline
from stillroom.recognise.tracking.position import MAX_SPEED_M_S, CellEvidence, PositionTrack
from tests.recognise.test_positions import CELLS, ROOM, TONES
from tests.recognise.test_timeline import in_blocks, sightings, sofa_model, still_room

PLACES = {"bed": (0, 0), "desk": (6, 0), "door": (0, 6), "sofa": (6, 6)}
TILT = 1 + 0.2 * np.cos(TONES / 5)
UNTAUGHT = 1 - 0.2 * np.sin(TONES / 2)
"""Someone far from every fingerprint, and nearest to the empty room's."""


def stay(profile, seconds):
    return np.tile(profile, (round(10 * seconds), 1))


def walk(seconds):
    return ROOM + 0.3 * np.sin(np.arange(10 * seconds)[:, None] + TONES / 4)


@cache
def model(*, with_empty=False):
    examples = [
        Example(pairs=[still_room(stay(CELLS[name], 10), seed)], label=name, x_m=x_m, y_m=y_m)
        for seed, (name, (x_m, y_m)) in enumerate(PLACES.items())
    ]
    empty = Example(pairs=[still_room(stay(ROOM, 10), 7)], label="empty")
    return train("location", examples + [empty] * with_empty)


def places(timeline, *parts):
    """What the timeline says after each half second."""
    said = []
    for block in in_blocks([still_room(np.vstack(parts), 9)], 0.5):
        timeline.process(block)
        if position := timeline.outputs["position"]:
            said.append((position.x_m, position.y_m))
    return np.array(said)


def test_a_glitch_in_a_still_room_does_not_throw_the_position_across_it():
    parts = stay(CELLS["bed"], 5), stay(CELLS["desk"], 1), stay(CELLS["bed"], 8)
    assert places(Timeline(model(), track=False), *parts)[:, 0].max() > 5
    tracked = places(Timeline(model()), *parts)
    assert tracked[:, 0].max() < 4
    assert math.dist(tracked[-1], PLACES["bed"]) < 0.3


def test_the_position_keeps_up_with_a_walk():
    tracked = places(Timeline(model()), stay(CELLS["bed"], 5), walk(4), stay(CELLS["desk"], 3))
    assert math.dist(tracked[-1], PLACES["desk"]) < 0.5


def test_the_track_averages_at_rest_and_never_outruns_a_person():
    track, estimates = PositionTrack(), np.random.default_rng(0).normal(0, 0.5, (200, 2))
    tracked = []
    for estimate in estimates:
        track.elapse(0.5, 0.25)
        tracked.append(track.update(tuple(estimate)))
    assert np.std(tracked) < 0.5 * estimates.std()
    track.elapse(0.5, MAX_SPEED_M_S)
    assert math.dist(track.update((50, 0)), tracked[-1]) == pytest.approx(0.5 * MAX_SPEED_M_S)


@pytest.mark.parametrize(
    ("bed", "travel_m", "label"), [(0.2, 0.1, "bed"), (0.2, 1, "desk"), (0.001, 0.1, "desk")]
)
def test_a_cell_is_kept_until_someone_moves_or_it_is_ruled_out(bed, travel_m, label):
    def answer(bed):
        likeliest, shares = "bed" if bed > 0.5 else "desk", {"bed": bed, "desk": 1 - bed}
        x_m, y_m = PLACES[likeliest]
        return Answer(
            label=likeliest, confidence=shares[likeliest], probabilities=shares, x_m=x_m, y_m=y_m
        )

    evidence = CellEvidence(PLACES)
    for _ in range(10):
        assert evidence.update(answer(0.8), 0.1).confidence == pytest.approx(0.8, abs=1e-3)
    said = evidence.update(answer(bed), travel_m)
    assert (said.label, (said.x_m, said.y_m)) == (label, PLACES[label])


def test_a_sure_past_gives_way_to_a_doubtful_present():
    def answer(bed, unknown=False):
        label, shares = "bed" if bed > 0.5 else "desk", {"bed": bed, "desk": 1 - bed}
        return Answer(label=label, confidence=shares[label], probabilities=shares, unknown=unknown)

    for present in ([answer(0.2)] * 8, [answer(0.2, unknown=True)]):
        evidence = CellEvidence(PLACES)
        said = [evidence.update(one, 0.125) for one in [answer(1.0)] * 20 + present]
        assert said[-1].label == "desk"


@pytest.mark.parametrize("sign", ["they walked in", "presence"])
def test_someone_who_stands_in_an_untaught_spot_is_not_taken_for_drift(sign):
    standing = stay(ROOM * UNTAUGHT, 80)
    unaware = Timeline(sofa_model())
    assert sightings(unaware, [still_room(standing, 9)])[-1].label == "empty"

    timeline = Timeline(sofa_model())
    timeline.drift.is_occupied = sign == "presence"
    arrival = [] if sign == "presence" else [stay(ROOM, 5), walk(3)]
    seen = sightings(timeline, [still_room(np.vstack([*arrival, standing]), 9)])
    assert seen[-1].label == "unknown"
    assert timeline.drift.amount < 0.01


def test_the_empty_room_is_found_again_when_someone_who_was_taken_for_it_leaves():
    timeline = Timeline(sofa_model())
    capture = still_room(np.vstack([stay(ROOM * UNTAUGHT, 80), walk(3), stay(ROOM, 20)]), 9)
    timeline.process(capture.between(0, 80))
    assert timeline.drift.amount > 0.1
    timeline.process(capture.between(80, math.inf))
    assert timeline.drift.amount < 0.01


def test_someone_who_happens_to_undo_part_of_the_drift_is_not_followed():
    timeline, drifted = Timeline(sofa_model()), ROOM * (2 * TILT - 1)
    timeline.restore({"empty_room": drifted[None] / drifted.mean()})
    before, standing = timeline.drift.amount, ROOM * TILT * UNTAUGHT
    timeline.process(still_room(np.vstack([walk(3), stay(standing, 80)]), 9))
    assert timeline.drift.amount == before


def test_a_small_drift_is_followed_after_motion_too():
    timeline, drifted = Timeline(sofa_model()), ROOM * (1 + 0.2 * (TILT - 1))
    timeline.process(still_room(np.vstack([stay(ROOM, 5), walk(3), stay(drifted, 20)]), 9))
    assert timeline.drift.amount > 0.02


def test_a_false_drift_is_not_applied():
    timeline = Timeline(model(with_empty=True))
    timeline.restore({"empty_room": timeline.drift.present * TILT})
    capture = still_room(np.vstack([stay(CELLS["bed"], 6), stay(CELLS["sofa"], 6)]), 9)
    plain = sightings(Timeline(model(with_empty=True), follow_drift=False), [capture])
    assert sightings(timeline, [capture]) == plain
    assert plain[-1].label == "sofa"


def test_a_change_that_the_cells_share_is_learnt_without_labels_and_survives_a_restart():
    first = Timeline(model())
    tour = np.vstack([stay(CELLS[name], 6) for name in ("bed", "desk", "door", "sofa")])
    first.process(still_room(tour * TILT, 9))
    second = Timeline(model())
    second.restore(first.save())
    capture = still_room(stay(CELLS["bed"], 6) * TILT, 10)
    assert [seen.label for seen in sightings(second, [capture])] == ["bed"]
    assert [seen.label for seen in sightings(Timeline(model()), [capture])] == ["unknown"]


def test_a_long_stay_in_a_spot_that_was_never_taught_is_not_taken_for_drift():
    capture = still_room(stay(CELLS["bed"] * TILT, 60), 9)
    assert [seen.label for seen in sightings(Timeline(model()), [capture])] == ["unknown"]
