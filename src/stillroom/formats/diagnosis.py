"""What is wrong with a stream, and how to fix it. Files and live sources are judged alike."""

from collections.abc import Iterator
from typing import NamedTuple

from stillroom.capture import GAP_S, LEAST_RATE_HZ
from stillroom.formats.meter import StreamSummary

BAUD_RATES = (921_600, 2_000_000, 115_200, 1_000_000, 460_800, 230_400)
"""Those that firmwares use, the commonest first."""

_GOOD_RATE_HZ = 20.0
_LOSSY = 0.9
"""A sender that is set to the good rate arrives at a little less."""
_WEAK_DBM = -80.0
_HIGH_LOSS = 0.2
_DAMAGED_SHARE = 0.002
_JOINING_RECORDS = 2
"""Joining or leaving a stream in the middle of a record is no fault."""
_FULL_LINE_SHARE = 0.85
_BITS_PER_SERIAL_BYTE = 10


class StreamProblem(NamedTuple):
    """One thing that is wrong."""

    name: str
    """Fixed, for programs: `low-rate`, `frozen` and so on."""
    message: str
    """The fault and its fix."""
    is_fatal: bool = False
    """The stream cannot guard a room."""


def stream_problems(stream: StreamSummary) -> Iterator[StreamProblem]:
    """Faults of rate, signal and content. A stream with no rate is not judged by its timing."""
    is_slow = stream.rate_hz is not None and stream.rate_hz < _LOSSY * _GOOD_RATE_HZ
    if is_slow:
        is_fatal = (stream.rate_hz or 0) < LEAST_RATE_HZ
        effect = "too few to detect motion" if is_fatal else "so detection is slower"
        yield StreamProblem(
            "low-rate",
            f"{stream.rate_hz:.1f} packets/s, {effect}: aim for {_GOOD_RATE_HZ:g} to 100, from a "
            "dedicated transmitter or by pinging the router",
            is_fatal,
        )
    if stream.gaps or (stream.longest_pause_s > GAP_S / 2 and not is_slow):
        yield StreamProblem(
            "pauses",
            f"packets paused for {stream.longest_pause_s:.1f} s, and at {GAP_S:g} s the "
            "sensor is blind: turn Wi-Fi power saving off, or choose a quieter channel",
        )
    elif (stream.loss or 0) >= _HIGH_LOSS:  # a pause counts as loss too
        fix = "try a quieter channel, a lower rate or a shorter distance"
        yield StreamProblem("loss", f"{stream.loss:.0%} of the packets are missing: {fix}")
    if stream.rssi_dbm is not None and stream.rssi_dbm < _WEAK_DBM:
        yield StreamProblem(
            "weak-signal",
            f"the signal is weak, {stream.rssi_dbm:.0f} dBm: bring the two ends closer, with fewer "
            f"walls between them, until it is above {_WEAK_DBM:.0f}",
        )
    if stream.repeats > 0.9 * stream.packets:
        yield StreamProblem("frozen", "every packet holds the same CSI: restart the radio", True)
    if stream.dead_links:
        fix = "check the antennas, and capture only the cores that the chip has"
        yield StreamProblem("dead-links", f"only zeros come on {_links(stream.dead_links)}: {fix}")
    if stream.duplicate_links:
        yield StreamProblem(
            "duplicate-links",
            f"only duplicates of another link come on {_links(stream.duplicate_links)}: capture "
            "no more spatial streams than the sender uses",
        )


def _links(numbers: list[int]) -> str:
    return f"link{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def damage_problems(skipped: int, records: int, fix: str) -> Iterator[StreamProblem]:
    """A problem if too many of all the `records` were `skipped`."""
    if skipped > max(_JOINING_RECORDS, _DAMAGED_SHARE * records):
        share = f"{skipped / records:.1%} of the records"
        yield StreamProblem("damaged", f"{share} cannot be read: {fix}")


def serial_problems(
    *,
    lines: int,
    skipped: int,
    lost: int = 0,
    line_bytes: float,
    lines_per_s: float,
    baud: int | None = None,
) -> Iterator[StreamProblem]:
    """Whether a serial port is too slow for its `lines`, which include the `skipped` ones.

    A log does not tell the port's `baud`; it is suspected if its lines would just fill one.
    """
    sent_baud = line_bytes * lines_per_s * _BITS_PER_SERIAL_BYTE
    if baud is None and lines >= 100:
        filled = (rate for rate in BAUD_RATES if 0.9 < sent_baud / rate < 1.005)
        baud = min(filled, default=None)
    wanted_baud = max(1.25 * sent_baud * (1 + lost / lines), baud or 0)
    enough = min((rate for rate in BAUD_RATES if rate > wanted_baud), default=None)
    fix = f"use at least {enough} baud" if enough else "print fewer training fields"
    yield from damage_problems(
        skipped, lines, f"{fix}, use a shorter cable, and close any serial monitor"
    )
    if baud and sent_baud > _FULL_LINE_SHARE * baud:
        load = f"{lines_per_s:.0f} lines/s of {line_bytes:.0f} bytes fill a port at {baud} baud"
        yield StreamProblem("line-full", f"{load}: {fix}, or lower the packet rate")
