"""What every detection method promises."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stillroom import train
from stillroom.capture import Capture, concatenate
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import State, Verdicts
from stillroom.errors import LabelError, ModelError, SettingError
from stillroom.methods.contract import Tuning
from stillroom.methods.registry import method_names
from stillroom.store.models import load_model, save_model
from tests.detect.rooms import examples, room, trained

METHODS = method_names("intrusion")
CASES = {
    **{name: (name, {}) for name in METHODS},
    **{f"{name} svm": (name, {"variant": "svm"}) for name in ("pads", "sied")},
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def model(request):
    method, settings = request.param
    return trained(method, **settings)


def run(model, *blocks, **options):
    detector = new_detector(model=model, **options)
    parts = [detector.process(block) for block in blocks]
    columns = zip(*((part.time_s, part.score, part.state) for part in parts), strict=True)
    return Verdicts(*map(np.concatenate, columns))


def assert_same(found, expected, count=None):
    assert_array_equal(found.time_s, expected.time_s[:count])
    assert_allclose(found.score, expected.score[:count], rtol=1e-4, atol=1e-4)
    assert_array_equal(found.state, expected.state[:count])


def one_after_another(*captures, pause_s=0.02):
    joined = [captures[0]]
    for capture in captures[1:]:
        joined.append(replace(capture, time_s=capture.time_s + joined[-1].time_s[-1] + pause_s))
    return concatenate(joined)


def quiet_then_walking(**options):
    return one_after_another(room("empty", seconds=8), room("walk", seconds=8), **options)


def share_moving(verdicts, from_s=5):
    return (verdicts.state[verdicts.time_s > from_s] >= State.MOTION).mean()


def test_it_tells_walking_from_an_empty_room(model):
    assert share_moving(run(model, room("walk"))) > 0.7
    assert share_moving(run(model, room("empty"))) < 0.1


def test_block_size_never_changes_the_output(model):
    capture = quiet_then_walking(pause_s=5)
    cuts = np.sort(np.random.default_rng(0).integers(len(capture), size=150))
    blocks = [capture[first:last] for first, last in pairwise([0, 0, 1, *cuts + 1, len(capture)])]
    assert_same(run(model, *blocks), run(model, capture))


def test_later_packets_never_change_a_verdict(model):
    capture = quiet_then_walking()
    whole, early = run(model, capture), run(model, capture[:555])
    assert_same(early, whole, (whole.time_s <= capture.time_s[554]).sum())
    assert np.isin(whole.time_s, capture.time_s).all()


@pytest.mark.parametrize(
    ("links", "tones", "rate_hz", "dtype"),
    [(1, 52, 10, "f4"), (1, 242, 100, "c8"), (9, 114, 30, "c8"), (2, 8, 1000, "f4")],
)
def test_a_model_works_on_any_radio(model, links, tones, rate_hz, dtype):
    noise = np.random.default_rng(0).normal(size=(6 * rate_hz, links, tones))
    capture = Capture(
        csi=(30 + 5 * np.sin(np.arange(tones) / 3) + noise).astype(dtype),
        time_s=np.arange(len(noise)) / rate_hz,
        subcarriers=np.arange(tones),
    )
    verdicts = run(model, capture)
    assert (verdicts.state[verdicts.time_s > 3] != State.NO_DATA).all()
    assert_array_equal(np.isnan(verdicts.score), verdicts.state == State.NO_DATA)


def test_too_few_packets_are_never_called_quiet(model):
    assert (run(model, room("empty")[::100]).state == State.NO_DATA).all()


def test_broken_packets_and_a_dead_antenna_do_not_blind_it(model):
    csi = room("walk").csi.copy()
    csi[:, 0] = 0
    csi[100::97], csi[150::97] = np.nan, 0
    broken = share_moving(run(model, replace(room("walk"), csi=csi)))
    assert broken > 0.8 * share_moving(
        run(model, replace(room("walk"), csi=room("walk").csi[:, 1:]))
    )


def test_more_sensitivity_fires_more(model):
    quiet, walking = room("empty").amplitude[:900], room("walk").amplitude[:900]
    strength = np.geomspace(0.01, 1, 900, dtype=np.float32)[:, None, None]
    capture = replace(
        room("empty")[:900], csi=np.abs(quiet + strength * (walking - walking.mean(0)))
    )
    fired = [run(model, capture, sensitivity=s).state >= State.MOTION for s in (0, 5, 10)]
    assert all((less <= more).all() for less, more in pairwise(fired))
    assert fired[0].sum() < fired[-1].sum()


def test_home_mode_fires_on_walking_but_no_sooner(model):
    away, home = (run(model, room("walk"), mode=mode) for mode in ("away", "home"))
    assert 0 < (home.state >= State.MOTION).sum() <= (away.state >= State.MOTION).sum()


def test_a_saved_model_gives_the_same_verdicts(model, tmp_path):
    save_model(model, tmp_path / "model")
    capture = room("walk", seconds=8)
    assert_same(run(load_model(tmp_path / "model"), capture), run(model, capture))


def test_a_model_with_nonsense_inside_is_refused(model):
    arrays = {name: array * np.nan for name, array in model.arrays.items()}
    settings = dict.fromkeys(model.settings, "nonsense")
    for damaged in (replace(model, arrays=arrays), replace(model, settings=settings))[not arrays :]:
        with pytest.raises(ModelError):
            new_detector(model=damaged)


@pytest.mark.parametrize("method", METHODS)
def test_training_names_an_unknown_setting_and_a_lack_of_data(method):
    with pytest.raises(SettingError, match="colour"):
        train("intrusion", examples(), method, {"colour": 1})
    with pytest.raises(LabelError):
        train("intrusion", [replace(e, pairs=[e.pairs[0][:3]]) for e in examples()], method, {})


def test_its_output_is_its_latest_verdict(model):
    detector = new_detector(model=model)
    assert detector.outputs["motion"] is None
    verdicts = detector.process(room("walk", seconds=8))
    assert detector.outputs["motion"][:2] == (
        verdicts.state[-1] >= State.MOTION,
        verdicts.score[-1],
    )


def test_retuning_keeps_the_evidence_unless_it_is_stricter(model):
    capture, detector = quiet_then_walking(), new_detector(model=model)
    states = []
    for step, first in enumerate(range(0, len(capture), 10)):
        detector.retune(Tuning("away", 5 + step / 1e6))
        states += detector.process(capture[first : first + 10]).state.tolist()
    assert states == run(model, capture).state.tolist()
    assert states[-1] == State.CONFIRMED

    detector.retune(Tuning("home", 5))
    more = replace(capture[-30:], time_s=capture.time_s[-30:] + capture[-31:].duration_s)
    assert State.CONFIRMED not in detector.process(replace(more, csi=more.csi * 1.01)).state


def test_retuning_takes_effect_with_no_blind_moment(model):
    capture, tuning = quiet_then_walking(), Tuning("home", 3)
    detector = new_detector(model=model)
    detector.process(capture[:300])
    detector.retune(tuning)
    retuned, throughout = detector.process(capture[300:]), run(model, capture, **vars(tuning))
    assert (retuned.state != State.NO_DATA).all()
    assert (retuned.state == throughout.state[-len(retuned.state) :]).mean() > 0.97


def test_what_it_saves_can_be_restored(model):
    first, second = new_detector(model=model), new_detector(model=model)
    first.process(room("empty"))
    second.restore(learnt := first.save())
    np.testing.assert_equal(second.save(), learnt)
    assert share_moving(second.process(room("walk"))) > 0.7
