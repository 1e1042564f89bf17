"""Cues to opinions: a small recurrent network says what each tick looks like.

`python -m fitting` makes its weights from simulated clips alone.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np

from stillroom.detect.coherent.cues import FROM_THE_LATEST, FROM_THE_OLDER, LEFT_NOISE, LOG_NOISE
from stillroom.detect.coherent.ticks import TICK_NOISE, Singles, Step, Ticks
from stillroom.jit import vector_kernel

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
LAYERS = ("hidden", "inward", "recurrent", "outward")
"""Each is `(input, output)`, with its bias as one more input."""
LEAST_UPDATE = 0.01
"""No unit remembers for more than 100 ticks, so days of watching are like the clips' minutes."""
HALF_TRUSTED_NOISE = 3e-4
"""A band with this much noise counts half, so that a poor antenna cannot outvote good ones."""

MOVING, PERSON, WALKING, JOLT, RIPPLE, SWITCHING, INTERFERENCE, SIZE_DB, OPINIONS = range(9)
"""Log odds: that a body moves now; that it is a person; that they walk, and do not just turn in
bed; and of four things that are no person. Then the size of the body's own change over 0.4 s."""
NOVELTY_DB = OPINIONS
"""Measured, and no opinion: how far the shape is from any that it has had lately."""
NOISE_AS_NOVELTY_DB = -34.0
"""Novelty that is only as large as the noise counts as no more than this."""


@cache
def _weights() -> tuple[Singles, ...]:
    with np.load(WEIGHTS_PATH) as file:
        return tuple(np.ascontiguousarray(file[name], np.float32) for name in LAYERS)


class NetworkStage:
    def __init__(self, bands: int) -> None:
        self._weights = _weights()
        units = len(self._weights[-1]) - 1
        self._memory = np.zeros((bands, units), np.float32)
        self._work = np.empty((4, 3 * units), np.float32)

    def bind(self, opinions: Singles, cues: Singles, ticks: Ticks) -> Step:
        """`(tick, opinion)`: the mean over the bands that can see; NaN for a blank tick."""
        return partial(
            _judge, cues, ticks.terms, opinions, self._memory, self._work, *self._weights
        )


@vector_kernel
def _apply(layer: Singles, inputs: Singles, outputs: Singles) -> None:
    bias = layer[len(inputs)]
    for column in range(len(outputs)):
        outputs[column] = bias[column]
    for row in range(len(inputs)):
        value, weights = inputs[row], layer[row]
        if value:
            for column in range(len(outputs)):
                outputs[column] += value * weights[column]


@vector_kernel
def _squash(value: np.float32) -> np.float32:
    """Like tanh, and several times cheaper."""
    return np.float32(value / np.sqrt(np.float32(1) + value * value))


@vector_kernel
def _novelty_db(cues: Singles) -> float:
    nearest = min(cues[FROM_THE_LATEST], cues[FROM_THE_OLDER])
    return float(
        10 * nearest + min(10 * cues[LOG_NOISE], NOISE_AS_NOVELTY_DB - 10 * cues[LEFT_NOISE])
    )


@vector_kernel
def _judge(
    cues: Singles,
    terms: Singles,
    opinions: Singles,
    memory: Singles,
    work: Singles,
    hidden: Singles,
    inward: Singles,
    recurrent: Singles,
    outward: Singles,
) -> None:
    """One rectified layer, then a gated recurrent unit (Cho et al. 2014), for each band."""
    (ticks, bands, _), units = cues.shape, memory.shape[1]
    mixed, new, old, own = work[0, : hidden.shape[1]], work[1], work[2], work[3, : OPINIONS + 1]
    half, least = np.float32(0.5), np.float32(LEAST_UPDATE)
    for tick in range(ticks):
        opinions[tick] = weights = 0.0
        for band in range(bands):
            if np.isnan(cues[tick, band, 0]):
                continue
            state = memory[band]
            _apply(hidden, cues[tick, band], mixed)
            for unit in range(len(mixed)):
                mixed[unit] = max(mixed[unit], np.float32(0))
            _apply(inward, mixed, new)
            _apply(recurrent, state, old)
            gates, recalls = new[: 2 * units], new[units:]
            for unit in range(2 * units):
                gates[unit] = half + half * _squash(gates[unit] + old[unit])
            offered, kept = new[2 * units :], old[2 * units :]
            for unit in range(units):
                wanted = _squash(offered[unit] + recalls[unit] * kept[unit])
                state[unit] += max(gates[unit], least) * (wanted - state[unit])
            _apply(outward, state, own[:OPINIONS])
            own[NOVELTY_DB] = _novelty_db(cues[tick, band])
            weight = 1 / (1 + (terms[tick, band, TICK_NOISE] / HALF_TRUSTED_NOISE) ** 2)
            weights += weight
            for opinion in range(OPINIONS + 1):
                opinions[tick, opinion] += weight * own[opinion]
        for opinion in range(OPINIONS + 1):
            opinions[tick, opinion] /= weights
