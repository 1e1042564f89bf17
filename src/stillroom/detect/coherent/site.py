"""What a `coherent` model holds: a bar for each mode, and the disturbances that a link knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.coherent.known import KnownDisturbance, link_name
from stillroom.detect.coherent.ticks import COSINES, count_bands
from stillroom.errors import ModelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode, Tuning
from stillroom.methods.model import Model
from stillroom.signal.stored import checked_array

MOST_STRICTER_DB = 15.0
DB_PER_SENSITIVITY = 1.5


@dataclass(frozen=True)
class SiteModel:
    stricter_db: Mapping[Mode, float] = field(default_factory=lambda: {"away": 0.0, "home": 0.0})
    known: Sequence[KnownDisturbance] = ()

    def stricter_db_for(self, tuning: Tuning) -> float:
        asked_db = (DEFAULT_SENSITIVITY - tuning.sensitivity) * DB_PER_SENSITIVITY
        return self.stricter_db[tuning.mode] + asked_db

    def known_on(self, capture: Capture) -> list[KnownDisturbance]:
        """Those that were learnt on this capture's link."""
        own = [known for known in self.known if known.link == link_name(capture)]
        if any(len(known.ellipsoid) != count_bands(capture) for known in own):
            raise ModelError("this model is damaged: a disturbance does not fit its link")
        return own

    def moved_to(self, sender: str) -> Self:
        """For the same board under another address."""
        known = [one._replace(link=f"{sender} {one.link.split()[-1]}") for one in self.known]
        return replace(self, known=known)

    def to_model(self, **summary: Any) -> Model:
        bars = {f"{mode}_stricter_db": db for mode, db in self.stricter_db.items()}
        arrays = {f"known.{number}": one.ellipsoid for number, one in enumerate(self.known)}
        links = {}
        if self.known:
            links["known_links"] = [one.link for one in self.known]
            arrays["known_raised_db"] = np.array([one.raised_db for one in self.known])
        return Model(
            task="intrusion",
            method="coherent",
            settings=bars | links,
            arrays=arrays,
            summary={**bars, "known_disturbances": len(self.known), **summary},
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        stricter_db = {}
        for mode in get_args(Mode):
            db = model.settings.get(f"{mode}_stricter_db")
            if not isinstance(db, int | float) or not abs(db) <= MOST_STRICTER_DB:
                raise ModelError(f"this model is damaged: it has no usable bar for {mode} mode")
            stricter_db[mode] = float(db)
        links = model.settings.get("known_links", [])
        if not isinstance(links, list):
            raise ModelError("this model is damaged: its known disturbances name no link")
        known = [
            KnownDisturbance(
                link,
                checked_array(model.arrays, f"known.{number}", None, COSINES, COSINES),
                checked_array(model.arrays, "known_raised_db", len(links)).item(number),
            )
            for number, link in enumerate(links)
        ]
        return cls(stricter_db, known)
