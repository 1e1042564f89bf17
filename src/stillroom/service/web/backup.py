"""The routes that download a backup and restore one."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from stillroom.errors import SettingError, StillroomError, StoreError
from stillroom.service.backup.archive import check_backup_size, data_files
from stillroom.service.backup.restoring import Restoration
from stillroom.service.backup.writing import write_backup
from stillroom.service.config import Config
from stillroom.service.runner import Service
from stillroom.service.settings.typed_addresses import check_alert_url, check_source
from stillroom.service.storage.clips import SPARE_BYTES
from stillroom.service.web.api import PinRequest
from stillroom.service.web.security import UPLOAD_PATH

TRANSFER_BYTES = 1 << 20


class RestoreView(BaseModel):
    finished: int = 0
    """How many restores have ended, well or badly, since the process began."""
    error: str | None = None
    """Why the last one was undone."""


class PendingRestore:
    """Carries an upload across the restart that puts it in place."""

    def __init__(self) -> None:
        self.restoration: Restoration | None = None
        self.view = RestoreView()

    def finish(self, error: str | None) -> None:
        self.restoration = None
        self.view = RestoreView(finished=self.view.finished + 1, error=error)


def backup_routes(service: Service, config_path: Path, pending: PendingRestore) -> APIRouter:
    routes, data_dir = APIRouter(tags=["backup"]), service.config.data_dir
    busy = threading.Lock()

    @contextmanager
    def one_at_a_time() -> Iterator[None]:
        if pending.restoration or not busy.acquire(blocking=False):
            raise StoreError("another backup or restore is under way")
        try:
            yield
        except OSError as error:
            raise StoreError(f"{data_dir}: {error.strerror}") from error
        finally:
            busy.release()

    def check_room(size_bytes: int) -> None:
        """The alarm's own writes come first."""
        check_backup_size(size_bytes)
        if size_bytes + SPARE_BYTES > shutil.disk_usage(data_dir).free:
            raise StoreError(f"that needs over {(size_bytes + SPARE_BYTES) >> 20} MB of free disk")

    @routes.post("/api/backup", response_class=StreamingResponse)
    def download_backup(request: PinRequest | None = None) -> StreamingResponse:
        """The file that `stillroom backup` writes. It holds the passwords of the config."""
        service.allow_change(request.code if request else None)
        with one_at_a_time(), ExitStack() as stack:
            check_room(sum((data_dir / name).stat().st_size for name in data_files(data_dir)))
            file = stack.enter_context(tempfile.TemporaryFile(dir=data_dir))
            write_backup(file, config_path, data_dir, service.state_image())
            headers = {"Content-Length": str(file.tell())}
            stack.pop_all()
        return StreamingResponse(_chunks(file), 200, headers, "application/octet-stream")

    # Ingress streams only a POST. Any other body it reads whole, and refuses above 16 MB.
    @routes.post(UPLOAD_PATH, status_code=202)
    async def restore_backup(
        request: Request,
        stillroom_pin: Annotated[str | None, Header(max_length=64)] = None,
    ) -> RestoreView:
        """The body is a backup. Once it is checked, the service restarts with it.

        The token and `[web]` stay as they are. Ask for the outcome until `finished` has grown.
        """
        await run_in_threadpool(service.allow_change, stillroom_pin)
        with one_at_a_time(), tempfile.TemporaryFile(dir=data_dir) as file:
            check_room(int(request.headers.get("content-length", 0)))
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
                check_room(0)
                check_backup_size(file.tell())
            pending.restoration = await run_in_threadpool(unpack, file, stillroom_pin)
        return pending.view

    def unpack(file: BinaryIO, code: str | None) -> Restoration:
        with ExitStack() as stack:
            try:
                restoration = stack.enter_context(Restoration(config_path, file, keep_access=True))
            except StillroomError as error:
                raise SettingError(str(error)) from error
            _check_addresses(restoration.config, service.config)
            service.allow_change(code)  # It may have been armed meanwhile.
            stack.pop_all()
        return restoration

    @routes.get(UPLOAD_PATH)
    def get_restore_outcome() -> RestoreView:
        return pending.view

    return routes


def _check_addresses(uploaded: Config, present: Config) -> None:
    """An upload may name no file that a typed address could not, unless the config does already."""
    try:
        for source in {each.source for each in uploaded.sensor}:
            if not any(source == each.source for each in present.sensor):
                check_source(source, present.folder)
        for url in set(uploaded.notify.urls).difference(present.notify.urls):
            check_alert_url(url.get_secret_value())
    except SettingError as error:
        raise SettingError(f"this backup needs `stillroom restore`: {error}") from error


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(TRANSFER_BYTES):
            yield chunk
