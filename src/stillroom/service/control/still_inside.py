"""Looks for someone who was left behind when the alarm was armed away."""

from collections import Counter
from collections.abc import Iterable
from math import inf

from stillroom.service.alarm.machine import AlarmState, Panel
from stillroom.service.alarm.zones import Zone
from stillroom.service.sensors.occupancy import sensor_occupancy, zone_occupancy
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.state import StateStore

LEAVING_S = 45.0
"""Whoever armed it may leave as the exit delay ends, and then counts as there for up to 30 s."""

LOOKING_S = 120.0
"""From the end of the exit delay. Looking for longer finds more curtains than people."""

LOOK_EVERY_S = 1.0
FEWEST_SIGNS = 20
"""Looks that find someone breathing."""

SLOWEST_PER_MIN = 9.0
"""Few people breathe more slowly, and a fan that turns to and fro sweeps up to 8 times a minute."""


class StillInsideWatch:
    """Finds each zone once in an arming.

    Only a trusted breathing rate counts. A door that was closed on the way out can keep a room
    occupied, and a room that is occupied takes faint noise for signs of life.
    """

    def __init__(self, registry: SensorRegistry, store: StateStore) -> None:
        self._registry, self._store = registry, store
        self._found: set[str] = set(store.get("still_inside", ()))
        """Zones, by their lasting ids."""
        self._signs: Counter[str] = Counter()
        self._next_look_s, self._ends_s = inf, -inf

    def follow(self, panel: Panel, now_s: float) -> None:
        """Call it when the panel has changed."""
        self._signs.clear()
        self._next_look_s = now_s + LEAVING_S if panel.state is AlarmState.ARMED_AWAY else inf
        self._ends_s = now_s + LOOKING_S
        if self._found and (panel.mode != "away" or panel.state is AlarmState.ARMING):
            self._keep(set())

    def look(self, guarded: Iterable[Zone], now_s: float) -> list[Zone]:
        """The zones in which someone is found for the first time."""
        if not self._next_look_s <= now_s <= self._ends_s:
            return []
        self._next_look_s = now_s + LOOK_EVERY_S
        alive = [z for z in guarded if z.id not in self._found and self._sees_breath(z, now_s)]
        self._signs.update(zone.id for zone in alive)
        if news := [zone for zone in alive if self._signs[zone.id] >= FEWEST_SIGNS]:
            self._keep(self._found | {zone.id for zone in news})
        return news

    def occupied(self, now_s: float) -> list[str]:
        """The zones in which someone was found, and that are occupied now."""
        return [
            zone.name
            for zone in self._registry.zones
            if zone.id in self._found
            and zone_occupancy(zone, self._registry.sensors, now_s).state == "occupied"
        ]

    def _sees_breath(self, zone: Zone, now_s: float) -> bool:
        """By sensor, since two sleepers leave their zone with no one rate."""
        readings = (sensor_occupancy(self._registry[name], now_s) for name in zone.sensors)
        return any((reading.breaths_per_min or 0) >= SLOWEST_PER_MIN for reading in readings)

    def _keep(self, found: set[str]) -> None:
        self._found = found
        self._store.put("still_inside", sorted(found))
