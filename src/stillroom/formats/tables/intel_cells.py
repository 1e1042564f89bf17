"""The cell array of structs that the Intel tool's `read_bf_file` returns, saved from MATLAB.

A struct holds all that its record did, so it is packed back into one. Streams, the clock and
scaling are then those of the log that it came from.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import Tally
from stillroom.formats.tables.array_choice import Variables, csi_name
from stillroom.formats.tables.array_files import Cell

_HEADER = struct.Struct("<IH2xBBBBBbBBHH")
_FIELDS = (
    "timestamp_low",
    "bfee_count",
    "Nrx",
    "Ntx",
    "rssi_a",
    "rssi_b",
    "rssi_c",
    "noise",
    "agc",
)
_IN_ANTENNA_ORDER = 0b10_01_00


def intel_structs(variables: Variables, chosen: str | None) -> list[Cell]:
    """The cells of the CSI's variable, if any of them has the tool's fields."""
    if not any(variable.cells for variable in variables.values()):
        return []
    variable = variables[csi_name(variables, chosen)]
    cells = variable.cells() if variable.cells else []
    is_intel = any(isinstance(cell, dict) and {"csi", *_FIELDS} <= set(cell) for cell in cells)
    return cells if is_intel else []


def intel_records(cells: Sequence[Cell], tally: Tally) -> Iterator[bytes]:
    """As the tool's log holds them. A struct that makes no record is counted."""
    for cell in cells:
        if not len(cell):  # The tool makes room for more packets than it finds.
            continue
        try:
            yield _record(dict(cell))
        except (KeyError, TypeError, ValueError, OverflowError, struct.error):
            tally.skipped["cell that holds no whole packet"] += 1


def _record(fields: Mapping[str, NDArray[Any]]) -> bytes:
    numbers = [int(fields[name].item()) for name in _FIELDS]
    receivers, transmitters = numbers[2:4]
    if fields["csi"].shape != (transmitters, receivers, 30):
        raise ValueError("the shape is not the one that the struct states")
    csi = np.ascontiguousarray(fields["csi"].T, np.complex128).view(np.float64)
    if not np.isfinite(csi).all():
        raise ValueError("a value is not a number")
    if (csi != np.rint(csi).clip(-128, 127)).any():
        raise CaptureError(
            "its structs hold changed values, not the radio's; save the CSI as a plain array"
        )
    bits = np.unpackbits(csi.astype(np.int8).view(np.uint8).reshape(30, -1), 1, bitorder="little")
    matrix = np.packbits(np.hstack([np.zeros((30, 3), np.uint8), bits]), bitorder="little")
    antennas = [int(number) - 1 for number in fields["perm"].ravel()[:receivers]]
    # The tool has put the chains in order, unless they skip an antenna.
    selection = _IN_ANTENNA_ORDER
    if sorted(antennas) != list(range(receivers)):
        selection = sum(antenna << 2 * chain for chain, antenna in enumerate(antennas))
    header = _HEADER.pack(*numbers, selection, len(matrix), int(fields["rate"].item()))
    return struct.pack(">HB", 1 + len(header) + len(matrix), 0xBB) + header + matrix.tobytes()
