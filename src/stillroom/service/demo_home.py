"""The real service, fed by the simulated home of `stillroom demo`."""

import math
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from stillroom.capture import Capture
from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.service.config import load_config
from stillroom.service.runner import Service
from stillroom.simulate import SimulatedHome
from stillroom.simulate.flat_scenes import NIGHTLY_TURN_S
from stillroom.simulate.room import Position
from stillroom.sources import Address, PacedSource
from stillroom.store.models import save_model

SENSOR = "Living room"
DEMO_STEP_S = 0.1
STOPS = {
    "window": Position(1.3, 3.25),
    "sofa": Position(2.8, 3.25),
    "shelves": Position(4.3, 3.25),
    "door": Position(1.3, 1.75),
    "table": Position(2.8, 1.75),
    "desk": Position(4.3, 1.75),
}
CLIP_S = 1.0
EMPTY_CLIPS = 15
INTRUDER_CLIPS = 150
SLEEPER_CLIPS = 15


def new_home(seed: int) -> SimulatedHome:
    """Its intruder stops at the furniture: one link can place someone only at spots it knows.

    Its sleeper takes the sofa, since that link does not reach the bedroom.
    """
    return SimulatedHome(
        radio="intel",
        rate_hz=50.0,
        seed=seed,
        stops=list(STOPS.values()),
        bed=STOPS["sofa"],
        turn_every_s=NIGHTLY_TURN_S,
    )


def simulated_service(home: SimulatedHome, folder: Path) -> Service:
    """Its activity and position model is trained here, on another person in the same home."""
    model_path = folder / "activity.npz"
    save_model(train("activity", list(_examples(new_home(seed=1)))), model_path)
    values = {
        "data_dir": ".",
        "alarm": {"exit_delay_s": 3, "entry_delay_s": 5},
        "sensor": [{"name": SENSOR, "source": "stdin:", "activity_model": model_path.name}],
    }
    (path := folder / "stillroom.toml").write_text(tomlkit.dumps(values), "utf-8")
    config = load_config(path)
    address = Address(url="simulated", scheme="simulated")
    return Service(config, {SENSOR: PacedSource(address, _forever(home))})


def _forever(home: SimulatedHome) -> Iterator[Capture]:
    while True:
        yield from home.advance(DEMO_STEP_S)


def _examples(home: SimulatedHome) -> Iterator[Example]:
    for _ in range(EMPTY_CLIPS):
        yield Example(pairs=home.advance(CLIP_S), label="empty room")
    home.send_in_intruder()
    home.advance(2.0)
    for _ in range(INTRUDER_CLIPS):
        start = home.occupants()["intruder"]
        pairs = home.advance(CLIP_S)
        end = home.occupants()["intruder"]
        _, cell = min((math.dist(stop, end), name) for name, stop in STOPS.items())
        label = "walking" if math.dist(start, end) > 0.1 else "standing"
        x_m, y_m = STOPS[cell]
        yield Example(pairs=pairs, label=label, x_m=x_m, y_m=y_m, groups={"cell": cell})
    home.empty()
    home.put_someone_to_bed()
    home.advance(15.0)
    x_m, y_m = STOPS["sofa"]
    for _ in range(SLEEPER_CLIPS):
        pairs = home.advance(CLIP_S)
        yield Example(pairs=pairs, label="lying", x_m=x_m, y_m=y_m, groups={"cell": "sofa"})
