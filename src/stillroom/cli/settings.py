"""The options of the commands that learn from a label file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from stillroom.errors import SettingError

TaskName = Literal["intrusion", "activity", "location"]
"""As `methods.model.Task`, which `--help` does without because it loads numpy."""
LabelsArgument = Annotated[
    Path,
    typer.Argument(
        metavar="LABELS",
        help="A CSV with path and label, a pattern such as '{subject}/{label}_*.dat', "
        "or an array file of clips.",
    ),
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


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """
    >>> parse_sweep("window-s=1,2.5")
    ('window_s', [1, 2.5])
    """
    (name,) = parse_settings([text])
    return name, [_parse_value(value.strip()) for value in text.partition("=")[2].split(",")]


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text.lower(), parse_constant=str)
    except ValueError:
        return text
