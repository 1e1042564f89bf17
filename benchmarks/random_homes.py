"""Simulated homes drawn at random, and what the default detector makes of them."""

import math

from stillroom.detect.methods import new_detector
from stillroom.detect.watch import watch
from stillroom.simulate import Scene, Simulation
from stillroom.simulate.room import Area, Position, Room

RADIO_SHARES = {"esp32": 0.72, "nexmon": 0.18, "intel": 0.07, "atheros": 0.03}
RATE_SHARES = {(5, 10): 0.06, (10, 25): 0.9, (25, 100): 0.04}
THROUGH_WALL_SHARE = 0.25
SHORTEST_LINK_M = 2.0


def random_room(rng):
    """The sender is in the receiver's room, or behind a wall."""
    width_m, depth_m = rng.uniform(3.5, 9), rng.uniform(3, 7)
    inside = Area(0, 0, width_m, depth_m).inset(0.2)
    sender = receiver = inside.at(*rng.random(2))
    while math.dist(sender, receiver) < SHORTEST_LINK_M:
        sender, receiver = (inside.at(*rng.random(2)) for _ in range(2))
    layout = {"width_m": width_m, "senders": (sender,)}
    if rng.random() < THROUGH_WALL_SHARE:
        beyond = Position(width_m + rng.uniform(1, 2.8), sender.y_m)
        layout = {"width_m": width_m + 3, "senders": (beyond,), "wall_x_m": width_m}
    return Room(depth_m=depth_m, receiver=receiver, furniture=int(rng.integers(8, 41)), **layout)


def random_simulation(rng, seed, seconds, **options):
    room = random_room(rng)
    scene = Scene(
        name="random", description="", room=room, seconds=seconds, populate=lambda _: None
    )
    radio = str(rng.choice(list(RADIO_SHARES), p=list(RADIO_SHARES.values())))
    rate_hz = round(rng.uniform(*rng.choice(list(RATE_SHARES), p=list(RATE_SHARES.values()))), 1)
    return Simulation(scene, radio=radio, rate_hz=rate_hz, seed=seed, room_seed=seed, **options)


def detect(simulation):
    """The motion events, those of them that were confirmed, and the gaps."""
    watched = watch(simulation.blocks(), new_detector)
    events = watched.events()
    confirmed = [event for event in events if event.confirmed_s is not None]
    return events, confirmed, watched.gaps()


def overlap_s(spans, start_s, end_s):
    return sum(max(min(span.end_s, end_s) - max(span.start_s, start_s), 0) for span in spans)
