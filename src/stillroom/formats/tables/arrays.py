"""Reads a capture from named arrays: ours, ESPectre's, or a researcher's own."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError, SettingError
from stillroom.formats.decoding.parser import ABSENT, CLOCK_NS, RECORD_COLUMNS, Tally
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.array_files import StoredArray

ARRAY_FILE_VERSION = 1
MAX_PACKET_VALUES = 1 << 17
BLOCK_VALUES = 1 << 18
TIME_NAMES = ("time_s", "time", "times", "timestamp", "timestamps", "t")
ASK_FOR_RATE = "give the packets per second with --rate (rate_hz in Python)"

_MOST_LINKS = 16
_LONGEST_SPAN_S = 4e9
TIME, LINK, TRANSMITTER, SUBCARRIER = range(4)
_AXIS_ROLES = {
    "time": TIME,
    "packet": TIME,
    "link": LINK,
    "rx": LINK,
    "tx": TRANSMITTER,
    "subcarrier": SUBCARRIER,
    "tone": SUBCARRIER,
}

StoredPackets = tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]
"""CSI as `(time, link, subcarrier)`, with time stamps and RSSI where there are any."""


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
        clock, seen = _StampClock(), 0
        for stored, stamps, rssi_dbm in self.packets:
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
                if not seen:
                    self._check_unit(time_s[usable])
            seen += len(csi)
            block = Capture._unchecked(
                csi if in_order else csi.take(order, 2),
                time_s,
                self.subcarriers[order],
                None if rssi_dbm is None else rssi_dbm.astype(np.float32),
                self.stream,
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

    def _check_unit(self, stamps: NDArray[np.float64]) -> None:
        """Stamps whose name gives no unit, a whole unit or more apart, are hardly seconds."""
        has_no_unit = self.time_name in TIME_NAMES[1:]
        if has_no_unit and len(stamps) > 1 and np.median(np.diff(stamps)) >= 1:
            raise CaptureError(f"the unit of {self.time_name!r} is unclear; {ASK_FOR_RATE}")


class _StampClock:
    """Stamps in good order only need their start taken off; numba is loaded for the others."""

    def __init__(self) -> None:
        self._start_s: float | None = None
        self._recent_s = np.zeros(1)
        self._repair: Any = None

    def times_s(self, stamps_s: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._start_s is None:
            self._start_s = stamps_s[0]
        time_s: NDArray[np.float64] = stamps_s - self._start_s
        if np.abs(time_s).max() > _LONGEST_SPAN_S:
            raise CaptureError(f"its time stamps are not in seconds; {ASK_FOR_RATE}")
        if self._repair is None:
            joined_s = np.concatenate([self._recent_s, time_s])
            if (joined_s[1:] >= joined_s[:-1]).all():
                self._recent_s = joined_s[-64:]
                return time_s
            from stillroom.formats.decoding.clock import RadioClock

            self._repair = RadioClock(start_ns=round(self._recent_s[0] * 1e9))
            self._repaired_s(self._recent_s)
        return self._repaired_s(time_s).clip(min=self._recent_s[-1])

    def _repaired_s(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        table = np.full((len(time_s), RECORD_COLUMNS), ABSENT, np.int64)
        table[:, CLOCK_NS] = np.rint(time_s * 1e9)
        repaired_s: NDArray[np.float64] = self._repair.times_s(table)
        return repaired_s


def array_stream(variables: Mapping[str, StoredArray], options: ReadOptions) -> StoredStream:
    """Find the CSI, its axes, time, tones and RSSI; an error names the option to settle it."""
    name = _csi_name(variables, options.get("variable"))
    csi = variables[name]
    if not csi.size:
        raise CaptureError(f"holds no packets: its array is {_shape_text(csi.shape)}")
    vectors = {key for key, variable in variables.items() if key != name and _is_vector(variable)}
    time_name = next((key for key in TIME_NAMES if key in vectors), None)
    stamps = variables[time_name] if time_name else None
    is_ours = name == "csi" and "time_s" in variables
    roles = _roles_of(options.get("axes"), csi.shape, stamps.size if stamps else None, is_ours)
    order = sorted(range(len(roles)), key=roles.__getitem__)
    count = csi.shape[order[0]]
    tones = csi.shape[order[-1]] if SUBCARRIER in roles else 1
    links = csi.size // count // tones
    if links * tones > MAX_PACKET_VALUES:
        raise CaptureError(
            f"a packet of {links * tones} values is past the limit of {MAX_PACKET_VALUES}"
        )
    if stamps and stamps.size != count and not options.get("rate_hz"):
        raise CaptureError(f"has {count} packets but {stamps.size} time stamps; check --axes")
    rows = max(BLOCK_VALUES // (links * tones), 1)

    def beside(variable: StoredArray | None) -> Iterator[NDArray[Any] | None]:
        if variable is None or not _is_vector(variable) or variable.size != count:
            return repeat(None)
        return (part.ravel() for part in rows_of(variable, rows, variable.shape.index(count)))

    def packets() -> Iterator[StoredPackets]:
        parts = rows_of(csi, rows, order[0]), beside(stamps), beside(variables.get("rssi_dbm"))
        for part, time_s, rssi_dbm in zip(*parts, strict=False):
            yield part.transpose(order).reshape(-1, links, tones), time_s, rssi_dbm

    named = variables.get("subcarriers")
    is_named = named and _is_vector(named) and named.size == tones
    subcarriers = named.load().ravel().astype(np.int64) if named and is_named else np.arange(tones)
    if len(np.unique(subcarriers)) < tones:  # not tone numbers, but frequencies in GHz or the like
        subcarriers = np.arange(tones)
    receivers = csi.shape[roles.index(LINK)] if {LINK, TRANSMITTER} <= set(roles) else 1
    stream = _stream(variables.get("metadata"), receivers, links)
    return StoredStream(stream, subcarriers, packets(), time_name=time_name, declared=count)


def rows_of(variable: StoredArray, rows: int, axis: int = 0) -> Iterator[NDArray[Any]]:
    """The array in parts of `rows` along `axis`, read as they are needed where possible."""
    if axis == 0 and variable.stream:
        yield from variable.stream(rows)
        return
    array = variable.load()
    yield from np.split(array, range(rows, array.shape[axis], rows), axis)


def _is_vector(variable: StoredArray) -> bool:
    return variable.kind in "iuf" and variable.size == max(variable.shape, default=0)


def _shape_text(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "a single value"


def _csi_name(variables: Mapping[str, StoredArray], chosen: str | None) -> str:
    if chosen is None and "csi" in variables:
        chosen = "csi"
    numeric = [name for name, variable in variables.items() if variable.is_numeric]
    grids = [name for name in numeric if sum(n > 1 for n in variables[name].shape) > 1]
    if chosen in numeric or (chosen is None and len(grids or numeric) == 1):
        return chosen or (grids or numeric)[0]
    if chosen in variables or (variables and not numeric):
        raise CaptureError("holds text, cells or pickled objects, and only numbers are read")
    if not variables:
        raise CaptureError("holds no arrays")
    choices = ", ".join(
        f"{name} ({_shape_text(variables[name].shape)})" for name in (grids or numeric)[:12]
    )
    problem = f"has no variable {chosen!r}" if chosen else "has several arrays"
    raise CaptureError(f"{problem}; choose with --variable: {choices}")


def axis_roles(axes: str) -> list[int]:
    """What each axis that the option `axes` names stands for.

    >>> axis_roles("Tones, time") == [SUBCARRIER, TIME]
    True
    """
    words = [word.removesuffix("s") for word in axes.lower().replace(",", " ").split()]
    roles = [_AXIS_ROLES[word] for word in words if word in _AXIS_ROLES]
    if TIME not in roles or len(set(roles)) < len(words):
        raise SettingError(
            f"--axes {axes!r} must name time, and may name link (or rx and tx) and subcarrier"
        )
    return roles


def _roles_of(
    axes: str | None, shape: tuple[int, ...], stamps: int | None, is_ours: bool
) -> list[int]:
    """Without `axes`, the usual order is taken only where the shape leaves no doubt."""
    if axes is not None:
        roles = axis_roles(axes)
        if len(roles) != len(shape):
            raise CaptureError(f"--axes names {len(roles)} axes of {_shape_text(shape)}")
        return roles
    usual = (
        [TIME, *[LINK, TRANSMITTER][: len(shape) - 2], SUBCARRIER] if 2 <= len(shape) <= 4 else []
    )
    if usual and is_ours and shape[0] == stamps:
        return usual
    if usual:
        time_first = shape[0] == stamps if stamps else shape[0] > max(shape[1:])
        if time_first and math.prod(shape[1:-1]) <= min(_MOST_LINKS, shape[-1]):
            return usual
        if len(shape) == 2 and shape[1] == stamps:
            return [SUBCARRIER, TIME]
        if is_ours and stamps not in shape:
            return usual
    raise CaptureError(
        f"its array is {_shape_text(shape)}; name the axes in order with --axes,"
        " such as link,subcarrier,time"
    )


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
