"""Live sources under load on loopback: receiving and decoding, without detection.

python -m benchmarks.sources
"""

import multiprocessing
import socket
import struct
import time

import numpy as np

from stillroom.cli.output import print_table
from stillroom.sources import Hub, open_source
from tests.sources.radios import esp32_line, free_port, ruview_datagram

SECONDS = 8
RATE_HZ = 100
SENSORS = 256
GARBAGE_PER_S = 100_000


def transmit(nodes, flood_port, sent_at):
    """Each node is a port and its datagrams. `sent_at` gets the time of each round."""
    garbage = np.random.default_rng(0).bytes(1000)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        started_s = time.monotonic()
        for index in range(SECONDS * RATE_HZ):
            time.sleep(max(started_s + index / RATE_HZ - time.monotonic(), 0))
            sent_at[index] = time.monotonic()
            for port, datagrams in nodes:
                link.sendto(datagrams[index], ("127.0.0.1", port))
            for _ in range(GARBAGE_PER_S // RATE_HZ if flood_port else 0):
                link.sendto(garbage, ("127.0.0.1", flood_port))


def measure(sensors, ports, build, *, flood=False):
    numbers = set()
    while len(numbers) < ports + 1:
        numbers.add(free_port())
    flood_port, *numbers = numbers
    datagrams = [build(index) for index in range(SECONDS * RATE_HZ)]
    nodes = [(port, datagrams) for port in numbers]
    if ports < sensors:
        ids = (struct.pack("B", node) for node in range(sensors))
        nodes = [(numbers[0], [each[:4] + id + each[5:] for each in datagrams]) for id in ids]
    sources = {str(port): open_source(f"udp://127.0.0.1:{port}") for port in numbers}
    noise = {"noise": open_source(f"udp://127.0.0.1:{flood_port}")} if flood else {}

    sent_at = multiprocessing.RawArray("d", len(datagrams))
    sender = multiprocessing.Process(target=transmit, args=(nodes, flood and flood_port, sent_at))
    counts, waits_s = {}, []
    with Hub(noise | sources) as hub:
        sender.start()
        started_s, started_cpu_s = time.monotonic(), time.process_time()
        while (batches := hub.poll()) or sender.is_alive():
            now_s = time.monotonic()
            for batch in batches:
                for block in batch.blocks:
                    key = batch.name, block.stream.sender
                    waits_s.append(now_s - sent_at[counts.get(key, 0)])
                    counts[key] = counts.get(key, 0) + len(block)
        share = (time.process_time() - started_cpu_s) / (time.monotonic() - started_s)
    lost = sensors * len(datagrams) - sum(counts.values())
    return [f"{share:.1%}", str(lost), f"{1000 * np.percentile(waits_s, 99):.0f} ms"]


def compile_decoders():
    from stillroom.formats import DatagramDecoder

    for build in (ruview_datagram, esp32_line):
        DatagramDecoder().feed([build(0), build(1)], [0.0, 0.01])


def main():
    compile_decoders()
    cases = {
        "1 sensor, ESP32 lines": (1, 1, esp32_line, False),
        "256 RuView nodes on one port": (SENSORS, 1, ruview_datagram, False),
        "256 ports, RuView": (SENSORS, SENSORS, ruview_datagram, False),
        "256 ports, ESP32 lines": (SENSORS, SENSORS, esp32_line, False),
        "16 ports, and 100 MB/s of garbage on another": (16, 16, ruview_datagram, True),
    }
    rows = [[name, *measure(*case, flood=flood)] for name, (*case, flood) in cases.items()]
    print_table([f"At {RATE_HZ} packets/s each", "One core", "Lost", "Oldest packet, p99"], rows)


if __name__ == "__main__":
    main()
