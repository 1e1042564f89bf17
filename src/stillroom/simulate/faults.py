"""What can go wrong between the room and the file, and when it does."""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import SettingError

EVERYDAY_FAULTS = ("noise", "quantisation", "gain", "phase", "jitter", "loss", "drift")
OCCASIONAL_FAULTS = ("interference", "channel", "streams", "gaps")
FAULTS = (*EVERYDAY_FAULTS, *OCCASIONAL_FAULTS)

_SETS = {"all": FAULTS, "everyday": EVERYDAY_FAULTS, "none": ()}


def choose_faults(names: str | Iterable[str]) -> frozenset[str]:
    """Read a list of faults and sets of them, in order; `no-` takes one out again.

    >>> sorted(choose_faults("noise, Gaps"))
    ['gaps', 'noise']
    >>> "loss" in choose_faults("all,no-loss")
    False
    """
    return choose_names(names, "fault", FAULTS, _SETS)


def choose_names(
    names: str | Iterable[str], noun: str, known: Collection[str], sets: Mapping[str, Iterable[str]]
) -> frozenset[str]:
    chosen: set[str] = set()
    for word in re.findall(r"[^\s,;]+", names) if isinstance(names, str) else names:
        name = word.casefold().removeprefix("no-")
        if name not in known and name not in sets:
            raise SettingError(f"unknown {noun} {word!r}; choose from {', '.join((*sets, *known))}")
        change = chosen.update if name == word.casefold() else chosen.difference_update
        change(sets.get(name, (name,)))
    return frozenset(chosen)


class Episodes:
    """Stretches that come at random, for ever. The first begins within 5 s after `first_s`."""

    def __init__(
        self,
        rng: np.random.Generator,
        first_s: float,
        every_s: float,
        lasting_s: tuple[float, float],
    ) -> None:
        self._rng, self._every_s, self._lasting_s = rng, every_s, lasting_s
        self._begin(first_s + rng.uniform(0, 5))

    def draws(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """In an episode its own number, uniform from 0 to 1; NaN outside. Time only moves on."""
        draws = np.full(len(time_s), np.nan)
        while self._start_s <= time_s[-1]:
            first, last = np.searchsorted(time_s, [self._start_s, self._end_s])
            draws[first:last] = self._draw
            if self._end_s > time_s[-1]:
                break
            self._begin(self._end_s + self._rng.exponential(self._every_s))
        return draws

    def during(self, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.draws(time_s)))

    def _begin(self, start_s: float) -> None:
        self._start_s = start_s
        self._end_s = start_s + self._rng.uniform(*self._lasting_s)
        self._draw = self._rng.random()
