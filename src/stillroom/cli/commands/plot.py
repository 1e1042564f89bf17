"""`stillroom plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import detecting, events, reading
from stillroom.cli.output import for_each_file, printable

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


@reading.with_read_options
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A capture; - is standard input.")],
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".png, .svg or .pdf; by default NAME.png, here."),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PANELS",
            help="Any of amplitude, phase, doppler, delay, score and presence, with commas "
            "between. By default amplitude,score,presence.",
        ),
    ] = None,
    tone_spacing: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="For the delay, if the file names no tones."),
    ] = None,
    max_gap: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For the Doppler shift: bridge silences up to this."),
    ] = None,
    mode: detecting.ModeOption = "away",
    sensitivity: detecting.SensitivityOption = 5,
    method: detecting.MethodOption = None,
    model: detecting.ModelOption = None,
    *,
    options: "ReadOptions",
) -> None:
    """Draw amplitude, phase, Doppler shift, delay, or the detector's score and presence."""
    from stillroom.evaluate.report.capture_panels import panel_makers
    from stillroom.evaluate.report.capture_plot import (
        DEFAULT_PANELS,
        SUFFIXES,
        panel_names,
        plot_capture,
    )
    from stillroom.files import check_output

    target = output or Path("capture.png" if file == "-" else f"{Path(file).name}.png")
    check_output(target, {Path(file)}, SUFFIXES)
    names = panel_names(show or DEFAULT_PANELS)
    makers = panel_makers(tone_spacing, max_gap)
    make_detector = detecting.detector_maker(method, model, mode, sensitivity)

    def plot(name: str) -> None:
        blocks = detecting.read_blocks(name, options)
        title = printable(Path(name).name)
        _, found = plot_capture(blocks, make_detector, title, target, names, makers)
        if found:
            events.warn_of_gaps(name, found)
            events.print_events(name, found)
        print(f"Wrote {printable(str(target))}")

    for_each_file([file], plot)
