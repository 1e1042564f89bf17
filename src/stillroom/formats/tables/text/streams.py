"""Sorts a table's rows into streams, as a radio's records are: by sender and by their tones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.parser import (
    ABSENT,
    ARRIVAL_NS,
    CLOCK_NS,
    COUNTER,
    DETAIL,
    NO_RECORDS,
    OFFSET,
    RECORD_COLUMNS,
    RSSI_MILLI_DBM,
    SENDER,
    SHAPE,
    SIMULATED_MAC_PREFIX,
    Csi,
    Int64s,
    Parser,
    RecordLayout,
    Records,
    Tally,
)
from stillroom.formats.decoding.sorter import MAX_LAYOUTS, StreamSorter
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios.esp32.buffers import accept_values
from stillroom.formats.radios.esp32.slots import NO_RSSI, layout_of, requested_field
from stillroom.formats.tables.text.batches import RowBatch
from stillroom.formats.tables.text.plan import TablePlan
from stillroom.formats.tables.text.reported import fill_reported


def sorted_blocks(
    plan: TablePlan,
    batches: Iterable[RowBatch],
    streams: list[Stream],
    options: ReadOptions,
    tally: Tally,
) -> Iterator[Capture]:
    """The batches' packets. `streams` is kept up to date with those seen so far."""
    layouts = _RowLayouts(plan, options, tally)
    interval_s = _interval_between_clocks_s(plan)
    sorter = StreamSorter(layouts, None if interval_s is None else 0)
    latest_s = 0.0

    def blocks(records: Records, *, final: bool) -> Iterator[Capture]:
        nonlocal latest_s
        if interval_s is not None:  # a node that joins starts about where the others are
            rows = np.arange(len(records.table))
            records.table[:, ARRIVAL_NS] = 1e9 * (latest_s + interval_s * rows)
        found = sorter.sort(records, final=final or interval_s is not None)
        streams[:] = sorter.streams
        for block in found:
            latest_s = max(latest_s, block.time_s[-1])
            yield block if plan.csi.form.is_complex else replace(block, csi=block.csi.real)

    for batch in batches:
        yield from blocks(layouts.records(batch), final=False)
    yield from blocks(NO_RECORDS, final=True)


def _interval_between_clocks_s(plan: TablePlan) -> float | None:
    """The time from row to row if each node may stamp its own rows; None if they share a clock."""
    clock = plan.clock
    if not (clock and clock.unit and plan.senders) or clock.is_wall_clock:
        return None
    keys = list(zip(*(column.cells for column in plan.senders), strict=True))
    has_one_node = len(set(keys)) == 1 and not all(column.is_address for column in plan.senders)
    return clock.interval_s(keys) / len(set(keys)) if has_one_node or clock.is_split(keys) else None


class _RowLayouts(Parser):
    """Stands in for a radio's parser. Its `values` are all the packets of a batch, end to end."""

    def __init__(self, plan: TablePlan, options: ReadOptions, tally: Tally) -> None:
        super().__init__(options, tally)
        self._plan = plan
        self._reported: tuple[str, ...] = ()
        self._numbers: dict[tuple[str, ...], int] = {}
        self._links = plan.csi.packets(plan.csi.run.numbers[:1]).shape[1]
        self.clock_period_ns = plan.clock.period_ns if plan.clock else 0

    def records(self, batch: RowBatch) -> Records:
        table = np.zeros((len(batch.senders), RECORD_COLUMNS), np.int64)
        table[:, [ARRIVAL_NS, COUNTER]] = ABSENT
        offset = 0
        for places, csi in batch.groups:
            table[places, OFFSET] = offset + csi[0].size * np.arange(len(csi))
            table[places, DETAIL] = csi.shape[2]
            table[places, CLOCK_NS] = np.rint(batch.stamps_s[places] * 1e9)
            offset += csi.size
        table[:, RSSI_MILLI_DBM] = np.rint(np.nan_to_num(batch.rssi_dbm).clip(-999, 999) * 1000)
        self._reported = fill_reported(table, batch.reported)
        sound = np.flatnonzero(table[:, DETAIL])
        if not len(sound):
            return NO_RECORDS
        table = table[sound]
        table[:, SENDER] = [self._number_of(batch.senders[place]) for place in sound.tolist()]
        if unknown := int((table[:, SENDER] == ABSENT).sum()):
            self.tally.skipped["too many senders at once"] += unknown
            table = table[table[:, SENDER] != ABSENT]
        values = np.concatenate([csi.ravel() for _, csi in batch.groups], dtype=np.complex64)
        if self._plan.csi.tones is not None:
            self.tally.records += len(table)
            return Records(values, table)
        # An ESP32's order of slots shows in which of its two numbers a slot are zero.
        table[:, SHAPE], table[:, OFFSET] = table[:, DETAIL], 2 * table[:, OFFSET]
        table = accept_values((values.view(np.float32) != 0).astype(np.int16), table, self.tally)[1]
        table[:, OFFSET] //= 2
        return Records(values, table)

    def _number_of(self, key: tuple[str, ...]) -> int:
        if len(self._numbers) < MAX_LAYOUTS:
            return self._numbers.setdefault(key, len(self._numbers))
        return self._numbers.get(key, ABSENT)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        plan, csi = self._plan, self._plan.csi
        names = [
            cell.lower().replace("-", ":") if column.is_address else cell[:64]
            for column, cell in zip(plan.senders, list(self._numbers)[sender], strict=True)
        ]
        stream = Stream(
            sender="".join(names[:1]),
            simulated=plan.is_simulated or "".join(names).startswith(SIMULATED_MAC_PREFIX),
        )
        if csi.tones is None or csi.slots is None:
            layout = layout_of(
                shape | NO_RSSI,
                format=stream.format,
                sender=stream.sender,
                simulated=stream.simulated,
                raw=self.options.get("raw", False),
                field=requested_field(shape, self.options),
            )
        else:
            layout = RecordLayout(
                stream=stream, subcarriers=csi.tones, slots=csi.slots, links=self._links
            )
        rest = [f"{column} {name}" for column, name in zip(plan.senders, names, strict=True)][1:]
        stream = replace(layout.stream, kind=" ".join([*rest, layout.stream.kind]).strip())
        return replace(
            layout, stream=stream, has_rssi=plan.rssi is not None, reported=self._reported
        )

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        starts = table[:, OFFSET, None] + table[:, DETAIL, None] * np.arange(layout.links)
        csi[:] = values[starts[:, :, None] + layout.slots]

    def parse(self, data: bytes, *, final: bool) -> Records:
        raise NotImplementedError("rows come as batches, through `records`")

    def parse_datagrams(self, datagrams: Sequence[bytes], arrival_ns: Sequence[int]) -> Records:
        raise NotImplementedError("rows come as batches, through `records`")
