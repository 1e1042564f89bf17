"""Filters along time. Each stretch between gaps is filtered alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError
from stillroom.jit import kernel
from stillroom.signal.checks import batches, require_packets, require_positive, require_steady_phase
from stillroom.signal.resampling import (
    even_rate_hz,
    is_finite,
    unbroken_runs,
    usual_rate_hz,
)

MAX_HAMPEL_PACKETS = 2001
MAX_ORDER = 16

_MAD_TO_SIGMA = 1.4826
_MIN_REACH = 3


def hampel_filter(capture: Capture, *, window_s: float = 0.1, sigmas: float = 3.0) -> Capture:
    """Replace each value that is far from the median of the `window_s` around it by that median.

    Far means more than `sigmas` standard deviations, taken as 1.4826 times the window's median
    absolute deviation. All other values, the shape and the units stay. A window holds 7 to 2001
    packets, on any clock. Real and imaginary parts are filtered apart, and raw phase is refused.
    Not causal: it looks half a window ahead. Source: Pearson et al., "Generalized Hampel filters",
    EURASIP Journal on Advances in Signal Processing 2016.

    >>> csi = np.reshape([1, 2, 3, 40, 5, 6, 7], (7, 1, 1))
    >>> capture = Capture(csi=csi, time_s=np.arange(7) / 30, subcarriers=[1])
    >>> hampel_filter(capture).csi.ravel().tolist()
    [1.0, 2.0, 3.0, 5.0, 5.0, 6.0, 7.0]
    """
    require_packets(capture)
    require_positive(window_s=window_s, sigmas=sigmas)
    finite, runs = unbroken_runs(capture)
    require_steady_phase(finite, "the Hampel filter")
    reach = max(_MIN_REACH, round(window_s * usual_rate_hz(finite.time_s) / 2))
    if 2 * reach + 1 > MAX_HAMPEL_PACKETS:
        raise SettingError(
            f"a window of {window_s:g} s holds over {MAX_HAMPEL_PACKETS} packets; "
            "shorten it, or resample to a lower rate"
        )
    filtered, places = capture.csi.copy(), np.flatnonzero(is_finite(capture))
    values = filtered.view(np.float32).reshape(len(capture), -1)
    source = capture.csi.view(np.float32).reshape(values.shape)
    for run in runs:
        rows = np.pad(places[run], reach, mode="reflect")
        _hampel(source, rows, reach, np.float32(1 / (sigmas * _MAD_TO_SIGMA)), values)
    return replace(capture, csi=filtered)


@kernel
def _hampel(
    source: NDArray[np.float32],
    rows: NDArray[np.intp],
    reach: int,
    scale: np.float32,
    result: NDArray[np.float32],
) -> None:
    """Keeps each column's window sorted without a branch, so that columns go side by side."""
    size, columns = 2 * reach + 1, source.shape[1]
    ranked = np.full((size + 1, columns), np.inf, np.float32)
    carried, limit = np.empty(columns, np.float32), np.empty(columns, np.float32)
    closer = np.empty(columns, np.int32)
    nothing = ranked[size]
    for step in range(len(rows)):
        leaving = source[rows[step - size]] if step >= size else nothing
        carried[:] = source[rows[step]]
        for rank in range(size):
            here, above = ranked[rank], ranked[rank + 1]
            for column in range(columns):
                own, higher, new = here[column], above[column], carried[column]
                kept = own if own < leaving[column] else higher
                here[column], carried[column] = min(kept, new), max(kept, new)
        if step < size - 1:
            continue
        median, middle = ranked[reach], result[rows[step - reach]]
        for column in range(columns):
            limit[column], closer[column] = scale * abs(middle[column] - median[column]), 0
        # The median deviation is under the limit if most deviations are.
        for rank in range(size):
            here = ranked[rank]
            for column in range(columns):
                closer[column] += abs(here[column] - median[column]) < limit[column]
        for column in range(columns):
            if closer[column] > reach:
                middle[column] = median[column]


def band_filter(
    capture: Capture,
    low_hz: float | None = None,
    high_hz: float | None = None,
    *,
    order: int = 4,
    causal: bool = False,
) -> Capture:
    """Keep what changes at `low_hz` to `high_hz`. Leave one out for a low-pass or a high-pass.

    A Butterworth filter, from `scipy.signal.butter`. It runs forwards and backwards, so that
    nothing is delayed and the edges of the band are 6 dB down. With `causal` it runs forwards only:
    3 dB, and a delay. Either way it needs a few periods of the lower edge to settle, also after a
    gap. The clock must be even: `resample` first. Shape, units and gaps stay. With `low_hz`,
    amplitudes swing about 0, so read them from `.csi`.

    >>> time_s = np.arange(1000) / 50
    >>> breath, fan = np.sin(2 * np.pi * 0.25 * time_s), np.sin(2 * np.pi * 12 * time_s)
    >>> capture = Capture(csi=(9 + breath + fan)[:, None, None], time_s=time_s, subcarriers=[1])
    >>> round(float(band_filter(capture, high_hz=1).csi[250, 0, 0]), 2)  # the top of a breath
    10.0
    """
    from scipy import signal

    require_packets(capture)
    require_positive(low_hz=low_hz, high_hz=high_hz)
    if not (rate_hz := even_rate_hz(capture.time_s)):
        raise CaptureError("a band filter needs an even clock; apply resample first")
    edges_hz = [edge for edge in (low_hz, high_hz) if edge]
    if not edges_hz or (low_hz or 0) >= (high_hz or np.inf) or edges_hz[-1] >= rate_hz / 2:
        raise SettingError(
            f"give low_hz, high_hz or both, in that order and under {rate_hz / 2:g} Hz, "
            "which is half the packet rate"
        )
    if not isinstance(order, int | np.integer) or not 1 <= order <= MAX_ORDER:
        raise SettingError(f"order is a whole number from 1 to {MAX_ORDER}, not {order!r:.40}")
    require_steady_phase(capture, "a band filter")
    kind = "bandpass" if low_hz and high_hz else "highpass" if low_hz else "lowpass"
    sections = signal.butter(order, np.squeeze(edges_hz), kind, fs=rate_hz, output="sos")
    at_rest = signal.sosfilt_zi(sections)[:, None]
    source = capture.csi.view(np.float32).reshape(len(capture), -1)
    filtered = np.full_like(source, np.nan)
    bounds = np.flatnonzero(np.diff(is_finite(capture), prepend=False, append=False))
    for first, end in bounds.reshape(-1, 2):
        padding = min(end - first - 1, round(3 * rate_hz / edges_hz[0]))
        for columns in batches(source.shape[1], max(1, (end - first) // 16)):
            series = np.ascontiguousarray(source[first:end, columns].T, np.float64)
            if causal:
                series, _ = signal.sosfilt(sections, series, zi=at_rest * series[:, :1])
            else:
                # Scipy's odd padding pivots on the last sample, whose noise would become a step.
                series = signal.sosfiltfilt(sections, series, padtype="even", padlen=padding)
            filtered[first:end, columns] = series.T
    return replace(capture, csi=filtered.view(capture.csi.dtype).reshape(capture.csi.shape))
