"""Runs the walk test and the quiet test beside the alarm, and keeps their results."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from pydantic import BaseModel

from stillroom.errors import SettingError
from stillroom.methods.contract import Mode
from stillroom.service.clock import Moment, SystemClock
from stillroom.service.coverage.quiet import QuietReport, QuietTest
from stillroom.service.coverage.seat import SeatCover, SeatTest
from stillroom.service.coverage.walk import SpotCover, WalkProgress, WalkTest
from stillroom.service.errors import NotFoundError
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.storage.state import StateStore

MAX_SPOTS = 200
SAVE_QUIET_S = 600.0
_WALKS, _SEATS = "walks", "seats"
"""Where their results are stored."""


class CoverageView(BaseModel):
    walk: WalkProgress | None
    spots: list[SpotCover]
    """The latest walk at each spot."""
    seats: list[SeatCover]
    """The latest try of each seat or bed."""
    quiet: QuietReport | None


def rename_walked_zones(store: StateStore, renamed: Mapping[str, str]) -> None:
    for key in (_WALKS, _SEATS):
        if renamed and (spots := store.get(key)):
            store.put(key, [one | {"zone": renamed.get(one["zone"], one["zone"])} for one in spots])


class CoverageTester:
    """The alarm goes on unchanged meanwhile. Its `alarm_lock` is held only to fetch packets."""

    def __init__(
        self,
        registry: SensorRegistry,
        store: StateStore,
        clock: SystemClock,
        alarm_lock: AbstractContextManager[Any],
    ) -> None:
        self._registry, self._store, self._clock = registry, store, clock
        self._lock, self._alarm_lock = threading.RLock(), alarm_lock
        self._walk: WalkTest | SeatTest | None = None
        self._quiet: QuietTest | None = None
        self._saved_s = clock.now().steady_s

    def start_walk(self, zone_name: str, spot: str, *, keeps_still: bool = False) -> None:
        """In place of any walk that is running."""
        with self._lock, self._alarm_lock:
            zone = next((zone for zone in self._registry.zones if zone.name == zone_name), None)
            if zone is None:
                raise NotFoundError(f"there is no zone named {zone_name!r}")
            if self._quiet:
                raise SettingError("a quiet test is running; stop it before you walk")
            now_s, sensors = self._clock.now().steady_s, self._registry.sensors
            if keeps_still:
                self._walk = SeatTest(zone, spot, now_s)
            else:
                self._walk = WalkTest(zone, spot, sensors, self._modes("home"), now_s)

    def clear_walks(self, zone: str) -> None:
        """Its results are void once a board has moved."""
        with self._lock, self._store.together():
            self._walk = None
            for key in (_WALKS, _SEATS):
                self._store.put(key, [o for o in self._store.get(key, []) if o["zone"] != zone])

    def start_quiet(self, mode: Mode) -> None:
        with self._lock:
            now = self._clock.now()
            self._walk, self._quiet = None, QuietTest(mode, now.steady_s, now.wall_at)

    def stop_quiet(self) -> None:
        with self._lock:
            self.advance()
            self._save_quiet(self._clock.now())
            self._quiet = None

    def advance(self) -> None:
        """Call it every few seconds, from another thread than the alarm's."""
        with self._lock:
            if (test := self._walk or self._quiet) is None:
                return
            with self._alarm_lock:
                now = self._clock.now()
                if isinstance(self._walk, SeatTest):
                    self._walk.look(self._registry.zones, self._registry.sensors, now.steady_s)
                elif self._walk:
                    self._walk.follow_rename(self._registry.zones)
                if quiet := self._quiet:
                    quiet.begin_when_due(
                        self._registry.sensors, self._modes(quiet.mode), now.steady_s
                    )
            for shadow in () if isinstance(test, SeatTest) else test.shadows:
                with self._alarm_lock:
                    shadow.collect()
                shadow.judge()
            is_over = now.steady_s >= test.ends_s
            if self._walk and is_over:
                self._save_spot(self._walk.result(now.wall_at))
            elif is_over or now.steady_s - self._saved_s >= SAVE_QUIET_S:
                self._save_quiet(now)
            if is_over:
                self._walk = self._quiet = None

    def view(self) -> CoverageView:
        with self._lock:
            self.advance()
            with self._alarm_lock:
                now_s, zones = self._clock.now().steady_s, {z.name for z in self._registry.zones}
            quiet = self._quiet.report(now_s, is_running=True) if self._quiet else None
            return CoverageView(
                walk=self._walk.progress(now_s) if self._walk else None,
                spots=[one for one in self._store.get(_WALKS, []) if one["zone"] in zones],
                seats=[one for one in self._store.get(_SEATS, []) if one["zone"] in zones],
                quiet=quiet or self._store.get("quiet_test"),
            )

    def _save_spot(self, new: SpotCover | SeatCover) -> None:
        key, place = _SEATS if isinstance(new, SeatCover) else _WALKS, (new.zone, new.spot)
        kept = [old for old in self._store.get(key, []) if (old["zone"], old["spot"]) != place]
        with self._store.together():
            self._store.put(key, [*kept, new.model_dump()][-MAX_SPOTS:])

    def _modes(self, mode: Mode) -> dict[str, Mode]:
        return {name: self._registry.retuner.mode_of(name, mode) for name in self._registry.sensors}

    def _save_quiet(self, now: Moment) -> None:
        """As a test that has ended, which it will have if the service stops."""
        self._saved_s = now.steady_s
        if self._quiet:
            report = self._quiet.report(now.steady_s, is_running=False)
            with self._store.together():
                self._store.put("quiet_test", report.model_dump())
