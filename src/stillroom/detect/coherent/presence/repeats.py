"""Tells a breath from an overtone of a slower sweep, as of a fan that turns to and fro.

Both make a line in the spectrum. But a chest is back where it was after one breath, and the fan
only after its whole sweep.
"""

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.presence.samples import (
    LOOK_SAMPLES,
    REPEATED,
    SAMPLE_S,
    WINDOW_SAMPLES,
)
from stillroom.detect.coherent.ticks import COSINES, Doubles, Singles
from stillroom.jit import vector_kernel

QUICKEST_SWEEP_S = 7.5
LAGS = round(21 / SAMPLE_S)
"""Up to the slowest sweep."""
MEAN_SAMPLES, APART_SAMPLES = 3, 4
"""What is compared is the change between two short means, which has no drift and less noise."""
BREATH_SLACK = 0.12
"""One breath may be this share longer or shorter than the rate says."""
LEAST_SWEEP_BREATHS = 1.4
SWEEP_MARGIN, SWEEP_RATIO = 0.1, 2.0
"""A sweep repeats better than a breath by both of these."""


@vector_kernel
def add_repeats(worth: NDArray[np.int8], white: Singles, share: float, repeats: Doubles) -> None:
    """Average into `repeats` how alike the new samples are to those of each lag before."""
    first = APART_SAMPLES + MEAN_SAMPLES - 1
    changes = np.zeros((WINDOW_SAMPLES, len(white) * COSINES), np.float32)
    sizes = np.zeros(WINDOW_SAMPLES, np.float32)
    for age in range(first, WINDOW_SAMPLES):
        if min(worth[age], worth[age - first]) < REPEATED:
            continue
        for band in range(len(white)):
            for cosine in range(COSINES):
                change = np.float32(0)
                for near in range(age - MEAN_SAMPLES + 1, age + 1):
                    change += white[band, cosine, near] - white[band, cosine, near - APART_SAMPLES]
                changes[age, band * COSINES + cosine] = change
                sizes[age] += change * change
    # No change counts for more than the usual one, or a fidget would decide.
    sizes = np.sqrt(np.maximum(sizes, np.median(sizes[worth >= REPEATED])) + np.float32(1e-12))
    for lag in range(LAGS):
        alike = 0.0
        for age in range(WINDOW_SAMPLES - LOOK_SAMPLES, WINDOW_SAMPLES):
            both = np.float32(0)
            for own in range(changes.shape[1]):
                both += changes[age, own] * changes[age - lag, own]
            alike += both / (sizes[age] * sizes[age - lag])
        repeats[lag] += (alike / LOOK_SAMPLES - repeats[lag]) * share


@vector_kernel
def is_overtone(repeats: Doubles, per_min: float) -> bool:
    breath = 60 / per_min / SAMPLE_S
    as_breath = repeats[int(breath * (1 - BREATH_SLACK)) : int(breath * (1 + BREATH_SLACK)) + 2]
    as_sweep = repeats[int(max(QUICKEST_SWEEP_S / SAMPLE_S, LEAST_SWEEP_BREATHS * breath)) :]
    return bool(as_sweep.max() > max(as_breath.max() + SWEEP_MARGIN, as_breath.max() * SWEEP_RATIO))
