"""What tracking gains on simulated walks, in metres: `python -m benchmarks.position_walks`.

Someone walks from one random cell to another and stands there a while. The error is taken twice a
second, whenever the timeline gives a position.
"""

import math
from functools import partial

import numpy as np

from stillroom.cli.output import print_table
from stillroom.methods.examples import Example
from stillroom.methods.registry import method_names
from stillroom.recognise.inputs.motion import STEP_S
from stillroom.recognise.methods import train
from stillroom.recognise.timeline import Timeline
from stillroom.simulate import campus_room, grid_scene, simulate
from stillroom.simulate.grid_scenes import CELLS, cell_place
from stillroom.simulate.person import STANDING_ERROR_M
from stillroom.simulate.room import Position
from stillroom.simulate.simulation import Scene, Truth

ROOMS = [("laboratory", "los"), ("meeting-room", "nlos"), ("hall", "los")]
RADIO = {"radio": "intel", "rate_hz": 10}
VISITS = 2
WALK_S = 150
STAND_S = 8
SPEED_M_S = 1.0


def grid_visits(room, room_seed, trials):
    """One example of each cell for each trial, in the order of the trials."""
    scene = grid_scene(room, actions=["static"], trials=trials, label="cell")
    recording = simulate(scene, seed=1, room_seed=room_seed, **RADIO)
    return [
        Example(
            pairs=[recording.capture.between(truth.start_s, truth.end_s)],
            label=truth.label,
            x_m=truth.place.x_m,
            y_m=truth.place.y_m,
        )
        for truth in recording.truths
    ]


def populate(contents, room):
    def script(person):
        while True:
            cell = int(person.rng.choice(CELLS))
            spot = Position(*(cell_place(room, cell) + person.rng.normal(0, STANDING_ERROR_M, 2)))
            if not person.final("presence"):
                person.appear(spot)
            person.walk_to(spot, SPEED_M_S, presence=1)
            person.move(0.8, heading=person.nearest_heading(0))
            start_s = person.free_at_s
            person.wait(STAND_S)
            contents.truths.append(Truth(f"cell-{cell:02}", start_s, person.free_at_s, spot))
            yield

    person = contents.person(build=1)
    contents.scripts[person] = script(person)


def walk(room, room_seed):
    scene = Scene(
        name="walk",
        description="from cell to cell",
        room=room,
        seconds=WALK_S,
        populate=partial(populate, room=room),
    )
    return simulate(scene, seed=2, room_seed=room_seed, **RADIO)


def errors(timeline, recording):
    """For each tick: whether the person stands, and the error in metres or NaN."""
    # The last 0.8 s before a stand are a turn on the spot.
    times_s = [at_s for one in recording.truths for at_s in (one.start_s - 0.8, one.end_s)]
    path = np.repeat([one.place for one in recording.truths], 2, axis=0)
    rows = []
    for end_s in np.arange(STEP_S, times_s[-1], STEP_S) + 0.2:
        timeline.process(recording.capture.between(end_s - STEP_S, end_s))
        said = timeline.outputs["position"]
        truth = [np.interp(end_s, times_s, axis) for axis in path.T]
        stands = any(one.start_s <= end_s <= one.end_s for one in recording.truths)
        rows.append([stands, math.dist((said.x_m, said.y_m), truth) if said else np.nan])
    return rows


def main():
    found = {}
    for room_seed, name in enumerate(ROOMS):
        room = campus_room(*name)
        examples, recording = grid_visits(room, room_seed, VISITS), walk(room, room_seed)
        for method in method_names("location"):
            model = train("location", examples, method)
            for track in (False, True):
                rows = errors(Timeline(model, track=track), recording)
                found.setdefault((method, "on" if track else "off"), []).extend(rows)
    table = []
    for key, rows in found.items():
        stands, errors_m = np.array(rows).T
        figures = [
            np.nanmean(errors_m),
            np.nanpercentile(errors_m, 90),
            np.nanmean(errors_m[stands == 1]),
            np.nanmean(errors_m[stands == 0]),
        ]
        answered = f"{100 * np.isfinite(errors_m).mean():.0f}"
        table.append([*key, *(f"{figure:.2f}" for figure in figures), answered])
    header = ["Mean, m", "90th percentile, m", "Standing, m", "Walking, m", "Answered, %"]
    print_table(["Method", "Tracking", *header], table)


if __name__ == "__main__":
    main()
