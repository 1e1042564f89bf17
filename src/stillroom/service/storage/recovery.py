"""Telling a damaged database from a sound one, and what can be had back from it."""

import gzip
import json
import re
import shutil
import sqlite3
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from stillroom.files import write_atomically
from stillroom.service.storage.tables import count_commits, in_memory, read_rows

SAVED_PANEL = re.compile(rb'\{"state": "\w+", "mode": [ -z]+\{[ -z]+\}\}')


def is_damage(error: BaseException | None) -> bool:
    """Unlike a full disk, a lock or a lack of permission, it is mended by a new file."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_sound(database: sqlite3.Connection, spare: sqlite3.Connection | None) -> bool:
    """A database that lost its log looks whole. Only the spare copy shows that it is behind."""
    broken = "SELECT 1 FROM (SELECT json FROM setting UNION ALL SELECT json FROM incident)"
    try:
        if database.execute("PRAGMA integrity_check").fetchone()[0] != "ok":
            return False
        if database.execute(f"{broken} WHERE NOT json_valid(json)").fetchone():
            return False
        rows = read_rows(database)
        if spare is None:
            return True
        return count_commits(database) > count_commits(spare) or rows == read_rows(spare)
    except (sqlite3.Error, TypeError):  # a value of the wrong type cannot be sorted
        return False


def write_spare(path: Path, memory: sqlite3.Connection) -> None:
    with write_atomically(path, private=True) as file:
        file.write(gzip.compress(memory.serialize(), compresslevel=1))


def read_spare(path: Path) -> sqlite3.Connection | None:
    try:
        image = gzip.decompress(path.read_bytes())
        return in_memory(image) if image else None
    except (OSError, EOFError, zlib.error, sqlite3.Error):
        return None


def find_panel(files: list[Path]) -> Any:
    """The last alarm state that is legible in the bytes of a database and its log, or None."""
    panels: list[tuple[float, int, Any]] = []
    for path in filter(Path.exists, files):
        for text in SAVED_PANEL.findall(path.read_bytes()):
            with suppress(ValueError, KeyError):
                panel = json.loads(text)
                panels.append((panel["saved"]["wall_at"], len(panels), panel))
    return max(panels)[-1] if panels else None


def set_aside(files: list[Path]) -> None:
    """Move those that exist to a new folder beside them."""
    if not (files := list(filter(Path.exists, files))):
        return
    prefix = time.strftime("damaged-%Y-%m-%d-")
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=files[0].parent))
    for path in files:
        path.rename(folder / path.name)


def keep_labels(path: Path) -> None:
    """The marks behind the label file are lost, so the next mark would write it without them."""
    with suppress(OSError):
        shutil.copy(path, path.with_stem(time.strftime("labels-until-%Y-%m-%d-%H%M%S")))
