"""Each disturbance against its physics, and all of them against the simulator's promises."""

import json
import math

import numpy as np
import pytest

from stillroom import read
from stillroom.capture import concatenate
from stillroom.labels import read_labels
from stillroom.simulate import DISTURBANCES, Scene, Simulation, find_scene, simulate
from stillroom.simulate.channel import LIGHT_M_S, Channel
from stillroom.simulate.disturbances import Disturbances
from stillroom.simulate.flat_scenes import FLAT
from stillroom.simulate.pets_and_robots import RobotVacuum
from stillroom.simulate.room import Position, Room

WAVELENGTH_M = LIGHT_M_S / 2437e6


def alone(name, **options):
    return simulate("empty", disturbances=name, **{"faults": "none", "rate_hz": 50, **options})


def set_up(name, seed=0, seconds=60):
    return Disturbances([name], FLAT, seconds, (seed,))


def channel():
    tones = {"carrier_hz": 2437e6, "offsets_hz": np.linspace(-8e6, 8e6, 9)}
    return Channel(FLAT, FLAT.senders[0], antennas=(2, 1), drift=False, seed=0, **tones)


def spectrum(csi, rate_hz):
    """Frequencies, and the power of the change at each."""
    change = (csi - csi.mean(axis=0)).reshape(len(csi), -1) * np.hanning(len(csi))[:, None]
    power = (np.abs(np.fft.fft(change, axis=0)) ** 2).sum(axis=1)
    return np.fft.fftfreq(len(csi), 1 / rate_hz), power


def steps(capture):
    """The change from each packet to the next, as a share of the signal."""
    return np.abs(np.diff(capture.csi, axis=0)).mean(axis=(1, 2)) / capture.amplitude.mean()


def shapes(capture):
    """The number of the distinct response that each packet has."""
    values = capture.amplitude[:, 0].sum(axis=1)
    ordered = np.sort(values)
    return np.searchsorted(ordered[1:][np.diff(ordered) > 1e-5 * ordered[-1]], values, "right")


@pytest.mark.parametrize("name", DISTURBANCES)
def test_it_ignores_block_size_and_leaves_the_people_alone(name):
    options = {"radio": "intel", "rate_hz": 10, "seconds": 70, "faults": "all,no-quantisation"}
    whole = simulate("break-in", disturbances=name, **options)
    cut = Simulation(find_scene("break-in"), disturbances=name, **options)
    blocks = [block for step_s in (0.01, 0.3, 7.7, 9.05, 4, 13) for block in cut.advance(step_s)]
    blocks += cut.blocks()
    for capture in whole.captures:
        joined = concatenate([block for block in blocks if block.stream == capture.stream])
        assert np.array_equal(joined.time_s, capture.time_s)
        assert np.diff(capture.time_s).min() >= 0
        np.testing.assert_allclose(joined.csi, capture.csi, atol=0.02)
    without = simulate("break-in", **options)
    assert whole.truths == without.truths
    assert {span.label for span in whole.disturbed} == {name}
    assert not np.array_equal(whole.capture.csi, without.capture.csi)


@pytest.mark.parametrize("name", ["fan", "oscillating-fan", "ceiling-fan", "slamming-door"])
def test_a_fixture_echoes_as_a_body_with_its_parts_would(name):
    [fixture] = set_up(name).fixtures
    time_s = fixture.moving_s[0] + np.linspace(0, 5 if "fan" in name else 0.4, 200)

    class Twin(RobotVacuum):
        def parts(self, time_s):
            joints = (joint[:, None] for joint in fixture.joints(time_s))
            return fixture.parts(*joints).astype(np.float32)

    twin = Twin(np.random.default_rng(0))
    twin.appear(Position(0, 0), presence=1)
    twin.cross_sections_m2, twin.shade = fixture.cross_sections_m2, 0
    exact, looked_up = (
        channel().response(time_s, [twin], []),
        channel().response(time_s, [], [fixture]),
    )
    assert np.abs(looked_up - exact).mean() < 0.03 * exact.std(axis=0).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["fan", "ceiling-fan"])
def test_a_fan_ripples_at_multiples_of_its_blade_rate(name, seed):
    [fan] = set_up(name, seed).fixtures
    rate_hz = 64 * fan.blade_rate_hz
    hz, power = spectrum(channel().response(50 + np.arange(2048) / rate_hz, [], [fan]), rate_hz)
    harmonic = np.rint(hz / fan.blade_rate_hz)
    on_a_line = (harmonic != 0) & (np.abs(hz / fan.blade_rate_hz - harmonic) < 0.1)
    assert power[on_a_line].sum() > 0.98 * power.sum() > 0


def test_an_oscillating_fan_comes_back_once_a_sweep():
    [fan] = set_up("oscillating-fan").fixtures

    def blurred(sweeps):
        time_s = 50 + sweeps * fan.sweep_period_s + np.arange(64) / 64 / fan.blade_rate_hz
        return channel().response(time_s, [], [fan]).mean(axis=0)

    away = max(np.abs(blurred(sweeps) - blurred(0)).mean() for sweeps in (0.25, 0.5))
    assert np.abs(blurred(1) - blurred(0)).mean() < 0.2 * away


def test_a_curtain_swings_within_its_reach_in_gusts_that_do_not_repeat():
    fold, *_ = set_up("curtain").fixtures
    lift = fold.joints(np.arange(0, 3600, 0.1))[0]
    assert lift.min() == 0
    assert 0.8 < lift.max() <= 1
    assert 0.1 < np.mean(lift == 0) < 0.5
    assert np.abs(np.diff(lift)).max() * fold.reach_m / 0.1 < 0.5
    assert max(np.corrcoef(lift[lag:], lift[:-lag])[0, 1] for lag in range(100, 900, 7)) < 0.25


@pytest.mark.parametrize(("name", "least_s", "most_s"), [("slamming", 0.4, 1), ("swinging", 2, 5)])
def test_a_door_moves_once_where_it_is_labelled_and_leaves_the_room_changed(name, least_s, most_s):
    recording = alone(f"{name}-door")
    capture, [span] = recording.capture, recording.disturbed
    moving_s = capture.time_s[1:][steps(capture) > 1e-6]
    assert (moving_s[0], moving_s[-1]) == pytest.approx((span.start_s, span.end_s), abs=0.06)
    assert least_s < span.end_s - span.start_s < most_s
    assert steps(capture[:: len(capture) - 1]) > 0.003
    assert [truth.label for truth in recording.truths] == ["empty"]


def test_smaller_bodies_change_the_signal_less():
    def change(scene, name):
        options = {"disturbances": name, "faults": "none", "rate_hz": 5}
        takes = (simulate(scene, seed=n, room_seed=n, **options).capture for n in range(4))
        return np.mean(
            [take.amplitude.std(axis=0).mean() / take.amplitude.mean() for take in takes]
        )

    robot, cat, dog = (change("empty", name) for name in ("robot-vacuum", "cat", "dog"))
    assert 0.005 < robot < cat < dog < change("walk", "none")


@pytest.mark.parametrize(
    ("name", "heights_m", "speeds_m_s"),
    [
        ("cat", (0.2, 0.35), (0.4, 3)),
        ("dog", (0.35, 0.6), (0.6, 5)),
        ("robot-vacuum", (0, 0.1), (0.2, 0.4)),
    ],
)
def test_pets_and_robots_keep_to_the_room_their_height_and_their_pace(name, heights_m, speeds_m_s):
    [(body, script)] = set_up(name).scripts.items()
    while body.free_at_s < 300:
        next(script)
    x_m, y_m, z_m = body.parts(np.arange(0, 300, 0.1))
    assert 0 < x_m.mean(axis=1).min() < x_m.mean(axis=1).max() < FLAT.wall_x_m
    assert 0 < y_m.mean(axis=1).min() < y_m.mean(axis=1).max() < FLAT.depth_m
    assert heights_m[0] < z_m.max(axis=1).min() < heights_m[1]
    assert (np.ptp(z_m[:, 0]) > 0.4) == (name == "cat"), "only a cat jumps onto furniture"
    fastest_m_s = (
        np.hypot(np.diff(x_m[:, :2].mean(axis=1)), np.diff(y_m[:, :2].mean(axis=1))).max() / 0.1
    )
    assert speeds_m_s[0] < fastest_m_s < speeds_m_s[1]


def test_a_robot_gives_the_doppler_shift_of_its_speed():
    robot = RobotVacuum(np.random.default_rng(0))
    robot.appear(Position(9, 20), presence=1)
    robot.go_to(Position(14, 20), robot.speed_m_s)
    ends = {"senders": (Position(5, 20.5),), "receiver": Position(5, 19.5)}
    hall = Room(width_m=40, depth_m=40, furniture=1, **ends)
    scene = Scene(
        name="test",
        description="",
        room=hall,
        seconds=12,
        populate=lambda contents: contents.scripts.update({robot: iter(())}),
    )
    hz, power = spectrum(simulate(scene, faults="none", rate_hz=50).capture.csi, 50)
    assert hz[power.argmax()] == pytest.approx(-2 * robot.speed_m_s / WAVELENGTH_M, rel=0.1)


def test_a_steered_beam_holds_and_then_jumps_at_uneven_intervals():
    capture = alone("beam-steering", seconds=600, rate_hz=20).capture
    change = steps(capture)
    jumps = change > 1e-5
    assert 0 < jumps.mean() < 0.2
    assert np.median(change[jumps]) > 0.2
    holds_s = np.diff(capture.time_s[1:][jumps])
    assert holds_s.std() > 0.1 * holds_s.mean()


def test_switched_antennas_give_a_few_responses_in_random_order():
    shape = shapes(alone("antenna-switching").capture)
    count = shape.max() + 1
    assert count in (2, 3)
    assert np.mean(np.diff(shape) != 0) == pytest.approx(1 - 1 / count, abs=0.05)


def test_mixed_senders_share_one_stream_and_differ_in_shape_and_strength():
    [capture] = alone("mixed-senders").captures
    shape, own = shapes(capture), alone("none").capture
    assert shape.max() == 2
    assert len(np.unique(capture.rssi_dbm.round(2))) == 3
    assert 0.37 < np.isclose(capture.csi, own.csi, atol=0.01).all(axis=(1, 2)).mean() < 0.73


def test_bursts_keep_the_mean_rate():
    time_s = alone("bursts", seconds=300).capture.time_s
    waits_s = np.diff(time_s)
    assert len(time_s) == pytest.approx(300 * 50, rel=0.01)
    assert np.median(waits_s) < 0.3 / 50
    assert waits_s[waits_s > 0.3].sum() > 0.69 * 300


def test_dropouts_come_and_go_within_their_spell():
    recording = alone("dropouts", seconds=200)
    span, time_s = recording.disturbed[0], recording.capture.time_s
    assert np.diff(time_s[time_s < span.start_s]).max() < 0.021
    waits_s = np.diff(recording.capture.between(span.start_s, span.end_s).time_s)
    assert np.sum(waits_s > 0.5) >= 4
    assert 0.15 < waits_s[waits_s > 0.03].sum() / waits_s.sum() < 0.75


def added_power(name):
    """`(time, tone)` against the signal, inside the first spell; there is none before it."""
    recording, clean = alone(name, rate_hz=137), alone("none", rate_hz=137).capture
    power = np.abs(recording.capture.csi - clean.csi)[:, 0] ** 2 / np.mean(clean.amplitude**2)
    span = recording.disturbed[0]
    assert not power[clean.time_s < span.start_s - 0.001].any()
    return power[(span.start_s < clean.time_s) & (clean.time_s < span.end_s)]


def test_a_jammer_fills_the_band():
    level_db = 10 * np.log10(added_power("jammer").mean(axis=0))
    assert -10.5 < level_db.mean() < 5.5
    assert np.ptp(level_db) < 1


def test_a_microwave_hits_part_of_the_band_on_half_of_the_packets():
    power = added_power("microwave")
    assert power.any(axis=1).mean() == pytest.approx(0.5, abs=0.03)
    assert np.median(power.mean(axis=0)) < power.mean(axis=0).max() / 10


def test_a_frame_loop_repeats_exactly_while_the_clock_runs_on():
    recording = simulate("walk", disturbances="frame-loop", rate_hz=20)
    span = recording.disturbed[0]
    assert steps(recording.capture.between(0, span.start_s)).min() > 0
    csi = recording.capture.between(span.start_s + 0.001, span.end_s).csi
    frames = len(np.unique(csi[:, 0], axis=0))
    assert 8 <= frames <= 128
    assert np.array_equal(csi[frames:], csi[:-frames])


def test_two_disturbances_add_up():
    clean, fan, cat, both = (
        alone(n, seconds=20).capture.csi for n in ("none", "fan", "cat", "fan cat")
    )
    np.testing.assert_allclose(both - cat, fan - clean, atol=1e-3)


def test_the_command_names_them_in_the_file_the_labels_and_its_answer(run_cli, tmp_path):
    options = ("--disturbances", "Slamming-Door, mixed-senders", "--rate", 10, "--json")
    line = json.loads(run_cli("simulate", "empty", *options, "--output", tmp_path).stdout)
    assert line["file"].endswith("simulated-empty-mixed-senders-slamming-door-10hz.csv")
    assert len(read(line["file"])) == line["records"]
    mixed, door = line["disturbances"]
    assert mixed == {"name": "mixed-senders", "start_s": 0, "end_s": 60}
    assert math.isclose(door["end_s"], door["start_s"], abs_tol=1)
    [label] = read_labels(line["labels"])
    assert (label.label, label.groups["disturbances"]) == ("empty", "mixed-senders slamming-door")
