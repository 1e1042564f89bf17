"""`stillroom convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.output import JsonOption, complain, print_json, printable, progress
from stillroom.errors import SettingError
from stillroom.files import check_output, holds_data

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    file: Annotated[str, typer.Argument(help="A capture; - is standard input.")],
    target: Annotated[
        Path | None, typer.Argument(metavar="[OUTPUT]", help="The same as --output.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The .npz, .mat or .csv file to write.")
    ] = None,
    scaled: Annotated[
        bool, typer.Option("--scaled", help="Scale Intel 5300 values by the received power.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="Keep every slot in stored order, nulls too.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the output if it holds something else.")
    ] = False,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Write a capture's busiest stream as .npz, .mat or CSV."""
    from stillroom.formats import open_capture
    from stillroom.formats.reader import naming_errors, timed_blocks
    from stillroom.formats.spooling import spool
    from stillroom.formats.writing import is_written, write_packets, writer_for

    path = output or target
    if path is None or (output and target):
        raise SettingError("name one capture and one file to write: convert FILE --output F.npz")
    writer_for(path)
    check_output(path, [Path(file)])
    options |= {"scaled": scaled, "raw": raw}
    with (
        open_capture(file, timed=False, **options) as source,
        naming_errors(file),
        spool(reading.with_progress(source, timed_blocks(source)), path.parent) as streams,
        progress(f"Writing {path}"),
    ):
        capture, *others = streams
        if holds_data(path) and not (force or is_written(capture, path)):
            raise SettingError(
                f"{path}: exists, and converting {file} would replace it; "
                "choose another name, or add --force"
            )
        write_packets(capture, path)
        is_stuck = len(capture) > 1 and not capture.duration_s
    reading.warn_of_skipped(source)
    if others:
        names = ", ".join(f"{other.stream.name} ({len(other)} packets)" for other in others[:8])
        complain(f"{file}: also has {names}; choose with --sender or --stream")
    if is_stuck:
        complain(f"{file}: its clock stands still, so all times are 0; --rate sets them")
    shape = capture.csi.shape
    if as_json:
        described = {"stream": capture.stream.name, "simulated": capture.stream.simulated}
        print_json({"file": file, "output": str(path), **described, "shape": shape})
    else:
        name = capture.stream.name + ", simulated" * capture.stream.simulated
        print(
            printable(f"{path}: {shape[0]} packets x {shape[1]} links x {shape[2]} tones ({name})")
        )
