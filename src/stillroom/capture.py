"""`Capture`: packets of one stream, be they a whole file or a live block."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillroom.errors import CaptureError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_RATE_HZ = 2.0
"""A slower stream cannot be watched."""
GAP_S = 3.0
"""A stream that is silent for longer has a gap. At 2 packets/s this is five lost in a row."""

REPORTED_TYPES = {
    "agc_gain": np.float32,
    "fft_gain": np.float32,
    "noise_dbm": np.float32,
    "antenna_rssi_dbm": np.float32,
    "wall_clock_s": np.float64,
}
"""What `Capture.reported` may hold."""

_REAL = (float, int, np.floating, np.integer)


@dataclass(frozen=True, kw_only=True)
class Stream:
    """The packets of one sender whose CSI is comparable. Equal streams have equal shapes."""

    format: str = "array"
    """The radio's format, such as `intel5300`."""
    sender: str = ""
    """A MAC address or a node id; empty where the format names none."""
    kind: str = ""
    """What keeps it apart from the sender's other streams, such as `3x2 20MHz` or `LLTF`."""
    channel: int | None = field(default=None, compare=False)
    """The Wi-Fi channel's number, where the format has it."""
    bandwidth_mhz: int | None = field(default=None, compare=False)
    receive_antennas: int = field(default=1, compare=False)
    """Link `r * (links // receive_antennas) + x` joins receive antenna r and transmit stream x."""
    simulated: bool = field(default=False, compare=False)
    """Whether the simulator made it."""

    @property
    def name(self) -> str:
        """As `stillroom info` lists it."""
        return " ".join(part for part in (self.sender, self.kind) if part) or self.format


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, slots=True)
class Capture:
    """Channel state information over time.

    Lists and arrays of any numeric type are converted. `CaptureError` is raised if the shapes
    disagree, time runs backwards or is not finite, or the tones are out of order.

    >>> capture = Capture(
    ...     csi=np.ones((100, 1, 52)), time_s=np.arange(100) / 50, subcarriers=range(52)
    ... )
    >>> capture
    <Capture array: 100 packets x 1 link x 52 tones, amplitude, 0 to 1.98 s>
    >>> len(capture.between(1.0, 1.5)), capture[-1].csi.shape, capture.rate_hz
    (25, (1, 1, 52), 50.0)
    """

    csi: NDArray[Any]
    """`(time, link, subcarrier)`: complex64, or float32 for amplitude-only data."""
    time_s: NDArray[np.float64]
    """`(time,)`: seconds from the first record of the file or source; never decreases."""
    subcarriers: NDArray[np.integer[Any]]
    """`(subcarrier,)`: tone numbers, ascending, without null and junk tones."""
    rssi_dbm: NDArray[np.float32] | None = None
    """`(time,)`: signal strength, where the format has it; NaN for a packet that lacks it."""
    reported: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """What else the radio said of each packet, as far as its format has it; NaN where one lacks it.

    `agc_gain` and `fft_gain` are in the radio's own steps, `noise_dbm` is its noise floor, and
    `wall_clock_s` counts from 1970. They are `(time,)`; `antenna_rssi_dbm` is `(time, antenna)`.
    """
    stream: Stream = Stream()
    """Who sent the packets, and how."""

    def __post_init__(self) -> None:
        csi = _numbers("csi", self.csi, "iufc")
        if csi.ndim != 3 or 0 in csi.shape[1:]:
            hint = "; for one link, pass csi[:, None, :]" * (csi.ndim == 2)
            raise CaptureError(f"csi must be (time, link, subcarrier), not {csi.shape}{hint}")
        if not isinstance(self.stream, Stream):
            raise CaptureError(f"stream must be a Stream, not {type(self.stream).__name__}")
        converted = {
            "csi": np.ascontiguousarray(csi, np.complex64 if csi.dtype.kind == "c" else np.float32),
            "time_s": _checked_times_s(_along("time_s", self.time_s, csi, 0, np.float64)),
            "subcarriers": _checked_tones(_along("subcarriers", self.subcarriers, csi, 2, None)),
        }
        if self.rssi_dbm is not None:
            converted["rssi_dbm"] = _along("rssi_dbm", self.rssi_dbm, csi, 0, np.float32)
        object.__setattr__(self, "reported", _checked_reported(self.reported, csi))
        for name, array in converted.items():
            object.__setattr__(self, name, array)

    @staticmethod
    def _unchecked(
        csi: NDArray[Any],
        time_s: NDArray[np.float64],
        subcarriers: NDArray[np.integer[Any]],
        rssi_dbm: NDArray[np.float32] | None,
        stream: Stream,
        reported: Mapping[str, NDArray[Any]] | None = None,
    ) -> "Capture":
        """For the live path, where a decoder or an existing capture vouches for the arrays."""
        capture, assign = object.__new__(Capture), object.__setattr__
        assign(capture, "csi", csi)
        assign(capture, "time_s", time_s)
        assign(capture, "subcarriers", subcarriers)
        assign(capture, "rssi_dbm", rssi_dbm)
        assign(capture, "reported", reported or {})
        assign(capture, "stream", stream)
        return capture

    def __repr__(self) -> str:
        sizes = zip(self.csi.shape, ("packet", "link", "tone"), strict=True)
        facts = [" x ".join(f"{size} {noun}{'s' * (size != 1)}" for size, noun in sizes)]
        facts.append("complex" if self.csi.dtype.kind == "c" else "amplitude")
        facts += [f"{self.time_s[0]:g} to {self.time_s[-1]:g} s"] if len(self) else []
        facts += ["simulated"] * self.stream.simulated
        return f"<Capture {self.stream.name}: {', '.join(facts)}>"

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, packets: slice | ArrayLike) -> "Capture":
        """The packets that a number, slice, mask or ascending list chooses, on the same clock."""
        is_plain = isinstance(packets, slice) and packets.step is None
        rows: Any = packets if is_plain else _chosen_rows(packets, len(self))
        try:
            csi = self.csi[rows]
        except TypeError as error:
            raise CaptureError("a slice counts packets; between() takes seconds") from error
        rssi_dbm = None if self.rssi_dbm is None else self.rssi_dbm[rows]
        reported = self.reported and {name: each[rows] for name, each in self.reported.items()}
        time_s = self.time_s[rows]
        return Capture._unchecked(csi, time_s, self.subcarriers, rssi_dbm, self.stream, reported)

    def between(self, start_s: float, end_s: float) -> "Capture":
        """The packets from `start_s` up to, but not including, `end_s`."""
        if not all(isinstance(s, _REAL) and not math.isnan(s) for s in (start_s, end_s)):
            raise CaptureError(f"a span needs two times, not {start_s} and {end_s}")
        first, last = np.searchsorted(self.time_s, [start_s, end_s])
        return self[first:last]

    # Both go through the package's lazy names, so that this module needs no higher layer to load.
    def plot(self, path: str | os.PathLike[str] | None = None, **options: Any) -> "Figure":
        """As `stillroom.plot`: `capture.plot("walk.png", show="doppler")`."""
        figure: Figure = import_module("stillroom").plot(self, path, **options)
        return figure

    def write(self, path: str | os.PathLike[str], **options: Any) -> None:
        """As `stillroom.write`: `capture.write("walk.npz")`."""
        import_module("stillroom").write(self, path, **options)

    @property
    def amplitude(self) -> NDArray[np.float32]:
        """`(time, link, subcarrier)`: the magnitude of `csi`, in the radio's own units."""
        amplitude: NDArray[np.float32] = np.abs(self.csi)
        return amplitude

    @property
    def duration_s(self) -> float:
        """From the first packet to the last."""
        return float(self.time_s[-1] - self.time_s[0]) if len(self) else 0.0

    @property
    def rate_hz(self) -> float | None:
        """Mean packets per second; None for a single packet or a stuck clock."""
        return (len(self) - 1) / self.duration_s if self.duration_s else None


def concatenate(blocks: Sequence[Capture]) -> Capture:
    """Join consecutive blocks of one stream; `CaptureError` if they are not that."""
    if not len(blocks):
        raise CaptureError("there are no blocks to join")
    first = blocks[0]
    if len(blocks) == 1:
        return first
    shape, dtype = first.csi.shape[1:], first.csi.dtype
    for block in blocks:
        if block.stream is not first.stream and block.stream != first.stream:
            raise CaptureError(f"cannot join {first} and {block}: their streams differ")
        if block.csi.shape[1:] != shape or block.csi.dtype != dtype:
            raise CaptureError(f"cannot join {first} and {block}: their packets differ in kind")
        tones = block.subcarriers
        if tones is not first.subcarriers and (tones != first.subcarriers).any():
            raise CaptureError(f"cannot join {first} and {block}: their tones differ")
    time_s = np.concatenate([block.time_s for block in blocks])
    _require_order(time_s)
    rssi_dbm = [block.rssi_dbm for block in blocks if block.rssi_dbm is not None]
    return Capture._unchecked(
        np.concatenate([block.csi for block in blocks]),
        time_s,
        first.subcarriers,
        np.concatenate(rssi_dbm) if len(rssi_dbm) == len(blocks) else None,
        first.stream,
        join_reported([block.reported for block in blocks]) if first.reported else None,
    )


def join_reported(parts: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """What all of several blocks have in `reported`, end to end."""
    joined = {}
    for name in parts[0]:
        try:
            joined[name] = np.concatenate([part[name] for part in parts])
        except (KeyError, ValueError):  # a block lacks it, or has it for other antennas
            continue
    return joined


def _numbers(name: str, values: ArrayLike, kinds: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise CaptureError(f"{name} has rows of different lengths") from error
    if array.dtype.kind not in kinds:
        wanted = "numbers" if "c" in kinds else "real numbers"
        raise CaptureError(f"{name} must hold {wanted}, not {array.dtype.name}")
    return array


def _along(name: str, values: ArrayLike, csi: NDArray[Any], axis: int, dtype: Any) -> NDArray[Any]:
    array = _numbers(name, values, "iuf")
    if array.shape != (csi.shape[axis],):
        raise CaptureError(
            f"{name} is {array.shape}, but csi is {csi.shape} as (time, link, subcarrier),"
            f" which needs ({csi.shape[axis]},)"
        )
    return np.ascontiguousarray(array, dtype)


def _checked_reported(reported: Any, csi: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if not isinstance(reported, Mapping) or not reported.keys() <= REPORTED_TYPES.keys():
        raise CaptureError(f"reported must be a dict with keys from {', '.join(REPORTED_TYPES)}")
    checked = {}
    for name, values in reported.items():
        if name != "antenna_rssi_dbm":
            checked[name] = _along(name, values, csi, 0, REPORTED_TYPES[name])
            continue
        array = _numbers(name, values, "iuf")
        if array.ndim != 2 or len(array) != len(csi):
            raise CaptureError(f"{name} is {array.shape}, but must be ({len(csi)}, antennas)")
        checked[name] = np.ascontiguousarray(array, REPORTED_TYPES[name])
    return checked


def _checked_times_s(time_s: NDArray[np.float64]) -> NDArray[np.float64]:
    if not (is_finite := np.isfinite(time_s)).all():
        packet = is_finite.argmin()
        raise CaptureError(f"time_s must be finite, but is {time_s[packet]} at packet {packet}")
    _require_order(time_s)
    return time_s


def _require_order(time_s: NDArray[np.float64]) -> None:
    if (falls := time_s[1:] < time_s[:-1]).any():
        packet = falls.argmax() + 1
        step = f"from {time_s[packet - 1]} to {time_s[packet]} s"
        raise CaptureError(f"time_s runs backwards at packet {packet}, {step}")


def _checked_tones(tones: NDArray[Any]) -> NDArray[np.int64]:
    if tones.dtype.kind == "f" and not ((np.abs(tones) < 2.0**63) & (tones == tones.round())).all():
        raise CaptureError("subcarriers must be whole tone numbers")
    if (tones[1:] <= tones[:-1]).any():
        raise CaptureError("subcarriers must ascend, each tone once; sort them, and csi with them")
    return tones.astype(np.int64, copy=False)


def _chosen_rows(packets: Any, count: int) -> NDArray[np.intp]:
    if isinstance(packets, int | np.integer) and not -count <= packets < count:
        raise IndexError(f"there is no packet {packets} in a capture of {count}")
    try:
        rows = np.atleast_1d(np.arange(count)[packets])
    except (IndexError, TypeError, ValueError) as error:
        hint = "an index chooses packets; choose links and tones from .csi"
        raise CaptureError(hint if isinstance(packets, tuple) else f"bad index: {error}") from error
    if rows.ndim != 1 or (rows[1:] < rows[:-1]).any():
        raise CaptureError("an index must keep the packets in one row, in the order of time")
    return rows
