"""The service's database. Writes wait in memory while the disk refuses them."""

import json
import shutil
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stillroom.errors import StoreError
from stillroom.store.database import open_database, transaction

MIGRATIONS = [
    [
        "CREATE TABLE setting (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
        """CREATE TABLE incident (
            id INTEGER PRIMARY KEY, started_at REAL NOT NULL, ended_at REAL,
            has_clips INTEGER NOT NULL, json TEXT NOT NULL)""",
        "CREATE INDEX incident_start ON incident (started_at)",
        """CREATE TABLE span (
            id INTEGER PRIMARY KEY, sensor TEXT NOT NULL, state TEXT NOT NULL,
            start_at REAL NOT NULL, end_at REAL NOT NULL)""",
        "CREATE INDEX span_end ON span (end_at)",
        """CREATE TABLE notice (
            id INTEGER PRIMARY KEY, target TEXT NOT NULL, title TEXT NOT NULL,
            body TEXT NOT NULL)""",
    ]
]

RESERVE_BYTES = 4 << 20
"""Held in a file and given up when the disk fills, so that the state can still be saved."""


class StateStore:
    """Any thread may use it. It locks the database, so two services cannot share a folder."""

    def __init__(self, folder: Path) -> None:
        self.error: str | None = None
        """Why the last commit failed, if it did."""
        self.lock = threading.RLock()
        self._staged: dict[Hashable, tuple[str, Sequence[Any]]] = {}
        self._reserve = folder / "reserve"
        self._connection = open_database(
            folder / "state.db", kind="state", migrations=MIGRATIONS, exclusive=True
        )

    @property
    def is_saved(self) -> bool:
        return not self._staged

    def get(self, name: str, default: Any = None) -> Any:
        """A setting as last committed."""
        rows = self.query("SELECT json FROM setting WHERE name = ?", name)
        return json.loads(rows[0]["json"]) if rows else default

    def put(self, name: str, value: object) -> None:
        self.stage(("setting", name), "REPLACE INTO setting VALUES (?, ?)", name, json.dumps(value))

    def stage(self, key: Hashable, statement: str, *values: Any) -> None:
        """Hold a write for the next commit, in place of any other with the same key."""
        with self.lock:
            self._staged[key] = statement, values

    def query(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self.lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                raise StoreError(f"cannot read the state database: {error}") from error

    @contextmanager
    def together(self) -> Iterator[None]:
        """Commit what the block stages as one."""
        with self.lock:
            yield
            self.commit()

    def commit(self) -> None:
        """If this fails, `error` says why and the writes wait for the next commit."""
        with self.lock:
            if self._staged and not self._write():
                with suppress(OSError):
                    self._reserve.unlink()
                # After a checkpoint the log is written from its start, in blocks that it owns.
                with suppress(sqlite3.Error):
                    self._connection.execute("PRAGMA wal_checkpoint(RESTART)")
                self._write()

    def keep_reserve(self) -> None:
        with suppress(OSError):
            has_room = shutil.disk_usage(self._reserve.parent).free > 4 * RESERVE_BYTES
            if has_room and not self._reserve.exists():
                self._reserve.touch(mode=0o600)
                self._reserve.write_bytes(bytes(RESERVE_BYTES))

    def close(self) -> None:
        with self.lock:
            self.commit()
            self._connection.close()

    def _write(self) -> bool:
        try:
            with transaction(self._connection):
                for statement, values in self._staged.values():
                    self._connection.execute(statement, values)
        except StoreError as error:
            self.error = str(error)
            return False
        self._staged.clear()
        self.error = None
        return True
