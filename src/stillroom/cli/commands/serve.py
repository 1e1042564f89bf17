"""`stillroom serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="As written by `stillroom init`.")] = Path(
        "stillroom.toml"
    ),
) -> None:
    """Run the alarm, its dashboard and its outputs until interrupted."""
    import gc
    import logging

    from stillroom import web
    from stillroom.service.config import load_config
    from stillroom.service.supervisor import Service

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stillroom").setLevel(logging.INFO)
    os.umask(0o077)
    with Service(load_config(config)) as service:
        gc.freeze()  # a full collection of everything imported would stall a tick
        web.serve(service)
