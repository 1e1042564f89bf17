"""Runs the alarm's state machine on what the sensors see, and keeps the record of it."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from math import inf
from typing import Any

from stillroom.errors import SettingError
from stillroom.service.alarm import machine
from stillroom.service.alarm.machine import ARM_MODES, Action, AlarmState, ArmMode, Breach, Panel
from stillroom.service.alarm.zones import Zone, ZoneReading
from stillroom.service.alerts import Alert, AlertKind
from stillroom.service.clock import Moment
from stillroom.service.config import Config
from stillroom.service.control.clip_recorder import ClipRecorder
from stillroom.service.control.incident_tracker import IncidentTracker
from stillroom.service.control.still_inside import LOOKING_S, StillInsideWatch
from stillroom.service.errors import NotFoundError, NotInChargeError
from stillroom.service.schemas import Outage
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.sensors.renames import Renames
from stillroom.service.storage.incidents import IncidentLog
from stillroom.service.storage.state import StateStore
from stillroom.service.storage.timeline import ALARM, StateSpan, StateTimeline, signed
from stillroom.service.wording import duration, listing

log = logging.getLogger(__name__)

STARTUP_S = 30.0
"""A sensor that has not worked yet, as after a start, has this long before it is missed."""

RUSH_S = 1.0
"""What is only staged is committed within as long, by the thread that tidies."""


class AlarmController:
    """Every change of state, and every new incident, is committed before its call returns."""

    def __init__(
        self,
        config: Config,
        registry: SensorRegistry,
        store: StateStore,
        incidents: IncidentLog,
        recorder: ClipRecorder,
        alert: Callable[[Alert], None],
        now: Moment,
    ) -> None:
        self.panel = Panel()
        self.changed_at, self.changed_by = now.wall_at, "start"
        self.changed_by_name: str | None = store.get("changed_by_name")
        """Whose PIN made the last change."""
        self._left_out: set[str] = set(store.get("left_out", ()))
        self.outage: Outage | None = None
        self.zone_readings: dict[str, ZoneReading] = {}
        self.timeline = StateTimeline(store)
        self.still_inside = StillInsideWatch(registry, store)
        self.excused_until_s = now.steady_s
        """The service was not listening, so the sensors' silence until then is no tamper."""
        self.blind_since: Moment | None = None
        self._rules, self._tamper_triggers = config.rules, config.alarm.tamper_triggers
        self.follow = config.follow
        """The panel that is in charge, if it is another."""
        self._registry, self._store, self._alert = registry, store, alert
        self._armed_s: dict[tuple[ArmMode, ...], float] = {}
        """Since when the zones with these modes have been armed."""
        self._states: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        """Of the sensors, as at the registry's `_revision`."""
        self._revision = -1
        self._judged: Sequence[Zone] = ()
        self._told_unguarded: set[str] = set()
        self._has_sounded = False
        self._joined_s = -inf
        saved = store.get("panel")
        blind_s = now.since(Moment(**saved["saved"])) if saved else 0.0
        self._tracker = IncidentTracker(incidents, registry, recorder, alert, now, blind_s)
        with store.together():
            if saved:
                self._resume(saved, blind_s, now)
            self._follow_panel(now)

    def reconfigure(self, config: Config, renames: Renames, now: Moment) -> None:
        """A delay that is running keeps its deadline."""
        self._rules, self._tamper_triggers = config.rules, config.alarm.tamper_triggers
        self._told_unguarded = {renames.sensors.get(name, name) for name in self._told_unguarded}
        self.follow = config.follow
        self._left_out = {renames.zones.get(name, name) for name in self._left_out}
        self._store.put("left_out", sorted(self._left_out))
        self._tracker.rename(renames.sensors)
        self._follow_panel(now)

    def would_weaken(self, action: Action) -> bool:
        return machine.weakens(self.panel, action, self._rules)

    @property
    def left_out(self) -> list[str]:
        """The zones that do not count until the alarm is disarmed."""
        zones = self._registry.zones if self._left_out else ()
        return [zone.name for zone in zones if zone.name in self._left_out]

    def guards(self, zone: Zone, mode: ArmMode | None) -> bool:
        return mode in zone.modes and zone.name not in self._left_out

    def would_leave_out(self, zones: Collection[str]) -> bool:
        return not set(zones) <= set(self.left_out)

    def command(
        self,
        action: Action,
        by: str,
        now: Moment,
        person: str | None = None,
        leave_out: Collection[str] | None = None,
    ) -> None:
        panel = machine.obey(self.panel, action, now.steady_s, self._rules)
        left_out = self._left_out if leave_out is None else self._chosen(leave_out, panel.mode)
        if (panel, left_out) == (self.panel, self._left_out):
            return
        is_weakened = self.would_weaken(action)
        with self._store.together():
            was_silenced = is_weakened and self._has_sounded
            if is_weakened:
                self._tracker.end_all(now, person)
                self._has_sounded = False
            if panel != self.panel:
                self._change(panel, by, now, person)
            if panel.mode:
                self._set_left_out(left_out, now, person)
            if was_silenced:
                self.tell("silenced", f"Silenced by {person or by} after an alarm", now)
            self._told_unguarded.clear()
            self._tell_unguarded(self.unguarded(), now)

    def leave_out(self, zones: Collection[str], now: Moment, person: str | None) -> None:
        """An entry delay that one of them began runs on."""
        chosen = self._chosen(zones, self.panel.mode)
        with self._store.together():
            self._set_left_out(chosen, now, person)

    def refuse_if_following(self) -> None:
        if self.follow:
            raise NotInChargeError(f"{self.follow.name} is in charge: arm and disarm there")

    def mirror(self, state: AlarmState, now: Moment) -> None:
        """Take the state of the panel that is in charge."""
        if not self.follow or (panel := machine.mirror(self.panel, state)) == self.panel:
            return
        with self._store.together():
            if panel.mode is None:
                self._tracker.end_all(now)
                self._has_sounded = False
                self._told_unguarded.clear()
            self._change(panel, "panel", now)
            self._set_left_out(set(), now)
            if panel.guarded_mode and not panel.breached:
                self._tell_unguarded(self._lost(panel.mode, now.steady_s), now)

    def tell_unheard_motion(self, now: Moment) -> None:
        """The panel in charge may be down, and then nobody else would tell of an intruder."""
        if self.follow and self._tracker.tell_unheard(self.follow.name, now):
            self._store.commit()

    def tick(self, now: Moment) -> None:
        self._judge_zones(self._note_sensors(now), now.steady_s)
        if (mode := self.panel.mode) is None:
            return
        with self._store.lock:
            has_news = False
            if self.panel.state is AlarmState.ARMING:
                has_news = self._tell_unguarded(self._lost(mode, now.steady_s), now)
            zones = self._breached_zones()
            is_tampered = now.steady_s >= self.excused_until_s and self._tracker.note_lost(
                self._lost(self.panel.guarded_mode, now.steady_s), mode, now
            )
            breach = None
            if zones or (is_tampered and self._tamper_triggers):
                breach = Breach.INSTANT if any(zone.instant for zone in zones) else Breach.DELAYED
            panel = self.panel
            if self.follow:
                has_news |= not panel.breached and self._tracker.end_quiet_intrusion(now)
            else:
                self.panel = machine.take_over(panel, now.steady_s, self._rules)
                panel = machine.advance(self.panel, breach, now.steady_s, self._rules)
            is_sounding = self.panel.state is AlarmState.TRIGGERED
            if zones and (panel.breached or self.follow):
                has_news |= self._note_motion(zones, mode, is_sounding, now)
            if not panel.breached:  # or a lost sensor may be what the entry delay is running for
                has_news |= self._tracker.end_settled_tampers(now)
            if has_changed := panel != self.panel:
                self._change(panel, "sensor" if breach else "timer", now)
            has_news |= self._tell_still_inside(now)
            if has_news or is_tampered or has_changed:
                self._store.commit()

    def unguarded(self) -> list[str]:
        """The sensors that the mode relies on and that cannot see."""
        sensors = self._registry.sensors
        return [n for n in self._on_duty(self.panel.mode) if sensors[n].state == "unavailable"]

    def go_blind(self, since: Moment) -> None:
        """The service runs, or has woken, but has not looked at a packet since then."""
        self.blind_since = since
        for id in self._ids.values():
            self.timeline.note(id, None, since.steady_s, since.wall_at)
        self._states = {}
        self.timeline.note(ALARM, "blind", since.steady_s, since.wall_at)

    def see_again(self, now: Moment) -> None:
        if since := self.blind_since:
            self.blind_since = None
            with self._store.together():
                self._note_outage(now.steady_s - since.steady_s, now)
                self._follow_panel(now)

    def tell(self, kind: AlertKind, summary: str, now: Moment, **details: Any) -> None:
        """Stage an alert that belongs to no incident."""
        self._alert(
            Alert(
                kind=kind, summary=summary, started_at=now.wall_at, mode=self.panel.mode, **details
            )
        )

    def checkpoint(self, now: Moment, *, routine: bool = True) -> None:
        """Stage the panel and the time. The last one to be committed dates a crash."""
        panel = asdict(self.panel) | {
            "has_sounded": self._has_sounded,
            "changed_at": self.changed_at,
            "changed_by": self.changed_by,
            "saved": (self.blind_since or now)._asdict(),
        }
        self._store.put("panel", panel, routine=routine)
        if not self.blind_since:
            self.timeline.stage(now.steady_s, now.wall_at)

    def _resume(self, saved: dict[str, Any], blind_s: float, now: Moment) -> None:
        state = AlarmState(saved["state"])
        panel = Panel(state, saved["mode"], saved["deadline_s"], saved.get("earlier_mode"))
        self.panel = machine.resume(panel, saved["saved"]["steady_s"], blind_s, now.steady_s)
        self.changed_at, self.changed_by = saved["changed_at"], saved["changed_by"]
        self._has_sounded = saved.get("has_sounded", state is AlarmState.TRIGGERED)
        if now.wall_at - blind_s - self.changed_at < LOOKING_S:  # The stop cut the looking short.
            self.still_inside.follow(self.panel, now.steady_s)
        self.timeline.add(StateSpan(ALARM, "blind", now.wall_at - blind_s, now.wall_at))
        self._note_outage(blind_s, now)

    def _chosen(self, names: Collection[str], mode: ArmMode | None) -> set[str]:
        """The zones to leave out in that mode, if they can be."""
        zones = self._registry.zones
        if unknown := set(names).difference(zone.name for zone in zones):
            raise NotFoundError(f"there is no room named {min(unknown)!r}")
        if names and mode is None:
            raise SettingError("a room is left out when arming, or while armed")
        if names and all(zone.name in names for zone in zones if mode in zone.modes):
            raise SettingError("that would leave no room guarded")
        return {zone.name for zone in zones if zone.name in names}

    def _set_left_out(self, zones: set[str], now: Moment, person: str | None = None) -> None:
        before, self._left_out = self.left_out, zones
        self._store.put("left_out", sorted(zones))
        if news := tuple(name for name in self.left_out if name not in before):
            by = f" by {person}" if person else ""
            self.tell("unguarded", f"Left out{by}: {listing(news)}", now, zones=news)

    def _note_outage(self, blind_s: float, now: Moment) -> None:
        log.info("back %s after %s blind", self.panel.state, duration(blind_s))
        self.outage = Outage(ended_at=now.wall_at, blind_s=blind_s)
        if self.panel.mode:
            self._tracker.note_outage(self.panel.mode, blind_s, now)

    def _change(self, panel: Panel, by: str, now: Moment, person: str | None = None) -> None:
        log.info("alarm %s, by %s", panel.state, by)
        # An exit delay ends at its deadline, however late the service gets to it.
        is_due = self.panel.state is AlarmState.ARMING and by == "timer"
        effective_s = self.panel.deadline_s if is_due else None
        self.panel, self.changed_at, self.changed_by = panel, now.wall_at, by
        self.changed_by_name = person
        self._store.put("changed_by_name", person)
        self.still_inside.follow(panel, now.steady_s)
        if panel.mode is None:
            self._set_left_out(set(), now)
        if panel.state is AlarmState.TRIGGERED and panel.mode:
            self._has_sounded = True
            if not self.follow or self._tracker.intrusion_id:  # or a door set that panel off
                self._tracker.note_trigger(panel.mode, now)
        elif not panel.breached:
            self._tracker.end_intrusion(now)
        self._follow_panel(now, effective_s)

    def _follow_panel(self, now: Moment, effective_s: float | None = None) -> None:
        guarded = self.panel.guarded_mode
        self._registry.retuner.set_mode(
            "home" if (guarded or self.panel.mode) in ("home", "night") else "away"
        )
        self._armed_s = {
            modes: self._armed_s.get(modes, effective_s or now.steady_s)
            for modes in {ARM_MODES, *(zone.modes for zone in self._registry.zones)}
            if guarded in modes
        }
        if not self.blind_since:
            state = signed(self.panel.state, self.changed_by_name)
            self.timeline.note(ALARM, state, now.steady_s, now.wall_at)
        self.checkpoint(now, routine=False)

    def _note_sensors(self, now: Moment) -> set[str]:
        """Put changes of state on the timeline, and return the sensors that had one."""
        registry, before = self._registry, self._states
        self._states = states = {
            name: "confirmed" if sensor.is_confirmed else sensor.state
            for name, sensor in registry.sensors.items()
        }
        if self._revision != registry.revision:  # They may have been renamed or removed.
            ids = {name: registry.id_of(name) for name in states}
            for id in set(self._ids.values()).difference(ids.values()):
                self.timeline.note(id, None, now.steady_s, now.wall_at)
            self._revision, self._ids, before = registry.revision, ids, {}
        changed = {name for name, state in states.items() if state != before.get(name)}
        for name in changed:
            self.timeline.note(self._ids[name], states[name], now.steady_s, now.wall_at)
        return changed

    def _judge_zones(self, changed: set[str], now_s: float) -> None:
        """Only where sensors must agree can a reading change while their states do not."""
        sensors, zones = self._registry.sensors, self._registry.zones
        before, self._judged = self.zone_readings if zones is self._judged else {}, zones
        self.zone_readings = {
            zone.name: before[zone.name]
            if before and zone.agree == 1 and changed.isdisjoint(zone.sensors)
            else zone.judge(sensors, now_s)
            for zone in zones
        }

    def _breached_zones(self) -> list[Zone]:
        """A person counts only if they showed once the zone was armed, however late we see it."""
        sensors, mode, breached = self._registry.sensors, self.panel.guarded_mode, []
        for zone, reading in zip(self._judged, self.zone_readings.values(), strict=True):
            for name in reading.witnesses:
                if (
                    self.guards(zone, mode)
                    and sensors[name].evident_at_s >= self._armed_s[zone.modes]
                ):
                    breached.append(zone)
                    break
        return breached

    def _note_motion(
        self, zones: Sequence[Zone], mode: ArmMode, is_sounding: bool, now: Moment
    ) -> bool:
        """Whether to commit now. Sensors that join a sounding alarm in a rush share a commit."""
        tracker = self._tracker
        known = tracker.intrusion_id if is_sounding else None
        if not tracker.note_motion(self._witnesses(zones), mode, is_sounding, now):
            return False
        if known != tracker.intrusion_id:
            return True
        joined_s, self._joined_s = self._joined_s, now.steady_s
        return now.steady_s - joined_s >= RUSH_S

    def _witnesses(self, zones: Sequence[Zone]) -> dict[str, list[str]]:
        witnesses: dict[str, list[str]] = {}
        for zone in zones:
            for name in self.zone_readings[zone.name].witnesses:
                witnesses.setdefault(name, []).append(zone.name)
        return witnesses

    def _on_duty(self, mode: ArmMode | None) -> dict[str, None]:
        return {n: None for z in self._registry.zones if self.guards(z, mode) for n in z.sensors}

    def _lost(self, mode: ArmMode | None, now_s: float) -> list[str]:
        if now_s < self.excused_until_s or not (lost := self._registry.lost()):
            return []
        sensors, on_duty = self._registry.sensors, self._on_duty(mode)
        return [
            name
            for name in lost
            if name in on_duty
            and (sensors[name].has_worked or now_s - sensors[name].created_s >= STARTUP_S)
        ]

    def _tell_still_inside(self, now: Moment) -> bool:
        guarded = (zone for zone in self._registry.zones if self.guards(zone, "away"))
        if found := self.still_inside.look(guarded, now.steady_s):
            names = tuple(zone.name for zone in found)
            simulated = any(self._registry[n].simulated for zone in found for n in zone.sensors)
            summary = f"Someone still seems to be in {listing(names)}"
            self.tell("still_inside", summary, now, zones=names, simulated=simulated)
        return bool(found)

    def _tell_unguarded(self, names: Sequence[str], now: Moment) -> bool:
        """Before the owner has left, so without waiting for the exit delay."""
        news = tuple(name for name in names if name not in self._told_unguarded)
        if news:
            self._told_unguarded.update(news)
            zones = tuple(
                z.name for z in self._registry.zones if not set(news).isdisjoint(z.sensors)
            )
            self.tell("unguarded", f"Not guarded: {listing(news)}", now, zones=zones, sensors=news)
        return bool(news)
