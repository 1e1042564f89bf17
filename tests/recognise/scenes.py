"""Small simulated recordings, made once per test process."""

from functools import cache

from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.simulate import campus_room, grid_scene, simulate

ACTIONS = ("empty", "jump", "fall", "squat")
CELLS = (2, 9, 13, 20)


@cache
def record(seed, *, actions=ACTIONS, cells=(8,), trials=2, label="action", access_points=1):
    room = campus_room("laboratory", "los", access_points=access_points)
    scene = grid_scene(room, actions=actions, cells=cells, trials=trials, label=label)
    return simulate(scene, radio="intel", rate_hz=25, seed=seed, room_seed=1)


def record_cells(seed, trials=1, access_points=1):
    return record(
        seed,
        actions=("static",),
        cells=CELLS,
        trials=trials,
        label="cell",
        access_points=access_points,
    )


def examples_of(recording):
    return [
        Example(
            pairs=[capture.between(truth.start_s, truth.end_s) for capture in recording.captures],
            label=truth.label,
            x_m=truth.place and truth.place.x_m,
            y_m=truth.place and truth.place.y_m,
        )
        for truth in recording.truths
    ]


@cache
def action_model(method="ensemble"):
    return train("activity", examples_of(record(1, trials=8)), method)
