import numpy as np
import pytest
from scipy import stats

from stillroom.evaluate.intervals import UNKNOWN, median, proportion, rate_per_hour


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_independent_trials_get_the_exact_binomial_interval(hits):
    exact = stats.binomtest(hits, 40).proportion_ci()
    assert proportion(np.arange(40) < hits) == pytest.approx((hits / 40, *exact))


def test_repeating_each_trial_does_not_narrow_the_interval():
    hits = np.arange(40) < 30
    assert proportion(100 * hits, np.full(40, 100)) == pytest.approx(proportion(hits))


def test_the_interval_holds_when_recordings_fail_together():
    rng = np.random.default_rng(0)
    recording = np.repeat(np.arange(12), 30)
    trials = [rng.random(360) < rng.beta(2, 0.5, 12)[recording] for _ in range(300)]

    def coverage(clusters):
        estimates = [proportion(hits, clusters=clusters) for hits in trials]
        return np.mean([estimate.low <= 0.8 <= estimate.high for estimate in estimates])

    assert coverage(None) < 0.6
    assert coverage(recording) > 0.92


def test_a_rate_gets_the_exact_poisson_interval():
    estimate = rate_per_hour(5, 1800)
    assert estimate.value == 10
    assert stats.poisson.sf(4, estimate.low / 2) == pytest.approx(0.025)
    assert stats.poisson.cdf(5, estimate.high / 2) == pytest.approx(0.025)


def test_too_little_data_gives_no_figure():
    assert proportion([]) == proportion([0], [0]) == rate_per_hour(0, 0) == median([]) == UNKNOWN
    assert median([1, 2, 3]) == (2, None, None)
    assert (UNKNOWN.text(), median([1, 2, 3]).text()) == ("-", "2.0")
