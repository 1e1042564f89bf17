"""The record of everything that happened while the alarm was armed."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from stillroom.service.alarm.machine import ArmMode
from stillroom.service.storage.state import StateStore

IncidentKind = Literal["intrusion", "tamper", "outage"]
IncidentMark = Literal["real", "false"]

MAX_UNACKNOWLEDGED = 20
"""Listed at a time."""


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
    learnt_by: tuple[str, ...] = ()
    """The sensors that were taught to ignore its cause."""
    acknowledged: bool = False
    disarmed_by: str | None = None
    ignored: bool = False
    """The panel in charge did not react to it."""


class IncidentLog:
    """Changes are staged in the store."""

    def __init__(self, store: StateStore, last_used_id: int = 0) -> None:
        """Ids go on after `last_used_id`, even if the store has lost those incidents."""
        self.revision = 0
        self._store = store
        self._unacknowledged: list[Incident] | None = None
        [[stored_id]] = store.query("SELECT coalesce(max(id), 0) FROM incident")
        self._last_id: int = max(stored_id, last_used_id)

    def add(self, **fields: Any) -> Incident:
        with self._store.lock:
            self._last_id += 1
            return self._stage(Incident(id=self._last_id, **fields))

    def update(self, id: int, **changes: Any) -> Incident:
        with self._store.lock:
            return self._stage(replace(self[id], **changes))

    def __getitem__(self, id: int) -> Incident:
        if not (found := 0 < id <= self._last_id and self._select("id = ?", id)):
            raise KeyError(id)
        return found[0]

    def latest(self, limit: int, before: int | None = None) -> list[Incident]:
        """Newest first, by id, since the wall clock may have jumped."""
        end = self._last_id + 1 if before is None else max(0, min(before, self._last_id + 1))
        return self._select("id < ? ORDER BY id DESC LIMIT ?", end, max(0, min(limit, end)))

    def since(self, start_at: float) -> list[Incident]:
        return self._select("started_at >= ? ORDER BY id", start_at)

    def unended(self) -> list[Incident]:
        return self._select("ended_at IS NULL ORDER BY id")

    def unacknowledged(self) -> list[Incident]:
        """Alarms first, then the newest. An entry that was disarmed in time is no news."""
        with self._store.lock:
            if self._unacknowledged is None:
                self._unacknowledged = self._select(
                    """NOT json_extract(json, '$.acknowledged') AND
                    (json_extract(json, '$.triggered') OR json_extract(json, '$.kind') != ?)
                    ORDER BY json_extract(json, '$.triggered') DESC, id DESC LIMIT ?""",
                    "intrusion",
                    MAX_UNACKNOWLEDGED,
                )
            return self._unacknowledged

    def with_clips(self) -> list[Incident]:
        return self._select("has_clips ORDER BY id")

    def learnt_by(self, sensor: str) -> list[Incident]:
        return self._select(
            "? IN (SELECT value FROM json_each(incident.json, '$.learnt_by'))", sensor
        )

    def _stage(self, incident: Incident) -> Incident:
        self._store.stage(
            ("incident", incident.id),
            "REPLACE INTO incident VALUES (?, ?, ?, ?, ?)",
            incident.id,
            incident.started_at,
            incident.ended_at,
            bool(incident.clips),
            json.dumps(asdict(incident)),
        )
        self.revision += 1
        self._unacknowledged = None
        return incident

    def _select(self, where: str, *values: Any) -> list[Incident]:
        rows = self._store.query(f"SELECT json FROM incident WHERE {where}", *values)
        return [_parse(row["json"]) for row in rows]


def _parse(text: str) -> Incident:
    fields = json.loads(text)
    fields["zones"], fields["sensors"] = tuple(fields["zones"]), tuple(fields["sensors"])
    fields["learnt_by"] = tuple(fields.get("learnt_by", ()))
    fields.setdefault("acknowledged", True)  # An upgrade must not bring old alarms back.
    fields["clips"] = tuple(Clip(**clip) for clip in fields["clips"])
    return Incident(**fields)
