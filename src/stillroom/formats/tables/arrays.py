"""Reads a capture from named arrays: ours, ESPectre's, or a researcher's own."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import REPORTED_TYPES, Capture, Stream
from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import Int64s, Tally
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.array_axes import (
    CLIP,
    LINK,
    SUBCARRIER,
    TRANSMITTER,
    AxisEvidence,
    axis_roles,
    find_roles,
    shape_text,
)
from stillroom.formats.tables.array_choice import Variables, csi_and_neighbours, label_counts
from stillroom.formats.tables.array_clock import StampClock, find_time_name, stamp_parts_s
from stillroom.formats.tables.array_files import StoredArray, as_stored_array, rows_of
from stillroom.formats.tables.array_values import SAMPLE_VALUES, check_amplitudes, with_csi
from stillroom.formats.tables.names import TIME_NAMES
from stillroom.formats.tables.nulls import real_slots
from stillroom.formats.tables.values import find_links

ARRAY_FILE_VERSION = 1
MAX_PACKET_VALUES = 1 << 17
BLOCK_VALUES = 1 << 18


StoredPackets = tuple[
    NDArray[Any], NDArray[Any] | None, NDArray[Any] | None, dict[str, NDArray[Any]]
]
"""CSI as `(time, link, subcarrier)`, with time stamps, RSSI and `reported`, if it has them."""


class ToneAxis(NamedTuple):
    """What the values show of the axis that holds an array's tones."""

    split: tuple[int, ...] | None = None
    """How it divides into links, as `find_links` gives it; None if it holds tones alone."""
    slots: Int64s | None = None
    """The places of the real tones; None for all."""
    tones: Int64s | None = None
    """Their numbers, if the nulls tell them."""


@dataclass(frozen=True)
class StoredStream:
    """A stream, and its packets as they are stored."""

    stream: Stream
    subcarriers: NDArray[Any]
    packets: Iterable[StoredPackets]
    time_name: str | None
    """What the file calls its time stamps, if it has any."""
    declared: int | None
    """How many packets the file says it has."""

    def blocks(self, options: ReadOptions, tally: Tally) -> Iterator[Capture]:
        """With tones and time put in order, and packets that hold NaN counted and dropped."""
        order = np.argsort(self.subcarriers, kind="stable")
        in_order = bool((order[1:] > order[:-1]).all())
        clock, seen = StampClock(), 0
        for stored, stamps, rssi_dbm, reported in self.packets:
            with np.errstate(over="ignore", invalid="ignore"):
                csi = stored.astype(np.complex64 if stored.dtype.kind == "c" else np.float32, "C")
            usable: Any = np.ones(len(csi), np.bool_)
            if stored.dtype.kind in "fc":
                usable = np.isfinite(csi.view(np.float32)).all(axis=(1, 2))
            if rate_hz := options.get("rate_hz"):
                time_s = np.arange(seen, seen + len(csi)) / rate_hz
            else:
                time_s = np.zeros(len(csi)) if stamps is None else stamps.astype(np.float64)
                usable &= np.isfinite(time_s)
            seen += len(csi)
            block = Capture._unchecked(
                csi if in_order else csi.take(order, 2),
                time_s,
                self.subcarriers[order],
                None if rssi_dbm is None else rssi_dbm.astype(np.float32),
                self.stream,
                {
                    name: values[: len(csi)].astype(REPORTED_TYPES[name])
                    for name, values in reported.items()
                },
            )
            if not usable.all():
                tally.skipped["packet with a value that is not a number"] += int((~usable).sum())
                block = block[usable]
            if len(block):
                block.time_s[:] = clock.times_s(block.time_s)
                tally.records += len(block)
                yield block
        if self.declared and seen < self.declared:
            tally.skipped["array cut short"] += self.declared - seen


def array_stream(variables: Variables, options: ReadOptions) -> StoredStream:
    """Find the CSI, its axes, time, tones and RSSI; an error names the option to settle it."""
    name, variables = csi_and_neighbours(variables, options.get("variable"))
    variables[name] = replace(variables[name], load=cache(variables[name].load))
    variables = with_csi(name, variables, options)
    roles = csi_roles(name, variables, options, label_counts(variables, name).values())
    return csi_stream(
        name, variables, roles, inspect_values(name, variables, roles, options), options
    )


def csi_roles(
    name: str, variables: Variables, options: ReadOptions, labels: Collection[int]
) -> list[int]:
    """What each axis of the CSI stands for. `labels` holds the length of each list of them."""
    shape = variables[name].shape
    if 0 in shape:
        raise CaptureError(f"holds no packets: its array is {shape_text(shape)}")
    if (axes := options.get("axes")) is not None:
        if len(roles := axis_roles(axes)) != len(shape):
            raise CaptureError(f"--axes names {len(roles)} axes of {shape_text(shape)}")
        return roles
    time_name, tones = find_time_name(variables, name), variables.get("subcarriers")
    stamps = variables[time_name].size if time_name else None
    evidence = AxisEvidence(
        # A `start_time` may belong to each clip.
        stamps=stamps if time_name in TIME_NAMES or stamps not in labels else None,
        tones=tones.size if tones and _is_vector(tones) else None,
        labels=labels,
        has_our_names=(name, time_name) == ("csi", "time_s"),
    )
    return find_roles(shape, evidence)


def inspect_values(
    name: str, variables: Variables, roles: list[int], options: ReadOptions
) -> ToneAxis:
    """From the first packets: refuse what is no CSI, and find the links and the null tones."""
    csi, roles = _one_clip(variables[name], roles, options.get("clip"))
    order, (_, links, tones) = _ordered(csi, roles)
    has_our_names = (name, find_time_name(variables, name)) == ("csi", "time_s")
    if has_our_names and {"metadata", "subcarriers"} <= set(variables):  # `write` vouches for it
        return ToneAxis()
    first = next(rows_of(csi, max(SAMPLE_VALUES // (links * tones), 1), order[0]), None)
    if first is None:
        return ToneAxis()
    packets = first.transpose(order).reshape(-1, links * tones)
    is_null = np.isnan(packets).all(axis=0)
    if first.dtype.kind != "c" and not options.get("values"):
        check_amplitudes(name, packets[:, ~is_null], is_promised=has_our_names)
    with np.errstate(over="ignore", invalid="ignore"):
        packets = np.where(is_null, 0, packets).astype(np.complex64)
    asked, split = options.get("links"), None
    if links > 1 and asked not in (None, links):
        raise CaptureError(f"its axes give {links} links, not {asked}; check --axes and --links")
    if links == 1 and (asked or not (LINK in roles or "subcarriers" in variables)):
        split = find_links(packets, asked)
    if options.get("raw"):
        return ToneAxis(split)
    is_null = _by_link(is_null.reshape(1, links, tones), split)[0].all(axis=0)
    sample = _by_link(packets.reshape(-1, links, tones), split).reshape(-1, len(is_null))
    sample = sample[np.isfinite(sample).all(axis=1)]
    slots, numbers = np.arange(len(is_null)), None
    if len(sample) and _named_tones(variables, len(slots)) is None:
        numbers, slots = real_slots(sample)
    kept = ~is_null[slots] | is_null.all()
    if numbers is not None:
        return ToneAxis(split, slots[kept], numbers[kept])
    return ToneAxis(split, slots[kept] if kept.sum() < len(is_null) else None)


def csi_stream(
    name: str, variables: Variables, roles: list[int], axis: ToneAxis, options: ReadOptions
) -> StoredStream:
    """The variable's packets, with what the variables beside it say of them."""
    csi, roles = _one_clip(variables[name], roles, options.get("clip"))
    time_name = find_time_name(variables, name)
    stamps = variables[time_name] if time_name else None
    order, (count, links, tones) = _ordered(csi, roles)
    stored_shape = (-1, links, tones)
    if axis.split:
        links, tones = max(axis.split), tones // max(axis.split)
    if stamps and stamps.size != count and not options.get("rate_hz"):
        raise CaptureError(f"has {count} packets but {stamps.size} time stamps; check --axes")
    rows = max(BLOCK_VALUES // (links * tones), 1)

    def beside(variable: StoredArray | None) -> Iterator[NDArray[Any] | None]:
        if variable is None or not _is_vector(variable) or variable.size != count:
            return repeat(None)
        return (part.ravel() for part in rows_of(variable, rows, variable.shape.index(count)))

    def packets() -> Iterator[StoredPackets]:
        times_s: Iterator[NDArray[Any] | None] = repeat(None)
        if time_name and not options.get("rate_hz"):
            times_s = stamp_parts_s(time_name, variables[time_name], rows, options)
        parts = rows_of(csi, rows, order[0]), times_s, beside(variables.get("rssi_dbm"))
        reported = _reported_parts(variables, count, rows)
        for part, time_s, rssi_dbm in zip(*parts, strict=False):
            values = _by_link(part.transpose(order).reshape(stored_shape), axis.split)
            values = values if axis.slots is None else values.take(axis.slots, 2)
            yield values, time_s, rssi_dbm, next(reported, {})

    subcarriers = axis.tones
    if subcarriers is None:
        named = _named_tones(variables, tones)
        subcarriers = np.arange(tones) if named is None else named
        subcarriers = subcarriers if axis.slots is None else subcarriers[axis.slots]
    receivers = csi.shape[roles.index(LINK)] if {LINK, TRANSMITTER} <= set(roles) else 1
    stream = _stream(variables.get("metadata"), receivers, links)
    return StoredStream(stream, subcarriers, packets(), time_name=time_name, declared=count)


def _by_link(values: NDArray[Any], split: tuple[int, ...] | None) -> NDArray[Any]:
    """`(packet, link, tone)`, with the links that shared the tone axis parted."""
    if not split:
        return values
    values = values.reshape(len(values), *split)
    return values.swapaxes(1, 2) if split[0] == -1 else values


def _named_tones(variables: Variables, count: int) -> Int64s | None:
    named = variables.get("subcarriers")
    if not (named and _is_vector(named) and named.size == count):
        return None
    tones = named.load().ravel().astype(np.int64)
    # Those that repeat are not tone numbers, but frequencies in GHz or the like.
    return tones if len(np.unique(tones)) == count else np.arange(count)


def _reported_parts(
    variables: Variables, count: int, rows: int
) -> Iterator[dict[str, NDArray[Any]]]:
    """The variables that are named as in `Capture.reported` and fit it, `rows` at a time."""
    parts = {}
    for name in filter(variables.__contains__, REPORTED_TYPES):
        variable = variables[name]
        if name == "antenna_rssi_dbm":
            if variable.kind in "iuf" and variable.shape[:-1] == (count,):
                parts[name] = rows_of(variable, rows)
        elif _is_vector(variable) and variable.size == count:
            parts[name] = map(np.ravel, rows_of(variable, rows, variable.shape.index(count)))
    for arrays in zip(*parts.values(), strict=True):
        yield dict(zip(parts, arrays, strict=True))


def _ordered(csi: StoredArray, roles: list[int]) -> tuple[list[int], tuple[int, int, int]]:
    """The axes in our order, and the numbers of packets, links and tones."""
    order = sorted(range(len(roles)), key=roles.__getitem__)
    count = csi.shape[order[0]]
    tones = csi.shape[order[-1]] if SUBCARRIER in roles else 1
    if (values := csi.size // count) > MAX_PACKET_VALUES:
        raise CaptureError(f"a packet of {values} values is past the limit of {MAX_PACKET_VALUES}")
    return order, (count, values // tones, tones)


def _one_clip(
    csi: StoredArray, roles: list[int], clip: int | None
) -> tuple[StoredArray, list[int]]:
    if CLIP not in roles:
        if clip is not None:
            raise CaptureError(f"its array of {shape_text(csi.shape)} has no clip axis; see --axes")
        return csi, roles
    axis = roles.index(CLIP)
    count = csi.shape[axis]
    if (clip is None and count > 1) or (clip or 0) >= count:
        raise CaptureError(
            f"holds {count} clips; choose one with --clip, from 0 to {count - 1},"
            " or give the file to train or evaluate in place of a label file"
        )
    return as_stored_array(np.moveaxis(csi.load(), axis, 0)[clip or 0]), roles[:axis] + roles[
        axis + 1 :
    ]


def _is_vector(variable: StoredArray) -> bool:
    return variable.kind in "iuf" and variable.size == max(variable.shape, default=0)


def _stream(metadata: StoredArray | None, receivers: int, links: int) -> Stream:
    """The stream that `write` described; another program's `metadata` is ignored."""
    try:
        text = metadata.load().item() if metadata and metadata.kind == "U" else "{}"
        described = json.loads(text)
        version = described["stillroom_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return Stream(receive_antennas=receivers)
    if version != ARRAY_FILE_VERSION:
        raise CaptureError(f"is an array file of version {version}; upgrade Stillroom to read it")

    def number(key: str) -> int | None:
        return value if isinstance(value := described.get(key), int) and value > 0 else None

    receivers = number("receive_antennas") or 1
    return Stream(
        format=str(described.get("format", "array")),
        sender=str(described.get("sender", "")),
        kind=str(described.get("kind", "")),
        channel=number("channel"),
        bandwidth_mhz=number("bandwidth_mhz"),
        receive_antennas=receivers if links % receivers == 0 else 1,
        simulated=bool(described.get("simulated")),
    )
