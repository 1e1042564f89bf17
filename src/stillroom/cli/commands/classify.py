"""`stillroom classify`: what did someone do, and where?"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.detecting import read_blocks
from stillroom.cli.output import (
    JsonOption,
    complain,
    for_each_file,
    print_json,
    print_table,
    printable,
)
from stillroom.errors import ModelError, SettingError

if TYPE_CHECKING:
    from stillroom.capture import Capture
    from stillroom.formats import ReadOptions
    from stillroom.methods.contract import Answer
    from stillroom.recognise.timeline import Timeline


@reading.with_read_options
def command(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="From `stillroom train`.")],
    files: Annotated[list[str], typer.Argument(help="Captures; - is standard input.")],
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Find each action or position in a long recording.")
    ] = False,
    follow: Annotated[
        Path | None,
        typer.Option(
            metavar="DATABASE",
            help="With --timeline: add the empty room, as last seen, to a fingerprint database.",
        ),
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="The files are one recording by several receivers.")
    ] = False,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Name the action or the position in each clip, or all of them in a long recording."""
    from stillroom.methods.examples import side_by_side
    from stillroom.methods.registry import method_of
    from stillroom.recognise.methods import RecognitionMethod
    from stillroom.recognise.recogniser import Recogniser, classify
    from stillroom.recognise.timeline import Timeline
    from stillroom.store.models import load_model

    model = load_model(model_file)
    try:
        # Another package's method may answer whole clips in a way of its own.
        is_own_way = model.task != "intrusion" and not isinstance(
            method_of(model), RecognitionMethod
        )
        recogniser = None if is_own_way else Recogniser(model)
    except ModelError as error:
        raise ModelError(f"{model_file}: {error}") from error
    if timeline and is_own_way:
        raise SettingError(f"{model_file}: {model.method} answers whole clips only")
    if follow and not (timeline and recogniser and recogniser.anchor):
        raise SettingError("--follow needs --timeline, and a model with a class named empty")

    def work(file: str) -> None:
        pairs = side_by_side([_read(one, options, timeline) for one in files]) if together else None
        if recogniser is None:
            _print_answer(
                classify(model, pairs or _read(file, options, timed=False)), file, as_json
            )
            return
        if not timeline:
            # A clip with no clock is taken to be at the model's own rate.
            clip = recogniser.setup.select(pairs or _read(file, options, timed=False))
            rate_hz, trained_hz = clip[0].rate_hz, recogniser.setup.rate_hz
            if rate_hz and rate_hz < trained_hz / 2:
                complain(f"{file}: {rate_hz:.3g} packets/s, but the model learnt at {trained_hz:g}")
            _print_answer(recogniser.classify(clip), file, as_json)
            return
        found = Timeline(model)
        _print_timeline(found, pairs or read_blocks(file, options), file, as_json)
        if follow:
            _store_empty_room(found, file, follow)

    for_each_file(files[:1] if together else files, work)


def _read(file: str, options: "ReadOptions", timed: bool) -> list["Capture"]:
    from stillroom.formats import open_capture
    from stillroom.formats.reader import collect

    with open_capture(file, timed=timed, **options) as capture:
        streams = collect(capture)
    reading.warn_of_skipped(capture)
    return streams


def _print_answer(answer: "Answer", file: str, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "file": file,
                "label": answer.label,
                "confidence": round(answer.confidence, 4),
                "unknown": answer.unknown,
                "x_m": _rounded(answer.x_m),
                "y_m": _rounded(answer.y_m),
                "probabilities": {name: round(p, 4) for name, p in answer.probabilities.items()},
            }
        )
        return
    place = _place(answer.x_m, answer.y_m)
    notes = f"{answer.confidence:.0%}" + (
        ", but a stream would say unknown" if answer.unknown else ""
    )
    print(printable(f"{file}: {answer.label} ({notes})" + (f" at {place} m" if place else "")))


def _print_timeline(
    timeline: "Timeline", blocks: Iterable["Capture"], file: str, as_json: bool
) -> None:
    sightings = [seen for block in blocks for seen in timeline.process(block)] + timeline.finish()
    if timeline.stale:
        complain(f"{file}: the room no longer matches the fingerprints; record them again")
    if as_json:
        entries = [
            {
                "start_s": round(seen.start_s, 2),
                "end_s": round(seen.end_s, 2),
                "label": seen.label,
                "confidence": round(seen.confidence, 4),
                "x_m": _rounded(seen.x_m),
                "y_m": _rounded(seen.y_m),
            }
            for seen in sightings
        ]
        drift = round(timeline.drift.amount, 4) if timeline.drift else None
        print_json({"file": file, "timeline": entries, "drift": drift, "stale": timeline.stale})
        return
    print(printable(file) + ("" if sightings else ": nothing found"))
    if sightings:
        has_places = bool(timeline.recogniser.cells)
        print_table(
            ["From, s", "To, s", "Label", "Confidence", *["Place, m"] * has_places],
            [
                [f"{s.start_s:.1f}", f"{s.end_s:.1f}", s.label, f"{s.confidence:.0%}"]
                + [_place(s.x_m, s.y_m)] * has_places
                for s in sightings
            ],
        )


def _store_empty_room(timeline: "Timeline", file: str, path: Path) -> None:
    from stillroom.methods.examples import Example
    from stillroom.store.fingerprints import FingerprintDatabase

    with FingerprintDatabase(path) as database:
        if timeline.latest_anchor is None:
            complain(f"{file}: the room was never seen empty, so {path} stays as it was")
            return
        label = str(timeline.recogniser.anchor)
        database.add([Example(pairs=timeline.latest_anchor, label=label, origin=file)])


def _rounded(metres: float | None) -> float | None:
    return None if metres is None else round(metres, 2)


def _place(x_m: float | None, y_m: float | None) -> str:
    return "" if x_m is None else f"{x_m:.1f}, {y_m:.1f}"
