"""`stillroom demo`: a simulated break-in, then the dashboard on a simulated home."""

import sys
from typing import Annotated

import typer

from stillroom.cli.events import clock, print_events
from stillroom.cli.output import progress
from stillroom.errors import SettingError

UNATTENDED_S = 3.0
NEXT_STEPS = """
On a capture of your own (ESP32, Nexmon, Intel, Atheros, PicoScenes and more):
  stillroom detect CAPTURE    when did someone move?
  stillroom plot CAPTURE      the same, as a picture
With a radio plugged in:
  stillroom doctor            is it good enough?
  stillroom init              set up the alarm
"""


def command(
    seconds: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=86_400,
            help="How long the dashboard runs; 0 skips it. Default: at a terminal, until Ctrl-C.",
        ),
    ] = None,
) -> None:
    """Detect a simulated break-in, then open the dashboard on a simulated home."""
    _detect_break_in()
    print(NEXT_STEPS, flush=True)
    if seconds != 0:
        _serve_home(seconds)


def _detect_break_in() -> None:
    from stillroom.detect.methods import new_detector
    from stillroom.detect.watch import watch
    from stillroom.simulate import simulate

    recording = simulate("break-in")
    [visit] = (truth for truth in recording.truths if truth.label == "motion")
    print(
        f"A simulated break-in, heard by an ESP32: someone comes in at {clock(visit.start_s)} "
        f"and leaves at {clock(visit.end_s)}.\nThe detector has had no training or calibration.\n"
    )
    print_events("break-in", watch(recording.captures, new_detector))


def _serve_home(seconds: float | None) -> None:
    import os
    import tempfile
    from pathlib import Path

    from stillroom.service.control.access import TOKEN_VARIABLE
    from stillroom.service.demo_home import new_home, simulated_service
    from stillroom.service.web.demo import demo_routes
    from stillroom.service.web.server import claim_port, dashboard_url, run, sign_in_url

    is_attended = sys.stdin.isatty() and sys.stdout.isatty()
    if seconds is None and not is_attended:
        seconds = UNATTENDED_S
    with tempfile.TemporaryDirectory(prefix="stillroom-demo-") as folder:
        home = new_home(seed=0)
        with progress("Furnishing the simulated home"):
            service = simulated_service(home, Path(folder))
        web = service.config.web
        try:
            listener = claim_port(web.host, web.port)
        except SettingError:
            listener = claim_port(web.host, 0)
        with listener, service:
            # The link is printed, so it never carries a token that a real alarm may share.
            has_own_token = not os.environ.get(TOKEN_VARIABLE)
            url = sign_in_url(listener, service.token) if has_own_token else dashboard_url(listener)
            print(f"The dashboard, on a simulated home: {url}")
            length = "until Ctrl-C" if seconds is None else f"for {seconds:g} s (see --seconds)"
            print(f"It runs {length}.", flush=True)
            if is_attended:
                _open_browser(url)
            run(service, listener, extra_routes=[demo_routes(home)], seconds=seconds)


def _open_browser(url: str) -> None:
    """Only on a desktop: elsewhere a text browser would take over the terminal."""
    import os
    import threading
    import webbrowser

    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
