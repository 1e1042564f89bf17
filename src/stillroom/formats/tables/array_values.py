"""Real arrays that are kept beside CSI and look like it by shape: phases, labels and features."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PHASE_NAME = re.compile(r"phase|(?<![a-z])(?:pha|phs|ang|angles?)(?![a-z])", re.IGNORECASE)
_SAMPLE_VALUES = 1 << 15
_NEGATIVE_SHARE = 0.05
"""A filter's ringing, or a fade on a logarithmic scale, takes a few amplitudes below zero."""
_FEATURE_SPREAD = 1e3
_COUNTING_PACKETS = 20


def is_named_phase(name: str) -> bool:
    """Such as `CSIphase` or `csi_ang`."""
    return bool(_PHASE_NAME.search(name)) and "amp" not in name.lower()


def why_no_amplitudes(name: str, packets: NDArray[Any]) -> str | None:
    """What shows that real `(time, link, subcarrier)` values are no amplitudes, if anything does.

    >>> why_no_amplitudes("x", np.linspace(-3, 3, 60).reshape(2, 1, 30))
    'its values lie between -3 and 3, like phases'
    """
    rows = packets.reshape(len(packets), -1)
    rows = rows[: max(_SAMPLE_VALUES // rows.shape[1], _COUNTING_PACKETS)].astype(np.float64)
    rows = rows[np.isfinite(rows).all(axis=1)]
    if not rows.size:
        return None
    low, high = rows.min(), rows.max()
    between = f"its values lie between {low:.3g} and {high:.3g}"
    if is_named_phase(name):
        return f"its name says that it holds phases, and {between}"
    if (rows < 0).mean() > _NEGATIVE_SHARE:
        if math.pi / 2 < max(-low, high) < math.pi + 0.01:
            return f"{between}, like phases"
        return f"{between}, like I and Q, decibels, unwrapped phases or standardised features"
    if low < 0.1 and 2 * math.pi - 0.1 < high < 2 * math.pi + 0.001:
        return f"{between}, like phases"
    if (low, high) == (0, 1) and np.isin(rows, (0, 1)).all():
        return "its values are all 0 or 1, like labels"
    counting = (np.diff(rows, axis=0) > 0).all(axis=0)
    if len(rows) >= _COUNTING_PACKETS and 0 < counting.sum() <= 3 < len(counting):
        return f"value {counting.argmax()} of each packet counts upwards, like a clock or an index"
    levels = np.median(rows, axis=0)
    if (levels > 0).any():
        # Quartiles, since null tones can hold anything.
        small, large = np.percentile(levels[levels > 0], [25, 75])
        if large > _FEATURE_SPREAD * small:
            return f"some columns lie near {small:.2g} and others near {large:.2g}, like features"
    return None
