"""How steadily a stream's packets came, measured in flat memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S, Capture, Stream

_GAP_INTERVALS = 10
"""A gap is a pause longer than both `GAP_S` and this many median intervals."""
_BINS_PER_E_FOLD = 1000


@dataclass(frozen=True, kw_only=True)
class StreamSummary:
    """One stream, as `stillroom info --json` lists it."""

    name: str
    format: str
    sender: str
    kind: str
    packets: int
    links: int
    subcarriers: int
    channel: int | None
    bandwidth_mhz: int | None
    simulated: bool
    rssi_dbm: float | None
    """The mean."""
    repeats: int
    """Packets whose CSI equals that of the packet before."""
    dead_links: list[int]
    """Those that hold only zeros, from 0."""
    duplicate_links: list[int]
    """Those that equal an earlier link in every packet."""
    longest_pause_s: float
    rate_hz: float | None = None
    """The mean outside gaps."""
    jitter_s: float | None = None
    """Half of the intervals are this close to the median one."""
    loss: float | None = None
    """The share of packets missing from a steady beat, outside gaps; None if there is no beat."""
    gaps: int = 0
    gaps_s: float = 0.0


class StreamMeter:
    """Keeps a stream's intervals as a histogram with bins 0.1% wide."""

    def __init__(self, first: Capture) -> None:
        self.stream = first.stream
        self.shape = first.csi.shape[1:]
        self.packets = 0
        self.first_s = self.last_s = float(first.time_s[0])
        self._longest_pause_s = 0.0
        self._repeats = 0
        self._last_csi = b""
        self._dead_links = list(range(self.shape[0]))
        self._equal_links = [self._dead_links]
        self._counts: Counter[int] = Counter()
        self._rssi_sum_dbm = 0.0
        self._rssi_count = 0

    def add(self, block: Capture) -> None:
        """Take the stream's next block, the first one included."""
        intervals_s = np.diff(block.time_s, prepend=self.last_s)[0 if self.packets else 1 :]
        bins = np.rint(np.log(intervals_s.clip(min=1e-9)) * _BINS_PER_E_FOLD).astype(int)
        self._counts.update(bins.tolist())
        self._longest_pause_s = float(intervals_s.max(initial=self._longest_pause_s))
        csi = block.csi
        alike = np.flatnonzero(csi[1:, 0, 0] == csi[:-1, 0, 0])  # one value rules out most
        self._repeats += int((csi[alike] == csi[alike + 1]).all(axis=(1, 2)).sum())
        self._repeats += csi[0].tobytes() == self._last_csi
        self._last_csi = csi[-1].tobytes()
        self._dead_links = [link for link in self._dead_links if not csi[:, link].any()]
        self._equal_links = [part for links in self._equal_links for part in _equal(csi, links)]
        self.packets += len(block)
        self.last_s = float(block.time_s[-1])
        if block.rssi_dbm is not None:
            self._rssi_sum_dbm += float(np.nansum(block.rssi_dbm))
            self._rssi_count += int(np.isfinite(block.rssi_dbm).sum())

    @property
    def overall_rate_hz(self) -> float:
        """Mean packets per second, gaps included; 0 if no time has passed."""
        span_s = self.last_s - self.first_s
        return (self.packets - 1) / span_s if span_s else 0.0

    def summary(self) -> StreamSummary:
        """Of the blocks so far."""
        rssi_dbm = self._rssi_sum_dbm / self._rssi_count if self._rssi_count else np.nan
        return StreamSummary(
            name=self.stream.name,
            format=self.stream.format,
            sender=self.stream.sender,
            kind=self.stream.kind,
            packets=self.packets,
            links=self.shape[0],
            subcarriers=self.shape[1],
            channel=self.stream.channel,
            bandwidth_mhz=self.stream.bandwidth_mhz,
            simulated=self.stream.simulated,
            rssi_dbm=round(rssi_dbm, 1) if np.isfinite(rssi_dbm) else None,
            repeats=self._repeats,
            dead_links=self._dead_links,
            duplicate_links=sorted(
                {link for links in self._equal_links for link in links[1:]} - {*self._dead_links}
            ),
            longest_pause_s=round(self._longest_pause_s, 6),
            **self._timing(),
        )

    def _timing(self) -> dict[str, Any]:
        intervals_s = np.exp(np.array(list(self._counts)) / _BINS_PER_E_FOLD).round(8)
        counts = np.array(list(self._counts.values()))
        if not intervals_s.any():
            return {}
        median_s = _median(intervals_s, counts)
        jitter_s = _median(np.abs(intervals_s - median_s), counts)
        is_gap = intervals_s > max(GAP_S, _GAP_INTERVALS * median_s)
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


def _equal(csi: NDArray[Any], links: list[int]) -> list[list[int]]:
    """The groups among the `links` that hold the same values."""
    groups: dict[bytes, list[int]] = {}
    for link in links:
        groups.setdefault(csi[:, link].tobytes(), []).append(link)
    return [group for group in groups.values() if len(group) > 1]


def _median(values: NDArray[Any], counts: NDArray[Any]) -> float:
    order = values.argsort()
    return float(values[order[counts[order].cumsum().searchsorted(counts.sum() / 2)]])


def meter_streams(blocks: Iterable[Capture]) -> list[StreamMeter]:
    """A meter for each stream among the blocks, the busiest first."""
    meters: dict[Stream, StreamMeter] = {}
    for block in blocks:
        (meters.get(block.stream) or meters.setdefault(block.stream, StreamMeter(block))).add(block)
    return sorted(meters.values(), key=lambda meter: -meter.packets)
