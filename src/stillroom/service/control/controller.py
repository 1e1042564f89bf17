"""Runs the alarm's state machine on what the sensors see, and keeps the record of it."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillroom.service.alarm import machine
from stillroom.service.alarm.machine import Action, AlarmState, Breach, Panel
from stillroom.service.alarm.tamper import TamperWatch
from stillroom.service.alarm.zones import Zone, ZoneReading
from stillroom.service.clock import Moment
from stillroom.service.config import AlarmConfig
from stillroom.service.control.clip_recorder import ClipRecorder
from stillroom.service.schemas import Outage
from stillroom.service.sensors.health import MAX_SILENCE_S
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.incidents import Incident, IncidentKind, IncidentLog
from stillroom.service.storage.state import StateStore
from stillroom.service.storage.timeline import ALARM, StateSpan, StateTimeline
from stillroom.service.wording import duration

log = logging.getLogger(__name__)

STARTUP_S = 30.0
"""After a start, sensors that have not been heard yet have this long before they are missed."""

CRASH_LOOP_S = 60.0
"""Restarts that follow each other this closely are all recorded, but only the first is told."""

TOGETHER_S = 10.0
"""Sensors that are lost this close together are one incident, as when their router goes."""


class AlarmController:
    """Every change of state or incident is committed before the call that made it returns."""

    def __init__(
        self,
        config: AlarmConfig,
        registry: SensorRegistry,
        store: StateStore,
        incidents: IncidentLog,
        recorder: ClipRecorder,
        alert: Callable[[Incident], None],
        now: Moment,
    ) -> None:
        self.panel = Panel()
        self.changed_at, self.changed_by = now.wall_at, "start"
        self.outage: Outage | None = None
        self.zone_readings: dict[str, ZoneReading] = {}
        self.timeline = StateTimeline(store)
        self._rules, self._tamper_triggers = config.rules, config.tamper_triggers
        self._registry, self._store, self._incidents = registry, store, incidents
        self._recorder, self._alert = recorder, alert
        self._started_s = now.steady_s
        self._excused_until_s = now.steady_s
        self._states: dict[str, str] = {}
        self._intrusion: Incident | None = None
        self._tampers: dict[int, Incident] = {}
        self._tamper_watch = TamperWatch()
        self._tampered_s = now.steady_s - TOGETHER_S
        with store.together():
            if saved := store.get("panel"):
                self._resume(saved, now)
            self._follow_panel(now)

    def command(self, action: Action, by: str, now: Moment) -> None:
        panel = machine.obey(self.panel, action, now.steady_s, self._rules)
        if panel == self.panel:
            return
        with self._store.together():
            self._registry.remember_all()
            self._tamper_watch = TamperWatch()
            self._end(list(self._tampers.values()), now)
            self._change(panel, by, now)

    def tick(self, now: Moment) -> None:
        sensors = self._registry.sensors
        self.zone_readings = {z.name: z.judge(sensors, now.steady_s) for z in self._registry.zones}
        self._note_sensors(now)
        if self.panel.mode is None:
            return
        zones = self._breached_zones() if self.panel.guarding else []
        lost = self._newly_lost(now.steady_s) if self.panel.guarding else []
        settled = [
            incident
            for incident in self._tampers.values()
            if not self.panel.breached  # it may be what the entry delay is running for
            and not any(name in self._tamper_watch for name in incident.sensors)
        ]
        breach = None
        if zones or (lost and self._tamper_triggers):
            breach = Breach.INSTANT if any(zone.instant for zone in zones) else Breach.DELAYED
        panel = machine.advance(self.panel, breach, now.steady_s, self._rules)
        witnesses = self._new_witnesses(zones) if panel.breached else []
        if lost or settled or witnesses or panel != self.panel:
            with self._store.together():
                self._end(settled, now)
                if lost:
                    self._record_tamper(lost, now)
                if witnesses:
                    self._record_intrusion(zones, witnesses, now)
                if panel != self.panel:
                    self._change(panel, "sensor" if breach else "timer", now)

    def excuse_sensors(self, now: Moment) -> None:
        """The service was not listening, as when it compiles, so their silence is no tamper."""
        self._excused_until_s = now.steady_s + MAX_SILENCE_S

    def checkpoint(self, now: Moment) -> None:
        """Stage the panel and the time. The last one to be committed dates a crash."""
        panel = {
            "state": self.panel.state,
            "mode": self.panel.mode,
            "deadline_s": self.panel.deadline_s,
            "changed_at": self.changed_at,
            "changed_by": self.changed_by,
            "saved": now._asdict(),
        }
        self._store.put("panel", panel)
        self.timeline.stage(now.steady_s, now.wall_at)

    def _resume(self, saved: dict[str, Any], now: Moment) -> None:
        then = Moment(**saved["saved"])
        blind_s = now.since(then)
        panel = Panel(AlarmState(saved["state"]), saved["mode"], saved["deadline_s"])
        self.panel = machine.resume(panel, then.steady_s, blind_s, now.steady_s)
        self.changed_at, self.changed_by = saved["changed_at"], saved["changed_by"]
        self.outage = Outage(ended_at=now.wall_at, blind_s=blind_s)
        self.timeline.add(StateSpan(ALARM, "blind", now.wall_at - blind_s, now.wall_at))
        log.info("back %s after %s blind", self.panel.state, duration(blind_s))
        for incident in self._incidents.unended():
            if incident.kind == "tamper":
                self._tampers[incident.id] = incident
            else:
                self._intrusion = incident
        known = [name for incident in self._tampers.values() for name in incident.sensors]
        self._tamper_watch = TamperWatch(known, now.steady_s)
        if self.panel.mode:
            is_crash_loop = blind_s < CRASH_LOOP_S and any(
                last.kind == "outage" and 0 <= now.wall_at - last.started_at < CRASH_LOOP_S
                for last in self._incidents.latest(1)
            )
            outage = self._begin("outage", now.wall_at - blind_s, ended_at=now.wall_at)
            if not is_crash_loop:
                self._alert(outage)

    def _change(self, panel: Panel, by: str, now: Moment) -> None:
        log.info("alarm %s, by %s", panel.state, by)
        self.panel, self.changed_at, self.changed_by = panel, now.wall_at, by
        if panel.state is AlarmState.TRIGGERED:
            # With no motion to blame, the last sensor to be lost set it off.
            cause = self._intrusion.id if self._intrusion else max(self._tampers)
            incident = self._incidents.update(cause, triggered=True)
            self._alert(incident)
        elif self._intrusion and not panel.breached:
            self._end([self._intrusion], now)
            self._intrusion = None
        self._follow_panel(now)

    def _follow_panel(self, now: Moment) -> None:
        self._registry.set_mode("home" if self.panel.mode in ("home", "night") else "away")
        self.timeline.note(ALARM, self.panel.state, now.steady_s, now.wall_at)
        self.checkpoint(now)

    def _note_sensors(self, now: Moment) -> None:
        states: dict[str, str] = {n: sensor.state for n, sensor in self._registry.sensors.items()}
        if states != self._states:
            for name in states.keys() | self._states.keys():
                if states.get(name) != self._states.get(name):
                    self.timeline.note(name, states.get(name), now.steady_s, now.wall_at)
            self._states = states

    def _breached_zones(self) -> list[Zone]:
        return [
            zone
            for zone in self._registry.zones
            if self.zone_readings[zone.name].state == "motion" and self.panel.mode in zone.modes
        ]

    def _new_witnesses(self, zones: Iterable[Zone]) -> list[str]:
        known = set(self._intrusion.sensors if self._intrusion else ())
        names = (name for zone in zones for name in self.zone_readings[zone.name].witnesses)
        return [name for name in dict.fromkeys(names) if name not in known]

    def _newly_lost(self, now_s: float) -> list[str]:
        if now_s < self._excused_until_s:
            return []
        lost = self._registry.lost()
        if lost:
            sensors, is_starting = self._registry.sensors, now_s - self._started_s < STARTUP_S
            on_duty = {
                n for z in self._registry.zones if self.panel.mode in z.modes for n in z.sensors
            }
            lost = [n for n in lost if n in on_duty and (sensors[n].has_worked or not is_starting)]
        return self._tamper_watch.update(lost, now_s)

    def _record_intrusion(self, zones: Iterable[Zone], names: Sequence[str], now: Moment) -> None:
        incident = self._intrusion or self._begin("intrusion", now.wall_at)
        zone_names = dict.fromkeys([*incident.zones, *(zone.name for zone in zones)])
        self._intrusion = self._involve(incident, names, now, zones=tuple(zone_names))

    def _record_tamper(self, names: Sequence[str], now: Moment) -> None:
        is_new = not self._tampers or now.steady_s - self._tampered_s >= TOGETHER_S
        incident = (
            self._begin("tamper", now.wall_at) if is_new else self._tampers[max(self._tampers)]
        )
        incident = self._tampers[incident.id] = self._involve(incident, names, now)
        if is_new:
            self._tampered_s = now.steady_s
            self._alert(incident)

    def _begin(self, kind: IncidentKind, started_at: float, **fields: Any) -> Incident:
        return self._incidents.add(kind=kind, mode=self.panel.mode, started_at=started_at, **fields)

    def _involve(
        self, incident: Incident, names: Sequence[str], now: Moment, **changes: Any
    ) -> Incident:
        sensors = {name: self._registry.sensors[name] for name in names}
        incident = self._incidents.update(
            incident.id,
            sensors=(*incident.sensors, *names),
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
