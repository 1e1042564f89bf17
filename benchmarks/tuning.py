"""Chooses the default detector's constants, and scores that choice with each site left out.

python -m benchmarks.tuning [LABELS.csv]
"""

import sys
from collections import Counter
from itertools import product

from benchmarks.pieces import cells, count, load, measure
from stillroom.cli.output import print_table
from stillroom.detect.coherent.decide import CONSTANTS

GRIDS = {
    "away": {"bar": (0.02, 0.028, 0.04, 0.056), "veto": (1.2, 1.4, 1.6, 2), "needed_s": (1, 2, 3)},
    "home": {"bar": (0.028, 0.04, 0.056), "veto": (1.2, 1.4, 1.6, 2), "needed_s": (4, 6, 9)},
}
COSTS = {
    "away": {"motion": 1, "empty": 1},
    "home": {"motion": 1, "empty": 10, "resting": 10},
}
# Errors are also counted with the bar moved either way, so that a wide margin wins.
NUDGES_DB = (-3, -1.5, 0, 1.5, 3)
SHOWN = ("motion", "empty", "resting")


def cost_by_site(variants, constants, mode):
    cost = Counter()
    for measured, nudge_db in product(variants, NUDGES_DB):
        flagged, total = count(measured, constants.stricter(nudge_db))
        for (site, name), pieces in total.items():
            wrong = pieces - flagged[site, name] if name == "motion" else flagged[site, name]
            cost[site] += COSTS[mode].get(name, 0) * wrong / (1 + abs(nudge_db))
    return cost


def cheapest(costs, without=None):
    """Among equals, the first in the grid's order."""
    return min(costs, key=lambda constants: costs[constants].total() - costs[constants][without])


def tune(variants, mode):
    grid = GRIDS[mode]
    candidates = [
        CONSTANTS[mode]._replace(**dict(zip(grid, values, strict=True)))
        for values in product(*grid.values())
    ]
    costs = {constants: cost_by_site(variants, constants, mode) for constants in candidates}
    held_out, rows = Counter(), []
    for site in sorted(costs[candidates[0]]):
        chosen = cheapest(costs, without=site)
        flagged, total = count(variants[0], chosen)
        held_out.update({key: n for key, n in flagged.items() if key[0] == site})
        values = [f"{getattr(chosen, name):g}" for name in grid]
        rows.append([site, *values, *cells(flagged, total, SHOWN, site)])
    rows.append(["all, each left out", *[""] * len(grid), *cells(held_out, total, SHOWN)])
    for title, constants in (("chosen on all", cheapest(costs)), ("shipped", CONSTANTS[mode])):
        values = [f"{getattr(constants, name):g}" for name in grid]
        rows.append([title, *values, *cells(*count(variants[0], constants), SHOWN)])
    print_table([f"{mode}: site left out", *grid, *SHOWN], rows)


def main(path=None):
    recordings = [
        (labels, streams)
        for labels, streams in load(path)
        if any(label.label in SHOWN for label in labels)
    ]
    variants = [measure(recordings), measure(recordings, lambda capture: capture[::2])]
    for mode in GRIDS:
        tune(variants, mode)


if __name__ == "__main__":
    main(*sys.argv[1:])
