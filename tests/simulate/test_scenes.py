"""Scenes: repeatable, cut into blocks at will, and labelled with what really happens."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.capture import concatenate
from stillroom.errors import SettingError
from stillroom.simulate import (
    SimulatedHome,
    Simulation,
    campus_room,
    find_scene,
    grid_scene,
    simulate,
)
from stillroom.simulate.flat_scenes import BED, TABLE_2
from stillroom.simulate.grid_scenes import CELLS, GRID_ACTIONS, PLACEMENTS, ROOMS, cell_place
from stillroom.simulate.room import Position
from tests.memory import peak_bytes


def activity(capture):
    """The typical change of the amplitudes in a tenth of a second, relative to their size."""
    amplitude = capture.amplitude[:: round(capture.rate_hz / 10)]
    return np.abs(np.diff(amplitude, axis=0)).mean() / amplitude.mean()


def test_the_seed_decides_everything():
    first, again, other = (simulate("walk", seconds=5, seed=seed).capture for seed in (1, 1, 2))
    assert np.array_equal(first.csi, again.csi)
    assert not np.array_equal(first.csi[:100], other.csi[:100])


@given(st.lists(st.floats(0.001, 12), max_size=8), st.sampled_from(["esp32", "intel"]))
def test_block_size_never_changes_the_packets(steps_s, radio):
    options = {"radio": radio, "rate_hz": 10, "seconds": 100, "faults": "all,no-quantisation"}
    whole = simulate("night-break-in", **options)
    cut = Simulation(find_scene("night-break-in"), **options)
    blocks = [block for step_s in steps_s for block in cut.advance(step_s)] + list(cut.blocks())
    joined = concatenate([block for block in blocks if block.stream == whole.capture.stream])
    assert np.array_equal(joined.time_s, whole.capture.time_s)
    np.testing.assert_allclose(joined.csi, whole.capture.csi, atol=0.01)
    assert cut.truths == whole.truths


def test_memory_does_not_grow_with_length():
    def play(seconds):
        for _ in Simulation(find_scene("walk"), rate_hz=2, seconds=seconds).blocks():
            pass

    assert peak_bytes(lambda: play(3000)) < 1.2 * peak_bytes(lambda: play(300))


@pytest.mark.parametrize("seconds", [20, 60, 200])
def test_a_break_in_moves_exactly_where_it_is_labelled(seconds):
    recording = simulate("break-in", faults="none", seconds=seconds)
    before, during, after = recording.truths
    assert (before.start_s, before.end_s, during.end_s) == (0, during.start_s, after.start_s)
    for truth in recording.truths:
        level = activity(recording.capture.between(truth.start_s + 0.01, truth.end_s))
        assert level > 0.01 if truth.label == "motion" else level < 1e-6


def test_table_2_has_the_papers_cases_in_its_order():
    recordings = [simulate(scene, faults="none", seconds=20) for scene in TABLE_2]
    labels = [truth.label for recording in recordings for truth in recording.truths]
    assert labels == ["empty", *["motion"] * 4, "resting", "resting"] * 2
    assert recordings[0].capture.csi.shape == (1000, 6, 30)
    nobody, slow, fast, two_slow, two_fast, turning, breathing = (
        activity(recording.capture) for recording in recordings[7:]
    )
    assert nobody < breathing < turning < slow < min(fast, two_slow) < two_fast


def test_every_action_moves_more_than_standing_still():
    scene = grid_scene(campus_room(), actions=["empty", *GRID_ACTIONS], cells=[8], subjects=2)
    recording = simulate(scene, faults="none")
    assert [truth.label for truth in recording.truths] == ["empty", *GRID_ACTIONS] * 2
    levels = [activity(recording.capture.between(*truth[1:3])) for truth in recording.truths]
    for empty, static, *moving in np.reshape(levels, (2, -1)):
        assert empty < 1e-6 < static < min(moving) / 2


@pytest.mark.parametrize("name", ROOMS)
@pytest.mark.parametrize("placement", PLACEMENTS)
def test_people_stand_in_their_cell_during_each_clip(name, placement):
    room = campus_room(name, placement, access_points=4)
    assert len({cell_place(room, cell) for cell in CELLS}) == 20
    for x_m, y_m in (*room.senders, room.receiver):
        assert 0 < x_m < room.width_m
        assert 0 < y_m < room.depth_m
    scene = grid_scene(room, actions=["fall", "static"], cells=[20, 1], trials=2, label="cell")
    simulation = Simulation(scene, rate_hz=2)
    [person] = simulation.contents.scripts
    for _ in range(8):
        simulation.advance(8)
        truth = simulation.truths[-1]
        assert np.hypot(*np.subtract(person.place_at(truth.start_s + 0.2), truth.place)) < 0.2


def test_each_access_point_is_a_stream_with_its_own_channel():
    room = campus_room("hall", access_points=3)
    captures = simulate(grid_scene(room), seconds=2, faults="none").captures
    assert len({capture.stream.sender for capture in captures}) == 3
    assert len({complex(capture.csi[0, 0, 0]) for capture in captures}) == 3


def test_a_longer_link_is_weaker():
    def rssi_dbm(distance_m):
        scene = grid_scene(campus_room("hall", distance_m=distance_m), actions=["empty"])
        return simulate(scene, seconds=1).capture.rssi_dbm.mean()

    assert rssi_dbm(1.5) > rssi_dbm(9) + 6


def test_the_home_follows_its_orders():
    home = SimulatedHome(faults="none")

    def settled():
        home.advance(20)
        return activity(concatenate(home.advance(3)))

    assert settled() < 1e-6
    home.put_someone_to_bed()
    assert 1e-6 < settled() < 0.002
    assert home.occupants() == {"sleeper": BED}
    home.send_in_intruder()
    assert settled() > 0.01
    home.empty()
    assert settled() < 1e-6
    assert home.occupants() == {}


def test_an_intruder_pauses_at_every_stop():
    stops = [Position(1.0, 1.0), Position(4.0, 1.0), Position(3.0, 4.0)]
    home = SimulatedHome(rate_hz=2, stops=stops)
    home.send_in_intruder()
    seconds_at = np.zeros(len(stops))
    for _ in range(120):
        home.advance(1)
        seconds_at += np.hypot(*np.subtract(stops, home.occupants()["intruder"]).T) < 0.15
    assert seconds_at.min() >= 10


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 15)), max_size=8))
def test_no_order_of_orders_breaks_the_home_or_leaves_anyone_behind(orders):
    home = SimulatedHome(rate_hz=5)
    for order, seconds in orders:
        (home.send_in_intruder, home.put_someone_to_bed, home.empty)[order]()
        assert all(np.isfinite(block.csi).all() for block in home.advance(seconds))
    home.empty()
    home.advance(15)
    assert home.occupants() == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_hz": 1}, "from 2 to 1000"),
        ({"rate_hz": float("nan")}, "from 2 to 1000"),
        ({"seconds": 0}, "lasts from 1"),
        ({"seconds": float("inf")}, "lasts from 1"),
        ({"seed": -1}, "negative"),
        ({"radio": "crystal"}, "unknown radio"),
    ],
)
def test_wrong_settings_are_named(options, message):
    with pytest.raises(SettingError, match=message):
        simulate("empty", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": range(20)}, "from 1 to 20, not 0"),
        ({"label": "place"}, "'action' or 'cell'"),
        ({"trials": 0}, "at least one"),
    ],
)
def test_a_grid_scene_that_cannot_be_played_is_refused(options, message):
    with pytest.raises(SettingError, match=message):
        grid_scene(campus_room(), **options)
