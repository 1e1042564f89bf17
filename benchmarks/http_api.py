"""The time that each HTTP route takes, on a running `stillroom serve` with few and many sensors.

python -m benchmarks.http_api
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np

from stillroom.cli.output import print_table
from tests.sources.radios import free_port, ruview_datagram, send_udp, transmitting

TOKEN = "benchmark"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
REPEATS = 60
RATE_HZ = 25
HISTORY_S = 30
ROUTES = [
    ("GET", "/healthz"),
    ("GET", "/api/state"),
    ("POST", "/api/alarm"),
    ("GET", "/api/trace?sensor=hall"),
    ("GET", "/api/timeline"),
    ("GET", "/api/incidents"),
    ("GET", "/api/incidents/1/replay?sensor=hall"),
    ("GET", "/metrics"),
]


def call(link, method, path, action="disarm"):
    body = f'{{"action": "{action}"}}'.encode() if method == "POST" else None
    link.request(method, path, body, HEADERS)
    answer = link.getresponse()
    content = answer.read()
    if answer.status != 200:
        raise RuntimeError(f"{path}: {answer.status} {content!r}")


def time_route(link, method, path):
    times_ms = []
    for index in range(REPEATS):
        time.sleep(0.007)  # Out of step with the service's tick, as real callers are.
        started_s = time.perf_counter()
        call(link, method, path, ("arm_away", "disarm")[index % 2])
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return "{:.1f} / {:.1f}".format(*np.percentile(times_ms, [50, 95]))


def measure(sensors, folder):
    port, radio_port = free_port(socket.SOCK_STREAM), free_port()
    config = folder / "stillroom.toml"
    config.write_text(
        f"[web]\nport = {port}\n[alarm]\nexit_delay_s = 0\nentry_delay_s = 0\n"
        f'[[sensor]]\nname = "hall"\nsource = "udp://127.0.0.1:{radio_port}"\n'
    )
    is_moving = False

    def send(index):
        datagram = ruview_datagram(index, moving=is_moving)
        send_udp(radio_port, (datagram[:4] + bytes([id]) + datagram[5:] for id in range(sensors)))

    command = [Path(sys.executable).with_name("stillroom"), "serve", config]
    environment = os.environ | {"STILLROOM_TOKEN": TOKEN}
    with (
        transmitting(send, RATE_HZ),
        subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as service,
    ):
        try:
            time.sleep(HISTORY_S / 2)
            if sensors > 1:
                accept = {"source": "hall"}
                httpx.post(
                    f"http://127.0.0.1:{port}/api/senders/accept",
                    json=accept,
                    headers=HEADERS,
                    trust_env=False,
                ).raise_for_status()
            time.sleep(HISTORY_S)
            link = HTTPConnection("127.0.0.1", port)
            call(link, "POST", "/api/alarm", "arm_away")
            is_moving = True
            time.sleep(3)
            is_moving = False
            call(link, "POST", "/api/alarm", "disarm")
            link.close()
            time.sleep(12)  # The clips are written, and the motion dies away.
            return [time_route(link, *route) for route in ROUTES]
        finally:
            service.terminate()


def main():
    columns = []
    for sensors in (1, 256):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(sensors, Path(folder)))
    rows = zip(map(" ".join, ROUTES), *columns, strict=True)
    print_table(["Median / p95, ms", "1 sensor", "256 sensors"], rows)


if __name__ == "__main__":
    main()
