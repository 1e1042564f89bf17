"""Resampling, filters, the Doppler spectrogram and windows, against what was simulated."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stillroom import Capture, StillroomError, signal
from stillroom.simulate import Simulation, find_scene
from stillroom.simulate.radios import RADIOS
from tests.signal.truth import WAVELENGTH_M, rolling, scene, times, without


def series(values, time_s):
    return Capture(csi=np.asarray(values)[:, None, None], time_s=time_s, subcarriers=[1])


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def peak_hz(found):
    return found.doppler_hz[np.nanmean(found.power, axis=0).argmax()]


def test_uneven_packets_are_resampled_to_what_an_even_sender_would_have_given():
    true = scene("walk", radio="esp32", rate_hz=200)
    uneven = scene("walk", "jitter", "esp32", rate_hz=200)
    uneven = uneven[np.random.default_rng(0).random(len(uneven)) > 0.2]
    even = signal.resample(uneven, 200).between(0.1, 5.9)
    true = true.between(0.1, 5.9)
    assert_allclose(even.time_s, true.time_s)
    assert rms(even.csi - true.csi) < 0.05 * rms(true.csi - true.csi.mean(axis=0))


def test_a_lower_rate_keeps_slow_motion_and_does_not_alias_fast():
    time_s = np.sort(np.random.default_rng(0).uniform(0, 10, 5000))
    slow, fast = (np.sin(2 * np.pi * hz * time_s) for hz in (2, 23))
    even = signal.resample(series(5 + slow + fast, time_s), 20).between(1, 9)
    wanted = 5 + np.sin(2 * np.pi * 2 * even.time_s)
    assert_allclose(even.csi.ravel(), wanted, atol=0.1)  # an alias would be 1


def test_the_default_rate_is_the_senders_in_spite_of_losses_and_gaps():
    capture = without(signal.drop_phase(scene("walk", "loss", "esp32", seconds=20)), 8, 15)
    assert signal.resample(capture).rate_hz == pytest.approx(100)


def test_a_gap_stays_open_through_every_step():
    capture = without(signal.drop_phase(scene("walk")), 2.99, 3.09)
    assert np.isfinite(signal.resample(capture).csi).all()
    even = signal.resample(capture, max_gap_s=0.05)
    is_gap = (even.time_s > 2.99) & (even.time_s < 3.09)
    for step in (signal.resample, signal.hampel_filter, lambda one: signal.band_filter(one, 1, 9)):
        assert_array_equal(np.isnan(step(even).csi).any(axis=(1, 2)), is_gap)
    found = signal.doppler_spectrogram(even)
    touches = abs(found.time_s - 3.04) < 0.04 + found.window_s / 2
    assert_array_equal(np.isnan(found.power).any(axis=1), touches)
    windows = signal.fixed_windows(even, 1)
    assert (windows.start_s.tolist(), windows.left_out) == ([0, 1, 2, 4, 5], 1)
    assert_array_equal(windows.values[3], even.between(4, 5).csi)


@pytest.mark.parametrize("window_s", [0.01, 0.3, 3])
def test_the_hampel_filter_is_its_definition(window_s):
    values = np.random.default_rng(0).standard_t(2, (120, 2, 9)).round(1).astype(np.float32)
    capture = Capture(csi=values, time_s=np.arange(120) / 100, subcarriers=range(9))
    reach = max(3, round(50 * window_s))
    padded = np.pad(values, ((reach, reach), (0, 0), (0, 0)), mode="reflect")
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)
    median = np.median(around, axis=-1)
    sigma = 1.4826 * np.median(abs(around - median[..., None]), axis=-1)
    expected = np.where(abs(values - median) > 3 * sigma, median, values)
    assert_array_equal(signal.hampel_filter(capture, window_s=window_s).csi, expected)


def test_the_hampel_filter_takes_spikes_out_of_a_walk():
    true = scene("walk", rate_hz=200)
    spiked = times(true, np.where(np.arange(len(true)) % 50 == 25, 3, 1)[:, None, None])
    filtered = signal.hampel_filter(spiked, window_s=0.03)
    assert rms(filtered.csi - true.csi) < 0.2 * rms(spiked.csi - true.csi)


@pytest.mark.parametrize("causal", [False, True])
def test_a_band_filter_finds_the_sleepers_breath(causal):
    night = Simulation(find_scene("night"), radio="intel", rate_hz=20, seconds=90)
    [sleeper] = night.contents.scripts
    even = signal.resample(signal.csi_ratio(night.record().capture), max_gap_s=1)
    breath = signal.band_filter(even, 0.1, 0.6, causal=causal).csi[400:1600]
    power = (abs(np.fft.fft(breath, axis=0)) ** 2).sum(axis=(1, 2))
    found_hz = abs(np.fft.fftfreq(len(breath), 1 / even.rate_hz))
    assert found_hz[power.argmax()] == pytest.approx(sleeper._breath_hz, abs=0.02)
    assert power[found_hz > 1.5].sum() < 0.01 * power.sum()


def test_a_band_filter_delays_nothing_or_else_never_looks_ahead():
    time_s = np.arange(1000) / 50
    wanted = np.sin(2 * np.pi * 3 * time_s)
    capture = series(7 + wanted + np.sin(2 * np.pi * 20 * time_s), time_s)
    assert_allclose(
        signal.band_filter(capture, 1, 8).csi[200:800, 0, 0], wanted[200:800], atol=0.01
    )
    whole, part = (signal.band_filter(one, 1, 8, causal=True) for one in (capture, capture[:300]))
    assert_allclose(part.csi, whole.csi[:300], atol=1e-5)
    assert abs(whole.csi).max() < 1.3  # the level of 7 makes no jolt at the start


@pytest.mark.parametrize("radio", RADIOS)
@pytest.mark.parametrize("speed_m_s", [1.5, -0.6])
def test_a_body_shows_at_its_doppler_shift_and_not_at_its_mirror_image(radio, speed_m_s):
    capture, shift_hz = rolling(speed_m_s, radio), 2 * speed_m_s / WAVELENGTH_M
    found = signal.doppler_spectrogram(capture)
    assert found.signed
    assert peak_hz(found) == pytest.approx(shift_hz, abs=1.5)
    true, mirrored = np.interp([shift_hz, -shift_hz], found.doppler_hz, found.power.mean(axis=0))
    assert true > 5 * mirrored

    unsigned = signal.doppler_spectrogram(signal.drop_phase(capture, keep_gain=True))
    assert not unsigned.signed
    assert peak_hz(unsigned) == pytest.approx(abs(shift_hz), abs=1.5)


def test_a_ratio_keeps_its_sign_without_aligning():
    found = signal.doppler_spectrogram(signal.csi_ratio(rolling(-0.6)), align=False)
    assert peak_hz(found) == pytest.approx(-1.2 / WAVELENGTH_M, abs=1.5)


@pytest.mark.parametrize(("wave", "variance"), [(np.cos, 2), (lambda x: np.exp(1j * x), 4)])
def test_a_row_sums_to_the_variance(wave, variance):
    time_s = np.arange(300) / 100
    capture = series(9 + 2 * wave(2 * np.pi * 14 * time_s), time_s)
    found = signal.doppler_spectrogram(capture, align=False)
    assert_allclose(found.power.sum(axis=1), variance, rtol=0.01)


def test_the_radios_errors_do_not_pass_for_motion():
    still, walk = (scene(name, "phase,gain") for name in ("empty", "walk"))
    power = [np.median(signal.doppler_spectrogram(one).power.sum(axis=1)) for one in (still, walk)]
    assert power[0] < 1e-3 * power[1]


def raw():
    return scene("walk", "everyday")


def plain():
    return signal.drop_phase(raw())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: signal.clean_phase(plain()), "amplitudes only"),
        (lambda: signal.csi_ratio(plain()), "amplitudes only"),
        (lambda: signal.impulse_response(plain()), "amplitudes only"),
        (lambda: signal.csi_ratio(scene("walk", radio="esp32")), "two antennas"),
        (lambda: signal.csi_ratio(raw(), reference=3), "0 to 2"),
        (lambda: signal.resample(raw()), "clean_phase"),
        (lambda: signal.hampel_filter(raw()), "clean_phase"),
        (lambda: signal.band_filter(scene("walk", "phase"), 1), "clean_phase"),
        (lambda: signal.resample(raw().csi), "expected a Capture"),
        (lambda: signal.resample(raw()[:0]), "no packets"),
        (lambda: signal.resample(plain()[0]), "running clock"),
        (lambda: signal.resample(replace(plain(), time_s=0 * raw().time_s)), "running clock"),
        (lambda: signal.resample(times(plain(), np.nan)), "NaN"),
        (lambda: signal.resample(plain(), -1), "above 0"),
        (lambda: signal.resample(plain(), 1e9), "limit"),
        (lambda: signal.hampel_filter(plain(), window_s=600), "shorten"),
        (lambda: signal.band_filter(plain(), 1, 5), "resample"),
        (lambda: signal.band_filter(scene("walk"), 1, 25), "under 25 Hz"),
        (lambda: signal.band_filter(scene("walk"), 5, 1), "in that order"),
        (lambda: signal.band_filter(scene("walk")), "low_hz"),
        (lambda: signal.doppler_spectrogram(raw()[:9]), "less than a window"),
        (lambda: signal.doppler_spectrogram(raw(), window_s=0.01), "window_s"),
        (lambda: signal.doppler_spectrogram(times(plain(), -1)), "align=False"),
        (
            lambda: signal.doppler_spectrogram(replace(raw(), subcarriers=np.arange(30) * 625_000)),
            "not their frequencies",
        ),
        (lambda: signal.fixed_windows(plain(), None), "window_s"),
        (lambda: signal.fixed_windows(plain(), 0.001), "hold a sample"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_way_out(call, words):
    with pytest.raises(StillroomError, match=words):
        call()


def test_the_package_and_the_default_detector_load_no_scipy_filters():
    code = (
        "import sys, stillroom; stillroom.signal; assert 'numpy' not in sys.modules;"
        "stillroom.watch, stillroom.read, stillroom.signal.band_filter;"
        "assert not {'scipy.signal', 'scipy.fft', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
