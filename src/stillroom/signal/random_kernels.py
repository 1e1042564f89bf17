"""Random convolution kernels, in the manner of ROCKET."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.signal.windows import spread_evenly

DILATIONS = (1, 2, 3, 5, 8)
TAPS = 9

_CHANNELS_PER_KERNEL = 3
_SERIES_FOR_BIASES = 48


class RandomKernels(NamedTuple):
    """Each kernel gives two features: how often its output exceeds its bias, and its peak."""

    mean: NDArray[np.float32]
    taps: NDArray[np.float32]
    """`(dilation, tap, kernel)`."""
    mixes: NDArray[np.float32]
    """`(dilation, channel, kernel)`: a kernel runs over its own sparse mix of the channels."""
    biases: NDArray[np.float32]
    """`(dilation, kernel)`: a random quantile of its output on the training series."""

    @classmethod
    def fit(
        cls,
        series: Sequence[NDArray[np.float32]],
        random: np.random.Generator,
        per_dilation: int = 256,
    ) -> Self:
        """Each of `series` is `(time, channel)`; their lengths may differ."""
        sample = [series[index] for index in spread_evenly(len(series), _SERIES_FOR_BIASES)]
        rows = np.concatenate(sample)
        channels = rows.shape[1]
        size = (len(DILATIONS), per_dilation)
        taps = random.standard_normal((TAPS, *size))
        # The others keep a response to the level.
        taps -= taps.mean(axis=0) * (random.random(size) < 0.7)
        is_used = random.random((channels, *size)) < _CHANNELS_PER_KERNEL / channels
        mixes = random.standard_normal((channels, *size)) * is_used
        mixes += np.arange(channels)[:, None, None] == random.integers(channels, size=size)
        mixes /= rows.std(axis=0)[:, None, None] + 1e-6
        unbiased = cls(
            mean=rows.mean(axis=0),
            taps=np.ascontiguousarray(taps.swapaxes(0, 1), np.float32),
            mixes=np.ascontiguousarray(mixes.swapaxes(0, 1), np.float32),
            biases=np.zeros(size, np.float32),
        )
        outputs = np.concatenate([unbiased._convolve(one) for one in sample], axis=1)
        picks = random.integers(len(rows), size=(size[0], 1, size[1]))
        return unbiased._replace(biases=np.take_along_axis(outputs, picks, axis=1)[:, 0])

    def transform(self, series: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs = self._convolve(series)
        above = (outputs > self.biases[:, None]).mean(axis=1, dtype=np.float32)
        return np.concatenate([above.ravel(), outputs.max(axis=1).ravel()])

    def transform_by_part(
        self, series: NDArray[np.float32], parts: NDArray[np.floating]
    ) -> NDArray[np.float32]:
        """How often each kernel exceeds its bias in each part, then its peak and its trough.

        `parts` is `(part, time)`, with weights that sum to 1 in each row.
        """
        outputs = self._convolve(series)
        above = parts.astype(np.float32) @ (outputs > self.biases[:, None]).astype(np.float32)
        return np.concatenate([above, outputs.max(axis=1), outputs.min(axis=1)], axis=None)

    def _convolve(self, series: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(dilation, time, kernel)`; the series is held at its ends."""
        length = len(series)
        outputs = np.empty((len(DILATIONS), length, self.taps.shape[2]), np.float32)
        centred = series - self.mean
        for index, dilation in enumerate(DILATIONS):
            reach = dilation * (TAPS // 2)
            mixed = centred[np.arange(-reach, length + reach).clip(0, length - 1)]
            mixed = mixed @ self.mixes[index]
            spans = np.lib.stride_tricks.sliding_window_view(mixed, length, axis=0)[::dilation]
            np.einsum("pkt,pk->tk", spans, self.taps[index], out=outputs[index])
        return outputs
