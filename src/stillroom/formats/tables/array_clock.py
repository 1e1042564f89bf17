"""Finds an array file's time stamps and their unit, and puts them in order."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import ABSENT, CLOCK_NS, RECORD_COLUMNS
from stillroom.formats.options import TIME_UNITS_S, ReadOptions
from stillroom.formats.tables.array_choice import Variables
from stillroom.formats.tables.array_files import StoredArray, rows_of
from stillroom.formats.tables.names import TIME_NAMES, is_time_name, words_of
from stillroom.formats.tables.time_units import (
    ASK_FOR_RATE,
    may_be_seconds,
    named_unit,
    unclear_unit_message,
    unix_unit,
)

_LONGEST_SPAN_S = 4e9


def find_time_name(variables: Variables, csi: str) -> str | None:
    """One of `TIME_NAMES`, or else a clock's name on a list as long as an axis of the CSI."""
    lists = [
        name
        for name, variable in variables.items()
        if name != csi
        and variable.kind in "iufM"
        and variable.size == max(variable.shape, default=0)
    ]
    lengths = set(variables[csi].shape) - {1}
    others = (name for name in lists if is_time_name(name) and variables[name].size in lengths)
    return next(chain(filter(lists.__contains__, TIME_NAMES), others), None)


def stamp_parts_s(
    name: str, stamps: StoredArray, rows: int, options: ReadOptions
) -> Iterator[NDArray[np.float64]]:
    """In seconds, `rows` at a time."""
    unit = options.get("time_unit") or named_unit(words_of(name))
    for part in rows_of(stamps, rows, stamps.shape.index(stamps.size)):
        if stamps.kind == "M":
            yield (part.ravel() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            continue
        numbers = part.ravel().astype(np.float64)
        unit = unit or _evident_unit(name, numbers[np.isfinite(numbers)])
        yield numbers * TIME_UNITS_S[unit]


def _evident_unit(name: str, stamps: NDArray[np.float64]) -> str:
    step = max(float(np.median(np.diff(stamps))), 0) if len(stamps) > 1 else 0
    if len(stamps) and (unit := unix_unit(float(np.median(stamps)), step)):
        return unit
    if not may_be_seconds(step):
        raise CaptureError(unclear_unit_message(name))
    return "s"


class StampClock:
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
