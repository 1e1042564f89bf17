"""Reading speed and memory, beside csiread: `python -m benchmarks.reading`.

Each reader runs in a process of its own, after a small file has loaded what it imports on demand.
Times are CPU time, the best of several runs. The captures are simulated.
"""

import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import stillroom
from stillroom.capture import Capture, Stream
from stillroom.formats import ByteDecoder, DatagramDecoder
from stillroom.formats.chunks import CHUNK_BYTES
from stillroom.formats.radios import intel5300, intel_ax, tones
from stillroom.formats.writing import Encoder, datagrams

FILE_BYTES = 50_000_000
RUNS = 5
# A second word names the device.
SHAPES = {
    "intel5300": (3, 2, intel5300.TONES[20]),
    "atheros": (3, 2, tones.HT20),
    "nexmon": (1, 1, tones.VHT80),
    "esp32_csi_tool": (1, 1, tones.LEGACY),
    "picoscenes AX200": (2, 1, tones.HT20[intel_ax.FRAME_KINDS[1].data_slots]),
    "picoscenes IWL5300": (3, 2, intel5300.TONES[20]),
    "picoscenes QCA9300": (3, 2, tones.HT20),
    "picoscenes USRP": (1, 1, tones.HT20),
}


def channel(format, packets, start_s=0.0, sender="02:00:00:00:00:01"):
    """A smooth channel with a random phase per packet and some noise, at 100 packets/s."""
    receivers, transmitters, used = SHAPES.get(format, SHAPES["esp32_csi_tool"])
    random = np.random.default_rng(0)
    shape = (packets, receivers * transmitters, len(used))
    paths = 1 + 0.4 * np.exp(0.1j * used + 6j * random.random((shape[1], 1)))
    noise = random.normal(size=shape) + 1j * random.normal(size=shape)
    return Capture(
        csi=(24 * paths * np.exp(7j * random.random((packets, 1, 1))) + noise).astype(np.complex64),
        time_s=start_s + np.arange(packets) / 100,
        subcarriers=used,
        stream=Stream(sender=sender, kind=format.partition(" ")[2], receive_antennas=receivers),
    )


def write(path, format, size_bytes, *, damaged=False):
    """With `damaged`, every second record is cut short."""
    encoder, random, start_s = Encoder(format.split()[0]), np.random.default_rng(1), 0.0
    with path.open("wb") as file:
        file.write(encoder.encode(channel(format, 1)))
        while file.tell() < size_bytes:
            records = encoder.records(channel(format, 500, start_s + 0.01))
            if damaged:
                records[::2] = [r[: random.integers(1, len(r) - 4)] for r in records[::2]]
            file.writelines(records)
            start_s += 5
    return path


def with_csiread(format, path):
    import csiread

    receivers, transmitters, used = SHAPES[format]
    if format.startswith("picoscenes"):
        # Room for the CSI alone. csiread fills in an AX card's pilots and centre tone.
        room = (57 if format.endswith("AX200") else len(used), receivers, transmitters)
        frames = csiread.Picoscenes(path, {"CSI": room}, if_report=False)
        frames.read()
        assert frames.raw["CSI"]["CSI"][-1].any()
        return frames.count
    reader = {
        "intel5300": lambda: csiread.Intel(path, nrxnum=3, ntxnum=2, if_report=False),
        "atheros": lambda: csiread.Atheros(path, nrxnum=3, ntxnum=2, if_report=False),
        "nexmon": lambda: csiread.Nexmon(path, chip="43455c0", bw=80, if_report=False),
        "esp32_csi_tool": lambda: csiread.ESP32(path, if_report=False, csi_only=True),
    }[format]()
    reader.read()
    return len(reader.csi)


def with_stillroom(format, path):
    return len(stillroom.read(path))


def bare(format, path):
    """What no reader can avoid: reading the file, and filling an array of the output's size."""
    receivers, transmitters, used = SHAPES[format]
    packets = PACKETS.get(path) or PACKETS.setdefault(path, with_stillroom(format, path))
    with Path(path).open("rb") as file:
        while file.read(CHUNK_BYTES):
            pass
    np.empty((packets, receivers * transmitters, len(used)), np.complex64).fill(1)
    return packets


PACKETS = {}
READERS = {"stillroom": with_stillroom, "csiread": with_csiread, "bare": bare}


def best_s(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(RUNS):
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def memory_mb(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure_here(reader, format, small, large):
    read = READERS[reader]
    read(format, small)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before_mb = memory_mb("VmRSS")
    packets = read(format, large)
    peak_mb = memory_mb("VmHWM") - before_mb
    print(json.dumps([packets / best_s(lambda: read(format, large)), peak_mb, packets]))


def measure(*arguments):
    command = [sys.executable, "-m", "benchmarks.reading", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def growth(folder, format, *, damaged):
    """How many times longer ten times the input takes."""
    small = write(folder / "small", format, FILE_BYTES, damaged=damaged)
    large = folder / "large"
    large.write_bytes(small.read_bytes() * 10)
    return best_s(lambda: stillroom.read(large)) / best_s(lambda: stillroom.read(small))


def print_files(folder):
    titles = "Format | Packets/s | csiread | Ratio | x bare time | Peak MB | csiread | 10 x input"
    print(f"| {titles} | Half damaged |\n" + "|---" * 9 + "|")
    for format in SHAPES:
        small, large = (
            write(folder / "small", format, 2_000_000),
            write(folder / "large", format, FILE_BYTES),
        )
        rounds = [[measure(reader, format, small, large) for reader in READERS] for _ in range(3)]
        (rate, peak_mb, packets), (peer_rate, peer_mb, peer_packets), (bare_rate, *_) = map(
            max, zip(*rounds, strict=True)
        )
        assert packets == peer_packets
        clean, damaged = (growth(folder, format, damaged=damaged) for damaged in (False, True))
        print(
            f"| {format} | {rate:,.0f} | {peer_rate:,.0f} | {rate / peer_rate:.1f} |"
            f" {bare_rate / rate:.2f} | {peak_mb:.0f} | {peer_mb:.0f} |"
            f" {clean:.1f} x | {damaged:.1f} x |",
            flush=True,
        )


def print_live():
    print("\n| Live input, 4 packets per sender and call | Microseconds per block |\n|---|---|")
    for format in ("ruview", "espectre", "nexmon", "esp_csi"):
        batch, decoder = datagrams(channel(format, 4), format), DatagramDecoder()
        cost_s = best_s(lambda d=decoder, b=batch: [d.feed(b, [0.0] * 4) for _ in range(1000)])
        print(f"| {format} datagrams, one sender | {cost_s * 1000:.0f} |")
    for format in ("ruview", "nexmon", "esp_csi"):
        senders = [channel(format, 4, sender=f"02:00:00:00:00:{node:02x}") for node in range(256)]
        sent = zip(*(datagrams(capture, format) for capture in senders), strict=True)
        batch, decoder = [datagram for turn in sent for datagram in turn], DatagramDecoder()
        cost_s = best_s(lambda d=decoder, b=batch: [d.feed(b, [0.0] * 1024) for _ in range(10)])
        print(f"| {format} datagrams, 256 senders | {cost_s * 1e5 / 256:.0f} |")
    for format in ("esp_csi", "intel5300"):
        data, stream = Encoder(format).encode(channel(format, 4)), ByteDecoder()
        cost_s = best_s(lambda s=stream, d=data: [s.feed(d, 0.0) for _ in range(1000)])
        print(f"| {format} bytes | {cost_s * 1000:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure_here(*sys.argv[1:])
    else:
        logging.disable()
        with tempfile.TemporaryDirectory() as scratch:
            print_files(Path(scratch))
        print_live()
