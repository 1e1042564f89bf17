"""Whether a sensor's word can be trusted at this moment."""

from collections import deque
from math import inf
from typing import Literal

Fault = Literal["silent", "frozen", "undecided"]

MAX_SILENCE_S = 4.0
"""How long a sensor may give nothing new. Tools that buffer their output lag by up to 2 s."""

REMEMBERED_FRAMES = 16
"""Firmware that cycles through a few stale buffers is as frozen as one that repeats the last."""


class StreamHealth:
    """Follows a sensor's frames and verdicts, on the service's clock.

    >>> health = StreamHealth()
    >>> for now_s in range(6):
    ...     health.hear(b"the same frame", now_s)
    ...     health.decide(now_s)
    >>> health.fault(5), health.fault(10)
    ('frozen', 'silent')
    """

    def __init__(self) -> None:
        self.heard_at_s = -inf
        self._changed_at_s = -inf
        self._decided_at_s = -inf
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

    def decide(self, now_s: float) -> None:
        """Note that the detector could tell quiet from motion."""
        self._decided_at_s = now_s

    def fault(self, now_s: float) -> Fault | None:
        since_s = now_s - MAX_SILENCE_S
        if self._changed_at_s >= since_s and self._decided_at_s >= since_s:
            return None
        if self.heard_at_s < now_s - MAX_SILENCE_S / 2:
            return "silent"
        return "frozen" if self._changed_at_s < since_s else "undecided"
