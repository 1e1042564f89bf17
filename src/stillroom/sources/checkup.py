"""Listening to a source for a few seconds, and saying what is wrong with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from stillroom.capture import LEAST_RATE_HZ, Capture
from stillroom.formats.diagnosis import (
    BAUD_RATES,
    StreamProblem,
    damage_problems,
    serial_problems,
    stream_problems,
)
from stillroom.formats.meter import StreamMeter, StreamSummary, meter_streams
from stillroom.sources.bytestream import ByteSource
from stillroom.sources.health import SourceHealth
from stillroom.sources.hub import Hub
from stillroom.sources.listening import listen_for
from stillroom.sources.source import Source

_BAUD_TRIAL_S = 1.0


@dataclass(frozen=True)
class Checkup:
    """What `examine` heard."""

    health: SourceHealth
    streams: list[StreamSummary]
    """The busiest first. Their rates include any gaps, since a sensor must live through those."""
    problems: list[StreamProblem]

    @property
    def is_usable(self) -> bool:
        """Whether the source can guard a room."""
        return not any(problem.is_fatal for problem in self.problems)


def examine(
    source: Source, seconds: float, on_progress: Callable[[float, float], None] | None = None
) -> Checkup:
    """Open the source, listen, and close it again."""

    def heard(hub: Hub) -> Iterator[Capture]:
        for listened_s, blocks in listen_for(hub, seconds):
            yield from blocks
            if on_progress:
                on_progress(listened_s, seconds)

    with Hub({"": source}) as hub:
        meters = meter_streams(heard(hub))
        silence = source.problem
    return assess(source, meters, silence)


def assess(source: Source, meters: list[StreamMeter], silence: str | None) -> Checkup:
    """Judge what was heard. `silence` is the source's `problem` at the end of it."""
    streams = [replace(meter.summary(), rate_hz=meter.overall_rate_hz) for meter in meters]
    if not streams:
        cause = source.why_no_packets()
        return Checkup(source.health, [], [StreamProblem("no-packets", cause, is_fatal=True)])
    problems = [*_link_problems(source, streams), *_sender_problems(streams)]
    if silence and not source.health.ended:
        problems.insert(0, StreamProblem("stopped", f"packets came, then stopped; {silence}", True))
    return Checkup(source.health, streams, problems)


def rightly_set_url(source: Source, checkup: Checkup) -> str | None:
    """For a serial port that gave only noise: its URL at a usual baud rate that gives packets."""
    address, health = source.address, checkup.health
    if address.scheme != "serial" or not health.bytes or health.packets or health.refused:
        return None
    for baud in BAUD_RATES:
        trial = ByteSource(address.model_copy(update={"baud": baud}), ())
        if baud != address.baud and examine(trial, _BAUD_TRIAL_S).streams:
            return f"{address.url.partition('?')[0]}?baud={baud}"
    return None


def _link_problems(source: Source, streams: list[StreamSummary]) -> Iterator[StreamProblem]:
    health, address = source.health, source.address
    records = health.packets + health.skipped
    if address.scheme == "serial":
        yield from serial_problems(
            lines=records,
            skipped=health.skipped,
            line_bytes=health.bytes / records,
            lines_per_s=sum(stream.rate_hz or 0 for stream in streams),
            baud=address.baud,
        )
    else:
        yield from damage_problems(health.skipped, records, "check what else sends to it")
    if health.dropped:
        fix = "raise net.core.rmem_max" if address.scheme == "udp" else "lower the packet rate"
        yield StreamProblem("dropped", f"{health.dropped} came faster than they were read: {fix}")


def _sender_problems(streams: list[StreamSummary]) -> Iterator[StreamProblem]:
    busiest: dict[str, StreamSummary] = {}
    for stream in streams:
        busiest.setdefault(stream.sender, stream)
    if len(busiest) > 1:
        yield StreamProblem(
            "mixed-senders",
            f"{len(busiest)} senders are heard, and each will be a sensor. A phone or a "
            "neighbour's device moves by itself: unless all are yours and fixed in place, set "
            f'sender = "{streams[0].sender}" (the busiest) in the config',
        )
    judged = [stream for stream in busiest.values() if (stream.rate_hz or 0) >= LEAST_RATE_HZ]
    for stream in judged or streams[:1]:
        who = f"{stream.sender}: " if len(busiest) > 1 else ""
        for name, message, is_fatal in stream_problems(stream):
            yield StreamProblem(name, who + message, is_fatal and len(judged) <= 1)
