"""`stillroom doctor`: is this radio good enough to guard a room?"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli.output import JsonOption, print_json, print_table, printable, progress
from stillroom.errors import SourceError

if TYPE_CHECKING:
    from stillroom.sources.checkup import Checkup


def command(
    source: Annotated[
        str | None,
        typer.Argument(help="Such as udp://0.0.0.0:5005. Default: the one USB serial port."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="How long to listen.")] = 5,
    sender: Annotated[str | None, typer.Option(help="Hear only this MAC, node or host.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Listen to a live source, and say what is wrong with it and how to fix it."""
    from stillroom.formats.diagnosis import StreamProblem
    from stillroom.sources import open_source
    from stillroom.sources.checkup import examine, rightly_set_url
    from stillroom.sources.transports import only_usb_serial_port

    url = source or only_usb_serial_port()
    radio = open_source(url, senders=[sender] if sender else [])
    with progress(f"Listening to {url}") as advance:
        checkup = examine(radio, seconds, advance)

    if better := rightly_set_url(radio, checkup):
        baud = better.rpartition("=")[2]
        message = f"wrong baud rate: the board sends at {baud}; use '{better}'"
        checkup.problems[:] = [StreamProblem("wrong-baud", message, is_fatal=True)]

    (_print_json if as_json else _print_report)(url, checkup)
    if not checkup.is_usable:
        cause = next(problem.message for problem in checkup.problems if problem.is_fatal)
        raise SourceError(f"{url}: {cause}")


def _print_report(url: str, checkup: "Checkup") -> None:
    if not checkup.streams:
        return
    print_table(
        ["Stream", "Format", "Links x tones", "Packets", "Packets/s", "Signal", "Longest pause"],
        [
            [
                stream.name,
                stream.format,
                f"{stream.links} x {stream.subcarriers}",
                str(stream.packets),
                f"{stream.rate_hz:.1f}",
                "" if stream.rssi_dbm is None else f"{stream.rssi_dbm:.0f} dBm",
                f"{stream.longest_pause_s:.2f} s",
            ]
            for stream in checkup.streams
        ],
    )
    print()
    for problem in checkup.problems:
        if not problem.is_fatal:
            print(f"Warning: {printable(problem.message)}.")
    if checkup.is_usable:
        print("The source can be used." if checkup.problems else "The source is in good order.")


def _print_json(url: str, checkup: "Checkup") -> None:
    health = checkup.health
    counts = ("format", "bytes", "packets", "skipped", "dropped", "refused")
    print_json(
        {
            "source": url,
            "usable": checkup.is_usable,
            **{name: getattr(health, name) for name in counts},
            "streams": [asdict(stream) for stream in checkup.streams],
            "findings": [
                {"name": name, "message": message, "fatal": is_fatal}
                for name, message, is_fatal in checkup.problems
            ],
        }
    )
