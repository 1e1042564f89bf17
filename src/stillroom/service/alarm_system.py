"""The service's parts, wired together and stepped by whoever supplies blocks and the time."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import inf

from stillroom.errors import StillroomError, StoreError
from stillroom.service import status
from stillroom.service.alarm.machine import Action, AlarmState
from stillroom.service.alerts import Alert, AlertKind
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.config import Config, HeartbeatConfig, MqttConfig
from stillroom.service.control.access import PinLock
from stillroom.service.control.clip_recorder import ClipRecorder
from stillroom.service.control.controller import AlarmController
from stillroom.service.control.false_alarms import FalseAlarmTeacher
from stillroom.service.control.gate import MQTT, PinGate
from stillroom.service.control.stalls import StallWatch
from stillroom.service.coverage.tester import CoverageTester, rename_walked_zones
from stillroom.service.heartbeat import Heartbeat
from stillroom.service.mqtt.publisher import MqttPublisher, Orders
from stillroom.service.notify.notifier import Notifier, try_recipients
from stillroom.service.schemas import DeliveryView, LearningView
from stillroom.service.sensors.admission import Admission
from stillroom.service.sensors.health import MAX_SILENCE_S
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.sensors.renames import Renames, note_names
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.clips import ClipStore, last_clip_id
from stillroom.service.storage.incidents import IncidentLog
from stillroom.service.storage.state import StateStore
from stillroom.sources import Batch, Source

log = logging.getLogger(__name__)

REVIEW_S = 0.5
"""How often what is not urgent is published: problems, activity, position and discovery."""

REPEAT_REFUSAL_S = 60.0

PANEL_GRACE_S = 5.0
"""For a connection to be made, and a followed panel's state to come."""

SAVE_LEARNT_S = 900.0

ARMED_CHECKPOINT_S = 5.0
DISARMED_CHECKPOINT_S = 60.0
"""Blind time is known to within a checkpoint. Each one costs a write to the memory card."""


class AlarmSystem:
    """Hold `lock` to touch sensors, `controller` or `recorder`. Take it before the store's."""

    def __init__(
        self,
        config: Config,
        setups: Sequence[SensorSetup],
        sources: Mapping[str, Source],
        store: StateStore,
        clock: SystemClock,
        on_alert: Callable[[Alert], None],
    ) -> None:
        now = clock.now()
        self.lock = threading.RLock()
        self.clips_lock = threading.Lock()
        self.sources, self._store, self.clock, self._on_alert = sources, store, clock, on_alert
        self._reviewed_s, self._checkpoint_s, self._learnt_s = -inf, now.steady_s, now.steady_s
        self._is_rewriting_pin = False
        self._damage: str | None = None
        self._refused_s: dict[tuple[str, type], float] = {}
        self._logged_problems: list[str] = []
        self.pin = PinLock(config.data_dir, store, clock, self._tell_guessing)
        self.incidents = IncidentLog(store, last_clip_id(config.data_dir))
        self.clips = ClipStore(config.data_dir, self.incidents, config.limits.clips_mb * 1e6)
        self.recorder = ClipRecorder(self.clips)
        self._orders = Orders(self._obey_mqtt, self._tune_by_mqtt, self._mirror)
        self.tune: Callable[[str, float, str | None, str], None] | None = None
        """Sets a sensitivity, which is a setting of the config file."""
        self._panel_known_s = now.steady_s
        self.notifier = Notifier(config.notify.urls, store)
        self.mqtt = (
            MqttPublisher(config.mqtt, config.follow, store, self._orders) if config.mqtt else None
        )
        self.heartbeat: Heartbeat | None = None
        self.config_problem: str | None = None
        renames = self._follow_renames(config)
        self.registry = SensorRegistry(config.data_dir, store)
        self.registry.configure(config, setups, renames.sensors, now.steady_s)
        self.admission = Admission(self.registry)
        self.teacher = FalseAlarmTeacher(
            self.registry, store, self.incidents, self.clips, self.lock
        )
        self.coverage = CoverageTester(self.registry, store, clock, self.lock)
        self.controller = AlarmController(
            config, self.registry, store, self.incidents, self.recorder, self._alert, now
        )
        self.gate = PinGate(self.pin, self.controller, store, clock, self.lock)
        self._stalls = StallWatch(
            self.controller, self.registry, partial(self._tell, "stopped"), now.steady_s
        )
        if config.mqtt and config.mqtt.panel and not (config.follow or self.pin.is_set):
            log.warning("disarming over MQTT needs a PIN; set one with `stillroom init --pin`")
        self.tick([])

    @property
    def is_listening(self) -> bool:
        """Packets are being looked for and judged."""
        return self.clock.now().steady_s - self._stalls.listened_s < MAX_SILENCE_S

    def tick(self, batches: Sequence[Batch], *, listened: bool = True) -> None:
        """`listened` is false when the sources could not be read, and time passes all the same."""
        with self.lock:
            now = self._now_noticing_stalls()
            if listened:
                self._stalls.note_listened(now)
            else:
                self._stalls.tell_if_stuck(now.steady_s)
            is_backlog = now.steady_s < self._stalls.backlog_until_s
            for batch in batches:
                source = self.sources[batch.name]
                self.admission.route(batch, source, now.steady_s, is_backlog=is_backlog)
            self.registry.settle(now.steady_s)
            self.admission.review(now.steady_s)
            for source in self.sources.values():
                source.twins = self.registry.book.told_apart
            self.controller.tick(now)
            if self.panel_doubt(now.steady_s):
                self.controller.tell_unheard_motion(now)
            self._tell_damage()
            self.recorder.finish(now.steady_s)
            self._publish(now)
            for batch in batches:  # last, since the alarm must not wait for it
                self.registry.recognise(batch.name, batch.blocks, now.steady_s)

    def tidy(self) -> None:
        """The slow work on the disk, for another thread than the one that ticks."""
        while self.recorder.has_work:
            with self.clips_lock:
                self.recorder.write_next()
            self._store.commit()
        is_armed = self.controller.panel.mode is not None
        interval_s = ARMED_CHECKPOINT_S if is_armed else DISARMED_CHECKPOINT_S
        with self.lock:
            now = self._now_noticing_stalls()
            if now.steady_s - self._checkpoint_s >= interval_s:
                self._checkpoint_s = now.steady_s
                self.controller.checkpoint(now)
                self.registry.book.save_profiles()
            learnt = None
            if now.steady_s - self._learnt_s >= SAVE_LEARNT_S:
                self._learnt_s = now.steady_s
                learnt = self.registry.memory.note(self.registry.sensors, self.registry.recognising)
        if learnt is not None:
            self.registry.memory.rooms.write(learnt)
        self.coverage.advance()
        self.pin.note_ended_waits()
        self._store.commit()
        with self.lock:
            self._tell_damage()
        if self._is_rewriting_pin:
            with suppress(StoreError):
                self.pin.write_back()
                self._is_rewriting_pin = False

    def use_broker(self, config: MqttConfig | None) -> None:
        """Leave the present broker, if any, for this one. It must not hold the lock."""
        follow = self.controller.follow
        new = MqttPublisher(config, follow, self._store, self._orders) if config else None
        with self.lock:
            old, self.mqtt = self.mqtt, new
        if old:
            old.broker.stop()
        if new:
            new.broker.start()

    def say_goodbye(self) -> None:
        """Nobody could tell a clean stop from an intruder's, so one while armed is told."""
        if self.controller.panel.mode:
            self._tell("stopped", "Stillroom was stopped")

    def send_test_alert(self) -> list[DeliveryView]:
        """It waits for every recipient's answer, so it must not hold the lock."""
        alert = Alert.test(self.clock.now().wall_at, self.controller.panel.mode)
        if self.mqtt:
            with self.lock:
                self.mqtt.announce(alert)
        return try_recipients(self.notifier.recipients, alert)

    def finish(self) -> None:
        self.coverage.stop_quiet()
        with self.lock:
            self.recorder.finish(inf)
            self._checkpoint_s = self._learnt_s = -inf
        self.tidy()

    def command(
        self, action: Action, code: str | None, by: str, leave_out: Collection[str] | None = None
    ) -> None:
        """Without `leave_out`, rooms that are left out stay so until the alarm is disarmed."""
        controller = self.controller
        controller.refuse_if_following()

        def weakens() -> bool:
            return controller.would_weaken(action) or controller.would_leave_out(leave_out or ())

        with self.gate.permitted(weakens, code, by) as person:
            now = self._now_noticing_stalls()
            self._damage = None  # Whoever gives a command has had the chance to see it.
            controller.command(action, by, now, person, leave_out)
            self._publish(now)

    def leave_out(self, zones: Collection[str], code: str | None) -> None:
        """Exactly these, for the rest of this arming."""
        self.controller.refuse_if_following()
        with self.gate.permitted(
            lambda: self.controller.would_leave_out(zones), code, "web"
        ) as person:
            self.controller.leave_out(zones, self.clock.now(), person)

    def reconfigure(
        self, config: Config, setups: Sequence[SensorSetup], sources: Mapping[str, Source]
    ) -> None:
        """Hold the lock. It takes effect between two ticks, so no sensor misses a packet."""
        now, renames = self.clock.now(), self._follow_renames(config)
        self.sources, self.clips.quota_bytes = sources, config.limits.clips_mb * 1e6
        self.registry.book.save_profiles()
        self.registry.configure(config, setups, renames.sensors, now.steady_s)
        self.admission.follow_config()
        self.controller.reconfigure(config, renames, now)
        self._reviewed_s = -inf

    def use_heartbeat(self, config: HeartbeatConfig | None) -> None:
        if self.heartbeat:
            self.heartbeat.stop()
        self.heartbeat = Heartbeat(config, lambda: self.is_listening) if config else None
        if self.heartbeat:
            self.heartbeat.start()

    def learn(self, id: int, code: str | None) -> list[LearningView]:
        """Ignoring a disturbance weakens an armed alarm."""
        self.gate.allow_change(code)
        with self.clips_lock:
            return self.teacher.learn(id)

    def acknowledge(self, ids: Sequence[int], code: str | None) -> None:
        """While armed it needs the PIN, or an intruder could clear the dashboard."""

        def carry_out() -> None:
            for id in ids:
                self.incidents.update(id, acknowledged=True)

        self.gate.change(carry_out, lambda: True, code, "web")

    def problems(self, now_s: float) -> list[str]:
        faults = [
            self._store.error and f"the state is not being saved: {self._store.error}",
            self._damage,
            self.config_problem,
            self.panel_doubt(now_s),
            self.pin.problem,
            self.recorder.error,
            self.heartbeat.problem if self.heartbeat else None,
            self.mqtt.broker.error if self.mqtt else None,
        ]
        return [
            *status.source_problems(self.registry, self.sources),
            *status.sensor_problems(self.registry, self.admission, self.sources, now_s),
            *filter(None, faults),
            *self.notifier.problems,
        ]

    def _now_noticing_stalls(self) -> Moment:
        """Hold the lock. Whichever thread wakes first after a freeze has to account for it."""
        now = self.clock.now()
        self._stalls.notice(now)
        return now

    def _follow_renames(self, config: Config) -> Renames:
        renames = note_names(config, self._store)
        renames.apply_to(self.incidents)
        rename_walked_zones(self._store, renames.zones)
        return renames

    def _obey_mqtt(self, action: Action, code: str | None) -> None:
        with self._telling_refusal(action.replace("_", " ")):
            self.command(action, code, MQTT)

    def _tune_by_mqtt(self, sensor: str, value: float, code: str | None) -> None:
        with self._telling_refusal("a change of sensitivity"):
            if self.tune:
                self.tune(sensor, value, code, MQTT)

    @contextmanager
    def _telling_refusal(self, what: str) -> Iterator[None]:
        """Home Assistant shows no answer to a command, so a refusal goes to the phone."""
        try:
            yield
        except StillroomError as error:
            key, now_s = (what, type(error)), self.clock.now().steady_s
            if now_s - self._refused_s.get(key, -inf) >= REPEAT_REFUSAL_S:
                self._refused_s[key] = now_s
                self._tell("refused", f"Refused {what} over MQTT: {error}")
            raise

    def _mirror(self, state: AlarmState) -> None:
        with self.lock:
            now = self._now_noticing_stalls()
            self.controller.mirror(state, now)
            self._publish(now)

    def panel_doubt(self, now_s: float) -> str | None:
        """The problem, while the state of a followed panel is not known."""
        follow, follower = self.controller.follow, self.mqtt and self.mqtt.follower
        doubt = follower.doubt if follower else "no MQTT broker is set up"
        if not (follow and doubt):
            self._panel_known_s = now_s
        elif now_s - self._panel_known_s >= PANEL_GRACE_S:
            state = self.controller.panel.state.replace("_", " ")
            return f"{follow.name}'s state is unknown, so Stillroom stays {state}: {doubt}"
        return None

    def _tell_guessing(self, count: int, channel: str) -> None:
        self._tell("wrong_pins", f"{count} wrong PINs in a row by {channel}")

    def _tell_damage(self) -> None:
        while self._store.damage:
            self._damage, self._is_rewriting_pin = self._store.damage.pop(0), True
            self._tell("damage", self._damage[0].upper() + self._damage[1:])

    def _tell(self, kind: AlertKind, summary: str) -> None:
        with self.lock:
            with self._store.together():
                self.controller.tell(kind, summary, self.clock.now())
            if self.mqtt:
                self.mqtt.show(self.controller)

    def _alert(self, alert: Alert) -> None:
        follow = self.controller.follow if alert.kind == "intrusion" else None
        if not follow or follow.alerts:  # or that panel tells of it
            self.notifier.post(alert)
        if self.mqtt:
            self.mqtt.announce(alert)
        self._on_alert(alert)

    def _publish(self, now: Moment) -> None:
        if mqtt := self.mqtt:
            mqtt.show(self.controller)
        if now.steady_s - self._reviewed_s < REVIEW_S and not (mqtt and mqtt.is_behind):
            return
        self._reviewed_s = now.steady_s
        problems = self.problems(now.steady_s)
        if mqtt:
            mqtt.show_all(self.controller, self.registry, problems, self.pin.is_set, now.steady_s)
        for problem in problems:
            if problem not in self._logged_problems:
                log.warning("%s", problem)
        if self._logged_problems and not problems:
            log.info("no problems remain")
        self._logged_problems = problems
