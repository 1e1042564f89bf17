"""`stillroom init`."""

from functools import partial
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from stillroom.cli.output import printable
from stillroom.errors import SettingError, StoreError


def command(
    config: Annotated[Path, typer.Argument(help="The file to write, or a folder for it.")] = Path(
        "stillroom.toml"
    ),
    source: Annotated[
        str | None,
        typer.Option(help="A first sensor's radio, such as udp://0.0.0.0:5005. Default: none."),
    ] = None,
    pin: Annotated[
        bool, typer.Option("--pin", help="Ask for a PIN to disarm with, or change it.")
    ] = False,
    name: Annotated[str, typer.Option(help="With --pin: whose PIN it is.")] = "",
    remove_pin: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take this person's PIN away.")
    ] = None,
) -> None:
    """Write a commented config and a systemd unit. Files that exist are left as they are."""
    from stillroom.service.config import load_config
    from stillroom.service.control import access
    from stillroom.service.install.starter import write_config, write_unit
    from stillroom.sources import parse_address

    if source is not None:
        parse_address(source)
    if name and not pin:
        raise SettingError("--name says whose PIN is set, so it needs --pin")
    if config.is_dir() or not (config.suffix or config.exists()):
        config /= "stillroom.toml"
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{config.parent}: {error.strerror}") from error
    unit = config.with_name("stillroom.service")
    is_new = not config.exists()
    for path, write in (
        (config, partial(write_config, source=source)),
        (unit, partial(write_unit, config=config)),
    ):
        if path.exists():
            print(printable(f"Kept {path}, which exists."))
        else:
            write(path)
            print(printable(f"Wrote {path}."))
    if pin:
        data_dir = load_config(config).data_dir
        digits = typer.prompt("New PIN", hide_input=True, confirmation_prompt=True)
        access.set_pin(data_dir, digits, name)
        print("The PIN is set.")
    if remove_pin is not None:
        access.remove_pin(load_config(config).data_dir, remove_pin)
        print("The PIN is removed.")
    if is_new:
        steps = {"Check the radio": f"stillroom doctor {quote(source)}"} if source else {}
        steps |= {
            "Run the alarm": f"stillroom serve {quote(str(config))}",
            "Run it at every boot": f"sudo cp {quote(str(unit.absolute()))} /etc/systemd/system/"
            " && sudo systemctl enable --now stillroom",
        }
        print()
        for step, line in steps.items():
            print(printable(f"{step + ':':22}{line}"))
        if not source:
            print("Then add your sensors on the dashboard, under Settings.")
