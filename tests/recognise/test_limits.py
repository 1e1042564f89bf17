"""What a model says of itself is honest, and what it was not taught is unknown."""

from dataclasses import replace

import numpy as np
import pytest

from stillroom.capture import Capture
from stillroom.errors import LabelError
from stillroom.methods.examples import Example
from stillroom.methods.registry import method_names
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.recognise.timeline import Timeline
from tests.recognise.scenes import action_model, examples_of, record

every_method = pytest.mark.parametrize("method", method_names("activity"))
every_task = pytest.mark.parametrize("task", ["activity", "location"])


def noise(random, packets=20, drift=0.0):
    csi = 1 + random.normal(0, 0.1, (packets, 1, 9)) + random.normal(0, drift, 9)
    return Capture(csi=csi.astype("f4"), time_s=np.arange(packets) / 20, subcarriers=np.arange(9))


def accuracies(model):
    return {name: value for name, value in model.summary.items() if "accuracy" in name}


@every_method
@every_task
def test_meaningless_labels_score_near_chance_in_every_figure(method, task):
    random, figures = np.random.default_rng(0), []
    for _ in range(6):
        examples = [
            Example(pairs=[noise(random)], label="ab"[n % 2], groups={"subject": str(n // 4)})
            for n in range(16)
        ]
        figures.append(list(accuracies(train(task, examples, method)).values()))
    assert len(figures[0]) == (2 if method == "ensemble" else 0)
    assert (abs(np.mean(figures, axis=0) - 0.5) < 0.13).all()


@every_task
def test_meaningless_labels_earn_no_confidence(task):
    random = np.random.default_rng(0)
    examples = [Example(pairs=[noise(random)], label="abcd"[n % 4]) for n in range(48)]
    recogniser = Recogniser(train(task, examples))
    assert np.mean([recogniser.classify(noise(random)).confidence for _ in range(20)]) < 0.35


@every_task
@pytest.mark.parametrize("clips", [1, 4])
def test_parts_of_one_take_vouch_for_nothing(task, clips):
    """Any two takes differ a little, whatever their labels."""
    random, examples = np.random.default_rng(0), []
    for label in "ab":
        take, length = noise(random, 320, drift=0.1), 320 // clips
        parts = [take[first : first + length] for first in range(0, 320, length)]
        examples += [Example(pairs=[part], label=label, take=label) for part in parts]
    assert not accuracies(train(task, examples))


@every_method
def test_a_clip_of_zeros_is_unknown_and_favours_no_class(method):
    clip = record(2).capture[:100]
    answer = Recogniser(action_model(method)).classify(replace(clip, csi=0 * clip.csi))
    assert answer.unknown
    assert answer.confidence == pytest.approx(1 / len(answer.probabilities))


@every_method
@pytest.mark.parametrize("scale", [0, 1])
def test_a_radio_that_gives_zeros_or_repeats_a_packet_never_shows_an_empty_room(method, scale):
    empty = record(2, actions=("empty",), trials=12).capture
    blind = replace(empty, csi=scale * np.repeat(empty.csi[:1], len(empty), axis=0))
    timeline = Timeline(action_model(method))
    assert {seen.label for seen in timeline.process(blind) + timeline.finish()} == {"unknown"}
    assert (timeline.latest_anchor, timeline.drift.amount) == (None, 0)


def test_a_roar_of_noise_is_no_empty_room():
    random, recogniser = np.random.default_rng(0), Recogniser(action_model())
    clip = record(2).capture[:100]
    roars = [replace(clip, csi=random.rayleigh(size=clip.csi.shape) + 0j) for _ in range(10)]
    answers = [*map(recogniser.classify, roars)]
    assert any(one.label == "empty" and one.confidence > 0.6 for one in answers)
    assert all(one.unknown for one in answers if one.label == "empty")


def test_a_class_of_zeros_is_refused():
    examples = examples_of(record(2))
    dead = [replace(one, csi=0 * one.csi) for one in examples[0].pairs]
    with pytest.raises(LabelError, match="every example of 'wave' holds only zeros"):
        train("activity", [*examples, Example(pairs=dead, label="wave")])


def test_an_untrained_action_is_unknown_and_trained_ones_are_not():
    examples = [one for one in examples_of(record(1, trials=8)) if one.label != "squat"]
    recogniser, tests = Recogniser(train("activity", examples)), examples_of(record(2, trials=4))
    unknown = np.array([recogniser.classify(one.pairs).unknown for one in tests])
    is_squat = np.array([one.label == "squat" for one in tests])
    assert unknown[is_squat].mean() >= 0.75
    assert unknown[~is_squat].mean() <= 0.1


def test_a_smaller_unknown_share_is_more_lenient():
    """On classes that overlap: for clear ones, both shares give the least margin allowed."""
    random = np.random.default_rng(0)
    examples = [Example(pairs=[noise(random)], label="ab"[n % 2]) for n in range(40)]
    models = (train("activity", examples, settings={"unknown_share": share}) for share in (0, 0.3))
    clip = noise(random)
    lenient, strict = (Recogniser(model).classify(clip) for model in models)
    assert lenient.strangeness < strict.strangeness


@pytest.mark.parametrize("lead_s", [0, 3])
def test_an_action_is_named_however_little_rest_comes_before_it(lead_s):
    capture, timeline = record(2).capture, Timeline(action_model())
    jump = next(one for one in timeline.process(capture) if one.label == "jump")
    timeline = Timeline(action_model())
    seen = timeline.process(capture.between(jump.start_s - lead_s, jump.end_s + 2.5))
    assert "jump" in {one.label for one in seen + timeline.finish()}
