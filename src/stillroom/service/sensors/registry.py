"""Which sender is which sensor, and which zones they form."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from pathlib import Path

from stillroom.capture import Capture, concatenate
from stillroom.errors import CaptureError, SettingError
from stillroom.methods.contract import Mode, Tuning
from stillroom.service.alarm.zones import Zone
from stillroom.service.config import Config
from stillroom.service.errors import NotFoundError
from stillroom.service.schemas import CellView, RecognitionView
from stillroom.service.sensors.memory import SensorMemory
from stillroom.service.sensors.occupancy import sensor_occupancy
from stillroom.service.sensors.recognition import RecognitionKind, SensorModels
from stillroom.service.sensors.senders import STEADY_S, NewSender, SenderBook
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.learnt import learner_key
from stillroom.service.storage.state import StateStore

log = logging.getLogger(__name__)

LISTED_S = 600.0
"""A new sender is listed until it has been silent for this long."""

SENDER_REVIEW_S = 0.5
NEW_SENDER_IDLE_S = 0.2
PROFILE_S = 60.0

RETUNE_BUDGET_S = 0.01
"""Per tick, so that arming hundreds of sensors does not hold up their packets."""


class SensorRegistry:
    """The first steady sender that can be judged takes a configured name, once.

    Any other is listed as new, and counts for nothing until the owner accepts it or says that it
    replaces a board. Names are remembered, so they do not depend on who speaks first.
    """

    def __init__(self, data_dir: Path, store: StateStore) -> None:
        self.sensors: dict[str, Sensor] = {}
        self.zones: list[Zone] = []
        self.ignored: Counter[str] = Counter()
        """Packets, by source."""
        self.revision = 0
        """Changes with the names in `sensors` and `zones`, and with what sensors recognise."""
        self.setups: Sequence[SensorSetup] = ()
        self.memory = SensorMemory(data_dir, store)
        self._store = store
        self._mode: Mode = "away"
        self._keen: set[str] = set()
        self._new: dict[str, dict[str, NewSender]] = {}
        self._reviewed_s = -inf
        self._profiled_s: dict[str, float] = {}
        self._untuned: set[str] = set()

    def configure(
        self,
        config: Config,
        setups: Sequence[SensorSetup],
        renamed: Mapping[str, str],
        now_s: float,
    ) -> None:
        """A board that is still listened to goes on as it was, under whichever name."""
        running = {self.id_of(name): sensor for name, sensor in self.sensors.items()}
        waiting = self.new_senders()
        loaded = [setup.recognisers for setup in self.setups]
        for setup in setups:
            for model in () if setup.recognisers in loaded else setup.recognisers:
                model.restore(self.memory.rooms.saved)
        self._config, self.setups = config, setups
        self._setups = {setup.entry.name: setup for setup in setups}
        self._by_pin = {(setup.source, setup.entry.sender): setup for setup in setups}
        self._heard: dict[str, dict[str, Sensor]] = {setup.source: {} for setup in setups}
        self._new = {setup.source: {} for setup in setups}
        self.sensors, self._untuned = {}, set()
        for name, (setup, sender) in self._bindings(renamed, running).items():
            old = running.get(setup.entry.lasting_id if name in self._setups else name)
            self._list(self._carried_on(old, setup, sender, now_s, name), name)
        sources = {setup.entry.source: setup.source for setup in setups}
        for new in waiting:
            source = sources.get(new.setup.entry.source, "")
            if (heir := self._setup_for(source, new.sender)) and new.sender not in self._heard[
                source
            ]:
                new.setup, new.trial = heir, None
                self._new[source][new.sender] = new
        self._form_zones()
        self.revision += 1
        self._retune(now_s)

    def id_of(self, name: str) -> str:
        """What stays the same when a sensor is renamed."""
        return self._setups[name].entry.lasting_id if name in self._setups else name

    def __getitem__(self, name: str) -> Sensor:
        if name not in self.sensors:
            raise NotFoundError(f"there is no sensor named {name!r}")
        return self.sensors[name]

    def route(
        self,
        source: str,
        blocks: Sequence[Capture],
        defer: Callable[[str, float], None],
        now_s: float,
        *,
        is_backlog: bool = False,
    ) -> None:
        """`defer` is told how long a sender's next packets can wait and delay no alarm."""
        heard = self._heard[source]
        for block in blocks:
            sender = block.stream.sender
            if sensor := heard.get(sender):
                sensor.process(block, now_s, is_backlog=is_backlog)
                defer(sender, sensor.idle_s)
            elif new := self._new[source].get(sender) or self._meet(source, sender):
                was_steady = new.is_steady
                new.hear(block, now_s)
                defer(sender, NEW_SENDER_IDLE_S)
                if new.trial or new.is_steady != was_steady:
                    self._reviewed_s = -inf
            else:
                self.ignored[source] += len(block)

    def settle(self, now_s: float) -> None:
        """Bring every sensor up to date, after the tick's blocks have been routed."""
        revision = self.revision
        for sensor in self.sensors.values():
            sensor.settle(now_s)
        if now_s - self._reviewed_s >= SENDER_REVIEW_S:
            self._reviewed_s = now_s
            self._review_new_senders(now_s)
            self._book.save()
            self._note_profiles(now_s)
        self._retune(now_s)
        if revision != self.revision:
            self._form_zones()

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

    def new_senders(self) -> list[NewSender]:
        """Those that have only just been heard are among them; see `is_steady`."""
        return [new for senders in self._new.values() for new in senders.values()]

    @property
    def told_apart(self) -> set[str]:
        """The senders that are known to be boards of their own."""
        return self._book.told_apart

    def is_stranger(self, new: NewSender) -> bool:
        """It will not take a free name by itself."""
        return (new.setup.entry.name, new.sender) in self._book.strangers

    def accept(self, source: str, sender: str | None, now_s: float) -> None:
        """Make a sensor of one new sender, or of all that are listed on the source."""
        chosen = self.listed(source, sender)
        if len(self._heard[source]) + len(chosen) > (limit := self._config.limits.senders):
            raise SettingError(f"a source has at most {limit} sensors; raise limits.senders")
        for new in chosen:
            name = entry = new.setup.entry.name
            if self.sensors[entry].sender is not None:
                name = f"{entry}-{new.sender or 'unnamed'}"
                while name in self.sensors or self._is_configured(name):
                    name += "+"
            self._adopt(new, name, now_s)
        self._form_zones()

    def is_tied_to_another(self, name: str, new: NewSender) -> bool:
        """The config ties this sensor to another sender of the source, and this one to none."""
        own, offered = self[name].setup, new.setup
        is_tied = own.entry.name == name and own.entry.sender is not None
        is_free = offered.entry.sender is None and bool(new.sender)
        return is_tied and is_free and own.source == offered.source

    def replace_board(self, name: str, sender: str, now_s: float) -> None:
        """The sensor keeps its name, its zones and its sensitivity."""
        setup = self[name].setup
        [new] = self.listed(setup.source, sender)
        if new.setup is not setup:
            raise SettingError(f"the config gives {sender!r} to {new.setup.entry.name!r}")
        self.memory.pass_on(self[name], None)
        self._book.unbind(name)
        self._adopt(new, name, now_s)
        self._form_zones()

    def forget(self, name: str, now_s: float) -> None:
        """With what it has learnt. A configured name is free again, and stays listed."""
        setup = self[name].setup
        self.memory.pass_on(self[name], None)
        self._book.unbind(name)
        if name in self._setups:
            self._list(self._new_sensor(setup, None, now_s, name), name)
        else:
            self._stop_hearing(self.sensors.pop(name))
            self._untuned.discard(name)
            self.revision += 1
        self._form_zones()

    def checkpoint(self) -> None:
        self._book.save_profiles()

    def set_mode(self, mode: Mode) -> None:
        if mode != self._mode:
            self._mode = mode
            self._untuned.update(self.sensors)

    def sensitivity(self, name: str | None, setup: SensorSetup) -> float:
        return setup.entry.sensitivity_of(name)

    def _bindings(
        self, renamed: Mapping[str, str], running: Mapping[str, Sensor]
    ) -> dict[str, tuple[SensorSetup, str | None]]:
        """The entry and the sender of every sensor, from what is remembered."""
        urls = {name: setup.entry.source for name, setup in self._setups.items()}
        book = self._book = SenderBook(self._store, urls, renamed)
        book.names = {
            (entry, sender): name
            for (entry, sender), name in book.names.items()
            if self._setup_for(self._setups[entry].source, sender) is self._setups[entry]
            and (name == entry or not self._is_configured(name))
        }
        for name, setup in self._setups.items():  # An accepted sensor may have got an entry.
            old = running.get(setup.entry.lasting_id)
            sender = old.sender if old and old.setup.entry.source == urls[name] else None
            is_own = sender is not None and self._setup_for(setup.source, sender) is setup
            if is_own and sender is not None and (name, sender) not in book.names:
                book.bind(name, sender, name)
        bound = {
            name: (self._setups[entry], sender) for (entry, sender), name in book.names.items()
        }
        return {**{name: (setup, None) for name, setup in self._setups.items()}, **bound}

    def _carried_on(
        self, old: Sensor | None, setup: SensorSetup, sender: str | None, now_s: float, name: str
    ) -> Sensor:
        if not (
            old
            and (old.setup.entry.source, old.sender) == (setup.entry.source, sender)
            and old.setup.detects_like(setup)
        ):
            return self._new_sensor(setup, sender, now_s, name)
        if (key := learner_key(setup.entry.lasting_id, sender)) != old.key:
            self.memory.pass_on(old, key)
        old.setup, old.key = setup, key
        return old

    def _new_sensor(
        self, setup: SensorSetup, sender: str | None, now_s: float, name: str | None
    ) -> Sensor:
        tuning = self._tuning(name, setup)
        sensor = Sensor(setup, tuning, now_s, sender, self.memory.rooms.saved)
        if setup.can_learn:
            sensor.model = self.memory.detectors.load(sensor.key, sender or "")
        return sensor

    def _tuning(self, name: str | None, setup: SensorSetup) -> Tuning:
        return Tuning(self.mode_of(name, self._mode), self.sensitivity(name, setup))

    def mode_of(self, name: str | None, mode: Mode) -> Mode:
        """The mode that a sensor runs in while the alarm is in this one."""
        return "away" if name in self._keen else mode

    def _setup_for(self, source: str, sender: str) -> SensorSetup | None:
        """A sender such as `MAC@HOST` is pinned by the whole or by either half."""
        pins = (sender.lower(), *sender.lower().split("@"), None)
        return next((self._by_pin[source, p] for p in pins if (source, p) in self._by_pin), None)

    def _meet(self, source: str, sender: str) -> NewSender | None:
        """At the limit the least heard gives way, so that made-up addresses keep nobody out."""
        setup, senders = self._setup_for(source, sender), self._new[source]
        if setup is None:
            return None
        if len(senders) >= self._config.limits.senders:
            least = min(senders.values(), key=lambda new: new.packets)
            self.ignored[source] += senders.pop(least.sender).packets
        return senders.setdefault(sender, NewSender(setup, sender))

    def listed(self, source: str, sender: str | None) -> list[NewSender]:
        senders = self._new.get(source, {}).values()
        if found := [new for new in senders if new.is_steady and sender in (None, new.sender)]:
            return found
        which = "" if sender is None else f" {sender!r}"
        raise NotFoundError(f"there is no new sender{which} on the source {source!r}")

    def _review_new_senders(self, now_s: float) -> None:
        for new in sorted(self.new_senders(), key=lambda new: -new.packets):
            entry = new.setup.entry.name
            if now_s - new.heard_at_s > LISTED_S:
                del self._new[new.setup.source][new.sender]
            elif not new.is_streaming(now_s):
                new.trial = None
            elif name := self._own_name(new):
                is_moved = (entry, new.sender) not in self._book.names
                key = learner_key(new.setup.entry.lasting_id, new.sender)
                self.memory.pass_on(self[name], key if is_moved else None)
                self._adopt(new, name, now_s)
            elif self.sensors[entry].sender is None and not self.is_stranger(new):
                new.trial = new.trial or self._catch_up(new, entry, now_s)
                new.trial.settle(now_s)
                if not new.trial.is_lost:
                    self._adopt(new, entry, now_s)
            else:
                new.trial = None
                alike = self._book.namesakes(entry, new.sender) + self._book.twins(
                    entry, new.sender
                )
                beside = [name for name in alike if self._is_heard_beside(name, new)]
                self._book.note_stranger(entry, new.sender, beside)
            new.drop_old_blocks()

    def _own_name(self, new: NewSender) -> str | None:
        """That of a sensor which fell silent because this is its board, at another address."""
        # Version 1 gave a name to a board and to its replacement.
        if name := self._book.names.get((new.setup.entry.name, new.sender)):
            return name if self.sensors[name].heard_at_s < new.heard_since_s else None
        alike = self._book.namesakes(new.setup.entry.name, new.sender)
        return self._book.moved_board(new, [n for n in alike if not self._is_heard_beside(n, new)])

    def _is_heard_beside(self, name: str, new: NewSender) -> bool:
        """A board cannot send from two addresses at once."""
        return self.sensors[name].heard_at_s > new.heard_since_s + STEADY_S / 3

    def _note_profiles(self, now_s: float) -> None:
        """A few at a time, and of quiet rooms only."""
        due = [
            (name, stream)
            for name, sensor in self.sensors.items()
            if sensor.state == "quiet"
            and now_s - self._profiled_s.get(name, -inf) >= PROFILE_S
            and (stream := sensor.main_stream(now_s))
        ]
        for name, stream in due[:8]:
            self._profiled_s[name] = now_s
            self._book.note_profile(name, [part.capture for part in stream.history.parts()[-2:]])

    def _catch_up(self, new: NewSender, name: str, now_s: float) -> Sensor:
        sensor = self._new_sensor(new.setup, new.sender, now_s, name)
        blocks = list(new.blocks)
        with suppress(CaptureError):  # Joined, they are judged in a fraction of the time.
            blocks = [concatenate(blocks)]
        for block in blocks:
            sensor.process(block, new.heard_at_s)
        return sensor

    def _adopt(self, new: NewSender, name: str, now_s: float) -> None:
        del self._new[new.setup.source][new.sender]
        self._book.bind(new.setup.entry.name, new.sender, name)
        sensor = new.trial or self._catch_up(new, name, now_s)
        if not new.trial:
            sensor.settle(now_s)
        self._list(sensor, name)

    def _is_configured(self, name: str) -> bool:
        return any(name in (one.name, one.id) for one in (*self._config.sensor, *self._config.zone))

    def _list(self, sensor: Sensor, name: str) -> None:
        if name in self.sensors:
            self._stop_hearing(self.sensors[name])
        self.sensors[name] = sensor
        if sensor.sender is not None:
            log.info("sensor %r is sender %r", name, sensor.sender)
            self._heard[sensor.setup.source][sensor.sender] = sensor
        self._profiled_s.pop(name, None)
        self._untuned.add(name)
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
                tuning = self._tuning(name, sensor.setup)
                if tuning != sensor.tuning:
                    sensor.retune(tuning, now_s)

    def _form_zones(self) -> None:
        """A zone holds every sensor of the entries that it lists. Any other is its own zone."""
        self._book.save()
        entries = {name: sensor.setup.entry.name for name, sensor in self.sensors.items()}
        self.zones = []
        for zone in self._config.zone:
            members = tuple(name for name, entry in entries.items() if entry in zone.sensors)
            self.zones.append(replace(Zone(**dict(zone)), id=zone.lasting_id, sensors=members))
        zoned = {name for zone in self.zones for name in zone.sensors}
        keen = zoned.difference(*(zone.sensors for zone in self.zones if not zone.nobody_sleeps))
        self._untuned.update((keen ^ self._keen) & self.sensors.keys())
        self._keen = keen
        self.zones += [
            Zone(name=name, id=self.id_of(name), sensors=(name,))
            for name in entries
            if name not in zoned
        ]
