"""`stillroom evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.detecting import ModeOption, SensitivityOption
from stillroom.cli.output import JsonOption, complain, print_json, print_table, printable, progress
from stillroom.cli.settings import (
    JobsOption,
    LabelsArgument,
    SetOption,
    TaskName,
    parse_settings,
    parse_sweep,
)

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    labels: LabelsArgument,
    task: Annotated[
        TaskName | None, typer.Option(help="Without it, the labels tell.", case_sensitive=False)
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME",
            help="Or NAME:SETTING=VALUE:... May be repeated; without it, all.",
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="SPLIT", help="A column, `recording` or `time`.")
    ] = None,
    settings: SetOption = None,
    sweeps: Annotated[
        bool, typer.Option("--sweeps", help="Also vary the main settings, one at a time.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An .html report; for intrusion also a .csv of spans."),
    ] = None,
    jobs: JobsOption = 1,
    as_json: JsonOption = False,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,C", help="Vary this setting."),
    ] = None,
    adapt: Annotated[
        bool,
        typer.Option(
            "--adapt",
            help="Also train the methods that can do without.",
            rich_help_panel="Intrusion only",
        ),
    ] = False,
    mode: ModeOption = "away",
    sensitivity: SensitivityOption = 5.0,
    *,
    options: "ReadOptions",
) -> None:
    """Compare methods on labelled recordings, without leaks between training and test."""
    from stillroom.evaluate.candidates import Candidate
    from stillroom.evaluate.comparison import compare
    from stillroom.evaluate.report.tables import describe_split, describe_winner, main_tables

    named = (method.split(":") for method in methods or ())
    with progress(f"Evaluating on {labels}") as advance:
        evaluation = compare(
            labels,
            [Candidate(name).changed(parse_settings(pairs)) for name, *pairs in named],
            task=task,
            by=by,
            settings=parse_settings(settings),
            sweeps=dict(map(parse_sweep, sweep or ())),
            usual_sweeps=sweeps,
            adapt=adapt,
            mode=mode,
            sensitivity=sensitivity,
            output=output,
            jobs=jobs,
            on_read=reading.warn_of_skipped,
            on_progress=advance,
            **options,
        )
    for problem in evaluation.problems:
        complain(problem)
    if as_json:
        for line in evaluation.as_json():
            print_json({"file": str(labels), **line})
        return
    print(printable(describe_split(evaluation)))
    for table in main_tables(evaluation):
        print(f"\n{table.caption}")
        print_table(table.header, table.rows)
    if winner := describe_winner(evaluation):
        print(f"\n{printable(winner)}")
    if output:
        print(f"\nWrote {printable(str(output))}")
