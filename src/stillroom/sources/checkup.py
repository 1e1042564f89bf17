"""Listening to a source for a few seconds, and saying what is wrong with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.detect.verdicts import GAP_S
from stillroom.sources.health import USUAL_BAUDS, SourceHealth
from stillroom.sources.hub import Hub
from stillroom.sources.listening import listen_for
from stillroom.sources.source import Source

LEAST_RATE_HZ = 2.0
GOOD_RATE_HZ = 20.0
WEAK_DBM = -80.0
DAMAGED_SHARE = 0.02
JOINING_RECORDS = 2
"""Joining a stream in the middle of a record is no fault."""
FULL_LINE_SHARE = 0.85
BITS_PER_BYTE = 10
BAUD_TRIAL_S = 1.0


class Finding(NamedTuple):
    name: str
    message: str
    is_fatal: bool = False


@dataclass
class StreamTally:
    stream: Stream
    links: int
    subcarriers: int
    first_s: float
    last_s: float
    packets: int = 0
    longest_pause_s: float = 0.0
    repeats: int = 0
    """Packets whose CSI equals that of the packet before."""
    _rssi_dbm: list[float] = field(default_factory=list)
    _last_csi: bytes = b""

    def add(self, block: Capture) -> None:
        pauses_s = np.diff(block.time_s, prepend=self.last_s)
        self.longest_pause_s = max(self.longest_pause_s, float(pauses_s.max()))
        self.last_s = float(block.time_s[-1])
        self.packets += len(block)
        self.repeats += int((block.csi[1:] == block.csi[:-1]).all(axis=(1, 2)).sum())
        self.repeats += block.csi[0].tobytes() == self._last_csi
        self._last_csi = block.csi[-1].tobytes()
        if block.rssi_dbm is not None:
            self._rssi_dbm += block.rssi_dbm[np.isfinite(block.rssi_dbm)].tolist()

    @property
    def rate_hz(self) -> float:
        span_s = self.last_s - self.first_s
        return (self.packets - 1) / span_s if span_s else 0.0

    @property
    def rssi_dbm(self) -> float | None:
        return float(np.median(self._rssi_dbm)) if self._rssi_dbm else None


@dataclass(frozen=True)
class Checkup:
    health: SourceHealth
    streams: list[StreamTally]
    """Busiest first."""
    findings: list[Finding]

    @property
    def is_usable(self) -> bool:
        return not any(finding.is_fatal for finding in self.findings)


def examine(
    source: Source, seconds: float, on_progress: Callable[[float, float], None] | None = None
) -> Checkup:
    """Open the source, listen, and close it again."""
    tallies: dict[Stream, StreamTally] = {}
    with Hub({"": source}) as hub:
        for listened_s, blocks in listen_for(hub, seconds):
            for block in blocks:
                if block.stream not in tallies:
                    first_s, (_, links, tones) = float(block.time_s[0]), block.csi.shape
                    tally = StreamTally(block.stream, links, tones, first_s, first_s)
                    tallies[block.stream] = tally
                tallies[block.stream].add(block)
            if on_progress:
                on_progress(listened_s, seconds)
        problem = source.problem
    streams = sorted(tallies.values(), key=lambda tally: -tally.packets)
    if not streams:
        cause = source.why_no_packets()
        return Checkup(source.health, [], [Finding("no-packets", cause, is_fatal=True)])
    findings = [*_link_findings(source, streams), *_sender_findings(streams)]
    if problem and not source.health.ended:
        findings.insert(0, Finding("stopped", f"packets came, then stopped; {problem}", True))
    return Checkup(source.health, streams, findings)


def find_baud(open_at: Callable[[int], Source], failed_baud: int) -> int | None:
    """The first of the firmwares' usual baud rates at which packets can be read."""
    others = (baud for baud in USUAL_BAUDS if baud != failed_baud)
    return next((baud for baud in others if examine(open_at(baud), BAUD_TRIAL_S).streams), None)


def _link_findings(source: Source, streams: list[StreamTally]) -> Iterator[Finding]:
    health, address = source.health, source.address
    damaged = health.skipped / (health.skipped + health.packets)
    if health.skipped > JOINING_RECORDS and damaged > DAMAGED_SHARE:
        fix = "check what else sends to it"
        if address.scheme == "serial":
            fix = "use a shorter cable or a higher baud rate, and close any serial monitor"
        yield Finding("damaged", f"{damaged:.0%} of the records cannot be read: {fix}")
    if health.dropped:
        fix = "raise net.core.rmem_max" if address.scheme == "udp" else "lower the packet rate"
        yield Finding("dropped", f"{health.dropped} came faster than they were read: {fix}")
    if address.scheme == "serial":
        bits_per_packet = BITS_PER_BYTE * health.bytes / (health.packets + health.skipped)
        load = bits_per_packet * sum(tally.rate_hz for tally in streams) / address.baud
        if load > FULL_LINE_SHARE:
            yield Finding(
                "line-full",
                f"{address.baud} baud carries at most {address.baud / bits_per_packet:.0f} of "
                "these lines a second, and is full: raise the firmware's baud rate, or send fewer",
            )


def _sender_findings(streams: list[StreamTally]) -> Iterator[Finding]:
    busiest: dict[str, StreamTally] = {}
    for tally in streams:
        busiest.setdefault(tally.stream.sender, tally)
    if len(busiest) > 1:
        yield Finding(
            "mixed-senders",
            f"{len(busiest)} senders are heard, and each will be a sensor. A phone or a "
            "neighbour's device moves by itself: unless all are yours and fixed in place, set "
            f'sender = "{streams[0].stream.sender}" (the busiest) in the config',
        )
    judged = [tally for tally in busiest.values() if tally.rate_hz >= LEAST_RATE_HZ]
    for tally in judged or streams[:1]:
        who = f"{tally.stream.sender}: " if len(busiest) > 1 else ""
        for name, message, is_fatal in _stream_findings(tally):
            yield Finding(name, who + message, is_fatal and len(judged) <= 1)


def _stream_findings(tally: StreamTally) -> Iterator[Finding]:
    if tally.rate_hz < GOOD_RATE_HZ:
        is_fatal = tally.rate_hz < LEAST_RATE_HZ
        effect = "too few to detect motion" if is_fatal else "so detection is slower"
        yield Finding(
            "low-rate",
            f"{tally.rate_hz:.1f} packets/s, {effect}: aim for {GOOD_RATE_HZ:g} to 100, from a "
            "dedicated transmitter or by pinging the router",
            is_fatal,
        )
    elif tally.longest_pause_s > GAP_S / 2:
        yield Finding(
            "pauses",
            f"packets paused for {tally.longest_pause_s:.1f} s, and at {GAP_S:g} s the sensor is "
            "blind: turn Wi-Fi power saving off, or choose a quieter channel",
        )
    if tally.rssi_dbm is not None and tally.rssi_dbm < WEAK_DBM:
        yield Finding(
            "weak-signal",
            f"the signal is weak, {tally.rssi_dbm:.0f} dBm: bring the two ends closer, with fewer "
            f"walls between them, until it is above {WEAK_DBM:.0f}",
        )
    if tally.repeats > 0.9 * tally.packets:
        yield Finding("frozen", "every packet holds the same CSI: restart the radio", is_fatal=True)
