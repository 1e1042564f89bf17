"""`Features`: a window's descriptors as one standardised vector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from stillroom.jit import vector_kernel
from stillroom.recognise.ensemble.action_descriptors import ACTION_GROUPS, describe_action
from stillroom.recognise.ensemble.channels import Description
from stillroom.recognise.ensemble.descriptors import describe
from stillroom.recognise.inputs.frames import Frames, mean_and_deviation
from stillroom.signal.random_kernels import RandomKernels
from stillroom.signal.stored import Arrays, Floats, Integers, Mask, nest, unnest

GROUPS = ("motion", "clear", "path", "kernels", "gain", "change", "course", "posture")

_MAX_DEVIATIONS = 4


@dataclass(frozen=True, eq=False)
class FeatureSet:
    describe: Callable[[Frames, int], Description]
    groups: Sequence[str]
    kernels_per_dilation: int


GENERAL_FEATURES = FeatureSet(describe, GROUPS, 256)
"""For positions, and for the actions of models with features of version 1."""
ACTION_FEATURES = FeatureSet(describe_action, ACTION_GROUPS, 64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Features:
    """Every group carries the same total variance, and so does every descriptor within a group."""

    kind: FeatureSet
    window_packets: int
    kernels: Mapping[str, RandomKernels]
    mean: Floats
    deviation: Floats
    weight: Floats
    group: Integers
    """The position in `kind.groups` of each feature's group."""
    is_kernel: Mask

    @classmethod
    def fit(
        cls,
        windows: Sequence[Frames],
        window_packets: int,
        seed: int,
        kind: FeatureSet = GENERAL_FEATURES,
    ) -> tuple[Self, Floats]:
        """Also returns the features of `windows`, which cost as much as the fit."""
        described = [kind.describe(window, window_packets) for window in windows]
        random = np.random.default_rng(seed)
        kernels = {
            name: RandomKernels.fit(
                [one.series[name] for one in described], random, kind.kernels_per_dilation
            )
            for name in described[0].series
        }
        sizes = {
            name: len(descriptor)
            for name, descriptor in _descriptors(described[0], kernels).items()
        }
        raw = np.empty((len(described), sum(sizes.values())), np.float32)
        for row, one in zip(raw, described, strict=True):
            np.concatenate(list(_descriptors(one, kernels).values()), out=row)
        mean, deviation = mean_and_deviation(raw)
        groups = np.array([kind.groups.index(name.partition(".")[0]) for name in sizes])
        counts = np.array(list(sizes.values()))
        features = cls(
            kind=kind,
            window_packets=window_packets,
            kernels=kernels,
            mean=mean,
            deviation=deviation + np.float32(1e-4),
            weight=np.repeat((counts * np.bincount(groups)[groups]) ** -0.5, counts).astype("f4"),
            group=np.repeat(groups, counts).astype(np.int8),
            is_kernel=np.repeat([name in kernels for name in sizes], counts),
        )
        return features, features._standardise(raw)

    def __call__(self, windows: Sequence[Frames]) -> Floats:
        described = (self.kind.describe(window, self.window_packets) for window in windows)
        rows = [np.concatenate(list(_descriptors(one, self.kernels).values())) for one in described]
        return self._standardise(np.array(rows))

    @cached_property
    def runs(self) -> list[tuple[int, slice]]:
        """Neighbouring columns of one group, with its number. Unlike a mask, they copy nothing."""
        edges = [0, *(np.flatnonzero(np.diff(self.group)) + 1).tolist(), len(self.group)]
        return [(int(self.group[first]), slice(first, end)) for first, end in pairwise(edges)]

    def columns(self, *groups: str) -> Mask:
        return np.isin(self.group, [self.kind.groups.index(group) for group in groups])

    def to_arrays(self) -> Arrays:
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        for name, kernels in self.kernels.items():
            arrays |= nest(f"kernels.{name}", kernels._asdict())
        return arrays

    @classmethod
    def from_arrays(
        cls, arrays: Arrays, window_packets: int, kind: FeatureSet = GENERAL_FEATURES
    ) -> Self:
        stored = unnest("kernels", arrays)
        names = {name.rpartition(".")[0] for name in stored}
        return cls(
            kind=kind,
            window_packets=window_packets,
            kernels={name: RandomKernels(**unnest(name, stored)) for name in names},
            **{name: arrays[name] for name in _ARRAY_FIELDS},
        )

    def _standardise(self, raw: Floats) -> Floats:
        if not raw.shape[1:] == self.mean.shape == self.deviation.shape == self.weight.shape:
            raise ValueError("its features do not fit their scales")
        _standardise(raw, self.mean, self.deviation, self.weight)
        return raw


_ARRAY_FIELDS = ("mean", "deviation", "weight", "group", "is_kernel")


def _descriptors(described: Description, kernels: Mapping[str, RandomKernels]) -> dict[str, Floats]:
    parts = described.parts
    convolved = {
        name: kernels[name].transform_by_part(series, parts[name])
        if parts
        else kernels[name].transform(series)
        for name, series in described.series.items()
    }
    return {**described.vectors, **convolved}


@vector_kernel
def _standardise(rows: Floats, mean: Floats, deviation: Floats, weight: Floats) -> None:
    limit = np.float32(_MAX_DEVIATIONS)
    for row in range(len(rows)):
        for at in range(len(mean)):
            score = (rows[row, at] - mean[at]) / deviation[at]
            rows[row, at] = min(max(score, -limit), limit) * weight[at]
