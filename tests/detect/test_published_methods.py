from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import sem, wasserstein_distance
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from stillroom.detect import fimd, pads, r_pmd, sied, widetect
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import State
from stillroom.detect.windowed.boundaries import (
    C_GRID,
    GAMMA_GRID,
    PAPER_C,
    PAPER_GAMMA,
    search_svm,
    validation_folds,
)
from stillroom.detect.windowed.debouncing import WindowDetector
from stillroom.detect.windowed.measurements import Measurements, TrainingFeatures
from stillroom.detect.windowed.settings import SvmSettings
from stillroom.errors import ModelError, SettingError
from stillroom.methods.contract import Tuning
from stillroom.methods.registry import find_method
from stillroom.signal.windows import Windows
from tests.detect import plain_correlation as plain
from tests.detect.rooms import examples, room, trained


def test_the_whole_pipeline_matches_the_plain_one():
    capture = room("walk", seconds=4)
    capture = replace(capture, time_s=np.arange(len(capture)) / 50)
    expected = plain.features(capture.time_s, capture.amplitude, history=10)
    method = find_method("correlation-svm")
    measured = method.measure(capture, method.settings({"link_history_s": 1}))
    assert_array_equal(measured.time_s[measured.usable], expected[:, 0])
    assert_allclose(measured.features[measured.usable], expected[:, 1:], atol=2e-3)


def test_scores_are_those_of_scikit_learns_svc():
    method, settings = find_method("correlation-svm"), {"c": 8, "gamma": 0.03125}

    def features(capture):
        measured = method.measure(capture, method.settings(settings))
        return measured.features[measured.usable]

    rows = [(row, example.motion) for example in examples() for row in features(example.pairs[0])]
    svc = SVC(class_weight="balanced", C=8, gamma=0.03125)
    pipeline = make_pipeline(StandardScaler(), svc).fit(*zip(*rows, strict=True))
    score = new_detector(model=trained(method.name, **settings)).process(room("walk")).score
    expected = pipeline.decision_function(features(room("walk")))
    assert_allclose(score[np.isfinite(score)], expected, atol=0.02)


def training_set(features, motion, recordings):
    rows = np.arange(len(motion))
    return TrainingFeatures(features, motion, rows * recordings // len(rows), rows / 10)


@pytest.mark.parametrize("recordings", [1, 2, 4, 10])
def test_no_validation_window_overlaps_a_training_window(recordings):
    training = training_set(np.zeros((800, 1)), np.arange(800) >= 400, recordings)
    folds = list(validation_folds(training, window_s=2))
    assert_array_equal(sum(test for _, test in folds), np.ones(800))
    for train, test in folds:
        for recording in np.intersect1d(training.take[train], training.take[test]):
            assert recordings <= 2
            own = training.take == recording
            apart_s = training.time_s[own & train][:, None] - training.time_s[own & test]
            assert np.abs(apart_s).min() >= 2


def test_the_search_leaves_the_papers_values_only_for_a_gain():
    features = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    easy = training_set(features + np.sign(features), features[:, 0] > 0, recordings=4)
    striped = training_set(features, np.sin(9 * features[:, 0]) > 0, recordings=4)
    assert search_svm(easy, SvmSettings()) == (PAPER_C, PAPER_GAMMA, 0)
    _, gamma, error = search_svm(striped, SvmSettings())
    assert gamma > PAPER_GAMMA
    assert error < 0.1


def test_the_state_changes_only_when_windows_agree_for_long_enough():
    above = "..xx...xxxxx..x....."
    settings = SvmSettings(window_s=0.1, debounce_s=2)
    detector = WindowDetector(None, lambda rows: rows[:, 0] - 0.5, settings, Tuning("home"))
    features = np.array([[mark == "x"] for mark in above], float)
    verdicts = detector.decide(Measurements(np.arange(20.0), np.ones(20, bool), features))
    assert "".join("?.mx"[state] for state in verdicts.state) == "...........xxxxxx..."


@pytest.mark.parametrize(
    "spoil", [lambda csi: csi[[0] * len(csi)], lambda csi: csi * 1e25, lambda csi: csi * 1e-25]
)
def test_a_stale_frame_repeated_or_absurd_values_are_no_data(spoil):
    capture = replace(room("empty"), csi=spoil(room("empty").csi))
    verdicts = new_detector(model=trained("correlation-svm")).process(capture)
    assert (verdicts.state == State.NO_DATA).all()


def test_a_capture_with_too_few_tones_is_refused():
    capture = replace(room("empty"), csi=room("empty").csi[:, :, :2], subcarriers=np.arange(2))
    with pytest.raises(ModelError, match="needs at least 4; this capture has 2"):
        new_detector(model=trained("correlation-svm")).process(capture)


def test_wrong_settings_are_named_in_options_and_in_models():
    with pytest.raises(SettingError, match="rho=2"):
        find_method("correlation-svm").settings({"rho": 2})
    with pytest.raises(SettingError, match="at most 1000"):
        find_method("correlation-svm").settings({"max_rate_hz": 1000})
    with pytest.raises(ModelError, match="window_s"):
        new_detector(model=replace(trained("sied"), settings={"window_s": 1e9}))


def test_pads_removes_any_straight_line_from_the_phase():
    tones = np.array([-28, -26, -24, -2, -1, 1, 3, 27, 28])
    shape = 0.2 * np.sin(tones)
    csi = np.exp(1j * (shape + np.array([[0.0], [0.1]]) * tones + [[0], [3]]))
    expected = shape - np.polyval(np.polyfit(tones, shape, 1), tones)
    assert_allclose(pads.detrended_phase(csi, tones), [expected, expected], atol=1e-6)


def test_sied_filters_like_the_textbook_forward_algorithm():
    evidence = np.random.default_rng(0).normal(0, 2, 50)
    belief, expected = np.array([0.9, 0.1]), []
    for ratio in np.exp(evidence):
        belief = belief @ [[0.9, 0.1], [0.1, 0.9]] * [1, ratio]
        expected.append(np.log(belief[1] / belief[0]))
    assert_allclose(sied.MarkovFilter(0.1).log_odds(evidence), expected)


def test_fimd_takes_only_more_motion_for_an_outlier():
    features = np.array([[3.0, 4], [3, -9], [-1, -2]])
    assert_allclose(fimd.distance_from_cluster(features, np.zeros((1, 2))), [5, 3, -1])


def test_r_pmd_matches_scikit_learns_pca_and_scipys_distance():
    amplitude = room("walk").amplitude[:100, :1, :15]
    pca = PCA(3).fit(amplitude[:, 0].astype(float))
    filtered = pca.inverse_transform(pca.transform(amplitude[:, 0])) / amplitude.mean()
    [profile] = r_pmd.variance_profiles(Windows.one(amplitude), np.ones((1, 1), bool), 3)
    assert_allclose(profile, np.sort(filtered.var(axis=0)), rtol=1e-3)
    quiet = np.linspace(0, profile.max(), 15)
    distance = r_pmd.earth_movers_distance(profile[None], quiet)
    assert_allclose(distance, wasserstein_distance(profile, quiet))


@pytest.mark.parametrize("memory", [0.0, 0.6])
def test_widetect_measures_the_lag_one_autocorrelation_of_power(memory):
    power = np.random.default_rng(0).normal(size=(200, 6, 30))
    for packet in range(1, len(power)):
        power[packet] += memory * power[packet - 1]
    statistic = widetect.motion_statistic(np.sqrt(20 + power).astype(np.float32))
    assert statistic == pytest.approx(memory, abs=0.02)


def test_sied_measures_the_variance_of_the_tones_variances():
    amplitude = room("walk").amplitude[:100]
    variances = (amplitude / amplitude.mean(axis=(0, 2), keepdims=True)).var(axis=0)
    expected = np.log10(variances.var(axis=1))
    assert_allclose(sied.variance_of_variances(amplitude), expected, atol=1e-4)


def test_r_pmd_takes_the_stronger_half_of_the_links_that_change():
    amplitude = np.random.default_rng(0).random((20, 4, 5)) + np.array([1, 9, 3, 2])[:, None]
    amplitude[:10, 1] = 9
    best = r_pmd.best_links(Windows(amplitude, np.array([[0, 10], [5, 20]])))
    assert best.tolist() == [[False, False, True, True], [False, True, True, False]]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_chooses_as_if_it_tried_every_pair_on_every_fold(seed):
    features, noise = np.random.default_rng(seed).normal(size=(2, 160, 2))
    training = training_set(features, np.sin(2 * features[:, 0]) + noise[:, 0] / 2 > 0, 4)
    folds, errors = list(validation_folds(training, 2)), {}
    for c, gamma in product(C_GRID, GAMMA_GRID):
        svc = make_pipeline(StandardScaler(), SVC(C=c, gamma=gamma, class_weight="balanced"))
        errors[c, gamma] = 1 - cross_val_score(
            svc, features, training.motion, cv=folds, scoring="balanced_accuracy"
        )
    best = min(errors.values(), key=np.mean)
    good = [pair for pair, own in errors.items() if own.mean() <= best.mean() + sem(best)]
    nearest = min(good, key=lambda pair: abs(np.log2(pair) - [3, -5]).sum())
    assert nearest != (PAPER_C, PAPER_GAMMA)
    assert search_svm(training, SvmSettings()) == pytest.approx((*nearest, errors[nearest].mean()))
