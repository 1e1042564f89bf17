"""Power over time and frequency, from a bank of constant-Q filters."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from stillroom.jit import vector_kernel


def scalogram(
    series: NDArray[np.floating], cycles_per_sample: NDArray[np.floating], *, width: float = 0.35
) -> NDArray[np.float32]:
    """`(time, series)` in, `(time, band, series)` out. It looks ahead, so it is for whole windows.

    Each filter is a Gaussian in log frequency, `width` nepers wide.

    >>> tone = np.sin(2 * np.pi * 0.1 * np.arange(200))[:, None]
    >>> int(scalogram(tone, np.array([0.4, 0.1, 0.02]))[100].argmax())
    1
    """
    signals = band_signals(series, cycles_per_sample, width=width)
    power: NDArray[np.float32] = signals.real**2 + signals.imag**2
    return power


def total_power(
    series: NDArray[np.floating], cycles_per_sample: NDArray[np.floating], *, width: float = 0.35
) -> NDArray[np.float32]:
    """`(time, band)`: the `scalogram`, summed over the series."""
    signals, kept = _padded_signals(series, cycles_per_sample, width)
    return np.ascontiguousarray(_summed_squares(signals.view(np.float32))[:, kept].T)


def band_signals(
    series: NDArray[np.floating], cycles_per_sample: NDArray[np.floating], *, width: float = 0.35
) -> NDArray[np.complex64]:
    """The analytic signals whose power is the `scalogram`."""
    signals, kept = _padded_signals(series, cycles_per_sample, width)
    return signals[..., kept].transpose(2, 0, 1)


def _padded_signals(
    series: NDArray[np.floating], cycles_per_sample: NDArray[np.floating], width: float
) -> tuple[NDArray[np.complex64], slice]:
    """`(band, series, time)`, and the times that are not padding."""
    mirrored, filters, kept = _filter_bank(len(series), tuple(cycles_per_sample.tolist()), width)
    rows = np.ascontiguousarray(series.T)
    rows = (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
    spectra = fft.rfft(rows.take(mirrored, axis=1))
    filtered = _one_sided(spectra.view(np.float32), filters, len(mirrored))
    return fft.ifft(filtered.view(np.complex64), overwrite_x=True), kept


@lru_cache(maxsize=64)
def _filter_bank(
    length: int, cycles_per_sample: tuple[float, ...], width: float
) -> tuple[NDArray[np.intp], NDArray[np.float32], slice]:
    padded_length = fft.next_fast_len(length + length // 2)
    before = (padded_length - length) // 2
    mirrored = np.pad(np.arange(length), (before, padded_length - length - before), "symmetric")
    centres = np.array(cycles_per_sample)[:, None]
    distance = np.log((fft.rfftfreq(padded_length) + 1e-12) / centres) / width
    # Far tails would give subnormal numbers, which are slow and add nothing.
    filters = (np.exp(-0.5 * distance**2) * (abs(distance) < 7)).astype(np.float32)
    return mirrored, filters.repeat(2, axis=1), slice(before, before + length)


@vector_kernel
def _one_sided(
    spectra: NDArray[np.float32], filters: NDArray[np.float32], length: int
) -> NDArray[np.float32]:
    """Real and imaginary parts take turns, here and in `_summed_squares`."""
    filtered = np.zeros((len(filters), len(spectra), 2 * length), np.float32)
    for band in range(len(filters)):
        for row in range(len(spectra)):
            for at in range(spectra.shape[1]):
                filtered[band, row, at] = spectra[row, at] * filters[band, at]
    return filtered


@vector_kernel
def _summed_squares(signals: NDArray[np.float32]) -> NDArray[np.float32]:
    bands, rows, parts = signals.shape
    power = np.zeros((bands, parts // 2), np.float32)
    for band in range(bands):
        for row in range(rows):
            for at in range(parts // 2):
                real, imaginary = signals[band, row, 2 * at], signals[band, row, 2 * at + 1]
                power[band, at] += real * real + imaginary * imaginary
    return power
