"""`stillroom evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from stillroom.cli import reading
from stillroom.cli.detecting import ModeOption, SensitivityOption
from stillroom.cli.output import JsonOption
from stillroom.cli.settings import (
    JobsOption,
    LabelsArgument,
    SetOption,
    TaskName,
    check_output,
    parse_settings,
)
from stillroom.errors import SettingError

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions
    from stillroom.model import Task

_INTRUSION = "Intrusion only"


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
            help="May be repeated; without it, all. For intrusion also NAME:SETTING=VALUE:...",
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
        typer.Option(metavar="NAME=A,B,C", help="Vary this setting.", rich_help_panel=_INTRUSION),
    ] = None,
    adapt: Annotated[
        bool,
        typer.Option(
            "--adapt",
            help="Also train the methods that can do without.",
            rich_help_panel=_INTRUSION,
        ),
    ] = False,
    mode: ModeOption = "away",
    sensitivity: SensitivityOption = 5.0,
    *,
    options: "ReadOptions",
) -> None:
    """Compare methods on labelled recordings, without leaks between training and test."""
    chosen = parse_settings(settings)
    if output:
        check_output(output, [labels])
    task = task or _task_of(labels)
    if task is TaskName.intrusion:
        from stillroom.cli.intrusion import choose_candidates, choose_sweeps, evaluate_intrusion

        candidates = choose_candidates(methods or [], chosen, adapt=adapt)
        evaluate_intrusion(
            labels,
            candidates,
            by=by,
            sweeps=choose_sweeps(sweep or [], candidates, usual=sweeps),
            mode=mode,
            sensitivity=sensitivity,
            options=options,
            jobs=jobs,
            output=output,
            as_json=as_json,
        )
        return
    if sweep or adapt or mode != "away" or sensitivity != 5.0:
        raise SettingError("--sweep, --adapt, --mode and --sensitivity are for intrusion only")
    from stillroom.cli.recognition import evaluate_recognisers

    evaluate_recognisers(
        cast("Task", task.value),
        labels,
        methods=methods or [],
        by=by,
        settings=chosen,
        options=options,
        sweeps=sweeps,
        jobs=jobs,
        output=output,
        as_json=as_json,
    )


def _task_of(path: Path) -> TaskName:
    from stillroom.labels import MOTION_LABEL, QUIET_LABELS, read_labels

    labels = read_labels(path)
    names = {label.label.casefold() for label in labels}
    if MOTION_LABEL in names or names <= set(QUIET_LABELS):
        return TaskName.intrusion
    if any(label.x_m is not None for label in labels):
        return TaskName.location
    # Places and actions need different features, and their names do not tell them apart.
    raise SettingError(f"{path}: these are not intrusion labels; add --task activity or location")
