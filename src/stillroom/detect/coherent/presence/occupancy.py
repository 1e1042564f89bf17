"""From one look to the next: whether someone is there, and until when they count as there."""

from math import inf
from typing import NamedTuple

from stillroom.detect.coherent.presence.empty_room import EmptyRoom
from stillroom.detect.coherent.presence.looks import Look
from stillroom.detect.coherent.presence.samples import HOLD_S, LOOK_S
from stillroom.detect.coherent.presence.signs import RATES_PER_MIN
from stillroom.detect.coherent.ticks import Singles
from stillroom.detect.verdicts import Presence

STARTING_FIDGET_DB, HOLDING_FIDGET_DB = -3.8, -7.6
STARTING_BREATH_DB, HOLDING_BREATH_DB = 4.2, 2.0
"""It takes a plain sign to say that someone is there, and a faint one to keep saying it."""
UNHERALDED_BREATH_DB = 7.0
HERALDED_S = 420.0
"""Nobody comes without moving: this long after a sign or the start, a breath must be plainer."""
FAINT_SIGN_S = 8.0
"""A faint sign takes only this off the time without one: noise gives one now and then."""
RESTLESS_LOOKS = 5
CALM_FIDGET_DB = -14.0
"""Faint fidgets make a plain sign if they hold on average over so many looks, none under this."""
OVER_STIR_DB = 3.0
TRUSTED_RATE_DB = 4.2
STEADY_PER_MIN = 2.0
"""A rate is given once two looks in a row agree this well."""
FADED_DB = 6.0
"""A peak this far under its own average has stopped."""
BREATH_HOLD_S = 10.0
"""The window itself remembers a breath for the rest of `HOLD_S`."""
SETTLED_S = 10.0
"""A sign this long after a walk shows that the walker stayed."""
ARRIVAL_HOLD_S, SETTLED_HOLD_S = 180.0, 600.0
"""How long a difference from the empty room holds with no sign of life: after an arrival, and once
a breath was seen. It may be a door or a chair."""
SEATED_LOOKS = 32
"""Far more than the looks for which a breath lingers in the window after its owner has left."""
MACHINE_S, SLOW_MACHINE_S = 5400.0, 900.0
SLOW_PER_MIN = 11.0
"""Even a sleeper stirs within the first time, so a rhythm that goes on alone is a machine's. One
slower than most breathing, as of a fan that turns to and fro, is given only the second."""


class Finding(NamedTuple):
    presence: Presence
    until_s: float
    """Someone counts as there until then, whatever is seen meanwhile."""
    breaths_per_min: float


class Occupancy:
    def __init__(self, room: EmptyRoom) -> None:
        self._room = room
        self._until_s = self._walked_s = self._vacant_s = -inf
        self._seated: Singles | None = None
        """The shape with whoever breathes here."""
        self._signless_s = self._per_min = 0.0
        self._restless_db = CALM_FIDGET_DB
        self._rhythm_alone_s = self._slow_rhythm_alone_s = self._difference_holds_s = 0.0

    def decide(self, look: Look, walked_s: float, shape: Singles) -> Finding:
        """`walked_s` is when a person was last confirmed."""
        now_s = look.time_s
        self._signless_s += LOOK_S * (look.lines_db is not None)
        if walked_s != self._walked_s:
            self._note_walk(walked_s, now_s)
        was_occupied = now_s <= self._until_s
        fidgets = self._fidgets(look, was_occupied)
        starting_db = STARTING_BREATH_DB if self._signless_s < HERALDED_S else UNHERALDED_BREATH_DB
        stands_out = look.breath_db > (HOLDING_BREATH_DB if was_occupied else starting_db)
        breathes = stands_out and look.latest_breath_db > look.breath_db - FADED_DB
        if fidgets or breathes:
            is_plain = look.fidget_db > STARTING_FIDGET_DB or look.breath_db > STARTING_BREATH_DB
            self._signless_s = 0.0 if is_plain else max(self._signless_s - FAINT_SIGN_S, 0.0)
            self._hold(now_s + (HOLD_S if fidgets else BREATH_HOLD_S))
        is_trusted = breathes and look.breath_db > TRUSTED_RATE_DB and not look.is_overtone
        if is_trusted and now_s - walked_s > SETTLED_S:
            self._difference_holds_s = SETTLED_HOLD_S
            self._follow_seat(shape)
        may_hold = was_occupied and self._signless_s < self._difference_holds_s
        if may_hold and look.can_tell and self._room.differs(shape, self._seated):
            self._hold(now_s + BREATH_HOLD_S)
        if now_s >= self._until_s:
            self._vacant_s, self._difference_holds_s, self._seated = now_s, 0.0, None
        self._learn(look, breathes, shape)

        idle = Presence.CLEAR if look.can_tell else Presence.UNKNOWN
        presence = Presence.BREATHING if breathes else Presence.STIRRING if fidgets else idle
        last_per_min, self._per_min = self._per_min, look.breaths_per_min * is_trusted
        is_steady = abs(self._per_min - last_per_min) <= STEADY_PER_MIN
        return Finding(presence, self._until_s, self._per_min * is_steady)

    def _note_walk(self, walked_s: float, now_s: float) -> None:
        if now_s - self._vacant_s < HOLD_S:
            self._difference_holds_s = ARRIVAL_HOLD_S
        elif walked_s - self._walked_s > HOLD_S:  # Someone who was at rest may be leaving.
            self._difference_holds_s = 0.0
        self._walked_s, self._signless_s, self._seated = walked_s, 0.0, None
        self._rhythm_alone_s = self._slow_rhythm_alone_s = 0.0
        self._hold(walked_s + HOLD_S)

    def _follow_seat(self, shape: Singles) -> None:
        seated = shape if self._seated is None else self._seated
        self._seated = seated + (shape - seated) / SEATED_LOOKS

    def _fidgets(self, look: Look, was_occupied: bool) -> bool:
        change_db = max(look.fidget_db, CALM_FIDGET_DB) - self._restless_db
        self._restless_db += change_db / RESTLESS_LOOKS
        holding_db = max(HOLDING_FIDGET_DB, self._room.stir_db + OVER_STIR_DB)
        if look.fidget_db > max(STARTING_FIDGET_DB, holding_db):
            self._rhythm_alone_s = self._slow_rhythm_alone_s = 0.0
            return True
        return look.fidget_db > holding_db and (was_occupied or self._restless_db > holding_db)

    def _learn(self, look: Look, breathes: bool, shape: Singles) -> None:
        """A machine shows on a link that is too poor for a person, so it is learnt there too."""
        if look.lines_db is None:
            return
        room = self._room
        room.learn_stir(look.fidget_db)
        if look.can_tell and look.time_s >= self._until_s:
            room.learn_shape(shape)
        room.fade_rhythm(look.lines_db)
        self._rhythm_alone_s += LOOK_S * breathes
        self._slow_rhythm_alone_s += LOOK_S * (breathes and look.breaths_per_min < SLOW_PER_MIN)
        if breathes and self._rhythm_alone_s > MACHINE_S:
            room.learn_rhythm(look.lines_db)
        elif breathes and self._slow_rhythm_alone_s > SLOW_MACHINE_S:  # beside a sleeper, maybe
            room.learn_rhythm(look.lines_db * (RATES_PER_MIN <= SLOW_PER_MIN))

    def _hold(self, until_s: float) -> None:
        self._until_s = max(self._until_s, until_s)
