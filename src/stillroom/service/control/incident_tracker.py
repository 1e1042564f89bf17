"""Which incident each event belongs to, and when the owner is told of it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stillroom.service.alarm.machine import ArmMode
from stillroom.service.alarm.tamper import TamperWatch
from stillroom.service.alerts import Alert
from stillroom.service.clock import Moment
from stillroom.service.control.clip_recorder import ClipRecorder
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.incidents import Incident, IncidentLog
from stillroom.service.wording import listing

CRASH_LOOP_S = 60.0
"""Short outages that follow each other this closely are all recorded; only the first is told."""

TOGETHER_S = 10.0
"""Sensors that are lost this close together are one incident, as when their router goes."""

NEW_INTRUSION_S = 60.0
"""While the alarm sounds, motion after this much quiet is another incident."""

UNHEARD_EVERY_S = 600.0
"""The household may well be at home, while a panel that cannot be heard still counts as armed."""

Witnesses = Mapping[str, Sequence[str]]
"""The sensors that see an intruder, each with its breached zones."""


class IncidentTracker:
    """Changes are only staged: the controller commits them together with the panel's."""

    def __init__(
        self,
        incidents: IncidentLog,
        registry: SensorRegistry,
        recorder: ClipRecorder,
        alert: Callable[[Alert], None],
        now: Moment,
        blind_s: float,
    ) -> None:
        self._incidents, self._registry = incidents, registry
        self._recorder, self._alert = recorder, alert
        unended = incidents.unended()
        self._tampers = {each.id: each for each in unended if each.kind == "tamper"}
        self._intrusion = next((each for each in unended if each.kind == "intrusion"), None)
        known = self._intrusion.sensors if self._intrusion else ()
        self._moved_s = dict.fromkeys(known, now.steady_s - blind_s)
        lost = [name for incident in self._tampers.values() for name in incident.sensors]
        self._tamper_watch = TamperWatch(lost, now.steady_s)
        self._tampered_s = now.steady_s - TOGETHER_S
        self._unheard_id, self._unheard_s = 0, now.steady_s - UNHEARD_EVERY_S

    @property
    def intrusion_id(self) -> int | None:
        return self._intrusion.id if self._intrusion else None

    def note_motion(
        self, witnesses: Witnesses, mode: ArmMode, is_sounding: bool, now: Moment
    ) -> bool:
        """Returns whether the record changed. Once the alarm sounds, all news is told at once."""
        moved_s = {name: self._registry.sensors[name].confirmed_at_s for name in witnesses}
        latest_s = max(self._moved_s.values(), default=now.steady_s)
        if is_sounding and any(
            at_s - self._moved_s.get(name, latest_s) >= NEW_INTRUSION_S
            for name, at_s in moved_s.items()
        ):
            self.end_intrusion(now)
        names = [name for name in witnesses if name not in self._moved_s]
        self._moved_s |= moved_s
        if not names:
            return False
        began = now.at(max(moved_s[name] for name in names))
        earlier = self._intrusion
        incident = earlier or self._incidents.add(
            kind="intrusion", mode=mode, started_at=began.wall_at
        )
        zones = dict.fromkeys([*incident.zones, *(z for name in names for z in witnesses[name])])
        self._intrusion = self._involve(
            incident, names, now, zones=tuple(zones), triggered=is_sounding
        )
        if is_sounding:
            alert = Alert.of(self._intrusion)
            more = replace(
                alert, summary=f"Motion in {listing(names)} too", started_at=began.wall_at
            )
            self._alert(more if earlier else alert)
        return True

    def note_lost(self, lost: Collection[str], mode: ArmMode, now: Moment) -> bool:
        """Take every sensor that is lost now. Returns whether any loss is news."""
        if not (names := self._tamper_watch.update(lost, now.steady_s)):
            return False
        is_new = not self._tampers or now.steady_s - self._tampered_s >= TOGETHER_S
        incident = (
            self._incidents.add(kind="tamper", mode=mode, started_at=now.wall_at)
            if is_new
            else self._tampers[max(self._tampers)]
        )
        incident = self._tampers[incident.id] = self._involve(incident, names, now)
        if is_new:
            self._tampered_s = now.steady_s
            self._alert(Alert.of(incident))
        return True

    def note_outage(self, mode: ArmMode, blind_s: float, now: Moment) -> None:
        is_crash_loop = blind_s < CRASH_LOOP_S and any(
            last.kind == "outage" and 0 <= now.wall_at - last.started_at < CRASH_LOOP_S
            for last in self._incidents.latest(1)
        )
        outage = self._incidents.add(
            kind="outage", mode=mode, started_at=now.wall_at - blind_s, ended_at=now.wall_at
        )
        if not is_crash_loop:
            self._alert(Alert.of(outage))

    def note_trigger(self, mode: ArmMode, now: Moment) -> None:
        if self._intrusion is None and not self._tampers:  # Its record went with a damaged store.
            self._intrusion = self._incidents.add(
                kind="intrusion", mode=mode, started_at=now.wall_at
            )
        # With no motion to blame, the last sensor to be lost set it off.
        cause = self._intrusion.id if self._intrusion else max(self._tampers)
        self._alert(Alert.of(self._incidents.update(cause, triggered=True, acknowledged=False)))

    def rename(self, renamed: Mapping[str, str]) -> None:
        """Call it once the log has the new names."""
        self._tampers = {id: self._incidents[id] for id in self._tampers}
        self._intrusion = self._intrusion and self._incidents[self._intrusion.id]
        self._moved_s = {renamed.get(name, name): at_s for name, at_s in self._moved_s.items()}
        self._tamper_watch.rename(renamed)
        self._recorder.rename(renamed)

    def end_intrusion(self, now: Moment) -> None:
        if self._intrusion:
            self._end([self._intrusion], now)
        self._intrusion, self._moved_s = None, {}

    def end_quiet_intrusion(self, now: Moment) -> bool:
        """For motion to which the panel in charge did not react."""
        quiet_s = now.steady_s - max(self._moved_s.values(), default=now.steady_s)
        if not self._intrusion or quiet_s < NEW_INTRUSION_S:
            return False
        self._incidents.update(self._intrusion.id, ignored=True)
        self.end_intrusion(now)
        return True

    def tell_unheard(self, panel: str, now: Moment) -> bool:
        incident, is_due = self._intrusion, now.steady_s - self._unheard_s >= UNHEARD_EVERY_S
        if not (incident and is_due and incident.id != self._unheard_id):
            return False
        self._unheard_id, self._unheard_s = incident.id, now.steady_s
        alert = Alert.of(incident)
        summary = f"{alert.summary}, while {panel} cannot be heard"
        self._alert(replace(alert, kind="unheard", summary=summary))
        return True

    def end_settled_tampers(self, now: Moment) -> bool:
        settled = [
            incident
            for incident in self._tampers.values()
            if not any(name in self._tamper_watch for name in incident.sensors)
        ]
        self._end(settled, now)
        return bool(settled)

    def end_all(self, now: Moment, person: str | None = None) -> None:
        for incident in filter(None, (self._intrusion, *self._tampers.values())):
            self._incidents.update(incident.id, disarmed_by=person)
        self._tamper_watch = TamperWatch()
        self.end_settled_tampers(now)
        self.end_intrusion(now)

    def _involve(
        self, incident: Incident, names: Sequence[str], now: Moment, **changes: Any
    ) -> Incident:
        sensors = {name: self._registry.sensors[name] for name in names}
        incident = self._incidents.update(
            incident.id,
            sensors=(*incident.sensors, *names),
            acknowledged=False,
            simulated=incident.simulated or any(s.simulated for s in sensors.values()),
            **changes,
        )
        for name, sensor in sensors.items():
            self._recorder.start(incident, name, sensor, now.steady_s)
        return incident

    def _end(self, incidents: Iterable[Incident], now: Moment) -> None:
        for incident in incidents:
            self._tampers.pop(incident.id, None)
            self._incidents.update(incident.id, ended_at=max(now.wall_at, incident.started_at))
