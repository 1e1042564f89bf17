"""The files that a new installation starts from."""

import getpass
import json
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

from stillroom.files import write_atomically
from stillroom.service.install import systemd


def write_config(path: Path, source: str | None) -> None:
    """With no `source`, its sensor is commented out, and the dashboard adds the first."""
    template = Template(files(__package__).joinpath("starter.toml").read_text("utf-8"))
    quoted = json.dumps(source or "/dev/ttyUSB0", ensure_ascii=False)  # TOML reads JSON's escapes
    with write_atomically(path, private=True) as file:  # it may come to hold passwords
        file.write(template.substitute(source=quoted, off="" if source else "# ").encode())


def write_unit(path: Path, config: Path) -> None:
    with write_atomically(path) as file:
        file.write(systemd.unit(Path(sys.argv[0]), config, getpass.getuser()).encode())
