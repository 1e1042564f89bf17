"""Signs of life in a window of samples: a fidget, and a peak at the rate of a breath.

Both are weighed against the link's own quick noise, direction by direction, because a radio's
flutter keeps to a few directions and a body's change seldom lies along them.
"""

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.presence.samples import (
    LOOK_SAMPLES,
    MEASURED,
    REPEATED,
    SAMPLE_S,
    WINDOW_SAMPLES,
)
from stillroom.detect.coherent.ticks import COSINES, Doubles, Singles
from stillroom.jit import vector_kernel

EVEN_NOISE = 0.05
"""No direction is taken to have less than this share of the mean noise."""
MEAN_SAMPLES, LAG_SAMPLES = 4, 8
"""A fidget is the change between means over 1 s that are 2 s apart."""
LARGEST_STEP = 1.3
"""In the search for a breath, steps are cut down to this many times the median, as a fidget's
spectrum would bury it."""

FIRST_PER_MIN, LAST_PER_MIN = 2, 43
"""Spectra have a line for each whole rate from the one to the other."""
RATES_PER_MIN = np.arange(6, 37)
DRIFT_PER_MIN = 8.0
"""Below about this rate an empty room's spectrum rises, so ours is turned down there."""
SLOW_DB = np.interp(RATES_PER_MIN, (6, 12), (5, 0))
"""It still makes humps there, so a slow breath must stand out further."""
NEAR_LINES, FAR_LINES = 4, 12
"""A line is compared with those that are this far away on either side."""
NOISE_WEIGHT = np.float32(3)
"""Noise is added to them, or the best direction would be one that is empty by chance."""
LEAST_BASE_DB = 5.0
"""A line this far over the median, at a half or a third of the best rate, is the true one."""
LINES = LAST_PER_MIN - FIRST_PER_MIN + 1


def spectrum_basis() -> Singles:
    """`(line, real and imaginary, sample)`: tapered, blind to a trend, and of unit power."""
    time_s = (np.arange(WINDOW_SAMPLES) + 0.5) * SAMPLE_S
    edge = np.minimum(time_s, time_s[::-1]) / (WINDOW_SAMPLES * SAMPLE_S / 4)
    taper = np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2
    per_min = np.arange(FIRST_PER_MIN, LAST_PER_MIN + 1)[:, None]
    radians, gain = 2 * np.pi * per_min / 60 * time_s, per_min / np.hypot(per_min, DRIFT_PER_MIN)
    waves = np.stack([gain * np.cos(radians), gain * np.sin(radians)], axis=1) * taper
    trend = np.stack([np.ones(WINDOW_SAMPLES), time_s], axis=1)
    waves -= waves @ trend @ np.linalg.pinv(trend)
    return np.asarray(waves / np.linalg.norm(taper), np.float32)


@vector_kernel
def _factor(matrix: Singles, root: Singles) -> None:
    """Cholesky's, with the inverse of each diagonal entry in its place."""
    for row in range(COSINES):
        for column in range(row + 1):
            rest = matrix[row, column]
            for done in range(column):
                rest -= root[row, done] * root[column, done]
            if row == column:
                root[row, row] = 1 / np.sqrt(max(rest, np.float32(1e-14)))
            else:
                root[row, column] = rest * root[column, column]


@vector_kernel
def _whiten(root: Singles, series: Singles, white: Singles) -> None:
    for row in range(COSINES):
        for age in range(WINDOW_SAMPLES):
            white[row, age] = series[row, age]
        for done in range(row):
            share = root[row, done]
            for age in range(WINDOW_SAMPLES):
                white[row, age] -= share * white[done, age]
        for age in range(WINDOW_SAMPLES):
            white[row, age] *= root[row, row]


@vector_kernel
def measure_noise(
    window: Singles, worth: NDArray[np.int8], noise: Singles, white: Singles
) -> float:
    """Each band's covariance of what is too quick for a body at rest, and the window over it.

    It returns the best band's noise in dB, going by the direction that has least: a fan adds none.
    """
    least = np.inf
    ages = np.flatnonzero(worth == MEASURED)
    bends, root = np.empty((COSINES, len(ages) - 2), np.float32), np.empty_like(noise[0])
    for band in range(len(window)):
        for cosine in range(COSINES):
            own = window[band, cosine]
            for bend in range(len(ages) - 2):
                middle = own[ages[bend + 1]]
                bends[cosine, bend] = own[ages[bend]] - middle + own[ages[bend + 2]] - middle
        total = 1e-11
        for row in range(COSINES):
            for column in range(row + 1):
                both = np.float32(0)
                for bend in range(len(ages) - 2):
                    both += bends[row, bend] * bends[column, bend]
                # A second difference has six times the variance of its terms.
                noise[band, row, column] = noise[band, column, row] = both / (6 * len(ages) - 12)
            total += noise[band, row, row]
        for row in range(COSINES):
            if noise[band, row, row] > 0:
                least = min(least, noise[band, row, row])
            noise[band, row, row] += EVEN_NOISE * total / COSINES
        _factor(noise[band], root)
        _whiten(root, window[band], white[band])
    return float(10 * np.log10(least * COSINES))


@vector_kernel
def _change(series: Singles, last: int) -> float:
    power = np.float32(0)
    for cosine in range(COSINES):
        change = np.float32(0)
        for age in range(last - MEAN_SAMPLES + 1, last + 1):
            change += series[cosine, age] - series[cosine, age - LAG_SAMPLES]
        power += change * change
    return float(power / MEAN_SAMPLES**2)


@vector_kernel
def fidget_db(window: Singles, worth: NDArray[np.int8], noise: Singles, white: Singles) -> float:
    """The largest change among the new samples: the mean of its size and its clarity, in dB."""
    size = clarity = 1e-12
    for last in range(WINDOW_SAMPLES - LOOK_SAMPLES, WINDOW_SAMPLES):
        if min(worth[last], worth[last - LAG_SAMPLES - MEAN_SAMPLES + 1]) < REPEATED:
            continue
        weighted = weights = over = 0.0
        for band in range(len(window)):
            total = 0.0
            for cosine in range(COSINES):
                total += noise[band, cosine, cosine]
            if total > 1e-10:  # or it is dead
                weighted, weights = (
                    weighted + _change(window[band], last) / total,
                    weights + 1 / total,
                )
                over += _change(white[band], last)
        size = max(size, weighted / max(weights, 1.0))
        clarity = max(clarity, over / len(window) / (2 * COSINES / MEAN_SAMPLES))
    return float(5 * np.log10(size * clarity))


@vector_kernel
def add_spectra(
    window: Singles,
    worth: NDArray[np.int8],
    white: Singles,
    basis: Singles,
    share: float,
    lines: Singles,
    spectra: Singles,
) -> None:
    """Put the window's `(band, line, 2, cosine)` in `lines`, and average them into `spectra`."""
    power, calm = np.zeros(WINDOW_SAMPLES, np.float32), np.empty_like(window[0])
    for band in range(len(window)):
        for cosine in range(COSINES):
            own = white[band, cosine]
            for age in range(2, WINDOW_SAMPLES - 1):
                power[age] += (own[age] - own[age - 1]) ** 2 + (own[age + 1] - own[age - 2]) ** 2
    kept = np.minimum(
        np.sqrt(LARGEST_STEP**2 * np.median(power[worth >= REPEATED]) / (power + 1e-20)), 1
    )
    for band in range(len(window)):
        for cosine in range(COSINES):
            level, own = np.float32(0), window[band, cosine]
            calm[cosine, 0] = 0
            for age in range(1, WINDOW_SAMPLES):
                level += np.float32(kept[age]) * (own[age] - own[age - 1])
                calm[cosine, age] = level
        for line in range(LINES):
            for cosine in range(COSINES):
                real = imaginary = np.float32(0)
                for age in range(WINDOW_SAMPLES):
                    real += basis[line, 0, age] * calm[cosine, age]
                    imaginary += basis[line, 1, age] * calm[cosine, age]
                lines[band, line, 0, cosine], lines[band, line, 1, cosine] = real, imaginary
            own, mean = lines[band, line], spectra[band, line]
            for row in range(COSINES):
                for column in range(COSINES):
                    both = own[0, row] * own[0, column] + own[1, row] * own[1, column]
                    mean[row, column] += (both - mean[row, column]) * np.float32(share)


@vector_kernel
def _along(matrix: Singles, direction: Singles) -> float:
    power = np.float32(0)
    for row in range(COSINES):
        for column in range(COSINES):
            power += direction[row] * matrix[row, column] * direction[column]
    return float(power)


@vector_kernel
def _turn_towards_peak(peak: Singles, root: Singles, direction: Singles, work: Singles) -> None:
    """One step of the power method for the direction with the most `peak` over its background."""
    for row in range(COSINES):
        rest = np.float32(0)
        for column in range(COSINES):
            rest += peak[row, column] * direction[column]
        for done in range(row):
            rest -= root[row, done] * work[done]
        work[row] = rest * root[row, row]
    length = np.float32(1e-30)
    for row in range(COSINES - 1, -1, -1):
        rest = work[row]
        for done in range(row + 1, COSINES):
            rest -= root[done, row] * direction[done]
        direction[row] = rest * root[row, row]
        length += direction[row] ** 2
    for row in range(COSINES):  # Never quite zero, from where it could not turn again.
        direction[row] = direction[row] / np.sqrt(length) + np.float32(1e-6)


@vector_kernel
def _mean_between(sums: Singles, first: int, last: int, noise: Singles, mean: Singles) -> None:
    share = np.float32(1 / (last - first + 1))
    for row in range(COSINES):
        for column in range(COSINES):
            summed = sums[last + 1, row, column] - sums[first, row, column]
            mean[row, column] = share * summed + NOISE_WEIGHT * noise[row, column]


@vector_kernel
def find_peaks(
    spectra: Singles, lines: Singles, noise: Singles, directions: Singles, peaks: Doubles
) -> None:
    """`(2, rate)`: the power at `RATES_PER_MIN` over that beside them, on average and just now.

    Each is taken along its own best direction, and mostly against the higher side, so that a slope
    is no peak.
    """
    work = np.empty((5, COSINES, COSINES), np.float32)
    below, above, beside, root = work[0], work[1], work[2], work[3]
    sums = np.zeros((LINES + 1, COSINES, COSINES), np.float32)
    peaks[:] = 0
    for band in range(len(spectra)):
        for line in range(LINES):
            for row in range(COSINES):
                for column in range(COSINES):
                    own = spectra[band, line, row, column]
                    sums[line + 1, row, column] = sums[line, row, column] + own
        for rate in range(len(RATES_PER_MIN)):
            line = RATES_PER_MIN[rate] - FIRST_PER_MIN
            first, last = max(line - FAR_LINES, 0), min(line + FAR_LINES, LINES - 1)
            _mean_between(sums, first, max(line - NEAR_LINES, 1), noise[band], below)
            _mean_between(sums, line + NEAR_LINES, last, noise[band], above)
            for row in range(COSINES):
                for column in range(COSINES):
                    beside[row, column] = below[row, column] + above[row, column]
            _factor(beside, root)
            direction = directions[band, rate]
            for _ in range(2):
                _turn_towards_peak(spectra[band, line], root, direction, work[4, 0])
            low, high = _along(below, direction), _along(above, direction)
            background = (max(low, high) / 2 + (low + high) / 4) * len(spectra) + 1e-30
            real = imaginary = 0.0
            for cosine in range(COSINES):
                real += lines[band, line, 0, cosine] * direction[cosine]
                imaginary += lines[band, line, 1, cosine] * direction[cosine]
            peaks[0, rate] += _along(spectra[band, line], direction) / background
            peaks[1, rate] += (real * real + imaginary * imaginary) / background


@vector_kernel
def best_peak(peaks: Doubles, rhythm_db: Doubles) -> tuple[float, float, float]:
    """Put `peaks` in dB over their median. Return the best, on average and now, and its rate."""
    usual = np.median(peaks[0]) + 1e-30
    for row in range(2):
        for line in range(len(RATES_PER_MIN)):
            peaks[row, line] = 10 * np.log10(peaks[row, line] / usual + 1e-9)
    own_db = peaks[0] - rhythm_db
    best = int((own_db - SLOW_DB).argmax())
    mean_db = own_db[best] - SLOW_DB[best]
    now_db = mean_db + peaks[1, max(best - 2, 0) : best + 3].max() - peaks[0, best]
    # A breath that is deep for the wavelength shows more strongly at twice or thrice its rate.
    for multiple in (3, 2):
        line = round(RATES_PER_MIN[best] / multiple) - RATES_PER_MIN[0]
        if line >= 0 and own_db[line] > max(LEAST_BASE_DB + SLOW_DB[line] / 2, mean_db / 2):
            return mean_db, now_db, max(RATES_PER_MIN[best] / multiple, RATES_PER_MIN[0])
    return mean_db, now_db, float(RATES_PER_MIN[best])
