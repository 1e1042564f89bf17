"""`stillroom reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.output import (
    JsonOption,
    complain,
    for_each_file,
    print_json,
    print_table,
    printable,
    progress,
)
from stillroom.cli.settings import JobsOption

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions


def _labels_option(what: str) -> object:
    return typer.Option(metavar="LABELS.csv", help=f"Also run on these recordings of {what}.")


@reading.with_read_options
def command(
    experiments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="EXPERIMENT...",
            help="Without one, all: intruders, window, sleeper (the subcarrier-correlation paper); "
            "rooms, distance, access-points, detection, packets, settings, recognition "
            "(PCA-Kalman).",
        ),
    ] = None,
    intrusion: Annotated[list[Path] | None, _labels_option("motion and quiet")] = None,
    activity: Annotated[list[Path] | None, _labels_option("actions")] = None,
    location: Annotated[list[Path] | None, _labels_option("positions")] = None,
    simulator: Annotated[bool, typer.Option(help="Run on the simulator.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="Another seed furnishes other rooms.")] = 0,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.md", help="Also write the tables as Markdown.")
    ] = None,
    jobs: JobsOption = -1,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Repeat the experiments of the two papers, and set our figures beside theirs."""
    from joblib import parallel_config

    from stillroom.evaluate.reproduce.plan import plan
    from stillroom.files import check_output, write_atomically

    if output:
        check_output(output, [*(intrusion or ()), *(activity or ()), *(location or ())], [".md"])
    steps = plan(
        {"intrusion": intrusion or [], "activity": activity or [], "location": location or []},
        experiments=[name.lower() for name in experiments or ()],
        simulator=simulator,
        seed=seed,
        options=options,
    )
    pages: list[str] = []

    def work(step: str) -> None:
        with progress(step), parallel_config(n_jobs=jobs):
            tables = list(steps[step]())
        if not tables:
            complain(f"{step}: the labels do not cover this experiment")
        for table in tables:
            if as_json:
                print_json(table.as_json())
            else:
                print(printable(f"{table.paper}: {table.caption}"))
                print_table(table.header, table.text_rows())
                print(flush=True)
            pages.append(table.as_markdown())
        if output and tables:
            with write_atomically(output) as file:
                file.write("\n".join(pages).encode())

    for_each_file(steps, work)
