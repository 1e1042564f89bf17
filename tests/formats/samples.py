"""Small captures in every format, and ways to decode and compare them."""

import struct
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stillroom.capture import Capture, Stream, concatenate
from stillroom.formats import ByteDecoder
from stillroom.formats.radios import intel5300, intel_ax, tones
from stillroom.formats.writing import Encoder

MAC = "02:00:00:00:00:01"
AX_HT20 = tones.HT20[intel_ax.FRAME_KINDS[1].data_slots]
PICOSCENES_DEVICES = ("picoscenes IWL5300", "picoscenes QCA9300", "picoscenes USRP")
SHAPES = {
    "intel5300": (3, 2, intel5300.TONES[20]),
    "atheros": (3, 2, tones.HT20),
    "nexmon": (1, 1, tones.HT20[:-1]),
    "esp_csi": (1, 1, tones.LEGACY),
    "esp32_csi_tool": (1, 1, tones.LEGACY),
    "ruview": (1, 1, tones.LEGACY),
    "feitcsi": (2, 1, AX_HT20),
    "iax": (2, 1, AX_HT20),
    "picoscenes": (2, 1, AX_HT20),
    "picoscenes IWL5300": (3, 2, intel5300.TONES[20]),
    "picoscenes QCA9300": (3, 2, tones.HT20),
    "picoscenes USRP": (1, 2, tones.HT20),
    "espectre": (1, 1, tones.HT20),
    "espectre3": (1, 1, tones.HT20),
}
BINARY = ("intel5300", "atheros", "nexmon", "feitcsi", "iax", "picoscenes", "espectre3")
TEXT = ("esp_csi", "esp32_csi_tool", "ruview")


def sample(format="esp_csi", packets=20, *, seed=0, shape=None, time_s=None, **stream):
    """Whole, non-zero values that differ from packet to packet, at 100 packets/s."""
    receivers, transmitters, used = shape or SHAPES[format]
    stream.setdefault("kind", format.partition(" ")[2])
    time_s = np.arange(packets) / 100 if time_s is None else np.asarray(time_s, float)
    random, size = (
        np.random.default_rng(seed),
        (len(time_s), receivers * transmitters, len(used), 2),
    )
    parts = random.integers(12, 30, size) * random.choice([-1, 1], size)
    return Capture._unchecked(  # so that a test can give a radio a clock that stumbles
        csi=parts.astype(np.float32).view(np.complex64)[..., 0],
        time_s=time_s,
        subcarriers=used,
        rssi_dbm=random.integers(-80, -40, len(time_s)).astype(np.float32),
        stream=Stream(**{"sender": MAC, "receive_antennas": receivers, **stream}),
    )


def pieces(capture, format):
    """The file's header, and its records."""
    encoder = Encoder(format.split()[0])
    return encoder.encode(capture[:0]), encoder.records(capture)


def file_of(capture, format):
    header, records = pieces(capture, format)
    return header + b"".join(records)


def by_stream(blocks):
    streams = {}
    for block in blocks:
        streams.setdefault(block.stream, []).append(replace(block))  # which checks it
    return sorted(map(concatenate, streams.values()), key=len, reverse=True)


def decode(data, cuts=(), **options):
    """The streams, busiest first, and the decoder."""
    decoder, blocks = ByteDecoder(**options), []
    for first, last in pairwise([0, *sorted(cuts), len(data)]):
        blocks += decoder.feed(data[first:last])
    return by_stream(blocks + decoder.finish()), decoder


def only_stream(data, cuts=(), **options):
    (capture,), _ = decode(data, cuts, **options)
    return capture


def assert_same(found, expected):
    np.testing.assert_array_equal(found.csi, expected.csi)
    np.testing.assert_array_equal(found.subcarriers, expected.subcarriers)
    np.testing.assert_allclose(found.time_s, expected.time_s - expected.time_s[0], atol=2e-6)


def esp32_line(values, *, layout=25, clock_us=0, secondary=0, first_word=0, length=None, text=None):
    """One line, written out field by field and so independent of the encoders."""
    length = length or len(values)
    phy = f"-57,11,1,0,0,1,1,0,0,0,1,-96,0,11,{secondary},{clock_us},0,44,0"
    text = text or '"[' + ",".join(map(str, values)) + ']"'
    fields = {
        15: f"7,{MAC},-57,11,159,32,4,11,{clock_us},47,0,{length},{first_word},{text}",
        25: f"7,{MAC},{phy},{length},{first_word},{text}",
        26: f"AP,{MAC},{phy},0,80.36,{length},[{' '.join(map(str, values))} ]",
        27: f"7,0,sit down,{MAC},{phy},{length},{first_word},{text}",
        28: f"7,1234,0,unknown,{MAC},{phy},{length},{first_word},{text}",
        30: f"7,2025-07-10 15:34:26.714,0,unknown,{MAC},{phy},30,-4,{length},{first_word},{text}",
    }
    return f"CSI_DATA,{fields[layout]}\n".encode()


def pcap_of(payloads, *, order="<", nanoseconds=False, link=1, vlan=False, pcapng=False):
    """The header and the records of a packet capture of UDP payloads, 10 ms apart."""
    link_header = {1: bytes(18 if vlan else 14), 113: bytes(16), 276: bytes(20), 101: b""}[link]
    unit = 10**9 if nanoseconds else 10**6

    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + size + body + size

    magic = 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    header = struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link)
    if pcapng:
        option = struct.pack(order + "HHB3xI", 9, 1, 9, 0) * nanoseconds
        header = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
        header += block(1, struct.pack(order + "HHI", link, 0, 65535) + option)
    records = []
    for number, payload in enumerate(payloads):
        ip = struct.pack(">BBHIBBH8x", 0x45, 0, len(payload) + 28, 0, 1, 17, 0)
        frame = link_header + ip + struct.pack(">4H", 5500, 5500, len(payload) + 8, 0) + payload
        ticks, sizes = (170_000_000_050 + number) * unit // 100, (len(frame), len(frame))
        if pcapng:
            records.append(
                block(6, struct.pack(order + "5I", 0, *divmod(ticks, 2**32), *sizes) + frame)
            )
        else:
            records.append(struct.pack(order + "4I", *divmod(ticks, unit), *sizes) + frame)
    return header, records
