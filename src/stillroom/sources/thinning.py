"""Leaving packets out, evenly, while a source cannot be kept up with."""

from math import inf

from stillroom.sources.senders import MAX_SENDERS

LATE_S = 0.3
"""A longer wait for a turn is late. Thinning can itself delay the detector by about as much."""
PATIENCE_S = 1.0
PATIENCE_TURNS = 3
"""Lateness must last through both. What queued up in one stall may hold an intruder."""
STEEPEST_CUT = 0.25
DOUBLING_S = 1.0
"""The share falls no faster per turn, and rises no faster, or it would swing."""


class Thinning:
    """The later the packets, the fewer are kept: a quarter at twice `LATE_S`, 1% at ten times.

    A rule that went on tightening until the wait was short would blind every sensor whenever the
    time goes on something other than packets.
    """

    def __init__(self) -> None:
        self.kept_share = 1.0
        self._waited_s, self._noted_s = 0.0, 0.0
        self._late_since_s, self._late_turns = inf, 0
        self._credits: dict[str, float] = {}

    def note_wait(self, waited_s: float, now_s: float) -> None:
        """How long the packets of the latest turn had waited."""
        if waited_s <= LATE_S:
            self._late_since_s, self._late_turns = inf, 0
        else:
            self._late_since_s = min(self._late_since_s, now_s)
            self._late_turns += 1
        lasts = self._late_turns >= PATIENCE_TURNS and now_s - self._late_since_s >= PATIENCE_S
        if lasts or self.kept_share < 1:
            wanted = (LATE_S / max(min(waited_s, self._waited_s), LATE_S)) ** 2
            growth = 2 ** min((now_s - self._noted_s) / DOUBLING_S, 1.0)
            least, most = self.kept_share * STEEPEST_CUT, self.kept_share * growth
            self.kept_share = min(max(wanted, least), most)
            if len(self._credits) > 2 * MAX_SENDERS:
                self._credits.clear()
        self._waited_s, self._noted_s = waited_s, now_s

    def choose(self, name: str, count: int) -> list[int]:
        """Which to keep of the next packets under this name.

        >>> thinning = Thinning()
        >>> thinning.kept_share = 0.25
        >>> thinning.choose("hall", 10), thinning.choose("hall", 10)
        ([3, 7], [1, 5, 9])
        """
        credit, share, chosen = self._credits.get(name, 0.0), self.kept_share, []
        for index in range(count):
            credit += share
            if credit >= 1:
                credit -= 1
                chosen.append(index)
        self._credits[name] = credit
        return chosen
