"""The real service, fed by the simulated home of `stillroom demo`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stillroom.capture import Capture
from stillroom.model import Task
from stillroom.recognise.examples import Example
from stillroom.recognise.methods import train
from stillroom.service.config import Config
from stillroom.service.supervisor import Service
from stillroom.simulate import SimulatedHome
from stillroom.simulate.room import Place
from stillroom.sources import Address, PacedSource
from stillroom.store.models import save_model

SENSOR = "Living room"
RADIO = "intel"
RATE_HZ = 50.0
STEP_S = 0.1
CLIP_S = 1.0
PLACES = {
    "window": Place(1.3, 3.5),
    "sofa": Place(2.8, 3.5),
    "shelves": Place(4.3, 3.5),
    "door": Place(1.3, 1.5),
    "table": Place(2.8, 1.5),
    "desk": Place(4.3, 1.5),
}


def new_home(seed: int) -> SimulatedHome:
    return SimulatedHome(radio=RADIO, rate_hz=RATE_HZ, seed=seed)


def simulated_service(home: SimulatedHome, folder: Path) -> Service:
    """Its activity and position models are trained here, on another day in the same home."""
    models = {}
    for task, examples in _examples(new_home(seed=1)).items():
        models[f"{task}_model"] = path = folder / f"{task}.npz"
        save_model(train(task, examples), path)
    config = Config.model_validate(
        {
            "data_dir": folder,
            "alarm": {"exit_delay_s": 3, "entry_delay_s": 5},
            "sensor": [{"name": SENSOR, "source": "stdin:", **models}],
        }
    )
    address = Address(url="simulated", scheme="simulated")
    return Service(config, {SENSOR: PacedSource(address, _forever(home))})


def _forever(home: SimulatedHome) -> Iterator[Capture]:
    while True:
        yield from home.advance(STEP_S)


def _examples(home: SimulatedHome) -> dict[Task, list[Example]]:
    activity, location = [], []

    def clips(count: int, after_s: float = 0.0) -> Iterator[tuple[list[Capture], Place | None]]:
        if after_s:
            home.advance(after_s)
        for _ in range(count):
            yield home.advance(CLIP_S), home.occupants().get("intruder")

    for pairs, _ in clips(20):
        activity.append(Example(pairs=pairs, label="none"))
    home.send_in_intruder()
    for pairs, place in clips(120, after_s=2):
        assert place
        name = min(PLACES, key=lambda name: np.hypot(*np.subtract(PLACES[name], place)))
        location.append(
            Example(pairs=pairs, label=name, x_m=PLACES[name].x_m, y_m=PLACES[name].y_m)
        )
    activity += [Example(pairs=example.pairs, label="walking") for example in location[::4]]
    return {"activity": activity, "location": location}
