import math
from dataclasses import replace

import numpy as np
import pytest

from stillroom.errors import LabelError, ModelError, SettingError
from stillroom.methods.examples import Example
from stillroom.methods.registry import method_names
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.store.models import load_model, save_model
from tests.recognise.scenes import action_model, examples_of, record, record_cells

every_method = pytest.mark.parametrize("method", method_names("activity"))


def accuracy(model, examples):
    recogniser = Recogniser(model)
    return np.mean([recogniser.classify(one.pairs).label == one.label for one in examples])


def changed(example, change):
    return replace(example, pairs=[replace(one, csi=change(one.csi)) for one in example.pairs])


@pytest.mark.parametrize(("method", "floor"), [("ensemble", 0.9), ("pca-kalman", 0.6)])
def test_a_saved_model_names_the_actions_of_another_pass(method, floor, tmp_path):
    save_model(action_model(method), tmp_path / "model")
    assert accuracy(load_model(tmp_path / "model"), examples_of(record(2, trials=4))) >= floor


@every_method
def test_positions_from_several_pairs_come_with_coordinates(method):
    model = train("location", examples_of(record_cells(1, 4, access_points=3)), method)
    assert model.summary["pairs"] == 3
    recogniser, tests = Recogniser(model), examples_of(record_cells(2, 2, access_points=3))
    answers = [recogniser.classify(one.pairs[::-1]) for one in tests]
    errors_m = [math.dist((a.x_m, a.y_m), e.place) for a, e in zip(answers, tests, strict=True)]
    assert np.median(errors_m) < 1.5
    with pytest.raises(ModelError, match="needs packets from"):
        recogniser.classify(tests[0].pairs[:2])


@every_method
def test_an_empty_room_is_told_from_a_motionless_person(method):
    options = {"actions": ("empty", "static"), "trials": 6}
    model = train("activity", examples_of(record(1, **options)), method)
    assert accuracy(model, examples_of(record(2, **options))) >= 0.9


@every_method
def test_one_recording_per_class_is_enough_and_ten_packets_get_an_answer(method):
    examples = examples_of(record_cells(1))
    halves = [
        [replace(one, pairs=[one.pairs[0][packets]]) for one in examples]
        for packets in (slice(70), slice(-10, None))
    ]
    assert accuracy(train("location", halves[0], method), halves[1]) == 1


def test_an_action_with_coordinates_is_also_placed():
    options = {"actions": ("jump", "squat", "empty"), "cells": (2, 20)}
    recording = record(1, trials=4, **options)
    examples = [
        replace(one, groups=dict(truth.groups))
        for one, truth in zip(examples_of(recording), recording.truths, strict=True)
    ]
    recogniser = Recogniser(train("activity", examples))
    assert list(recogniser.cells) == ["cell-02", "cell-20"]
    nobody, *_ = (one for one in examples_of(record(2, **options)) if not one.place)
    assert recogniser.classify(nobody.pairs).x_m is None
    tests = [one for one in examples_of(record(2, **options)) if one.place]
    answers = [recogniser.classify(one.pairs) for one in tests]
    errors_m = [math.dist((a.x_m, a.y_m), e.place) for a, e in zip(answers, tests, strict=True)]
    assert np.median(errors_m) < 1


def test_the_default_outlasts_a_change_of_the_room_at_rest():
    tilt = np.exp(0.5 * np.cos(np.arange(30) / 4 + np.arange(6)[:, None])).astype(np.float32)
    drifted = [changed(one, lambda csi: csi * tilt) for one in examples_of(record(2, trials=4))]
    assert accuracy(action_model(), drifted) >= 0.8


@every_method
@pytest.mark.parametrize("packets", [1, 2, 10, 100])
@pytest.mark.parametrize("fill", [None, 0, np.nan])
def test_any_clip_gets_a_trained_class_and_probabilities(method, packets, fill):
    clip = record(2).capture[:packets]
    if fill is not None:
        clip = replace(clip, csi=np.full_like(clip.csi, fill))
    answer = Recogniser(action_model(method)).classify(clip)
    assert answer.probabilities[answer.label] == answer.confidence
    assert sum(answer.probabilities.values()) == pytest.approx(1)


@every_method
def test_noise_is_unknown(method):
    random = np.random.default_rng(0)
    example = examples_of(record(2))[1]
    noise = changed(example, lambda csi: csi * random.rayleigh(size=csi.shape).astype("f4") ** 2)
    assert Recogniser(action_model(method)).classify(noise.pairs).unknown


@every_method
@pytest.mark.parametrize("task", ["activity", "location"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 2), (9, 30)])
def test_odd_shapes_train(method, task, shape):
    def cut(csi):
        return np.abs(np.tile(csi, (1, 2, 1)))[:, : shape[0], : shape[1]]

    examples = [
        replace(one, pairs=[replace(pair, csi=cut(pair.csi), subcarriers=np.arange(shape[1]))])
        for one in examples_of(record(1, trials=3))
        for pair in one.pairs
    ]
    assert accuracy(train(task, examples, method), examples) > 0.3


def test_faults_in_the_examples_say_what_to_record():
    examples = examples_of(record(2))
    clip = examples[0].pairs[0]
    narrow = Example(pairs=[replace(clip, csi=clip.csi[:, :2])], label="jump", origin="odd.dat")
    with pytest.raises(LabelError, match="every example is 'empty'; record at least two classes"):
        train("activity", examples[:1])
    with pytest.raises(LabelError, match="too little of 'wave'; record at least two clips"):
        train("activity", [*examples, Example(pairs=[clip[:5]], label="wave")])
    with pytest.raises(LabelError, match=r"odd\.dat: the capture is 2 x 30 .* same radios"):
        train("activity", [*examples, narrow])
    with pytest.raises(LabelError, match="'Jump' and 'jump' differ only in case"):
        train("activity", [*examples, replace(examples[1], label="Jump")])


def test_settings_reach_the_method_or_are_refused():
    examples = examples_of(record(2))
    settings = {"kalman": False, "components": 3, "subcarriers": 5, "window_packets": 20}
    model = train("activity", examples, "pca-kalman", settings)
    assert model.arrays["main.pca.axes"].shape in [(2 * 6 * 5, 3), (4 * 6 * 5, 3)]
    assert "main.noise_ratio" not in model.arrays
    assert model.summary["window_s"] == pytest.approx(0.8, abs=0.05)
    for wrong in ({"kalman": False}, {"packets": 0}, {"anchor": "nobody"}):
        with pytest.raises(SettingError, match=next(iter(wrong))):
            train("activity", examples, settings=wrong)


@every_method
def test_damaged_and_newer_models_are_refused_on_opening(method):
    model = action_model(method)
    # Without a noise ratio, a model is plain PCA.
    for name in set(model.arrays) - {"main.noise_ratio"}:
        with pytest.raises(ModelError, match="damaged"):
            Recogniser(replace(model, arrays={k: a for k, a in model.arrays.items() if k != name}))
    with pytest.raises(ModelError, match="upgrade Stillroom"):
        Recogniser(replace(model, settings={**model.settings, "feature_version": 99}))
