"""Noticing that the service itself stopped listening: a hang, a freeze or a suspend."""

from collections.abc import Callable
from math import inf

from stillroom.service.clock import Moment
from stillroom.service.control.controller import AlarmController
from stillroom.service.sensors.health import MAX_SILENCE_S
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.wording import duration

STALL_S = 2.0
"""After this long without listening, packets have queued up; they are worked off within as long."""
OUTAGE_S = 5.0
STUCK_ALERT_S = 60.0
"""An outage is told when it ends, and also once it has lasted this long."""


class StallWatch:
    def __init__(
        self,
        controller: AlarmController,
        registry: SensorRegistry,
        tell: Callable[[str], None],
        now_s: float,
    ) -> None:
        self.listened_s = now_s
        self.backlog_until_s = -inf
        self._controller, self._registry, self._tell = controller, registry, tell
        self._found_stuck_s = inf
        self._has_told = False

    def notice(self, now: Moment) -> None:
        """Whichever thread wakes first must not stretch the old picture over the lost time."""
        stalled_s, controller = now.steady_s - self.listened_s, self._controller
        if stalled_s <= STALL_S:
            return
        self.backlog_until_s = now.steady_s + STALL_S
        controller.excused_until_s = self.backlog_until_s + MAX_SILENCE_S
        if stalled_s > OUTAGE_S and not controller.blind_since:
            controller.go_blind(now.at(self.listened_s))
        # Delays that ran out come before the packets that waited.
        self._registry.settle(now.steady_s)
        controller.tick(now)

    def note_listened(self, now: Moment) -> None:
        self._controller.see_again(now)
        self.listened_s, self._found_stuck_s, self._has_told = now.steady_s, inf, False

    def tell_if_stuck(self, now_s: float) -> None:
        """After a freeze the reader may only be the last thread to wake, so it is given time."""
        stalled_s, self._found_stuck_s = now_s - self.listened_s, min(self._found_stuck_s, now_s)
        is_stuck = stalled_s > STUCK_ALERT_S and now_s - self._found_stuck_s >= OUTAGE_S
        if is_stuck and self._controller.panel.mode and not self._has_told:
            self._has_told = True
            self._tell(f"Stillroom hangs, and has been blind for {duration(stalled_s)}")
