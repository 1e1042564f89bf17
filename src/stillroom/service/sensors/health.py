"""Whether a sensor's word can be trusted at this moment.

It can while its detector gives verdicts other than `NO_DATA`, with no more than `GAP_S` between
them: the rule by which a recording has gaps.
"""

from collections import deque
from math import inf
from typing import Literal

from stillroom.detect.verdicts import GAP_S

Fault = Literal["silent", "frozen", "undecided", "patchy"]

MAX_SILENCE_S = GAP_S + 1.0
"""A sensor that has been blind for this long is lost. A gap that just counts is no tampering."""

PATCHY_S = 2 * MAX_SILENCE_S
"""So is one whose short gaps add up to this, less half of the time between them."""

REMEMBERED_FRAMES = 16
"""Firmware that cycles through a few stale buffers is as frozen as one that repeats the last."""


class StreamHealth:
    """Follows a sensor's frames and verdicts, on the service's clock.

    >>> health = StreamHealth()
    >>> for now_s in range(6):
    ...     health.hear(b"the same frame", now_s)
    ...     health.decide(now_s, can_see=True)
    >>> health.fault(3), health.fault(5), health.fault(10)
    ('frozen', 'frozen', 'silent')
    """

    def __init__(self) -> None:
        self.heard_at_s = -inf
        self._changed_at_s = -inf
        self._saw_at_s = -inf
        self._can_see = True
        self._blind_s = 0.0
        self._recent_frames: deque[int] = deque(maxlen=REMEMBERED_FRAMES)

    def hear(self, frame: bytes, now_s: float) -> None:
        """Note one frame of a block. Receiver noise makes real frames differ, however still."""
        follows_another = now_s - self.heard_at_s <= MAX_SILENCE_S
        self.heard_at_s = now_s
        digest = hash(frame)
        if digest not in self._recent_frames:
            self._recent_frames.append(digest)
            if follows_another:  # A frozen radio's first frame is new to us too.
                self._changed_at_s = now_s

    def decide(self, now_s: float, *, can_see: bool) -> None:
        """Note a verdict, and whether the detector could have seen a walker."""
        if can_see:
            since_s = now_s - self._saw_at_s
            if self._can_see and since_s <= GAP_S:
                self._blind_s = max(self._blind_s - since_s / 2, 0.0)
            elif since_s < inf:
                self._blind_s = min(self._blind_s + min(since_s, MAX_SILENCE_S), 1.5 * PATCHY_S)
            self._saw_at_s = now_s
        self._can_see = can_see

    def is_fresh(self, now_s: float, within_s: float = GAP_S) -> bool:
        return self._changed_at_s >= now_s - within_s and self._saw_at_s >= now_s - within_s

    def fault(self, now_s: float) -> Fault | None:
        """Why it counts as lost, if it does."""
        if self.is_fresh(now_s, MAX_SILENCE_S):
            return "patchy" if self._blind_s > PATCHY_S else None
        if self.heard_at_s < now_s - MAX_SILENCE_S / 2:
            return "silent"
        return "frozen" if self._changed_at_s < now_s - MAX_SILENCE_S else "undecided"
