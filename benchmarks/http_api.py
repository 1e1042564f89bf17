"""The time that each HTTP route takes, on a running `stillroom serve` with few and many sensors.

python -m benchmarks.http_api [NUMBER OF SENSORS]...
"""

import json
import multiprocessing
import socket
import sys
import tempfile
import time
from http.client import HTTPConnection

import numpy as np

from benchmarks.service import entries, host, mac
from stillroom.cli.output import print_table
from tests.service.loopback import TOKEN, Server, wait_for
from tests.sources.radios import MAC, esp32_line

HEADERS = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
SENSORS = (1, 512)
REPEATS = 40
LONGEST_S = 3.0
"""Of repeats of one route."""
RATE_HZ = 25
HISTORY_S = 30
LIMIT_S = 600
ROUTES = [  # Each with the bodies that it is sent in turn.
    ("GET", "/healthz"),
    ("GET", "/api/state"),
    ("POST", "/api/alarm", {"action": "arm_away"}, {"action": "disarm"}),
    ("GET", "/api/trace?sensor=s0"),
    ("GET", "/api/timeline"),
    ("GET", "/api/incidents"),
    ("GET", "/api/incidents/1/replay?sensor=CLIPPED"),
    ("GET", "/api/incidents/1/clip?sensor=CLIPPED"),
    ("PUT", "/api/incidents/1/mark", {"mark": "real"}, {"mark": None}),
    ("GET", "/api/teaching?sensor=s0"),
    ("POST", "/api/teaching/take", {"sensor": "s0", "kind": "empty", "countdown_s": 300}),
    ("GET", "/api/coverage"),
    ("GET", "/api/setup"),
    ("GET", "/api/setup/checkup?sensor=s0"),
    ("PUT", "/api/sensitivity", *({"sensor": "s0", "sensitivity": value} for value in (4, 5))),
    ("PATCH", "/api/setup/alarm", {"trigger_s": 60}, {"trigger_s": 90}),
    ("POST", "/api/backup"),
    ("GET", "/metrics"),
]


def time_route(link, method, path, *bodies):
    times_ms = []
    while len(times_ms) < REPEATS and sum(times_ms) < 1000 * LONGEST_S:
        for body in bodies or [None]:
            time.sleep(0.007)  # Out of step with the service's tick, as real callers are.
            started_s = time.perf_counter()
            link.request(method, path, body and json.dumps(body), HEADERS)
            answer = link.getresponse()
            content = answer.read()
            times_ms.append(1000 * (time.perf_counter() - started_s))
            if answer.status >= 300:
                raise RuntimeError(f"{path}: {answer.status} {content!r}")
    return "{:.1f} / {:.1f}".format(*np.percentile(times_ms, [50, 95]))


def transmit(port, sensors, is_moving):
    links = [socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(sensors)]
    for node, link in enumerate(links):
        link.bind((host(node), 0))
    started_s = time.monotonic()
    for index in range(LIMIT_S * RATE_HZ):
        time.sleep(max(started_s + index / RATE_HZ - time.monotonic(), 0))
        halves = esp32_line(index, rate_hz=RATE_HZ, moving=is_moving.value).split(MAC.encode())
        for node, link in enumerate(links):
            link.sendto(mac(node).encode().join(halves), ("127.0.0.1", port))


def measure(sensors, folder):
    is_moving = multiprocessing.RawValue("b", 0)
    with Server(folder, sensors=entries(sensors)) as server:
        radios = multiprocessing.Process(
            target=transmit, args=(server.udp_port, sensors, is_moving), daemon=True
        )
        radios.start()
        try:
            time.sleep(HISTORY_S)
            server.command("arm_away")
            is_moving.value = 1
            [incident] = wait_for(lambda: server.incidents("intrusion"), every_s=1)
            is_moving.value = 0
            time.sleep(20)  # The clips are written, and the motion dies away.
            server.command("disarm")
            link = HTTPConnection("127.0.0.1", server.port)
            return [
                time_route(link, method, path.replace("CLIPPED", incident["sensors"][0]), *bodies)
                for method, path, *bodies in ROUTES
            ]
        finally:
            radios.terminate()


def main(counts):
    columns = []
    for sensors in counts:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(sensors, folder))
    names = (f"{method} {path.partition('?')[0]}" for method, path, *_ in ROUTES)
    headings = (f"{count} sensor{'s' * (count > 1)}" for count in counts)
    print_table(["Median / p95, ms", *headings], zip(names, *columns, strict=True))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or SENSORS)
