"""Which sender is which sensor, and which zones they form."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from stillroom.capture import Capture
from stillroom.service.alarm.zones import Zone
from stillroom.service.config import Config
from stillroom.service.errors import NotFoundError
from stillroom.service.schemas import CellView, RecognitionView
from stillroom.service.sensors.memory import SensorMemory
from stillroom.service.sensors.occupancy import sensor_occupancy
from stillroom.service.sensors.recognition import RecognitionKind, SensorModels
from stillroom.service.sensors.retuning import Retuner
from stillroom.service.sensors.senders import SenderBook
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.state import StateStore

log = logging.getLogger(__name__)


class SensorRegistry:
    """Names are remembered, so they do not depend on who speaks first."""

    def __init__(self, data_dir: Path, store: StateStore) -> None:
        self.sensors: dict[str, Sensor] = {}
        self.heard: dict[str, dict[str, Sensor]] = {}
        """Those that have a board, by source and sender."""
        self.zones: list[Zone] = []
        self.revision = 0
        """Changes with the names in `sensors` and `zones`, and with what sensors recognise."""
        self.setups: Sequence[SensorSetup] = ()
        self.memory = SensorMemory(data_dir, store)
        self.retuner = Retuner(self.sensors)
        self._store = store

    def configure(
        self,
        config: Config,
        setups: Sequence[SensorSetup],
        renamed: Mapping[str, str],
        now_s: float,
    ) -> None:
        """A board that is still listened to goes on as it was, under whichever name."""
        running = {self.id_of(name): sensor for name, sensor in self.sensors.items()}
        self.memory.restore_models(setups, self.setups)
        self.config, self.setups = config, setups
        self._setups = {setup.entry.name: setup for setup in setups}
        self._by_pin = {(setup.source, setup.entry.sender): setup for setup in setups}
        self._configured = {n for one in (*config.sensor, *config.zone) for n in (one.name, one.id)}
        self.heard = {setup.source: {} for setup in setups}
        self.sensors.clear()
        for name, (setup, sender) in self._bindings(renamed, running).items():
            old = running.get(setup.entry.lasting_id if name in self._setups else name)
            if old and old.can_go_on_as(setup, sender):
                self.memory.carry_on(old, setup)
                self._list(old, name)
            else:
                self._list(self.new_sensor(setup, sender, name, now_s), name)
        self.book.save()
        self.form_zones()
        self.revision += 1
        self.retuner.advance(now_s)

    def id_of(self, name: str) -> str:
        """What stays the same when a sensor is renamed."""
        return self._setups[name].entry.lasting_id if name in self._setups else name

    def __getitem__(self, name: str) -> Sensor:
        if name not in self.sensors:
            raise NotFoundError(f"there is no sensor named {name!r}")
        return self.sensors[name]

    def settle(self, now_s: float) -> None:
        """Bring every sensor up to date, after the tick's blocks have been routed."""
        for sensor in self.sensors.values():
            sensor.settle(now_s)
        self.retuner.advance(now_s)

    @property
    def recognising(self) -> Mapping[str, SensorModels]:
        """The models of each sensor that has some."""
        return self.memory.models(self.sensors, self.revision)

    def recognise(self, source: str, blocks: Sequence[Capture], now_s: float) -> None:
        for name, models in self.recognising.items():
            if (sensor := self.sensors[name]).setup.source == source:
                is_occupied = sensor_occupancy(sensor, now_s).state == "occupied"
                for model in models.running:
                    model.process(blocks, sensor.sender, now_s, is_occupied=is_occupied)

    def classes(self, name: str, kind: RecognitionKind) -> list[CellView]:
        return self.recognising[name].classes(kind) if name in self.recognising else []

    def answer(self, name: str, kind: RecognitionKind) -> RecognitionView | None:
        is_live = name in self.recognising and not self[name].is_lost
        return self.recognising[name].answer(kind) if is_live else None

    def lost(self) -> list[str]:
        return [name for name, sensor in self.sensors.items() if sensor.is_lost]

    def sensitivity(self, name: str) -> float:
        return self[name].setup.entry.sensitivity_of(name)

    def setup_for(self, source: str, sender: str) -> SensorSetup | None:
        """A sender such as `MAC@HOST` is pinned by the whole or by either half."""
        pins = (sender.lower(), *sender.lower().split("@"), None)
        return next((self._by_pin[source, p] for p in pins if (source, p) in self._by_pin), None)

    def is_taken(self, name: str) -> bool:
        return name in self.sensors or name in self._configured

    def new_sensor(self, setup: SensorSetup, sender: str | None, name: str, now_s: float) -> Sensor:
        """It counts for nothing until it is given its name."""
        return self.memory.new_sensor(setup, sender, self.retuner.tuning(name, setup.entry), now_s)

    def give_name(self, sensor: Sensor, sender: str, name: str) -> None:
        """After the last, save the book, and form the zones if any name is new."""
        self.book.bind(sensor.setup.entry.name, sender, name)
        self._list(sensor, name)

    def release(self, name: str) -> None:
        """Its board loses the name, and all that it has learnt."""
        self.memory.pass_on(self[name], None)
        self.book.unbind(name)

    def forget(self, name: str, now_s: float) -> None:
        """A configured name is free again, and stays listed."""
        self.release(name)
        if name in self._setups:
            self._list(self.new_sensor(self[name].setup, None, name, now_s), name)
        else:
            self._stop_hearing(self.sensors.pop(name))
            self.revision += 1
        self.book.save()
        self.form_zones()

    def form_zones(self) -> None:
        """A zone holds every sensor of the entries that it lists. Any other is its own zone."""
        entries = {name: sensor.setup.entry.name for name, sensor in self.sensors.items()}
        self.zones = []
        for zone in self.config.zone:
            members = tuple(name for name, entry in entries.items() if entry in zone.sensors)
            self.zones.append(replace(Zone(**dict(zone)), id=zone.lasting_id, sensors=members))
        self.retuner.follow_zones(self.zones)
        zoned = {name for zone in self.zones for name in zone.sensors}
        self.zones += [
            Zone(name=name, id=self.id_of(name), sensors=(name,))
            for name in entries
            if name not in zoned
        ]

    def _bindings(
        self, renamed: Mapping[str, str], running: Mapping[str, Sensor]
    ) -> dict[str, tuple[SensorSetup, str | None]]:
        """The entry and the sender of every sensor, from what is remembered."""
        urls = {name: setup.entry.source for name, setup in self._setups.items()}
        book = self.book = SenderBook(self._store, urls, renamed)
        book.names = {
            (entry, sender): name
            for (entry, sender), name in book.names.items()
            if self.setup_for(self._setups[entry].source, sender) is self._setups[entry]
            and (name == entry or name not in self._configured)
        }
        for name, setup in self._setups.items():  # An accepted sensor may have got an entry.
            old = running.get(setup.entry.lasting_id)
            sender = old.sender if old and old.setup.entry.source == urls[name] else None
            is_own = sender is not None and self.setup_for(setup.source, sender) is setup
            if is_own and sender is not None and (name, sender) not in book.names:
                book.bind(name, sender, name)
        bound = {
            name: (self._setups[entry], sender) for (entry, sender), name in book.names.items()
        }
        return {**{name: (setup, None) for name, setup in self._setups.items()}, **bound}

    def _list(self, sensor: Sensor, name: str) -> None:
        if name in self.sensors:
            self._stop_hearing(self.sensors[name])
        self.sensors[name] = sensor
        if sensor.sender is not None:
            log.info("sensor %r is sender %r", name, sensor.sender)
            self.heard[sensor.setup.source][sensor.sender] = sensor
        self.retuner.check(name)
        self.revision += 1

    def _stop_hearing(self, sensor: Sensor) -> None:
        if sensor.sender is not None:
            del self.heard[sensor.setup.source][sensor.sender]
