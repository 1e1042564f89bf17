"""Listening to one source for a set time."""

import time
from collections.abc import Iterator

from stillroom.capture import Capture
from stillroom.sources.hub import Hub

LONGEST_TICK_S = 0.5
"""A longer tick was a stall, such as compiling a decoder on the first run, and not listening."""


def listen_for(hub: Hub, seconds: float) -> Iterator[tuple[float, list[Capture]]]:
    """The time so far and each tick's blocks, until the time is up or nothing more can come."""
    listened_s, last_s = 0.0, time.monotonic()
    while listened_s < seconds and not all(each.health.ended for each in hub.sources.values()):
        blocks = [block for batch in hub.poll() for block in batch.blocks]
        now_s = time.monotonic()
        listened_s += min(now_s - last_s, LONGEST_TICK_S)
        last_s = now_s
        yield listened_s, blocks
