"""The correlation paper, written plainly with the usual libraries and nothing from Stillroom.

The tests compare Stillroom's stages with it, and the benchmark compares their speed.
"""

import numpy as np
import pywt
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import minmax_scale


def outlier_factors(points, neighbours):
    return -LocalOutlierFactor(n_neighbors=neighbours).fit(points).negative_outlier_factor_


def sure_threshold(coefficients):
    """For noise of deviation 1."""
    squares = np.sort(coefficients**2)
    count = len(squares)
    rank = np.arange(1, count + 1)
    risks = count - 2 * rank + np.cumsum(squares) + (count - rank) * squares
    return np.sqrt(squares[risks.argmin()])


def denoise(series):
    levels = min(2, pywt.dwt_max_level(len(series), "db8"))
    if not levels:
        return series
    approximation, *details = pywt.wavedec(series, "db8", level=levels)
    noise = np.median(np.abs(details[-1])) / 0.6745
    details = [pywt.threshold(d, noise * sure_threshold(d / noise), "soft") for d in details]
    return pywt.waverec([approximation, *details], "db8")[: len(series)]


def features(time_s, amplitude, *, history, rho=0.7):
    """Rows of time, D and G for 2 s windows every 0.1 s, once 1.5 s of packets have come."""
    tones = amplitude.shape[2]
    upper = np.triu_indices(tones, 1)
    recent, rows = [], []
    for last in np.unique(np.floor(10 * time_s + 1e-6), return_index=True)[1]:
        first = np.searchsorted(time_s, time_s[last] - 2 + 1e-7)
        if time_s[last] - time_s[first] < 1.5 - 1e-7:
            continue
        window = amplitude[first : last + 1].astype(np.float64)
        factors = outlier_factors(window.reshape(len(window), -1), round(0.4 * len(window)))
        window = np.apply_along_axis(denoise, 0, window[factors <= 1.5])
        matrices = [np.corrcoef(minmax_scale(link).T) for link in window.swapaxes(0, 1)]
        recent = [*recent, [matrix[upper] for matrix in matrices]][-history:]
        variances = np.var(recent, axis=0).mean(axis=1) if len(recent) > 1 else np.var(recent[0], 1)
        matrix = matrices[variances.argmin()]
        general = matrix[upper][matrix[upper] > rho].sum() / len(upper[0])
        rows.append((time_s[last], np.diag(matrix, 1).sum() / (tones - 1), general))
    return np.array(rows)
