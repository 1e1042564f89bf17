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
    import gc
    import logging

    from stillroom.service.config import load_config
    from stillroom.service.control.access import TOKEN_VARIABLE
    from stillroom.service.install.starter import write_config
    from stillroom.service.install.warmup import warm_up
    from stillroom.service.runner import Service
    from stillroom.service.supervisor import find_supervisor, resume_from_backup
    from stillroom.service.web.server import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger("stillroom")
    log.setLevel(logging.INFO)
    os.umask(0o077)
    if find_supervisor():
        resume_from_backup(config)
    if create and not os.path.lexists(config):
        write_config(config, None)
    service = Service(load_config(config))
    warm_up(service.config.data_dir)
    with service:
        if not os.environ.get(TOKEN_VARIABLE):
            log.info("sign in with the token in %s", service.config.data_dir / "token")
        gc.freeze()  # a full collection of everything imported would stall a tick
        serve(service, host, port)
