"""Taking a backup. It only reads, so the alarm never waits for it."""

import shutil
import tempfile
import time
import tomllib
from contextlib import suppress
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile, ZipInfo

from stillroom.errors import StoreError
from stillroom.files import check_output, write_atomically
from stillroom.service.backup.archive import (
    BACKUP_VERSION,
    CONFIG,
    DATA,
    DATABASE,
    MANIFEST,
    Manifest,
    check_backup_size,
    data_files,
    named_files,
)
from stillroom.service.config import load_config
from stillroom.service.storage.state import StateStore

LOG_HEADER_BYTES = 32
COPY_ATTEMPTS = 20


def back_up(config_path: Path, output: Path) -> Manifest:
    """Write one private file with all that `restore` needs, whether or not the service runs.

    Not for the service's own process, whose lock would end with the closing of its database.
    """
    data_dir = load_config(config_path).data_dir
    own = [data_dir / name for name in (*data_files(data_dir), "state.db-wal", "spare.db.gz")]
    inputs = [config_path, *own, *_read_config(config_path)[1].values()]
    check_output(output, inputs, mark=CONFIG.encode())
    with write_atomically(output, private=True) as file:
        return write_backup(file, config_path, data_dir, _copy_database(data_dir))


def write_backup(file: BinaryIO, config_path: Path, data_dir: Path, database: bytes) -> Manifest:
    """`database` is an image of the state, taken just now."""
    config, named = _read_config(config_path)
    # Clips come last, and the newest of them first, since only those still change.
    names = sorted(data_files(data_dir), reverse=True)
    paths = {DATA + name: data_dir / name for name in names if name != DATABASE} | named
    with ZipFile(file, "w") as archive:
        archive.writestr(_entry(CONFIG), config)
        archive.writestr(_entry(DATA + DATABASE), database)
        for member, path in paths.items():
            try:
                source = path.open("rb") if member in named else _open_data(path)
            except OSError as error:
                if isinstance(error, FileNotFoundError) and member not in named:
                    continue  # An old clip has just given way to a new one.
                raise StoreError(f"{path}: {error.strerror}") from error
            with source, archive.open(_entry(member), "w") as target:
                shutil.copyfileobj(source, target)
        manifest = Manifest(
            version=BACKUP_VERSION,
            made_at=time.time(),
            made_by=version("stillroom"),
            files=archive.namelist(),
        )
        archive.writestr(_entry(MANIFEST), manifest.model_dump_json())
    check_backup_size(archive.infolist()[-1].header_offset, len(archive.infolist()))
    return manifest


def _open_data(path: Path) -> BinaryIO:
    """A database may be half written, or partly in its log. A damaged one is kept as it is."""
    if path.suffix == ".db":
        from stillroom.store.fingerprints import FingerprintDatabase

        with suppress(StoreError), FingerprintDatabase(path) as database:
            return BytesIO(database.image())
    return path.open("rb")


def _entry(member: str) -> ZipInfo:
    """Private even if it is unpacked by hand."""
    entry = ZipInfo(member)
    entry.external_attr = 0o100600 << 16
    return entry


def _read_config(path: Path) -> tuple[bytes, dict[str, Path]]:
    text = load_config(path).text
    return text.encode(), {
        member: path.absolute().parent / Path(table[key]).expanduser()
        for table, key, member in named_files(tomllib.loads(text))
    }


def _copy_database(data_dir: Path) -> bytes:
    """The service lets no other connection in, so its files are copied, and opened as after a cut.

    The log holds every page that changed since it last began anew, which shows in its header.
    Copied last, it therefore mends whatever changed while the database was being copied.
    """
    for _ in range(COPY_ATTEMPTS):
        with tempfile.TemporaryDirectory() as folder:
            before = _log_header(data_dir)
            for name in ("spare.db.gz", DATABASE, "state.db-wal"):
                try:
                    shutil.copyfile(data_dir / name, Path(folder, name))
                except FileNotFoundError:
                    continue
                except OSError as error:
                    raise StoreError(f"{error.filename}: {error.strerror}") from error
            if _log_header(data_dir) == before:
                store = StateStore(Path(folder))
                store.commit()
                image, is_lost = store.image(), store.damage and not store.get("panel")
                store.close()
                if is_lost:
                    raise StoreError(f"{data_dir / DATABASE}: it is damaged beyond repair")
                return image
    raise StoreError(f"{data_dir / DATABASE}: it changes too fast to be copied; try again")


def _log_header(data_dir: Path) -> bytes:
    with suppress(OSError), (data_dir / "state.db-wal").open("rb") as log:
        return log.read(LOG_HEADER_BYTES)
    return b""
