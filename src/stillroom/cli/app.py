"""The `stillroom` command."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Annotated

import typer

from stillroom import __version__
from stillroom.cli.output import UNUSABLE_INPUT, complain, progress
from stillroom.errors import StillroomError

PANELS = {
    "Captures": ("info", "detect", "plot", "convert", "simulate"),
    "Models": ("train", "classify", "fingerprints", "calibrate", "evaluate", "reproduce"),
    "The alarm": ("demo", "init", "doctor", "record", "serve", "test-alert", "backup", "restore"),
}
_TALKING = ("demo", "init", "record", "serve")
"""These wait for the user or run until stopped. Every other has a bar for as long as it works."""


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"stillroom {__version__}")
        raise typer.Exit


VersionOption = Annotated[
    bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
]


def build_app(only: str | None = None) -> typer.Typer:
    """Each command's module has `command`: a function, or a `Typer` of subcommands."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def stillroom(version: VersionOption = False) -> None:
        """An intrusion alarm and an activity and position sensor from ordinary Wi-Fi radios."""

    for panel, names in PANELS.items():
        for name in names:
            if only not in (None, name):
                continue
            command = import_module(f"stillroom.cli.commands.{name.replace('-', '_')}").command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


class _Stopped(BaseException):
    """Unwinds a command as Ctrl-C does, so that it takes its unfinished files away."""


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    raise _Stopped(number)


def main() -> None:
    # Our matrices are small: threads make recognition over twice as slow. --jobs uses the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching numba's many objects for garbage, while loading and at exit, is half of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot carry every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    asked = sys.argv[1] if len(sys.argv) > 1 else None
    known = any(asked in names for names in PANELS.values())
    try:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has SIGHUP ignored
                signal.signal(number, _stop)
        is_work = known and asked not in _TALKING
        with progress(f"stillroom {asked}") if is_work else nullcontext():
            build_app(asked if known else None)()
    except StillroomError as error:
        complain(str(error))
        sys.exit(UNUSABLE_INPUT)
    except _Stopped as stopped:
        signal.raise_signal(*stopped.args)  # The caller sees which signal ended it.
