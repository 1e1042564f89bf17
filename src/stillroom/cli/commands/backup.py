"""`stillroom backup`."""

from pathlib import Path
from typing import Annotated

import typer

from stillroom.cli.output import printable


def command(
    config: Annotated[Path, typer.Argument(help="The config of the alarm to back up.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
) -> None:
    """Save the config, state, clips, PINs and models in one file, also while the alarm runs."""
    from stillroom.service.backup.writing import back_up

    files = len(back_up(config, output).files)
    print(printable(f"Wrote {output}, with {files} files. It holds passwords: keep it private."))
