"""`stillroom serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="As written by `stillroom init`.")] = Path(
        "stillroom.toml"
    ),
    host: Annotated[str | None, typer.Option(help="Listen here, whatever the config says.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help="Likewise.")] = None,
) -> None:
    """Run the alarm, its dashboard and its outputs until interrupted."""
    import gc
    import logging

    from stillroom.service.config import load_config
    from stillroom.service.control.access import TOKEN_VARIABLE
    from stillroom.service.install.warmup import warm_up
    from stillroom.service.runner import Service
    from stillroom.service.web.server import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger("stillroom")
    log.setLevel(logging.INFO)
    os.umask(0o077)
    service = Service(load_config(config))
    warm_up(service.config.data_dir)
    with service:
        if not os.environ.get(TOKEN_VARIABLE):
            log.info("sign in with the token in %s", service.config.data_dir / "token")
        gc.freeze()  # a full collection of everything imported would stall a tick
        serve(service, host, port)
