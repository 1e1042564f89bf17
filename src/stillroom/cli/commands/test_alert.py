"""`stillroom test-alert`."""

from pathlib import Path
from typing import Annotated

import typer

from stillroom.cli.output import UNUSABLE_INPUT, JsonOption, print_json, printable
from stillroom.errors import SettingError


def command(
    config: Annotated[Path, typer.Argument(help="The config that lists the addresses.")] = Path(
        "stillroom.toml"
    ),
    json: JsonOption = False,
) -> None:
    """Send a test notification to every recipient, at an alarm's priority."""
    import time

    from stillroom.service.alerts import Alert
    from stillroom.service.config import load_config
    from stillroom.service.notify.notifier import try_recipients
    from stillroom.service.notify.recipients import find_recipients

    if not (recipients := find_recipients(load_config(config).notify.urls)):
        raise SettingError(f"{config}: there is nobody to tell; add addresses to notify.urls")
    deliveries = try_recipients(recipients, Alert.test(time.time()))
    for delivery in deliveries:
        if json:
            print_json(delivery.model_dump())
        else:
            outcome = "delivered" if delivery.delivered else f"not delivered: {delivery.cause}"
            print(printable(f"{delivery.recipient}: {outcome}"))
    if not all(delivery.delivered for delivery in deliveries):
        raise typer.Exit(UNUSABLE_INPUT)
