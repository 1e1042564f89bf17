"""Notifications that have not been delivered yet."""

from typing import NamedTuple

from stillroom.service.storage.state import StateStore


class Notice(NamedTuple):
    id: int
    target: str
    """The key of a recipient, whose address holds a password."""
    title: str
    body: str
    is_alarm: bool


class Outbox:
    """Kept in memory as well as in the store, so that alerts go out when the disk is full."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        rows = store.query("SELECT id, target, title, body, is_alarm FROM notice ORDER BY id")
        self._waiting = {row["id"]: Notice(*row) for row in rows}
        self._last_id: int = max(self._waiting, default=0)

    def __len__(self) -> int:
        return len(self._waiting)

    def waiting(self, target: str | None = None) -> list[Notice]:
        """Oldest first."""
        with self._store.lock:
            return [each for each in self._waiting.values() if target in (None, each.target)]

    def add(self, target: str, title: str, body: str, is_alarm: bool) -> None:
        with self._store.lock:
            self._last_id += 1
            notice = Notice(self._last_id, target, title, body, is_alarm)
            self._waiting[notice.id] = notice
            self._store.stage(
                ("notice", notice.id), "REPLACE INTO notice VALUES (?,?,?,?,?)", *notice
            )

    def remove(self, notice: Notice) -> None:
        with self._store.lock:
            del self._waiting[notice.id]
            self._store.stage(("notice", notice.id), "DELETE FROM notice WHERE id = ?", notice.id)
