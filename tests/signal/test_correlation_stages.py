"""Each stage of the correlation paper against a plain implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import minmax_scale

from stillroom.signal import correlation
from stillroom.signal.eigenvalues import (
    largest_eigenvalues,
    packet_decorrelation,
    principal_variances,
)
from stillroom.signal.outliers import inliers, local_outlier_factor, remove_outliers
from stillroom.signal.wavelets import denoise, sure_threshold
from stillroom.signal.windows import Windows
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


def test_the_history_of_links_forgets_its_oldest_window():
    entries = np.random.default_rng(0).uniform(-1, 1, (25, 2, 6)).astype(np.float32)
    *_, instability = map(correlation.LinkHistory(10).instability, entries)
    assert_allclose(instability, entries[-10:].var(axis=0).mean(axis=1), rtol=1e-5)


def overlapping_windows():
    amplitude = window(160, links=2)
    amplitude[::9] *= 1.5
    return Windows(amplitude, np.array([[0, 50], [4, 50], [4, 63], [30, 70], [90, 160]]))


def test_windows_that_share_packets_have_the_outliers_that_each_has_alone():
    windows = overlapping_windows()
    for amplitude, kept in zip(windows, inliers(windows), strict=True):
        assert not kept.all()
        assert_array_equal(amplitude[kept], remove_outliers(amplitude))


def test_packet_eigenvalues_are_those_of_the_packet_by_packet_matrix():
    windows = overlapping_windows()
    masks = [np.random.default_rng(len(own)).random(len(own)) < 0.8 for own in windows]
    found = packet_decorrelation(windows, masks)
    for amplitude, kept, logs in zip(windows, masks, found, strict=True):
        second, first = np.linalg.eigvalsh(np.corrcoef(amplitude[kept, 1]))[-2:] / kept.sum()
        assert_allclose(logs[1], np.log10([1 - first, second]), atol=1e-6)


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (4, 9), (30, 1), (30, 8), (30, 99), (128, 20)])
@pytest.mark.parametrize("lead", [1, 1e3])
def test_eigenvalues_and_principal_variances_match_lapack(size, rank, lead):
    factors = np.random.default_rng(0).normal(size=(70, size, rank))
    factors[:, :, 0] *= lead
    factors[::2, 1::3] = 0
    matrices = factors @ factors.swapaxes(1, 2)
    values, vectors = np.linalg.eigh(matrices / matrices.trace(axis1=1, axis2=2)[:, None, None])
    assert_allclose(largest_eigenvalues(matrices, 3)[:, :size], values[:, :-4:-1], atol=1e-13)
    expected = (vectors[:, :, -3:] ** 2 * values[:, None, -3:]).sum(axis=2)
    assert_allclose(principal_variances(matrices, 3), expected, atol=1e-10)


def test_equal_eigenvalues_and_a_matrix_of_zeros_keep_their_variances():
    matrices = np.array([np.diag([2.0, 1, 2, 0, 2]), np.zeros((5, 5))])
    expected = np.array([[2, 0, 2, 0, 2], [0] * 5]) / 7
    assert_allclose(principal_variances(matrices, 3), expected, atol=1e-10)
