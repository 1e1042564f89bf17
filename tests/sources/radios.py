"""Stand-ins for radios: packets built by hand, and real ptys and sockets on loopback."""

import os
import pty
import socket
import struct
import threading
import time
import tty
from contextlib import contextmanager, suppress

import numpy as np

MAC = "1a:00:00:00:00:01"
TONES = np.r_[1:27, 38:64]


def walker(index, tones):
    """The echoes of three parts of a body, whose paths grow and shrink and never repeat."""
    phases = (
        0.11 * index + 3 * np.sin(index / 37),
        -0.07 * index + 4 * np.sin(index / 23),
        0.03 * index + 5 * np.sin(index / 59),
    )
    slopes = (0.13, -0.06, 0.29)
    return sum(np.exp(1j * (s * tones + p)) for s, p in zip(slopes, phases, strict=True)) / 2


def channel(index, *, moving=False, breathing=False):
    """64 (imaginary, real) pairs: a fixed channel and noise, a walker, and 15 breaths a minute."""
    k = np.fft.fftfreq(64, 1 / 64)[TONES]
    csi = 30 + 8 * np.exp(0.2j * k) + moving * 12 * walker(index, k)
    csi += breathing * 2 * np.exp(1j * (0.13 * k + 0.6 * np.sin(2 * np.pi * index / 400)))
    pairs = np.zeros((64, 2))
    pairs[TONES] = np.c_[csi.imag, csi.real] + np.random.default_rng(index).normal(0, 0.7, (52, 2))
    return pairs.round().astype(np.int8).ravel()


def esp32_line(index, *, mac=MAC, rssi=-50, rate_hz=100, moving=False, frozen=False):
    values = ",".join(map(str, channel(0 if frozen else index, moving=moving).tolist()))
    clock = round(1e6 * (1 + index / rate_hz))
    fields = f"{index},{mac},{rssi},11,0,0,0,0,0,0,0,0,0,-95,0,6,0,{clock},0,47,0,128,0"
    return f'CSI_DATA,{fields},"[{values}]"\r\n'.encode()


def esp32_lines(count, first=0, **options):
    return b"".join(esp32_line(index, **options) for index in range(first, first + count))


def ruview_datagram(index, *, node=1, **doing):
    header = struct.pack("<IBBHIIbbBB", 0xC5110001, node, 1, 64, 2437, index, -50, -95, 0, 0)
    return header + channel(index, **doing).tobytes()


def espectre_datagram(index):
    return struct.pack("<HBBBH", 0x4353, 3, 1, index % 256, 64) + channel(index).tobytes()


def nexmon_datagram(index):
    mac = bytes.fromhex(MAC.replace(":", ""))
    header = struct.pack("<2sbB6sHHHH", b"\x11\x11", -50, 0x88, mac, index << 4, 0, 0x1006, 0x65)
    return header + (20 * channel(index).astype("<i2")).tobytes()


def feitcsi_datagram(index):
    header = bytearray(272)
    struct.pack_into("<I", header, 0, 4 * 56)
    struct.pack_into("<BB4xI", header, 46, 1, 1, 56)
    struct.pack_into("<II", header, 88, 10_000 * index, 2 << 8)
    return bytes(header) + np.random.default_rng(index).integers(50, 99, 112, "<i2").tobytes()


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def send_udp(port, datagrams, host="127.0.0.1"):
    """`host` is the loopback address that they come from."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind((host, 0))
        for datagram in datagrams:
            link.sendto(datagram, ("127.0.0.1", port))


class Board:
    """A pty behind a link, as udev gives a USB board a lasting name."""

    def __init__(self, folder):
        self.path = folder / "ttyESP"
        self.url = f"serial://{self.path}"
        self.plug_in()

    def plug_in(self):
        self.master, self.slave = pty.openpty()
        tty.setraw(self.slave)
        self.path.symlink_to(os.ttyname(self.slave))

    def write(self, data):
        while data:
            data = data[os.write(self.master, data) :]

    def offer(self, data):
        """Like a real board, lose what nobody reads."""
        os.set_blocking(self.master, False)
        with suppress(BlockingIOError):
            os.write(self.master, data)

    def unplug(self):
        self.path.unlink()
        os.close(self.master)
        os.close(self.slave)


@contextmanager
def transmitting(send, rate_hz=100, limit_s=240):
    """Call `send(index)` at a steady rate in the background."""
    stop = threading.Event()

    def run():
        started_s = time.monotonic()
        for index in range(int(limit_s * rate_hz)):
            if stop.wait(started_s + index / rate_hz - time.monotonic()):
                return
            send(index)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def listen_until(hub, is_done, limit_s=90):
    """The blocks that come until `is_done()`. The limit allows for a first compilation."""
    blocks, deadline_s = [], time.monotonic() + limit_s
    while not is_done():
        assert time.monotonic() < deadline_s, [source.health for source in hub.sources.values()]
        blocks += [block for batch in hub.poll() for block in batch.blocks]
    return blocks


def times(blocks):
    return np.concatenate([block.time_s for block in blocks])
