import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

from stillroom.capture import Capture
from stillroom.methods.examples import Example
from stillroom.recognise.ensemble.descriptors import describe
from stillroom.recognise.ensemble.envelopes import Motions, smoothed
from stillroom.recognise.fitting.blending import fit_blend
from stillroom.recognise.fitting.training_windows import TrainingWindows
from stillroom.recognise.inputs import radio_setup
from stillroom.recognise.inputs.frames import without_spikes
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.signal.kalman import estimate_noise_ratio, kalman_filter
from stillroom.signal.random_kernels import DILATIONS, TAPS, RandomKernels
from tests.recognise.scenes import examples_of, record


def frames_of(csi, time_s):
    capture = Capture(csi=csi, time_s=time_s, subcarriers=np.arange(csi.shape[2]))
    return RadioSetup.learn([Example(pairs=[capture], label="")]).frames([capture])


def test_frames_are_the_same_in_pieces_of_any_size(monkeypatch):
    parts = np.random.default_rng(0).normal(size=(1001, 2, 16))
    csi, time_s = parts.astype(np.float32).view(np.complex64), np.arange(1001) / 600
    csi[500, 1, 3] = np.nan
    whole = frames_of(csi, time_s)
    monkeypatch.setattr(radio_setup, "_FRAMES_AT_A_TIME", 7)
    pieces = frames_of(csi, time_s)
    assert_allclose(pieces.amplitude[:100], abs(csi[:300]).reshape(100, 3, 2, 8).mean(1), rtol=1e-5)
    assert_allclose(pieces.amplitude, whole.amplitude, rtol=1e-5, equal_nan=False)
    assert_allclose(pieces.ratio, whole.ratio, atol=1e-6, equal_nan=False)


def test_kalman_filter_finds_the_noise_and_reaches_the_theoretical_error():
    random = np.random.default_rng(0)
    walk = random.normal(0, 0.5**0.5, (20_000, 2)).cumsum(axis=0)
    seen = (walk + random.normal(0, 1, walk.shape)).astype(np.float32)
    ratio = estimate_noise_ratio([seen])
    assert_allclose(ratio, 0.5, atol=0.1)
    # The steady variance p solves p = (p + q) / (p + q + 1); for q = 0.5 it is 0.5.
    assert np.mean((kalman_filter(seen, ratio) - walk) ** 2) == pytest.approx(0.5, rel=0.05)


def test_random_kernels_are_plain_dilated_convolutions():
    random = np.random.default_rng(0)
    series = random.normal(size=(30, 4)).astype(np.float32)
    kernels = RandomKernels.fit([series], random)
    peaks = kernels.transform(series).reshape(2, len(DILATIONS), -1)[1]
    for index, dilation in enumerate(DILATIONS):
        mixed = (series - kernels.mean) @ kernels.mixes[index, :, 5]
        spread = np.zeros(dilation * (TAPS - 1) + 1)
        spread[::dilation] = kernels.taps[index, :, 5]
        plain = np.correlate(np.pad(mixed, len(spread) // 2, mode="edge"), spread)
        assert peaks[index, 5] == pytest.approx(plain.max(), rel=1e-4)


@pytest.mark.parametrize("packets", [5, 101])
def test_smoothing_and_the_paced_covariance_agree_with_scipy(packets):
    series = np.random.default_rng(0).normal(size=(packets, 3)).astype(np.float32)
    fine, coarse = (gaussian_filter1d(series, sigma, axis=0) for sigma in (1, 30))
    assert_allclose(smoothed(series, 30), coarse, atol=1e-5)
    assert_allclose(Motions.of(series, 60).paced, (fine - coarse).T @ (fine - coarse), atol=1e-4)


def test_only_a_packet_whose_tones_jump_about_is_a_spike():
    values = np.random.default_rng(0).normal(1, 0.01, (20, 2, 8)).astype(np.float32)
    values[5, 0, ::2] += 1
    values[12, 0] += 1
    cleaned = without_spikes(values)
    assert (cleaned != values).any(axis=(1, 2)).nonzero()[0].tolist() == [5]
    assert_allclose(cleaned[5], np.median(values[4:7], axis=0))


def test_blend_recovers_the_true_temperature_and_ignores_a_useless_expert():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 4))
    targets = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    weights = fit_blend([logits / 5, random.normal(size=logits.shape)], targets)
    assert weights[0] == pytest.approx(5, rel=0.1)
    assert weights[1] < 0.1


def test_descriptors_ignore_the_oscillators_phase_and_a_constant_gain():
    clip = examples_of(record(2))[1].pairs[0]
    turns = np.exp(2j * np.pi * np.random.default_rng(0).random((len(clip), 1, 1)))
    plain = describe(frames_of(clip.csi, clip.time_s), 100)
    turned = describe(frames_of((3 * turns * clip.csi).astype(np.complex64), clip.time_s), 100)
    for name, descriptor in plain.vectors.items():
        assert_allclose(turned.vectors[name], descriptor, atol=0.02, err_msg=name)


def test_frames_follow_packet_time_and_cut_long_pauses():
    time_s = np.r_[np.arange(100), 5000 + np.arange(100)] / 10
    frames = frames_of(np.ones((200, 1, 8), np.float32), time_s)
    assert len(frames) / frames.rate_hz == pytest.approx(21, abs=0.3)


def test_clips_that_overlap_share_a_fold():
    random = np.random.default_rng(0)
    takes = [frames_of(random.random((60, 1, 8), "f4"), np.arange(60) / 20) for _ in range(8)]
    order = random.permutation(8 * 5)
    clips = [takes[n // 5][10 * (n % 5) : 10 * (n % 5) + 20] for n in order]
    training = TrainingWindows.cut(
        clips,
        order // 20,
        classes="ab",
        subjects=[""] * 40,
        takes=[str(n) for n in order],
        places=None,
        window_packets=20,
        is_position=False,
    )
    assert len(set(zip(order // 5, training.trial_folds, strict=True))) == 8
    assert len(set(training.trial_folds)) == 4
