"""Who sends on a source: the senders that are sensors, and those that are only heard."""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from math import inf

import numpy as np

from stillroom.capture import Capture
from stillroom.service.sensors.health import MAX_SILENCE_S
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.sensors.setup import SensorSetup
from stillroom.service.storage.state import StateStore

STEADY_S = 3.0
STEADY_PACKETS = 10
"""A sender is steady once it has sent this many, over that long, without a break."""

MAX_HELD_BLOCKS = 1024
MAX_STRANGERS = 1024

SAME_PLACE_DB = 1.0
"""An empty room's profile stays within this. Those of five in six other rooms differ by more."""

Profile = list[float]


@dataclass(eq=False)
class NewSender:
    """Heard, but no sensor. Its last seconds are held, so that as one it needs no warm-up."""

    setup: SensorSetup
    sender: str
    packets: int = 0
    is_steady: bool = False
    """It is, or has been."""
    heard_since_s: float = -inf
    heard_at_s: float = -inf
    blocks: deque[Capture] = field(default_factory=lambda: deque(maxlen=MAX_HELD_BLOCKS))
    trial: Sensor | None = None
    """Shows whether it can be judged, while it may yet take a name that is free."""
    _newest_s: float = -inf

    def hear(self, block: Capture, now_s: float) -> None:
        if self.is_silent(now_s):
            self.blocks.clear()
            self.heard_since_s, self._newest_s = now_s, -inf
        self.blocks.append(block)
        self._newest_s = max(self._newest_s, block.time_s.item(-1))  # Its streams take turns.
        self.heard_at_s, self.packets = now_s, self.packets + len(block)
        self.is_steady = self.is_steady or self.is_streaming(now_s)
        if self.trial:
            self.trial.process(block, now_s)

    def drop_old_blocks(self) -> None:
        blocks = self.blocks
        while (
            len(blocks) > STEADY_PACKETS and blocks[1].time_s.item(0) <= self._newest_s - STEADY_S
        ):
            blocks.popleft()

    def is_silent(self, now_s: float) -> bool:
        return now_s - self.heard_at_s > MAX_SILENCE_S

    def is_streaming(self, now_s: float) -> bool:
        return (
            not self.is_silent(now_s)
            and self._span_s >= STEADY_S
            and sum(map(len, self.blocks)) >= STEADY_PACKETS
        )

    @property
    def rate_hz(self) -> float:
        return (sum(map(len, self.blocks)) - 1) / self._span_s if self._span_s else 0.0

    @property
    def _span_s(self) -> float:
        return self._newest_s - float(self.blocks[0].time_s[0])


class SenderBook:
    """What is remembered of the senders of each `[[sensor]]` entry, until its source is edited."""

    def __init__(
        self, store: StateStore, urls: Mapping[str, str], renamed: Mapping[str, str]
    ) -> None:
        def now(name: str) -> str:
            return renamed.get(name, name)

        self._store, self._urls = store, urls
        self.names: dict[tuple[str, str], str] = {
            (now(entry), sender): now(name)
            for entry, url, sender, name in store.get("senders", [])
            if urls.get(now(entry)) == url
        }
        """The sensor that each entry and sender is."""
        self.strangers: dict[tuple[str, str], list[str]] = {
            (now(entry), sender): list(map(now, beside))
            for entry, url, sender, beside in store.get("strangers", [])
            if urls.get(now(entry)) == url
        }
        """Those that were listed as new, each with the sensors that it is known not to be."""
        self._profiles: dict[str, Profile] = {
            now(name): profile for name, profile in store.get("profiles", {}).items()
        }
        self.told_apart: set[str] = set()
        """The senders that are known to be boards of their own."""
        self._has_new_profiles = bool(renamed)
        self.save_profiles()
        self._save()
        self._has_news = self._has_new_names = False

    def bind(self, entry: str, sender: str, name: str) -> None:
        self.names = {key: known for key, known in self.names.items() if known != name}
        self.names[entry, sender] = name
        self.strangers.pop((entry, sender), None)
        self._has_news = self._has_new_names = True

    def unbind(self, name: str) -> None:
        """Its sender does not get the name back by itself."""
        for key in [key for key, known in self.names.items() if known == name]:
            del self.names[key]
            self.strangers[key] = [name]
        self._profiles.pop(name, None)
        self._store.put("profiles", self._profiles)
        self._has_news = self._has_new_names = True

    def note_stranger(self, entry: str, sender: str, beside: Iterable[str]) -> None:
        known = self.strangers.get((entry, sender))
        if (names := sorted({*(known or ()), *beside})) != known:
            self.strangers[entry, sender] = names
            self.strangers = dict(list(self.strangers.items())[-MAX_STRANGERS:])
            self._has_news = True

    def save(self) -> None:
        """Once after a round of changes, since hundreds of boards may start together."""
        if self._has_news:
            self._save(routine=not self._has_new_names)
            self._has_news = self._has_new_names = False

    def note_profile(self, name: str, blocks: Sequence[Capture]) -> None:
        self._profiles[name], self._has_new_profiles = _profile(blocks), True

    def save_profiles(self) -> None:
        if self._has_new_profiles:
            self._has_new_profiles = False
            self._store.put("profiles", self._profiles, routine=True)

    def namesakes(self, entry: str, sender: str) -> list[str]:
        """The sensors whose senders differ from this one in no more than their IP address."""
        transmitter = _transmitter(sender)
        return [
            name
            for (of, known), name in self.names.items()
            if of == entry and transmitter is not None and _transmitter(known) == transmitter
        ]

    def twins(self, entry: str, sender: str) -> list[str]:
        """The sensor, if any, whose node id this sender on another host has too."""
        node, at, _ = sender.partition("@")
        return [name] if at and (name := self.names.get((entry, node))) else []

    def moved_board(self, new: NewSender, silent: Sequence[str]) -> str | None:
        """Which of its `silent` namesakes this is. Its packets do not say, but its place does."""
        key = new.setup.entry.name, new.sender
        names = [name for name in silent if name not in self.strangers.get(key, ())]
        if len(names) == 1 and names[0] not in self._profiles:
            return names[0] if _transmitter(new.sender) else None
        profile = _profile(new.blocks) if names else []
        distances_db = {
            name: np.std(np.subtract(profile, known))
            for name in names
            if len(known := self._profiles.get(name, [])) == len(profile)
        }
        near = [name for name, distance_db in distances_db.items() if distance_db < SAME_PLACE_DB]
        return min(near, key=distances_db.__getitem__, default=None)

    def _save(self, *, routine: bool = False) -> None:
        self.told_apart = {sender for _, sender in self.names} | {
            sender for (_, sender), beside in self.strangers.items() if beside
        }
        for setting, values in (("senders", self.names), ("strangers", self.strangers)):
            rows = [(e, self._urls[e], sender, value) for (e, sender), value in values.items()]
            self._store.put(setting, rows, routine=routine)


@lru_cache(maxsize=4096)
def _transmitter(sender: str) -> str | None:
    """What is left of a sender without its host. None for a node id, which follows its board.

    >>> [_transmitter(s) for s in ("1a:00:00:00:00:01@10.0.0.7", "10.0.0.7", "fe80::1", "3")]
    ['1a:00:00:00:00:01', '', '', None]
    """
    if mac := re.match(r"(\w\w:){5}\w\w(?=@|$)", sender):
        return mac[0]
    try:
        ip_address(sender or "::1")  # This computer's own address is left out of a sender.
    except ValueError:
        return None
    return ""


def _profile(blocks: Sequence[Capture]) -> Profile:
    """Mean power across the band in dB, whatever the gain: the echoes of one place."""
    shapes = [block.csi.shape[1:] for block in blocks]
    usual = max(shapes, key=shapes.count)
    amplitude = np.concatenate([b.amplitude for b in blocks if b.csi.shape[1:] == usual])
    power = np.nan_to_num(amplitude.astype(float) ** 2, posinf=0.0).mean(axis=1)
    power /= np.maximum(power.mean(axis=1, keepdims=True), np.finfo(float).tiny)
    profile: Profile = (10 * np.log10(power.mean(axis=0) + 1e-3)).round(1).tolist()
    return profile
