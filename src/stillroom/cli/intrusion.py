"""The intrusion half of `stillroom evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from stillroom.cli.output import complain, print_json, print_table, printable, progress
from stillroom.cli.reading import warn_of_skipped
from stillroom.cli.settings import check_output, parse_settings
from stillroom.detect import correlation_svm
from stillroom.detect.methods import METHODS
from stillroom.detect.verdicts import Mode
from stillroom.errors import LabelError, SettingError
from stillroom.evaluate.candidates import SWEEPS, Candidate
from stillroom.evaluate.inspection import inspect
from stillroom.evaluate.intrusion import Evaluation, evaluate
from stillroom.formats import ReadOptions
from stillroom.labels import column_name, read_labels
from stillroom.report import intrusion_tables as tables
from stillroom.store.recordings import read_recording

_HTML = (".html", ".htm")


def choose_candidates(
    methods: Sequence[str], settings: Mapping[str, Any], *, adapt: bool
) -> list[Candidate]:
    """A setting given for all goes to every method that has it and does not give its own."""
    candidates = []
    for name, *pairs in (method.split(":") for method in methods or METHODS):
        plain = Candidate(name)
        own = {key: value for key, value in settings.items() if plain.takes(key)}
        candidates.append(plain.changed({**own, **parse_settings(pairs)}))
        if adapt and not plain.trained:
            candidates.append(replace(candidates[-1], adapt=True))
    for name in settings:
        if not any(candidate.takes(name) for candidate in candidates):
            raise SettingError(f"none of these methods has the setting {name!r}")
    return candidates


def choose_sweeps(
    asked: Sequence[str], candidates: Sequence[Candidate], *, usual: bool
) -> dict[str, Sequence[Any]]:
    sweeps = {
        name: values
        for name, values in SWEEPS.items()
        if usual and any(candidate.takes(name) for candidate in candidates)
    }
    for text in asked:
        (name,) = parse_settings([text])
        values = text.partition("=")[2].split(",")
        sweeps[name] = [parse_settings([f"{name}={value}"])[name] for value in values]
    return sweeps


def evaluate_intrusion(
    path: Path,
    candidates: Sequence[Candidate],
    *,
    by: str | None,
    sweeps: Mapping[str, Sequence[Any]],
    mode: Mode,
    sensitivity: float,
    options: ReadOptions,
    jobs: int,
    output: Path | None,
    as_json: bool,
) -> None:
    labels = read_labels(path)
    if output:
        check_output(output, {label.path for label in labels})
        if output.suffix.lower() not in (*_HTML, ".csv"):
            raise SettingError(f"{output}: the output's name must end in .html or .csv")
    with progress("Evaluating") as advance:
        evaluation = evaluate(
            labels,
            candidates,
            by=by,
            sweeps=sweeps,
            mode=mode,
            sensitivity=sensitivity,
            read=partial(read_recording, options=options, on_read=warn_of_skipped),
            jobs=jobs,
            on_progress=advance,
        )
    problems = [f"{r.candidate.name}: {text}" for r in evaluation.results for text in r.problems]
    if problems and all(result.metrics.no_data in (1, None) for result in evaluation.results):
        raise LabelError(f"{path}: {problems[0]}")
    for problem in problems:
        complain(problem)
    if as_json:
        for line in evaluation.as_json():
            print_json({"file": str(path), **line})
    else:
        _print_tables(evaluation)
    if output and output.suffix.lower() in _HTML:
        from stillroom.report.intrusion import write_report

        method = correlation_svm.METHOD
        given = next((c.settings for c in candidates if c.method == method.name), {})
        found = inspect(labels, method.settings(given), partial(read_recording, options=options))
        write_report(evaluation, found, f"Intrusion detection on {path.name}", output)
    elif output:
        tables.write_spans(evaluation, output)


def _print_tables(evaluation: Evaluation) -> None:
    shown = [tables.window_table(evaluation), tables.event_table(evaluation)]
    column = column_name(evaluation.by or "")
    if column in evaluation.group_columns and len(evaluation.folds) > 1:
        shown.append(tables.piece_table(evaluation, column))
    if evaluation.sweeps:
        shown.append(tables.sweep_table(evaluation))
    print(printable(tables.describe(evaluation)))
    for header, rows in shown:
        print()
        print_table(header, rows)
