"""The experiments of the PCA-Kalman paper that any labelled recordings can repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion_metrics import summarise
from stillroom.evaluate.recognition import Trial
from stillroom.evaluate.recordings import streams_of_row
from stillroom.evaluate.reproduce.study import BARE, Study, site_of
from stillroom.evaluate.reproduce.tables import Cell, PaperTable, percent
from stillroom.evaluate.splits import make_folds
from stillroom.methods.model import Task
from stillroom.methods.registry import default_method
from stillroom.signal.windows import cut_pieces
from stillroom.simulate.grid_scenes import EMPTY
from stillroom.store.recordings import cut_span, prepared_examples, with_bounds

_PAPER = "pca-kalman"
PCA_KALMAN = Candidate("pca-kalman")
DEFAULT_RECOGNISER = Candidate(default_method("activity"))
RECOGNISERS = {"pca-kalman": PCA_KALMAN, "plain PCA": PCA_KALMAN.changed({"kalman": False})}
DETECTORS = {name: Candidate(name, BARE) for name in ("fimd", "r-pmd")}
PACKET_COUNTS = (5, 10, 20, 50, 100)


def recognition(task: Task, study: Study) -> Iterator[PaperTable]:
    """The method with and without its Kalman filter, beside the default."""
    five = PCA_KALMAN.changed({"components": 5})
    runs = {**RECOGNISERS, "5 components": five, "default": DEFAULT_RECOGNISER}
    evaluation = study.recognise(task, *runs.values())
    found = [result.metrics for result in evaluation.results]
    rows: list[list[Cell]] = [["accuracy, %", *(percent(m.accuracy.value, 1) for m in found)]]
    if found[0].errors_m:
        rows.append(["median error, m", *(round(m.median_error_m.value or 0, 2) for m in found)])
    title = f"{task.capitalize()}, held out by {evaluation.by}"
    yield study.table(_PAPER, "recognition", title, ["measure", *runs], rows)


def sweep_settings(task: Task, study: Study) -> Iterator[PaperTable]:
    sample = cut_span(streams_of_row(study.read, study.labels[0]), study.labels[0])[0]
    sweeps = PCA_KALMAN.found.sweeps(sample)
    points = study.recognise(task, replace(PCA_KALMAN, sweeps=sweeps)).sweeps
    rows: list[list[Cell]] = []
    for setting in sweeps:
        own = {p.value: p.result.metrics.accuracy.value for p in points if p.setting == setting}
        rows.append([setting, tuple(own), tuple(percent(share, 1) for share in own.values())])
    title = f"Settings of pca-kalman, one at a time: {task} accuracy, %"
    yield study.table(_PAPER, "settings", title, ["setting", "values", "accuracy"], rows)


def detection(study: Study) -> Iterator[PaperTable]:
    """Against FIMD and R-PMD, at each site that has motion and an empty room."""
    rows: list[list[Cell]] = []
    for labels in study.sites(EMPTY):
        cells: list[Cell] = [site_of(labels[0]) or "all"]
        site = replace(study, labels=labels)
        for result in site.recognise("activity", *RECOGNISERS.values()).results:
            found, clear = presence_rates(result.outcomes)
            cells.append((percent(found, 1), percent(1 - clear, 1)))
        for outcomes in study.detect([labels], DETECTORS).values():
            metrics = summarise(outcomes)
            cells.append((percent(metrics.tp_rate.value, 1), percent(metrics.fp_rate.value, 1)))
        rows.append(cells)
    if rows:
        title = "Motion against the empty room: TP / FP, %"
        yield study.table(_PAPER, "detection", title, ["site", *RECOGNISERS, *DETECTORS], rows)


def packets_by_site(study: Study) -> Iterator[PaperTable]:
    if sites := study.sites(EMPTY):
        yield sweep_packets([_in_clips(replace(study, labels=labels)) for labels in sites])


def sweep_packets(sites: Sequence[Study]) -> PaperTable:
    """The mean over sites, each of which has the class `empty` and at least one other."""
    runs = [PCA_KALMAN.changed({"packets": count}) for count in PACKET_COUNTS]
    rates = [
        [presence_rates(result.outcomes) for result in site.recognise("activity", *runs).results]
        for site in sites
    ]
    rows: list[list[Cell]] = [
        [count, *(percent(rate, 1) for rate in own)]
        for count, own in zip(PACKET_COUNTS, np.mean(rates, axis=0), strict=True)
    ]
    title = "Packets per answer: pca-kalman on a person against the empty room, %"
    return sites[0].table(_PAPER, "packets", title, ["packets", "TP", "TN"], rows)


def presence_rates(trials: Sequence[Trial]) -> tuple[float, float]:
    """TP, the share of clips of a person not called empty, and TN, that of empty ones called so."""
    found = [
        t.answer.label.casefold() != EMPTY for t in trials if t.label.label.casefold() != EMPTY
    ]
    clear = [t.is_right for t in trials if t.label.label.casefold() == EMPTY]
    return sum(found) / len(found), sum(clear) / len(clear)


def _in_clips(study: Study) -> Study:
    """The sweep keeps only the first packets of an example, so a long span must become many."""
    rows = {label.path: label for label in study.labels}
    recordings = {path: streams_of_row(study.read, label) for path, label in rows.items()}
    (fold,) = make_folds([with_bounds(row, recordings[row.path]) for row in study.labels], "time")
    clips = [
        replace(span, pairs=piece, take="", groups={"split": side})
        for side, labels in (("train", fold.train), ("test", fold.test))
        for span in prepared_examples(labels, recordings)
        for piece in cut_pieces(span.pairs[:1], max(PACKET_COUNTS) / (span.pairs[0].rate_hz or 1))
    ]
    return Study.of(clips, study.origin)
