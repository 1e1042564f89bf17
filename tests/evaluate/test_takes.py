"""What was recorded at one time stays together."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

import stillroom
from stillroom import Capture, Label, Stream
from stillroom.errors import LabelError
from stillroom.evaluate.splits import make_folds
from stillroom.labels import write_labels
from stillroom.methods.examples import take_names
from stillroom.store.fingerprints import FingerprintDatabase
from stillroom.store.recordings import number_takes
from tests.detect.rooms import room

TAKES = 40


@pytest.fixture(scope="module")
def label_file(tmp_path_factory):
    """As `record` writes it. Each take has a look of its own, which both senders share."""
    folder, random, labels = tmp_path_factory.mktemp("takes"), np.random.default_rng(0), []
    for take in range(TAKES):
        look = random.uniform(10, 30, 30)
        for sender in ("aa:00:00:00:00:01", "aa:00:00:00:00:02"):
            capture = Capture(
                csi=look + random.normal(0, 0.3, (40, 1, 30)),
                time_s=np.arange(40) / 20,
                subcarriers=np.arange(30),
                stream=Stream(sender=sender),
            )
            stillroom.write(capture, path := folder / f"{take}-{sender[-1]}.npz")
            groups = {"take": str(take), "sender": sender}
            labels.append(Label(path=path, label="xy"[take % 2], groups=groups))
    write_labels(labels, folder / "labels.csv")
    return folder / "labels.csv"


def test_meaningless_labels_score_near_chance(run_cli, label_file):
    done = run_cli("evaluate", label_file, "--task", "location", "--method", "ensemble", "--json")
    accuracy = json.loads(done.stdout)["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"]
    assert accuracy["value"] < 0.7


def test_the_same_files_leak_when_nothing_says_that_they_belong_together(label_file):
    strangers = [replace(label, groups={}) for label in stillroom.read_labels(label_file)]
    (result,) = stillroom.compare(strangers, "ensemble", task="location").results
    assert result.metrics.accuracy.value > 0.8


def test_a_take_with_two_senders_trains_a_two_sender_model(label_file):
    summary = stillroom.train("location", label_file, "pca-kalman").summary
    assert (summary["pairs"], summary["examples"]) == (2, TAKES)


def test_the_parts_of_a_long_take_are_not_taken_for_more_senders(label_file):
    parts = [
        replace(one, label="x", groups={"take": "1"}) for one in stillroom.read_labels(label_file)
    ]
    examples = stillroom.read_examples(parts[:4])
    assert [len(example.pairs) for example in examples] == [2, 2]
    assert examples[0].take == examples[1].take


def test_a_split_that_would_part_every_take_is_refused(label_file):
    with pytest.raises(LabelError, match="shares a take"):
        stillroom.compare(label_file, "ensemble", task="location", by="sender")


def test_a_split_by_time_clears_a_test_span_in_every_file_of_its_take():
    rows = [
        Label(path=Path(name), label="motion", start_s=0, end_s=end_s, groups={"take": "1"})
        for name, end_s in (("a", 100), ("b", 60))
    ]
    (fold,) = make_folds(rows, "time")
    assert max(row.end_s for row in fold.train) < min(row.start_s for row in fold.test)


marks = st.sampled_from(["", "", "1", "2"])
rows = st.tuples(st.sampled_from("abcdef"), st.integers(0, 40), st.integers(1, 15), marks, marks)


@given(st.lists(rows, min_size=2, max_size=10), st.sampled_from(["day", "recording"]))
def test_rows_of_one_take_never_part(rows, by):
    labels = [
        Label(
            path=Path(name),
            label="motion",
            start_s=start_s,
            end_s=start_s + length_s,
            groups={"take": take, "together": together, "day": str(row % 2)},
            row=row,
        )
        for row, (name, start_s, length_s, take, together) in enumerate(rows)
    ]

    def related(a, b):
        shared = any(a.groups[c] == b.groups[c] != "" for c in ("take", "together"))
        return shared or (a.path == b.path and a.start_s < b.end_s and b.start_s < a.end_s)

    if by == "recording" and not any(number_takes(labels, whole_files=True)):
        return
    for fold in make_folds(labels, by):
        assert not any(related(labels[a.row], b) for a in fold.train for b in fold.test)


def test_examples_in_memory_are_tested_as_they_are(label_file):
    """The parts of a take, in which now one sender is the busiest and now the other."""
    parts = [
        replace(one, take=str(number % 4), pairs=one.pairs[:: 1 if number < 4 else -1], row=None)
        for number, one in enumerate(stillroom.read_examples(label_file)[:8])
    ]
    (result,) = stillroom.compare(parts, KNeighborsClassifier(1), task="activity").results
    assert len(result.metrics.trials) == len(parts)


def test_examples_cut_from_one_file_are_one_recording(label_file):
    rows = [
        replace(label, start_s=start_s, end_s=start_s + 1, groups={})
        for label in stillroom.read_labels(label_file)[:16:2]
        for start_s in (0, 1)
    ]
    examples = stillroom.read_examples(rows)
    for fold in stillroom.compare(examples, KNeighborsClassifier(1), task="activity").folds:
        trained, tested = ({rows[row.row - 1].path for row in side} for side in fold[1:])
        assert not trained & tested


def test_a_database_remembers_which_fingerprints_overlap(label_file, tmp_path):
    rows = [
        replace(label, start_s=start_s, end_s=start_s + 1.5, groups={})
        for label in stillroom.read_labels(label_file)[:4:2]
        for start_s in (0, 0.5)
    ]
    with FingerprintDatabase(tmp_path / "home.db", create=True) as database:
        database.add(stillroom.read_examples(rows))
        first, second, third, fourth = take_names(database.examples())
    assert first == second != third == fourth


def test_groups_made_in_python_are_spelt_as_in_a_file(label_file):
    rows = [
        replace(label, path=str(label.path), groups={"Subject": number // 2})
        for number, label in enumerate(stillroom.read_labels(label_file)[:8:2])
    ]
    examples = [
        replace(one, take=number, groups={"Subject": number // 2})
        for number, one in enumerate(stillroom.read_examples(rows))
    ]
    for labelled in (rows, examples):
        found = stillroom.compare(labelled, KNeighborsClassifier(1), task="activity", by="Subject")
        assert [fold.name for fold in found.folds] == ["0", "1"]


def test_a_walk_that_two_senders_recorded_is_one_event(tmp_path):
    labels = []
    for sender, scene in (("a", "empty"), ("b", "walk")):
        stillroom.write(room(scene), path := tmp_path / f"{sender}.npz")
        labels.append(Label(path=path, label="motion", groups={"take": "1", "sender": sender}))
    (result,) = stillroom.compare(labels, "coherent").results
    assert (len(result.outcomes), result.metrics.events_caught.value) == (1, 1)
    assert list(result.by("sender")) == ["a + b"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_site_in_another_letter_case_is_the_same_fold(stored, tmp_path):
    examples = [
        stillroom.Example(pairs=[room("empty")], label="empty", groups={"site": site})
        for site in ("hall", "HALL", "attic")
    ]
    if stored:
        with FingerprintDatabase(tmp_path / "db", create=True) as database:
            database.add(examples)
    folds = stillroom.compare(tmp_path / "db" if stored else examples, "coherent", by="site").folds
    assert [(fold.name, len(fold.test)) for fold in folds] == [("attic", 1), ("hall", 2)]
