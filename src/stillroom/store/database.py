"""The one way that SQLite files are opened: private, durable and versioned."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stillroom.errors import StoreError


def open_database(
    path: Path,
    *,
    kind: str,
    migrations: Sequence[Sequence[str]],
    create: bool = True,
    exclusive: bool = False,
) -> sqlite3.Connection:
    """Open a database of one `kind`, such as "fingerprint", and bring its schema up to date.

    `migrations[n]` holds the statements that lead from version n to n + 1. A released one never
    changes. Write inside `transaction`. Any thread may use the connection, one at a time.
    An `exclusive` connection keeps other processes out, and opens even on a full disk.
    """
    if not create and not path.is_file():
        raise StoreError(f"{path}: no such {kind} database")
    try:
        if not path.exists():
            # SQLite gives its journal files the permissions of the database.
            path.touch(mode=0o600)
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{path}: cannot open the {kind} database: {error}") from error
    try:
        if exclusive:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        _prepare(connection, kind, migrations)
    except (sqlite3.Error, StoreError) as error:
        connection.close()
        is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another process is using it" if is_busy else error
        raise StoreError(f"{path}: cannot open the {kind} database: {cause}") from error
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """All of the block is on disk when it ends, or none of it and `StoreError` says why."""
    try:
        connection.execute("BEGIN IMMEDIATE")
        yield connection
        connection.execute("COMMIT")
    except BaseException as error:
        with suppress(sqlite3.Error):
            connection.rollback()
        if isinstance(error, sqlite3.Error):
            raise StoreError(f"cannot write to the database: {error}") from error
        raise


def application_id(kind: str) -> int:
    """What a database of that kind says of itself in its header."""
    return zlib.crc32(f"stillroom {kind}".encode()) >> 1


def _prepare(
    connection: sqlite3.Connection, kind: str, migrations: Sequence[Sequence[str]]
) -> None:
    is_empty = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if not is_empty and _pragma(connection, "application_id") != application_id(kind):
        raise StoreError("it holds something else")
    if _pragma(connection, "user_version") > len(migrations):
        raise StoreError("a newer Stillroom wrote it; upgrade to open it")

    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # a commit must outlast a power cut
    connection.execute("PRAGMA foreign_keys = ON")
    if _pragma(connection, "user_version") == len(migrations):
        return
    with transaction(connection):
        # Read again under the lock: another process may have just migrated.
        for statements in migrations[_pragma(connection, "user_version") :]:
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {application_id(kind)}")
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
