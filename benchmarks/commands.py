"""Times every command as a whole process, and the Python API, on an input and on ten times that.

    python -m benchmarks.commands

The inputs are simulated, with a seed and a room that nothing was tuned on. Times are wall time,
the best of a few runs, with kernels already compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from stillroom.cli.output import print_table

STILLROOM = Path(sys.executable).with_name("stillroom")
SECONDS = (360, 3600)
SEEDS = ["--seed", "71", "--room-seed", "71"]
ENOUGH_S = 4

# A child's peak memory starts from its parent's, so this process leaves numpy to children at first.
WRITE_LOG = """
import sys
from stillroom.formats.writing import Encoder
from stillroom.simulate import Simulation, find_scene
encoder = Encoder("esp32_csi_tool")
with open(sys.argv[1], "wb") as file:
    for block in Simulation(find_scene("break-in"), seconds=float(sys.argv[2]), seed=71).blocks():
        file.write(encoder.encode(block))
"""
CSIREAD = "import sys, csiread; csiread.ESP32(sys.argv[1], if_report=False, csi_only=True).read()"

# Run in each input's folder. `log` is ESP32 lines at 100 packets/s; the rest are Intel captures.
COMMANDS = {
    "info": "info log",
    "detect": "detect log",
    "detect --method widetect": "detect log --method widetect",
    "plot": "plot log --output plot.png",
    "convert": "convert log --output log.npz",
    "detect, array file": "detect log.npz",
    "calibrate": "calibrate log",
    "train intrusion": "train intrusion rooms/simulated-labels.csv --output model",
    "train --method correlation-svm": (
        "train intrusion rooms/simulated-labels.csv --method correlation-svm --output model"
    ),
    "evaluate, two methods": (
        "evaluate rooms/simulated-labels.csv --method coherent --method sied --output report.html"
    ),
    "fingerprints add": "fingerprints add examples.db actions/simulated-labels.csv",
    "train activity": "train activity actions/simulated-labels.csv --output model",
    "classify --timeline": "classify ../model actions.dat --timeline",
}


def run(folder, *command):
    """The best wall time, and the peak memory in MB."""
    times_s = []
    while len(times_s) < 5 and sum(times_s) < ENOUGH_S:
        start_s = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        times_s.append(time.perf_counter() - start_s)
        if status:
            raise SystemExit(f"failed: {command}")
    return min(times_s), usage.ru_maxrss / 1024


def simulate(folder, seconds, *scenes, output):
    options = ["--radio", "intel", "--seconds", seconds, *SEEDS, "--output", output]
    return run(folder, STILLROOM, "simulate", *scenes, *options)


def growth_row(name, measured):
    (small_s, small_mb), (large_s, large_mb) = measured
    times = [f"{small_s:.2f}", f"{large_s:.2f}", f"{large_s / small_s:.1f}"]
    return [name, *times, f"{small_mb:.0f}", f"{large_mb:.0f}"]


def time_commands(root, folders):
    for folder, seconds in [*zip(folders, SECONDS, strict=True), (root, 60)]:
        subprocess.run([sys.executable, "-c", WRITE_LOG, folder / "log", str(seconds)], check=True)
    sized = list(zip(folders, SECONDS, strict=True))
    rooms = [simulate(folder, s / 12, "empty", "walk", output="rooms") for folder, s in sized]
    for folder, seconds in sized:
        simulate(folder, seconds / 2, "actions", output="actions")
    actions = next((folders[0] / "actions").glob("*.dat")).read_bytes()
    for folder, seconds in sized:  # The same mix of action and rest in both.
        with (folder / "actions.dat").open("wb") as file:
            file.writelines([actions] * (seconds // SECONDS[0]))
    labels = folders[0] / "actions" / "simulated-labels.csv"
    run(root, STILLROOM, "train", "activity", labels, "--output", "model")
    rows = [growth_row("simulate", rooms)]
    for name, words in COMMANDS.items():
        rows.append(growth_row(name, [run(f, STILLROOM, *words.split()) for f in folders]))
    rows.append(
        growth_row(
            "csiread, reading only", [run(f, sys.executable, "-c", CSIREAD, "log") for f in folders]
        )
    )
    print_table(["whole process", "small s", "large s", "ratio", "small MB", "large MB"], rows)
    print(f"--help: {run(root, STILLROOM, '--help')[0]:.2f} s")
    print(f"detect on one minute: {run(root, STILLROOM, 'detect', 'log')[0]:.2f} s")


def time_api(folders):
    import stillroom
    from benchmarks.reading import best_s
    from stillroom.detect.methods import new_detector

    def detect(blocks):
        detector = new_detector()
        for block in blocks:
            detector.process(block)

    columns = []
    for folder in folders:
        capture = stillroom.read(folder / "log")
        live = [capture[first : first + 4] for first in range(0, len(capture), 4)]
        jobs = [
            partial(stillroom.read, folder / "log"),
            partial(detect, [capture]),
            partial(detect, live),
        ]
        columns.append([f"{best_s(job) / len(capture) * 1e6:.2f}" for job in jobs])
    names = ["read", "default detector, one block", "default detector, blocks of 4 packets"]
    print_table(
        ["Python, us per packet of 52 tones", "small", "large"], zip(names, *columns, strict=True)
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, size) for size in ("small", "large")]
        for folder in folders:
            folder.mkdir()
        time_commands(Path(name), folders)
        time_api(folders)


if __name__ == "__main__":
    main()
