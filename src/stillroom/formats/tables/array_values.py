"""What a real array's numbers are. Phases, labels and features look like CSI by their shape."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.array_files import StoredArray, as_stored_array
from stillroom.formats.tables.values import named_form

SAMPLE_VALUES = 1 << 15
"""So many of an array's first values are judged."""

_PHASE_NAME = re.compile(r"phase|(?<![a-z])(?:pha|phs|ang|angles?)(?![a-z])", re.IGNORECASE)
_NEGATIVE_SHARE = 0.05
"""A filter's ringing, or a fade on a logarithmic scale, takes a few amplitudes below zero."""
_PROMISED_NEGATIVE_SHARE = 0.3
_FEATURE_SPREAD = 1e3
_COUNTING_PACKETS = 20


def is_named_phase(name: str) -> bool:
    """Such as `CSIphase` or `csi_ang`."""
    return bool(_PHASE_NAME.search(name)) and "amp" not in name.lower()


def as_csi(name: str, stored: StoredArray, values: str | None) -> StoredArray:
    """Amplitudes or complex values, of numbers in the form `values`.

    Pairs lie along the last axis, which is gone if it held just one pair.
    """
    if values in (None, "amplitude") or not (stored.size and stored.shape):
        return stored
    numbers = stored.load().reshape(-1, stored.shape[-1])
    numbers = numbers.astype(np.result_type(numbers, np.float32), copy=False)
    form = named_form(str(values), numbers[:SAMPLE_VALUES], repr(name))
    csi = form.csi(numbers).reshape(*stored.shape[:-1], -1)
    return as_stored_array(csi[..., 0] if stored.shape[-1] == 2 == form.numbers_per_value else csi)


def check_amplitudes(name: str, packets: NDArray[Any], *, is_promised: bool) -> None:
    """Refuse real `(packet, value)` that cannot be amplitudes.

    If the file `is_promised` to hold amplitudes, only phases and signed values are refused.
    """
    rows = packets[np.isfinite(packets).all(axis=1)].astype(np.float64)
    if not rows.size:
        return
    between = f"its values lie between {rows.min():.3g} and {rows.max():.3g}"
    seen: str | None
    if is_named_phase(name):
        seen = f"it is named as phases, and {between}"
    elif _fill_a_turn(rows, -math.pi) or _fill_a_turn(rows, 0):
        seen = f"{between}, like phases"
    elif (rows < 0).mean() > (_PROMISED_NEGATIVE_SHARE if is_promised else _NEGATIVE_SHARE):
        seen = f"{between}, like I and Q, decibels, cleaned phases or standardised features"
    else:
        seen = None if is_promised else _unlike_amplitudes(rows)
    if seen:
        raise CaptureError(
            f"{name!r} does not look like CSI: {seen}; choose another array with --variable,"
            " or say what they are with --values, such as amplitude, db or real-imag"
        )


def _fill_a_turn(rows: NDArray[np.float64], start: float) -> bool:
    """Phases wrap, so they are as common at both ends of their range as anywhere."""
    eighths = np.histogram(rows, 8, (start - 0.01, start + 2 * math.pi + 0.01))[0]
    is_spread = eighths.sum() == rows.size and min(eighths[0], eighths[-1]) > rows.size / 16
    return bool(is_spread and (rows % 1).any())


def _unlike_amplitudes(rows: NDArray[np.float64]) -> str | None:
    if np.array_equal(np.unique(rows), (0, 1)):
        return "its values are all 0 or 1, like labels"
    counting = (np.diff(rows, axis=0) > 0).all(axis=0)
    if len(rows) >= _COUNTING_PACKETS and 0 < counting.sum() <= 3 < rows.shape[1]:
        return f"value {counting.argmax()} of each packet counts upwards, like a clock or an index"
    levels = np.median(rows, axis=0)
    if (levels > 0).any():
        # Quartiles, since null tones can hold anything.
        small, large = np.percentile(levels[levels > 0], [25, 75])
        if large > _FEATURE_SPREAD * small:
            return f"some columns lie near {small:.2g} and others near {large:.2g}, like features"
    return None
