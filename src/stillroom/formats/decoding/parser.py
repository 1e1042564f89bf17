"""What every format's module provides, and the record table that it fills."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Stream
from stillroom.formats.options import ReadOptions

Bytes = NDArray[np.uint8]
Int64s = NDArray[np.int64]
Csi = NDArray[np.complex64]

# Columns of the record table. SENDER and SHAPE together decide a record's `RecordLayout`; SHAPE and
# DETAIL mean what the format wants. OFFSET is where the CSI starts, and POSITION the record.
SENDER, SHAPE, CLOCK_NS, ARRIVAL_NS, RSSI_MILLI_DBM, COUNTER, OFFSET, POSITION, DETAIL = range(9)
# The rest are filled in only by formats whose layouts name them in `reported`. A level or a time
# that a record lacks is 0, and a gain NO_GAIN. Each receive antenna has a column of its own.
NOISE_MILLI_DBM, AGC_GAIN, FFT_GAIN, WALL_CLOCK_NS, ANTENNA_MILLI_DBM = range(9, 14)
MOST_ANTENNA_LEVELS = 3
RECORD_COLUMNS = ANTENNA_MILLI_DBM + MOST_ANTENNA_LEVELS
NO_GAIN = -(1 << 62)

ABSENT = -1
"""In the SENDER, ARRIVAL_NS and COUNTER columns."""
SIMULATOR = -2
"""The SENDER of simulated records in formats that name no sender."""
SIMULATED_MAC_PREFIX = "02:53:49:4d"
"""Locally administered; spells SIM."""
U32_MICROSECONDS_NS = 1000 << 32


class Records(NamedTuple):
    """Records that were found but not yet unpacked; `table` is `(record, RECORD_COLUMNS)`."""

    values: Any
    """Whatever the format's `unpack` needs; the OFFSET column points into it."""
    table: Int64s


NO_RECORDS = Records(None, np.empty((0, RECORD_COLUMNS), np.int64))


@dataclass(frozen=True, kw_only=True)
class RecordLayout:
    """Which stream a kind of record belongs to, and where its tones are stored."""

    stream: Stream
    subcarriers: Int64s
    slots: Int64s
    """The place in the record of each of `subcarriers`."""
    links: int = 1
    has_rssi: bool = True
    reported: tuple[str, ...] = ()
    """The keys of `Capture.reported` that the record table has for it."""


@dataclass
class Tally:
    """The running counts of one file or decoder."""

    records: int = 0
    """CSI records decoded, over all streams."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Damaged records, or stretches of bytes, by cause."""
    record_bytes: int = 0
    """For text from a serial port."""
    lost: int | None = None
    """Records that the radio numbered but that are not there; None where it numbers none."""

    def skip(self, causes: Sequence[str], counts: Int64s) -> None:
        """Add a kernel's count for each of the causes."""
        for cause, count in zip(causes, counts.tolist(), strict=True):
            if count:
                self.skipped[cause] += count


class Parser(ABC):
    """Finds one format's records in bytes, and unpacks them."""

    clock_period_ns = 0
    """When the format's clock wraps; 0 if it never does."""

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        self.options = options
        self.tally = tally

    def recognises(self, head: bytes, *, is_whole: bool) -> bool:
        """Whether bytes in which the registry's hint was found really are of this format.

        `is_whole` if no more will follow them.
        """
        return True

    def resembles(self, head: bytes) -> bool:
        """Whether bytes that are not recognised hold headers of this format all the same."""
        return False

    @abstractmethod
    def parse(self, data: bytes, *, final: bool) -> Records:
        """The records that `data` completes. With `final`, nothing is held back."""

    @abstractmethod
    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        """The records in a batch of datagrams. None reaches from one datagram into the next."""

    @abstractmethod
    def layout(self, sender: int, shape: int) -> RecordLayout:
        """Called once for each new pair, in the order in which they first appear."""

    @abstractmethod
    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        """Fill `(record, link, subcarrier)` for records that all have this layout."""


def stamp_arrivals(table: Int64s, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Int64s:
    """For records found in the joined datagrams. Returns where each one's datagram ends."""
    ends = np.array([*accumulate(map(len, datagrams))])
    carriers = ends.searchsorted(table[:, POSITION], "right")
    table[:, ARRIVAL_NS] = np.array(arrival_ns)[carriers]
    return ends.take(carriers)


def mac_text(sender: int) -> str:
    """A SENDER as a MAC address, such as `02:00:00:00:00:01`."""
    return sender.to_bytes(6).hex(":")


def is_simulated(sender: int) -> bool:
    """Whether a SENDER is the simulator."""
    return sender == SIMULATOR or (sender > 0 and mac_text(sender).startswith(SIMULATED_MAC_PREFIX))
