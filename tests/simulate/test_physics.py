"""The channel against what theory says of it."""

from dataclasses import replace

import numpy as np
import pytest

from stillroom.simulate import Scene, Truth, simulate
from stillroom.simulate.channel import LIGHT_M_S
from stillroom.simulate.flat_scenes import FLAT, THROUGH_WALL
from stillroom.simulate.room import Position, Room

WAVELENGTH_M = LIGHT_M_S / 2437e6
HALL = Room(
    width_m=40, depth_m=40, senders=(Position(5, 20.5),), receiver=Position(5, 19.5), furniture=1
)


def strongest_hz(capture):
    change = capture.csi[:, 0] - capture.csi[:, 0].mean(axis=0)
    power = (np.abs(np.fft.fft(change, axis=0)) ** 2).sum(axis=1)
    return np.fft.fftfreq(len(capture), 1 / capture.rate_hz)[power.argmax()]


def scene_of(room, act):
    def populate(contents):
        person = contents.person()
        act(person)
        contents.scripts[person] = iter(())
        contents.truths.append(Truth("motion", 0, contents.seconds))

    return Scene(name="test", description="", room=room, seconds=6, populate=populate)


def test_an_empty_room_without_faults_never_changes():
    csi = simulate("empty", radio="intel", faults="none", seconds=5).capture.csi
    np.testing.assert_allclose(csi, np.broadcast_to(csi[0], csi.shape), rtol=1e-6)
    assert np.abs(csi[0]).std(axis=1).min() > 0.5, "multipath makes every link frequency-selective"
    assert len(np.unique(csi[0, :, 0])) == 6


@pytest.mark.parametrize(("start_x_m", "speed_m_s"), [(9, 0.5), (9, 1.5), (18, -1.0)])
def test_doppler_shift_is_twice_the_radial_speed_over_the_wavelength(start_x_m, speed_m_s):
    def walk(person):
        person.appear(Position(start_x_m, 20), presence=1, heading=np.pi * (speed_m_s < 0))
        person.walk_to(Position(start_x_m + 8 * speed_m_s, 20), abs(speed_m_s))

    capture = simulate(scene_of(HALL, walk), faults="none", rate_hz=200).capture.between(1, 5)
    assert strongest_hz(capture) == pytest.approx(-2 * speed_m_s / WAVELENGTH_M, rel=0.2)


def test_a_sleeper_shows_at_a_breathing_rate():
    capture = simulate("night", faults="none", rate_hz=10, seconds=200).capture
    assert 0.17 < abs(strongest_hz(capture)) < 0.33


def test_turning_over_is_far_stronger_than_breathing():
    turning, breathing = (simulate(f"table2-{n}", faults="none").capture for n in (13, 14))
    assert turning.amplitude.std(axis=0).mean() > 5 * breathing.amplitude.std(axis=0).mean() > 0


def test_a_wall_costs_its_loss():
    def rssi_dbm(room):
        return simulate(scene_of(room, lambda _: None), faults="none").capture.rssi_dbm.mean()

    open_plan = replace(THROUGH_WALL, wall_x_m=None)
    loss_db = rssi_dbm(open_plan) - rssi_dbm(THROUGH_WALL)
    assert loss_db == pytest.approx(THROUGH_WALL.wall_loss_db, abs=0.5)


def test_a_room_needs_no_furniture():
    bare = scene_of(replace(FLAT, furniture=0), lambda person: person.appear((2, 2), presence=1))
    assert simulate(bare, faults="none").capture.amplitude.min() > 0


def test_a_body_on_the_direct_path_shades_it():
    def rssi_dbm(place):
        scene = scene_of(FLAT, lambda person: person.appear(place, presence=1))
        takes = [
            simulate(scene, radio="intel", faults="none", seconds=1, room_seed=n) for n in range(24)
        ]
        return np.mean([take.capture.rssi_dbm for take in takes])

    assert rssi_dbm(Position(2.7, 2.7)) < rssi_dbm(Position(1.0, 1.0)) - 0.5


def test_drift_is_slow_and_adds_up():
    csi = simulate("empty", faults="drift", rate_hz=2, seconds=3600).capture.csi

    def change(packets):
        return np.abs(csi[packets:] - csi[:-packets]).mean() / np.abs(csi).mean()

    assert 0.001 < change(2) < 0.03
    assert change(3600) > 4 * change(2)
