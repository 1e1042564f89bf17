"""A position that moves no faster than the measured motion allows."""

import math

from stillroom.methods.examples import Place

CREEP_M_S = 0.25
"""Even in a still room the track may move this fast, so that a wrong start mends itself."""
MAX_SPEED_M_S = 2.5

_SPEED_PER_REST_LEVEL_M_S = 0.5


class PositionTrack:
    """
    >>> track = PositionTrack(rest_level=0.01)
    >>> track.update((0, 0), level=0.01, time_s=0), track.update((4, 0), level=0.01, time_s=1)
    ((0, 0), (0.25, 0.0))
    >>> track.update((4, 0), level=0.2, time_s=2)
    (2.75, 0.0)
    """

    def __init__(self, rest_level: float) -> None:
        self._rest_level = max(rest_level, 1e-6)
        self._place: Place | None = None
        self._time_s = 0.0

    def update(self, estimate: Place, *, level: float, time_s: float) -> Place:
        if self._place is not None:
            excess = max(0.0, level / self._rest_level - 1)
            speed_m_s = min(MAX_SPEED_M_S, CREEP_M_S + _SPEED_PER_REST_LEVEL_M_S * excess)
            allowed_m = speed_m_s * (time_s - self._time_s)
            if (distance_m := math.dist(self._place, estimate)) > allowed_m:
                (x_m, y_m), share = self._place, allowed_m / distance_m
                estimate = (x_m + share * (estimate[0] - x_m), y_m + share * (estimate[1] - y_m))
        self._place, self._time_s = estimate, time_s
        return estimate

    def lose(self) -> None:
        self._place = None
