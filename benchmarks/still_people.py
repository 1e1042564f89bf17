"""Presence in simulated homes: someone who keeps still for an hour, and what is nobody.

    python -m benchmarks.still_people [--rooms 48] [--minutes 60] [--jobs 1]

In each room someone walks in after three minutes, sits or lies at a random place, and walks out.
Then the room stays empty for twenty minutes, with a disturbance that has run all along, if any.
A place counts as covered if a breathing rate is given in the first two minutes there.
"""

import argparse
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed

from benchmarks.random_homes import overlap_s, random_simulation
from stillroom.cli.output import print_table
from stillroom.detect.watch import watch
from stillroom.simulate.flat_scenes import NIGHTLY_TURN_S
from stillroom.simulate.person import SEAT_M

ARRIVAL_S = 180.0
EMPTY_S = 1200.0
TRIAL_S = 120.0
CLEARING_S = 30.0
SPEED_M_S = 1.0
COMPANY = [
    "none",
    "none",
    "none",
    "fan",
    "oscillating-fan",
    "ceiling-fan",
    "curtain",
    "beam-steering",
]


def add_visitor(simulation, stay_s, sleeps):
    """When they had come to rest, began to leave and had left."""
    floor = simulation.scene.room.floor.inset(0.5)
    person = simulation.contents.person()
    door, place = floor.along_wall(0, person.rng.random()), floor.at(*person.rng.random(2))
    person.appear(door)
    person.wait(ARRIVAL_S)
    person.move(0.5, presence=1)
    person.wander(floor, SPEED_M_S)
    person.walk_to(place, SPEED_M_S)
    if sleeps:
        person.lie_down()
    else:
        person.move(1.5, hip_m=SEAT_M, thighs=np.pi / 2)
    start_s = person.free_at_s
    while sleeps and person.free_at_s + NIGHTLY_TURN_S + 10 < start_s + stay_s:
        person.wait(NIGHTLY_TURN_S)
        person.turn_over()
    person.wait(start_s + stay_s - person.free_at_s)
    person.stand_up()
    person.walk_to(door, SPEED_M_S)
    person.move(0.5, presence=0)
    simulation.contents.scripts[person] = iter(())
    return start_s, start_s + stay_s, person.free_at_s


def run_room(seed, stay_s):
    rng, name = np.random.default_rng(seed), COMPANY[seed // 2 % len(COMPANY)]
    simulation = random_simulation(rng, seed, ARRIVAL_S + stay_s + EMPTY_S, disturbances=name)
    start_s, end_s, left_s = add_visitor(simulation, stay_s, sleeps=seed % 2)
    found = watch(simulation.blocks())
    spans, last_s = found.presence(), found.duration_s
    leaving = [span.end_s for span in spans if span.start_s <= left_s <= span.end_s]
    return {
        "name": name,
        "covered": any(0 < rate.time_s - start_s < TRIAL_S for rate in found.breathing()),
        "held": overlap_s(spans, start_s, end_s) / stay_s,
        "clearing_s": max(leaving, default=left_s) - left_s,
        "empty": overlap_s(spans, left_s + CLEARING_S, last_s) / (last_s - left_s - CLEARING_S),
    }


def summary(title, rooms):
    held = [100 * room["held"] for room in rooms if room["covered"]]
    clearing_s = np.array([room["clearing_s"] for room in rooms])
    return [
        title,
        f"{len(held)}/{len(rooms)}",
        *([f"{np.mean(held):.1f}", str(sum(share >= 99 for share in held))] if held else ["", ""]),
        f"{np.median(clearing_s):.0f}",
        str(np.count_nonzero(clearing_s <= CLEARING_S)),
        f"{100 * np.mean([room['empty'] for room in rooms]):.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rooms", type=int, default=48)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = (delayed(run_room)(seed, 60 * args.minutes) for seed in range(args.rooms))
    rooms, by_name = Parallel(args.jobs)(jobs), defaultdict(list)
    for room in rooms:
        by_name[room["name"]].append(room)
    header = ["Simulated", "Covered", "Held there, %", "Held 99%", "Clear after, s", "Within 30 s"]
    rows = [summary(name, own) for name, own in (*by_name.items(), ("all", rooms))]
    print_table([*header, "Occupied later, %"], rows)


if __name__ == "__main__":
    main()
