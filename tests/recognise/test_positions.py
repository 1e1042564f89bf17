from dataclasses import replace

import numpy as np
import pytest

from stillroom.capture import Capture
from stillroom.methods.examples import Example
from stillroom.methods.registry import method_names
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser

every_method = pytest.mark.parametrize("method", method_names("location"))
TONES = np.arange(24)
ROOM = 1 + 0.3 * np.sin(TONES / 3)
CELLS = {
    name: ROOM + 0.1 * np.sin(TONES * pace)
    for name, pace in (("bed", 0.5), ("desk", 0.9), ("door", 1.3), ("sofa", 1.7))
}


def visit(profile, seed, packets=60, sway=0):
    random = np.random.default_rng(seed)
    rows = profile + sway * random.normal(size=(packets, 1)) + random.normal(0, 0.02, (packets, 24))
    return Capture(
        csi=rows[:, None].astype("f4"), time_s=np.arange(packets) / 10, subcarriers=TONES
    )


def visits(cells, seed=0):
    return [
        Example(pairs=[visit(profile, [seed, number])], label=name)
        for number, (name, profile) in enumerate(cells.items())
    ]


@every_method
def test_the_cells_most_alike_are_named_until_they_have_had_enough_visits(method):
    cells = {**CELLS, "chair": CELLS["desk"] + 0.01 * np.cos(TONES)}
    examples = visits(cells)
    assert train("location", examples, method).summary["confused_cells"][0] == ["chair", "desk"]
    pair = {name: cells[name] for name in ("chair", "desk")}
    examples += visits(pair, 1) + visits(pair, 2)
    assert ["chair", "desk"] not in train("location", examples, method).summary["confused_cells"]


@every_method
def test_confidence_falls_far_from_every_cell(method):
    recogniser = Recogniser(train("location", visits(CELLS), method))
    near = recogniser.classify(visit(CELLS["bed"], 9, 10))
    far = recogniser.classify(visit(CELLS["bed"] + 0.4 * np.cos(TONES * 2.5), 9, 10))
    assert (near.label, near.confidence > 0.8) == ("bed", True)
    assert far.confidence < 0.35


def test_cells_with_one_mean_are_told_apart_by_their_sway():
    sways = {name: profile - ROOM for name, profile in CELLS.items()}
    examples = [
        replace(one, pairs=[visit(ROOM, number, 100, sways[one.label])])
        for number, one in enumerate(visits(CELLS))
    ]
    recogniser = Recogniser(train("location", examples))
    # The second visit lands off to the side of all the first ones.
    shifted = ROOM + 0.1 * np.cos(TONES * 2.5)
    for name, sway in sways.items():
        assert recogniser.classify(visit(shifted, 9, 10, sway)).label == name


def test_pca_kalman_doubts_a_changed_room_after_many_visits_too():
    examples = [example for seed in range(3) for example in visits(CELLS, seed)]
    recogniser = Recogniser(train("location", examples, "pca-kalman"))
    assert recogniser.classify(visit(CELLS["bed"], 9, 10)).confidence > 0.8
    beyond = CELLS["bed"] + (CELLS["bed"] - ROOM)
    assert recogniser.classify(visit(beyond, 9, 10)).confidence < 0.35


def test_pca_kalman_doubts_cells_whose_two_visits_disagree():
    elsewhere = {name: ROOM + 0.1 * np.sin(TONES * (2 + n / 4)) for n, name in enumerate(CELLS)}
    model = train("location", visits(CELLS) + visits(elsewhere, 1), "pca-kalman")
    assert Recogniser(model).classify(visit(CELLS["bed"], 9, 10)).confidence < 0.6
