"""What the default detector can tell from a person, in simulated homes.

    python -m benchmarks.bodies [--rooms 100] [--jobs 1] [DISTURBANCE...]

In each room, each disturbance runs for a minute alone, and again with a person who walks about
from 20 s to 40 s. A walk with no confirmed event is blind if gaps cover half of it, or else missed.
"""

import argparse
from functools import partial

import numpy as np
from joblib import Parallel, delayed

from benchmarks.random_homes import detect, overlap_s, random_simulation
from stillroom.cli.output import print_table
from stillroom.simulate import DISTURBANCES

SECONDS = 60
WALK_S = (20.0, 40.0)
SPEEDS_M_S = (0.5, 1.4)


def add_walker(simulation):
    floor = simulation.scene.room.floor.inset(0.5)
    person = simulation.contents.person()
    speed_m_s = person.rng.uniform(*SPEEDS_M_S)
    person.appear(floor.at(*person.rng.random(2)))
    person.wait(WALK_S[0])
    person.move(0.5, presence=1)
    while person.free_at_s < WALK_S[1]:
        person.wander(floor, speed_m_s)
    person.interrupt(WALK_S[1])
    person.move(0.5, presence=0)
    simulation.contents.scripts[person] = iter(())
    return simulation


def minute(seed, name):
    return random_simulation(np.random.default_rng(seed), seed, SECONDS, disturbances=name)


def run_room(seed, name):
    """Alone: motion, confirmed. With a person: motion, confirmed, blind, missed."""
    events, confirmed, _ = detect(minute(seed, name))
    during_walk_s = partial(overlap_s, start_s=WALK_S[0], end_s=WALK_S[1])
    moved_s, confirmed_s, blind_s = map(during_walk_s, detect(add_walker(minute(seed, name))))
    caught, blind = confirmed_s > 0, blind_s > (WALK_S[1] - WALK_S[0]) / 2
    with_person = [moved_s > 0, caught, blind and not caught, not (blind or caught)]
    return [bool(events), bool(confirmed), *with_person]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["none", *DISTURBANCES], metavar="DISTURBANCE")
    parser.add_argument("--rooms", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if args.rooms < 1:
        parser.error("--rooms must be at least 1")
    rows = []
    for name in args.names:
        results = Parallel(args.jobs)(delayed(run_room)(seed, name) for seed in range(args.rooms))
        rows.append([name, *(f"{100 * share:.0f}" for share in np.mean(results, axis=0))])
    print(f"% of {args.rooms} simulated rooms. The row `none` has the person alone.")
    header = ["Alone: motion", "confirmed", "With a person: motion", "confirmed", "blind", "missed"]
    print_table(["Disturbance", *header], rows)


if __name__ == "__main__":
    main()
