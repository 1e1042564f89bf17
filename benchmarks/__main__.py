"""Runs every speed benchmark, one after another: `python -m benchmarks`."""

import subprocess
import sys

SPEED = (
    "commands",
    "reading",
    "tables",
    "correlation_svm",
    "signal_functions",
    "simulator",
    "sources",
    "http_api",
    "service",
)

for name in SPEED:
    print(f"\n# {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
