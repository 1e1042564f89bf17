"""The options of every command that reads a capture, and the warning about skipped records."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stillroom.cli.output import complain, progress

if TYPE_CHECKING:
    from stillroom.capture import Capture
    from stillroom.formats import CaptureFile

# Each field of `ReadOptions` that has an option: its type, flag, placeholder and help.
_OPTIONS = {
    "sender": (str, "--sender", "MAC", "Only this sender: a MAC address or a node id."),
    "stream": (str, "--stream", "NAME", "Only streams with these words in their name."),
    "rate_hz": (float, "--rate", "HZ", "Packets per second; replaces the file's clock."),
    "variable": (str, "--variable", "NAME", "The array that holds the CSI, if there are several."),
    "axes": (str, "--axes", "ORDER", "An array's axes, such as link,subcarrier,time."),
    "clip": (int, "--clip", "N", "One clip of an array with a clip axis, from 0."),
    "clip_labels": (str, "--clip-labels", "NAME", "The variable or file with the clips' labels."),
    "chip": (str, "--chip", "NAME", "The Nexmon chip, if its id is unknown."),
    "csi_columns": (str, "--csi-columns", "NAMES", "A table's CSI: a,b or 'amp*' or FIRST:LAST."),
    "values": (str, "--values", "FORM", "What they are: amplitude, db, imag-real and others."),
    "links": (int, "--links", "COUNT", "How many links share each row of values."),
    "time_column": (str, "--time-column", "NAME", "A table's clock, or none."),
    "time_unit": (str, "--time-unit", "UNIT", "Its unit: s, ms, us or ns."),
    "sender_column": (str, "--sender-column", "NAME", "A table's sender, or none."),
    "rssi_column": (str, "--rssi-column", "NAME", "A table's signal strength, or none."),
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `options: ReadOptions` parameter to the user as the options above."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        from stillroom.formats import checked_options

        given: Any = {name: arguments.pop(name) for name in _OPTIONS}
        options = checked_options(given)
        command(**arguments, options=options)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    for name, (kind, flag, metavar, text) in _OPTIONS.items():
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading")
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def with_progress(file: "CaptureFile", blocks: "Iterable[Capture]") -> "Iterator[Capture]":
    """The file's blocks, while a bar shows how much of it has been read."""
    with progress(file.name) as advance:
        for block in blocks:
            advance(file.bytes_read, file.size_bytes)
            yield block


def warn_of_skipped(file: "CaptureFile") -> None:
    """One line, once the file has been read."""
    from stillroom.formats.reader import describe_skipped

    if file.skipped:
        complain(f"{file.name}: skipped {describe_skipped(file.skipped_causes)}")
