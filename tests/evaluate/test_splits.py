from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.errors import LabelError, SettingError
from stillroom.evaluate.splits import default_split, make_folds
from stillroom.labels import Label


def row(name, label="motion", start_s=None, end_s=None, **groups):
    return Label(path=Path(name), label=label, start_s=start_s, end_s=end_s, groups=groups)


def test_each_value_of_a_column_is_left_out_once():
    labels = [row("a", site="x"), row("b", site="y"), row("c", site="x")]
    assert make_folds(labels, "Site") == [
        ("x", [labels[1]], [labels[0], labels[2]]),
        ("y", [labels[0], labels[2]], [labels[1]]),
    ]


def test_rows_marked_train_are_never_tested():
    labels = [row("a", split="Train"), row("b", split="later"), row("c", split="test")]
    assert default_split(labels) == "split"
    assert make_folds(labels, "split") == [
        ("later", labels[:1], labels[1:2]),
        ("test", labels[:1], labels[2:]),
    ]


def test_time_trains_on_first_halves_and_leaves_a_gap():
    labels = [row("a", "empty", 0, 100), row("a", "motion", 100, 140)]
    assert default_split(labels) == "time"
    (fold,) = make_folds(labels, "time", gap_s=3)
    assert fold.train == [row("a", "empty", 0, 47), row("a", "motion", 103, 117)]
    assert fold.test == [row("a", "empty", 50, 100), row("a", "motion", 120, 140)]


def test_every_fold_of_recordings_trains_on_every_class():
    labels = [row(f"{name}{take}", name) for take in range(2) for name in "abcde"]
    assert default_split(labels) == "recording"
    folds = make_folds(labels, "recording")
    assert sorted(label.path for fold in folds for label in fold.test) == sorted(
        label.path for label in labels
    )
    assert all({label.label for label in fold.train} == set("abcde") for fold in folds)


def test_a_link_to_a_test_file_does_not_train(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    folds = make_folds([row(tmp_path / "a", day="1"), row(tmp_path / "link", day="2")], "day")
    assert [fold.train for fold in folds] == [[], []]


spans = st.tuples(st.sampled_from("ab"), st.integers(0, 60), st.integers(1, 30))


@given(st.lists(spans, min_size=2, max_size=8), st.sampled_from(["day", "time"]))
def test_training_never_comes_within_the_gap_of_a_test(spans, by):
    labels = [
        row(name, "motion", start_s, start_s + length_s, day=str(index % 2))
        for index, (name, start_s, length_s) in enumerate(spans)
    ]
    for fold in make_folds(labels, by, gap_s=2):
        for train in fold.train:
            assert train.start_s < train.end_s
            for test in (test for test in fold.test if test.path == train.path):
                assert train.end_s <= test.start_s - 2 or train.start_s >= test.end_s + 2


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        ("colour", SettingError, "choose from site, day, recording, time"),
        ("site", LabelError, "the same one"),
        ("day", LabelError, "day is empty"),
        ("recording", LabelError, "only one recording"),
        ("time", LabelError, "needs start_s"),
    ],
)
def test_an_impossible_split_says_why(by, error, message):
    with pytest.raises(error, match=message):
        make_folds([row("a", site="x", day="1"), row("a", site="x", day="")], by)
