"""The walk test: someone walks about at one spot, and each mode says whether it would alarm."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Literal, get_args

from pydantic import BaseModel

from stillroom.methods.contract import Mode
from stillroom.service.alarm.zones import Zone
from stillroom.service.coverage.shadow import ShadowDetector
from stillroom.service.sensors.sensor import Sensor
from stillroom.service.wording import listing

Cover = Literal["good", "weak", "none", "blind"]

WALK_S = 15.0
GOOD_DELAY_S = 7.0
"""An intruder who crosses a room is in it for about this long."""

_ADVICE: Mapping[Cover, str] = {
    "good": "",
    "weak": "it takes a long walk here; move a board so that its link passes nearer",
    "none": "a walker here would not raise the alarm; move a board nearer, or add one",
    "blind": "no sensor could see during the walk",
}


class ModeCover(BaseModel):
    cover: Cover
    delay_s: float | None
    """From the start of the walk until enough sensors had confirmed it."""
    advice: str


class SpotCover(BaseModel):
    zone: str
    spot: str
    tested_at: float
    away: ModeCover
    home: ModeCover
    """At night too."""


class WalkProgress(BaseModel):
    zone: str
    spot: str
    remaining_s: float
    keeps_still: bool = False
    """It tries a seat or a bed."""


class WalkTest:
    """One walk tries both modes."""

    def __init__(
        self,
        zone: Zone,
        spot: str,
        sensors: Mapping[str, Sensor],
        home_modes: Mapping[str, Mode],
        now_s: float,
    ) -> None:
        self.ends_s = now_s + WALK_S
        self._zone, self._spot = zone, spot
        self._shadows = {
            mode: {
                name: ShadowDetector(sensors[name], home_modes[name] if mode == "home" else mode)
                for name in zone.sensors
            }
            for mode in get_args(Mode)
        }

    @property
    def shadows(self) -> Sequence[ShadowDetector]:
        return [shadow for own in self._shadows.values() for shadow in own.values()]

    def follow_rename(self, zones: Sequence[Zone]) -> None:
        self._zone = next((zone for zone in zones if zone.id == self._zone.id), self._zone)

    def progress(self, now_s: float) -> WalkProgress:
        return WalkProgress(
            zone=self._zone.name,
            spot=self._spot,
            remaining_s=max(self.ends_s - now_s, 0.0),
        )

    def result(self, now_at: float) -> SpotCover:
        away, home = (self._cover(self._shadows[mode]) for mode in ("away", "home"))
        return SpotCover(
            zone=self._zone.name, spot=self._spot, tested_at=now_at, away=away, home=home
        )

    def _cover(self, shadows: Mapping[str, ShadowDetector]) -> ModeCover:
        """As in the alarm, a sensor that cannot see has no veto."""
        delays_s = {
            name: min((span.start_s for span in shadow.events(confirmed=True)), default=inf)
            for name, shadow in shadows.items()
        }
        blind = [
            n for n, one in shadows.items() if one.judged_s < WALK_S / 2 and delays_s[n] == inf
        ]
        needed = min(self._zone.agree, len(shadows) - len(blind))
        delay_s = sorted(delays_s.values())[needed - 1] if needed else inf
        cover: Cover = "good" if delay_s <= GOOD_DELAY_S else "weak" if delay_s < inf else "none"
        cover = cover if needed else "blind"
        notes = [_ADVICE[cover]]
        if blind:
            causes = [cause for name in blind for cause in shadows[name].seen()] or [
                "no packets came"
            ]
            notes.append(f"{listing(blind)}: {causes[0]}")
        shown_s = round(delay_s, 1) if delay_s < inf else None
        return ModeCover(cover=cover, delay_s=shown_s, advice="; ".join(filter(None, notes)))
