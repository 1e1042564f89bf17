"""What a capture holds and how steadily it was recorded, measured in flat memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.reader import CaptureFile

SHORTEST_GAP_S = 3.0
GAP_INTERVALS = 10
"""A gap is a pause longer than both `SHORTEST_GAP_S` and this many median intervals."""
LOWEST_USEFUL_RATE_HZ = 2.0
BAUD_RATES = (115_200, 230_400, 460_800, 921_600, 2_000_000)

_BINS_PER_E_FOLD = 1000
_BITS_PER_SERIAL_BYTE = 10


@dataclass(frozen=True, kw_only=True)
class StreamSummary:
    name: str
    sender: str
    packets: int
    links: int
    subcarriers: int
    channel: int | None
    bandwidth_mhz: int | None
    simulated: bool
    rssi_dbm: float | None
    """The mean."""
    rate_hz: float | None = None
    """The mean outside gaps."""
    jitter_s: float | None = None
    """Half of the intervals are this close to the median one."""
    loss: float | None = None
    """The share of packets missing from a steady beat, outside gaps; None if there is no beat."""
    gaps: int = 0
    gaps_s: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Summary:
    format: str | None
    records: int
    skipped: int
    skipped_causes: dict[str, int]
    lost: int | None
    duration_s: float | None
    streams: list[StreamSummary]
    advice: list[str]


class _Meter:
    """Keeps a stream's intervals as a histogram with bins 0.1% wide."""

    def __init__(self, first: Capture) -> None:
        self.stream = first.stream
        self.shape = first.csi.shape[1:]
        self.packets = 0
        self.last_s = float(first.time_s[0])
        self._counts: Counter[int] = Counter()
        self._rssi_sum_dbm = 0.0
        self._rssi_count = 0

    def add(self, block: Capture) -> None:
        intervals_s = np.diff(block.time_s, prepend=self.last_s)[0 if self.packets else 1 :]
        bins = np.rint(np.log(intervals_s.clip(min=1e-9)) * _BINS_PER_E_FOLD).astype(int)
        self._counts.update(bins.tolist())
        self.packets += len(block)
        self.last_s = float(block.time_s[-1])
        if block.rssi_dbm is not None:
            self._rssi_sum_dbm += float(np.nansum(block.rssi_dbm))
            self._rssi_count += int(np.isfinite(block.rssi_dbm).sum())

    def summary(self) -> StreamSummary:
        rssi_dbm = self._rssi_sum_dbm / self._rssi_count if self._rssi_count else np.nan
        return StreamSummary(
            name=self.stream.name,
            sender=self.stream.sender,
            packets=self.packets,
            links=self.shape[0],
            subcarriers=self.shape[1],
            channel=self.stream.channel,
            bandwidth_mhz=self.stream.bandwidth_mhz,
            simulated=self.stream.simulated,
            rssi_dbm=round(rssi_dbm, 1) if np.isfinite(rssi_dbm) else None,
            **self._timing(),
        )

    def _timing(self) -> dict[str, Any]:
        intervals_s = np.exp(np.array(list(self._counts)) / _BINS_PER_E_FOLD).round(8)
        counts = np.array(list(self._counts.values()))
        if not intervals_s.any():
            return {}
        median_s = _median(intervals_s, counts)
        jitter_s = _median(np.abs(intervals_s - median_s), counts)
        is_gap = intervals_s > max(SHORTEST_GAP_S, GAP_INTERVALS * median_s)
        gaps, steady = counts * is_gap, counts * ~is_gap
        active_s, loss = float(steady @ intervals_s), None
        if jitter_s < median_s / 4:
            loss = round(max(1 - int(steady.sum()) * median_s / active_s, 0), 2)
        return {
            "rate_hz": float(f"{steady.sum() / active_s:.3g}") if active_s else None,
            "jitter_s": round(jitter_s, 5),
            "loss": loss,
            "gaps": int(gaps.sum()),
            "gaps_s": round(float(gaps @ intervals_s), 1),
        }


def _median(values: NDArray[Any], counts: NDArray[Any]) -> float:
    order = values.argsort()
    return float(values[order[counts[order].cumsum().searchsorted(counts.sum() / 2)]])


def summarise(file: CaptureFile, on_block: Callable[[], None] = lambda: None) -> Summary:
    meters: dict[Stream, _Meter] = {}
    for block in file:
        (meters.get(block.stream) or meters.setdefault(block.stream, _Meter(block))).add(block)
        on_block()
    streams = sorted((meter.summary() for meter in meters.values()), key=lambda s: -s.packets)
    has_clock = any(stream.rate_hz for stream in streams) or len(streams) > 1
    duration_s = (max(meter.last_s for meter in meters.values()) if has_clock else 0) or None
    return Summary(
        format=file.format,
        records=file.records,
        skipped=file.skipped,
        skipped_causes=dict(file.skipped_causes.most_common()),
        lost=file.lost,
        duration_s=duration_s,
        streams=streams,
        advice=[*_advice(file, streams, duration_s), *_serial_advice(file, duration_s)],
    )


def _advice(
    file: CaptureFile, streams: list[StreamSummary], duration_s: float | None
) -> Iterator[str]:
    busiest = streams[0]
    if duration_s is None and busiest.packets > 1:
        problem = "The clock stands still" if file.has_time_stamps else "There are no time stamps"
        yield f"{problem}, so commands that need time need --rate."
    if busiest.rate_hz and busiest.rate_hz < LOWEST_USEFUL_RATE_HZ:
        yield (
            f"Detection needs at least {LOWEST_USEFUL_RATE_HZ:g} packets/s."
            " Make steady traffic, for example by pinging the router."
        )
    if busiest.gaps:
        yield f"No packet came for {busiest.gaps_s:g} s in all; nothing is known about that time."
    if (busiest.loss or 0) >= 0.2:
        yield "Many packets are missing. Try a quieter channel, a lower rate or a shorter distance."
    if len(streams) > 1:
        yield "Streams are not comparable with each other; choose with --sender or --stream."


def _serial_advice(file: CaptureFile, duration_s: float | None) -> Iterator[str]:
    """Whether the port was too slow for lines of this length."""
    if not (file.format in ("esp_csi", "esp32_csi_tool") and duration_s and file.record_bytes):
        return
    line_bytes = file.record_bytes / file.records
    lines = file.records + file.skipped
    sent_baud = line_bytes * lines / duration_s * _BITS_PER_SERIAL_BYTE
    is_damaged = file.skipped > max(2, 0.002 * lines)
    full = [baud for baud in BAUD_RATES if 0.9 < sent_baud / baud < 1.005]
    if not (is_damaged or (full and lines >= 100)):
        return
    wanted_baud = 1.25 * sent_baud * (1 + (file.lost or 0) / lines)
    enough = next((baud for baud in BAUD_RATES if baud > wanted_baud), None)
    remedy = f"Use at least {enough} baud" if enough else "Print fewer training fields"
    finding = f"{file.skipped / lines:.1%} of the lines are damaged"
    if full:
        finding = f"These lines would fill a port at {full[0]} baud"
    yield (
        f"{finding}: {lines / duration_s:.0f} lines/s of {line_bytes:.0f} bytes need"
        f" {sent_baud:.0f} baud. {remedy}, or lower the packet rate."
    )
