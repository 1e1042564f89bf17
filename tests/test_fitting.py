"""The clips that the default detector's weights are fitted on."""

import numpy as np

from fitting.examples import make_example
from fitting.rooms import SimulatedRoom
from stillroom.detect.coherent.network import OPINIONS, PERSON, NetworkStage
from stillroom.detect.coherent.ticks import TERMS, Ticks


def test_the_shipped_weights_still_tell_a_person_in_new_clips():
    """It fails after a large change to ticks, cues or clips, which needs a new fit."""
    rooms, odds, truths = [SimulatedRoom(seed) for seed in range(1000, 1012)], [], []
    for cues, truth, _ in filter(None, (make_example(10**6 + n, rooms) for n in range(300))):
        opinions = np.empty((len(cues), OPINIONS + 1), np.float32)
        ticks = Ticks(None, np.zeros((len(cues), 1, TERMS), np.float32))
        NetworkStage(1).bind(opinions, cues[:, None].astype(np.float32), ticks)()
        odds.append(opinions[:, PERSON])
        truths.append(truth[:, PERSON])
    is_taken, truth = np.concatenate(odds) > 0, np.concatenate(truths)
    assert is_taken[truth == 1].mean() > 0.8
    assert is_taken[truth == 0].mean() < 0.04
