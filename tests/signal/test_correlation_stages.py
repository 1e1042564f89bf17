"""Each stage of the correlation paper against a plain implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import minmax_scale

from stillroom.signal import correlation
from stillroom.signal.eigenvalues import packet_decorrelation
from stillroom.signal.outliers import local_outlier_factor, remove_outliers
from stillroom.signal.wavelets import denoise, sure_threshold
from tests.detect import plain_correlation as plain


def window(packets=100, links=3, tones=30, seed=0):
    """Smooth change that neighbouring tones share, and noise."""
    rng = np.random.default_rng(seed)
    change = rng.normal(size=(packets, links, tones)).cumsum(axis=0).cumsum(axis=2) / 5
    return (40 + change + rng.normal(size=change.shape)).astype(np.float32)


@pytest.mark.parametrize(("packets", "neighbours"), [(100, 5), (100, 20), (101, 40), (8, 4)])
def test_outlier_factors_match_scikit_learn(packets, neighbours):
    points = window(packets).reshape(packets, -1)
    points[::7] *= 1.5
    expected = plain.outlier_factors(points.astype(float), neighbours)
    assert_allclose(local_outlier_factor(points, neighbours), expected, rtol=1e-4)


def test_a_long_step_in_power_is_removed_and_the_rest_kept():
    amplitude = (40 + np.random.default_rng(0).normal(size=(100, 2, 30))).astype(np.float32)
    amplitude[67:] *= 1.2
    assert_array_equal(remove_outliers(amplitude), amplitude[:67])


def test_repeated_packets_are_no_outliers():
    assert len(remove_outliers(np.ones((50, 1, 30), np.float32))) == 50


@pytest.mark.parametrize("packets", [8, 29, 30, 59, 60, 100, 101, 200])
def test_denoising_matches_pywavelets(packets):
    amplitude = window(packets)
    expected = np.apply_along_axis(plain.denoise, 0, amplitude.astype(float))
    assert_allclose(denoise(amplitude), expected, atol=1e-3)
    assert np.array_equal(expected, amplitude) == (packets < 30)


def test_denoising_leaves_a_constant_series_alone():
    constant = np.full((100, 2), 37.3, np.float32)
    assert_array_equal(denoise(constant), constant)


def test_the_sure_threshold_has_the_least_risk_by_steins_formula():
    rng = np.random.default_rng(1)
    sizes = np.sort(np.abs(rng.normal(0, 2, 60) + 9 * (rng.random(60) < 0.2))).astype(np.float32)
    risks = [4 * (60 - 2 * (sizes <= t).sum()) + (np.minimum(sizes, t) ** 2).sum() for t in sizes]
    assert sure_threshold(sizes[None], np.float32([2])) == sizes[np.argmin(risks)]


def test_scaling_matches_scikit_learn():
    series = window()[:, 0]
    assert_allclose(correlation.min_max_scale(series), minmax_scale(series), atol=1e-5)


def test_correlations_and_features_match_numpy():
    amplitude = window()
    for link, matrix in enumerate(correlation.correlation_matrices(amplitude)):
        expected = np.corrcoef(amplitude[:, link].T)
        pairs = [expected[i, j] for i in range(30) for j in range(i + 1, 30)]
        assert_allclose(matrix, expected, atol=1e-5)
        detail = sum(expected[i, i + 1] for i in range(29))
        general = sum(entry for entry in pairs if entry > 0.7)
        assert general > 0
        assert correlation.detail_feature(matrix) == pytest.approx(detail / 29, abs=1e-5)
        assert correlation.general_feature(matrix) == pytest.approx(general / 435, abs=1e-5)


def test_the_most_stable_link_is_chosen_but_never_a_dead_one():
    windows = [window(links=4, seed=seed) for seed in range(10)]
    for amplitude in windows:
        amplitude[:, 0] = 7.7
        amplitude[:, 2] = windows[0][:, 2] + amplitude[:, 1] / 10
    matrices = np.array([correlation.correlation_matrices(amplitude) for amplitude in windows])
    history = correlation.upper_triangle(matrices)

    instability = correlation.link_instability(history)
    assert_allclose(instability, history.var(axis=0).mean(axis=1), rtol=1e-4)
    assert correlation.select_link(instability, matrices[-1]) == 2
    assert_allclose(correlation.link_instability(history[:1]), history[0].var(axis=1), rtol=1e-4)


def test_packet_eigenvalues_are_those_of_the_packet_by_packet_matrix():
    amplitude = window(links=1)
    second, first = np.linalg.eigvalsh(np.corrcoef(amplitude[:, 0]))[-2:] / len(amplitude)
    assert_allclose(packet_decorrelation(amplitude), np.log10([1 - first, second]), atol=1e-5)
