"""Files written by the first release must keep opening, and keep giving the same answers.

They come from simulated packets, and the weights are rounded so that they compress.
Never write them again: add a folder for a new version instead.
"""

import json
import shutil
from pathlib import Path

import pytest

from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.store.fingerprints import FingerprintDatabase
from stillroom.store.models import load_model

FROZEN = Path(__file__).parent / "frozen-v1"
ANSWERS = json.loads((FROZEN / "answers.json").read_text())


@pytest.fixture
def examples(tmp_path):
    with FingerprintDatabase(shutil.copy(FROZEN / "fingerprints.sqlite", tmp_path)) as database:
        return database.examples()


@pytest.mark.parametrize("name", ANSWERS)
def test_a_frozen_model_answers_as_it_did(name, examples):
    recogniser = Recogniser(load_model(FROZEN / name))
    for example, frozen in zip(examples, ANSWERS[name], strict=True):
        answer = recogniser.classify(example.pairs)
        assert answer.label == frozen["label"]
        numbers = [answer.confidence, answer.strangeness, answer.x_m]
        assert numbers == pytest.approx(frozen["numbers"], abs=0.01)


def test_the_frozen_database_still_trains(examples):
    assert train("activity", examples).summary["classes"] == ["empty", "jump"]
