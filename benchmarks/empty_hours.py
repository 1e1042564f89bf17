"""False alarms of the default detector in simulated empty homes, with every fault.

    python -m benchmarks.empty_hours [--hours 2200] [--jobs 1] [--first-seed 0]

Each hour has its own seed, which decides its room, radio, rate, disturbance and noise.
`--hours 1 --first-seed SEED` replays one, and `empty_hour(SEED).record()` gives its packets.
No alarm in 2,200 hours bounds the rate under one a month, with 95% confidence.
"""

import argparse
import time
from collections import Counter, defaultdict

import numpy as np
from joblib import Parallel, delayed

from benchmarks.random_homes import detect, overlap_s, random_simulation
from stillroom.cli.output import print_table
from stillroom.simulate import DISTURBANCES
from stillroom.simulate.disturbances import RoamerKind

HOUR_S = 3600
SINGLE = [name for name, kind in DISTURBANCES.items() if not isinstance(kind, RoamerKind)]
TWO = "two at once"
ROWS = ["none", *SINGLE, TWO]


def row_of(seed):
    return ROWS[seed % len(ROWS)]


def empty_hour(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(SINGLE, 2, replace=False).tolist() if row_of(seed) == TWO else row_of(seed)
    return random_simulation(rng, seed, HOUR_S, faults="all", disturbances=names)


def run_hour(seed):
    """Its counts, and a row about it if it alarmed."""
    started_s = time.process_time()
    simulation = empty_hour(seed)
    events, confirmed, gaps = detect(simulation)
    counts = Counter(
        hours=1,
        events=len(events),
        alarmed=int(bool(confirmed)),
        confirmed=len(confirmed),
        blind_s=overlap_s(gaps, 0, HOUR_S),
        sent=HOUR_S * simulation.rate_hz,
        cpu_s=time.process_time() - started_s,
    )
    alarm = [
        str(seed),
        " ".join(sorted(simulation.disturbances)) or "none",
        f"{simulation.radio.format} at {simulation.rate_hz:g}/s",
        str(len(confirmed)),
        ", ".join(f"{event.start_s:.1f}-{event.end_s:.1f}" for event in confirmed[:3]),
    ]
    return counts, alarm if confirmed else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=int, default=2200)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    if args.hours < 1:
        parser.error("--hours must be at least 1")
    seeds = range(args.first_seed, args.first_seed + args.hours)
    results = Parallel(args.jobs)(delayed(run_hour)(seed) for seed in seeds)

    if alarms := [alarm for _, alarm in results if alarm]:
        print_table(["Seed", "Disturbances", "Radio", "Confirmed", "The first, s"], alarms)
    totals = defaultdict(Counter)
    for seed, (counts, _) in zip(seeds, results, strict=True):
        totals[row_of(seed)].update(counts)
        totals["all"].update(counts)
    rows = [
        [
            name,
            *(str(total[key]) for key in ("hours", "alarmed", "events", "confirmed")),
            f"{100 * total['blind_s'] / total['hours'] / HOUR_S:.1f}",
        ]
        for name in (*ROWS, "all")
        if (total := totals[name])
    ]
    header = ["Hours", "With an alarm", "Motion events", "Confirmed events", "Blind, %"]
    print_table(["Simulated", *header], rows)
    total = totals["all"]
    print(f"{total['sent'] / 1e6:.1f} million packets sent, in {total['cpu_s']:.0f} CPU s")


if __name__ == "__main__":
    main()
