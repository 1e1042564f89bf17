"""What a user can say about how a capture is to be read."""

import math
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypedDict, cast

from stillroom.capture import Stream
from stillroom.errors import SettingError

NEXMON_CHIPS = ("bcm43455c0", "bcm4339", "bcm4358", "bcm4366c0")
TIME_UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
VALUE_FORMS = (
    "amplitude",
    "db",
    "power",
    "real-imag",
    "imag-real",
    "amplitude-phase",
    "db-phase",
    "power-phase",
    "real-then-imag",
    "imag-then-real",
    "amplitude-then-phase",
    "db-then-phase",
    "power-then-phase",
)
"""Two parts take turns, or with `then` each has half of the numbers."""
COLUMN_OPTIONS = ("csi_columns", "time_column", "sender_column", "rssi_column")


class ReadOptions(TypedDict, total=False):
    """The keywords of every function that reads captures. None is the same as leaving one out."""

    sender: str | int | None
    """Keep only this MAC address or node id."""
    stream: str | None
    """Keep only the streams whose name has all of these words, such as `3x2`."""
    rate_hz: float | None
    """Packets per second of each sender; replaces the file's clock."""
    variable: str | None
    """The array that holds the CSI in an .npz, MATLAB or HDF5 file."""
    axes: str | None
    """An array's axis order, such as `link,subcarrier,time`."""
    clip: int | None
    """Which clip of an array with a clip axis, counting from 0."""
    clip_labels: str | None
    """The variable or array file with a label for each clip, where no variable is named so."""
    csi_columns: str | None
    """A table's CSI: names, patterns such as `amp*`, `FIRST:LAST`, or positions from 1."""
    values: str | None
    """What the numbers are, such as `amplitude`, `db`, `imag-real` or `real-then-imag`."""
    links: int | None
    """How many links share each row of a table, or the tone axis of an array."""
    time_column: str | None
    """A table's clock; `none` for no column, as in the next two."""
    sender_column: str | None
    """The column that keeps a table's streams apart."""
    rssi_column: str | None
    """A table's signal strength in dBm."""
    time_unit: str | None
    """Of a table's clock: `s`, `ms`, `us` or `ns`."""
    chip: str | None
    """The Nexmon chip, where its firmware reports an unknown id."""
    scaled: bool
    """Scale Intel 5300 values by the received power, undoing the gain control."""
    raw: bool
    """Keep every slot in stored order, nulls and junk too; `subcarriers` then counts slots."""


def checked_options(options: ReadOptions) -> ReadOptions:
    """The options that are set, in one spelling; `SettingError` for a wrong keyword or value.

    >>> checked_options({"chip": "4339", "sender": None})
    {'chip': 'bcm4339'}
    """
    known = list(ReadOptions.__annotations__)
    if unknown := next((name for name in options if name not in known), None):
        choices = ", ".join(get_close_matches(unknown, known, 1) or known)
        raise SettingError(f"{unknown!r} is not an option for reading; use {choices}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name in ("stream", "variable", "axes", "clip_labels", *COLUMN_OPTIONS):
        if not isinstance(given.get(name, ""), str):
            raise SettingError(f"{name} must be text, not {given[name]!r}")
    for name, allowed in (("values", VALUE_FORMS), ("time_unit", tuple(TIME_UNITS_S))):
        if given.get(name, allowed[0]) not in allowed:
            raise SettingError(f"unknown {name} {given[name]!r}; choose {', '.join(allowed)}")
    if not (isinstance(links := given.get("links", 1), Integral) and int(links) >= 1):
        raise SettingError(f"links must be a whole number from 1, not {links!r}")
    rate_hz = given.get("rate_hz", 1)
    if not (isinstance(rate_hz, Real) and 1e-3 <= float(rate_hz) < math.inf):
        raise SettingError(f"the rate must be at least 0.001 packets/s, not {rate_hz!r}")
    if not (isinstance(clip := given.get("clip", 0), Integral) and int(clip) >= 0):
        raise SettingError(f"the clip is a number from 0, not {clip!r}")
    if "chip" in given:
        given["chip"] = "bcm" + str(given["chip"]).lower().removeprefix("bcm")
        if given["chip"] not in NEXMON_CHIPS:
            chips = ", ".join(NEXMON_CHIPS)
            raise SettingError(f"unknown chip {options['chip']!r}; choose {chips}")
    return cast(ReadOptions, given)


def is_selected(stream: Stream, options: ReadOptions) -> bool:
    """Whether `sender` and `stream` keep this stream.

    >>> is_selected(Stream(kind="3x2 20MHz"), {"stream": "3X2"})
    True
    """
    sender = options.get("sender")
    if sender is not None and _digits(str(sender)) != _digits(stream.sender):
        return False
    return set((options.get("stream") or "").lower().split()) <= set(stream.name.lower().split())


def _digits(sender: str) -> str:
    return "".join(filter(str.isalnum, sender.lower()))
