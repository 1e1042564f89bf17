"""`stillroom info`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from stillroom.cli import reading
from stillroom.cli.output import (
    JsonOption,
    for_each_file,
    print_json,
    print_table,
    printable,
    progress,
)

if TYPE_CHECKING:
    from stillroom.formats import ReadOptions
    from stillroom.formats.meter import StreamSummary
    from stillroom.formats.summary import FileSummary
    from stillroom.formats.tables.text.plan import TableReading

_TITLES = (
    "Stream",
    "Packets",
    "Links x tones",
    "Channel",
    "RSSI",
    "Rate",
    "Jitter",
    "Loss",
    "Gaps",
)


@reading.with_read_options
def command(
    files: Annotated[list[str], typer.Argument(help="Captures; - is standard input.")],
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Show a capture's format, streams, packet rate and damage."""
    from stillroom.formats import open_capture
    from stillroom.formats.summary import summarise_file

    def describe(name: str) -> None:
        with open_capture(name, timed=False, **options) as file, progress(name) as advance:
            summary = summarise_file(file, lambda: advance(file.bytes_read, file.size_bytes))
        if as_json:
            reading.warn_of_skipped(file)
            print_json({"file": name, **asdict(summary)})
        else:
            _print_summary(name, summary)

    for_each_file(files, describe)


def _print_summary(name: str, summary: "FileSummary") -> None:
    facts = [str(summary.format), f"{summary.records} record{'s' * (summary.records != 1)}"]
    if summary.duration_s:
        facts.append(f"{summary.duration_s:.1f} s")
    if summary.lost:
        facts.append(f"{summary.lost} missing by the radio's count")
    if any(stream.simulated for stream in summary.streams):
        facts.append("simulated")
    print(printable(f"{name}: {', '.join(facts)}"))
    print_table(_TITLES, map(_row, summary.streams))
    if summary.table:
        print(*map(printable, _table_lines(summary.table)), sep="\n")
    for cause, count in summary.skipped_causes.items():
        print(f"Skipped {count} x {cause}.")
    print(*summary.advice, "", sep="\n")


def _table_lines(table: "TableReading") -> list[str]:
    unit = {"date": "dates or times of day", None: "unit unclear"}.get(table.time_unit)
    time = table.time and f"{table.time}, {unit or f'{table.time_unit} {table.time_unit_evidence}'}"
    facts = [
        ("CSI", table.csi, "--csi-columns"),
        ("Values", f"{table.values}; tones by {table.tones}", "--values, --links"),
        ("Time", time, "--time-column, --time-unit"),
        ("Sender", table.sender, "--sender-column"),
        ("RSSI", table.rssi, "--rssi-column"),
    ]
    lines = [f"  {title + ':':8}{fact or 'none'} ({flags})" for title, fact, flags in facts]
    return [f"Read as a table of {table.rows}:", *lines]


def _row(stream: "StreamSummary") -> list[str]:
    def cell(value: float | None, template: str) -> str:
        return "-" if value is None else template.format(value)

    return [
        stream.name,
        str(stream.packets),
        f"{stream.links} x {stream.subcarriers}",
        cell(stream.channel, "{}"),
        cell(stream.rssi_dbm, "{:.0f} dBm"),
        cell(stream.rate_hz, "{:g}/s"),
        cell(stream.jitter_s and stream.jitter_s * 1000, "{:.1f} ms"),
        cell(stream.loss, "{:.0%}"),
        f"{stream.gaps} ({stream.gaps_s:g} s)" if stream.gaps else "0",
    ]
