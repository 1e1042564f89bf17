"""`stillroom serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="As written by `stillroom init`.")] = Path(
        "stillroom.toml"
    ),
    create: Annotated[
        bool, typer.Option("--create", help="If there is no config, write one with no sensor.")
    ] = False,
    host: Annotated[
        str | None, typer.Option(envvar="STILLROOM_WEB_HOST", help="In place of web.host.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(envvar="STILLROOM_WEB_PORT", min=1, max=65_535, help="In place of web.port."),
    ] = None,
) -> None:
    """Run the alarm, its dashboard and its outputs until interrupted."""
    import logging

    from stillroom.service.install.starter import write_config
    from stillroom.service.supervisor import find_supervisor, resume_from_backup
    from stillroom.service.web.server import serve_config

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stillroom").setLevel(logging.INFO)
    os.umask(0o077)
    if find_supervisor():
        resume_from_backup(config)
    if create and not os.path.lexists(config):
        write_config(config, None)
    serve_config(config, host, port)
