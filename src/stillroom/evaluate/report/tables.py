"""An evaluation as text: what the terminal, the HTML report and the CSV file share."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stillroom.detect.verdicts import State
from stillroom.evaluate.intrusion import IntrusionEvaluation
from stillroom.evaluate.intrusion_metrics import READING_STEP_S, IntrusionMetrics, Outcome
from stillroom.evaluate.presence_metrics import BREATHING_SLACK_PER_MIN, SETTLING_S
from stillroom.evaluate.recognition import RecognitionEvaluation
from stillroom.evaluate.run import Evaluation, Result
from stillroom.files import write_atomically
from stillroom.labels import MOTION_LABEL, QUIET_LABELS, column_name, spreadsheet_safe
from stillroom.methods.registry import default_method
from stillroom.store.recordings import simultaneous_rows

MAX_LISTED_ERRORS = 2000

_WINDOW_TITLES = ["precision %", "FNR %", "TP rate %", "FP rate %", "no data %"]
_EVENT_TITLES = ["events caught %", "false alarms/h", "delay s"]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    folded: bool = False
    """Shown only when the reader opens its caption."""
    shades: Sequence[Sequence[float]] = ()
    """From 0 to 1, for each cell after a row's first."""


def main_tables(evaluation: Evaluation[Any, Any]) -> list[Table]:
    """What a terminal shows."""
    column, has_folds = column_name(evaluation.by or ""), len(evaluation.folds) > 1
    if evaluation.task != "intrusion":
        tables = [accuracy_table(evaluation), *[fold_table(evaluation)] * has_folds]
    else:
        tables = [event_table(evaluation), motion_table(evaluation), window_table(evaluation)]
        if has_folds and column in evaluation.group_columns:
            tables.append(piece_table(evaluation, column))
        tables += presence_tables(evaluation)
    return [*tables, sweep_table(evaluation)] if evaluation.sweeps else tables


def describe_split(evaluation: Evaluation[Any, Any]) -> str:
    tested = [label for fold in evaluation.folds for label in fold.test]
    senders = [label.groups.get("sender", "") for label in tested]
    tested = [tested[rows[0]] for rows in simultaneous_rows(tested, senders)]
    minutes = sum((label.end_s or 0) - (label.start_s or 0) for label in tested) / 60
    split = "Nothing was trained, so every span is a test"
    if evaluation.by:
        split = f"Split by {evaluation.by} with a gap of {evaluation.gap_s:g} s"
    tuning = evaluation.tuning
    tuned = f"Mode {tuning.mode}, sensitivity {tuning.sensitivity:g}. " if tuning else ""
    return (
        f"{'SIMULATED data. ' if evaluation.simulated else ''}{split}. "
        f"Folds: {len(evaluation.folds)}; spans: {len(tested)}; "
        f"recordings: {len({label.path for label in tested})}; minutes tested: {minutes:.1f}. "
        f"{tuned}In brackets: 95% confidence intervals."
    )


def describe_winner(evaluation: Evaluation[Any, Any]) -> str:
    """Empty for a single method."""
    leader, *others = evaluation.standings
    if not others:
        return ""
    unit = "pieces" if evaluation.task == "intrusion" else "clips"
    is_tie = others[0].wrong * leader.tested == leader.wrong * others[0].tested
    lead = "shares first place, erring" if is_tie else "erred least,"
    sentences = [f"{leader.name} {lead} in {leader.wrong} of {leader.tested} {unit}."]
    for is_clear, words in (
        (True, "Its lead is more than chance over"),
        (False, "These recordings cannot tell it apart from"),
    ):
        if rivals := [
            f"{one.name} ({one.wrong} of {one.tested}, {_chance(one.p_value or 0)})"
            for one in others
            if one.is_clearly_behind == is_clear
        ]:
            sentences.append(f"{words} {', '.join(rivals)}.")
    return " ".join(sentences)


def _chance(p_value: float) -> str:
    """Shuffling cannot measure a very small one."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def window_table(evaluation: IntrusionEvaluation) -> Table:
    rows = [[r.candidate.name, *_window_cells(r.metrics)] for r in evaluation.results]
    return Table(["method", *_WINDOW_TITLES], rows, "Motion, per window.")


def event_table(evaluation: IntrusionEvaluation) -> Table:
    names = _label_names(evaluation)
    rows = [
        [r.candidate.name, *_event_cells(r.metrics), *_piece_cells(r.metrics, names)]
        for r in evaluation.results
    ]
    return Table(
        ["method", *_EVENT_TITLES, *(f"{name} pieces" for name in names)],
        rows,
        "Confirmed events, which raise the alarm.",
    )


def motion_table(evaluation: IntrusionEvaluation) -> Table:
    names = _label_names(evaluation)
    rows = [
        [
            result.candidate.name,
            *(result.metrics.false_motions_per_hour.text(), result.metrics.motion_delay_s.text()),
            *("{}/{}".format(*result.metrics.pieces_with_motion[name]) for name in names),
        ]
        for result in evaluation.results
    ]
    header = ["method", "false motions/h", "delay s", *(f"{name} pieces" for name in names)]
    return Table(header, rows, "Motion, confirmed or not, as for lights.")


def piece_table(evaluation: IntrusionEvaluation, column: str) -> Table:
    """The pieces in which each method fired, for every group and label."""
    groups = [result.by(column) for result in evaluation.results]
    rows = [
        [value, name, *(_piece_cells(found[value], [name])[0] for found in groups)]
        for value, metrics in groups[0].items()
        for name in _label_names(evaluation)
        if name in metrics.pieces
    ]
    return Table([column, "label", *(result.candidate.name for result in evaluation.results)], rows)


def group_table(evaluation: IntrusionEvaluation, column: str) -> Table:
    groups = [(result.candidate.name, result.by(column)) for result in evaluation.results]
    rows = [
        [value, name, *_window_cells(found[value]), *_event_cells(found[value])]
        for value in groups[0][1]
        for name, found in groups
    ]
    return Table([column, "method", *_WINDOW_TITLES, *_EVENT_TITLES], rows)


def presence_tables(evaluation: IntrusionEvaluation) -> list[Table]:
    """For each site, or else each group that was held out. Tables without rows are left out."""
    columns = [
        c for c in ("site", column_name(evaluation.by or "")) if c in evaluation.group_columns
    ]
    header = [*columns[:1], "method"]
    times, counts = [], []
    for names, metrics in _presence_groups(evaluation, columns[0] if columns else None):
        for label in _label_names(evaluation):
            if label in metrics.presence:
                total_s, *parts_s = metrics.presence[label]
                shares = (f"{100 * part_s / total_s:.1f}" for part_s in parts_s)
                times.append([*names, label, f"{total_s:.0f}", *shares])
        if any(metrics.breathing):
            counts.append([*names, *map(str, metrics.breathing)])
    tables = [
        Table(
            [*header, "label", "time s", "occupied %", "unavailable %", "with a rate %"],
            times,
            f"Presence and breathing, after the first {SETTLING_S:g} s of each span.",
        ),
        Table(
            [*header, "right", "wrong", "none"],
            counts,
            "Breathing rates. A span is right if its median is within "
            f"{BREATHING_SLACK_PER_MIN:g} a minute.",
        ),
    ]
    return [table for table in tables if table.rows]


def presence_results(evaluation: IntrusionEvaluation) -> list[Result[Outcome, IntrusionMetrics]]:
    """Of the default method, and of any other that gave a presence or a rate."""
    return [
        result
        for result in evaluation.results
        if result.candidate.found.name == default_method("intrusion")
        or any(
            outcome.breaths_per_min or outcome.presence.unavailable_s < outcome.presence.total_s
            for outcome in result.outcomes
        )
    ]


def _presence_groups(
    evaluation: IntrusionEvaluation, column: str | None
) -> Iterator[tuple[list[str], IntrusionMetrics]]:
    """The cells that begin a row, and its figures."""
    for result in presence_results(evaluation):
        name, groups = result.candidate.name, result.by(column) if column else {}
        for value, metrics in groups.items():
            yield [value, name], metrics
        if len(groups) != 1:
            yield ["(all)", name] if column else [name], result.metrics


def accuracy_table(evaluation: RecognitionEvaluation) -> Table:
    has_places = any(result.metrics.errors_m for result in evaluation.results)
    header = ["method", "clips", "accuracy %", "calibration error %", "unknown %", "training s"]
    rows = [
        [
            result.candidate.name,
            str(len(trials := result.outcomes)),
            result.metrics.accuracy.percent(),
            f"{100 * result.metrics.calibration_error:.1f}",
            f"{100 * sum(trial.answer.unknown for trial in trials) / len(trials):.1f}",
            f"{result.training_s:.1f}",
            *[result.metrics.median_error_m.text(2)] * has_places,
        ]
        for result in evaluation.results
    ]
    return Table(header + ["median error m"] * has_places, rows)


def fold_table(evaluation: RecognitionEvaluation) -> Table:
    folds = [result.by_fold() for result in evaluation.results]
    rows = [[name, *(own[name].accuracy.percent() for own in folds)] for name in folds[0]]
    return Table(["held out", *(result.candidate.name for result in evaluation.results)], rows)


def sweep_table(evaluation: Evaluation[Any, Any]) -> Table:
    detects = evaluation.task == "intrusion"
    rows = [
        [
            *(base.name, f"{setting}={value}"),
            *(_window_cells(result.metrics) if detects else [result.metrics.accuracy.percent()]),
        ]
        for setting, value, base, result in evaluation.sweeps
    ]
    header = ["method", "setting", *(_WINDOW_TITLES if detects else ["accuracy %"])]
    return Table(header, rows, "All figures of the sweeps", folded=True)


def write_spans(evaluation: IntrusionEvaluation, path: str | os.PathLike[str]) -> None:
    """One CSV row for each method and tested span."""
    columns = evaluation.group_columns
    text = io.StringIO()
    writer = csv.writer(text)
    titles = ["method", "path", "label", "start_s", "end_s", *columns]
    writer.writerow(
        [*titles, "fired_s", "quiet_s", "no_data_s", "false_alarms", "delay_s", "unconfirmed_s"]
    )
    for result in evaluation.results:
        for outcome in result.outcomes:
            label, delay_s = outcome.label, outcome.delay_s
            cells = [
                *(result.candidate.name, str(label.path), label.label),
                *(f"{time_s:.2f}" for time_s in outcome.span),
                *(label.groups[column] for column in columns),
                *(
                    _seconds(outcome, state)
                    for state in (State.CONFIRMED, State.QUIET, State.NO_DATA)
                ),
                str(outcome.false_alarms),
                "" if delay_s is None else f"{delay_s:.2f}",
                _seconds(outcome, State.MOTION),
            ]
            writer.writerow(map(spreadsheet_safe, cells))
    with write_atomically(path) as file:
        file.write(text.getvalue().encode(errors="replace"))


def _seconds(outcome: Outcome, state: State) -> str:
    return f"{(outcome.state == state).sum() * READING_STEP_S:.1f}"


def _label_names(evaluation: IntrusionEvaluation) -> list[str]:
    present = evaluation.results[0].metrics.pieces
    return [name for name in (MOTION_LABEL, *QUIET_LABELS) if name in present]


def _window_cells(metrics: IntrusionMetrics) -> list[str]:
    shares = (metrics.precision, metrics.fnr, metrics.tp_rate, metrics.fp_rate)
    no_data = "-" if metrics.no_data is None else f"{100 * metrics.no_data:.1f}"
    return [*(share.percent(2) for share in shares), no_data]


def _event_cells(metrics: IntrusionMetrics) -> list[str]:
    caught = metrics.events_caught.percent(0)
    return [caught, metrics.false_alarms_per_hour.text(), metrics.delay_s.text()]


def _piece_cells(metrics: IntrusionMetrics, names: Sequence[str]) -> list[str]:
    return [f"{metrics.pieces[name].flagged}/{metrics.pieces[name].total}" for name in names]
