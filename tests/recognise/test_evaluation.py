from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from stillroom import Capture, classify, compare, read_examples, read_labels, train
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.recognition import _LabelledPackets, evaluate
from stillroom.evaluate.reproduce.pca_kalman import RECOGNISERS
from stillroom.evaluate.reproduce.study import Study
from stillroom.recognise.ensemble.channels import Channels
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.recognise.inputs.shared_work import shared, sharing_work
from stillroom.store.recordings import RecordingReader, span_of
from tests.recognise.scenes import examples_of, record, write_labelled


def test_sweeps_cover_the_papers_settings():
    examples = [
        replace(example, groups={"split": side})
        for side, seed, trials in (("train", 1, 3), ("pass 2", 2, 4))
        for example in examples_of(record(seed, trials=trials))
    ]
    swept = defaultdict(dict)
    for point in compare(examples, "pca-kalman", task="activity", usual_sweeps=True).sweeps:
        swept[point.setting][point.value] = point.result.metrics.accuracy
    assert list(swept) == ["window_packets", "components", "packets", "subcarriers", "kalman"]
    assert 5 in swept["components"]
    assert 10 in swept["window_packets"]
    assert swept["packets"][5].value < swept["packets"][max(swept["packets"])].value


def test_folds_share_features_and_answer_as_models_trained_apart(monkeypatch):
    examples = [
        replace(one, pairs=[evenly_clocked(one.pairs[0][:80])], groups={"trial": str(n // 4)})
        for n, one in enumerate(examples_of(record(1, trials=3)))
    ]
    described, describe = [], Channels.of
    monkeypatch.setattr(Channels, "of", lambda *given: described.append(1) or describe(*given))
    results = compare(examples, task="activity", by="trial").results
    # Each of the three models is also tried out once.
    assert len(described) == len(examples) + 3
    for result in results:
        for trial, tested in result.outcomes_by_fold.items():
            others = [one for one in examples if one.groups["trial"] != trial]
            model = train("activity", others, result.candidate.name)
            own = [one for one in examples if one not in others]
            assert [one.answer for one in tested] == [classify(model, one.pairs) for one in own]


def test_packets_between_labels_are_not_held_and_change_nothing(tmp_path):
    recording = record(1, trials=3)
    labels = write_labelled(tmp_path, recording)
    examples = read_examples(labels)
    from_file, from_memory = (
        compare(labelled, "pca-kalman", task="activity", by="trial").results[0].outcomes
        for labelled in (labels, examples)
    )
    assert [one.answer for one in from_file] == [one.answer for one in from_memory]
    row = examples[1].row
    (held,) = _LabelledPackets(RecordingReader(), {row.path: [span_of(row)]})(row)
    assert 0 < len(held) - len(examples[1].pairs[0]) < 10


def test_an_examples_pairs_keep_their_order_whichever_has_more_packets():
    """Nothing else tells two Intel cards apart, and `train` takes the first."""
    examples = []
    for n, one in enumerate(examples_of(record(1, trials=2))):
        first = one.pairs[0][:80]
        deaf = replace(one.pairs[0][:90], csi=np.ones_like(one.pairs[0].csi[:90]))
        examples.append(replace(one, pairs=[first, deaf], groups={"trial": str(n // 4)}))
    (result,) = compare(examples, "pca-kalman", task="activity", by="trial").results
    model = train("activity", examples[4:], "pca-kalman")
    expected = [classify(model, one.pairs) for one in examples[:4]]
    assert [one.answer for one in result.outcomes[:4]] == expected


def test_a_lower_rate_keeps_the_packets_that_it_keeps_of_the_whole_recording(tmp_path):
    labels = read_labels(write_labelled(tmp_path, record(1, trials=2)))
    whole = {labels[0].path: RecordingReader()(labels[0])}
    thinned = [Candidate("pca-kalman", rate_hz=9.3)]
    from_file, from_memory = (
        evaluate("activity", labels, thinned, by="trial", read=read).results[0].outcomes
        for read in (RecordingReader(), whole)
    )
    assert [one.answer for one in from_file] == [one.answer for one in from_memory]


def test_the_papers_experiments_share_features_too(monkeypatch):
    examples = [
        replace(one, groups={"split": "train" if n < 4 else "test"})
        for n, one in enumerate(examples_of(record(1, trials=2)))
    ]
    aligned, align = [], RadioSetup.align
    monkeypatch.setattr(RadioSetup, "align", lambda *given: aligned.append(1) or align(*given))
    study, counts = Study.of(examples), []
    for candidates in ([*RECOGNISERS.values()][:1], RECOGNISERS.values()):
        aligned.clear()
        study.recognise("activity", *candidates)
        counts.append(len(aligned))
    assert counts[0] == counts[1] > 0


def evenly_clocked(capture):
    return replace(capture, time_s=np.arange(len(capture)) / 25)


def test_shared_work_never_answers_for_other_packets_or_settings():
    total = shared(lambda captures, factor: factor * captures[0].csi.sum())
    time_s = np.arange(4.0)
    with sharing_work():
        # Freed arrays hand their addresses on.
        for level, factor in [(1, 1), (2, 1), (3, 1), (4, 1), (4, 2)]:
            one = Capture(csi=np.full((4, 1, 1), level, "f4"), time_s=time_s, subcarriers=[0])
            assert total([one], factor) == 4 * level * factor
            assert total([one[:2]], 3) == 6 * level
            assert total([one], factor) == 4 * level * factor
            del one


@pytest.mark.parametrize(
    ("task", "name", "floor"),
    [("activity", "activity-bjtu.csv", 0.98), ("location", "location-exp3-r1.csv", 0.9)],
)
def test_the_default_keeps_its_accuracy_on_real_recordings(real_recordings, task, name, floor):
    (result,) = compare(real_recordings / name, "ensemble", task=task).results
    assert result.metrics.accuracy.value >= floor
