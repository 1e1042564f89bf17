"""Which sensors and zones have another name than they had, going by their lasting ids."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from stillroom.service.config import Config, NamedSection
from stillroom.service.storage.incidents import IncidentLog
from stillroom.service.storage.state import StateStore


class Renames(NamedTuple):
    """From old names to new ones."""

    sensors: Mapping[str, str]
    zones: Mapping[str, str]

    def apply_to(self, incidents: IncidentLog) -> None:
        def now(names: Iterable[str], renamed: Mapping[str, str]) -> tuple[str, ...]:
            return tuple(renamed.get(name, name) for name in names)

        sensors, zones = self
        for old in incidents.since(0) if sensors or zones else ():
            changes = {
                "sensors": now(old.sensors, sensors),
                "learnt_by": now(old.learnt_by, sensors),
                "zones": now(old.zones, zones),
                "clips": tuple(
                    replace(clip, sensor=sensors.get(clip.sensor, clip.sensor))
                    for clip in old.clips
                ),
            }
            if any(getattr(old, key) != value for key, value in changes.items()):
                incidents.update(old.id, **changes)


def note_names(config: Config, store: StateStore) -> Renames:
    """Stage the present names, and say which differ from those that were noted last."""

    def changed(setting: str, named: Iterable[NamedSection]) -> dict[str, str]:
        before, names = store.get(setting, {}), {each.lasting_id: each.name for each in named}
        if names != before:
            store.put(setting, names)
        return {old: name for id, name in names.items() if (old := before.get(id, id)) != name}

    sensors = changed("sensor_names", config.sensor)
    return Renames(sensors, sensors | changed("zone_names", config.zone))
