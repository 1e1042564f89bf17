"""The channel's paths by their delay."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError
from stillroom.signal.checks import batches, require_phase, require_positive, require_room
from stillroom.signal.tones import (
    MAX_SPAN_TONES,
    block_turns,
    known_spacing_hz,
    phasor,
    unmirrored,
    usual_step,
    without_slope,
)
from stillroom.signal.windows import spread_evenly

_TAPS_PER_RESOLUTION = 4
_PACKETS_TO_FIND_THE_PEAK = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class ImpulseResponse:
    """The channel over time and delay."""

    time_s: NDArray[np.float64]
    """`(time,)`: the capture's."""
    delay_s: NDArray[np.float64]
    """`(delay,)`: after the link's strongest path. A nanosecond is 0.3 m more to travel."""
    taps: NDArray[np.complex64]
    """`(time, link, delay)`: a lone path peaks at its amplitude, in the units of the CSI."""
    resolution_s: float
    """One over the width that the tones span. Paths less than about twice this apart merge."""


def impulse_response(
    capture: Capture, *, max_delay_s: float = 600e-9, tone_spacing_hz: float | None = None
) -> ImpulseResponse:
    """The inverse Fourier transform over the tones, from `-max_delay_s / 3` to `max_delay_s`.

    Tones stand at their true frequencies, and missing ones, such as the centre and pilots, are
    filled in from their neighbours. A Hamming window keeps side lobes from passing for paths.
    Quarter turns between 20 MHz blocks are undone, as in `clean_phase`. The spacing is 312.5 kHz,
    or 78.125 kHz for 802.11ax; give `tone_spacing_hz` for an array that names no tones.

    The radios share no clock, so there is no time of flight. Each packet is moved to a common mean
    delay, and 0 is where the link is strongest over the whole capture: only that is not causal.
    Packets keep their random phase, so average `abs(taps) ** 2`, the power delay profile. Source:
    Xie et al., "Precise power delay profiling with commodity WiFi", MobiCom 2015, without their
    splicing of channels.

    >>> tones = np.r_[-28:0, 1:29]
    >>> csi = 1 + 0.5 * np.exp(-2j * np.pi * tones * 312_500 * 280e-9)
    >>> found = impulse_response(Capture(csi=[[csi]], time_s=[0], subcarriers=tones))
    >>> late = abs(found.taps[0, 0]) * (found.delay_s > 150e-9)
    >>> round(found.delay_s[late.argmax()] * 1e9, -1).item(), round(late.max().item(), 1)
    (280.0, 0.5)
    """
    require_phase(capture, "the impulse response")
    require_positive(max_delay_s=max_delay_s, tone_spacing_hz=tone_spacing_hz)
    tones = capture.subcarriers
    span = int(tones[-1] - tones[0]) + 1
    if len(tones) < 3 or span > MAX_SPAN_TONES:
        raise CaptureError(
            f"the impulse response needs three tones or more, within {MAX_SPAN_TONES} tone numbers"
        )
    if not (spacing_hz := tone_spacing_hz or known_spacing_hz(capture)):
        raise CaptureError(
            "the capture does not show how far apart its tones are; give tone_spacing_hz "
            "(--tone-spacing), such as 312500 for every tone of 802.11n"
        )
    resolution_s = 1 / (span * spacing_hz)
    tap_s = resolution_s / _TAPS_PER_RESOLUTION
    # Delays repeat with this period.
    period_s = 1 / (usual_step(tones) * spacing_hz)
    reach = min(max_delay_s, 0.75 * period_s) / tap_s
    if reach < 1:
        raise SettingError(f"max_delay_s must be {tap_s:.2g} or more for these tones")
    delay_s = tap_s * np.arange(-int(reach / 3), int(reach) + 1, dtype=np.float64)
    links = capture.csi.shape[1]
    require_room(len(capture) * links * len(delay_s), "take a part with between()")

    radians_per_s = 2 * np.pi * spacing_hz * (np.arange(span) - (span - 1) / 2)
    taper = (np.hamming(span) / np.hamming(span).sum()).astype(np.float32)
    transform = phasor(np.outer(radians_per_s, delay_s)) * taper[:, None]
    turns = block_turns(capture)

    def flat(csi: NDArray[Any]) -> NDArray[np.complex64]:
        return _filled(without_slope(unmirrored(csi * turns, capture.stream), tones), tones)

    sample = flat(capture.csi[spread_evenly(len(capture), _PACKETS_TO_FIND_THE_PEAK)]) * taper
    profile = np.nansum(np.abs(np.fft.ifft(sample, span * _TAPS_PER_RESOLUTION)) ** 2, axis=0)
    to_peak = phasor(np.outer(tap_s * profile.argmax(axis=1), radians_per_s))
    taps = np.empty((len(capture), links, len(delay_s)), np.complex64)
    for rows in batches(len(capture), links * span):
        moved = (flat(capture.csi[rows]) * to_peak).reshape(-1, span)
        taps[rows] = (moved @ transform).reshape(-1, links, len(delay_s))
    return ImpulseResponse(
        time_s=capture.time_s, delay_s=delay_s, taps=taps, resolution_s=resolution_s
    )


def _filled(csi: NDArray[Any], tones: NDArray[Any]) -> NDArray[np.complex64]:
    """With every tone from the first to the last: zeros in the holes would look like paths."""
    places = np.interp(np.arange(tones[0], tones[-1] + 1), tones, np.arange(len(tones)))
    below = places.astype(np.intp)
    holes = np.flatnonzero(places > below)
    filled: NDArray[np.complex64] = csi.take(below, axis=-1)
    share = (places - below)[holes].astype(np.float32)
    filled[..., holes] = (1 - share) * filled[..., holes] + share * csi[..., below[holes] + 1]
    return filled
