"""How fast the paths of a channel grow and shrink, over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError
from stillroom.signal.alignment import align_packets
from stillroom.signal.checks import batches, require_packets, require_positive, require_room
from stillroom.signal.phase import drop_phase
from stillroom.signal.resampling import even_rate_hz, finite_packets, is_finite, resample
from stillroom.signal.tones import unmirrored
from stillroom.signal.windows import spread_evenly

MOST_TONES = 32
"""Per link. Neighbouring tones move alike, so more would add only time."""

_MIN_SAMPLES = 8
_MIN_TONES_TO_ALIGN = 4
_PACKETS_TO_WEIGH_LINKS = 500
_WINDOW_S = 0.5
_DEFAULT_SAMPLES = 16
_STEPS_PER_WINDOW = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Spectrogram:
    """Power over time and Doppler shift."""

    time_s: NDArray[np.float64]
    """`(time,)`: the middle of each window, on the capture's clock."""
    doppler_hz: NDArray[np.float64]
    """`(frequency,)`, ascending. Times the wavelength, it is the speed at which a path shortens."""
    power: NDArray[np.float32]
    """`(time, frequency)`: the mean over links and tones; NaN where a window touches a gap. A row
    sums to the window's variance, which after `align` is a share of the channel's power."""
    signed: bool
    """Whether approach (positive) and retreat are told apart. If not, `doppler_hz` starts at 0."""
    window_s: float
    """As rounded to whole samples."""
    rate_hz: float
    """Of the even clock that the packets were put on."""


def doppler_spectrogram(
    capture: Capture,
    *,
    window_s: float | None = None,
    step_s: float | None = None,
    rate_hz: float | None = None,
    max_gap_s: float | None = None,
    align: bool = True,
) -> Spectrogram:
    """The short-time Fourier transform of what moves, from a capture as it was read.

    A path that shortens by one wavelength a second shows at +1 Hz. So someone who walks straight
    at both radios at 1 m/s shows at +16 Hz on 2.4 GHz, and shifts beyond half the packet rate
    alias. Amplitudes give the size of a shift but not its sign. Source: Wang et al., "Understanding
    and modeling of WiFi signal based human activity recognition", MobiCom 2015.

    `align` first matches each packet's gain, phase and timing to those just before it, link by
    link, which keeps the sign even with one antenna. Turn it off for what you have prepared
    yourself, such as a filtered `csi_ratio`. `rate_hz` and `max_gap_s` go to `resample`.

    Each Hann window loses its mean, which is the still paths. It lasts 0.5 s by default, but 16
    samples at least, and `step_s` is a fifth of it. Not causal: it looks half a window ahead.

    >>> time_s, tones = np.arange(200) / 100, np.arange(-26, 27)
    >>> echo = 0.1 * np.exp(2j * np.pi * (12 * time_s[:, None, None] - tones * 312_500 * 80e-9))
    >>> found = doppler_spectrogram(Capture(csi=1 + echo, time_s=time_s, subcarriers=tones))
    >>> float(found.doppler_hz[found.power.mean(axis=0).argmax()])
    12.0
    """
    from scipy import fft

    require_packets(capture)
    require_positive(window_s=window_s, step_s=step_s)
    signed = np.iscomplexobj(capture.csi)
    even = resample(_prepared(capture, align), rate_hz, max_gap_s=max_gap_s)
    rate_hz = rate_hz or even_rate_hz(even.time_s) or 1.0
    size = round(window_s * rate_hz if window_s else max(_WINDOW_S * rate_hz, _DEFAULT_SAMPLES))
    if size < _MIN_SAMPLES:
        raise SettingError(
            f"window_s must be {_MIN_SAMPLES / rate_hz:.3g} or more at {rate_hz:g} packets/s"
        )
    if size > len(even):
        raise CaptureError(
            f"the capture lasts {capture.duration_s:.3g} s, less than a window of "
            f"{size / rate_hz:.3g} s"
        )
    step = max(1, round(step_s * rate_hz if step_s else size / _STEPS_PER_WINDOW))
    series = even.csi.reshape(len(even), -1)
    windows = np.lib.stride_tricks.sliding_window_view(series, size, axis=0)[::step]
    length = 2 * fft.next_fast_len(size)
    require_room(len(windows) * length, "lengthen step_s")
    taper = np.hanning(size + 2)[1:-1].astype(np.float32)[:, None]
    power = np.empty((len(windows), length), np.float32)
    for rows in batches(len(windows), series.shape[1] * length):
        part = windows[rows].swapaxes(1, 2)
        moving = (part - (taper.T / taper.sum()) @ part) * taper
        parts = fft.fft(moving, length, axis=1).view(np.float32)
        power[rows] = np.einsum("wfs,wfs->wf", parts, parts)
    if np.isnan(power[:, 0]).all():
        raise CaptureError(
            f"every window of {size / rate_hz:.3g} s touches a gap in the packets; "
            "raise max_gap_s (--max-gap) to interpolate across longer silences"
        )
    power /= series.shape[1] * length * (taper**2).sum()
    if signed:
        power, bins = fft.fftshift(power, axes=1), np.arange(length) - length // 2
    else:
        power, bins = power[:, : length // 2 + 1].copy(), np.arange(length // 2 + 1)
        power[:, 1:-1] *= 2
    time_s = even.time_s[::step][: len(power)] + (size - 1) / 2 / rate_hz
    return Spectrogram(
        time_s=time_s,
        doppler_hz=bins * rate_hz / length,
        power=power,
        signed=signed,
        window_s=size / rate_hz,
        rate_hz=rate_hz,
    )


def _prepared(whole: Capture, align: bool) -> Capture:
    capture = finite_packets(whole)
    tones, is_complex = capture.subcarriers, np.iscomplexobj(capture.csi)
    kept = spread_evenly(len(tones), MOST_TONES)
    if not align:
        csi = capture.csi.take(kept, axis=2)
    elif len(tones) < _MIN_TONES_TO_ALIGN or not (is_complex or capture.csi.min() >= 0):
        raise CaptureError(
            f"aligning needs unfiltered CSI of {_MIN_TONES_TO_ALIGN} tones or more; "
            "pass align=False"
        )
    else:
        csi = (align_packets if is_complex else drop_phase)(capture).csi.take(kept, axis=2)
        # A weak link is mostly noise, and must not count as much as a strong one.
        sample = capture[spread_evenly(len(capture), _PACKETS_TO_WEIGH_LINKS)]
        strength = (sample.amplitude.astype(np.float64) ** 2).mean(axis=(0, 2))
        csi *= np.sqrt(strength / (strength.mean() or 1)).astype(np.float32)[:, None]
    csi = unmirrored(csi, capture.stream)
    time_s = capture.time_s
    if capture is not whole:  # The gaps that it marks must stay.
        finite = is_finite(whole)
        rows = finite | np.isnan(whole.csi).all(axis=(1, 2))
        marked = np.full((rows.sum(), *csi.shape[1:]), np.nan, csi.dtype)
        marked[finite[rows]] = csi
        csi, time_s = marked, whole.time_s[rows]
    return Capture(csi=csi, time_s=time_s, subcarriers=tones[kept], stream=capture.stream)
