"""Simulated rooms, and models trained in them, for the tests of the intrusion methods."""

from functools import cache

from stillroom import Example, train
from stillroom.simulate import simulate


@cache
def room(scene, seconds=20, seed=0):
    """Without steps in gain, which the correlation paper's raw input takes for motion."""
    faults = "everyday,no-gain"
    return simulate(
        scene, radio="intel", rate_hz=50, seconds=seconds, seed=seed, faults=faults
    ).capture


def examples():
    return [
        Example(pairs=[room(scene, seconds=12, seed=seed)], label=label)
        for scene, label in (("empty", "empty"), ("walk", "motion"))
        for seed in (1, 2)
    ]


@cache
def trained(method, **settings):
    return train("intrusion", examples(), method, settings)
