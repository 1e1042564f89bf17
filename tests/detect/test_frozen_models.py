"""Models that an earlier release wrote must still open and still say the same.

The files in `models-v1` were trained on simulated rooms. Never write them again.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from stillroom.capture import Capture
from stillroom.detect.methods import new_detector
from stillroom.store.models import load_model

FOLDER = Path(__file__).with_name("models-v1")


def scores(model):
    """On a capture from a formula, which no change to the simulator can move."""
    packet, link, tone = np.ogrid[:400, :2, :30]
    noise = (packet * 7919 + link * 104729 + tone * 1299709) ** 2 % 10007 / 10007 - 0.5
    moving = (packet > 200) * np.exp(1j * (packet / 4 + tone / 5 + link))
    csi = 30 + 8 * np.exp(1j * tone / 3) + 2 * noise + 6 * moving
    capture = Capture(csi=csi.astype("c8"), time_s=np.arange(400) / 50, subcarriers=np.arange(30))
    return new_detector(model=model).process(capture).score[[25, 35, 65, 75]]


@pytest.mark.parametrize(
    ("name", "expected"), json.loads((FOLDER / "scores.json").read_text()).items()
)
def test_a_version_1_model_gives_the_scores_it_gave(name, expected):
    assert scores(load_model(FOLDER / name)) == pytest.approx(expected, abs=0.02)
