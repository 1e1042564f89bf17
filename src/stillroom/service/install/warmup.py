"""Compiles the loops that a live radio needs, in a process of its own, once per installation.

Compiling in the service would stall its first packets and hold on to 80 MB for good.
"""

import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import stillroom
from stillroom.capture import Capture
from stillroom.detect.methods import new_detector
from stillroom.formats import ByteDecoder, DatagramDecoder
from stillroom.formats.writing import datagrams, encode

SMALL_COMPUTER_FORMATS = ("esp_csi", "ruview", "espectre3", "nexmon")
"""Those of the radios that go with small computers. Others compile when they are first heard."""
BLAS_PACKAGE = "scipy.linalg"
LIMIT_S = 240
"""Less than the unit's watchdog allows."""


def warm_up(data_dir: Path) -> None:
    """A failure is no reason not to start: the service then compiles by itself."""
    changed_at = max(path.stat().st_mtime for path in Path(stillroom.__file__).parent.rglob("*.py"))
    installation = f"{sys.version} {version('numba')} {stillroom.__file__} {changed_at}"
    stamp = data_dir / "compiled"
    with suppress(OSError, subprocess.SubprocessError):
        if not stamp.exists() or stamp.read_bytes() != installation.encode(errors="replace"):
            command = [sys.executable, "-P", "-m", __name__]
            subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=LIMIT_S)
            stamp.write_bytes(installation.encode(errors="replace"))
    _keep_blas_unloaded()
    exercise()  # Loading them takes a moment too, in which a busy port would overflow.


def _keep_blas_unloaded() -> None:
    """numba imports scipy's BLAS just to see that it is there, which costs 14 MB for good."""
    modules: dict[str, Any] = sys.modules
    if modules.setdefault(BLAS_PACKAGE, None) is None:
        try:
            import_module("numba.np.arraymath")
        finally:
            del modules[BLAS_PACKAGE]


def exercise() -> None:
    time_s = np.arange(100) / 100
    csi = np.random.default_rng(0).integers(20, 40, (len(time_s), 1, 52)).astype(np.complex64)
    capture = Capture(csi=csi, time_s=time_s, subcarriers=np.r_[-26:0, 1:27])
    for format in SMALL_COMPUTER_FORMATS:
        blocks = DatagramDecoder().feed(datagrams(capture, format), time_s.tolist())
        for block in blocks + ByteDecoder().feed(encode(capture, format), 1.0):
            new_detector().process(block)
    # Presence looks for a breath only in a room that has been still for half a minute.
    noise = np.random.default_rng(0).normal(30, 0.1, (400, 1, 52)).astype(np.complex64)
    still = Capture(csi=noise, time_s=np.arange(400) / 10, subcarriers=capture.subcarriers)
    new_detector().process(still)


if __name__ == "__main__":
    exercise()
