"""Finds the columns that hold what `Capture.reported` does, by their names."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from stillroom.formats.decoding.parser import (
    AGC_GAIN,
    FFT_GAIN,
    NO_GAIN,
    NOISE_MILLI_DBM,
    WALL_CLOCK_NS,
    Int64s,
)
from stillroom.formats.tables.text.columns import Column

_TITLES = {
    "agc_gain": "agc( gain)?",
    "fft_gain": "fft gain",
    "noise_dbm": "noise (floor( dbm)?|dbm)",
    "antenna_rssi_dbm": r"antenna \d+ rssi dbm",
    "wall_clock_s": "wall clock s",
}
_RECORD_COLUMNS = {
    "agc_gain": (AGC_GAIN, 1, NO_GAIN),
    "fft_gain": (FFT_GAIN, 1, NO_GAIN),
    "noise_dbm": (NOISE_MILLI_DBM, 1000, 0),
    "wall_clock_s": (WALL_CLOCK_NS, 10**9, 0),
}
"""The column of the record table, its steps per unit, and what it holds if the value is absent."""
_LARGEST = 4.5e9


def find_reported(others: Sequence[Column]) -> dict[str, list[Column]]:
    """By the key of `Capture.reported`, among the columns that hold no CSI."""
    found = {
        name: [column for column in others if re.fullmatch(title, " ".join(column.words))]
        for name, title in _TITLES.items()
    }
    return {name: columns for name, columns in found.items() if columns}


def read_reported(
    columns: Mapping[str, Sequence[Column]], numbers: Callable[[Column], NDArray[np.float64]]
) -> dict[str, NDArray[np.float64]]:
    """Of a batch of rows, given the `numbers` that it has in a column."""
    reported = {}
    for name, own in columns.items():
        is_by_antenna = name == "antenna_rssi_dbm"
        values = np.column_stack([*map(numbers, own)]) if is_by_antenna else numbers(own[0])
        if name == "noise_dbm":  # some firmware prints it unsigned
            values = np.where(values > 127, values - 256, values)
        reported[name] = np.where(np.abs(values) < _LARGEST, values, np.nan)
    return reported


def fill_reported(table: Int64s, reported: Mapping[str, NDArray[np.float64]]) -> tuple[str, ...]:
    """Put into a record table what it has room for, and return the names of that."""
    names = tuple(name for name in reported if name in _RECORD_COLUMNS)
    for name in names:
        column, steps, absent = _RECORD_COLUMNS[name]
        table[:, column] = np.nan_to_num(np.rint(reported[name] * steps), nan=absent)
    return names
