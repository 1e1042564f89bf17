"""The options of the commands that learn from a label file."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from stillroom.errors import SettingError


class TaskName(StrEnum):
    intrusion = "intrusion"
    activity = "activity"
    location = "location"


LabelsArgument = Annotated[
    Path, typer.Argument(metavar="LABELS.csv", help="Columns: path, label, and any others.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a method's setting; may be repeated."),
]


def _check_jobs(jobs: int) -> int:
    if jobs == 0:
        raise SettingError("--jobs must be 1 or more, or -1 for all cores")
    return jobs


JobsOption = Annotated[
    int, typer.Option(min=-1, callback=_check_jobs, help="Processes to use; -1 for all cores.")
]


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """
    >>> parse_settings(["rho=0.8", "variant=svm", "normalise-gain=True"])
    {'rho': 0.8, 'variant': 'svm', 'normalise_gain': True}
    """
    settings = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise SettingError(f"a setting is written NAME=VALUE, not {pair!r}")
        settings[name.strip().replace("-", "_")] = _parse_value(value.strip())
    return settings


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text.lower(), parse_constant=str)
    except ValueError:
        return text


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the long work, an output that cannot be written or would destroy an input."""
    if output.is_dir() or not output.parent.is_dir():
        raise SettingError(f"{output}: the output must be a file in a folder that exists")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise SettingError(f"{output}: the output would replace one of the inputs")
