"""How commands talk: results on standard output, everything else on standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from stillroom.errors import StillroomError

UNUSABLE_INPUT = 2

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON only, one line per result.")]


def printable(text: str) -> str:
    """Escape control characters, so that a user's text stays one line and drives no terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def complain(message: str) -> None:
    print(f"stillroom: {printable(message)}", file=sys.stderr)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(printable(title), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float | None], None]]:
    """Show a bar on a terminal. Call what it yields with the amount done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def for_each_file(files: Iterable[str], work: Callable[[str], None]) -> None:
    """Work through every file; an unusable one gets one line, and exit status 2 at the end."""
    failed = False
    for file in files:
        try:
            work(file)
        except StillroomError as error:
            complain(str(error) if str(error).startswith(file) else f"{file}: {error}")
            failed = True
    if failed:
        raise typer.Exit(UNUSABLE_INPUT)
