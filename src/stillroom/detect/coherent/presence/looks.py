"""What one look at the window finds."""

from typing import NamedTuple

import numpy as np

from stillroom.detect.coherent.presence import repeats, signs
from stillroom.detect.coherent.presence.samples import (
    BEGUN_S,
    CONFIRMED_S,
    LOOK_S,
    LOOKED_S,
    SURGED_S,
    SWITCHING_ODDS,
    WINDOW_SAMPLES,
    Samples,
)
from stillroom.detect.coherent.ticks import COSINES, Doubles

FEWEST_MEASURED = 24
"""The noise in eight directions cannot be told from fewer samples."""
LEAST_STILL_SHARE = 0.85
"""Of the latest 16 s. A spectrum of less shows the holes, or the walk."""
AFTER_SURGE_S = 2 * LOOK_S
"""The onset of noise would pass for a fidget in the look that it falls in, or in the next."""
FIRST_BREATH_S = 35.0
"""A breath takes about this long to show on a stream that has just begun, as after a restart."""
MOST_NOISE_DB = -34.0
"""Of a sample in the best band. Above it only a walk would show."""
SWITCHING_LOOKS, STEADY_LOOKS = 3, 8
"""A link that jumps between shapes in so many looks in a row hides fidgets and often breaths, until
it has been steady for the second number. A good link does it for a look or two."""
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
    is_overtone: bool = False
    """That rate is a multiple of something slower, and so nobody's."""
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
        self._repeats = np.zeros(repeats.LAGS)
        self._averaged = self._switching_looks = self._doubted_looks = 0

    def look(self, rhythm_db: Doubles) -> Look:
        """A breath must stand out from `rhythm_db`, which has a level for each rate."""
        samples = self._samples
        window, worth, running = samples.window, samples.worth, samples.running.tolist()
        now_s = running[LOOKED_S]
        if now_s - running[CONFIRMED_S] < LOOK_S:  # They will breathe somewhere else.
            self._averaged = 0
        is_switching = running[SWITCHING_ODDS] >= 0
        is_steady = self._follow_switching(is_switching)
        measured, still_share, is_even = samples.count()
        if measured < FEWEST_MEASURED:
            return Look(now_s, can_tell=False)
        noise_db = signs.measure_noise(window, worth, self._noise, self._white)
        fidget_db = -np.inf
        if is_even and not is_switching and now_s - running[SURGED_S] > AFTER_SURGE_S:
            fidget_db = signs.fidget_db(window, worth, self._noise, self._white)
        if still_share < LEAST_STILL_SHARE:
            return Look(now_s, can_tell=False, fidget_db=fidget_db)
        self._averaged = min(self._averaged + 1, AVERAGED_LOOKS)
        share = 1 / self._averaged
        signs.add_spectra(window, worth, self._white, _BASIS, share, self._lines, self._spectra)
        signs.find_peaks(self._spectra, self._lines, self._noise, self._directions, self._peaks)
        repeats.add_repeats(worth, self._white, share, self._repeats)
        breath_db, latest_db, per_min = signs.best_peak(self._peaks, rhythm_db)
        if latest_db < breath_db - GONE_DB:
            self._averaged = 0
        breaths_db = breath_db - CHANCE_DB * share, latest_db - CHANCE_DB * share
        has_waited = now_s - running[BEGUN_S] > FIRST_BREATH_S
        can_tell = has_waited and is_steady and noise_db < MOST_NOISE_DB
        is_overtone = repeats.is_overtone(self._repeats, per_min)
        return Look(now_s, can_tell, fidget_db, *breaths_db, per_min, is_overtone, self._peaks[0])

    def _follow_switching(self, is_switching: bool) -> bool:
        """Whether the link is steady."""
        self._switching_looks = self._switching_looks + 1 if is_switching else 0
        if self._switching_looks >= (1 if self._doubted_looks else SWITCHING_LOOKS):
            self._doubted_looks = STEADY_LOOKS
        elif self._doubted_looks:
            self._doubted_looks -= 1
        return not self._doubted_looks
