"""Four ways to be rid of the phase errors that two unsynchronised radios add to every packet."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError
from stillroom.signal.checks import batches, require_packets, require_phase
from stillroom.signal.tones import QUARTER_TURNS, block_turns, phasor, without_slope
from stillroom.signal.windows import normalise_gain

_MIN_CLOSENESS = 0.3
# A lone jump counts only within 5 degrees of a right angle.
_CLOSENESS_MARGIN = 0.65


def drop_phase(capture: Capture, *, keep_gain: bool = False) -> Capture:
    """The amplitudes, as a capture of the same shape. Causal: each packet stands alone.

    Each link of each packet is divided by its mean, since a step of the receiver's gain would pass
    for motion. With `keep_gain` they stay in the radio's own units.

    >>> capture = Capture(csi=[[[3j, -1]], [[6, 2j]]], time_s=[0, 0.01], subcarriers=[-1, 1])
    >>> drop_phase(capture).csi.tolist()
    [[[1.5, 0.5]], [[1.5, 0.5]]]
    """
    require_packets(capture)
    amplitude = capture.amplitude
    return replace(capture, csi=amplitude if keep_gain else normalise_gain(amplitude))


def clean_phase(capture: Capture) -> Capture:
    """Take the best straight line over the tones out of the phase of each link of each packet.

    The carrier's offset adds a constant and the sample clock's a slope. The channel's own mean
    phase and mean delay go with them. Shape and amplitudes stay, and `np.angle(result.csi)` is the
    phase in radians. Source: Sen et al., "You are facing the Mona Lisa", MobiSys 2012; here the
    line is fitted by least squares.

    Causal at 20 MHz. In a wider channel, the quarter turns that senders put between its 20 MHz
    blocks are first measured over the whole capture, and undone.

    >>> tones = np.array([-9, -2, -1, 1, 2, 9])
    >>> errors = np.exp(1j * (2.0 + 0.9 * tones))
    >>> capture = Capture(csi=[[5 * errors]], time_s=[0], subcarriers=tones)
    >>> bool(np.allclose(clean_phase(capture).csi, 5, atol=1e-4))
    True
    """
    require_phase(capture, "cleaning the phase")
    tones = capture.subcarriers
    if len(tones) < 3:
        raise CaptureError("cleaning the phase needs three tones or more")
    cleaned, turns = np.empty_like(capture.csi), block_turns(capture)
    for rows in batches(len(capture), cleaned[0].size):
        # A steep slope would make unwrapping slip where tones are missing.
        flat = without_slope(capture.csi[rows] * turns, tones)
        cleaned[rows] = np.abs(flat) * phasor(detrended_phase(flat, tones))
    return replace(capture, csi=cleaned)


def detrended_phase(csi: NDArray[np.complex64], subcarriers: NDArray[Any]) -> NDArray[np.float32]:
    """Each packet's phase less its best straight line over the tones, which clock errors add."""
    phase = np.angle(csi)
    # As np.unwrap, at a fraction of its cost.
    phase[..., 1:] -= 2 * np.pi * np.rint(np.diff(phase) / (2 * np.pi)).cumsum(axis=-1)
    phase -= phase.mean(axis=-1, keepdims=True)
    tones = (subcarriers - subcarriers.mean()).astype(np.float32)
    slope = (phase * tones).sum(axis=-1, keepdims=True) / (tones**2).sum()
    return np.asarray(phase - slope * tones, np.float32)


def csi_ratio(capture: Capture, *, reference: int = 0) -> Capture:
    """Divide each receive antenna by antenna `reference`, transmit stream by transmit stream.

    Antennas share the radio's clocks and gain, so both cancel, and the result has no unit. It lacks
    the reference's links: 3 x 2 becomes 2 x 2. Where the stream does not say which links are whose,
    each counts as an antenna. Where the reference is 0 the ratio is NaN. Source: Zeng et al.,
    "FarSense", IMWUT 2019.

    Intel cards turn an antenna by random right angles from packet to packet. Where the capture as a
    whole shows that, it is undone, back to the first packet's angle. All else is causal.

    >>> capture = Capture(csi=[[[2], [1j]], [[-4], [-2j]]], time_s=[0, 0.01], subcarriers=[1])
    >>> csi_ratio(capture).csi.imag.ravel().tolist()
    [0.5, 0.5]
    """
    others, base = _antennas(capture, reference, "the CSI ratio")
    with np.errstate(all="ignore"):
        others *= np.where(base == 0, np.complex64(np.nan), 1 / base)
    return _with_antennas(capture, others)


def conjugate_product(capture: Capture, *, reference: int = 0) -> Capture:
    """Multiply each receive antenna by the conjugate of antenna `reference`.

    It has the phase, links and causality of `csi_ratio`, in the radio's units squared. It does not
    blow up where the reference fades, but keeps the receiver's gain, and mirrors each Doppler
    shift. Source: Li et al., "IndoTrack", IMWUT 2017.

    >>> capture = Capture(csi=[[[2], [1j]], [[-2], [-1j]]], time_s=[0, 0.01], subcarriers=[1])
    >>> conjugate_product(capture).csi.imag.ravel().tolist()
    [2.0, 2.0]
    """
    others, base = _antennas(capture, reference, "the conjugate product")
    others *= base.conj()
    return _with_antennas(capture, others)


def _antennas(capture: Capture, reference: int, job: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """A copy of the others, and the reference, as `(time, antenna, transmit stream, tone)`."""
    require_phase(capture, job)
    packets, links, tones = capture.csi.shape
    if links == 1:
        raise CaptureError(f"{job} needs two antennas, and this capture has one; use clean_phase")
    named = capture.stream.receive_antennas
    count = named if named > 1 and links % named == 0 else links
    if not isinstance(reference, int | np.integer) or not 0 <= reference < count:
        raise SettingError(f"reference is an antenna from 0 to {count - 1}, not {reference!r:.40}")
    csi = capture.csi.reshape(packets, count, -1, tones)
    if not csi[:, reference].any():
        raise CaptureError(f"antenna {reference} received nothing; choose another reference")
    others, base = np.delete(csi, reference, axis=1), csi[:, reference, None]
    for antenna in range(count - 1):
        _undo_quarter_turns(others[:, antenna], base[:, 0])
    return others, base


def _undo_quarter_turns(antenna: NDArray[Any], base: NDArray[Any]) -> None:
    """In place, if its jumps against `base` gather at right angles; a body's do not."""
    product = (antenna * base.conj()).reshape(len(base), -1)
    usable = np.flatnonzero(np.isfinite(product).all(axis=1) & product.any(axis=1))
    product = product if len(usable) == len(product) else product[usable]
    angles = np.angle(np.einsum("tk,tk->t", product[1:], product[:-1].conj()))
    quarters = np.rint(angles / (np.pi / 2)).astype(np.int64)
    closeness = np.cos(4 * angles[quarters != 0])
    if closeness.sum() > _MIN_CLOSENESS * len(closeness) + _CLOSENESS_MARGIN:
        turns = np.ones(len(antenna), np.complex64)
        turns[usable[1:]] = QUARTER_TURNS[quarters.cumsum() % 4]
        antenna *= turns[:, None, None]


def _with_antennas(capture: Capture, csi: NDArray[Any]) -> Capture:
    stream = replace(capture.stream, receive_antennas=csi.shape[1])
    return replace(capture, csi=csi.reshape(len(csi), -1, csi.shape[3]), stream=stream)
