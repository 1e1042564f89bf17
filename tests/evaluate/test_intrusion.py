from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stillroom import Example, compare, read_examples, train
from stillroom.detect.watch import watch
from stillroom.errors import SettingError
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion import evaluate
from stillroom.labels import Label, read_labels
from stillroom.store.recordings import read_recording
from tests.detect.rooms import room

LABELS = [
    Label(path=Path(f"{scene}-{seed}"), label=label, groups={"day": str(seed)})
    for seed in (1, 2)
    for scene, label in (("empty", "empty"), ("walk", "motion"))
]


def read(label):
    scene, seed = label.path.name.split("-")
    return [room(scene, seconds=12, seed=int(seed))]


@pytest.mark.parametrize("candidate", [Candidate("sied"), Candidate("coherent", adapt=True)])
def test_it_scores_what_train_and_detect_would_do(candidate):
    (result,) = evaluate(LABELS, [candidate], by="day", read=read).results
    day_one = [Example(pairs=read(label), label=label.label) for label in LABELS[:2]]
    model = train("intrusion", day_one, candidate.method, {})
    expected = [(e.confirmed_s, e.end_s) for e in watch(read(LABELS[3]), model=model).events()]
    assert expected
    assert_allclose(result.outcomes[-1].events, expected, atol=0.11)


def test_a_method_never_sees_the_labels_it_is_tested_on():
    """With one day's labels swapped, only a leak could get that day right."""
    swapped = [replace(LABELS[2], label="motion"), replace(LABELS[3], label="empty")]
    evaluation = evaluate([*LABELS[:2], *swapped], [Candidate("pads")], by="day", read=read)
    second_day = evaluation.results[0].by("day")["2"]
    assert (second_day.tp_rate.value, second_day.precision.value) == (0, 0)


def test_untrained_methods_need_no_split_and_no_second_class():
    evaluation = evaluate(LABELS[:1], [Candidate("coherent"), Candidate("widetect")], read=read)
    assert evaluation.by is None
    assert evaluation.simulated
    assert [result.metrics.pieces for result in evaluation.results] == 2 * [{"empty": (0, 1)}]


def test_a_fold_that_cannot_train_is_reported_and_counts_as_no_data():
    (result,) = evaluate(LABELS[:3], [Candidate("sied")], by="day", read=read).results
    (problem,) = result.problems
    assert "not trained for 1" in problem
    assert [metrics.no_data for metrics in result.by("day").values()] == [1, 0]


def test_sweeps_change_one_thing_for_the_methods_that_have_it():
    candidates = [Candidate("widetect"), Candidate("coherent")]
    sweeps = {"window_s": [1, 6], "rate_hz": [2]}
    examples = [Example(pairs=read(label), label=label.label) for label in LABELS]
    evaluation = compare(examples, candidates, sweeps=sweeps)
    short, long, sparse, _ = results = [point.result for point in evaluation.sweeps]
    assert [result.candidate.name for result in results] == [
        "widetect window_s=1",
        "widetect window_s=6",
        "widetect rate_hz=2",
        "coherent rate_hz=2",
    ]
    assert len(short.outcomes[0].time_s) - len(long.outcomes[0].time_s) == 50
    assert sparse.metrics.no_data == 1
    with pytest.raises(SettingError, match="rho"):
        compare(examples, candidates, sweeps={"rho": [0.5]})


@pytest.fixture(scope="module")
def crowd(real_recordings):
    labels = read_labels(real_recordings / "motion.csv")
    return [label for label in labels if label.groups["site"].startswith("crowd")]


def test_the_papers_figures_on_its_own_hardware(crowd):
    candidates = [Candidate("correlation-svm"), Candidate("coherent")]
    for result in evaluate(crowd, candidates, by="time").results:
        assert result.metrics.precision.value >= 0.9896, result.candidate.name
        assert result.metrics.fnr.value <= 0.0073, result.candidate.name


def test_a_correlation_model_carries_over_to_the_other_room(crowd):
    (result,) = evaluate(crowd, [Candidate("correlation-svm")], by="site").results
    for metrics in result.by("site").values():
        assert np.divide(*metrics.pieces["motion"]) >= 0.95
        assert np.divide(*metrics.pieces["empty"]) <= 0.1


def test_training_takes_every_stream_of_a_span(crowd):
    label = next(label for label in crowd if len(read_recording(label)) > 1)
    (example,) = read_examples([label])
    assert len({pair.stream for pair in example.pairs}) == 2
    assert all(pair.time_s[0] >= label.start_s for pair in example.pairs)


def test_the_default_detector_keeps_its_accuracy_on_real_recordings(real_recordings):
    away_result, home_result = (
        compare(real_recordings / "motion.csv", "coherent", mode=mode).results[0]
        for mode in ("away", "home")
    )
    away, home = away_result.metrics, home_result.metrics
    assert away.pieces_with_motion["motion"].flagged >= 247
    assert away.pieces_with_motion["empty"].flagged == 0
    # Only these clips are known to move from their first packet; other labels may start early.
    assert away_result.by("site")["espectre"].motion_delay_s.value <= 0.9
    assert away.motion_delay_s.value <= 1.6
    assert away.delay_s.value <= 3
    assert home.pieces["motion"].flagged >= 236
    assert home.pieces["empty"].flagged == home.pieces["resting"].flagged == 0
