"""The backup's format: a zip file with a manifest, the config, `data/...` and `named/N`."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Final, NamedTuple
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel

from stillroom.errors import StoreError

BACKUP_VERSION = 1
MANIFEST, CONFIG, DATA = "stillroom-backup.json", "stillroom.toml", "data/"
DATABASE = "state.db"

MAX_BACKUP_BYTES = 8 << 30
MAX_MANIFEST_BYTES = 8 << 20
MAX_FILES = 100_000
MAX_UNPACKED_RATIO = 50
"""A backup is not compressed, so only one that was packed again grows at all."""

DATA_FILE = re.compile(
    r"state\.db|token|pin|learnt\.npz|labels[\w-]*\.csv|(clips|models)/[\w-]+\.\w+"
    r"|fingerprints/[\w-]+\.(db|model)",
    re.ASCII,
)
"""What a backup holds of the data folder. The service makes the rest again."""

DAMAGE: Final = (BadZipFile, zlib.error, EOFError, ValueError, KeyError, RuntimeError, OSError)
"""What reading a damaged zip file raises."""


class Manifest(BaseModel):
    version: int
    made_at: float = 0.0
    made_by: str = ""
    """The release."""
    files: list[str] = []


class NamedFile(NamedTuple):
    """A file that the config names, as `table[key]`."""

    table: Any
    key: str
    member: str


def named_files(settings: Any) -> Iterator[NamedFile]:
    """Models and the broker's authority, in the parsed TOML of a valid config."""
    keys = ("model", "activity_model", "location_model")
    places = [(sensor, key) for sensor in settings.get("sensor", ()) for key in keys]
    numbers: dict[str, int] = {}
    for table, key in (*places, (settings.get("mqtt", {}), "ca_file")):
        if key in table:
            yield NamedFile(table, key, f"named/{numbers.setdefault(table[key], len(numbers))}")


def data_files(data_dir: Path) -> list[str]:
    patterns = "*", "clips/*", "models/*", "fingerprints/*"
    paths = [path for pattern in patterns for path in data_dir.glob(pattern)]
    names = (path.relative_to(data_dir).as_posix() for path in paths)
    return sorted(filter(DATA_FILE.fullmatch, names))


def begins_as_backup(file: BinaryIO) -> bool:
    """Its first entry is the config, whose name follows a header of 30 bytes."""
    file.seek(30)
    return file.read(len(CONFIG)) == CONFIG.encode()


def check_backup_size(size_bytes: int, files: int = 0) -> None:
    if size_bytes > MAX_BACKUP_BYTES or files > MAX_FILES:
        raise StoreError(f"a backup is at most {MAX_BACKUP_BYTES >> 30} GB in {MAX_FILES} files")


def read_manifest(archive: ZipFile, packed_bytes: int) -> Manifest:
    """Refuses, before anything is unpacked, whatever `write_backup` would not have written."""
    names, size_bytes = archive.namelist(), sum(info.file_size for info in archive.infolist())
    if MANIFEST not in names:
        raise BadZipFile
    check_backup_size(size_bytes, len(names))
    if (
        size_bytes > MAX_UNPACKED_RATIO * packed_bytes
        or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES
    ):
        raise StoreError("it would unpack to far more than any backup of its size")
    manifest = Manifest.model_validate_json(archive.read(MANIFEST))
    if manifest.version > BACKUP_VERSION:
        raise StoreError("a newer Stillroom made this backup; upgrade to restore it")
    for name in names:
        is_data = name.startswith(DATA) and DATA_FILE.fullmatch(name.removeprefix(DATA))
        if not (is_data or name in (MANIFEST, CONFIG) or re.fullmatch(r"named/[0-9]+", name)):
            raise StoreError(f"it holds {name[:80]!r}, which no backup does")
    if sorted(names) != sorted({MANIFEST, CONFIG, DATA + DATABASE, *manifest.files}):
        raise BadZipFile
    return manifest
