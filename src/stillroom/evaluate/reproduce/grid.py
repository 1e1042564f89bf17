"""Section 5 of the PCA-Kalman paper on the simulator: actions on a grid of 20 cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config

from stillroom.detect.verdicts import State
from stillroom.evaluate.recognition import Result, Split, evaluate
from stillroom.evaluate.reproduce import pca_kalman
from stillroom.evaluate.reproduce.findings import Cell, Finding, percent
from stillroom.evaluate.reproduce.pca_kalman import DETECTORS, METHOD, RECOGNISERS
from stillroom.evaluate.reproduce.study import Study
from stillroom.labels import MOTION_LABEL, Label
from stillroom.recognise.examples import Example
from stillroom.recognise.methods import DEFAULT_METHOD
from stillroom.simulate import Simulation, campus_room, grid_scene
from stillroom.simulate.grid_scenes import (
    ACTION_CLIP_S,
    BETWEEN_CLIPS_S,
    EMPTY,
    PAPER_ACTIONS,
    PLACEMENTS,
)

RATE_HZ = 25.0
"""The paper names none."""
MOTIONLESS = (EMPTY, "static")
DISTANCES_M = (2.0, 4.0, 6.0, 9.0)
ACCESS_POINTS = (1, 2, 3, 4)

# The paper's detection rates in line of sight, out of it and through a wall.
PUBLISHED = {"hall": (92, 85, 77), "meeting-room": (91, 88, 75), "laboratory": (84, 81, 70)}
PUBLISHED_MEANS = (89, 87, 74)

_SCORES = ["TP / TN", "action", "cell", "error, m"]


class Scores(NamedTuple):
    present: float
    empty: float
    action: float
    cell: float
    error_m: float

    def cells(self) -> list[Cell]:
        present, empty, action, cell = (percent(share, 1) for share in self[:4])
        return [(present, empty), action, cell, round(self.error_m, 2)]


def visits(seed: int, *, tests: int = 1, **layout: Any) -> Split:
    """Someone does every action in every cell to train, then goes round again `tests` times.

    It is one run, so the room drifts between the rounds, which are 24 minutes apart.
    """
    scene = grid_scene(campus_room(**layout), actions=(EMPTY, *PAPER_ACTIONS), trials=1 + tests)
    simulation = Simulation(scene, rate_hz=RATE_HZ, seed=seed, room_seed=seed)
    clips = []
    while simulation.now_s < simulation.seconds:
        simulation.skip(BETWEEN_CLIPS_S)
        clips.append(simulation.advance(ACTION_CLIP_S))
    split = Split("later rounds", [], [])
    for number, (truth, pairs) in enumerate(zip(simulation.truths, clips, strict=True)):
        groups = dict(truth.groups)
        x_m, y_m = truth.place or (None, None)
        example = Example(
            pairs=pairs, label=truth.label, x_m=x_m, y_m=y_m, groups=groups, origin=str(number)
        )
        (split.train if groups["trial"] == "1" else split.test).append(example)
    return split


def by_action(split: Split) -> Split:
    train, test = ([replace(e, x_m=None, y_m=None) for e in part] for part in split[1:])
    return Split(split.name, train, test)


def by_motion(split: Split) -> Split:
    train, test = (
        [replace(e, label="still" if e.label in MOTIONLESS else MOTION_LABEL) for e in part]
        for part in by_action(split)[1:]
    )
    return Split(split.name, train, test)


def by_cell(split: Split) -> Split:
    train, test = (
        [replace(e, label=e.groups["cell"]) for e in part if e.place] for part in split[1:]
    )
    return Split(split.name, train, test)


def score(split: Split, method: str = METHOD) -> Scores:
    actions = evaluate("activity", [by_action(split)], method)
    cells = evaluate("location", [by_cell(split)], method)
    return Scores(
        *pca_kalman.presence(actions),
        action=_share([trial.is_right for trial in actions.trials if trial.label != EMPTY]),
        cell=_share([trial.is_right for trial in cells.trials]),
        error_m=float(np.median(cells.errors_m)),
    )


def _score_layout(seed: int, method: str = METHOD, **layout: Any) -> Scores:
    return score(visits(seed, **layout), method)


def rooms(seed: int) -> Iterator[Finding]:
    cases = list(product(PLACEMENTS, PUBLISHED))
    tasks = [delayed(_score_layout)(seed, name=name, placement=where) for where, name in cases]
    tasks += [delayed(_score_layout)(seed, DEFAULT_METHOD, placement=where) for where in PLACEMENTS]
    found = Parallel()(tasks)
    scores = dict(zip(cases, found, strict=False))
    rows: list[list[Cell]] = []
    for index, where in enumerate(PLACEMENTS):
        own = {name: scores[where, name] for name in PUBLISHED}
        rows += [[where, name, METHOD, PUBLISHED[name][index], *own[name].cells()] for name in own]
        mean = Scores(*np.mean(list(own.values()), axis=0).tolist())
        rows.append([where, "mean", METHOD, PUBLISHED_MEANS[index], *mean.cells()])
        rows.append([where, "meeting-room", "default", None, *found[len(cases) + index].cells()])
    title = "Rooms and placements: detection, and accuracy over 8 actions and 20 cells, %"
    yield _finding("rooms", title, ["placement", "room", "method", "paper", *_SCORES], rows)


def distances(seed: int) -> Iterator[Finding]:
    tasks = (delayed(_score_layout)(seed, name="hall", distance_m=d) for d in DISTANCES_M)
    rows = [[d, *found.cells()] for d, found in zip(DISTANCES_M, Parallel()(tasks), strict=True)]
    title = "Length of the link, in the hall: pca-kalman, %"
    yield _finding("distance", title, ["metres", *_SCORES], rows)


def access_points(seed: int) -> Iterator[Finding]:
    tasks = (
        delayed(_score_layout)(seed, name="laboratory", access_points=n) for n in ACCESS_POINTS
    )
    rows = [[n, *found.cells()] for n, found in zip(ACCESS_POINTS, Parallel()(tasks), strict=True)]
    title = "Access points, in the laboratory: pca-kalman, %"
    yield _finding("access-points", title, ["access points", *_SCORES], rows)


def areas(seed: int) -> Iterator[Finding]:
    """TP is an action called motion; FP is an empty room or a motionless person called motion."""
    split = by_motion(visits(seed, name="laboratory", tests=3))
    called = {
        name: _called_motion(evaluate("activity", [split], METHOD, chosen))
        for name, chosen in RECOGNISERS.items()
    } | _detected(split)
    pairs = [f"cell-{first:02} cell-{first + 1:02}" for first in range(1, 20, 2)]
    rows: list[list[Cell]] = []
    for area in (*pairs, " ".join(pairs)):
        own = [example for example in split.test if example.groups["cell"] in area]
        moving = [example.origin for example in own if example.label == MOTION_LABEL]
        calm = [example.origin for example in own if example.label != MOTION_LABEL]
        cells = [
            tuple(percent(_share([said[n] for n in names]), 1) for names in (moving, calm))
            for said in called.values()
        ]
        rows.append([area.replace("cell-", "") if area in pairs else "all", *cells])
    title = "Motion in ten areas of the laboratory: TP / FP per clip, %"
    yield _finding("detection", title, ["cells", *called], rows)


def settings(seed: int) -> Iterator[Finding]:
    yield pca_kalman.sweep_settings("activity", [by_action(visits(seed))])


def packets(seed: int) -> Iterator[Finding]:
    yield pca_kalman.sweep_packets([[by_action(visits(seed, tests=3))]])


def _called_motion(result: Result) -> dict[str, bool]:
    return {trial.origin: trial.answer.label == MOTION_LABEL for trial in result.trials}


def _detected(split: Split) -> dict[str, dict[str, bool]]:
    """What the yes-or-no methods say of each test clip: the verdict of most of its windows."""
    clips = {Path(example.origin): example for example in (*split.train, *split.test)}
    labels = [
        Label(
            path=path,
            label=example.label,
            groups={"split": "train" if example.groups["trial"] == "1" else "test"},
        )
        for path, example in clips.items()
    ]
    study = Study(labels=labels, read=lambda x: clips[x.path].pairs, by="split", simulated=True)
    with parallel_config(n_jobs=1):  # the clips would be copied to every process
        outcomes = study.run([labels], DETECTORS)
    return {
        name: {str(o.label.path): _share(o.state == State.MOTION) > 0.5 for o in found}
        for name, found in outcomes.items()
    }


def _share(truths: Any) -> float:
    return float(np.mean(truths))


def _finding(
    experiment: str, title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> Finding:
    return Finding(pca_kalman.PAPER, experiment, title, header, rows, simulated=True)
