"""Power over time and frequency, from a bank of constant-Q filters."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft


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


def band_signals(
    series: NDArray[np.floating], cycles_per_sample: NDArray[np.floating], *, width: float = 0.35
) -> NDArray[np.complex64]:
    """The analytic signals whose power is the `scalogram`."""
    length = len(series)
    padded_length = fft.next_fast_len(length + length // 2)
    before = (padded_length - length) // 2
    mirrored = np.pad(
        (series - series.mean(axis=0)).T.astype(np.float32),
        ((0, 0), (before, padded_length - length - before)),
        mode="symmetric",
    )
    distance = np.log((fft.rfftfreq(padded_length) + 1e-12) / cycles_per_sample[:, None]) / width
    filters = np.exp(-0.5 * distance**2).astype(np.float32)
    analytic = fft.ifft(fft.rfft(mirrored) * filters[:, None], padded_length)
    signals: NDArray[np.complex64] = analytic[..., before : before + length].transpose(2, 0, 1)
    return signals
