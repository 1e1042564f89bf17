"""The service's database. It is worked on in memory, so no fault of the disk stops the alarm."""

import json
import shutil
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stillroom.errors import StoreError
from stillroom.service.storage import recovery
from stillroom.service.storage.tables import (
    MIGRATIONS,
    count_commits,
    in_memory,
    read_rows,
    write_rows,
)
from stillroom.store.database import open_database, transaction

LABEL_FILE = "labels.csv"
ADD_SPAN = "INSERT OR IGNORE INTO span VALUES (NULL, ?, ?, ?, ?)"

RESERVE_BYTES = 4 << 20
"""Held in a file and given up when the disk fills, so that the state can still be saved."""

ROUTINE_COMMITS_PER_SPARE = 12
"""The spare copy follows every other commit at once."""


class StateStore:
    """Any thread may use it. It locks the database, so two services cannot share a folder.

    On disk are the database and a spare copy of it, without the timeline. A database that is
    damaged or gone is made again: from memory while the service runs, or else from the spare.
    """

    def __init__(self, folder: Path) -> None:
        self.error: str | None = None
        """Why the last commit failed, if it did."""
        self.damage: list[str] = []
        """What was found damaged and what was done about it, for the alarm to tell."""
        self.lock = threading.RLock()
        self._folder = folder
        self._files = [folder / "state.db", folder / "state.db-wal"]
        self._spare, self._reserve = folder / "spare.db.gz", folder / "reserve"
        self._staged: dict[Hashable, tuple[str, Sequence[Any]]] = {}
        self._spare_due_in = 0
        self._sizes: dict[Path, tuple[int, int]] = {}
        self._connection: sqlite3.Connection | None = None
        self._has_damaged_files = False
        self._memory = in_memory()
        self._load()
        self._sizes = self._measure()
        self._commits = count_commits(self._memory)

    def get(self, name: str, default: Any = None) -> Any:
        rows = self.query("SELECT json FROM setting WHERE name = ?", name)
        return json.loads(rows[0]["json"]) if rows else default

    def put(self, name: str, value: object, *, routine: bool = False) -> None:
        """A `routine` value is one that is written again and again, and may be a little old."""
        statement = "REPLACE INTO setting VALUES (?, ?)"
        self.stage(("setting", name), statement, name, json.dumps(value), routine=routine)

    def stage(self, key: Hashable, statement: str, *values: Any, routine: bool = False) -> None:
        """Write now in memory, and on disk at the next commit, in place of any with that key."""
        with self.lock:
            self._memory.execute(statement, values)
            self._staged[key] = statement, values
            if not routine:
                self._spare_due_in = 0

    def query(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self.lock:
            return self._memory.execute(statement, values).fetchall()

    def stage_timeline(self, key: Hashable, statement: str, *values: Any) -> None:
        with self.lock:
            self._staged[key] = statement, values

    def query_timeline(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self.lock:
            try:
                disk = self._connection or self._memory
                return disk.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                raise StoreError(f"cannot read the timeline: {error}") from error

    @contextmanager
    def together(self) -> Iterator[None]:
        """Commit what the block stages as one."""
        with self.lock:
            yield
            self.commit()

    def commit(self) -> None:
        """If this fails, `error` says why and the writes wait for the next commit."""
        with self.lock:
            if self._staged:
                self._commits += 1
                self._spare_due_in -= 1
                self.put("commits", self._commits, routine=True)
            if not self._write():
                with suppress(OSError):
                    self._reserve.unlink()
                # After a checkpoint the log is written from its start, in blocks that it owns.
                with suppress(sqlite3.Error):
                    (self._connection or self._memory).execute("PRAGMA wal_checkpoint(RESTART)")
                self._write()
            if self._spare_due_in <= 0 or not self._spare.exists():
                with suppress(StoreError):
                    recovery.write_spare(self._spare, self._memory)
                    self._spare_due_in = ROUTINE_COMMITS_PER_SPARE

    def image(self) -> bytes:
        """The database as the bytes of a file, without the timeline if the disk has failed."""
        with self.lock:
            if self._connection and not self.error:
                return self._connection.serialize()
            return self._memory.serialize()

    def keep_reserve(self) -> None:
        with suppress(OSError):
            has_room = shutil.disk_usage(self._folder).free > 4 * RESERVE_BYTES
            if has_room and not self._reserve.exists():
                self._reserve.touch(mode=0o600)
                self._reserve.write_bytes(bytes(RESERVE_BYTES))

    def close(self) -> None:
        with self.lock:
            self._spare_due_in = 0
            self.commit()
            if self._connection:
                self._connection.close()

    def _open(self) -> sqlite3.Connection:
        return open_database(self._files[0], kind="state", migrations=MIGRATIONS, exclusive=True)

    def _load(self) -> None:
        spare = recovery.read_spare(self._spare)
        signs_of_use = (self._spare, self._reserve, self._files[1], self._folder / "clips")
        was_used = any(map(Path.exists, signs_of_use))
        # SQLite takes an empty file for a new database, and deletes the log beside it.
        if not was_used or self._measure().get(self._files[0], (0, 0))[1]:
            try:
                self._connection = self._open()
            except StoreError as error:
                if not recovery.is_damage(error.__cause__):
                    raise
        if self._connection and recovery.is_sound(self._connection, spare):
            write_rows(self._memory, read_rows(self._connection))
            if spare or not was_used or self.get("panel"):
                return
        if spare:
            self._memory, outcome = spare, "it was restored from its spare copy"
        elif panel := recovery.find_panel(self._files):
            self.put("panel", panel)
            outcome = "only the alarm's mode could be restored, so check the sensors"
        else:
            outcome = "nothing could be restored, so the alarm is disarmed"
        if not spare:
            recovery.keep_labels(self._folder / LABEL_FILE)
        self._give_up_files(outcome)

    def _write(self) -> bool:
        try:
            self._mend_files()
            if self._connection and self._staged:
                with transaction(self._connection):
                    for statement, values in self._staged.values():
                        self._connection.execute(statement, values)
                self._staged.clear()
                self._mend_files()  # which also notes how much they have grown
        except (StoreError, OSError) as error:
            if self._connection and recovery.is_damage(error.__cause__):
                self._give_up_files("it was written again from memory")
            self.error = str(error)
            return False
        self.error = None
        return True

    def _give_up_files(self, outcome: str) -> None:
        """The next commit makes new ones, with as much of the timeline as could be read."""
        if self._connection:
            spans = "SELECT sensor, state, start_at, end_at FROM span ORDER BY id"
            with suppress(sqlite3.Error):
                for span in map(tuple, self._connection.execute(spans)):
                    self.stage_timeline(span, ADD_SPAN, *span)
            self._connection.close()
        self._connection, self._has_damaged_files, self._spare_due_in = None, True, 0
        self.damage.append(f"the stored state was damaged or deleted; {outcome}")

    def _mend_files(self) -> None:
        if self._connection and self._has_lost_bytes():
            self._give_up_files("it was written again from memory")
        if self._connection:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._has_damaged_files:
            recovery.set_aside(self._files)
            self._has_damaged_files = False
        connection = self._open()
        try:
            with transaction(connection):
                write_rows(connection, read_rows(self._memory))
        except StoreError:
            connection.close()
            raise
        self._connection, self._sizes = connection, self._measure()
        self._staged = {k: write for k, write in self._staged.items() if write[0] == ADD_SPAN}

    def _measure(self) -> dict[Path, tuple[int, int]]:
        """The inode and the size of each file that is there."""
        sizes = {}
        for path in self._files:
            with suppress(OSError):
                status = path.stat()
                sizes[path] = status.st_ino, status.st_size
        return sizes

    def _has_lost_bytes(self) -> bool:
        """SQLite goes on writing to a file that was deleted, replaced or cut, and says nothing."""
        before, now = self._sizes, self._measure()
        self._sizes = now
        return any(
            path not in now or now[path][0] != inode or now[path][1] < size
            for path, (inode, size) in before.items()
        )
