"""Who was in which state when."""

from collections import deque
from typing import NamedTuple

from stillroom.service.storage.state import ADD_SPAN, StateStore

ALARM = ""
"""In place of a sensor's name, which is never empty."""

MAX_SPANS = 200_000
"""Old spans go by count and not by age, so a wrong date cannot erase them."""

MAX_UNSAVED_SPANS = 20_000


class StateSpan(NamedTuple):
    sensor: str
    state: str
    start_at: float
    end_at: float


def signed(state: str, person: str | None) -> str:
    """A span's state, which holds no space, followed by the name of whoever brought it about."""
    return f"{state} {person}" if person else state


class StateTimeline:
    """Lengths come from the steady clock `now_s`; the wall clock `now_at` only places a span."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._open: dict[str, tuple[str, float]] = {}
        self._unsaved: deque[StateSpan] = deque(maxlen=MAX_UNSAVED_SPANS)
        self._unsaved.extend(StateSpan(*span) for span in store.get("open_spans", []))

    def note(self, sensor: str, state: str | None, now_s: float, now_at: float) -> None:
        """`None` ends the sensor's line."""
        if sensor in self._open:
            if self._open[sensor][0] == state:
                return
            self.add(self._span(sensor, now_s, now_at))
            del self._open[sensor]
        if state is not None:
            self._open[sensor] = state, now_s

    def add(self, span: StateSpan) -> None:
        self._unsaved.append(span)

    def stage(self, now_s: float, now_at: float) -> None:
        """Open spans are saved as they stand, and are closed there if the process dies."""
        if self._store.error:
            return
        spans = [self._span(name, now_s, now_at) for name in self._open]
        self._store.put("open_spans", spans, routine=True)
        while self._unsaved:
            span = self._unsaved.popleft()
            self._store.stage_timeline(span, ADD_SPAN, *span)
        self._store.stage_timeline(
            "prune spans", "DELETE FROM span WHERE id <= (SELECT max(id) FROM span) - ?", MAX_SPANS
        )

    def recent(self, now_s: float, now_at: float) -> list[StateSpan]:
        """The spans that `saved` does not have yet."""
        return [*self._unsaved, *(self._span(name, now_s, now_at) for name in self._open)]

    def saved(self, start_at: float) -> list[StateSpan]:
        query = "SELECT sensor, state, start_at, end_at FROM span WHERE end_at > ?"
        return [StateSpan(*row) for row in self._store.query_timeline(query, start_at)]

    def _span(self, sensor: str, now_s: float, now_at: float) -> StateSpan:
        state, since_s = self._open[sensor]
        return StateSpan(sensor, state, now_at - max(now_s - since_s, 0.0), now_at)
