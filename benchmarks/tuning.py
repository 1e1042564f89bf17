"""Chooses the confirming tier's constants, and scores that choice with each source left out.

python -m benchmarks.tuning [LABELS.csv]

A source is the sites that one group recorded: those whose names begin alike. The network's weights
come from the simulator, so no site has a part in them.
"""

import sys
from itertools import product

from benchmarks.pieces import COLUMNS, cells, count, load, measure
from stillroom.cli.output import print_table
from stillroom.detect.coherent.decide import CONFIRMING_TIERS

GRID = {"bar": (0.0, 0.75, 1.5, 2.0, 3.0), "needed": (1.0, 2.0, 3.0)}
ALARM_COSTS = {"away": {"false": 8}, "home": {"false": 20, "woken": 20}}
"""In missed walks."""


def source_of(site):
    return site.partition("-")[0]


def cheapest(counts, mode, without=None):
    """Among equals, the strictest."""

    def cost(tier):
        return sum(
            sum(weight * here[name] for name, weight in ALARM_COSTS[mode].items()) - here["caught"]
            for site, here in counts[tier].items()
            if source_of(site) != without
        )

    return min(reversed(counts), key=cost)


def tune(measured, mode):
    shipped = CONFIRMING_TIERS[mode]
    tiers = [shipped._replace(**dict(zip(GRID, v, strict=True))) for v in product(*GRID.values())]
    counts = {tier: count(measured, tier)[0] for tier in tiers}

    def row(title, tier, sites):
        return [
            title,
            *(f"{getattr(tier, name):g}" if tier else "" for name in GRID),
            *cells(sites),
        ]

    held_out, rows = [], []
    for source in sorted(set(map(source_of, counts[tiers[0]]))):
        chosen = cheapest(counts, mode, without=source)
        own = [here for site, here in counts[chosen].items() if source_of(site) == source]
        held_out += own
        rows.append(row(source, chosen, own))
    rows.append(row("all, each left out", None, held_out))
    for title, tier in (("chosen on all", cheapest(counts, mode)), ("shipped", shipped)):
        rows.append(row(title, tier, count(measured, tier)[0].values()))
    print_table([f"{mode}: source left out", *GRID, *COLUMNS], rows)


def main(path=None):
    measured = measure(load(path))
    for mode in CONFIRMING_TIERS:
        tune(measured, mode)


if __name__ == "__main__":
    main(*sys.argv[1:])
