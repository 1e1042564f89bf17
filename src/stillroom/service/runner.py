"""`Service`: the running alarm, and all that the API and the dashboard may ask of it."""

import hmac
import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

from stillroom.errors import StoreError
from stillroom.service import status
from stillroom.service.alarm.machine import Action
from stillroom.service.alarm_system import AlarmSystem
from stillroom.service.alerts import Alert
from stillroom.service.clock import SystemClock
from stillroom.service.config import Config, MqttConfig
from stillroom.service.control.access import PinLock, find_token, keep_token, make_data_dir
from stillroom.service.coverage.tester import CoverageTester
from stillroom.service.deadline import refuse_if_late
from stillroom.service.errors import NotFoundError
from stillroom.service.install import systemd
from stillroom.service.metrics import PrometheusMetrics
from stillroom.service.schemas import (
    ChartRows,
    DeliveryView,
    IncidentView,
    LearningView,
    ReplayRows,
    StateView,
    TimelineView,
)
from stillroom.service.sensors.chart import chart_rows, no_chart_rows
from stillroom.service.sensors.history import HISTORY_S, HistoryPart, join_parts
from stillroom.service.sensors.setup import listed_senders, prepare_sensors
from stillroom.service.settings import checkups
from stillroom.service.settings.checkups import CheckupView
from stillroom.service.settings.editor import SettingsEditor
from stillroom.service.settings.views import SetupView, broker_status, config_fields
from stillroom.service.state_view import state_view
from stillroom.service.storage.incidents import Clip, Incident, IncidentMark
from stillroom.service.storage.state import StateStore
from stillroom.service.teaching.tutor import Tutor
from stillroom.sources import Hub, Source
from stillroom.sources.transports import usb_serial_ports

log = logging.getLogger(__name__)

TIDY_S = 1.0
REPEAT_ERROR_S = 60.0
GOODBYE_S = 8.0
"""For alerts to go out at a stop. Docker kills what takes 10 s."""

LIGHT_WORK_S = 0.002
LIGHT_TICK_S = 0.06
"""With little to do, waking up is most of the cost, and the time saved on work can be slept."""


class Service:
    """Runs in its own threads inside a `with` block. Any thread may call its methods.

    `sources` replaces the sources of the sensors that it names.
    """

    def __init__(self, config: Config, sources: Mapping[str, Source] | None = None) -> None:
        self.config = config
        """The one in force."""
        self._setups, self._sources = prepare_sensors(config, sources)
        make_data_dir(config.data_dir)
        self.token = find_token(config.data_dir)
        self._clock = SystemClock()
        self._metrics = PrometheusMetrics(self.state, lambda: len(self._system.notifier.outbox))
        self._offered_broker: MqttConfig | None = None
        self._stopping = threading.Event()
        self._has_clips = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._store = StateStore(self.config.data_dir)
            stack.callback(self._store.close)
            system = self._system = AlarmSystem(
                self.config, self._setups, self._sources, self._store, self._clock, self._count
            )
            stack.callback(system.finish)
            self.teaching = Tutor(
                self.config.data_dir,
                system.controller,
                system.registry,
                self._store,
                self._clock,
                system.lock,
            )
            stack.callback(self.teaching.stop)
            self._store.keep_reserve()
            system.notifier.start()
            stack.callback(system.notifier.stop)
            if system.mqtt:
                system.mqtt.broker.start()
            stack.callback(system.use_broker, None)
            system.use_heartbeat(self.config.heartbeat)
            stack.callback(system.use_heartbeat, None)
            stack.callback(system.notifier.flush, GOODBYE_S)
            stack.callback(system.say_goodbye)
            self._hub = stack.enter_context(Hub(self._sources_by_url(), thins=True))
            self.settings = SettingsEditor(self.config, system, self._store, self._follow_config)
            system.tune = self.settings.set_sensitivity
            steps = {"alarm": self._tick, "disk": self._tidy, "config": self._look_at_config}
            steps["teaching"] = self._teach
            for name, step in steps.items():
                thread = threading.Thread(target=self._repeat, args=[step], name=name, daemon=True)
                thread.start()
                stack.callback(thread.join)
            stack.callback(self._has_clips.set)
            stack.callback(self._stopping.set)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    @property
    def healthy(self) -> bool:
        """Packets are being looked for and judged."""
        return self._system.is_listening

    @property
    def now_at(self) -> float:
        return self._clock.now().wall_at

    @property
    def coverage(self) -> CoverageTester:
        return self._system.coverage

    @property
    def pins(self) -> PinLock:
        return self._system.pin

    def allow_change(self, code: str | None) -> None:
        self._system.gate.allow_change(code)

    def check_token(self, text: str) -> bool:
        given, wanted = (each.encode(errors="backslashreplace") for each in (text, self.token))
        return hmac.compare_digest(given, wanted)

    def state(self) -> StateView:
        self._tick_if_stuck()
        return state_view(self._system)

    def command(
        self,
        action: Action,
        code: str | None = None,
        by: str = "web",
        leave_out: Collection[str] | None = None,
    ) -> StateView:
        """When this returns, the new state is on disk, or `problems` says why not."""
        self._system.command(action, code, by, leave_out)
        return self.state()

    def leave_out(self, zones: Collection[str], code: str | None = None) -> StateView:
        """Exactly these zones, until the alarm is disarmed."""
        self._system.leave_out(zones, code)
        return self.state()

    def offer_broker(self, broker: MqttConfig) -> None:
        """It is used while the config names no broker of its own, and never stored."""
        with self.settings.lock:
            is_new, self._offered_broker = broker != self._offered_broker, broker
            if is_new and not self.config.mqtt:
                self._system.use_broker(broker)

    def send_test_alert(self) -> list[DeliveryView]:
        """Try every recipient once, as an alarm would, and send an MQTT event."""
        return self._system.send_test_alert()

    def trace(self, sensor: str, after_s: float | None = None) -> ChartRows:
        """The last 30 s, or only the rows that follow the one at `after_s`."""
        with self._system.lock:
            found = self._system.registry[sensor]
            stream = found.main_stream(self._clock.now().steady_s)
            if stream is None:
                return no_chart_rows(found.setup.threshold)
            parts = stream.history.parts()
        newest_s = float(parts[-1].capture.time_s[-1])
        if after_s is not None and not newest_s - HISTORY_S <= after_s <= newest_s:
            after_s = None  # too long ago, or from before a restart
        # A little more than is shown, for the verdict that holds at the first row.
        start_s = newest_s - HISTORY_S if after_s is None else after_s - 1.0
        return chart_rows(join_parts(parts, start_s), stream.detector.threshold, after_s)

    def set_sensitivity(self, sensor: str, value: float, code: str | None = None) -> None:
        self.settings.set_sensitivity(sensor, value, code)

    def forget_sensor(self, sensor: str, code: str | None = None) -> None:
        """If its sender is heard again, it is listed as new."""
        self.settings.forget_sensor(sensor, code)

    def setup(self) -> SetupView:
        system, ports = self._system, usb_serial_ports()
        with system.lock:
            fields = config_fields(self.settings.config, system.registry)
            read = {os.path.realpath(source.address.path) for source in system.sources.values()}
            broker = system.mqtt.broker if system.mqtt else None
        return SetupView(
            **fields,
            read_only=self.settings.refusal,
            mqtt_status=broker_status(broker) if broker else None,
            free_ports=[port for port in ports if os.path.realpath(port.path) not in read],
        )

    def check_sensor(self, sensor: str) -> CheckupView:
        return checkups.check_sensor(self._system, sensor, self._clock.now().steady_s)

    def check_new_source(self, url: str, code: str | None = None) -> CheckupView:
        """It takes the port for a while, which an armed sensor may be waiting to get back."""
        self._system.gate.allow_change(code)
        return checkups.check_new_source(url, self.config.folder)

    def accept_senders(self, source: str, sender: str | None, code: str | None = None) -> None:
        """Make a sensor of one new sender, or with None of all that are listed on the source."""
        self._system.gate.change_sensors(
            partial(self._system.admission.accept, source, sender), code
        )

    def replace_board(self, sensor: str, sender: str, code: str | None = None) -> None:
        self.settings.replace_board(sensor, sender, code)

    def timeline(self, hours: float = 24) -> TimelineView:
        system = self._system
        with system.lock:
            now = self._clock.now()
            sensors = {name: system.registry.id_of(name) for name in system.registry.sensors}
            recent = system.controller.timeline.recent(now.steady_s, now.wall_at)
        start_at = now.wall_at - hours * 3600
        spans = system.controller.timeline.saved(start_at) + recent
        incidents = system.incidents.since(start_at)
        return status.timeline_view(spans, sensors, incidents, start_at, now.wall_at)

    def incidents(self, limit: int = 50, before: int | None = None) -> list[IncidentView]:
        """Newest first; `before` is an incident's id."""
        return list(map(status.incident_view, self._system.incidents.latest(limit, before)))

    def incident(self, id: int) -> IncidentView:
        return status.incident_view(self._incident(id))

    def replay(self, id: int, sensor: str) -> ReplayRows:
        """The clip's packets so far, with the scores that they were given at the time."""
        system = self._system
        with system.clips_lock:
            clip = self._clip(id, sensor)
            with system.lock:
                growing = system.recorder.unfinished(id, sensor)
            part = growing.joined() if growing else HistoryPart(*system.clips.load(clip))
        rows, start_s = chart_rows(part, clip.threshold), float(part.capture.time_s[0])
        rows.time_s = [time_s - start_s for time_s in rows.time_s]
        return ReplayRows(**dict(rows), is_growing=growing is not None)

    def clip_path(self, id: int, sensor: str) -> Path:
        return self._system.clips.path(self._clip(id, sensor))

    def mark(self, id: int, mark: IncidentMark | None) -> IncidentView:
        """Say whether an incident was real, and bring the label file up to date."""
        with self._system.clips_lock:
            refuse_if_late(self.now_at)  # Learning holds that lock for long.
            with self._store.together():
                incident = self._system.incidents.update(self._incident(id).id, mark=mark)
            self._system.teacher.follow_mark(incident)
            try:
                self._system.clips.write_labels()
            except StoreError as error:
                raise StoreError(f"the mark is kept, but not the label file: {error}") from error
        return self.incident(id)

    def acknowledge(self, ids: Sequence[int], code: str | None = None) -> None:
        """Take incidents out of the state's `unacknowledged`."""
        self._system.acknowledge([self._incident(id).id for id in ids], code)

    def learn(self, id: int, code: str | None = None) -> list[LearningView]:
        """Teach the sensors of a false alarm to ignore its cause."""
        return self._system.learn(self._incident(id).id, code)

    @property
    def labels_path(self) -> Path:
        """It exists once an incident has been marked."""
        return self._system.clips.labels_path

    def state_image(self) -> bytes:
        """The database as it is now, for a backup."""
        return self._store.image()

    def metrics(self) -> bytes:
        return self._metrics.text()

    def _incident(self, id: int) -> Incident:
        try:
            return self._system.incidents[id]
        except KeyError:
            raise NotFoundError(f"there is no incident {id}") from None

    def _clip(self, id: int, sensor: str) -> Clip:
        for clip in self._incident(id).clips:
            if clip.sensor == sensor and self._system.clips.path(clip).exists():
                return clip
        raise NotFoundError(f"incident {id} has no clip of {sensor!r}")

    def _count(self, alert: Alert) -> None:
        self._metrics.alerts[alert.kind] += 1

    def _sources_by_url(self) -> dict[str, Source]:
        """A source's name may change between reading its packets and judging them."""
        system = self._system
        return {each.entry.source: system.sources[each.source] for each in system.registry.setups}

    def _follow_config(self, config: Config) -> None:
        old, self.config, sources = self.config, config, self._sources_by_url()
        for url, source in sources.items():
            source.hear_only(listed_senders(config, url))
        self._hub.use(sources)
        if config.heartbeat != old.heartbeat:
            self._system.use_heartbeat(config.heartbeat)
        if (config.mqtt, config.follow) != (old.mqtt, old.follow):
            self._system.use_broker(config.mqtt or self._offered_broker)

    def _look_at_config(self) -> None:
        if not self._stopping.wait(TIDY_S):
            self.settings.look_at_file()

    def _teach(self) -> None:
        if not self._stopping.wait(TIDY_S):
            self.teaching.advance()

    def _tick(self) -> None:
        batches, worked_s = [], time.thread_time()
        try:
            batches = self._hub.poll()
        finally:  # Delays must run out and sensors be missed, whatever a source does.
            with self._metrics.tick_seconds.time(), self._system.lock:
                names = {setup.entry.source: setup.source for setup in self._system.registry.setups}
                named = [b._replace(name=names[b.name]) for b in batches if b.name in names]
                self._system.tick(named)
        if self._system.recorder.has_work:
            self._has_clips.set()
        if time.thread_time() - worked_s < LIGHT_WORK_S:
            time.sleep(LIGHT_TICK_S)

    def _tick_if_stuck(self) -> None:
        """While reading is stuck, delays must run on and sensors must not seem quiet."""
        if not self.healthy:
            self._system.tick([], listened=False)

    def _tidy(self) -> None:
        self._has_clips.wait(TIDY_S)
        self._has_clips.clear()
        self._tick_if_stuck()
        self._system.tidy()
        self._store.keep_reserve()
        if self.healthy:
            systemd.feed_watchdog()
        with suppress(StoreError):
            keep_token(self.config.data_dir, self.token)

    def _repeat(self, step: Callable[[], None]) -> None:
        logged_s = -REPEAT_ERROR_S
        while not self._stopping.is_set():
            try:
                step()
            except Exception:  # An alarm that stops at a bug is worse than one that limps.
                if time.monotonic() - logged_s >= REPEAT_ERROR_S:
                    logged_s = time.monotonic()
                    log.exception("a step of the service failed")
