"""Bringing a backup back: unpacked and checked first, and only then put in place."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self
from zipfile import ZipFile

import tomlkit

from stillroom.errors import SettingError, StillroomError, StoreError
from stillroom.files import write_atomically
from stillroom.service.backup.archive import (
    CONFIG,
    DAMAGE,
    DATA,
    DATABASE,
    begins_as_backup,
    check_backup_size,
    data_files,
    named_files,
    read_manifest,
)
from stillroom.service.config import MAX_CONFIG_BYTES, Config, load_config
from stillroom.service.storage import recovery
from stillroom.service.storage.clips import SPARE_BYTES
from stillroom.service.storage.tables import MIGRATIONS
from stillroom.store.database import open_database

NAMED_SUFFIXES = (".model", ".npz", ".pem", ".crt", ".cer")
DAMAGED = "the backup is damaged or incomplete"


def restore(config_path: Path, backup: Path) -> "Restoration":
    """The service must be stopped. What was there is moved to the folders in `set_aside`."""
    try:
        file = backup.open("rb")
    except OSError as error:
        raise StoreError(f"{backup}: {error.strerror}") from error
    with file:
        try:
            restoration = Restoration(config_path, file)
        except StillroomError as error:
            raise StoreError(f"{backup}: {error}") from error
    with restoration:
        restoration.put_in_place()
    return restoration


class Restoration:
    """A backup that is unpacked beside its place. Leaving a `with` block clears that away.

    A backup does not choose where it is written: only in the config's folder, and in the data
    folder of a config that is already there. Paths that lead elsewhere are changed in its config.
    """

    def __init__(self, config_path: Path, file: BinaryIO, *, keep_access: bool = False) -> None:
        """With `keep_access` the present token and `[web]` stay, so nobody is locked out."""
        self.set_aside: list[Path] = []
        self.changes: list[str] = []
        """How the config differs from the one in the backup."""
        self._config_path, self._folder = config_path.resolve(), config_path.absolute().parent
        self._given_path, self._keep_access = config_path, keep_access
        self._unpacked: dict[Path, Path] = {}
        """Each file's draft, by its place."""
        self._moves: list[tuple[Path, Path]] = []
        if config_path.is_dir():
            raise SettingError(f"{config_path} is a folder; name the config file in it")
        with ExitStack() as drafts:
            self._drafts = drafts
            try:
                check_backup_size(packed_bytes := file.seek(0, 2))
                with ZipFile(file) as archive:
                    self.manifest = read_manifest(archive, packed_bytes)
                    self._unpack(archive)
            except DAMAGE as error:
                cause = DAMAGED if begins_as_backup(file) else "not a Stillroom backup"
                raise StoreError(cause) from error
            self._drafts = drafts.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._drafts.close()

    def put_in_place(self) -> None:
        """All of it, or nothing. File by file, since a data folder may be a mount point."""
        names = [*data_files(self.data_dir), "state.db-wal", "state.db-shm", "spare.db.gz"]
        old = [self.data_dir / name for name in names if not self._stays(name)]
        old += self.data_dir.glob("fingerprints/*.db-*")  # A log would be replayed on the new one.
        asides: dict[Path, Path] = {}
        try:
            with _no_service(self.data_dir):
                for path in filter(Path.exists, dict.fromkeys([*old, *self._unpacked])):
                    root = self._root(path)
                    if root not in asides:
                        prefix = time.strftime("before-restore-%Y-%m-%d-")
                        asides[root] = Path(tempfile.mkdtemp(prefix=prefix, dir=root))
                        self.set_aside.append(asides[root])
                    self._move(path, asides[root] / path.relative_to(root))
                for path, draft in self._unpacked.items():
                    self._move(draft, path)
        except BaseException as error:
            self.undo()
            if isinstance(error, OSError):
                raise StoreError(f"{error.filename}: {error.strerror}") from error
            raise

    def undo(self) -> None:
        while self._moves:
            source, target = self._moves.pop()
            target.replace(source)
        while self.set_aside:
            _remove_if_empty(self.set_aside.pop())

    def _unpack(self, archive: ZipFile) -> None:
        drafts = self._draft_folder(self._config_path.parent)
        with archive.open(CONFIG) as source:
            text = source.read(MAX_CONFIG_BYTES + 1)
        with write_atomically(drafts / CONFIG, private=True) as file:
            file.write(text)
        try:
            self.config: Config = load_config(drafts / CONFIG)
            """Its paths lead nowhere."""
        except SettingError as error:
            raise StoreError(str(error).replace(str(drafts / CONFIG), "its config")) from error
        settings = tomlkit.parse(text.decode("utf-8-sig"))
        self.data_dir = self._choose_data_dir(settings)
        data_drafts = self._draft_folder(self.data_dir)
        needed_bytes = sum(info.file_size for info in archive.infolist()) + SPARE_BYTES
        if needed_bytes > shutil.disk_usage(self.data_dir).free:
            raise StoreError(f"it needs {needed_bytes >> 20} MB free in {self.data_dir}")
        places = {
            self.data_dir / name: member
            for member in archive.namelist()
            if member.startswith(DATA) and not self._stays(name := member.removeprefix(DATA))
        }
        for table, key, member in list(named_files(settings)):
            places[self._place_named(table, key, member)] = member
        for number, (path, member) in enumerate(places.items()):
            draft = (data_drafts if self._root(path) == self.data_dir else drafts) / str(number)
            with archive.open(member) as source, write_atomically(draft, private=True) as file:
                shutil.copyfileobj(source, file)
            self._unpacked[path] = draft
        _check_database(self._unpacked[self.data_dir / DATABASE])
        if self._keep_access:
            self._keep_web(settings)
        if self.changes:
            text = tomlkit.dumps(settings).encode()
            with write_atomically(drafts / CONFIG, private=True) as file:
                file.write(text)
        # A container may be given its config as a file that cannot be moved.
        if not (self._config_path.exists() and self._config_path.read_bytes() == text):
            self._unpacked[self._config_path] = drafts / CONFIG

    def _choose_data_dir(self, settings: Any) -> Path:
        wanted = self._inside(settings.get("data_dir", "state"))
        try:
            data_dir = load_config(self._given_path).data_dir
        except SettingError:
            data_dir = wanted or self._folder / "state"
        if data_dir != self._folder / settings.get("data_dir", "state"):
            self._change(settings, "data_dir", data_dir)
        return data_dir

    def _place_named(self, table: Any, key: str, member: str) -> Path:
        path = self._inside(table[key])
        if not path or path.suffix not in NAMED_SUFFIXES or path == self._config_path:
            suffix = ".pem" if key == "ca_file" else ".model"
            path = self.data_dir / "named" / f"{member.removeprefix('named/')}{suffix}"
            self._change(table, key, path)
        return path

    def _inside(self, name: str) -> Path | None:
        """Where a path of the config leads, if that is in the config's folder and not hidden."""
        path, folder = self._folder / name, self._folder.resolve()
        if name.startswith("~") or not path.resolve().is_relative_to(folder):
            return None
        parts = [*path.resolve().relative_to(folder).parts, *{".."}.intersection(Path(name).parts)]
        return None if any(part.startswith(".") for part in parts) else path

    def _change(self, table: Any, key: str, path: Path) -> None:
        is_near = path.is_relative_to(self._folder)
        table[key] = (path.relative_to(self._folder) if is_near else path).as_posix()
        self.changes.append(f"{key} is now {table[key]}")

    def _keep_web(self, settings: Any) -> None:
        web = load_config(self._config_path).web
        if web != self.config.web:
            settings["web"] = web.model_dump(exclude_unset=True)
            self.changes.append("[web] stays as it was")

    def _stays(self, name: str) -> bool:
        return self._keep_access and name == "token"

    def _root(self, path: Path) -> Path:
        """A file is moved only within this folder, and so within its file system."""
        if path == self._config_path:
            return path.parent
        return self.data_dir if path.is_relative_to(self.data_dir) else self._folder

    def _draft_folder(self, parent: Path) -> Path:
        try:
            for folder in [*parent.parents[::-1], parent]:
                if not folder.exists():
                    folder.mkdir(mode=0o700)
                    self._drafts.callback(_remove_if_empty, folder)
            drafts = tempfile.TemporaryDirectory(prefix=".restoring-", dir=parent)
        except OSError as error:
            raise StoreError(f"cannot write in {parent}: {error.strerror}") from error
        return Path(self._drafts.enter_context(drafts))

    def _move(self, source: Path, target: Path) -> None:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        source.rename(target)
        self._moves.append((source, target))


def _check_database(path: Path) -> None:
    """On a copy, since opening migrates it."""
    copy = Path(shutil.copy(path, path.with_name("checked.db")))
    try:
        with closing(open_database(copy, kind="state", migrations=MIGRATIONS)) as database:
            if not (path.stat().st_size and recovery.is_sound(database, None)):
                raise StoreError(DAMAGED)
    except StoreError as error:
        raise StoreError(str(error).removeprefix(f"{copy}: ")) from error


def _remove_if_empty(folder: Path) -> None:
    """Folders that hold no file count as nothing."""
    if not any(path.is_file() for path in folder.rglob("*")):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _no_service(data_dir: Path) -> Iterator[None]:
    """Takes the lock that a service holds on its database. Windows moves no file that is open."""
    with ExitStack() as held:
        if sys.platform != "win32" and (data_dir / DATABASE).exists():
            import fcntl

            database = held.enter_context((data_dir / DATABASE).open("r+b"))
            try:
                fcntl.lockf(database, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                advice = "stop it first, or restore from its dashboard"
                raise StoreError(f"{data_dir}: Stillroom is running there; {advice}") from None
        yield
