"""The options of every command that runs a detector, and the one way they go through a file."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stillroom.cli.reading import warn_of_skipped, with_progress

if TYPE_CHECKING:
    from stillroom.capture import Capture
    from stillroom.detect.verdicts import Detector
    from stillroom.formats import ReadOptions
    from stillroom.methods.contract import Mode

ModeOption = Annotated[
    Literal["away", "home"],
    typer.Option(
        case_sensitive=False, help="away: any motion. home: walking, but not someone in bed."
    ),
]
SensitivityOption = Annotated[
    float, typer.Option(metavar="0-10", help="Higher notices fainter motion, and errs more often.")
]
MethodOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="coherent (the default), correlation-svm, pads, sied, fimd, r-pmd, widetect, or one "
        "that another package adds.",
    ),
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `stillroom train intrusion`.")
]


def detector_maker(
    method: str | None, model: Path | None, mode: "Mode", sensitivity: float
) -> "Callable[[], Detector]":
    """Refuses wrong options now, once, and not again for every file."""
    from stillroom.detect.methods import new_detector

    loaded = None
    if model:
        from stillroom.store.models import load_model

        loaded = load_model(model)
    make = partial(new_detector, method, model=loaded, mode=mode, sensitivity=sensitivity)
    make()
    return make


def read_blocks(name: str, options: "ReadOptions") -> "Iterator[Capture]":
    """A file's blocks, with a progress bar and then a warning of any damage."""
    from stillroom.formats import open_capture

    with open_capture(name, **options) as file:
        yield from with_progress(file, file)
    warn_of_skipped(file)
