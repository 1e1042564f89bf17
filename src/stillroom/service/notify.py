"""Notifications through apprise. Each waits in the outbox until its service has taken it."""

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import SecretStr

from stillroom.errors import SettingError
from stillroom.service.storage.outbox import Notice, Outbox
from stillroom.service.storage.state import StateStore

if TYPE_CHECKING:
    from apprise import Apprise

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 60.0


class Target:
    """One address. Messages call it by its place in the config, since it holds a password."""

    def __init__(self, url: SecretStr, number: int) -> None:
        import apprise  # a second and 30 MB that a service with no notifications is spared

        logging.getLogger("apprise").disabled = True  # it logs addresses
        self.name = f"notify.urls[{number}]"
        self.digest = hashlib.sha256(url.get_secret_value().encode()).hexdigest()[:16]
        self.is_failing = False
        self.has_news = threading.Event()
        self._apprise: Apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url.get_secret_value()):
            raise SettingError(f"{self.name} is not an address that apprise understands")

    def send(self, notice: Notice) -> bool:
        # Declared as text, so that apprise escapes names for services that take HTML.
        return bool(self._apprise.notify(notice.body, notice.title, body_format="text"))


class Notifier:
    """Each address has a thread, so one that hangs delays no other."""

    def __init__(self, urls: Sequence[SecretStr], store: StateStore) -> None:
        targets = [Target(url, number) for number, url in enumerate(urls, 1)]
        self._targets = {target.digest: target for target in targets}
        self._store = store
        self._stopping = threading.Event()
        self.outbox = Outbox(store)
        for notice in self.outbox.waiting():
            # Its address was edited, most likely because it did not work.
            if notice.target not in self._targets and targets:
                self.outbox.remove(notice)
                self.post(notice.title, notice.body)

    @property
    def problems(self) -> list[str]:
        return [
            f"{target.name} does not take notifications; they are kept and tried again"
            for target in self._targets.values()
            if target.is_failing
        ]

    def start(self) -> None:
        for target in self._targets.values():
            threading.Thread(
                target=self._deliver, args=[target], name="notify", daemon=True
            ).start()

    def flush(self, limit_s: float) -> None:
        """Give what is waiting this long to go out."""
        deadline_s = time.monotonic() + limit_s
        while self._targets and len(self.outbox) and time.monotonic() < deadline_s:
            time.sleep(0.05)

    def stop(self) -> None:
        """A message that is under way stays in the outbox, and may arrive twice."""
        with self._store.lock:
            self._stopping.set()
        for target in self._targets.values():
            target.has_news.set()

    def post(self, title: str, body: str) -> None:
        for target in self._targets.values():
            self.outbox.add(target.digest, title, body)
            target.has_news.set()

    def _deliver(self, target: Target) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            target.has_news.clear()
            if self._stopping.is_set():
                return
            notice = next((n for n in self.outbox.waiting() if n.target == target.digest), None)
            if notice is None:
                target.has_news.wait()
            elif target.send(notice):
                target.is_failing, retry_s = False, FIRST_RETRY_S
                with self._store.lock:
                    if not self._stopping.is_set():
                        self.outbox.remove(notice)
                        self._store.commit()
            else:
                target.is_failing = True
                target.has_news.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
