"""`stillroom train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stillroom.cli import reading
from stillroom.cli.output import JsonOption, print_json, print_table, progress
from stillroom.cli.settings import LabelsArgument, SetOption, TaskName, parse_settings

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    task: Annotated[TaskName, typer.Argument(help="What the model is to tell.")],
    labels: LabelsArgument,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another method than the task's default.")
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Train a model on labelled recordings."""
    from stillroom.training import train

    with progress(f"Learning from {labels}"):
        model = train(
            task,
            labels,
            method,
            parse_settings(settings),
            output=output,
            on_read=reading.warn_of_skipped,
            **options,
        )
    if as_json:
        about = {"file": str(output), "task": model.task, "method": model.method}
        print_json({**about, "settings": dict(model.settings), "summary": dict(model.summary)})
    else:
        rows = [[name.replace("_", " "), _shown(value)] for name, value in model.summary.items()]
        print_table(["model", str(output)], [["method", model.method], *rows])


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(part)}" for name, part in value.items())
    if isinstance(value, list | tuple):
        parts = (
            " and ".join(map(_shown, part)) if isinstance(part, list) else _shown(part)
            for part in value
        )
        return ", ".join(parts) or "-"
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
