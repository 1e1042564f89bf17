"""`stillroom train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from stillroom.cli import reading
from stillroom.cli.output import JsonOption, print_json, print_table, progress
from stillroom.cli.settings import LabelsArgument, SetOption, TaskName, check_output, parse_settings
from stillroom.errors import LabelError

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions
    from stillroom.model import Model, Task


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
    from stillroom.store.models import save_model

    chosen = parse_settings(settings)
    check_output(output, [labels])
    if task is TaskName.intrusion:
        model = _train_intrusion(labels, output, method, chosen, options)
    else:
        from stillroom.cli.recognition import train_recogniser

        model = train_recogniser(
            cast("Task", task.value), labels, method=method, settings=chosen, options=options
        )
    save_model(model, output)
    if as_json:
        about = {"file": str(output), "task": model.task, "method": model.method}
        print_json({**about, "settings": dict(model.settings), "summary": dict(model.summary)})
    else:
        rows = [[name.replace("_", " "), _shown(value)] for name, value in model.summary.items()]
        print_table(["model", str(output)], [["method", model.method], *rows])


def _train_intrusion(
    path: Path, output: Path, method: str | None, settings: dict[str, Any], options: "ReadOptions"
) -> "Model":
    from stillroom.detect.methods import DEFAULT_METHOD, find_method
    from stillroom.labels import read_labels
    from stillroom.store.recordings import load_examples

    found = find_method(method or DEFAULT_METHOD)
    labels = read_labels(path)
    check_output(output, {label.path for label in labels})
    examples = load_examples(labels, options, reading.warn_of_skipped)
    try:
        with progress("Training"):
            return found.train(examples, settings)
    except LabelError as error:
        raise LabelError(f"{path}: {error}") from error


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(part)}" for name, part in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
