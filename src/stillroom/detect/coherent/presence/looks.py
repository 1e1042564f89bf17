"""What one look at the window finds."""

from typing import NamedTuple

import numpy as np

from stillroom.detect.coherent.presence import signs
from stillroom.detect.coherent.presence.samples import (
    CONFIRMED_S,
    LOOK_S,
    LOOKED_S,
    SWITCHING_ODDS,
    WINDOW_SAMPLES,
    Samples,
)
from stillroom.detect.coherent.ticks import COSINES, Doubles

FEWEST_MEASURED = 24
"""The noise in eight directions cannot be told from fewer samples."""
LEAST_STILL_SHARE = 0.85
"""Of the latest 16 s. A spectrum of less shows the holes, or the walk."""
MOST_NOISE_DB = -34.0
"""Of a sample in the best band. Above it only a walk would show."""
AVERAGED_LOOKS = 36
CHANCE_DB = 14.0
"""By how much more the highest line of noise stands out in one look than in many."""
GONE_DB = 12.0
"""A peak this far under its own average is forgotten, or the average would linger for minutes."""

_BASIS = signs.spectrum_basis()


class Look(NamedTuple):
    time_s: float
    can_tell: bool
    """The link is good enough to show someone who keeps still."""
    fidget_db: float = -np.inf
    """The largest change of late: the mean of its size and of its height over the noise."""
    breath_db: float = -np.inf
    """How far the best line has stood out since the last walk, beyond chance."""
    latest_breath_db: float = -np.inf
    """The same in this window alone."""
    breaths_per_min: float = 0.0
    lines_db: Doubles | None = None
    """How far each rate has stood out. The next look overwrites it."""


class Looker:
    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        bands, rates = len(samples.window), len(signs.RATES_PER_MIN)
        self._noise = np.zeros((bands, COSINES, COSINES), np.float32)
        self._white = np.zeros((bands, COSINES, WINDOW_SAMPLES), np.float32)
        self._lines = np.zeros((bands, signs.LINES, 2, COSINES), np.float32)
        self._spectra = np.zeros((bands, signs.LINES, COSINES, COSINES), np.float32)
        self._directions = np.ones((bands, rates, COSINES), np.float32)
        self._peaks = np.zeros((2, rates))
        self._averaged = 0

    def look(self, rhythm_db: Doubles) -> Look:
        """A breath must stand out from `rhythm_db`, which has a level for each rate."""
        samples = self._samples
        window, worth, running = samples.window, samples.worth, samples.running.tolist()
        now_s = running[LOOKED_S]
        if now_s - running[CONFIRMED_S] < LOOK_S:  # They will breathe somewhere else.
            self._averaged = 0
        measured, still_share, is_even = samples.count()
        if measured < FEWEST_MEASURED:
            return Look(now_s, can_tell=False)
        noise_db = signs.measure_noise(window, worth, self._noise, self._white)
        fidget_db = -np.inf
        if is_even and running[SWITCHING_ODDS] < 0:
            fidget_db = signs.fidget_db(window, worth, self._noise, self._white)
        if still_share < LEAST_STILL_SHARE:
            return Look(now_s, can_tell=False, fidget_db=fidget_db)
        self._averaged = min(self._averaged + 1, AVERAGED_LOOKS)
        share = 1 / self._averaged
        signs.add_spectra(window, worth, self._white, _BASIS, share, self._lines, self._spectra)
        signs.find_peaks(self._spectra, self._lines, self._noise, self._directions, self._peaks)
        breath_db, latest_db, per_min = signs.best_peak(self._peaks, rhythm_db)
        if latest_db < breath_db - GONE_DB:
            self._averaged = 0
        breaths_db = breath_db - CHANCE_DB * share, latest_db - CHANCE_DB * share
        can_tell = noise_db < MOST_NOISE_DB
        return Look(now_s, can_tell, fidget_db, *breaths_db, per_min, self._peaks[0])
