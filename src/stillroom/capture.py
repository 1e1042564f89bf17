"""`Capture`: packets of one stream, be they a whole file or a live block."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Stream:
    """The packets of one sender whose CSI is comparable. Equal streams have equal shapes."""

    format: str = "array"
    sender: str = ""
    """A MAC address or a node id; empty where the format names none."""
    kind: str = ""
    """What keeps it apart from the sender's other streams, such as `3x2 20MHz` or `LLTF`."""
    channel: int | None = field(default=None, compare=False)
    bandwidth_mhz: int | None = field(default=None, compare=False)
    receive_antennas: int = field(default=1, compare=False)
    """Link `r * (links // receive_antennas) + x` joins receive antenna r and transmit stream x."""
    simulated: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        return " ".join(part for part in (self.sender, self.kind) if part) or self.format


@dataclass(frozen=True, kw_only=True, eq=False, slots=True)
class Capture:
    """Channel state information over time.

    >>> capture = Capture(
    ...     csi=np.ones((100, 1, 52), np.float32),
    ...     time_s=np.arange(100) / 50,
    ...     subcarriers=np.arange(52),
    ... )
    >>> len(capture.between(1.0, 1.5)), capture.duration_s
    (25, 1.98)
    """

    csi: NDArray[Any]
    """`(time, link, subcarrier)`: complex64, or float32 for amplitude-only data."""
    time_s: NDArray[np.float64]
    """Seconds from the first record of the file or source; never decreases."""
    subcarriers: NDArray[np.integer[Any]]
    """Tone numbers, ascending, without null and junk tones."""
    rssi_dbm: NDArray[np.float32] | None = None
    """Signal strength per packet, where the format has it."""
    stream: Stream = Stream()

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, packets: slice | NDArray[Any]) -> Self:
        """The chosen packets, on the same clock."""
        rssi_dbm = None if self.rssi_dbm is None else self.rssi_dbm[packets]
        return replace(self, csi=self.csi[packets], time_s=self.time_s[packets], rssi_dbm=rssi_dbm)

    def between(self, start_s: float, end_s: float) -> Self:
        """The packets from `start_s` up to, but not including, `end_s`."""
        first, last = np.searchsorted(self.time_s, [start_s, end_s])
        return self[first:last]

    @property
    def amplitude(self) -> NDArray[np.float32]:
        amplitude: NDArray[np.float32] = np.abs(self.csi)
        return amplitude

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1] - self.time_s[0]) if len(self) else 0.0

    @property
    def rate_hz(self) -> float | None:
        """Mean packets per second; None for a single packet or a stuck clock."""
        return (len(self) - 1) / self.duration_s if self.duration_s else None


def concatenate(blocks: Sequence[Capture]) -> Capture:
    """Join consecutive blocks of one stream."""
    if len(blocks) == 1:
        return blocks[0]
    rssi_dbm = [block.rssi_dbm for block in blocks if block.rssi_dbm is not None]
    return replace(
        blocks[0],
        csi=np.concatenate([block.csi for block in blocks]),
        time_s=np.concatenate([block.time_s for block in blocks]),
        rssi_dbm=np.concatenate(rssi_dbm) if len(rssi_dbm) == len(blocks) else None,
    )
