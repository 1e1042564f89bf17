"""The one way to change anything: what weakens an armed alarm needs a PIN."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from stillroom.service.clock import SystemClock
from stillroom.service.control.access import PinLock
from stillroom.service.control.controller import AlarmController
from stillroom.service.deadline import refuse_if_late
from stillroom.service.errors import WrongPinError
from stillroom.service.storage.state import StateStore

MQTT = "mqtt"


class PinGate:
    def __init__(
        self,
        pin: PinLock,
        controller: AlarmController,
        store: StateStore,
        clock: SystemClock,
        alarm_lock: AbstractContextManager[Any],
    ) -> None:
        self._pin, self._controller, self._store = pin, controller, store
        self._clock, self._lock = clock, alarm_lock

    def allow_change(self, code: str | None) -> None:
        """Refuses without the PIN while armed, for work that must not hold up the alarm."""
        self.change(lambda: None, lambda: True, code, "web")

    def change_sensors(self, change: Callable[[float], None], code: str | None) -> None:
        """Even one more sensor can weaken the alarm, in a zone whose sensors must agree."""
        self.change(lambda: change(self._clock.now().steady_s), lambda: True, code, "web")

    def change(
        self, carry_out: Callable[[], None], weakens: Callable[[], bool], code: str | None, by: str
    ) -> None:
        with self.permitted(weakens, code, by):
            carry_out()

    @contextmanager
    def permitted(
        self, weakens: Callable[[], bool], code: str | None, by: str
    ) -> Iterator[str | None]:
        """It yields the name of the PIN's holder, and holds the alarm's lock meanwhile."""
        with self._lock:
            refuse_if_late(self._clock.now().wall_at)
            if self._controller.panel.mode is None or not weakens():
                yield None
                self._store.commit()
                return
        person = None
        if self._pin.is_set:
            person = self._pin.check(code, by)  # slow on purpose, so not under the lock
        elif by == MQTT:
            raise WrongPinError("this needs a PIN over MQTT; set one with `stillroom init --pin`")
        with self._lock:
            refuse_if_late(self._clock.now().wall_at)
            yield person
            self._store.commit()
