"""Whether someone is at a sensor or in a zone, moving or not, and how fast they breathe.

It is worked out when it is asked for, so it costs a tick nothing.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from stillroom.detect.verdicts import Presence, State
from stillroom.service.alarm.zones import Zone
from stillroom.service.schemas import OccupancyState
from stillroom.service.sensors.sensor import Sensor, WatchedStream

RATES_AGREE_PER_MIN = 2.0
"""Rates that are further apart are those of two people, or one of them is wrong."""


class OccupancyReading(NamedTuple):
    presence: Presence
    breaths_per_min: float | None = None

    @property
    def state(self) -> OccupancyState:
        if self.presence >= Presence.HELD:
            return "occupied"
        return "clear" if self.presence == Presence.CLEAR else "unavailable"


_UNKNOWN = OccupancyReading(Presence.UNKNOWN)


def sensor_occupancy(sensor: Sensor, now_s: float) -> OccupancyReading:
    """Its streams cross the same room, so one that can tell is enough."""
    return _strongest([_stream_occupancy(stream, now_s) for stream in sensor.streams])


def zone_occupancy(zone: Zone, sensors: Mapping[str, Sensor], now_s: float) -> OccupancyReading:
    """Someone may sit where only one sensor can see, so it is clear only if all say so."""
    parts = [sensor_occupancy(sensors[name], now_s) for name in zone.sensors]
    whole = _strongest(parts)
    return _UNKNOWN if whole.presence == Presence.CLEAR and _UNKNOWN in parts else whole


def _stream_occupancy(stream: WatchedStream, now_s: float) -> OccupancyReading:
    latest, health = stream.latest, stream.health
    if stream.error or not health.is_fresh(now_s):
        return _UNKNOWN
    presence = Presence(latest.presence.item(-1))
    if presence >= Presence.HELD:
        return OccupancyReading(presence, latest.breaths_per_min.item(-1) or None)
    is_blind = stream.state == State.NO_DATA or health.fault(now_s)
    return _UNKNOWN if is_blind else OccupancyReading(presence)


def _strongest(parts: Sequence[OccupancyReading]) -> OccupancyReading:
    """
    >>> asleep = [OccupancyReading(Presence.BREATHING, rate) for rate in (12.0, 13.0, 20.0)]
    >>> _strongest(asleep[:2]).breaths_per_min, _strongest(asleep).breaths_per_min
    (12.5, None)
    """
    if len(parts) < 2:
        return parts[0] if parts else _UNKNOWN
    rates = [part.breaths_per_min for part in parts if part.breaths_per_min]
    is_agreed = rates and max(rates) - min(rates) <= RATES_AGREE_PER_MIN
    return OccupancyReading(
        max(part.presence for part in parts), fmean(rates) if is_agreed else None
    )
