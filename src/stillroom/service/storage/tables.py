"""The tables of the service's database, and the copy of them that is kept in memory."""

import sqlite3
from typing import Any

from stillroom.errors import StoreError
from stillroom.store.database import application_id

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
    ],
    [
        """UPDATE setting SET json = json_object(
            'pin', NULL, 'counts', json(json), 'waits_s', json_object(), 'saved', NULL)
            WHERE name = 'wrong_pins'""",
        "INSERT INTO setting VALUES ('commits', '0')",
    ],
    [
        "ALTER TABLE notice ADD COLUMN is_alarm INTEGER NOT NULL DEFAULT 0",
        "UPDATE notice SET is_alarm = title LIKE 'Stillroom: ALARM%'",
    ],
]

Rows = dict[str, list[tuple[Any, ...]]]


def in_memory(image: bytes | None = None) -> sqlite3.Connection:
    """An empty database, or one from what `serialize` gave, at the present version."""
    memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    if image:
        memory.deserialize(image)
    memory.row_factory = sqlite3.Row
    [version] = memory.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError("a newer Stillroom wrote the state; upgrade to open it")
    for statements in MIGRATIONS[version:]:
        for statement in statements:
            memory.execute(statement)
    memory.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    memory.execute(f"PRAGMA application_id = {application_id('state')}")
    return memory


def read_rows(database: sqlite3.Connection) -> Rows:
    """Everything but the timeline, which is large and which the alarm can do without."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'span'"
    return {
        table: sorted(map(tuple, database.execute(f"SELECT * FROM {table}")))
        for [table] in database.execute(query).fetchall()
    }


def write_rows(database: sqlite3.Connection, tables: Rows) -> None:
    for table, rows in tables.items():
        if rows:
            places = ", ".join("?" * len(rows[0]))
            database.executemany(f"REPLACE INTO {table} VALUES ({places})", rows)


def count_commits(database: sqlite3.Connection) -> int:
    """Of two copies, the one with more is the newer."""
    query = "SELECT coalesce(max(CAST(json AS INTEGER)), 0) FROM setting WHERE name = 'commits'"
    return int(database.execute(query).fetchone()[0])
