"""The record of everything that happened while the alarm was armed."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from stillroom.service.alarm.machine import ArmMode
from stillroom.service.storage.state import StateStore

IncidentKind = Literal["intrusion", "tamper", "outage"]
IncidentMark = Literal["real", "false"]


@dataclass(frozen=True, kw_only=True)
class Clip:
    """One sensor's packets around an incident. Times count from the clip's first packet."""

    sensor: str
    file: str
    duration_s: float
    calm_from_s: float
    """The end of any earlier motion in the clip."""
    onset_s: float
    motion_end_s: float
    """The end of the motion that began the incident, or of the clip if that came first."""
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Incident:
    id: int
    kind: IncidentKind
    mode: ArmMode
    started_at: float
    ended_at: float | None = None
    triggered: bool = False
    zones: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()
    mark: IncidentMark | None = None
    simulated: bool = False
    clips: tuple[Clip, ...] = ()


class IncidentLog:
    """Changes are staged in the store. Those that the disk has not taken read like any other."""

    def __init__(self, store: StateStore) -> None:
        self.revision = 0
        self._store = store
        self._unsaved: dict[int, Incident] = {}
        self._last_id: int = store.query("SELECT coalesce(max(id), 0) FROM incident")[0][0]

    def add(self, **fields: Any) -> Incident:
        with self._store.lock:
            self._last_id += 1
            return self._stage(Incident(id=self._last_id, **fields))

    def update(self, id: int, **changes: Any) -> Incident:
        with self._store.lock:
            return self._stage(replace(self[id], **changes))

    def __getitem__(self, id: int) -> Incident:
        if not 0 < id <= self._last_id:
            raise KeyError(id)
        return self._select("id = ?", (id,), lambda incident: incident.id == id)[0]

    def latest(self, limit: int, before: int | None = None) -> list[Incident]:
        """Newest first, by id, since the wall clock may have jumped."""
        end = self._last_id + 1 if before is None else max(0, min(before, self._last_id + 1))
        limit = max(0, min(limit, end))
        where = "id < ? ORDER BY id DESC LIMIT ?"
        return self._select(where, (end, limit), lambda incident: incident.id < end)[::-1][:limit]

    def since(self, start_at: float) -> list[Incident]:
        where = "started_at >= ?"
        return self._select(where, (start_at,), lambda incident: incident.started_at >= start_at)

    def unended(self) -> list[Incident]:
        return self._select("ended_at IS NULL", (), lambda incident: incident.ended_at is None)

    def with_clips(self) -> list[Incident]:
        return self._select("has_clips", (), lambda incident: bool(incident.clips))

    def _stage(self, incident: Incident) -> Incident:
        if self._store.is_saved:
            self._unsaved.clear()
        self._store.stage(
            ("incident", incident.id),
            "REPLACE INTO incident VALUES (?, ?, ?, ?, ?)",
            incident.id,
            incident.started_at,
            incident.ended_at,
            bool(incident.clips),
            json.dumps(asdict(incident)),
        )
        self._unsaved[incident.id] = incident
        self.revision += 1
        return incident

    def _select(
        self, where: str, values: tuple[Any, ...], matches: Callable[[Incident], bool]
    ) -> list[Incident]:
        """Oldest first. `where` and `matches` state one condition, for the disk and for memory."""
        with self._store.lock:
            rows = self._store.query(f"SELECT id, json FROM incident WHERE {where}", *values)
            unsaved = dict(self._unsaved)
        found = {row["id"]: _parse(row["json"]) for row in rows} | unsaved
        return [found[id] for id in sorted(found) if matches(found[id])]


def _parse(text: str) -> Incident:
    fields = json.loads(text)
    fields["zones"], fields["sensors"] = tuple(fields["zones"]), tuple(fields["sensors"])
    fields["clips"] = tuple(Clip(**clip) for clip in fields["clips"])
    return Incident(**fields)
