"""Gradient descent on the network. `_opinions` is `stillroom.detect.coherent.network` in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from stillroom.detect.coherent.cues import CUES, LOG_INTERVAL
from stillroom.detect.coherent.network import LAYERS, LEAST_UPDATE, OPINIONS, SIZE_DB

UNITS = 48
LEARNING_RATE = 0.0035
STREAMS, TICKS = 64, 64
"""Each step takes this many ticks from so many streams of clips, which go on in the next."""
IMPORTANCE = np.array([0.6, 1.5, 0.8, 0.15, 0.15, 0.15, 0.15])
FALSE_ALARM_COST = np.array([1.5, 3, 3, 1, 1, 1, 1])
WRONG_TRUTH = 0.002
"""A few random clips defy their truth, and must not outweigh all the others."""
SIZE_IMPORTANCE = 0.15
SIZE_RANGE_DB = (-42, -12)
# The last layer works in units that suit its small weights.
OUTPUT_SCALE = np.array([3.0] * SIZE_DB + [10.0])
OUTPUT_OFFSET = np.array([0.0] * SIZE_DB + [-32.0])


def _affine(layer, inputs):
    return inputs @ layer["weights"] + layer["bias"]


def _squash(value):
    return value * jax.lax.rsqrt(1 + value * value)


def _opinions(layers, memory, cues, starts):
    def step(state, inputs):
        new, start = inputs
        state = state * (1 - start[:, None])
        old = _affine(layers["recurrent"], state)
        gates = 0.5 + 0.5 * _squash(new[:, : 2 * UNITS] + old[:, : 2 * UNITS])
        wanted = _squash(new[:, 2 * UNITS :] + gates[:, UNITS:] * old[:, 2 * UNITS :])
        state += jnp.maximum(gates[:, :UNITS], LEAST_UPDATE) * (wanted - state)
        return state, state

    new = _affine(layers["inward"], jax.nn.relu(_affine(layers["hidden"], cues)))
    memory, states = jax.lax.scan(step, memory, (new, starts))
    return memory, _affine(layers["outward"], states) * OUTPUT_SCALE + OUTPUT_OFFSET


def _loss(layers, memory, cues, starts, truth, weight):
    memory, opinions = _opinions(layers, memory, cues, starts)
    odds, true = opinions[..., :SIZE_DB], truth[..., :SIZE_DB]
    cost = jnp.where(true == 1, 1, jnp.where(true == 0, FALSE_ALARM_COST, 0)) * weight[..., None]
    right = jax.nn.sigmoid(jnp.where(true == 1, odds, -odds))
    errors = (-jnp.log(WRONG_TRUTH + (1 - WRONG_TRUTH) * right) * cost).mean(axis=(0, 1))
    size_error = ((opinions[..., SIZE_DB] - truth[..., SIZE_DB].clip(*SIZE_RANGE_DB)) / 10) ** 2
    total = errors @ IMPORTANCE + SIZE_IMPORTANCE * size_error.mean()
    return total, (memory, jnp.append(errors, size_error.mean()))


def _first_layers(rng):
    sizes = [(CUES, UNITS), (UNITS, 3 * UNITS), (UNITS, 3 * UNITS), (UNITS, OPINIONS)]
    layers = {
        name: {"weights": rng.normal(0, gain / size[0] ** 0.5, size), "bias": np.zeros(size[1])}
        for name, size, gain in zip(LAYERS, sizes, (1, 1, 0.5, 0.3), strict=True)
    }
    layers["inward"]["bias"][:UNITS] = np.linspace(-3, 1, UNITS)  # From long memories to short.
    return jax.tree.map(jnp.float32, layers)


def _batches(examples, rng):
    """For ever: cues, where clips start, and truth, each `(tick, stream, ...)`."""
    while True:
        order = [examples[index] for index in rng.permutation(len(examples))]
        columns = zip(*((x, np.arange(len(x)) == 0, y) for x, y, _ in order), strict=True)
        joined = [np.concatenate(column) for column in columns]
        rounds = len(joined[0]) // (STREAMS * TICKS)
        cut = [
            a[: rounds * STREAMS * TICKS].reshape(STREAMS, rounds, TICKS, *a.shape[1:])
            for a in joined
        ]
        for index in range(rounds):
            yield [a[:, index].swapaxes(0, 1).astype(np.float32) for a in cut]


def fit_layers(examples, steps):
    """The arrays of the weights file."""
    rng = np.random.default_rng(0)
    sample = np.concatenate([cues for cues, *_ in examples[:2000]]).astype(float)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    variances, axes = np.linalg.eigh(np.corrcoef(sample.T))
    whitening = axes / np.sqrt(variances + 0.03) @ axes.T / spread[:, None]
    schedule = optax.warmup_cosine_decay_schedule(1e-4, LEARNING_RATE, 50, steps, 5e-5)
    optimiser = optax.chain(
        optax.clip_by_global_norm(0.5), optax.contrib.muon(schedule, weight_decay=0.02)
    )

    @jax.jit
    def descend(layers, momentum, memory, cues, starts, truth):
        weight = jnp.clip(10 ** (cues[..., LOG_INTERVAL] + 1), 1, 3)  # Sparse ticks count for more.
        inputs = memory, (cues - mean) @ whitening, starts, truth, weight
        slopes, (memory, errors) = jax.grad(_loss, has_aux=True)(layers, *inputs)
        changes, momentum = optimiser.update(slopes, momentum, layers)
        return optax.apply_updates(layers, changes), momentum, memory, errors

    layers, memory, recent = _first_layers(rng), jnp.zeros((STREAMS, UNITS)), []
    momentum = optimiser.init(layers)
    for step, batch in zip(range(1, steps + 1), _batches(examples, rng), strict=False):
        layers, momentum, memory, errors = descend(layers, momentum, memory, *batch)
        recent = [*recent[-499:], np.asarray(errors)]
        if step % 1000 == 0:
            print(f"step {step} of {steps}: errors {np.mean(recent, axis=0).round(4)}", flush=True)
    arrays = {name: np.vstack([one["weights"], one["bias"]]) for name, one in layers.items()}
    weights, bias = whitening @ arrays["hidden"][:-1], arrays["hidden"][-1]
    arrays["hidden"] = np.vstack([weights, bias - mean @ weights])
    arrays["outward"] = arrays["outward"] * OUTPUT_SCALE
    arrays["outward"][-1] += OUTPUT_OFFSET
    return {name: array.astype(np.float32) for name, array in arrays.items()}
