"""The experiments of the PCA-Kalman paper that any labelled recordings can repeat."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.recognition import SWEPT_METHOD, Result, Split, evaluate, load_splits, sweep
from stillroom.evaluate.reproduce.findings import Cell, Finding, percent
from stillroom.evaluate.reproduce.study import BARE, Study, site_of
from stillroom.evaluate.scoring import summarise
from stillroom.formats import ReadOptions
from stillroom.labels import Label
from stillroom.model import Task
from stillroom.recognise.examples import Example
from stillroom.recognise.methods import DEFAULT_METHOD
from stillroom.simulate.grid_scenes import EMPTY

PAPER = METHOD = SWEPT_METHOD
RECOGNISERS: Mapping[str, Mapping[str, Any]] = {METHOD: {}, "plain PCA": {"kalman": False}}
DETECTORS = {name: Candidate(name, BARE) for name in ("fimd", "r-pmd")}
PACKET_COUNTS = (5, 10, 20, 50, 100)


def recognition(task: Task, labels: Sequence[Label], options: ReadOptions) -> Iterator[Finding]:
    """The method with and without its Kalman filter, beside the default."""
    by, splits = load_splits(labels, None, options)
    runs = {
        **{name: (METHOD, chosen) for name, chosen in RECOGNISERS.items()},
        "5 components": (METHOD, {"components": 5}),
        "default": (DEFAULT_METHOD, {}),
    }
    results = Parallel()(delayed(evaluate)(task, splits, *run) for run in runs.values())
    rows: list[list[Cell]] = [["accuracy, %", *(percent(r.accuracy().value, 1) for r in results)]]
    if results[0].errors_m:
        rows.append(["median error, m", *(round(r.median_error_m.value, 2) for r in results)])
    title, origin = f"{task.capitalize()}, held out by {by}", Path(labels[0].file).name
    yield Finding(
        PAPER, "recognition", title, ["measure", *runs], rows, _is_simulated(splits), origin
    )


def settings(task: Task, labels: Sequence[Label], options: ReadOptions) -> Iterator[Finding]:
    yield sweep_settings(task, load_splits(labels, None, options)[1], Path(labels[0].file).name)


def detection(study: Study, options: ReadOptions) -> Iterator[Finding]:
    """Against FIMD and R-PMD, at each site that has motion and an empty room."""
    rows: list[list[Cell]] = []
    for labels in study.sites(EMPTY):
        _, splits = load_splits(labels, study.by, options)
        cells: list[Cell] = [site_of(labels[0]) or "all"]
        for chosen in RECOGNISERS.values():
            found, clear = presence(evaluate("activity", splits, METHOD, chosen))
            cells.append((percent(found, 1), percent(1 - clear, 1)))
        for outcomes in study.run([labels], DETECTORS).values():
            metrics = summarise(outcomes)
            cells.append((percent(metrics.tp_rate.value, 1), percent(metrics.fp_rate.value, 1)))
        rows.append(cells)
    if rows:
        title = "Motion against the empty room: TP / FP, %"
        header = ["site", *RECOGNISERS, *DETECTORS]
        yield Finding(PAPER, "detection", title, header, rows, study.simulated, study.origin)


def packets(study: Study, options: ReadOptions) -> Iterator[Finding]:
    if sites := study.sites(EMPTY):
        spans = [load_splits(labels, study.by, options)[1] for labels in sites]
        clips = [[Split(s.name, _clips(s.train), _clips(s.test)) for s in own] for own in spans]
        yield sweep_packets(clips, study.origin)


def sweep_settings(task: Task, splits: Sequence[Split], origin: str = "") -> Finding:
    rows: list[list[Cell]] = [
        [
            found.setting,
            tuple(found.accuracies),
            tuple(percent(accuracy.value, 1) for accuracy in found.accuracies.values()),
        ]
        for found in sweep(task, splits)
    ]
    title = f"Settings of pca-kalman, one at a time: {task} accuracy, %"
    header = ["setting", "values", "accuracy"]
    return Finding(PAPER, "settings", title, header, rows, _is_simulated(splits), origin)


def sweep_packets(sites: Sequence[Sequence[Split]], origin: str = "") -> Finding:
    """The mean over sites, each of which has the class `empty` and at least one other."""
    rows: list[list[Cell]] = []
    for count in PACKET_COUNTS:
        rates = [presence(evaluate("activity", own, METHOD, {"packets": count})) for own in sites]
        rows.append([count, *(percent(rate, 1) for rate in np.mean(rates, axis=0))])
    title = "Packets per answer: pca-kalman on a person against the empty room, %"
    header = ["packets", "TP", "TN"]
    return Finding(PAPER, "packets", title, header, rows, _is_simulated(sites[0]), origin)


def presence(result: Result) -> tuple[float, float]:
    """TP, the share of clips of a person not called empty, and TN, that of empty ones called so."""
    trials = result.trials
    found = [t.answer.label.casefold() != EMPTY for t in trials if t.label.casefold() != EMPTY]
    clear = [t.is_right for t in trials if t.label.casefold() == EMPTY]
    return sum(found) / len(found), sum(clear) / len(clear)


def _clips(spans: Sequence[Example]) -> list[Example]:
    """The sweep keeps only the first packets of an example, so a long span must become many."""
    size = max(PACKET_COUNTS)
    return [
        replace(span, pairs=[span.pairs[0][first : first + size]])
        for span in spans
        for first in range(0, max(len(span.pairs[0]) - size, 0) + 1, size)
    ]


def _is_simulated(splits: Sequence[Split]) -> bool:
    return any(example.pairs[0].stream.simulated for example in splits[0].train)
