"""Takes the signal strength, and what else a radio says of each packet, from the record table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.formats.decoding.parser import (
    AGC_GAIN,
    ANTENNA_MILLI_DBM,
    FFT_GAIN,
    NO_GAIN,
    NOISE_MILLI_DBM,
    RSSI_MILLI_DBM,
    WALL_CLOCK_NS,
    Int64s,
    RecordLayout,
)
from stillroom.jit import kernel

_COLUMNS = {"noise_dbm": NOISE_MILLI_DBM, "agc_gain": AGC_GAIN, "fft_gain": FFT_GAIN}


class ReportedColumns:
    """For one stream. Live blocks are small and many, so one call converts all of their levels."""

    def __init__(self, layout: RecordLayout) -> None:
        names = [name for name in layout.reported if name in _COLUMNS]
        antennas = layout.stream.receive_antennas * ("antenna_rssi_dbm" in layout.reported)
        columns = [RSSI_MILLI_DBM, *(_COLUMNS[name] for name in names)]
        self._columns = np.array(
            [*columns, *range(ANTENNA_MILLI_DBM, ANTENNA_MILLI_DBM + antennas)]
        )
        self._rows = list(enumerate(names, 1))
        self._antennas = antennas
        self._has_rssi = layout.has_rssi
        self._has_wall_clock = "wall_clock_s" in layout.reported

    def read(self, table: Int64s) -> tuple[NDArray[np.float32] | None, dict[str, NDArray[Any]]]:
        """A capture's `rssi_dbm` and `reported`."""
        reported: dict[str, NDArray[Any]] = {}
        if self._has_wall_clock:
            reported["wall_clock_s"] = _wall_clock_s(table)
        if not (self._has_rssi or self._rows):
            return None, reported
        levels = np.empty((len(self._columns), len(table)), np.float32)
        _convert(table, self._columns, levels)
        for row, name in self._rows:
            reported[name] = levels[row]
        if self._antennas:
            reported["antenna_rssi_dbm"] = levels[-self._antennas :].T
        return levels[0] if self._has_rssi else None, reported


@kernel
def _convert(table: Int64s, columns: Int64s, levels: NDArray[np.float32]) -> None:
    for index, column in enumerate(columns):
        absent, unit = (NO_GAIN, 1) if column in (AGC_GAIN, FFT_GAIN) else (0, 1000)
        for row in range(len(table)):
            value = table[row, column]
            levels[index, row] = np.nan if value == absent else value / unit


@kernel
def _wall_clock_s(table: Int64s) -> NDArray[np.float64]:
    clock_s = np.empty(len(table))
    for row in range(len(table)):
        seconds, nanoseconds = divmod(table[row, WALL_CLOCK_NS], 10**9)
        clock_s[row] = seconds + nanoseconds / 1e9 if seconds or nanoseconds else np.nan
    return clock_s
