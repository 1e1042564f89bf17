"""How a sender that is heard becomes a sensor."""

from collections import Counter, defaultdict
from contextlib import suppress
from math import inf
from weakref import WeakKeyDictionary

from stillroom.capture import concatenate
from stillroom.errors import CaptureError, SettingError
from stillroom.service.errors import NotFoundError
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.sensors.senders import STEADY_S, NewSender
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.storage.learnt import learner_key
from stillroom.sources import Batch, Source

LISTED_S = 600.0
"""A new sender is listed until it has been silent for this long."""

SENDER_REVIEW_S = 0.5
NEW_SENDER_IDLE_S = 0.2
PROFILE_S = 60.0
PROFILES_PER_REVIEW = 8


class Admission:
    """The first steady sender that can be judged takes a configured name, once.

    Any other is listed as new, and counts for nothing until the owner accepts it or says that it
    replaces a board.
    """

    def __init__(self, registry: SensorRegistry) -> None:
        self.ignored: Counter[str] = Counter()
        """Packets, by source."""
        self._registry = registry
        self._new: defaultdict[str, dict[str, NewSender]] = defaultdict(dict)
        self._reviewed_s = -inf
        self._profiled_s: WeakKeyDictionary[Sensor, float] = WeakKeyDictionary()

    def follow_config(self) -> None:
        """Once the registry has it. Those who wait on a source that is still read wait on."""
        registry, waiting = self._registry, self.new_senders()
        sources = {setup.entry.source: setup.source for setup in registry.setups}
        self._new.clear()
        for new in waiting:
            source = sources.get(new.setup.entry.source, "")
            heir = registry.setup_for(source, new.sender)
            if heir and new.sender not in registry.heard[source]:
                new.setup, new.trial = heir, None
                self._new[source][new.sender] = new

    def route(self, batch: Batch, source: Source, now_s: float, *, is_backlog: bool) -> None:
        """The source is told how long each sender's next packets can wait and delay no alarm."""
        name, is_thinned = batch.name, source.thinning.kept_share < 1
        heard = self._registry.heard[name]
        for block in batch.blocks:
            sender = block.stream.sender
            if sensor := heard.get(sender):
                sensor.process(block, now_s, is_backlog=is_backlog, is_thinned=is_thinned)
                source.defer(sender, sensor.idle_s)
            elif new := self._new[name].get(sender) or self._meet(name, sender):
                was_steady = new.is_steady
                new.hear(block, now_s)
                source.defer(sender, NEW_SENDER_IDLE_S)
                if new.trial or new.is_steady != was_steady:
                    self._reviewed_s = -inf
            else:
                self.ignored[name] += len(block)

    def review(self, now_s: float) -> None:
        """After the tick's blocks have been routed, and the sensors have settled."""
        if now_s - self._reviewed_s >= SENDER_REVIEW_S:
            self._reviewed_s = now_s
            self._review_new_senders(now_s)
            self._registry.retuner.advance(now_s)  # A trial may have begun in another mode.
            self._registry.book.save()
            self._note_profiles(now_s)

    def new_senders(self) -> list[NewSender]:
        """Those that have only just been heard are among them; see `is_steady`."""
        return [new for senders in self._new.values() for new in senders.values()]

    def listed(self, source: str, sender: str | None) -> list[NewSender]:
        senders = self._new.get(source, {}).values()
        if found := [new for new in senders if new.is_steady and sender in (None, new.sender)]:
            return found
        which = "" if sender is None else f" {sender!r}"
        raise NotFoundError(f"there is no new sender{which} on the source {source!r}")

    def is_stranger(self, new: NewSender) -> bool:
        """It will not take a free name by itself."""
        return (new.setup.entry.name, new.sender) in self._registry.book.strangers

    def is_tied_to_another(self, name: str, new: NewSender) -> bool:
        """The config ties this sensor to another sender of the source, and this one to none."""
        own, offered = self._registry[name].setup, new.setup
        is_tied = own.entry.name == name and own.entry.sender is not None
        is_free = offered.entry.sender is None and bool(new.sender)
        return is_tied and is_free and own.source == offered.source

    def accept(self, source: str, sender: str | None, now_s: float) -> None:
        """Make a sensor of one new sender, or of all that are listed on the source."""
        registry, chosen = self._registry, self.listed(source, sender)
        if len(registry.heard[source]) + len(chosen) > (limit := registry.config.limits.senders):
            raise SettingError(f"a source has at most {limit} sensors; raise limits.senders")
        for new in chosen:
            name = entry = new.setup.entry.name
            if registry[entry].sender is not None:
                name = f"{entry}-{new.sender or 'unnamed'}"
                while registry.is_taken(name):
                    name += "+"
            self._adopt(new, name, now_s)
        registry.book.save()
        registry.form_zones()

    def replace_board(self, name: str, sender: str, now_s: float) -> None:
        """The sensor keeps its name, its zones and its sensitivity."""
        setup = self._registry[name].setup
        [new] = self.listed(setup.source, sender)
        if new.setup is not setup:
            raise SettingError(f"the config gives {sender!r} to {new.setup.entry.name!r}")
        self._registry.release(name)
        self._adopt(new, name, now_s)
        self._registry.book.save()

    def _meet(self, source: str, sender: str) -> NewSender | None:
        """At the limit the least heard gives way, so that made-up addresses keep nobody out."""
        setup, senders = self._registry.setup_for(source, sender), self._new[source]
        if setup is None:
            return None
        if len(senders) >= self._registry.config.limits.senders:
            least = min(senders.values(), key=lambda new: new.packets)
            self.ignored[source] += senders.pop(least.sender).packets
        return senders.setdefault(sender, NewSender(setup, sender))

    def _review_new_senders(self, now_s: float) -> None:
        registry, book = self._registry, self._registry.book
        for new in sorted(self.new_senders(), key=lambda new: -new.packets):
            entry = new.setup.entry.name
            if now_s - new.heard_at_s > LISTED_S:
                del self._new[new.setup.source][new.sender]
            elif not new.is_streaming(now_s):
                new.trial = None
            elif name := self._own_name(new):
                is_moved = (entry, new.sender) not in book.names
                key = learner_key(new.setup.entry.lasting_id, new.sender)
                registry.memory.pass_on(registry[name], key if is_moved else None)
                self._adopt(new, name, now_s)
            elif registry[entry].sender is None and not self.is_stranger(new):
                new.trial = new.trial or self._catch_up(new, entry, now_s)
                new.trial.settle(now_s)
                if not new.trial.is_lost:
                    self._adopt(new, entry, now_s)
            else:
                new.trial = None
                alike = book.namesakes(entry, new.sender) + book.twins(entry, new.sender)
                beside = [name for name in alike if self._is_heard_beside(name, new)]
                book.note_stranger(entry, new.sender, beside)
            new.drop_old_blocks()

    def _own_name(self, new: NewSender) -> str | None:
        """That of a sensor which fell silent because this is its board, at another address."""
        book = self._registry.book
        # Version 1 gave a name to a board and to its replacement.
        if name := book.names.get((new.setup.entry.name, new.sender)):
            return name if self._registry[name].heard_at_s < new.heard_since_s else None
        alike = book.namesakes(new.setup.entry.name, new.sender)
        return book.moved_board(new, [n for n in alike if not self._is_heard_beside(n, new)])

    def _is_heard_beside(self, name: str, new: NewSender) -> bool:
        """A board cannot send from two addresses at once."""
        return self._registry[name].heard_at_s > new.heard_since_s + STEADY_S / 3

    def _note_profiles(self, now_s: float) -> None:
        """They tell a board that has moved. A few at a time, and of quiet rooms only."""
        due = [
            (name, sensor, stream)
            for name, sensor in self._registry.sensors.items()
            if sensor.state == "quiet"
            and now_s - self._profiled_s.get(sensor, -inf) >= PROFILE_S
            and (stream := sensor.main_stream(now_s))
        ]
        for name, sensor, stream in due[:PROFILES_PER_REVIEW]:
            self._profiled_s[sensor] = now_s
            blocks = [part.capture for part in stream.history.parts()[-2:]]
            self._registry.book.note_profile(name, blocks)

    def _catch_up(self, new: NewSender, name: str, now_s: float) -> Sensor:
        sensor = self._registry.new_sensor(new.setup, new.sender, name, now_s)
        blocks = list(new.blocks)
        with suppress(CaptureError):  # Joined, they are judged in a fraction of the time.
            blocks = [concatenate(blocks)]
        for block in blocks:
            sensor.process(block, new.heard_at_s)
        return sensor

    def _adopt(self, new: NewSender, name: str, now_s: float) -> None:
        del self._new[new.setup.source][new.sender]
        sensor = new.trial or self._catch_up(new, name, now_s)
        if not new.trial:
            sensor.settle(now_s)
        self._registry.give_name(sensor, new.sender, name)
