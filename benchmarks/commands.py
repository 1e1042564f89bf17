"""Times every command as a whole process, and the same work in Python, on an input and on ten times
that. It prints the tables of docs/results.md, in about three minutes:

    python -m benchmarks.commands [--against OTHER_STILLROOM] [WORD ...]

`--against` also times another executable on the large input; run it once beforehand. Words
choose the rows that hold one of them. The inputs are simulated, with a seed and a room that nothing
was tuned on. Times are wall time; a quick command's is the best of a few runs.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

# A child's peak memory starts from its parent's, so nothing here may load numpy before the end.
import stillroom

STILLROOM = Path(sys.executable).with_name("stillroom")
SIZES = {"small": 1, "large": 10}
ENOUGH_S = 1.0

WRITE_LOG = """
import sys
from stillroom.formats.writing import Encoder
from stillroom.simulate import Simulation, find_scene
encoder = Encoder("esp32_csi_tool")
with open(sys.argv[1], "wb") as file:
    for block in Simulation(find_scene("break-in"), seconds=360, seed=71).blocks():
        file.write(encoder.encode(block))
"""
CSIREAD = "import csiread; csiread.ESP32('log', if_report=False, csi_only=True).read()"
SIMULATE = "simulate --radio intel --seed 71 --room-seed 71"
ROOMS, ACTIONS, CELLS = (f"{name}/simulated-labels.csv" for name in ("rooms", "actions", "cells"))


def timeline():
    from stillroom.recognise.timeline import Timeline

    found = Timeline(stillroom.load_model("../model"))
    found.process(stillroom.read("actions.dat"))
    return found.finish()


def calibrate():
    from stillroom.evaluate.calibration import calibrate, watch_empty_home

    return calibrate([watch_empty_home([stillroom.read("log")])], 0.1)


def simulate():
    from stillroom.simulate import simulate

    return [simulate(scene, seconds=360, radio="intel", seed=71) for scene in ("empty", "walk")]


# Each row's words and the same in Python, both in the input's folder. Some use an earlier output.
SIZED = {
    "simulate": (SIMULATE + " empty walk --seconds {seconds} --output again", simulate),
    "info": ("info log", lambda: stillroom.read("log")),
    "detect": ("detect log", lambda: stillroom.watch(stillroom.read("log"))),
    "detect --method widetect": (
        "detect log --method widetect",
        lambda: stillroom.watch(stillroom.read("log"), method="widetect"),
    ),
    "plot": ("plot log --output plot.png", lambda: stillroom.read("log").plot("plot.png")),
    "plot --show doppler": (
        "plot actions.dat --show doppler --output plot.png",
        lambda: stillroom.read("actions.dat").plot("plot.png", show="doppler"),
    ),
    "convert to .npz": ("convert log out.npz", lambda: stillroom.read("log").write("out.npz")),
    "convert to .mat": ("convert log out.mat", lambda: stillroom.read("log").write("out.mat")),
    "detect, array file": ("detect log.npz", lambda: stillroom.watch(stillroom.read("log.npz"))),
    "calibrate": ("calibrate log", calibrate),
    "train intrusion": (
        f"train intrusion {ROOMS} --output out.model",
        lambda: stillroom.train("intrusion", ROOMS),
    ),
    "train --method correlation-svm": (
        f"train intrusion {ROOMS} --method correlation-svm --output out.model",
        lambda: stillroom.train("intrusion", ROOMS, "correlation-svm"),
    ),
    "evaluate, seven methods": (f"evaluate {ROOMS}", lambda: stillroom.compare(ROOMS)),
    "evaluate, two methods and a report": (
        f"evaluate {ROOMS} --method coherent --method sied --output out.html",
        lambda: stillroom.compare(ROOMS, ["coherent", "sied"], output="out.html"),
    ),
    "fingerprints add": (f"fingerprints add out.db {ACTIONS}", None),
    "train activity": (
        f"train activity {ACTIONS} --output out.model",
        lambda: stillroom.train("activity", ACTIONS),
    ),
    "train location": (
        f"train location {CELLS} --output out.model",
        lambda: stillroom.train("location", CELLS),
    ),
    "evaluate --task activity": (
        f"evaluate {ACTIONS} --task activity --method ensemble",
        lambda: stillroom.compare(ACTIONS, ["ensemble"], task="activity"),
    ),
    "classify": (
        "classify ../model actions.dat",
        lambda: stillroom.classify(stillroom.load_model("../model"), stillroom.read("actions.dat")),
    ),
    "classify --timeline": ("classify ../model actions.dat --timeline", timeline),
}
FIRST_RUNS = ("detect", "evaluate, seven methods", "train activity")
"""In this order, from an empty cache of compiled loops; each compiles what is left."""

# Run in the small input's folder.
UNSIZED = {
    "--help": "--help",
    "demo --seconds 0": "demo --seconds 0",
    "init": "init out.toml",
    "doctor --seconds 1": "doctor replay:log --seconds 1",
    "record --seconds 1": "record replay:log --seconds 1 --output out.npz",
    "serve, until it answers": "serve alarm.toml",
    "test-alert": "test-alert alarm.toml",
    "backup": "backup alarm.toml --output saved",
    "restore": "restore alarm.toml saved",
    "reproduce packets": "reproduce packets --jobs 1",
}
CONFIG = """
data_dir = "state"
web.port = {port}
notify.urls = ["json://127.0.0.1:{inbox}"]
[[sensor]]
name = "hall"
source = "replay:log"
"""


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def wait_for_answer(server, port):
    for _ in range(3000):
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        if os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break
        time.sleep(0.02)
    return False


def run_once(folder, command, port=None):
    """Wall time and peak MB; None if it fails. With `port`, it is stopped once it answers there."""
    for output in folder.glob("out.*"):
        output.unlink()
    with tempfile.TemporaryFile() as log:
        start_s = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        if port:
            answered, taken_s = wait_for_answer(child, port), time.perf_counter() - start_s
            os.kill(child.pid, signal.SIGTERM)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if not port:
            answered, taken_s = not child.returncode, time.perf_counter() - start_s
        if not answered and command[0] == STILLROOM:
            log.seek(0)
            sys.exit(f"failed: {command}\n{log.read().decode()}")
    return (taken_s, usage.ru_maxrss / 1024) if answered else None


def run(folder, *command, port=None):
    runs = [run_once(folder, command, port)]
    while all(runs) and len(runs) < 3 and sum(taken_s for taken_s, _ in runs) < ENOUGH_S:
        runs.append(run_once(folder, command, port))
    return min(runs) if all(runs) else None


def make_inputs(root):
    subprocess.run([sys.executable, "-c", WRITE_LOG, root / "log"], check=True)

    def make(folder, words):
        run_once(folder, [STILLROOM, *words.split()])

    for name, times in SIZES.items():
        (folder := root / name).mkdir()
        make(folder, f"{SIMULATE} empty walk --seconds {36 * times} --output rooms")
        make(folder, f"{SIMULATE} actions --seconds {180 * times} --output actions")
        make(folder, f"{SIMULATE} cells --seconds {64 * times} --output cells")
        # Repeated, so that both sizes have the same mix of action and rest.
        actions = next((root / "small" / "actions").glob("*.dat"))
        for source, target in ((root / "log", "log"), (actions, "actions.dat")):
            with (folder / target).open("wb") as file:
                file.writelines([source.read_bytes()] * times)
        make(folder, "convert log log.npz")
    make(root / "small", f"train activity {ACTIONS} --output ../model")


def words_of(name, size):
    return SIZED[name][0].format(seconds=36 * SIZES[size]).split()


def time_sized(root, name, against):
    small, large = (root / size for size in SIZES)
    # Whichever of its loops are still to be compiled must not count. A quick run repeats itself.
    runs = [run(small, STILLROOM, *words_of(name, "small"))]
    if runs[0][0] >= ENOUGH_S:
        runs.append(run(small, STILLROOM, *words_of(name, "small")))
    measured = [min(runs), run(large, STILLROOM, *words_of(name, "large"))]
    if against:
        measured.append(run(large, against, *words_of(name, "large")))
    return measured


def time_first_run(root, name):
    command = ["env", f"NUMBA_CACHE_DIR={root / 'empty cache'}", STILLROOM]
    return run_once(root / "small", [*command, *words_of(name, "small")])


def time_unsized(root, names, executables):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with HTTPServer(("127.0.0.1", 0), Inbox) as inbox:
        threading.Thread(target=inbox.serve_forever, daemon=True).start()
        folder, rows = root / "small", {name: [] for name in names}
        # The other goes first, since an older release may not open the state of a newer one.
        for executable in reversed(executables):
            (folder / "alarm.toml").write_text(CONFIG.format(port=port, inbox=inbox.server_port))
            for name in names:
                words, answers_at = UNSIZED[name].split(), port * name.startswith("serve")
                rows[name].insert(0, run(folder, executable, *words, port=answers_at))
        inbox.shutdown()
    return rows


def time_python(root, name):
    """Without start-up: the small input has loaded whatever it needs."""
    if (work := SIZED[name][1]) is None:
        return None
    for size in SIZES:
        with chdir(root / size):
            start_s = time.perf_counter()
            work()
    return (time.perf_counter() - start_s,)


def detect_live_us(root):
    """Per packet, in blocks of four as from a radio."""
    from benchmarks.reading import best_s
    from stillroom.detect.methods import new_detector

    def detect(blocks):
        detector = new_detector()
        for block in blocks:
            detector.process(block)

    capture = stillroom.read(root / "log")
    live = [capture[first : first + 4] for first in range(0, len(capture), 4)]
    return [best_s(partial(detect, own)) / len(capture) * 1e6 for own in ([capture], live)]


def seconds(measured):
    return f"{measured[0]:.2f}" if measured else "-"


def megabytes(measured):
    return f"{measured[1]:.0f}" if measured else "-"


def beside(ours, other=()):
    """The cells for the other executable; none if there is none."""
    if other == ():
        return []
    return [seconds(other), megabytes(other), f"{other[0] / ours[0]:.1f}" if other else "-"]


def print_rows(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, *cells in rows:
        command, comma, remark = name.partition(",")
        print(f"| `{command}`{comma}{remark} | {' | '.join(cells)} |")
    print()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--against", type=lambda path: Path(path).absolute())
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

    def chosen(names):
        for name in names:
            if not given.words or any(word in name for word in given.words):
                print(name, file=sys.stderr)
                yield name

    with tempfile.TemporaryDirectory() as scratch:
        make_inputs(root := Path(scratch))
        sized = {name: time_sized(root, name, given.against) for name in chosen(SIZED)}
        for name in chosen(["csiread, reading only"]):
            peer = [run(root / size, sys.executable, "-c", CSIREAD) for size in SIZES]
            sized[name] = peer + [None] * bool(given.against)
        first = {name: time_first_run(root, name) for name in chosen(FIRST_RUNS)}
        unsized = time_unsized(
            root, [*chosen(UNSIZED)], [*filter(None, [STILLROOM, given.against])]
        )
        python = {name: time_python(root, name) for name in chosen(SIZED)}
        whole_us, live_us = detect_live_us(root)

    other = ["other s", "other MB", "x as fast"] * bool(given.against)
    print_rows(
        ["Command", "small s", "large s", "small MB", "large MB", "Python s", *other],
        (
            [
                name,
                *map(seconds, (small, large)),
                *map(megabytes, (small, large)),
                seconds(python.get(name)),
                *beside(large, *rest),
            ]
            for name, (small, large, *rest) in sized.items()
        ),
    )
    print_rows(
        ["Command", "s", "MB", *other],
        (
            [name, seconds(own[0]), megabytes(own[0]), *beside(*own)]
            for name, own in unsized.items()
        ),
    )
    print_rows(
        ["First run after installing", "s", "MB"],
        ([name, seconds(own), megabytes(own)] for name, own in first.items()),
    )
    print(f"The default detector takes {whole_us:.2f} µs a packet on one block,", end=" ")
    print(f"and {live_us:.1f} µs in blocks of four.")


if __name__ == "__main__":
    main()
