"""SIED (Lv et al.): the variance across tones of each tone's variance, a hidden Markov model.

With `variant="svm"`, the form that the correlation paper compares against: its own preprocessing,
and an SVM in place of the Markov model.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.correlation_svm import RivalSettings, preprocessed
from stillroom.detect.windowed import Extractor, WindowMethod
from stillroom.detect.windowed.boundaries import Threshold, learn_svm, stored_svm
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.measurements import TrainingFeatures
from stillroom.jit import vector_kernel
from stillroom.methods.model import Fitted
from stillroom.signal.stored import Arrays, Floats
from stillroom.signal.windows import Windows

DWELL_S = 20.0
"""How long a state lasts on average. Labelled spans hold one state each, so they cannot say."""

_LOG_ODDS_PER_SCORE = 4.0


@vector_kernel
def variance_of_variances(amplitude: NDArray[np.float32]) -> Floats:
    """Per link of `(time, link, tone)`: as log10, with the link's mean amplitude as its unit."""
    count, links, tones = amplitude.shape
    columns = amplitude.reshape(count, links * tones)
    sums, squares = np.zeros(links * tones), np.zeros(links * tones)
    for packet in range(count):
        for k in range(links * tones):
            change = np.float64(columns[packet, k] - columns[0, k])
            sums[k] += change
            squares[k] += change * change
    found = np.empty(links)
    for link in range(links):
        level = mean = spread = 0.0
        for k in range(link * tones, (link + 1) * tones):
            squares[k] = squares[k] / count - (sums[k] / count) ** 2
            level += (columns[0, k] + sums[k] / count) / tones
            mean += squares[k] / tones
        for k in range(link * tones, (link + 1) * tones):
            spread += (squares[k] - mean) ** 2 / tones
        found[link] = np.log10(max(spread / max(level, 1e-30) ** 4, 1e-20))
    return found


class MarkovFilter:
    """The forward algorithm for two states; each call goes on from the last."""

    def __init__(self, switch_probability: float) -> None:
        self._switch = switch_probability
        self._motion = switch_probability

    def log_odds(self, evidence: Floats) -> Floats:
        """From each window's log likelihood ratio to the log odds of motion so far."""
        odds = np.empty(len(evidence))
        for index, ratio in enumerate(evidence.tolist()):
            prior = self._motion * (1 - self._switch) + (1 - self._motion) * self._switch
            odds[index] = posterior = math.log(prior / (1 - prior)) + ratio
            self._motion = (1 + math.tanh(posterior / 2)) / 2
        return odds


class Sied(WindowMethod[RivalSettings]):
    settings_type = RivalSettings

    def extractor(self, settings: RivalSettings) -> Extractor:
        def extract(windows: Windows) -> Floats:
            series = preprocessed(windows) if settings.variant == "svm" else windows
            per_link = np.array(list(map(variance_of_variances, series)))
            return windows.median_over_links(per_link[:, :, None])

        return extract

    def learn(self, training: TrainingFeatures, settings: RivalSettings) -> Fitted:
        if settings.variant == "svm":
            return learn_svm(training, settings)
        # Gaussian emissions of one variance: their log likelihood ratio is a straight line.
        quiet, moving = (training.features[training.motion == state, 0] for state in (False, True))
        variance = max((quiet.var() + moving.var()) / 2, 1e-6)
        distance = max(moving.mean() - quiet.mean(), 1e-6)
        line = Threshold((quiet.mean() + moving.mean()) / 2, variance / distance)
        return Fitted(line.to_arrays(), {"threshold": round(float(line.level), 3)})

    def scorer(self, arrays: Arrays, settings: RivalSettings) -> Scorer:
        if settings.variant == "svm":
            return stored_svm(arrays, 1).margin
        line = Threshold.from_arrays(arrays)
        markov = MarkovFilter(settings.step_s / DWELL_S)
        # Overlapping windows repeat one another's evidence.
        fresh = min(1.0, settings.step_s / settings.window_s)

        def score(features: Floats) -> Floats:
            return markov.log_odds(fresh * line.score(features[:, 0])) / _LOG_ODDS_PER_SCORE

        return score
