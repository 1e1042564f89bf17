"""`stillroom restore`."""

from pathlib import Path
from typing import Annotated

import typer

from stillroom.cli.output import printable


def command(
    config: Annotated[Path, typer.Argument(help="Where the config goes. It need not exist.")],
    file: Annotated[Path, typer.Argument(help="As written by `stillroom backup`.")],
) -> None:
    """Bring back a backup while the alarm is stopped. What is there now is set aside."""
    from stillroom.service.backup.restoring import restore

    done = restore(config, file)
    print(printable(f"Restored {config} and {done.data_dir}."))
    for change in dict.fromkeys(done.changes):
        print(printable(f"In the config, {change}."))
    for folder in done.set_aside:
        print(printable(f"What was there is in {folder}."))
