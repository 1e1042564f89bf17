"""What the public signal functions ask of their arguments."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np

from stillroom.capture import Capture
from stillroom.errors import CaptureError, SettingError
from stillroom.signal.windows import spread_evenly

MAX_VALUES = 2**29
"""In one result: 4 GiB of complex numbers."""

_VALUES_PER_BATCH = 2**17
_PAIRS_TO_JUDGE = 500
_FEWEST_PAIRS = 8
# Random phases give about 1 / sqrt(pairs), and steady ones nearly 1.
_MIN_STEADINESS = 0.55


def require_packets(capture: Capture) -> None:
    if not isinstance(capture, Capture):
        raise CaptureError(f"expected a Capture, not a {type(capture).__name__}")
    if not len(capture):
        raise CaptureError("the capture has no packets")


def require_phase(capture: Capture, job: str) -> None:
    require_packets(capture)
    if not np.iscomplexobj(capture.csi):
        raise CaptureError(f"{job} needs phase, and this capture holds amplitudes only")


def require_steady_phase(capture: Capture, job: str) -> None:
    """A radio turns each packet by a random angle, so a mean of raw packets tends to zero."""
    if not np.iscomplexobj(capture.csi):
        return
    rows = spread_evenly(len(capture) - 1, _PAIRS_TO_JUDGE)
    turns = (capture.csi[rows + 1] * capture.csi[rows].conj()).sum(axis=(1, 2))
    turns = turns[np.isfinite(turns) & (turns != 0)]
    if len(turns) >= _FEWEST_PAIRS and abs((turns / abs(turns)).mean()) < _MIN_STEADINESS:
        raise CaptureError(
            f"{job} would mix packets whose phases are unrelated; "
            "apply drop_phase, clean_phase, csi_ratio or conjugate_product first"
        )


def require_positive(**settings: object) -> None:
    """None passes: it stands for a default."""
    for name, value in settings.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise SettingError(f"{name} must be a number above 0, not {value!r:.40}")


def require_room(values: float, remedy: str) -> None:
    if values > MAX_VALUES:
        raise SettingError(
            f"the result would hold {values:.3g} values, over the limit of {MAX_VALUES:.3g}; "
            f"{remedy}"
        )


def batches(count: int, values_each: int) -> Iterator[slice]:
    """Slices of `count` items, small enough that temporary arrays stay in the cache."""
    size = max(1, _VALUES_PER_BATCH // values_each)
    return (slice(first, first + size) for first in range(0, count, size))
