"""Activity and position models for the stand-in radio."""

from stillroom.formats import DatagramDecoder
from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.store.models import save_model
from tests.sources.radios import ruview_datagram

PACKETS = 3000


def record(*, moving):
    datagrams = [ruview_datagram(index, moving=moving) for index in range(PACKETS)]
    return DatagramDecoder().feed(datagrams, [index / 100 for index in range(PACKETS)])


def train_on_radio(folder):
    """Write activity.model and location.model. When quiet, someone is sitting on the sofa."""
    quiet, moving = record(moving=False), record(moving=True)
    activities = [Example(pairs=quiet, label="sitting"), Example(pairs=moving, label="walking")]
    cells = [
        Example(pairs=quiet, label="sofa", x_m=1.0, y_m=2.0),
        Example(pairs=moving, label="door", x_m=4.0, y_m=0.0),
    ]
    save_model(train("activity", activities), folder / "activity.model")
    save_model(train("location", cells), folder / "location.model")
