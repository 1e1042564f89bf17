"""Which method erred least, and whether its lead is more than chance."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from stillroom.evaluate.intervals import CONFIDENCE

Errors = Sequence[tuple[object, bool]]
"""For each clip or piece that a method was tested on: its take, and whether it was wrong."""

_SHUFFLES = 20_000
_TAKES_AT_A_TIME = 200


class Standing(NamedTuple):
    name: str
    wrong: int
    tested: int
    p_value: float | None
    """That chance alone would put it this far behind the leader; None for the leader."""

    @property
    def is_clearly_behind(self) -> bool:
        return self.p_value is not None and self.p_value < 1 - CONFIDENCE


def rank(errors: Mapping[str, Errors]) -> list[Standing]:
    """The leader first. Each other method is compared with it take by take.

    The test swaps the two methods' results within takes at random, so clips that fail together
    count once. The leader is picked after the fact, so p is multiplied by the number of pairs.

    >>> flawless, poor = ([(take, wrong) for take in range(8)] for wrong in (False, True))
    >>> [one.is_clearly_behind for one in rank({"poor": poor, "flawless": flawless})]
    [False, True]
    """
    counts = {name: (sum(wrong for _, wrong in own), len(own)) for name, own in errors.items()}
    leader, *others = sorted(counts, key=lambda name: counts[name][0] / max(counts[name][1], 1))
    pairs = comb(len(errors), 2)
    return [
        Standing(leader, *counts[leader], None),
        *(
            Standing(name, *counts[name], min(1.0, pairs * _p_value(errors[leader], errors[name])))
            for name in others
        ),
    ]


def _p_value(first: Errors, second: Errors) -> float:
    leads: dict[object, float] = defaultdict(float)
    for sign, own in ((-1, first), (1, second)):
        for take, wrong in own:
            leads[take] += sign * wrong / len(own)
    lead = np.array(list(leads.values()))
    random, shuffled = np.random.default_rng(0), np.zeros(_SHUFFLES)
    for part in np.array_split(lead[lead != 0], len(lead) // _TAKES_AT_A_TIME + 1):
        shuffled += random.choice([-1.0, 1.0], (_SHUFFLES, len(part))) @ part
    return float((np.sum(np.abs(shuffled) >= abs(lead.sum()) - 1e-12) + 1) / (_SHUFFLES + 1))
