"""Phase cleaning, antenna ratios and the impulse response, against what was simulated."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stillroom import Capture, StillroomError, Stream, read, signal
from stillroom.formats.radios import tones
from stillroom.formats.radios.intel_ax import FRAME_KINDS
from stillroom.simulate import Scene, simulate
from stillroom.simulate.channel import LIGHT_M_S
from stillroom.simulate.radios import RADIOS
from stillroom.simulate.room import Position, Room
from tests.signal.truth import Ball, scene, times


def two_paths(subcarriers, delay_s, spacing_hz=312_500, width_mhz=20):
    """An echo of half the strength, and each packet's clock errors, as steep as a real radio's."""
    subcarriers, rng = np.array(subcarriers), np.random.default_rng(0)
    csi = 1 + 0.5 * np.exp(-2j * np.pi * subcarriers * spacing_hz * delay_s)
    turn, slope = rng.uniform([0, 0.5], [7, 0.9], (20, 1, 1, 2)).transpose(3, 0, 1, 2)
    return Capture(
        csi=csi * np.exp(1j * (turn + slope * subcarriers)),
        time_s=np.arange(20) / 10,
        subcarriers=subcarriers,
        stream=Stream(bandwidth_mhz=width_mhz),
    )


def assert_close(found, truth, within=1e-3):
    assert_allclose(found.csi, truth.csi, atol=within * np.abs(truth.csi).mean(), rtol=within)


@pytest.mark.parametrize("radio", RADIOS)
def test_cleaning_removes_the_clock_errors_and_nothing_else(radio):
    true, measured = scene("empty", radio=radio), scene("empty", "phase", radio)
    assert np.abs(np.angle(measured.csi / true.csi)).mean() > 1
    assert_close(signal.clean_phase(measured), signal.clean_phase(true))
    left = signal.clean_phase(measured).csi / true.csi
    assert_allclose(abs(left), 1, atol=1e-4)
    slopes = np.angle(left[..., 1:] / left[..., :-1]) / np.diff(true.subcarriers)
    assert np.ptp(slopes, axis=2).max() < 1e-3


@pytest.mark.parametrize("turned", [lambda k: np.where(k > 0, 1j, 1), lambda k: 1 - 2 * (k < -64)])
def test_holes_and_turned_blocks_of_a_wide_channel_leave_no_step(turned):
    plain = two_paths(tones.two_halves(tones.two_halves(tones.LEGACY, 32), 64), 90e-9, width_mhz=80)
    wide = times(plain, turned(plain.subcarriers))
    true = np.angle(1 + 0.5 * np.exp(-2j * np.pi * wide.subcarriers * 312_500 * 90e-9))
    true -= np.polyval(np.polyfit(wide.subcarriers, true, 1), wide.subcarriers)
    assert abs(np.angle(signal.clean_phase(wide).csi) - true).max() < 1e-3
    assert_allclose(*(abs(signal.impulse_response(one).taps) for one in (wide, plain)), atol=1e-3)


@pytest.mark.parametrize("reference", [0, 2])
def test_the_ratio_and_the_product_are_those_of_the_true_channel(reference):
    true = scene("walk").csi.reshape(-1, 3, 2, 30)
    others, base = np.delete(true, reference, axis=1), true[:, [reference]]
    ratio = signal.csi_ratio(scene("walk", "phase,gain"), reference=reference)
    assert_allclose(ratio.csi, (others / base).reshape(-1, 4, 30), rtol=1e-3)
    assert ratio.stream.receive_antennas == 2
    product = signal.conjugate_product(scene("walk", "phase"), reference=reference)
    assert_allclose(product.csi, (others * base.conj()).reshape(-1, 4, 30), rtol=1e-3)


@pytest.mark.parametrize("function", [signal.csi_ratio, signal.conjugate_product])
def test_right_angles_between_antennas_are_undone(function):
    walk = scene("walk", "phase,noise", rate_hz=100)
    quarters = np.random.default_rng(0).integers(4, size=(len(walk), 3, 1)).repeat(2, axis=1)
    quarters[0] = 0
    assert_close(function(times(walk, 1j**quarters)), function(walk))


def test_a_faded_reference_is_nan_and_a_dead_one_is_refused():
    factors = np.ones(scene("walk").csi.shape)
    factors[5, 0, 7] = 0
    assert np.isnan(signal.csi_ratio(times(scene("walk"), factors)).csi).sum() == 2
    factors[:, :2] = 0
    with pytest.raises(StillroomError, match="another reference"):
        signal.csi_ratio(times(scene("walk"), factors))


def test_dropping_the_phase_drops_steps_of_gain():
    true, stepped = scene("walk"), times(scene("walk"), np.arange(1, 301)[:, None, None] * 1j)
    assert_close(signal.drop_phase(stepped), signal.drop_phase(true))
    assert_allclose(signal.drop_phase(true, keep_gain=True).csi, abs(true.csi))


LAYOUTS = [(radio.subcarriers, 312_500, 20) for radio in RADIOS.values()] + [
    (kind.tones[kind.data_slots], 78_125 if kind.modulation == 4 else 312_500, kind.width_mhz)
    for kind in FRAME_KINDS
]


@pytest.mark.parametrize(("subcarriers", "spacing_hz", "width_mhz"), LAYOUTS)
def test_an_echo_is_found_at_its_delay_and_nothing_else_is(subcarriers, spacing_hz, width_mhz):
    found = signal.impulse_response(two_paths(subcarriers, 250e-9, spacing_hz, width_mhz))
    size = abs(found.taps[:, 0]).mean(axis=0)
    assert found.delay_s[size.argmax()] == 0
    late = size * (found.delay_s > 130e-9)
    assert found.delay_s[late.argmax()] == pytest.approx(250e-9, abs=found.resolution_s / 4)
    assert (size.max(), late.max()) == pytest.approx((1, 0.5), abs=0.05)
    away = np.minimum(abs(found.delay_s), abs(found.delay_s - 250e-9)) > 2 * found.resolution_s
    assert size[away].max() < 0.04


@pytest.mark.parametrize("radio", RADIOS)
def test_a_simulated_reflector_is_found_at_the_length_of_its_detour(radio):
    def populate(contents):
        ball = Ball(contents.rng, ("x_m", "y_m", "heading", "presence"))
        ball.size = 600  # a wall of metal
        ball.appear(Position(55, 200), presence=1)
        contents.scripts[ball] = iter(())

    ends = {"senders": (Position(2, 200),), "receiver": Position(5, 200)}
    yard = Room(width_m=400, depth_m=400, furniture=1, **ends)
    echo = Scene(name="echo", description="", room=yard, seconds=1, populate=populate)
    found = signal.impulse_response(simulate(echo, radio=radio).capture)
    late = (abs(found.taps) ** 2).mean(axis=(0, 1)) * (found.delay_s > 150e-9)
    assert found.delay_s[late.argmax()] == pytest.approx(100 / LIGHT_M_S, abs=15e-9)


def test_tones_without_numbers_need_their_spacing():
    unnamed = replace(two_paths(range(-28, 29, 2), 250e-9), subcarriers=range(29))
    with pytest.raises(StillroomError, match="tone_spacing_hz"):
        signal.impulse_response(unnamed)
    found = signal.impulse_response(unnamed, tone_spacing_hz=625e3)
    late = abs(found.taps[0, 0]) * (found.delay_s > 130e-9)
    assert found.delay_s[late.argmax()] == pytest.approx(250e-9, abs=15e-9)


@pytest.mark.parametrize("ending", ["npz", "mat", "csv"])
def test_feitcsis_mirrored_phase_is_undone_also_after_converting(ending, tmp_path):
    true = two_paths(tones.HT20, 250e-9)
    real_first = replace(true, csi=1j * true.csi.conj(), stream=Stream(format="feitcsi"))
    real_first.write(path := tmp_path / f"capture.{ending}")
    sizes = (abs(signal.impulse_response(one).taps) for one in (read(path), true))
    assert_allclose(*sizes, atol=1e-3)
