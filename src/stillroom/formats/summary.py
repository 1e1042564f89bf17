"""What a capture file holds, and advice on how it was recorded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stillroom.capture import Capture
from stillroom.formats.diagnosis import serial_problems, stream_problems
from stillroom.formats.meter import StreamSummary, meter_streams
from stillroom.formats.reader import CaptureFile
from stillroom.formats.tables.text.plan import TableReading


@dataclass(frozen=True, kw_only=True)
class FileSummary:
    """A line of `stillroom info --json`. The counts are those of `CaptureFile`."""

    format: str | None
    records: int
    skipped: int
    skipped_causes: dict[str, int]
    lost: int | None
    duration_s: float | None
    """None for a single frame or a stuck clock."""
    streams: list[StreamSummary]
    """The busiest first."""
    table: TableReading | None
    """How its columns were read, if it is a table."""
    advice: list[str]


def summarise_file(file: CaptureFile, on_block: Callable[[], None] = lambda: None) -> FileSummary:
    """Read an open capture to its end, in flat memory."""

    def blocks() -> Iterator[Capture]:
        for block in file:
            yield block
            on_block()

    meters = meter_streams(blocks())
    streams = [meter.summary() for meter in meters]
    has_clock = any(stream.rate_hz for stream in streams) or len(streams) > 1
    duration_s = (max(meter.last_s for meter in meters) if has_clock else 0) or None
    return FileSummary(
        format=file.format,
        records=file.records,
        skipped=file.skipped,
        skipped_causes=dict(file.skipped_causes.most_common()),
        lost=file.tally.lost,
        duration_s=duration_s,
        streams=streams,
        table=file.table,
        advice=[*_advice(file, streams, duration_s)],
    )


def _advice(
    file: CaptureFile, streams: list[StreamSummary], duration_s: float | None
) -> Iterator[str]:
    if duration_s is None and streams[0].packets > 1:
        problem = "The clock stands still" if file.has_time_stamps else "There are no time stamps"
        yield f"{problem}, so commands that need time need --rate."
    if len(streams) > 1:
        yield "Streams are not comparable with each other; choose with --sender or --stream."
    problems = [*stream_problems(streams[0])]
    if duration_s and file.tally.record_bytes:
        lines = file.records + file.skipped
        problems += serial_problems(
            lines=lines,
            skipped=file.skipped,
            lost=file.tally.lost or 0,
            line_bytes=file.tally.record_bytes / file.records,
            lines_per_s=lines / duration_s,
        )
    yield from (f"{message[0].upper()}{message[1:]}." for _, message, _ in problems)
