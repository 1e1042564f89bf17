"""Small simulated recordings, made once per test process."""

from dataclasses import replace
from functools import cache

from stillroom.capture import Stream
from stillroom.formats.writing import write
from stillroom.labels import Label, write_labels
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


def write_labelled(folder, recording, receivers=1):
    """As separate receivers would record it: a file each, with nothing to tell them apart."""
    labels = []
    for number, capture in enumerate(recording.captures[:receivers]):
        path = folder / f"receiver-{number}.npz"
        write(replace(capture, stream=Stream(simulated=True)), path)
        labels += [
            Label(
                path=path,
                label=truth.label,
                start_s=truth.start_s,
                end_s=truth.end_s,
                x_m=truth.place and truth.place.x_m,
                y_m=truth.place and truth.place.y_m,
                groups={"trial": dict(truth.groups)["trial"], "together": str(index)},
            )
            for index, truth in enumerate(recording.truths)
        ]
    write_labels(labels, folder / "labels.csv")
    return folder / "labels.csv"


@cache
def action_model(method="ensemble"):
    return train("activity", examples_of(record(1, trials=8)), method)
