"""How fast the simulator runs, and in how much memory.

python -m benchmarks.simulator
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

from stillroom.cli.output import print_table
from stillroom.simulate import Simulation, find_scene
from stillroom.simulate.saving import save

HOUR_S = 3600

# Scene, radio, packets per second, seconds, and whether to write a file.
CASES = [
    ("empty", "esp32", 100, HOUR_S, False),
    ("empty", "esp32", 100, 8 * HOUR_S, False),
    ("empty", "intel", 50, 8 * HOUR_S, False),
    ("night", "esp32", 100, HOUR_S, False),
    ("walk", "intel", 1000, 60, False),
    ("walk", "atheros", 50, 600, False),
    ("empty", "esp32", 100, HOUR_S, True),
    ("empty", "intel", 50, HOUR_S, True),
]


def run(scene, radio, rate_hz, seconds, to_file):
    options = {"radio": radio, "rate_hz": rate_hz, "seconds": seconds, "faults": "all"}
    simulation = Simulation(find_scene(scene), **options)
    if not to_file:
        return sum(map(len, simulation.blocks()))
    with tempfile.TemporaryDirectory() as folder:
        return save(simulation, Path(folder), "take")[1]


def main():
    rows = []
    for scene, radio, rate_hz, seconds, to_file in CASES:
        run(scene, radio, rate_hz, 1, to_file)  # loads the encoder
        tracemalloc.start()
        started_s = time.process_time()
        packets = run(scene, radio, rate_hz, seconds, to_file)
        spent_s = time.process_time() - started_s
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        name = f"{scene}, to a file" if to_file else scene
        figures = (spent_s, 1e6 * spent_s / packets, peak_mb)
        rows.append([name, radio, str(rate_hz), str(seconds), *(f"{x:.1f}" for x in figures)])
    print_table(["Scene", "Radio", "Packets/s", "Seconds", "CPU s", "us/packet", "Peak MB"], rows)


if __name__ == "__main__":
    main()
