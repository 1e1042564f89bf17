"""Models that an earlier release wrote must still open and still say the same.

The files in `models-v1` were trained on simulated rooms. Never write them again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stillroom.capture import Capture
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import State
from stillroom.simulate import simulate
from stillroom.store.models import load_model

FOLDER = Path(__file__).with_name("models-v1")


SCORES = json.loads((FOLDER / "scores.json").read_text())
BAR_ONLY = "coherent.model"
"""It holds nothing but a bar, for a detector that each release may improve."""


def scores(model):
    """On a capture from a formula, which no change to the simulator can move."""
    packet, link, tone = np.ogrid[:400, :2, :30]
    noise = (packet * 7919 + link * 104729 + tone * 1299709) ** 2 % 10007 / 10007 - 0.5
    moving = (packet > 200) * np.exp(1j * (packet / 4 + tone / 5 + link))
    csi = 30 + 8 * np.exp(1j * tone / 3) + 2 * noise + 6 * moving
    capture = Capture(csi=csi.astype("c8"), time_s=np.arange(400) / 50, subcarriers=np.arange(30))
    return new_detector(model=model).process(capture).score[[25, 35, 65, 75]]


@pytest.mark.parametrize("name", sorted(set(SCORES) - {BAR_ONLY}))
def test_a_version_1_model_gives_the_scores_it_gave(name):
    assert scores(load_model(FOLDER / name)) == pytest.approx(SCORES[name], abs=0.02)


@pytest.mark.parametrize("more_db", [-3, 0, 3])
def test_a_version_1_default_model_moves_the_bar_as_sensitivity_does(more_db):
    model = load_model(FOLDER / BAR_ONLY)
    stricter_db = model.settings["away_stricter_db"] + more_db
    model = replace(model, settings={**model.settings, "away_stricter_db": stricter_db})
    capture = simulate("break-in", seconds=30).capture
    moved = new_detector(model=model).process(capture)
    asked = new_detector(sensitivity=5 - stricter_db / 1.5).process(capture)
    assert_array_equal(moved.score, asked.score)
    assert moved.state.max() == State.CONFIRMED
