"""The service's parts, wired together and stepped by whoever supplies blocks and the time."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from math import inf

from stillroom.service import status, wording
from stillroom.service.alarm.machine import Action, AlarmState
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.config import Config
from stillroom.service.control.access import PinLock
from stillroom.service.control.clip_recorder import ClipRecorder
from stillroom.service.control.controller import AlarmController
from stillroom.service.errors import WrongPinError
from stillroom.service.mqtt.publisher import MqttPublisher
from stillroom.service.notify import Notifier
from stillroom.service.schemas import StateView, ZoneView
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.clips import ClipStore
from stillroom.service.storage.incidents import Incident, IncidentLog
from stillroom.service.storage.state import StateStore
from stillroom.sources import Batch, Source

log = logging.getLogger(__name__)

MQTT = "mqtt"
REVIEW_S = 0.5
"""How often what is not urgent is published: problems, activity, position and discovery."""

STALL_S = 2.0

ARMED_CHECKPOINT_S = 5.0
DISARMED_CHECKPOINT_S = 60.0
"""Blind time is known to within a checkpoint. Each one costs a write to the memory card."""


class AlarmSystem:
    """Hold `lock` to touch `registry`, `controller` or `recorder`. Take it before the store's."""

    def __init__(
        self,
        config: Config,
        setups: Sequence[SensorSetup],
        sources: Mapping[str, Source],
        store: StateStore,
        clock: SystemClock,
        on_alert: Callable[[Incident], None],
    ) -> None:
        now = clock.now()
        self.lock = threading.RLock()
        self.clips_lock = threading.Lock()
        self._sources, self._store, self._clock, self._on_alert = sources, store, clock, on_alert
        self._reviewed_s, self._checkpoint_s = -inf, now.steady_s
        self._ticked_s = now.steady_s
        self._logged_problems: list[str] = []
        self.pin = PinLock(config.data_dir, store, clock)
        self.incidents = IncidentLog(store)
        self.clips = ClipStore(config.data_dir, self.incidents, config.limits.clips_mb * 1e6)
        self.recorder = ClipRecorder(self.clips)
        self.notifier = Notifier(config.notify.urls, store)
        self.mqtt = MqttPublisher(config.mqtt, store, self._obey_mqtt) if config.mqtt else None
        self.registry = SensorRegistry(config, setups, store, now.steady_s)
        self.controller = AlarmController(
            config.alarm, self.registry, store, self.incidents, self.recorder, self._alert, now
        )
        if config.mqtt and config.mqtt.panel and not self.pin.is_set:
            log.warning("disarming over MQTT needs a PIN; set one with `stillroom init --pin`")
        self.tick([])

    def tick(self, batches: Sequence[Batch], *, listened: bool = True) -> None:
        """`listened` is false when the sources could not be read, and time passes all the same."""
        with self.lock:
            now = self._clock.now()
            if not listened or now.steady_s - self._ticked_s > STALL_S:
                self.controller.excuse_sensors(now)
            self._ticked_s = now.steady_s
            for batch in batches:
                self.registry.route(batch.name, batch.blocks, now.steady_s)
            self.registry.settle(now.steady_s)
            self.controller.tick(now)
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
            now = self._clock.now()
            if now.steady_s - self._checkpoint_s >= interval_s:
                self._checkpoint_s = now.steady_s
                self.controller.checkpoint(now)
        self._store.commit()

    def finish(self) -> None:
        with self.lock:
            self.recorder.finish(inf)
            self._checkpoint_s = -inf
        self.tidy()

    def command(self, action: Action, code: str | None, by: str) -> None:
        """Any order but arming a disarmed alarm could weaken it, and so needs the PIN."""
        with self.lock:
            panel = self.controller.panel
            is_repeat = action == f"arm_{panel.mode}" and not panel.breached
            if panel.state is AlarmState.DISARMED or is_repeat:
                self._carry_out(action, by)
                return
        if self.pin.is_set:
            self.pin.check(code, by)  # slow on purpose, so not under the lock
        elif by == MQTT:
            raise WrongPinError("this needs a PIN over MQTT; set one with `stillroom init --pin`")
        with self.lock:
            self._carry_out(action, by)

    def problems(self, now_s: float) -> list[str]:
        faults = [
            self._store.error and f"the state is not being saved: {self._store.error}",
            self.recorder.error,
            self.mqtt.broker.error if self.mqtt else None,
        ]
        return [
            *status.sensor_problems(self.registry, self._sources, now_s),
            *filter(None, faults),
            *self.notifier.problems,
        ]

    def state(self) -> StateView:
        with self.lock:
            now, registry, controller = self._clock.now(), self.registry, self.controller
            sensors = {
                name: status.sensor_view(
                    name, registry, self._sources[sensor.setup.source], now.steady_s
                )
                for name, sensor in registry.sensors.items()
            }
            zones = {
                zone.name: ZoneView(
                    state=zone.judge(registry.sensors, now.steady_s).state,
                    sensors=list(zone.sensors),
                    modes=list(zone.modes),
                    armed=controller.panel.guarding and controller.panel.mode in zone.modes,
                )
                for zone in registry.zones
            }
            return StateView(
                alarm=controller.panel.state,
                mode=controller.panel.mode,
                remaining_s=controller.panel.remaining_s(now.steady_s),
                changed_at=controller.changed_at,
                changed_by=controller.changed_by,
                pin_set=self.pin.is_set,
                simulated=any(sensor.simulated for sensor in sensors.values()),
                sensors=sensors,
                zones=zones,
                sources={
                    name: status.source_view(source, registry.ignored[name])
                    for name, source in self._sources.items()
                },
                problems=self.problems(now.steady_s),
                outage=controller.outage,
                incidents_revision=self.incidents.revision,
                now_at=now.wall_at,
            )

    def _obey_mqtt(self, action: Action, code: str | None) -> None:
        self.command(action, code, MQTT)

    def _carry_out(self, action: Action, by: str) -> None:
        now = self._clock.now()
        self.controller.command(action, by, now)
        self._publish(now)

    def _alert(self, incident: Incident) -> None:
        self.notifier.post(wording.title(incident), wording.message(incident))
        if self.mqtt:
            self.mqtt.announce(incident)
        self._on_alert(incident)

    def _publish(self, now: Moment) -> None:
        if mqtt := self.mqtt:
            mqtt.show(self.controller)
        if now.steady_s - self._reviewed_s < REVIEW_S and not (mqtt and mqtt.is_behind):
            return
        self._reviewed_s = now.steady_s
        problems = self.problems(now.steady_s)
        if mqtt:
            mqtt.show_all(self.controller, self.registry, problems, self.pin.is_set)
        for problem in problems:
            if problem not in self._logged_problems:
                log.warning("%s", problem)
        if self._logged_problems and not problems:
            log.info("no problems remain")
        self._logged_problems = problems
