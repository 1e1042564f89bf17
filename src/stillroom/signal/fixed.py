"""Windows of one size in one array, as a neural network takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import SettingError
from stillroom.signal.checks import require_positive, require_room
from stillroom.signal.resampling import even_rate_hz, is_finite, resample


@dataclass(frozen=True, kw_only=True, eq=False)
class Windows:
    """Windows on an even clock, none of which touches a gap."""

    values: NDArray[Any]
    """`(window, time, link, subcarrier)`: float32 or complex64, ready for `torch.from_numpy`."""
    start_s: NDArray[np.float64]
    """`(window,)`: on the recording's clock."""
    rate_hz: float
    """Samples per second."""
    subcarriers: NDArray[np.integer[Any]]
    """`(subcarrier,)`: tone numbers."""
    left_out: int
    """How many more there would be without gaps."""


def fixed_windows(
    capture: Capture,
    window_s: float,
    *,
    step_s: float | None = None,
    rate_hz: float | None = None,
    max_gap_s: float | None = None,
) -> Windows:
    """Cut a window of `window_s` every `step_s`; by default they abut. Units stay.

    The capture first goes through `resample`, with `rate_hz` and `max_gap_s`, and looks ahead only
    as far as that does. Windows that touch a gap are left out and counted, and nothing is padded:
    a capture that is shorter than a window gives none. `stillroom.read_windows` does the same for
    all the recordings of a label file.

    >>> time_s = np.r_[0:300, 400:600] / 100  # nothing from 3 to 4 s
    >>> capture = Capture(csi=np.ones((500, 1, 52)), time_s=time_s, subcarriers=range(52))
    >>> windows = fixed_windows(capture, 2, step_s=1, rate_hz=50)
    >>> windows.values.shape, windows.start_s.tolist(), windows.left_out
    ((3, 100, 1, 52), [0.0, 1.0, 4.0], 2)
    """
    require_positive(window_s=window_s or 0, step_s=step_s)
    even = resample(capture, rate_hz, max_gap_s=max_gap_s)
    rate_hz = rate_hz or even_rate_hz(even.time_s) or 1.0
    size, step = round(window_s * rate_hz), (step_s or window_s) * rate_hz
    if size < 1 or round(step) < 1:
        raise SettingError(f"window_s and step_s must each hold a sample at {rate_hz:g} a second")
    require_room(
        max(1, (len(even) - size) / step) * size * even.csi[0].size,
        "lengthen step_s, or lower window_s or rate_hz",
    )
    firsts = np.arange(0, len(even) - size + 1, round(step))
    missing = np.append(0, (~is_finite(even)).cumsum())
    whole = firsts[missing[firsts + size] == missing[firsts]]
    return Windows(
        values=even.csi[whole[:, None] + np.arange(size)],
        start_s=even.time_s[whole],
        rate_hz=rate_hz,
        subcarriers=even.subcarriers,
        left_out=len(firsts) - len(whole),
    )
