"""Each notification waits in the outbox until its recipient's service has taken it."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pydantic import SecretStr

from stillroom.service.alerts import Alert
from stillroom.service.schemas import DeliveryView
from stillroom.service.storage.outbox import Notice, Outbox
from stillroom.service.storage.state import StateStore

if TYPE_CHECKING:
    from stillroom.service.notify.recipients import Recipient

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 60.0


class Courier:
    """Delivers to one recipient, in a thread of its own, so that it holds up no other."""

    def __init__(self, recipient: "Recipient", outbox: Outbox, store: StateStore) -> None:
        self.recipient = recipient
        self.cause: str | None = None
        """Why a notice is still waiting."""
        self.has_news = threading.Event()
        self._outbox, self._store = outbox, store
        self._is_stopping = False

    def start(self) -> None:
        threading.Thread(target=self._deliver, name="notify", daemon=True).start()

    def stop(self) -> None:
        with self._store.lock:
            self._is_stopping = True
        self.has_news.set()

    def _deliver(self) -> None:
        """A new notice is tried at once. Those that failed take turns, so none blocks another."""
        failed_s: dict[int, float] = {}
        retry_s = 0.0
        while True:
            self.has_news.clear()
            if self._is_stopping:
                return
            if not (waiting := self._outbox.waiting(self.recipient.key)):
                self.cause = None
                self.has_news.wait()
                continue
            notice = min(waiting, key=lambda each: (failed_s.get(each.id, 0), not each.is_alarm))
            if notice.id in failed_s and self.has_news.wait(retry_s):
                continue
            if cause := self.recipient.send(notice.title, notice.body, is_alarm=notice.is_alarm):
                self.cause, failed_s[notice.id] = cause, time.monotonic()
                retry_s = min(max(2 * retry_s, FIRST_RETRY_S), LONGEST_RETRY_S)
            else:
                failed_s, retry_s = {}, 0.0
                self._strike_off(notice)

    def _strike_off(self, notice: Notice) -> None:
        with self._store.lock:
            if not self._is_stopping:
                self._outbox.remove(notice)
                self._store.commit()


class Notifier:
    def __init__(self, urls: Sequence[SecretStr], store: StateStore) -> None:
        self.outbox = Outbox(store)
        self._store, self._is_started = store, False
        self._couriers: list[Courier] = []
        self.use_recipients(load_recipients(urls))

    def use_recipients(self, recipients: "Sequence[Recipient]") -> None:
        """One that was there before goes on with what waits for it."""
        with self._store.lock:
            old = {courier.recipient.key: courier for courier in self._couriers}
            self.recipients, self._couriers = recipients, []
            for recipient in recipients:
                if not (courier := old.pop(recipient.key, None)):
                    courier = Courier(recipient, self.outbox, self._store)
                    if self._is_started:
                        courier.start()
                courier.recipient = recipient  # whose place in the config may have changed
                self._couriers.append(courier)
            for courier in old.values():
                courier.stop()
            if recipients:
                self._readdress()
            for courier in self._couriers:
                courier.has_news.set()

    @property
    def problems(self) -> list[str]:
        return [
            f"{courier.recipient.name} does not take notifications, which are kept and tried"
            f" again: {cause}"
            for courier in self._couriers
            if (cause := courier.cause)
        ]

    def start(self) -> None:
        self._is_started = True
        for courier in self._couriers:
            courier.start()

    def flush(self, limit_s: float) -> None:
        """Give what is waiting this long to go out."""
        deadline_s = time.monotonic() + limit_s
        while self._couriers and len(self.outbox) and time.monotonic() < deadline_s:
            time.sleep(0.05)

    def stop(self) -> None:
        """A message that is under way stays in the outbox, and may arrive twice."""
        for courier in self._couriers:
            courier.stop()

    def post(self, alert: Alert) -> None:
        for courier in self._couriers:
            self.outbox.add(courier.recipient.key, alert.title, alert.message, alert.is_alarm)
            courier.has_news.set()

    def _readdress(self) -> None:
        """An address that is gone was edited, most likely because it did not work."""
        keys = [recipient.key for recipient in self.recipients]
        orphans = [notice for notice in self.outbox.waiting() if notice.target not in keys]
        for notice in orphans:
            self.outbox.remove(notice)
        known = {notice[1:] for notice in self.outbox.waiting()}
        for notice in orphans:
            same_address = [key for key in keys if key.startswith(notice.target.split("/")[0])]
            for key in same_address or keys:
                if (copy := (key, notice.title, notice.body, notice.is_alarm)) not in known:
                    known.add(copy)
                    self.outbox.add(*copy)


def try_recipients(recipients: "Sequence[Recipient]", alert: Alert) -> list[DeliveryView]:
    """Try each once, side by side and as urgently as an alarm."""

    def attempt(recipient: "Recipient") -> DeliveryView:
        cause = recipient.send(alert.title, alert.message, is_alarm=True)
        return DeliveryView(recipient=recipient.name, delivered=cause is None, cause=cause)

    with ThreadPoolExecutor(max(1, len(recipients))) as pool:
        return list(pool.map(attempt, recipients))


def load_recipients(urls: Sequence[SecretStr]) -> "list[Recipient]":
    if not urls:
        return []
    # A second and 30 MB that a service with no notifications is spared.
    from stillroom.service.notify.recipients import find_recipients

    return find_recipients(urls)
