"""An intrusion evaluation as text: what the terminal, the HTML report and the CSV file share."""

import csv
import io
import os
from collections.abc import Sequence

from stillroom.detect.verdicts import State
from stillroom.evaluate.intrusion import Evaluation
from stillroom.evaluate.scoring import STEP_S, Metrics
from stillroom.files import write_atomically
from stillroom.labels import MOTION_LABEL, QUIET_LABELS, spreadsheet_safe

Rows = tuple[list[str], list[list[str]]]
"""A header, and rows."""

_WINDOW_TITLES = ["precision %", "FNR %", "TP rate %", "FP rate %", "no data %"]
_EVENT_TITLES = ["events caught %", "false alarms/h", "delay s"]


def describe(evaluation: Evaluation) -> str:
    tested = [label for fold in evaluation.folds for label in fold.test]
    minutes = sum((label.end_s or 0) - (label.start_s or 0) for label in tested) / 60
    split = "Nothing was trained, so every span is a test"
    if evaluation.by:
        split = f"Split by {evaluation.by} with a gap of {evaluation.gap_s:g} s"
    mode, sensitivity = evaluation.operating
    return (
        f"{'SIMULATED data. ' if evaluation.simulated else ''}{split}. "
        f"Folds: {len(evaluation.folds)}; spans: {len(tested)}; "
        f"recordings: {len({label.path for label in tested})}; minutes tested: {minutes:.1f}. "
        f"Mode {mode}, sensitivity {sensitivity:g}. In brackets: 95% confidence intervals."
    )


def window_table(evaluation: Evaluation) -> Rows:
    rows = [[r.candidate.name, *_window_cells(r.metrics)] for r in evaluation.results]
    return ["method", *_WINDOW_TITLES], rows


def event_table(evaluation: Evaluation) -> Rows:
    names = _label_names(evaluation)
    rows = [
        [r.candidate.name, *_event_cells(r.metrics), *_piece_cells(r.metrics, names)]
        for r in evaluation.results
    ]
    return ["method", *_EVENT_TITLES, *(f"{name} pieces" for name in names)], rows


def piece_table(evaluation: Evaluation, column: str) -> Rows:
    """The pieces in which each method fired, for every group and label."""
    groups = [result.by(column) for result in evaluation.results]
    rows = [
        [value, name, *(_piece_cells(found[value], [name])[0] for found in groups)]
        for value, metrics in groups[0].items()
        for name in _label_names(evaluation)
        if name in metrics.pieces
    ]
    return [column, "label", *(result.candidate.name for result in evaluation.results)], rows


def group_table(evaluation: Evaluation, column: str) -> Rows:
    groups = [(result.candidate.name, result.by(column)) for result in evaluation.results]
    rows = [
        [value, name, *_window_cells(found[value]), *_event_cells(found[value])]
        for value in groups[0][1]
        for name, found in groups
    ]
    return [column, "method", *_WINDOW_TITLES, *_EVENT_TITLES], rows


def sweep_table(evaluation: Evaluation) -> Rows:
    rows = [
        [base.name, f"{setting}={value}", *_window_cells(result.metrics)]
        for setting, value, base, result in evaluation.sweeps
    ]
    return ["method", "setting", *_WINDOW_TITLES], rows


def write_spans(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """One CSV row for each method and tested span."""
    columns = evaluation.group_columns
    text = io.StringIO()
    writer = csv.writer(text)
    titles = ["method", "path", "label", "start_s", "end_s", *columns]
    writer.writerow([*titles, "fired_s", "quiet_s", "no_data_s", "false_alarms", "delay_s"])
    for result in evaluation.results:
        for outcome in result.outcomes:
            label, delay_s = outcome.label, outcome.delay_s
            cells = [
                *(result.candidate.name, str(label.path), label.label),
                *(f"{time_s:.2f}" for time_s in outcome.span),
                *(label.groups[column] for column in columns),
                *(f"{(outcome.state == state).sum() * STEP_S:.1f}" for state in reversed(State)),
                str(outcome.false_alarms),
                "" if delay_s is None else f"{delay_s:.2f}",
            ]
            writer.writerow(map(spreadsheet_safe, cells))
    with write_atomically(path) as file:
        file.write(text.getvalue().encode(errors="replace"))


def _label_names(evaluation: Evaluation) -> list[str]:
    present = evaluation.results[0].metrics.pieces
    return [name for name in (MOTION_LABEL, *QUIET_LABELS) if name in present]


def _window_cells(metrics: Metrics) -> list[str]:
    shares = (metrics.precision, metrics.fnr, metrics.tp_rate, metrics.fp_rate)
    no_data = "-" if metrics.no_data is None else f"{100 * metrics.no_data:.1f}"
    return [*(share.percent(2) for share in shares), no_data]


def _event_cells(metrics: Metrics) -> list[str]:
    caught = metrics.events_caught.percent(0)
    return [caught, metrics.false_alarms_per_hour.text(), metrics.delay_s.text()]


def _piece_cells(metrics: Metrics, names: Sequence[str]) -> list[str]:
    return [f"{metrics.pieces[name].flagged}/{metrics.pieces[name].total}" for name in names]
