"""The options of every command that reads a capture, and the warning about skipped records."""

from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli.output import complain

if TYPE_CHECKING:
    from stillroom.formats import CaptureFile, ReadOptions

_PANEL = "Reading"


def _option(name: str, metavar: str, help: str) -> object:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=_PANEL)


SenderOption = Annotated[
    str | None, _option("--sender", "MAC", "Only this sender: a MAC address or a node id.")
]
StreamOption = Annotated[
    str | None, _option("--stream", "NAME", "Only streams with these words in their name.")
]
RateOption = Annotated[
    float | None, _option("--rate", "HZ", "Packets per second; replaces the file's clock.")
]
VariableOption = Annotated[
    str | None, _option("--variable", "NAME", "The array that holds the CSI in .npz or .mat.")
]
AxesOption = Annotated[
    str | None, _option("--axes", "ORDER", "An array's axes, such as link,subcarrier,time.")
]
ChipOption = Annotated[
    str | None, _option("--chip", "NAME", "The Nexmon chip, if its id is unknown.")
]


def read_options(
    sender: str | None = None,
    stream: str | None = None,
    rate: float | None = None,
    variable: str | None = None,
    axes: str | None = None,
    chip: str | None = None,
) -> "ReadOptions":
    from stillroom.formats import ReadOptions

    return ReadOptions(
        sender=sender, stream=stream, rate_hz=rate, variable=variable, axes=axes, chip=chip
    )


def warn_of_skipped(file: "CaptureFile") -> None:
    """One line, once the file has been read."""
    from stillroom.formats.reader import describe_skipped

    if file.skipped:
        complain(f"{file.name}: skipped {describe_skipped(file.skipped_causes)}")
