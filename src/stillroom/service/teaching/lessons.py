"""What one board has been taught: a fingerprint database, and the models trained from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from stillroom.capture import Capture
from stillroom.errors import SettingError, StoreError
from stillroom.methods.examples import TAKE, Example
from stillroom.methods.model import Task
from stillroom.service.errors import NotFoundError
from stillroom.service.storage.learnt import learner_key

if TYPE_CHECKING:
    from stillroom.store.fingerprints import FingerprintDatabase, FingerprintEntry

TakeKind = Literal["place", "action", "empty"]
TASK_OF_KIND: dict[TakeKind, Task] = {"action": "activity", "place": "location"}
TAKE_S: dict[TakeKind, float] = {"place": 10.0, "action": 6.0, "empty": 24.0}
KIND = "kind"
"""The column that says which model a fingerprint is for."""
EMPTY = "empty"
RESERVED_NAMES = (EMPTY, "unknown", "none")
"""Home Assistant shows the last two as no answer."""

MAX_NAMES = 20
ENOUGH_TAKES = 6
"""Of each name. Fewer teach a place badly, and can all be recognised by luck."""
ENOUGH_RIGHT = 0.8
"""Of a name's takes for it to be well known, and of a take's seconds for it to be recognised."""
MAX_TAKES = 10
"""Of each name. The oldest gives way."""
MAX_PACKET_BYTES = 256 << 20
"""Of all of a board's takes, in memory."""


class Take(NamedTuple):
    kind: TakeKind
    name: str
    at: float
    ids: tuple[int, ...]
    """Of its fingerprints."""


def takes_of(entries: Sequence["FingerprintEntry"]) -> list[Take]:
    """Oldest first. What the command line added without a kind counts as a place."""
    takes: dict[tuple[str, float], Take] = {}
    for id, at, label, groups in entries:
        is_action = groups.get(KIND) == "action"
        kind: TakeKind = "empty" if label == EMPTY else "action" if is_action else "place"
        ids = takes[label, at].ids if (label, at) in takes else ()
        takes[label, at] = Take(kind, label, at, (*ids, id))
    return list(takes.values())


def edition(takes: Sequence[Take], kind: TakeKind) -> str | None:
    """Names all that this kind's model is trained from; None while that is too little."""
    own = [take for take in takes if take.kind in (kind, "empty")]
    return learner_key(*own) if any(take.kind == kind for take in own) else None


class Lessons:
    """One thread at a time. Its database is open only during a call."""

    def __init__(self, folder: Path, key: str) -> None:
        self.path, self._key = folder / f"{key}.db", key
        self.takes: list[Take] = []
        self.damage: str | None = None
        """Why the database could not be read."""
        if self.path.exists():
            try:
                with self._changing():
                    pass
            except StoreError as error:
                self.damage = str(error)

    def model_path(self, kind: TakeKind) -> Path:
        return self.path.with_name(f"{self._key}-{TASK_OF_KIND[kind]}.model")

    def of(self, name: str) -> list[Take]:
        return [take for take in self.takes if take.name == name]

    def spelling(self, name: str, kind: TakeKind) -> str:
        """The name under which such a take is kept. Refuses one that cannot be."""
        if kind == "empty":
            return EMPTY
        if not self.of(EMPTY):
            raise SettingError("record the empty room first")
        if known := self._namesake(name):
            if known.kind != kind:
                raise SettingError(f"{known.name!r} is already the name of another {known.kind}")
            return known.name
        if len({take.name for take in self.takes} - {EMPTY}) >= MAX_NAMES:
            raise SettingError(f"a sensor learns at most {MAX_NAMES} places and actions")
        return name

    def check_room(self, kind: TakeKind, bytes_per_s: float) -> None:
        """The empty room replaces itself, so that it can be refreshed even at the limit."""
        kept = [] if kind == "empty" else self.takes
        if (TAKE_S[kind] + sum(TAKE_S[t.kind] for t in kept)) * bytes_per_s > MAX_PACKET_BYTES:
            raise SettingError(
                f"a sensor keeps at most {MAX_PACKET_BYTES >> 20} MB of packets; "
                "delete something, or have the radio send fewer a second"
            )

    def add(self, kind: TakeKind, name: str, capture: Capture, at: float) -> None:
        name = self.spelling(name, kind)
        # A clock that was put back must not make the newest empty room an old one.
        at = max([at, *(take.at + 1 for take in self.takes)])
        # Pieces as long as an action show how much the empty room scatters by itself.
        count = round(TAKE_S[kind] / TAKE_S["action"]) if kind == "empty" else 1
        size, groups = len(capture) // count, {KIND: kind, TAKE: f"{at:.0f}"}
        examples = [
            Example(pairs=[capture[first : first + size]], label=name, groups=groups)
            for first in range(0, size * count, size)
        ]
        with self._changing() as database:
            database.add(examples, added_s=at)
            database.remove([id for old in _spare(takes_of(database.entries())) for id in old.ids])

    def rename(self, name: str, new_name: str) -> None:
        self._find(name)
        if (other := self._namesake(new_name)) and other.name != name:
            raise SettingError(f"{other.name!r} is already the name of another {other.kind}")
        with self._changing() as database:
            database.rename(name, new_name)

    def remove(self, name: str, *, only_latest: bool) -> None:
        takes = self._find(name)[-1 if only_latest else 0 :]
        with self._changing() as database:
            database.remove([id for take in takes for id in take.ids])

    def hand_over(self, key: str | None) -> None:
        """Move every file to another key, or with None delete it."""
        try:
            for path in list(self.path.parent.glob(f"{self._key}*")):
                if key is None:
                    path.unlink(missing_ok=True)
                else:
                    path.replace(path.with_name(path.name.replace(self._key, key)))
        except OSError as error:
            raise StoreError(f"{error.filename}: {error.strerror}") from error

    def _find(self, name: str) -> list[Take]:
        if name == EMPTY or not (takes := self.of(name)):
            raise NotFoundError(f"no place or action is named {name!r}")
        return takes

    def _namesake(self, name: str) -> Take | None:
        if name.casefold() in RESERVED_NAMES:
            raise SettingError(f"{name!r} is a word that Stillroom itself reports; choose another")
        return next((t for t in self.takes if t.name.casefold() == name.casefold()), None)

    @contextmanager
    def _changing(self) -> Iterator["FingerprintDatabase"]:
        from stillroom.store.fingerprints import FingerprintDatabase  # only those who teach pay

        try:
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{self.path.parent}: {error.strerror}") from error
        with FingerprintDatabase(self.path, create=True) as database:
            try:
                yield database
            finally:
                self.takes, self.damage = takes_of(database.entries()), None


def nearest_empty(take: Take, takes: Sequence[Take]) -> Take | None:
    """The one by which training corrects this take for drift."""
    empties = (one for one in takes if one.kind == "empty")
    return min(empties, key=lambda one: abs(one.at - take.at), default=None)


def _spare(takes: Sequence[Take]) -> list[Take]:
    """Takes past the limit, and empty rooms that are neither the latest nor any take's nearest."""
    by_name = {take.name: [one for one in takes if one.name == take.name] for take in takes}
    latest = by_name.pop(EMPTY, [])[-1:]
    kept = [take for own in by_name.values() for take in own[-MAX_TAKES:]]
    needed = {*latest, *kept, *(nearest_empty(take, takes) for take in kept)}
    return [take for take in takes if take not in needed]
