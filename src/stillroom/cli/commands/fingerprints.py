"""`stillroom fingerprints`: the database of labelled examples."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.output import JsonOption, complain, print_json, print_table
from stillroom.errors import SettingError, StoreError

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions

command = typer.Typer(
    no_args_is_help=True, help="Keep labelled examples in a database, and train from it."
)

Database = Annotated[Path, typer.Argument(help="The fingerprint database.")]


@command.command()
@reading.with_read_options
def add(
    database: Annotated[Path, typer.Argument(help="Made if it does not exist.")],
    files: Annotated[
        list[Path], typer.Argument(help="Label files, patterns or clips; or captures with --label.")
    ],
    label: Annotated[str | None, typer.Option(help="The action or cell in the captures.")] = None,
    x_m: Annotated[float | None, typer.Option("--x", help="With --label: metres.")] = None,
    y_m: Annotated[float | None, typer.Option("--y", help="With --label: metres.")] = None,
    *,
    options: "ReadOptions",
) -> None:
    """Add examples. Adding the class `empty` again brings all the others up to date."""
    from stillroom.formats import read_streams
    from stillroom.methods.examples import Example
    from stillroom.store.fingerprints import FingerprintDatabase, labels_or_examples, read_examples

    place = [metres for metres in (x_m, y_m) if metres is not None]
    if place and (label is None or len(place) < 2 or not all(map(math.isfinite, place))):
        raise SettingError("--x and --y are both numbers of metres, and go with --label")
    if label is None:
        items = [item for file in files for item in labels_or_examples(file, **options)]
        examples = read_examples(items, on_read=reading.warn_of_skipped, **options)
    elif not label.strip():
        raise SettingError("--label is empty")
    else:
        examples = [
            Example(pairs=pairs, label=label.strip(), x_m=x_m, y_m=y_m, origin=str(file))
            for file in files
            for pairs in [read_streams(file, **options)]
        ]
    with FingerprintDatabase(database, create=True) as stored:
        ids = stored.add(examples)
    print(f"Added {len(ids)}: " + (f"{ids[0]} to {ids[-1]}." if ids[1:] else f"{ids[0]}."))


@command.command("list")
def list_(
    database: Database,
    anchor: Annotated[str, typer.Option(help="The class that drift is measured by.")] = "empty",
    as_json: JsonOption = False,
) -> None:
    """List the fingerprints, and how far the empty room has drifted since each was added."""
    from stillroom.recognise.tracking.refresh import refresh
    from stillroom.store.fingerprints import FingerprintDatabase

    with FingerprintDatabase(database) as opened:
        stored = opened.fingerprints()
    states = refresh([one.example for one in stored], [one.added_s for one in stored], anchor)
    rows = []
    for one, state in zip(stored, states, strict=True):
        example, added = one.example, datetime.fromtimestamp(one.added_s, UTC).astimezone()
        seconds = example.pairs[0].duration_s
        if as_json:
            print_json(
                {
                    "id": one.id,
                    "label": example.label,
                    "x_m": example.x_m,
                    "y_m": example.y_m,
                    "duration_s": round(seconds, 2),
                    "pairs": len(example.pairs),
                    "added": added.isoformat(timespec="seconds"),
                    "drift": None if state.drift is None else round(state.drift, 4),
                    "stale": state.is_stale,
                }
            )
        place = f"{example.x_m:g}, {example.y_m:g}" if example.place else ""
        drift = "" if state.drift is None else f"{state.drift:.1%}" + " stale" * state.is_stale
        when = f"{added:%Y-%m-%d %H:%M}"
        rows.append([str(one.id), example.label, place, f"{seconds:.1f}", when, drift])
    if not as_json:
        print_table(["Id", "Label", "Place, m", "Seconds", "Added", "Drift since"], rows)
    if stale := sorted({state.example.label for state in states if state.is_stale}):
        complain(f"the room has changed too much for {', '.join(stale)}; remove and record again")


@command.command()
def remove(
    database: Database,
    ids: Annotated[list[int] | None, typer.Argument(help="As `list` shows them.")] = None,
    label: Annotated[str | None, typer.Option(help="Remove all of this class.")] = None,
) -> None:
    """Remove fingerprints by id or by class."""
    from stillroom.store.fingerprints import FingerprintDatabase

    if not ids and label is None:
        raise SettingError("say what to remove: ids, or --label")
    with FingerprintDatabase(database) as stored:
        print(f"Removed {stored.remove(ids or (), label=label)}.")


@command.command()
def export(
    database: Database,
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="New or empty.")],
) -> None:
    """Write each fingerprint as it was recorded, as .npz, and a labels.csv for them."""
    from stillroom.formats.writing import write
    from stillroom.labels import Label, write_labels
    from stillroom.methods.examples import TOGETHER
    from stillroom.store.fingerprints import FingerprintDatabase

    with FingerprintDatabase(database) as opened:
        stored = opened.fingerprints()
    try:
        output.mkdir(parents=True, exist_ok=True)
        if any(output.iterdir()):
            raise StoreError(f"{output}: the folder is not empty; choose a new one")
    except OSError as error:
        raise StoreError(f"{output}: {error.strerror}") from error
    labels = []
    for one in stored:
        example = one.example
        groups = {**example.groups, TOGETHER: str(one.id)} if example.pairs[1:] else example.groups
        for number, capture in enumerate(example.pairs, 1):
            path = output / f"{one.id}-{number}.npz"
            write(capture, path)
            x_m, y_m = example.x_m, example.y_m
            labels.append(Label(path=path, label=example.label, x_m=x_m, y_m=y_m, groups=groups))
    write_labels(labels, output / "labels.csv")
    print(f"Exported {len(stored)}.")
