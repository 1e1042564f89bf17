"""The hardware guide's loop, as it stands there, with a stand-in for tcpdump."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from stillroom.capture import Capture
from stillroom.formats.writing import encode
from stillroom.sources import Hub, open_source
from tests.sources.radios import free_port, listen_until

GUIDE = Path(__file__).parents[2] / "docs/home/hardware.md"
TCPDUMP = f"""#!{sys.executable}
import os, signal, time
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
with open("csi.pcap", "rb") as file:
    while piece := file.read(1000):
        os.write(1, piece)
        time.sleep(0.03)
"""


@contextmanager
def pi(folder, port):
    (loop,) = re.findall(r"^while .*?^done$", GUIDE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    command = ["timeout", "200", "bash", "-c", loop.replace("HOST/5500", f"127.0.0.1/{port}")]
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as shell:
        try:
            yield
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def test_either_side_can_restart(tmp_path):
    csi = np.random.default_rng(0).integers(20, 40, (6000, 1, 52)).astype(np.complex64)
    capture = Capture(csi=csi, time_s=np.arange(6000) / 100, subcarriers=np.r_[-26:0, 1:27])
    (tmp_path / "csi.pcap").write_bytes(encode(capture, "nexmon"))
    (tmp_path / "tcpdump").write_text(TCPDUMP)
    (tmp_path / "tcpdump").chmod(0o755)
    port = free_port(socket.SOCK_STREAM)

    def listening():
        return Hub({"hall": open_source(f"tcp-listen://127.0.0.1:{port}")})

    def hear_more(hub):
        health = hub.sources["hall"].health
        wanted = health.packets + 50
        assert listen_until(hub, lambda: health.packets >= wanted)[-1].stream.format == "nexmon"

    with pi(tmp_path, port):
        for _ in ("doctor", "serve"):
            with listening() as hub:
                hear_more(hub)
    with listening() as hub:
        for _ in ("before a reboot", "after it"):
            with pi(tmp_path, port):
                hear_more(hub)
