"""How commands talk: results on standard output, everything else on standard error."""

import json
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from typing import Annotated, Any, TextIO, cast

import typer

from stillroom.errors import StillroomError

UNUSABLE_INPUT = 2
QUIET_S = 1.0
_REDRAW_S = 0.1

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

    width = None if sys.stdout.isatty() else 1000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    titles, *body = lines = [list(map(printable, row)) for row in (header, *rows)]
    words = [max(map(len, " ".join(own).split()), default=1) for own in zip(*lines, strict=True)]
    # Where only the padding stands in the way, it goes before a figure is cut in two.
    is_tight = len(words) - 1 <= console.width - sum(words) < 3 * len(words)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0 if is_tight else (0, 1))
    for title, longest in zip(titles, words, strict=True):
        table.add_column(title, overflow="fold", width=longest if is_tight else None)
    for row in body:
        table.add_row(*row)
    console.print(table)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float | None], None]]:
    """Show a bar on a terminal. Call what it yields with the amount done and the total.

    The bar comes once the work has been silent for `QUIET_S`, and gives way to anything that is
    printed. One that is opened inside another is shown below it.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.markup import escape

    with ExitStack() as stack:
        if not isinstance(sys.stderr, _Shared):
            stack.enter_context(_terminal_with_bars())
        bars = cast(_Shared, sys.stderr).terminal.bars
        task = bars.add_task(escape(printable(description)), total=None)
        stack.callback(bars.remove_task, task)
        yield lambda done, total: bars.update(task, completed=done, total=total)


class _Terminal:
    """Bars and printed text take turns on it."""

    def __init__(self) -> None:
        from rich import progress as rich
        from rich.console import Console
        from rich.live import Live

        console = Console(file=sys.stderr)
        columns = (*rich.Progress.get_default_columns()[:-1], rich.TimeElapsedColumn())
        self.bars = rich.Progress(*columns, console=console)
        how: Any = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
        self._new_display = partial(Live, self.bars, console=console, transient=True, **how)
        self._display: Live | None = None
        self._turn, self._printed_s = threading.RLock(), time.monotonic()

    def draw_until(self, done: threading.Event) -> None:
        while not done.wait(_REDRAW_S):
            with self._turn:
                if time.monotonic() - self._printed_s >= QUIET_S:
                    self._display = self._display or self._new_display()
                    self._display.start()
                    self._display.refresh()

    def clear(self) -> None:
        with self._turn:
            if self._display:
                self._display.stop()
            self._display, self._printed_s = None, time.monotonic()


class _Shared:
    """Stands in for a stream that goes to the terminal."""

    def __init__(self, stream: TextIO, terminal: _Terminal) -> None:
        self._stream, self.terminal = stream, terminal

    def write(self, text: str) -> int:
        self.terminal.clear()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _terminal_with_bars() -> Iterator[None]:
    terminal, done = _Terminal(), threading.Event()
    drawing = threading.Thread(target=terminal.draw_until, args=[done], daemon=True)
    stdout: Any = _Shared(sys.stdout, terminal) if sys.stdout.isatty() else sys.stdout
    with redirect_stdout(stdout), redirect_stderr(cast(TextIO, _Shared(sys.stderr, terminal))):
        drawing.start()
        try:
            yield
        finally:
            done.set()
            drawing.join()
            terminal.clear()


def for_each_file(files: Collection[str], work: Callable[[str], None]) -> None:
    """Work through every file; an unusable one gets one line, and exit status 2 at the end."""
    failed = False
    with progress(f"All {len(files)}") if len(files) > 1 else nullcontext() as advance:
        for done, file in enumerate(files):
            if advance:
                advance(done, len(files))
            try:
                work(file)
            except StillroomError as error:
                complain(str(error) if str(error).startswith(file) else f"{file}: {error}")
                failed = True
    if failed:
        raise typer.Exit(UNUSABLE_INPUT)
