"""Section 5 of the subcarrier-correlation paper: scenarios, sleepers, window size and rivals."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from stillroom.capture import Capture
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion_metrics import Outcome, summarise
from stillroom.evaluate.reproduce.study import BARE, Study, site_of
from stillroom.evaluate.reproduce.tables import Cell, Figure, PaperTable, percent
from stillroom.labels import Label
from stillroom.simulate import Simulation, simulate
from stillroom.simulate.flat_scenes import TABLE_2

_PAPER = "correlation"
RUNS = 5
WINDOWS_S = (1, 2, 4, 6)
PUBLISHED_WINDOWS: Mapping[int, Cell] = {2: (98.38, 0.67), 4: (98.52, None)}

PUBLISHED = Candidate("correlation-svm", BARE)
METHODS = {
    "correlation-svm": PUBLISHED,
    "with gain removed": PUBLISHED.changed({"normalise_gain": True}),
    "default": Candidate("coherent"),
}
# The paper gives its rivals its own SVM.
RIVALS = {name: Candidate(name, {**BARE, "variant": "svm"}) for name in ("pads", "sied")}


class Case(NamedTuple):
    name: str
    where: Mapping[str, str]
    """The groups of its motion spans."""
    precision: Figure = None
    fnr: Figure = None


_LOS, _WALL = {"placement": "los"}, {"placement": "wall"}
CASES = [
    Case("all", {}),
    Case("line of sight", _LOS, 98.96, 0.73),
    Case("through a wall", _WALL, 98.17, 3.32),
    Case("slow", {"speed": "slow"}, 99.09),
    Case("fast", {"speed": "fast"}, 97.94),
    Case("one intruder", {"intruders": "1"}, 97.53),
    Case("two intruders", {"intruders": "2"}, 99.02),
    Case("one, slow", {"intruders": "1", "speed": "slow"}, 97.74, 1.11),
    Case("two, fast", {"intruders": "2", "speed": "fast"}, 99.06, 0.28),
]
SLEEPER_CASES = [
    Case("all", {}),
    Case("slow", {"speed": "slow"}, 97.52, 1.45),
    Case("fast", {"speed": "fast"}, 98.89, 0.31),
]
# With the precision that the paper reports for itself, PADS and SIED.
RIVAL_CASES: list[tuple[Case, Cell]] = [
    (Case("all", {}), None),
    (Case("one intruder, line of sight", {"intruders": "1", **_LOS}), (97.53, 88.95, 72.53)),
    (Case("through a wall", _WALL), (98.17, 87.45, 70.51)),
]


def simulated_study(*, seed: int = 0, runs: int = RUNS) -> Study:
    """Table 2 in one flat, `runs` times over; each run is tested by a model of the others."""
    labels = [
        Label(
            path=Path(f"{scene.name}-run-{run}"),
            label=Simulation(scene).contents.truths[0].label,
            groups={**scene.groups, "scene": scene.name, "run": str(run)},
        )
        for scene, run in product(TABLE_2, range(runs))
    ]
    return Study(labels=labels, read=partial(_simulate, seed=seed), by="run", simulated=True)


def _simulate(label: Label, seed: int) -> list[Capture]:
    return simulate(label.groups["scene"], seed=int(label.groups["run"]), room_seed=seed).captures


def intruders(study: Study) -> Iterator[PaperTable]:
    if not (sites := study.sites("empty")):
        return
    outcomes = study.detect(sites, METHODS | RIVALS)
    ours = {name: outcomes[name] for name in METHODS}
    names = sorted({site_of(labels[0]) for labels in sites})
    per_site = [Case(f"site {name}", {"site": name}) for name in names if len(names) > 1]
    yield study.table(
        _PAPER,
        "intruders",
        "Intruders against the empty home: precision / FNR per window, %",
        ["case", "paper", *ours],
        _case_rows([*CASES, *per_site], ours),
    )
    compared = {name: outcomes[name] for name in ("correlation-svm", *RIVALS)}
    yield study.table(
        _PAPER,
        "rivals",
        "Against PADS and SIED: the paper's three precisions, then our precision / FNR, %",
        ["case", "paper", *compared],
        [
            [case.name, published, *cells]
            for case, published in [*RIVAL_CASES, *((case, None) for case in per_site)]
            if (cells := _cells(case, compared))
        ],
    )


def window(study: Study) -> Iterator[PaperTable]:
    if not (sites := study.sites("empty")):
        return
    sizes = {f"{size_s} s": PUBLISHED.changed({"window_s": size_s}) for size_s in WINDOWS_S}
    rows: list[list[Cell]] = [["paper", *map(PUBLISHED_WINDOWS.get, WINDOWS_S)]]
    for labels in sites:
        # On a slow link, a short window holds too few packets; its cell stays blank.
        swept = study.detect([labels], sizes, may_fail=True)
        rows.append([site_of(labels[0]) or "ours", *map(_precision_and_fnr, swept.values())])
    title = "Window size: precision / FNR of correlation-svm per window, %"
    yield study.table(_PAPER, "window", title, ["site", *sizes], rows)


def sleeper(study: Study) -> Iterator[PaperTable]:
    if not (sites := study.sites("resting", "empty")):
        return
    outcomes = study.detect(sites, METHODS)
    outcomes |= study.detect(sites, {"default, home mode": METHODS["default"]}, "home")
    yield study.table(
        _PAPER,
        "sleeper",
        "With a sleeper among the quiet spans: precision / FNR per window, %",
        ["case", "paper", *outcomes],
        _case_rows(SLEEPER_CASES, outcomes),
    )
    rows: list[list[Cell]] = []
    for number, scene in enumerate(TABLE_2, 1):
        own = [_where({"scene": scene.name}, found) for found in outcomes.values()]
        if all(own):
            rows.append([f"{number}: {scene.description}", *map(_flagged, own)])
    if rows:
        title = "The scenarios of Table 2: windows called motion, %"
        yield study.table(_PAPER, "scenarios", title, ["scenario", *outcomes], rows)


def _case_rows(cases: Sequence[Case], outcomes: Mapping[str, list[Outcome]]) -> list[list[Cell]]:
    return [
        [case.name, (case.precision, case.fnr) if case.precision else None, *cells]
        for case in cases
        if (cells := _cells(case, outcomes))
    ]


def _cells(case: Case, outcomes: Mapping[str, list[Outcome]]) -> list[Cell]:
    """For each method, the case's motion against the quiet spans of the same sites and placements.

    Empty where the labels do not cover the case.
    """
    cells: list[Cell] = []
    for found in outcomes.values():
        moving = [outcome for outcome in _where(case.where, found) if outcome.label.motion]
        settings = {_setting(outcome.label) for outcome in moving}
        quiet = [o for o in found if not o.label.motion and _setting(o.label) in settings]
        if quiet:
            cells.append(_precision_and_fnr(moving + quiet))
    return cells


def _where(groups: Mapping[str, str], outcomes: Sequence[Outcome]) -> list[Outcome]:
    wanted = {column: _spelling(value) for column, value in groups.items()}
    return [
        outcome
        for outcome in outcomes
        if wanted == {column: _spelling(outcome.label.groups.get(column, "")) for column in wanted}
    ]


def _spelling(value: str) -> str:
    """A column of counts with blanks in it is often saved with decimals.

    >>> _spelling("LOS"), _spelling("2,0"), _spelling("1.00"), _spelling("room 1.0")
    ('los', '2', '1', 'room 1.0')
    """
    return re.sub(r"^(\d+)[.,]0+$", r"\1", value.casefold())


def _precision_and_fnr(outcomes: Sequence[Outcome]) -> Cell:
    metrics = summarise(outcomes)
    return percent(metrics.precision.value), percent(metrics.fnr.value)


def _flagged(outcomes: Sequence[Outcome]) -> Cell:
    metrics = summarise(outcomes)
    return percent((metrics.tp_rate if outcomes[0].label.motion else metrics.fp_rate).value, 1)


def _setting(label: Label) -> tuple[str, str]:
    return site_of(label), label.groups.get("placement", "")
