"""Which sender is which sensor, and which zones they form."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stillroom.capture import Capture
from stillroom.errors import SettingError
from stillroom.methods.contract import Mode, Tuning
from stillroom.service.alarm.zones import Zone
from stillroom.service.config import Config
from stillroom.service.errors import NotFoundError
from stillroom.service.schemas import CellView, RecognitionView
from stillroom.service.sensors.recognition import RecognitionKind
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.state import StateStore

log = logging.getLogger(__name__)

TRIAL_S = 60.0
"""A new sender that lasts this long is remembered; one that is silent this long is dropped."""

RETUNE_BUDGET_S = 0.01
"""Per tick, so that arming hundreds of sensors does not hold up their packets."""


class SensorRegistry:
    """A sender becomes a sensor when its detector reaches a verdict, so stray frames make none.

    The first on a source takes the configured name and later ones add their sender to it. Names
    are remembered, so they do not depend on who speaks first after a restart.
    """

    def __init__(
        self, config: Config, setups: Sequence[SensorSetup], store: StateStore, now_s: float
    ) -> None:
        self.sensors: dict[str, Sensor] = {}
        self.zones: list[Zone] = []
        self.ignored: Counter[str] = Counter()
        """Packets, by source."""
        self.recognising = [each.entry.name for each in setups if each.recognisers.running]
        self.revision = 0
        """Changes with the names in `sensors` and `zones`."""
        self._config = config
        self._store = store
        self._mode: Mode = "away"
        self._setups = {setup.entry.name: setup for setup in setups}
        self._by_pin = {(setup.source, setup.entry.sender): setup for setup in setups}
        self._heard: dict[str, dict[str, Sensor]] = {setup.source: {} for setup in setups}
        self._unlisted: list[Sensor] = []
        self._on_trial: set[str] = set()
        self._untuned: set[str] = set()
        self._sensitivities: dict[str, list[float]] = store.get("sensitivities", {})
        self._names: dict[tuple[str, str], str] = {
            (entry, sender): name
            for entry, url, sender, name in store.get("senders", [])
            if entry in self._setups
            and self._setups[entry].entry.source == url
            and self._setup_for(self._setups[entry].source, sender) is self._setups[entry]
            and (name == entry or not self._is_configured(name))
        }
        stand_ins = {name: name for name in self._setups}
        for name, entry in (stand_ins | {n: e for (e, _), n in self._names.items()}).items():
            self._list(self._new_sensor(self._setups[entry], None, now_s, name), name)
        self._form_zones()

    def __getitem__(self, name: str) -> Sensor:
        if name not in self.sensors:
            raise NotFoundError(f"there is no sensor named {name!r}")
        return self.sensors[name]

    def route(
        self, source: str, blocks: Sequence[Capture], now_s: float, *, is_backlog: bool = False
    ) -> None:
        heard = self._heard[source]
        for block in blocks:
            sender = block.stream.sender
            if sensor := heard.get(sender) or self._admit(source, sender, now_s):
                sensor.process(block, now_s, is_backlog=is_backlog)
            else:
                self.ignored[source] += len(block)

    def settle(self, now_s: float) -> None:
        """Bring every sensor up to date, after the tick's blocks have been routed."""
        revision = self.revision
        for sensor in self.sensors.values():
            sensor.settle(now_s)
        for sensor in list(self._unlisted):
            sensor.settle(now_s)
            if not sensor.is_lost:
                self._unlisted.remove(sensor)
                self._list(sensor, self._name_for(sensor, now_s))
            elif now_s - sensor.created_s > TRIAL_S:
                self._unlisted.remove(sensor)
                self._stop_hearing(sensor)
        self._end_trials(now_s)
        self._retune(now_s)
        if revision != self.revision:
            self._form_zones()

    def recognise(self, source: str, blocks: Sequence[Capture], now_s: float) -> None:
        for name in self.recognising:
            sensor = self.sensors[name]
            if sensor.setup.source == source:
                for model in sensor.setup.recognisers.running:
                    model.process(blocks, sensor.sender, now_s)

    def classes(self, name: str, kind: RecognitionKind) -> list[CellView]:
        """A model fits one link, so it serves only the sensor that bears the configured name."""
        return self[name].setup.recognisers.classes(kind) if name in self.recognising else []

    def answer(self, name: str, kind: RecognitionKind) -> RecognitionView | None:
        is_live = name in self.recognising and not self[name].is_lost
        return self[name].setup.recognisers.answer(kind) if is_live else None

    def lost(self) -> list[str]:
        """The sensors that ought to work and do not. A passer-by is not missed."""
        return [
            name
            for name, sensor in self.sensors.items()
            if sensor.is_lost and (name in self._setups or name not in self._on_trial)
        ]

    def remember_all(self) -> None:
        """Whatever works at the moment of arming is expected to go on working."""
        self._remember([name for name in self._on_trial if not self.sensors[name].is_lost])

    def forget(self, name: str) -> None:
        if self[name].setup.entry.name == name:
            raise SettingError(f"{name!r} is in the config file; remove it there")
        self._drop(name)
        self._names = {key: known for key, known in self._names.items() if known != name}
        self._save_names()
        self._form_zones()

    def set_mode(self, mode: Mode) -> None:
        if mode != self._mode:
            self._mode = mode
            self._untuned.update(self.sensors)

    def set_sensitivity(self, name: str, sensitivity: float, now_s: float) -> None:
        sensor = self[name]
        sensor.retune(Tuning(self._mode, sensitivity), now_s)
        self._sensitivities[name] = [sensitivity, sensor.setup.entry.sensitivity]
        self._store.put("sensitivities", self._sensitivities)

    def sensitivity(self, name: str | None, setup: SensorSetup) -> float:
        """As last set on the dashboard, unless the config has changed since."""
        configured = setup.entry.sensitivity
        chosen, configured_then = self._sensitivities.get(name or "", (configured, configured))
        return chosen if configured_then == configured else configured

    def _new_sensor(
        self, setup: SensorSetup, sender: str | None, now_s: float, name: str | None
    ) -> Sensor:
        return Sensor(setup, Tuning(self._mode, self.sensitivity(name, setup)), now_s, sender)

    def _setup_for(self, source: str, sender: str) -> SensorSetup | None:
        """A sender such as `MAC@HOST` is pinned by the whole or by either half."""
        pins = (sender.lower(), *sender.lower().split("@"), None)
        return next((self._by_pin[source, p] for p in pins if (source, p) in self._by_pin), None)

    def _admit(self, source: str, sender: str, now_s: float) -> Sensor | None:
        setup = self._setup_for(source, sender)
        if setup is None:
            return None
        entry = setup.entry.name
        name = self._names.get((entry, sender))
        is_first = self.sensors[entry].sender is None and entry not in self._names.values()
        if name is None and is_first:
            name = entry  # for now, so that a stream too poor to judge can be seen and explained
        if name is None and len(self._heard[source]) >= self._config.limits.senders:
            return None
        sensor = self._heard[source][sender] = self._new_sensor(setup, sender, now_s, name)
        if name is not None and self.sensors[name].sender is None:
            self._list(sensor, name)
        else:
            self._unlisted.append(sensor)
        return sensor

    def _name_for(self, sensor: Sensor, now_s: float) -> str:
        entry, sender = sensor.setup.entry.name, sensor.sender or ""
        if (entry, sender) in self._names:
            return self._names[entry, sender]
        # A lone board that is replaced lends its name to the new one, until it comes back.
        holder = self.sensors[entry]
        is_alone = all(name == entry for (of, _), name in self._names.items() if of == entry)
        if is_alone and holder.is_lost and (entry in self._on_trial or holder.is_silent(now_s)):
            return entry
        name = f"{entry}-{sender or 'unnamed'}"
        while name in self.sensors or self._is_configured(name):
            name += "+"
        return name

    def _is_configured(self, name: str) -> bool:
        return name in self._setups or any(zone.name == name for zone in self._config.zone)

    def _list(self, sensor: Sensor, name: str) -> None:
        if (holder := self.sensors.get(name)) and holder.sender is not None:
            self._unlisted.append(holder)
        self.sensors[name] = sensor
        self._on_trial.discard(name)
        if sensor.sender is not None:
            log.info("sensor %r is sender %r", name, sensor.sender)
            if name not in self._names.values():
                self._on_trial.add(name)
        self._untuned.add(name)
        self.revision += 1

    def _end_trials(self, now_s: float) -> None:
        passed = []
        for name in list(self._on_trial):
            sensor, is_configured = self.sensors[name], name in self._setups
            if not sensor.is_lost and (is_configured or now_s - sensor.created_s > TRIAL_S):
                passed.append(name)
            elif not is_configured and now_s - sensor.heard_at_s > TRIAL_S:
                self._drop(name)
        self._remember(passed)

    def _remember(self, names: Sequence[str]) -> None:
        for name in names:
            sensor = self.sensors[name]
            self._on_trial.remove(name)
            self._names[sensor.setup.entry.name, sensor.sender or ""] = name
        if names:
            self._save_names()

    def _save_names(self) -> None:
        rows = [
            (entry, self._setups[entry].entry.source, sender, name)
            for (entry, sender), name in self._names.items()
        ]
        self._store.put("senders", rows)

    def _drop(self, name: str) -> None:
        self._stop_hearing(self.sensors.pop(name))
        self._on_trial.discard(name)
        self._untuned.discard(name)
        self.revision += 1

    def _stop_hearing(self, sensor: Sensor) -> None:
        if sensor.sender is not None:
            del self._heard[sensor.setup.source][sensor.sender]

    def _retune(self, now_s: float) -> None:
        """A sensor that sees motion cannot wait: its new tuning may not call that motion."""
        deadline_s = time.perf_counter() + RETUNE_BUDGET_S
        for name in list(self._untuned):
            sensor = self.sensors[name]
            if sensor.state == "motion" or time.perf_counter() < deadline_s:
                self._untuned.remove(name)
                tuning = Tuning(self._mode, self.sensitivity(name, sensor.setup))
                if tuning != sensor.tuning:
                    sensor.retune(tuning, now_s)

    def _form_zones(self) -> None:
        """A zone holds every sensor of the entries that it lists. Any other is its own zone."""
        entries = {name: sensor.setup.entry.name for name, sensor in self.sensors.items()}
        self.zones = []
        for zone in self._config.zone:
            members = tuple(name for name, entry in entries.items() if entry in zone.sensors)
            self.zones.append(replace(Zone(**dict(zone)), sensors=members))
        zoned = {name for zone in self.zones for name in zone.sensors}
        self.zones += [Zone(name=name, sensors=(name,)) for name in entries if name not in zoned]
