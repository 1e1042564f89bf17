"""What the default detector learns: its empty room, a false alarm, and a site's bar."""

from dataclasses import replace

import numpy as np
import pytest

from stillroom.detect.coherent.background import MOST_RAISED_DB
from stillroom.detect.coherent.false_alarms import learn_false_alarms
from stillroom.detect.methods import new_detector
from stillroom.errors import LabelError, ModelError
from stillroom.methods.contract import Tuning
from stillroom.methods.examples import Example
from stillroom.methods.registry import find_method
from stillroom.store.models import load_model, save_model
from tests.detect.test_coherent import alarms_s, recording, shaped, with_echo


def fit(*labelled):
    examples = [Example(pairs=[capture], label=label) for capture, label in labelled]
    return find_method("coherent").fit("intrusion", examples, None)


def with_neighbours(empty, share):
    """A fainter copy of a walk, over and over."""
    walk = recording("walk", seconds=60, rate_hz=10).amplitude
    change = walk / walk.mean(axis=0) - 1
    return shaped(empty, 1 + share * change[np.arange(len(empty)) % len(change)])


def false_alarm(seed):
    """Two things that stay in their place and wander to and fro, just enough to raise an alarm."""
    empty = recording("empty", seconds=20, seed=seed)
    knots = np.cumsum(np.random.default_rng(0).normal(0, 1.5, 101))
    phase = np.interp(empty.time_s, np.arange(101) / 5, knots)
    depths = np.geomspace(0.015, 0.1, 40)
    clips = (with_echo(with_echo(empty, depth, phase), depth, -0.7 * phase) for depth in depths)
    return next(filter(alarms_s, clips))


def scaled_false_alarm(share):
    clip, empty = false_alarm(2), recording("empty", seconds=20, seed=2)
    return replace(clip, csi=share * clip.csi + (1 - share) * empty.amplitude)


def raised_db(detector):
    return detector.save()["raised_db"].item()


def test_a_restless_room_raises_the_bar_slowly_and_a_calm_one_lowers_it_again():
    empty = recording("empty", seconds=3600, rate_hz=10)
    detector = new_detector()
    detector.process(with_neighbours(empty, 0.1))
    assert 0.3 < raised_db(detector) <= 1.2
    detector.retune(Tuning("home", 3))
    restarted = new_detector()
    restarted.restore(detector.save())
    assert raised_db(restarted) == raised_db(detector) > 0
    restarted.process(empty)
    assert raised_db(restarted) == 0


def test_a_person_teaches_it_nothing():
    detector = new_detector()
    detector.process(with_neighbours(recording("empty", seconds=3600, rate_hz=10), 0.8))
    assert raised_db(detector) == 0


def test_the_most_that_it_can_learn_still_leaves_a_walk_confirmed():
    detector = new_detector()
    detector.restore(detector.save() | {"raised_db": np.array([99.0])})
    assert raised_db(detector) == MOST_RAISED_DB
    assert alarms_s(recording("walk", seconds=5), make_detector=lambda: detector)
    with pytest.raises(ModelError):
        detector.restore(detector.save() | {"raised_db": np.array([np.nan])})


def test_a_false_alarm_is_learnt_on_its_own_link_and_costs_no_walk(tmp_path):
    clip, again, walk = false_alarm(1), false_alarm(2), recording("walk", seconds=8)
    save_model(learn_false_alarms([clip]), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert alarms_s(again)
    assert not alarms_s(clip, model=model)
    assert not alarms_s(again, model=model)
    assert alarms_s(replace(again, stream=replace(again.stream, sender="other")), model=model)
    assert alarms_s(walk, model=model) == pytest.approx(alarms_s(walk), abs=0.5)


def test_a_walk_that_is_marked_as_false_is_refused():
    with pytest.raises(LabelError, match="looks like a person"):
        learn_false_alarms([recording("walk", seconds=10)])


def test_a_clip_is_refused_if_it_would_hide_a_known_walk():
    with pytest.raises(LabelError, match="hide or delay that walk"):
        learn_false_alarms([false_alarm(1)], walks=[false_alarm(2)])


def test_a_known_walk_that_shows_only_at_a_higher_sensitivity_is_kept_too():
    faint = scaled_false_alarm(0.88)
    assert (alarms_s(faint), bool(alarms_s(faint, sensitivity=7))) == ([], True)
    with pytest.raises(LabelError, match="hide or delay that walk"):
        learn_false_alarms([faint], walks=[faint])


def test_a_false_alarm_that_would_go_on_at_this_sensitivity_is_refused():
    with pytest.raises(LabelError, match="lower the sensitivity"):
        learn_false_alarms([scaled_false_alarm(1.2)], sensitivity=10)


def test_training_raises_the_bar_over_a_restless_background():
    neighbours = with_neighbours(recording("empty", rate_hz=10), 0.6)
    model = fit((neighbours, "empty"), (recording("walk"), "motion"))
    assert alarms_s(neighbours)
    assert not alarms_s(neighbours, model=model)
    assert alarms_s(recording("walk", seed=1), model=model)


@pytest.mark.parametrize("scene", ["empty", "break-in-wall"])
def test_quiet_examples_alone_never_move_the_bar(scene):
    assert fit((recording(scene), "empty")).settings == {
        "away_stricter_db": 0,
        "home_stricter_db": 0,
    }
