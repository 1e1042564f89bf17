"""`stillroom record`: save a live source, and with labels, guide the person in the room."""

from pathlib import Path
from typing import Annotated

import typer

from stillroom.cli.output import JsonOption


def command(
    source: Annotated[str, typer.Argument(help="Such as /dev/ttyUSB0 or udp://0.0.0.0:5005.")],
    output: Annotated[Path, typer.Option(help="A folder, or one .npz, .mat or .csv file.")] = Path(
        "recordings"
    ),
    seconds: Annotated[
        float | None,
        typer.Option(min=0.5, help="Of each take. Default: 30 with --label, else until Ctrl-C."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="One take for each, added to labels.csv. A position: NAME@X_M,Y_M."),
    ] = None,
    countdown: Annotated[
        int, typer.Option(min=0, help="Seconds to get into place before a labelled take.")
    ] = 10,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A column for the labels, such as site=hall."),
    ] = None,
    sender: Annotated[str | None, typer.Option(help="Keep only this MAC, node or host.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Save captures from a live source. With --label, also count down and write a label file."""
    from stillroom.cli.takes import parse_labels, record
    from stillroom.sources import open_source

    labels = parse_labels(label or [], group or [])
    radio = open_source(source, senders=[sender] if sender else [])
    record(radio, output, labels, seconds=seconds, countdown_s=countdown, as_json=as_json)
