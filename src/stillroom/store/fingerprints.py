"""The fingerprint database: labelled packets that models are trained from.

It keeps the packets and not features of them, so any method, of any later release, can use it.
"""

import io
import json
import os
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.errors import LabelError, ModelError, StoreError
from stillroom.formats import ReadOptions
from stillroom.labels import Label
from stillroom.recognise.examples import Example, joined
from stillroom.recognise.layout import Layout
from stillroom.recognise.refresh import refresh
from stillroom.store.database import open_database, transaction
from stillroom.store.recordings import OnRead, cut_span, load_recordings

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
_DAMAGE = (sqlite3.Error, zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fingerprint:
    id: int
    added_s: float
    """Unix time."""
    example: Example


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
        layout = Layout.learn([*(stored.example for stored in self._read(limit=1))] or examples)
        for example in examples:
            try:
                layout.select(example.pairs)
            except ModelError as error:
                raise LabelError(f"{example.name}: {error}") from error
            if not example.pairs[0].duration_s:
                raise LabelError(f"{example.name}: it spans no time; record for longer")
        added_s = time.time() if added_s is None else added_s
        with transaction(self._connection):
            return [self._insert(example, added_s) for example in examples]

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

    def fingerprints(self) -> list[Fingerprint]:
        """As they were recorded, oldest first."""
        return self._read(limit=-1)

    def examples(self, anchor: str = "empty") -> list[Example]:
        """To train on: corrected for the empty room's drift since each was added."""
        stored = self.fingerprints()
        added_s = [fingerprint.added_s for fingerprint in stored]
        return [one.example for one in refresh([f.example for f in stored], added_s, anchor)]

    def _insert(self, example: Example, added_s: float) -> int:
        row = (added_s, example.label, example.x_m, example.y_m, json.dumps(dict(example.groups)))
        cursor = self._connection.execute("INSERT INTO fingerprints VALUES (NULL,?,?,?,?,?)", row)
        id_ = int(cursor.lastrowid or 0)
        start_s = min(capture.time_s[0] for capture in example.pairs)
        for position, capture in enumerate(example.pairs):
            packets = io.BytesIO()
            np.savez_compressed(
                packets,
                csi=capture.csi,
                time_s=capture.time_s - start_s,
                subcarriers=capture.subcarriers,
            )
            pair = (id_, position, json.dumps(asdict(capture.stream)), packets.getvalue())
            self._connection.execute("INSERT INTO pairs VALUES (?,?,?,?)", pair)
        return id_

    def _read(self, limit: int) -> list[Fingerprint]:
        query = """
            SELECT * FROM (SELECT * FROM fingerprints ORDER BY id LIMIT ?)
            JOIN pairs ON fingerprint = id ORDER BY id, position"""
        found: dict[int, Fingerprint] = {}
        try:
            for row in self._connection.execute(query, (limit,)):
                stored = found.get(row["id"]) or self._without_packets(row)
                pairs = [*stored.example.pairs, _capture(row)]
                found[row["id"]] = replace(stored, example=replace(stored.example, pairs=pairs))
        except _DAMAGE as error:
            raise StoreError(f"{self.path}: the database is damaged ({error})") from error
        return list(found.values())

    def _without_packets(self, row: sqlite3.Row) -> Fingerprint:
        example = Example(
            pairs=[],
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


def read_examples(
    labels: Sequence[Label], options: ReadOptions | None = None, on_read: OnRead | None = None
) -> list[Example]:
    """Each label's span of all the streams of its recording."""
    examples: dict[int, Example] = {}
    for indices, streams in load_recordings(labels, options, on_read):
        for index in indices:
            examples[index] = example_of(labels[index], streams)
    return joined([examples[index] for index in range(len(labels))])


def example_of(label: Label, streams: Sequence[Capture]) -> Example:
    return Example(
        pairs=cut_span(streams, label),
        label=label.label,
        x_m=label.x_m,
        y_m=label.y_m,
        groups=label.groups,
        origin=f"{label.where} ({label.path.name})",
    )


def _capture(row: sqlite3.Row) -> Capture:
    with closing(np.load(io.BytesIO(row["packets"]), allow_pickle=False)) as arrays:
        return Capture(
            csi=arrays["csi"],
            time_s=arrays["time_s"],
            subcarriers=arrays["subcarriers"],
            stream=Stream(**json.loads(row["stream"])),
        )
