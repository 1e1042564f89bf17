import io
import re
import sys
import time

import pytest

from stillroom.cli import app, output
from stillroom.cli.output import complain, print_table, progress

ERASED = "\x1b[2K"


class Screen(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(monkeypatch, *streams):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(output, "QUIET_S", 0.05)
    screen = Screen()
    for name in streams:
        monkeypatch.setattr(sys, name, screen)
    return screen


def wait_for(screen, pattern):
    for _ in range(1000):
        if re.search(pattern, screen.getvalue(), re.DOTALL):
            return
        time.sleep(0.01)
    pytest.fail(f"no {pattern} in {screen.getvalue()!r}")


def test_bars_give_way_to_what_is_printed_and_come_back(monkeypatch):
    screen = on_a_terminal(monkeypatch, "stdout", "stderr")
    with progress("outer"), progress("[red]inner") as advance:
        advance(1, 4)
        wait_for(screen, r"outer.*\[red\]inner.*25%")
        print("a result")
        wait_for(screen, "a result.*inner")
        complain("a warning")
    assert f"{ERASED}a result\n" in screen.getvalue()
    assert f"{ERASED}stillroom: a warning\n" in screen.getvalue()
    assert sys.stdout is sys.stderr is screen


def test_quick_work_shows_no_bar(monkeypatch):
    screen = on_a_terminal(monkeypatch, "stderr")
    monkeypatch.setattr(output, "QUIET_S", 60)
    with progress("work"):
        time.sleep(0.25)
    assert not screen.getvalue()


def test_nothing_is_shown_without_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(output, "QUIET_S", 0)
    with progress("work") as advance:
        advance(1, 2)
        time.sleep(0.25)
    assert capsys.readouterr() == ("", "")


def test_a_command_without_a_bar_of_its_own_gets_one_on_standard_error(monkeypatch, capsys):
    screen = on_a_terminal(monkeypatch, "stderr")
    monkeypatch.setattr(sys, "argv", ["stillroom", "backup"])
    monkeypatch.setattr(app, "build_app", lambda name: lambda: wait_for(screen, "stillroom backup"))
    monkeypatch.setattr(app.signal, "signal", lambda *_: None)
    app.main()
    assert "stillroom" not in screen.getvalue().rpartition(ERASED)[2]
    assert not capsys.readouterr().out


def test_a_table_of_intervals_fits_80_columns_with_its_figures_whole(monkeypatch):
    screen = on_a_terminal(monkeypatch, "stdout")
    monkeypatch.setenv("COLUMNS", "80")
    row = ["correlation-svm", *["100.00 (70.81-100.00)", "4.40 (0.00-34.81)"] * 2, "13.5"]
    print_table(["method", "precision %", "FNR %", "TP rate %", "FP rate %", "no data %"], [row])
    assert set(" ".join(row).split()) <= set(screen.getvalue().split())
