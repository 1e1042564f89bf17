"""`stillroom serve` under load, with one sensor, and over a day of packets. Linux, on loopback.

    python -m benchmarks.service [load] [day] [NUMBER OF SENSORS]...

The packets are simulated ESP32 lines, the costliest live format to decode.
"""

import multiprocessing
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from stillroom.capture import concatenate
from stillroom.cli.output import print_table
from stillroom.detect.methods import new_detector
from stillroom.detect.watch import watch
from stillroom.formats import DatagramDecoder
from stillroom.formats.writing import datagrams
from stillroom.simulate import simulate
from tests.service.loopback import Listener, Mosquitto, Server, wait_for

RATE_HZ = 100
SENSORS = (1, 256, 512, 1024)
LOAD_S = 45
CYCLE_S, WALK_S = 10, 3
STAGGER_S = 5
"""Nodes start this far apart, so that their motion does not all fall in the same ticks."""
CLOCK_FIELD = 18
SAME_WALK_S = (CYCLE_S - WALK_S) / 2
MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"


def room(seconds, cycle_s=CYCLE_S):
    """One line per packet of a room in which someone walks at the end of each cycle."""
    options = {"radio": "esp32", "rate_hz": RATE_HZ, "seconds": seconds + 1}
    quiet, walk = (
        simulate(scene, faults="noise,quantisation,gain,phase", **options).capture
        for scene in ("empty", "walk")
    )
    parts = [
        part
        for start_s in range(0, seconds, cycle_s)
        for turn_s in [start_s + cycle_s - WALK_S]
        for part in (quiet.between(start_s, turn_s), walk.between(turn_s, start_s + cycle_s))
    ]
    capture = concatenate(parts).between(0, seconds)
    return datagrams(replace(capture, stream=quiet.stream), "esp_csi")


def deciding_packets(lines):
    """Lines carry their own clock, so the service decides at the same packets as this does."""
    blocks = DatagramDecoder().feed(lines, np.arange(len(lines)) / RATE_HZ)
    time_s = concatenate(blocks).time_s
    return [
        int(time_s.searchsorted(event.start_s)) for event in watch(blocks, new_detector).events()
    ]


def mac(node):
    return f"1a:00:00:00:{node >> 8:02x}:{node & 255:02x}"


def host(node):
    return f"127.0.{1 + node // 250}.{1 + node % 250}"


def entries(nodes):
    return "".join(
        f"[[sensor]]\nname = 's{node}'\nsource = 'UDP'\nsender = '{mac(node)}'\n"
        for node in range(nodes)
    )


def transmit(lines, port, nodes, deciders, sent_at, cores):
    """Send each node's lines on time, and note when each deciding one left."""
    os.sched_setaffinity(0, cores)
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    links = [socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(nodes)]
    for node, link in enumerate(links):
        link.bind((host(node), 0))
        link.connect(("127.0.0.1", port))
    halves = [line.split(line.split(b",")[2]) for line in lines]
    macs = [mac(node).encode() for node in range(nodes)]
    lags = [node * STAGGER_S * RATE_HZ // nodes for node in range(nodes)]
    slots = {packet: slot for slot, packet in enumerate(deciders)}
    started_s = time.monotonic()
    for step in range(len(lines) + lags[-1]):
        time.sleep(max(started_s + step / RATE_HZ - time.monotonic(), 0))
        for node, link in enumerate(links):
            if 0 <= (packet := step - lags[node]) < len(lines):
                if packet in slots:
                    sent_at[node * len(deciders) + slots[packet]] = time.monotonic()
                link.send(macs[node].join(halves[packet]))


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process, key="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{key}:")[2].split()[0]) * 1024 / 1e6


def run_nodes(nodes, seconds):
    """The service, armed and with MQTT, has one core; the nodes and the broker have the rest."""
    lines = room(seconds)
    deciders = deciding_packets(lines)
    all_cores = os.sched_getaffinity(0)
    core = max(all_cores)
    others = all_cores - {core} or all_cores
    sent_at = multiprocessing.RawArray("d", nodes * len(deciders))
    os.sched_setaffinity(0, others)
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(MOSQUITTO, folder) as broker,
        Server(
            folder,
            sensors=entries(nodes),
            more=broker.section,
            launcher=["taskset", "-c", str(core)],
        ) as server,
        Listener(broker.port) as mqtt,
    ):
        mqtt.wait_for("stillroom/status", "online")
        server.command("arm_away")
        arguments = lines, server.udp_port, nodes, deciders, sent_at, others
        sender = multiprocessing.get_context("spawn").Process(target=transmit, args=arguments)
        sender.start()
        time.sleep(STAGGER_S + 2)
        before = cpu_s(server.process), time.monotonic()
        time.sleep(seconds - STAGGER_S - 3)
        load = (cpu_s(server.process) - before[0]) / (time.monotonic() - before[1])
        sender.join()
        time.sleep(0.5)
        state, peak_mb = server.state(), memory_mb(server.process, "VmHWM")
    os.sched_setaffinity(0, all_cores)

    heard_at = {f"stillroom/zone/s{node}/motion": [] for node in range(nodes)}
    for time_s, topic, text in mqtt.messages:
        if text == "ON" and topic in heard_at:
            heard_at[topic].append(time_s)
    delays_ms = [
        1000 * delay_s(sent_s, heard)
        for heard, sent in zip(heard_at.values(), np.reshape(sent_at, (nodes, -1)), strict=True)
        for sent_s in sent
    ]
    assert state["alarm"] == "triggered"
    assert state["sources"]["s0"]["thinned"] or min(delays_ms) > 0
    sent, thinned = nodes * len(lines), state["sources"]["s0"]["thinned"]
    taken = sum(sensor["link"]["packets"] for sensor in state["sensors"].values())
    return [
        str(nodes),
        f"{sent - taken - thinned:,} of {sent:,}",
        f"{thinned:,}",
        f"{np.isfinite(delays_ms).sum()} of {len(delays_ms)}",
        str(sum(map(len, heard_at.values())) - np.isfinite(delays_ms).sum()),
        *(f"{np.percentile(delays_ms, share, method='higher'):.0f}" for share in (50, 99, 100)),
        f"{100 * load:.1f}",
        f"{peak_mb:.0f}",
    ]


def delay_s(sent_s, heard_at):
    """On thinned packets the detector may decide a little before the deciding one, or after."""
    near = (heard_s - sent_s for heard_s in heard_at if abs(heard_s - sent_s) < SAME_WALK_S)
    return next(near, np.inf)


def run_day():
    """A day of packets through a pipe at full speed, with an incident every ten minutes."""
    minutes = 10
    halves = [
        (b",".join(fields[:CLOCK_FIELD]), b",".join(fields[CLOCK_FIELD + 1 :]))
        for fields in (line.split(b",") for line in room(60 * minutes, cycle_s=60 * minutes))
    ]
    sensors, rows, packet = "[[sensor]]\nname = 'hall'\nsource = 'stdin:'", [], 0
    with tempfile.TemporaryDirectory() as folder, Mosquitto(MOSQUITTO, folder) as broker:
        server = Server(folder, sensors=sensors, more=broker.section + "[limits]\nclips_mb = 50")
        server.start(stdin=subprocess.PIPE)
        try:
            for minute in range(minutes, 24 * 60 + 1, minutes):
                server.command("disarm")
                server.command("arm_away")
                server.process.stdin.write(
                    b"".join(
                        b"%b,%d,%b" % (head, number * 1_000_000 // RATE_HZ % 2**32, tail)
                        for number, (head, tail) in enumerate(halves, packet)
                    )
                )
                server.process.stdin.flush()
                packet += len(halves)
                wait_for(lambda sent=packet: judged(server) >= sent - 1)
                if minute in (60, 360, 720, 1080, 1440):
                    incidents = server.get("/api/incidents", limit=1)[0]["id"]
                    row = minute // 60, f"{packet:,}", incidents, f"{memory_mb(server.process):.1f}"
                    rows.append(list(map(str, row)))
        finally:
            server.kill()
    print_table(["Hours of packets", "Packets", "Incidents", "Memory, MB"], rows)


def judged(server):
    return server.state()["sensors"]["hall"]["link"]["packets"]


def main(parts):
    counts = SENSORS if "load" in parts else [int(part) for part in parts if part.isdecimal()]
    if rows := [run_nodes(count, LOAD_S) for count in counts]:
        counted = ["Sensors", "Lost packets", "Thinned", "Onsets", "Extra"]
        print_table(
            [*counted, "Median, ms", "p99, ms", "Worst, ms", "% of a core", "Peak MB"], rows
        )
    if "day" in parts:
        run_day()


if __name__ == "__main__":
    main(sys.argv[1:] or ["load", "day"])
