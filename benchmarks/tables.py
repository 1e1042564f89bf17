"""Speed and memory of the table reader: `python -m benchmarks.tables`.

Times are CPU time, the best of several runs. The captures are simulated.
"""

import json
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.reading import best_s, channel
from stillroom.formats import open_capture
from stillroom.formats.radios.esp32.buffers import encode_buffers

PACKETS = 5000


def joined(values, separator=","):
    return separator.join(map(str, values))


def amplitudes(buffer):
    return np.hypot(buffer[::2], buffer[1::2]).round(4).tolist()


LOGS = {
    "128 numbers in a cell": ("ms,csi", lambda ms, buffer: f"{ms},{joined(buffer, ' ')}"),
    "128 columns, no header": ("", lambda ms, buffer: f"{1.7e9 + ms / 1e3},{joined(buffer)}"),
    "64 columns of amplitudes": (
        "ms," + joined(f"amp{slot}" for slot in range(64)),
        lambda ms, buffer: f"{ms},{joined(amplitudes(buffer))}",
    ),
    "JSON lines": ("", lambda ms, buffer: json.dumps({"ms": ms, "csi": buffer})),
}


def count_packets(path):
    with open_capture(path) as file:
        return sum(map(len, file))


def peak_mb(path):
    tracemalloc.start()
    count_packets(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def print_tables(folder):
    buffers = encode_buffers(channel("esp_csi", PACKETS))[2].tolist()
    print("| Table | Packets/s | MB/s | Peak MB | 10 x input | Its peak MB |\n" + "|---" * 6 + "|")
    for name, (header, line) in LOGS.items():
        small, large = folder / "small", folder / "large"
        for path, count in ((small, PACKETS), (large, 10 * PACKETS)):
            rows = (line(10 * n, buffers[n % PACKETS]) for n in range(count))
            path.write_text("\n".join([header, *rows]))
            assert count_packets(path) == count
        small_s, large_s = (best_s(lambda p=path: count_packets(p)) for path in (small, large))
        size_mb = large.stat().st_size / 1e6
        print(
            f"| {name} | {10 * PACKETS / large_s:,.0f} | {size_mb / large_s:.0f} |"
            f" {peak_mb(small):.0f} | {large_s / small_s:.1f} x | {peak_mb(large):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_tables(Path(scratch))
