"""What the radios' encoders share, in turning a capture back into records.

Values are rounded to the format's integers, and scaled down only if they would not fit.
"""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import SIMULATED_MAC_PREFIX, Int64s

EPOCH_S = 1_700_000_000
"""Where the clock of formats with Unix time starts."""
_DEFAULT_RSSI_DBM = -50
_DEFAULT_CHANNEL = 6


def channel_of(capture: Capture) -> int:
    """Its Wi-Fi channel, or a usual one for a format that must name one."""
    return capture.stream.channel or _DEFAULT_CHANNEL


def antenna_counts(capture: Capture, most: int) -> tuple[int, int]:
    """Receive antennas and transmit streams; an error if either is past `most`."""
    receivers = capture.stream.receive_antennas
    transmitters, left_over = divmod(capture.csi.shape[1], receivers)
    if left_over or max(receivers, transmitters) > most:
        links = f"{capture.csi.shape[1]} links on {receivers} receive antennas"
        raise CaptureError(f"this format holds at most {most} x {most} links, not {links}")
    return receivers, transmitters


def _places(capture: Capture, used: Int64s) -> Int64s | None:
    """Where the capture's tones lie among `used`; unnamed ones fit a set of the same size."""
    named = capture.subcarriers
    if len(named) == len(used) and (named == np.arange(len(used))).all():
        return np.arange(len(used))
    places = np.minimum(used.searchsorted(named), len(used) - 1)
    return places if (used[places] == named).all() else None


def choose_tones(capture: Capture, choices: Iterable[Int64s]) -> int:
    """The index of the smallest set that holds the capture's tones."""
    sizes = {i: len(used) for i, used in enumerate(choices) if _places(capture, used) is not None}
    if not sizes:
        raise CaptureError(f"this format has no room for these {len(capture.subcarriers)} tones")
    return min(sizes, key=sizes.__getitem__)


def integer_pairs(capture: Capture, used: Int64s, largest: int) -> NDArray[np.int16]:
    """`(time, link, tone, real and imaginary)`, with zeros for tones that the capture lacks."""
    parts = np.stack([capture.csi.real, capture.csi.imag], axis=-1)
    excess = max(float(parts.max()) / largest, -float(parts.min()) / (largest + 1), 1)
    pairs = np.zeros((*parts.shape[:2], len(used), 2), np.int16)
    pairs[:, :, _places(capture, used)] = np.rint(parts / excess)
    return pairs


def clocks_us_of(capture: Capture) -> Int64s:
    """`(time,)`: whole microseconds."""
    return np.rint(capture.time_s * 1e6).astype(np.int64)


def stamped_packets(capture: Capture, values: Iterable[Any]) -> Iterable[tuple[int, int, Any]]:
    """Each packet's microseconds, whole dBm, and item of `values`."""
    rssi_dbm = np.full(len(capture), np.nan) if capture.rssi_dbm is None else capture.rssi_dbm
    whole_dbm = np.rint(np.nan_to_num(rssi_dbm, nan=_DEFAULT_RSSI_DBM)).clip(-127, -1).astype(int)
    return zip(clocks_us_of(capture).tolist(), whole_dbm.tolist(), values, strict=True)


def mac_bytes(stream: Stream) -> bytes:
    """The sender's address, or a local one made from its name; the prefix marks simulated ones."""
    try:
        mac = bytes.fromhex(stream.sender.replace(":", ""))
    except ValueError:
        mac = b""
    if len(mac) != 6:
        mac = b"\x02\x00" + zlib.crc32(stream.sender.encode()).to_bytes(4)
    return (
        bytes.fromhex(SIMULATED_MAC_PREFIX.replace(":", "")) + mac[4:] if stream.simulated else mac
    )
