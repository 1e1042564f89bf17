"""`stillroom detect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import detecting, events, reading
from stillroom.cli.output import JsonOption, for_each_file

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Captures; - is standard input.")
    ],
    mode: detecting.ModeOption = "away",
    sensitivity: detecting.SensitivityOption = 5,
    method: detecting.MethodOption = None,
    model: detecting.ModelOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Say when someone moved, and when someone was there. Needs no calibration."""
    from stillroom.detect.watch import watch

    make_detector = detecting.detector_maker(method, model, mode, sensitivity)

    def detect(name: str) -> None:
        found = watch(detecting.read_blocks(name, options), make_detector)
        events.warn_of_gaps(name, found)
        (events.print_events_as_json if as_json else events.print_events)(name, found)

    for_each_file(files, detect)
