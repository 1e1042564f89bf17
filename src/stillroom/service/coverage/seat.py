"""The walk test's other half: someone keeps still on a seat or a bed, and must be seen to live."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from stillroom.detect.verdicts import Presence
from stillroom.methods.registry import default_method
from stillroom.service.alarm.zones import Zone
from stillroom.service.coverage.walk import Cover, WalkProgress
from stillroom.service.sensors.occupancy import sensor_occupancy
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.wording import listing

StillCover = Cover | Literal["moved"]

SETTLING_S = 40.0
"""Sitting down, and the seat before this one, count as presence for up to 30 s."""

JUDGED_S = 30.0
MAX_LOOK_S = 5.0
"""One look stands for no more than this, so that a stall of the service is not judged."""

_ADVICE: Mapping[StillCover, str] = {
    "good": "",
    "weak": "someone who sleeps here may be missed; move a board so that its link passes nearer",
    "none": "the room may count as empty with someone here; move a board nearer, or add one",
    "moved": "someone moved in the last half minute; try again, alone and keeping still",
    "blind": "no sensor could tell whether someone was there",
}


class SeatCover(BaseModel):
    zone: str
    spot: str
    tested_at: float
    cover: StillCover
    advice: str


class SeatTest:
    """It reads the alarm's own detectors, since it is their word that is being tested."""

    def __init__(self, zone: Zone, spot: str, now_s: float) -> None:
        self.ends_s = now_s + SETTLING_S + JUDGED_S
        self._zone, self._spot = zone, spot
        self._judged_from_s = self._looked_s = now_s + SETTLING_S
        self._presence_s = dict.fromkeys(Presence, 0.0)
        self._unsure_s: defaultdict[str, float] = defaultdict(float)
        """For how long each sensor could not tell."""
        self._causes: dict[str, str] = {}
        self._has_moved = False

    def look(self, zones: Sequence[Zone], sensors: Mapping[str, Sensor], now_s: float) -> None:
        """It needs the alarm's lock. As in a walk, a sensor that cannot tell has no veto."""
        self._zone = next((zone for zone in zones if zone.id == self._zone.id), self._zone)
        if (look_s := min(now_s - self._looked_s, MAX_LOOK_S)) <= 0:
            return
        self._looked_s, best = now_s, Presence.UNKNOWN
        for name in filter(sensors.__contains__, self._zone.sensors):
            sensor = sensors[name]
            presence = sensor_occupancy(sensor, now_s).presence
            best = max(best, presence)
            self._has_moved |= sensor.confirmed_at_s >= self._judged_from_s
            if presence == Presence.UNKNOWN:
                self._unsure_s[name] += look_s
                self._causes[name] = _why_unsure(sensor, now_s)
        self._presence_s[best] += look_s

    def progress(self, now_s: float) -> WalkProgress:
        remaining_s = max(self.ends_s - now_s, 0.0)
        return WalkProgress(
            zone=self._zone.name, spot=self._spot, remaining_s=remaining_s, keeps_still=True
        )

    def result(self, now_at: float) -> SeatCover:
        cover = self._cover()
        unsure = [name for name, time_s in self._unsure_s.items() if time_s > JUDGED_S / 2]
        notes = [_ADVICE[cover], unsure and f"{listing(unsure)}: {self._causes[unsure[0]]}"]
        return SeatCover(
            zone=self._zone.name,
            spot=self._spot,
            tested_at=now_at,
            cover=cover,
            advice="; ".join(note for note in notes if note),
        )

    def _cover(self) -> StillCover:
        """Only breath is sure to go on when they fall asleep. Being held proves nothing."""
        time_s = self._presence_s
        if self._has_moved:
            return "moved"
        if time_s[Presence.BREATHING] >= JUDGED_S / 2:
            return "good"
        if time_s[Presence.BREATHING] or time_s[Presence.STIRRING]:
            return "weak"
        return "none" if time_s[Presence.HELD] + time_s[Presence.CLEAR] >= JUDGED_S / 2 else "blind"


def _why_unsure(sensor: Sensor, now_s: float) -> str:
    if sensor.is_silent(now_s):
        return "no packets came"
    if sensor.setup.method != default_method("intrusion"):
        return f"the method {sensor.setup.method} sees only motion"
    stream = sensor.main_stream(now_s)
    return (stream and stream.explanation) or "the link is too poor; move its boards closer"
