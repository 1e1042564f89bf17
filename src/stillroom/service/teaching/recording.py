"""Cutting a take out of a sensor's latest packets, and knowing when its room is empty."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.verdicts import Presence, State
from stillroom.errors import CaptureError
from stillroom.service.control.controller import AlarmController
from stillroom.service.sensors.history import HistoryPart, join_parts
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.storage.state import StateStore
from stillroom.service.teaching.lessons import TAKE_S, TakeKind

MAX_PAUSE_S = 1.0
MIN_PACKETS_PER_S = 5.0
AWAY_FOR_S = 600.0


@dataclass(frozen=True, kw_only=True)
class PlannedTake:
    key: str
    """Of the sensor."""
    kind: TakeKind
    name: str
    ends_s: float
    is_asked_for: bool = True

    @property
    def starts_s(self) -> float:
        return self.ends_s - TAKE_S[self.kind]


class Heard(NamedTuple):
    """A stream's latest packets. Any thread may read them."""

    parts: Sequence[HistoryPart]
    at_s: float
    """When the last came, on the service's clock."""


def latest_packets(sensor: Sensor | None, now_s: float) -> Heard | None:
    """Hold the alarm's lock."""
    stream = sensor.main_stream(now_s) if sensor and not sensor.is_lost else None
    return Heard(stream.history.parts(), stream.health.heard_at_s) if stream else None


def cut_take(heard: Heard | None, take: PlannedTake) -> Capture:
    """Refuses a take that the sensor did not see whole, or that is plainly not what it is named."""
    if heard is None:
        raise CaptureError("the sensor could not see")
    end_s = float(heard.parts[-1].capture.time_s[-1]) + take.ends_s - heard.at_s
    start_s = end_s - TAKE_S[take.kind]
    capture, verdicts = join_parts(heard.parts, start_s)
    capture, verdicts = capture.between(start_s, end_s), verdicts[verdicts.time_s < end_s]
    if np.diff([start_s, *capture.time_s, end_s]).max() > MAX_PAUSE_S:
        raise CaptureError(f"the sensor heard nothing for more than {MAX_PAUSE_S:g} s")
    if len(capture) < MIN_PACKETS_PER_S * TAKE_S[take.kind]:
        raise CaptureError(f"the radio must send at least {MIN_PACKETS_PER_S:g} packets a second")
    if take.kind == "empty":
        # Presence that is merely held may be that of whoever pressed the button and left.
        someone = Presence.STIRRING if take.is_asked_for else Presence.HELD
        if (verdicts.state == State.CONFIRMED).any() or (verdicts.presence >= someone).any():
            raise CaptureError("someone was in the room, or close to it")
        if (verdicts.state == State.NO_DATA).all():
            raise CaptureError("the sensor could not see")
    return capture


class Absence:
    """A still room is no empty one. It takes the owner's word, and nothing that speaks against it.

    Hold the alarm's lock.
    """

    def __init__(self, controller: AlarmController, store: StateStore) -> None:
        self._controller, self._store = controller, store
        self._since_s = inf
        self._is_broken: bool = store.get("absence_is_broken", False)

    def follow(self, now_s: float) -> None:
        """Whoever came in may still be there, long after the alarm has armed again."""
        panel, was_broken = self._controller.panel, self._is_broken
        if panel.mode != "away":
            self._since_s, self._is_broken = inf, False
        elif panel.state == "armed_away":
            self._since_s = min(self._since_s, now_s)
        elif panel.state != "arming":
            self._is_broken = True
        if self._is_broken != was_broken:
            self._store.put("absence_is_broken", self._is_broken)

    def vouches_for(self, sensor: Sensor, now_s: float) -> bool:
        return (
            not self._is_broken
            and not self._controller.left_out
            and sensor.state == "quiet"
            and sensor.confirmed_at_s < self._since_s
            and now_s - max(self._since_s, sensor.moved_at_s) >= AWAY_FOR_S
        )
