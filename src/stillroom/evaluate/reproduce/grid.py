"""Section 5 of the PCA-Kalman paper on the simulator: actions on a grid of 20 cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config

from stillroom.detect.verdicts import State
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.reproduce import pca_kalman
from stillroom.evaluate.reproduce.pca_kalman import (
    DEFAULT_RECOGNISER,
    DETECTORS,
    PCA_KALMAN,
    RECOGNISERS,
)
from stillroom.evaluate.reproduce.study import Study
from stillroom.evaluate.reproduce.tables import Cell, PaperTable, percent
from stillroom.labels import MOTION_LABEL
from stillroom.methods.examples import Example
from stillroom.simulate import Simulation, campus_room, grid_scene
from stillroom.simulate.grid_scenes import (
    ACTION_CLIP_S,
    BETWEEN_CLIPS_S,
    EMPTY,
    PAPER_ACTIONS,
    PLACEMENTS,
)

GRID_RATE_HZ = 25.0
"""The paper names none."""
MOTIONLESS = (EMPTY, "static")
DISTANCES_M = (2.0, 4.0, 6.0, 9.0)
ACCESS_POINTS = (1, 2, 3, 4)

# The paper's detection rates in line of sight, out of it and through a wall.
PAPERS_RATES = {"hall": (92, 85, 77), "meeting-room": (91, 88, 75), "laboratory": (84, 81, 70)}
PAPERS_RATES_MEANS = (89, 87, 74)

_SCORES = ["TP / TN", "action", "cell", "error, m"]


class GridScores(NamedTuple):
    present: float
    empty: float
    action: float
    cell: float
    error_m: float

    def cells(self) -> list[Cell]:
        present, empty, action, cell = (percent(share, 1) for share in self[:4])
        return [(present, empty), action, cell, round(self.error_m, 2)]


def visits(seed: int, *, tests: int = 1, **layout: Any) -> list[Example]:
    """Someone does every action in every cell to train, then goes round again `tests` times.

    It is one run, so the room drifts between the rounds, which are 24 minutes apart.
    """
    scene = grid_scene(campus_room(**layout), actions=(EMPTY, *PAPER_ACTIONS), trials=1 + tests)
    simulation = Simulation(scene, rate_hz=GRID_RATE_HZ, seed=seed, room_seed=seed)
    clips = []
    while simulation.now_s < simulation.seconds:
        simulation.skip(BETWEEN_CLIPS_S)
        clips.append(simulation.advance(ACTION_CLIP_S))
    examples = []
    for truth, pairs in zip(simulation.truths, clips, strict=True):
        groups = dict(truth.groups)
        x_m, y_m = truth.place or (None, None)
        groups["split"] = "train" if groups["trial"] == "1" else "later rounds"
        examples.append(Example(pairs=pairs, label=truth.label, x_m=x_m, y_m=y_m, groups=groups))
    return examples


def by_action(examples: Sequence[Example]) -> Study:
    return Study.of([replace(one, x_m=None, y_m=None) for one in examples])


def by_motion(examples: Sequence[Example]) -> Study:
    return by_action(
        [replace(e, label="still" if e.label in MOTIONLESS else MOTION_LABEL) for e in examples]
    )


def by_cell(examples: Sequence[Example]) -> Study:
    return Study.of([replace(one, label=one.groups["cell"]) for one in examples if one.place])


def score_visits(examples: Sequence[Example], method: Candidate = PCA_KALMAN) -> GridScores:
    actions = by_action(examples).recognise("activity", method).results[0].outcomes
    cells = by_cell(examples).recognise("location", method).results[0].metrics
    return GridScores(
        *pca_kalman.presence_rates(actions),
        action=_share([trial.is_right for trial in actions if trial.label.label != EMPTY]),
        cell=_share([trial.is_right for trial in cells.trials]),
        error_m=float(np.median(cells.errors_m)),
    )


def _score_layout(seed: int, method: Candidate = PCA_KALMAN, **layout: Any) -> GridScores:
    return score_visits(visits(seed, **layout), method)


def rooms(seed: int) -> Iterator[PaperTable]:
    cases = list(product(PLACEMENTS, PAPERS_RATES))
    tasks = [delayed(_score_layout)(seed, name=name, placement=where) for where, name in cases]
    tasks += [
        delayed(_score_layout)(seed, DEFAULT_RECOGNISER, placement=where) for where in PLACEMENTS
    ]
    found = Parallel()(tasks)
    scores = dict(zip(cases, found, strict=False))
    rows: list[list[Cell]] = []
    for index, where in enumerate(PLACEMENTS):
        own = {name: scores[where, name] for name in PAPERS_RATES}
        rows += [
            [where, name, PCA_KALMAN.name, PAPERS_RATES[name][index], *own[name].cells()]
            for name in own
        ]
        mean = GridScores(*np.mean(list(own.values()), axis=0).tolist())
        rows.append([where, "mean", PCA_KALMAN.name, PAPERS_RATES_MEANS[index], *mean.cells()])
        rows.append([where, "meeting-room", "default", None, *found[len(cases) + index].cells()])
    title = "Rooms and placements: detection, and accuracy over 8 actions and 20 cells, %"
    yield _table("rooms", title, ["placement", "room", "method", "paper", *_SCORES], rows)


def distances(seed: int) -> Iterator[PaperTable]:
    tasks = (delayed(_score_layout)(seed, name="hall", distance_m=d) for d in DISTANCES_M)
    rows = [[d, *found.cells()] for d, found in zip(DISTANCES_M, Parallel()(tasks), strict=True)]
    title = "Length of the link, in the hall: pca-kalman, %"
    yield _table("distance", title, ["metres", *_SCORES], rows)


def access_points(seed: int) -> Iterator[PaperTable]:
    tasks = (
        delayed(_score_layout)(seed, name="laboratory", access_points=n) for n in ACCESS_POINTS
    )
    rows = [[n, *found.cells()] for n, found in zip(ACCESS_POINTS, Parallel()(tasks), strict=True)]
    title = "Access points, in the laboratory: pca-kalman, %"
    yield _table("access-points", title, ["access points", *_SCORES], rows)


def areas(seed: int) -> Iterator[PaperTable]:
    """TP is an action called motion; FP is an empty room or a motionless person called motion."""
    study = by_motion(visits(seed, name="laboratory", tests=3))
    results = study.recognise("activity", *RECOGNISERS.values()).results
    called = {
        name: {trial.label.path: trial.answer.label == MOTION_LABEL for trial in result.outcomes}
        for name, result in zip(RECOGNISERS, results, strict=True)
    }
    with parallel_config(n_jobs=1):  # the clips would be copied to every process
        detected = study.detect([study.labels], DETECTORS)
    # The yes-or-no methods call a clip what most of its windows are.
    for name, found in detected.items():
        called[name] = {o.label.path: _share(o.state >= State.MOTION) > 0.5 for o in found}
    tested = [label for label in study.labels if label.groups["split"] != "train"]
    pairs = [f"cell-{first:02} cell-{first + 1:02}" for first in range(1, 20, 2)]
    rows: list[list[Cell]] = []
    for area in (*pairs, " ".join(pairs)):
        own = [label for label in tested if label.groups["cell"] in area]
        moving = [label.path for label in own if label.motion]
        calm = [label.path for label in own if not label.motion]
        cells = [
            tuple(percent(_share([said[n] for n in names]), 1) for names in (moving, calm))
            for said in called.values()
        ]
        rows.append([area.replace("cell-", "") if area in pairs else "all", *cells])
    title = "Motion in ten areas of the laboratory: TP / FP per clip, %"
    yield _table("detection", title, ["cells", *called], rows)


def settings_on_grid(seed: int) -> Iterator[PaperTable]:
    return pca_kalman.sweep_settings("activity", by_action(visits(seed)))


def packets_on_grid(seed: int) -> Iterator[PaperTable]:
    yield pca_kalman.sweep_packets([by_action(visits(seed, tests=3))])


def _share(truths: Any) -> float:
    return float(np.mean(truths))


def _table(
    experiment: str, title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> PaperTable:
    return PaperTable(PCA_KALMAN.name, experiment, title, header, rows, simulated=True)
