"""Random convolution kernels, in the manner of ROCKET."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.jit import vector_kernel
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
        whole = np.full((1, len(series)), 1 / len(series), np.float32)
        return self.transform_by_part(series, whole)[: 2 * self.biases.size]

    def transform_by_part(
        self, series: NDArray[np.float32], parts: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """How often each kernel exceeds its bias in each part, then its peak and its trough.

        `parts` is `(part, time)`, with weights that sum to 1 in each row.
        """
        outputs = self._convolve(series)
        extremes = _threshold(outputs, self.biases)
        return np.concatenate([parts @ outputs, extremes], axis=None)

    def _convolve(self, series: NDArray[np.float32]) -> NDArray[np.float32]:
        """`(dilation, time, kernel)`; the series is held at its ends."""
        mixed = (series - self.mean) @ self.mixes
        dilations, kernels = size = len(DILATIONS), mixed.shape[2]
        has_its_taps = self.taps.shape == (dilations, TAPS, kernels)
        if not (has_its_taps and size == mixed.shape[::2] == self.biases.shape):
            raise ValueError("its random kernels do not fit together")
        return _dilated(mixed, self.taps)


@vector_kernel
def _dilated(mixed: NDArray[np.float32], taps: NDArray[np.float32]) -> NDArray[np.float32]:
    _, length, kernels = mixed.shape
    outputs = np.empty_like(mixed)
    for index in range(len(DILATIONS)):
        dilation = DILATIONS[index]  # Looked up in the inner loop, it would stop its vectorising.
        for time in range(length):
            for kernel in range(kernels):
                total = np.float32(0)
                for tap in range(TAPS):
                    at = min(max(time + (tap - TAPS // 2) * dilation, 0), length - 1)
                    total += mixed[index, np.uintp(at), kernel] * taps[index, tap, kernel]
                outputs[index, time, kernel] = total
    return outputs


@vector_kernel
def _threshold(outputs: NDArray[np.float32], biases: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn `outputs` into 1 above their bias and 0 elsewhere. Returns their peaks and troughs."""
    dilations, length, kernels = outputs.shape
    extremes = np.empty((2, dilations, kernels), np.float32)
    for index in range(dilations):
        peaks, troughs = outputs[index, 0].copy(), outputs[index, 0].copy()
        for time in range(length):
            for kernel in range(kernels):
                output = outputs[index, time, kernel]
                peaks[kernel] = output if output > peaks[kernel] else peaks[kernel]
                troughs[kernel] = output if output < troughs[kernel] else troughs[kernel]
                outputs[index, time, kernel] = output > biases[index, kernel]
        for kernel in range(kernels):
            extremes[0, index, kernel], extremes[1, index, kernel] = peaks[kernel], troughs[kernel]
    return extremes
