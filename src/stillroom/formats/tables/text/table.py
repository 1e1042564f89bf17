"""Reads a table as blocks of packets."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.options import ReadOptions, is_selected
from stillroom.formats.tables.array_axes import SUBCARRIER, TIME, axis_roles
from stillroom.formats.tables.array_files import as_stored_array, check_size
from stillroom.formats.tables.arrays import StoredPackets, StoredStream, array_stream
from stillroom.formats.tables.text.batches import RowBatch, row_batches
from stillroom.formats.tables.text.line_kinds import find_line_kind, lines_of_kind
from stillroom.formats.tables.text.plan import TablePlan, plan_table
from stillroom.formats.tables.text.rows import whole_lines
from stillroom.text_table import text_lines

_TEXT_BYTES = bytes(range(32, 256)) + b"\0\t\r\n\x1b"


def find_table(head: bytes, options: ReadOptions) -> TablePlan | None:
    """None unless `head`, the start of a file, shows a table."""
    is_utf16 = head.startswith((codecs.BOM_LE, codecs.BOM_BE))
    if not is_utf16 and 25 * len(head.translate(None, _TEXT_BYTES)) > len(head):
        return None
    if _names_other_axes(options):  # a row is no packet, so its columns cannot be judged
        options = {"csi_columns": ":", **options, "links": 1, "raw": True}
        if "values" in options:  # they are applied once the axes are in order
            options["values"] = "amplitude"
    lines = list(_lines([head]))
    kind = find_line_kind(lines)
    if kind in ("db", "power"):
        options = {"values": kind, **options}
    plan = plan_table(list(lines_of_kind(lines, kind)), options)
    return plan and replace(plan, line_kind=kind)


def table_blocks(
    plan: TablePlan,
    chunks: Iterable[bytes],
    streams: list[Stream],
    options: ReadOptions,
    tally: Tally,
) -> Iterator[Capture]:
    """Of the whole file. `streams` is kept up to date with those seen, selected or not."""
    batches = row_batches(plan, lines_of_kind(_lines(chunks), plan.line_kind), tally)
    if plan.has_streams:
        from stillroom.formats.tables.text.streams import sorted_blocks  # imports numba

        yield from sorted_blocks(plan, batches, streams, options, tally)
        return
    packets = _packets(plan, batches)
    if _names_other_axes(options) or (plan.is_bare and not {"axes", "links"} & set(options)):
        stored = _as_array(plan, packets, options)
    else:
        stored = _row_by_row(plan, packets)
    streams.append(stored.stream)
    if is_selected(stored.stream, options):
        yield from stored.blocks(options, tally)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    try:
        yield from whole_lines(text_lines(chunks, errors="replace"))
    except csv.Error as error:
        raise CaptureError(str(error)) from error


def _names_other_axes(options: ReadOptions) -> bool:
    return bool((axes := options.get("axes")) and axis_roles(axes) != [TIME, SUBCARRIER])


def _packets(plan: TablePlan, batches: Iterable[RowBatch]) -> Iterator[StoredPackets]:
    for batch in batches:
        if batch.groups:
            places, csi = map(np.concatenate, zip(*batch.groups, strict=True))
            if len(batch.groups) > 1:
                places, csi = np.sort(places), csi[np.argsort(places)]
            rssi_dbm = batch.rssi_dbm[places] if plan.rssi else None
            reported = {name: values[places] for name, values in batch.reported.items()}
            csi = csi.take(np.asarray(plan.csi.slots), 2)
            yield csi, batch.stamps_s[places], rssi_dbm, reported


def _row_by_row(plan: TablePlan, packets: Iterable[StoredPackets]) -> StoredStream:
    stream = Stream(
        format="feitcsi" if plan.is_from_feitcsi else "array", simulated=plan.is_simulated
    )
    return StoredStream(stream, np.asarray(plan.csi.tones), packets, time_name=None, declared=None)


def _as_array(
    plan: TablePlan, packets: Iterator[StoredPackets], options: ReadOptions
) -> StoredStream:
    """Nothing says that rows are packets, so unless it is longer than wide it is any array."""
    parts, size_bytes, rows = [], 0, 0
    for part in packets:
        parts.append(part)
        rows, size_bytes = rows + len(part[0]), size_bytes + part[0].nbytes
        check_size("the table", size_bytes, size_bytes)
        if rows > part[0][0].size and "axes" not in options:
            return _row_by_row(plan, chain(parts, packets))
    flat = [csi.reshape(len(csi), -1) for csi, *_ in parts]
    array = np.concatenate(flat) if flat else np.empty((0, len(plan.columns)))
    # The plan has judged the numbers and made CSI of them, unless it left `values` for now.
    values = options.get("values") if _names_other_axes(options) else None
    values = None if array.dtype.kind == "c" else values or "amplitude"
    return array_stream({"table": as_stored_array(array)}, options | {"values": values})
