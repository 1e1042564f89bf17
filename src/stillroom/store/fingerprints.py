"""The fingerprint database: labelled packets that models are trained from.

It keeps the packets and not features of them, so any method, of any later release, can use it.
"""

import io
import json
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

from stillroom.capture import Capture, Stream
from stillroom.errors import LabelError, ModelError, StillroomError, StoreError
from stillroom.files import checked_path
from stillroom.formats import ReadOptions, checked_options
from stillroom.labels import Label, read_labels, with_groups_spelled_alike
from stillroom.methods.examples import TAKE, Example
from stillroom.npz import read_npz, write_npz
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.recognise.tracking.refresh import refresh
from stillroom.store.clip_sets import clip_examples, clip_files
from stillroom.store.database import open_database, transaction
from stillroom.store.recordings import OnRead, examples_of, load_spans

Labelled = str | os.PathLike[str] | Sequence[Label] | Sequence[Example]
"""A label file, a path pattern, an array file of clips, a database, or what they hold."""

_MIGRATIONS = [
    [
        """CREATE TABLE fingerprints (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            added_s REAL NOT NULL,
            label TEXT NOT NULL,
            x_m REAL,
            y_m REAL,
            groups TEXT NOT NULL
        )""",
        """CREATE TABLE pairs (
            fingerprint INTEGER NOT NULL REFERENCES fingerprints ON DELETE CASCADE,
            position INTEGER NOT NULL,
            stream TEXT NOT NULL,
            packets BLOB NOT NULL,
            PRIMARY KEY (fingerprint, position)
        )""",
    ]
]
_DAMAGE = (sqlite3.Error, StillroomError, ValueError, KeyError, TypeError)
_MAX_PAIR_BYTES = 8 * 2**30


@dataclass(frozen=True, kw_only=True, eq=False)
class Fingerprint:
    id: int
    added_s: float
    """Unix time."""
    example: Example


class FingerprintEntry(NamedTuple):
    """A fingerprint without its packets."""

    id: int
    added_s: float
    label: str
    groups: Mapping[str, str]


class FingerprintDatabase:
    """A context manager. A finished `add` or `remove` survives a kill or a power cut."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = False) -> None:
        self.path = Path(path)
        self._connection = open_database(
            self.path, kind="fingerprint", migrations=_MIGRATIONS, create=create
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def add(self, examples: Sequence[Example], *, added_s: float | None = None) -> list[int]:
        """All or none. They must be of the same radios as those already stored."""
        setup = RadioSetup.learn([*(stored.example for stored in self._read(limit=1))] or examples)
        for example in examples:
            try:
                setup.select(example.pairs)
            except ModelError as error:
                raise LabelError(f"{example.name}: {error}") from error
            if not example.pairs[0].duration_s:
                raise LabelError(f"{example.name}: it spans no time; record for longer")
        added_s = time.time() if added_s is None else added_s
        sizes = Counter(example.take for example in examples)
        with transaction(self._connection):
            return [self._insert(one, added_s, shares_take=sizes[one.take] > 1) for one in examples]

    def remove(self, ids: Sequence[int] = (), *, label: str | None = None) -> int:
        """Remove these, and all of one class, and return how many. Any miss removes nothing."""
        with transaction(self._connection) as connection:
            labels = dict(connection.execute("SELECT id, label FROM fingerprints").fetchall())
            if missing := sorted(set(ids) - set(labels)):
                raise StoreError(f"{self.path}: there is no fingerprint {missing[0]}")
            if label is not None and label not in labels.values():
                raise StoreError(f"{self.path}: no fingerprint is labelled {label!r}")
            chosen = [(id_,) for id_, own in labels.items() if id_ in ids or own == label]
            connection.executemany("DELETE FROM fingerprints WHERE id = ?", chosen)
        return len(chosen)

    def rename(self, label: str, new_label: str) -> None:
        """Give all of one class another name."""
        with transaction(self._connection) as connection:
            statement = "UPDATE fingerprints SET label = ? WHERE label = ?"
            if not connection.execute(statement, (new_label, label)).rowcount:
                raise StoreError(f"{self.path}: no fingerprint is labelled {label!r}")

    def entries(self) -> list[FingerprintEntry]:
        """Oldest first. It is quick, however many packets there are."""
        query = "SELECT id, added_s, label, groups FROM fingerprints ORDER BY id"
        with self._reading():
            return [
                FingerprintEntry(id_, added_s, label, json.loads(groups))
                for id_, added_s, label, groups in self._connection.execute(query)
            ]

    def image(self) -> bytes:
        """The bytes of a file that holds it as it is now, whoever is writing to it."""
        with self._reading():
            return self._connection.serialize()

    def fingerprints(self) -> list[Fingerprint]:
        """As they were recorded, oldest first."""
        return self._read(limit=-1)

    def examples(self, anchor: str = "empty") -> list[Example]:
        """To train on: corrected for the empty room's drift since each was added."""
        stored = self.fingerprints()
        added_s = [fingerprint.added_s for fingerprint in stored]
        return [one.example for one in refresh([f.example for f in stored], added_s, anchor)]

    def _insert(self, example: Example, added_s: float, *, shares_take: bool) -> int:
        groups = dict(example.groups)
        if shares_take and example.take and not groups.get(TAKE):
            groups[TAKE] = example.take
        row = (added_s, example.label, example.x_m, example.y_m, json.dumps(groups))
        cursor = self._connection.execute("INSERT INTO fingerprints VALUES (NULL,?,?,?,?,?)", row)
        id_ = int(cursor.lastrowid or 0)
        start_s = min(capture.time_s[0] for capture in example.pairs)
        for position, capture in enumerate(example.pairs):
            packets = io.BytesIO()
            arrays = {name: getattr(capture, name) for name in ("csi", "subcarriers")}
            write_npz(packets, {**arrays, "time_s": capture.time_s - start_s}, compress=True)
            pair = (id_, position, json.dumps(asdict(capture.stream)), packets.getvalue())
            self._connection.execute("INSERT INTO pairs VALUES (?,?,?,?)", pair)
        return id_

    def _read(self, limit: int) -> list[Fingerprint]:
        query = """
            SELECT * FROM (SELECT * FROM fingerprints ORDER BY id LIMIT ?)
            JOIN pairs ON fingerprint = id ORDER BY id, position"""
        with self._reading():
            rows = self._connection.execute(query, (limit,))
            return [self._fingerprint(list(own)) for _, own in groupby(rows, itemgetter("id"))]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise StoreError(f"{self.path}: the database is damaged ({error})") from error

    def _fingerprint(self, rows: Sequence[sqlite3.Row]) -> Fingerprint:
        row = rows[0]
        example = Example(
            pairs=list(map(_capture, rows)),
            label=row["label"],
            x_m=row["x_m"],
            y_m=row["y_m"],
            groups=json.loads(row["groups"]),
            origin=f"{self.path}: fingerprint {row['id']}",
        )
        return Fingerprint(id=row["id"], added_s=row["added_s"], example=example)


def is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


def labels_or_examples(
    labelled: Labelled, anchor: str = "empty", **options: Unpack[ReadOptions]
) -> Sequence[Any]:
    """A list of labels or a list of examples, whichever `labelled` holds; never an empty one."""
    if isinstance(labelled, str | os.PathLike):
        if files := clip_files(checked_path(labelled)):
            labelled = clip_examples(files, options)
        elif is_database(Path(labelled)):
            with FingerprintDatabase(labelled) as database:
                labelled = database.examples(anchor)
        else:
            return read_labels(labelled)
    items = list(labelled) if isinstance(labelled, Iterable) else [None]
    if not items:
        raise LabelError("there are no examples")
    if not any(all(isinstance(item, kind) for item in items) for kind in (Label, Example)):
        raise LabelError(
            "give a label file, a fingerprint database, or a list of labels or examples"
        )
    return with_groups_spelled_alike(items)


def read_examples(
    labelled: Labelled,
    *,
    anchor: str = "empty",
    on_read: OnRead | None = None,
    **options: Unpack[ReadOptions],
) -> list[Example]:
    """The examples of a label file, a path pattern, an array file of clips or a database.

    Each holds its span of all the streams that were recorded with it. `options` are those of
    `read`. A database's examples are corrected for the drift of the class `anchor`.
    """
    checked_options(options)
    items = labels_or_examples(labelled, anchor, **options)
    if isinstance(items[0], Example):
        return list(items)
    return examples_of(items, load_spans(items, on_read, **options))


def _capture(row: sqlite3.Row) -> Capture:
    arrays, _ = read_npz(io.BytesIO(row["packets"]), _MAX_PAIR_BYTES)
    csi, time_s, subcarriers = itemgetter("csi", "time_s", "subcarriers")(arrays)
    stream = Stream(**json.loads(row["stream"]))
    return Capture(csi=csi, time_s=time_s, subcarriers=subcarriers, stream=stream)
