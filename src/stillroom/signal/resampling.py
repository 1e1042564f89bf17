"""An even clock for packets that came unevenly, with its gaps left open."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S, Capture
from stillroom.errors import CaptureError
from stillroom.signal.checks import (
    batches,
    require_packets,
    require_positive,
    require_room,
    require_steady_phase,
)

MIN_BRIDGE_S = 0.25
BRIDGED_INTERVALS = 5

# Packets that come this much faster than the new clock alias too little to be worth filtering.
_RATE_SLACK = 0.1
_EVEN_WITHIN = 0.01
_STEADY_SPREAD = 0.25


def resample(
    capture: Capture, rate_hz: float | None = None, *, max_gap_s: float | None = None
) -> Capture:
    """The capture at every multiple of `1 / rate_hz` seconds; by default at about its own rate.

    Values lie on straight lines between packets. For a lower rate they are also low-passed, by
    `scipy.signal.resample_poly`, so that fast motion does not alias. Not causal: it looks one
    packet ahead, or ten samples when it lowers the rate.

    Where packets are more than `max_gap_s` apart, the samples between them are NaN. The default is
    0.25 s or five usual intervals, whichever is longer. A packet with some NaN counts as lost, and
    one that is all NaN stays a gap. Raw phase cannot be interpolated, and is refused. `rssi_dbm`
    is resampled too, and `reported` is dropped.

    >>> csi = np.reshape([0, 3, 4, 9], (4, 1, 1))
    >>> capture = Capture(csi=csi, time_s=[0, 0.15, 0.2, 0.5], subcarriers=[1])
    >>> resample(capture, 10, max_gap_s=0.2).csi.ravel().tolist()
    [0.0, 2.0, 4.0, nan, nan, 9.0]
    """
    require_packets(capture)
    require_positive(rate_hz=rate_hz, max_gap_s=max_gap_s)
    capture, runs = unbroken_runs(capture, max_gap_s)
    own_hz = usual_rate_hz(capture.time_s)
    rate_hz = rate_hz or default_rate_hz(capture.time_s)
    require_room(
        (capture.duration_s * rate_hz + 1) * capture.csi[0].size,
        "lower the rate, or take a part with between()",
    )
    slots = capture.time_s * rate_hz
    nearest = np.rint(slots).astype(np.int64)
    time_s = np.arange(nearest[0], nearest[-1] + 1) / rate_hz
    factor = max(1, math.ceil(own_hz / rate_hz - _RATE_SLACK))
    csi = np.full((len(time_s), *capture.csi.shape[1:]), np.nan, capture.csi.dtype)
    rssi_dbm = None if capture.rssi_dbm is None else np.full(len(time_s), np.nan, np.float32)
    is_in_step = len(time_s) >= len(slots) and abs(slots - nearest).max() < _EVEN_WITHIN
    if not (is_in_step and all((np.diff(nearest[run]) == 1).all() for run in runs)):
        require_steady_phase(capture, "resampling")
    for run in runs:
        first, last = nearest[run][[0, -1]]
        rows = slice(first - nearest[0], last - nearest[0] + 1)
        finer_s = np.arange(first * factor, last * factor + 1) / (rate_hz * factor)
        csi[rows] = _decimated(_interpolated(capture[run], finer_s), factor)
        if rssi_dbm is not None and capture.rssi_dbm is not None:
            rssi_dbm[rows] = np.interp(time_s[rows], capture.time_s[run], capture.rssi_dbm[run])
    return Capture(
        csi=csi,
        time_s=time_s,
        subcarriers=capture.subcarriers,
        rssi_dbm=rssi_dbm,
        stream=capture.stream,
    )


def is_finite(capture: Capture) -> NDArray[np.bool_]:
    """`(time,)`: whether all of a packet's values are numbers."""
    return np.asarray(np.isfinite(capture.csi.view(np.float32)).all(axis=(1, 2)))


def finite_packets(capture: Capture) -> Capture:
    finite = is_finite(capture)
    if not finite.any():
        raise CaptureError(
            "every packet holds a NaN or an infinity; leave out those links or tones"
        )
    return capture if finite.all() else capture[finite]


def default_rate_hz(time_s: NDArray[np.float64]) -> float:
    """Rounded, since a clock a little off the sender's makes the noise swell and fade."""
    return even_rate_hz(time_s) or float(f"{usual_rate_hz(time_s):.2g}")


def usual_rate_hz(time_s: NDArray[np.float64]) -> float:
    """Packets per second, not counting gaps."""
    intervals_s = np.diff(time_s)
    if not intervals_s.any():
        raise CaptureError(
            "this needs two packets and a running clock; read the file with rate_hz (--rate)"
        )
    # Bursts make the median interval useless, and long silences the mean.
    usual_s = intervals_s[intervals_s <= max(GAP_S, np.median(intervals_s[intervals_s > 0]))]
    shorter_s = usual_s[usual_s <= _bridge_s(1 / usual_s.mean())]
    usual_s = shorter_s if 2 * shorter_s.sum() > usual_s.sum() else usual_s
    mean_s = usual_s.mean()
    low_s, median_s, high_s = np.percentile(usual_s, [20, 50, 80])
    # On a steady link the median is the sender's pace, however many packets were lost.
    is_steady = high_s - low_s < _STEADY_SPREAD * median_s and mean_s < 1.5 * median_s
    return float(1 / (median_s if is_steady else mean_s))


def even_rate_hz(time_s: NDArray[np.float64]) -> float | None:
    """The rate of a clock that is even already."""
    intervals_s = np.diff(time_s)
    if not intervals_s.any() or np.ptp(intervals_s) > _EVEN_WITHIN * intervals_s.mean():
        return None
    return float(f"{1 / intervals_s.mean():.12g}")


def unbroken_runs(capture: Capture, max_gap_s: float | None = None) -> tuple[Capture, list[slice]]:
    """The finite packets, and their stretches between gaps."""
    finite = finite_packets(capture)
    is_gap = np.diff(finite.time_s) > (max_gap_s or _bridge_s(usual_rate_hz(finite.time_s)))
    if finite is not capture:
        is_blank = np.isnan(capture.csi).all(axis=(1, 2))
        is_gap |= np.diff(is_blank.cumsum()[is_finite(capture)]) > 0
    firsts = np.flatnonzero(is_gap) + 1
    return finite, [slice(*ends) for ends in pairwise([0, *firsts.tolist(), len(finite)])]


def _bridge_s(rate_hz: float) -> float:
    return max(MIN_BRIDGE_S, BRIDGED_INTERVALS / rate_hz)


def _interpolated(capture: Capture, time_s: NDArray[np.float64]) -> NDArray[Any]:
    """Held at its ends."""
    places = np.interp(time_s, capture.time_s, np.arange(len(capture)))
    before = places.astype(np.intp)
    after = np.minimum(before + 1, len(capture) - 1)
    share = (places - before).astype(np.float32)[:, None, None]
    values = capture.csi.view(np.float32)
    result = values[before]
    for rows in batches(len(result), result[0].size):
        result[rows] += share[rows] * (values[after[rows]] - result[rows])
    return result.view(capture.csi.dtype)


def _decimated(csi: NDArray[Any], factor: int) -> NDArray[Any]:
    if factor == 1 or len(csi) == 1:
        return csi
    from scipy.signal import resample_poly

    values = resample_poly(csi.view(np.float32), 1, factor, padtype="edge")
    return np.ascontiguousarray(values, np.float32).view(csi.dtype)
