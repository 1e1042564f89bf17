"""Ways to divide labels into training and test sets so that no packet serves in both."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stillroom.errors import LabelError, SettingError
from stillroom.labels import Label, column_name

GAP_S = 2.0
RECORDING_FOLDS = 5


class Fold(NamedTuple):
    name: str
    train: list[Label]
    test: list[Label]


def default_split(labels: Sequence[Label]) -> str:
    """The file's own `split` column; else by recording where every class has two; else by time."""
    if "split" in labels[0].groups:
        return "split"
    recordings = Counter(name for name, _ in {(label.label, label.path) for label in labels})
    return "recording" if min(recordings.values()) > 1 else "time"


def make_folds(labels: Sequence[Label], by: str, *, gap_s: float = GAP_S) -> list[Fold]:
    """Divide the labels. Training spans are cut back to `gap_s` from any test span of their file.

    `by` is one of:

    - a column: each value is left out in turn. If one value is `train`, those rows alone train,
      and each other value is a test set;
    - `recording`: whole files are dealt into up to five folds;
    - `time`: in each file, the first half of each class trains and the second half tests. This
      needs `start_s` and `end_s`; `store.recordings.with_bounds` fills them in.
    """
    by = column_name(by)
    if by in labels[0].groups:
        folds = _by_column(labels, by)
    elif by in ("recording", "path"):
        folds = _by_recording(labels)
    elif by == "time":
        folds = [_by_time(labels)]
    else:
        choices = ", ".join([*labels[0].groups, "recording", "time"])
        raise SettingError(f"{labels[0].file}: cannot split by {by!r}; choose from {choices}")
    files = {path: path.resolve() for path in {label.path for label in labels}}
    return [fold._replace(train=list(_clear_of_tests(fold, files, gap_s))) for fold in folds]


def _by_column(labels: Sequence[Label], column: str) -> list[Fold]:
    groups: dict[str, list[Label]] = defaultdict(list)
    for label in labels:
        if not label.groups.get(column):
            raise LabelError(f"{label.where}: {column} is empty, so the row belongs to no fold")
        groups[label.groups[column]].append(label)
    if len(groups) < 2:
        raise LabelError(f"{labels[0].file}: cannot split by {column}: every row has the same one")
    if fixed := next((name for name in groups if name.casefold() == "train"), None):
        return [Fold(name, groups[fixed], groups[name]) for name in sorted(groups) if name != fixed]
    return [
        Fold(name, [label for label in labels if label.groups[column] != name], groups[name])
        for name in sorted(groups)
    ]


def _by_recording(labels: Sequence[Label]) -> list[Fold]:
    classes: dict[Path, set[str]] = defaultdict(set)
    for label in labels:
        classes[label.path].add(label.label)
    if len(classes) < 2:
        raise LabelError(f"{labels[0].file}: there is only one recording; split by time instead")
    # Dealing files in class order spreads every class over the folds.
    dealt = sorted(classes, key=lambda path: sorted(classes[path]))
    fold_of = {path: index % RECORDING_FOLDS for index, path in enumerate(dealt)}
    return [
        Fold(
            f"fold {fold + 1}",
            [label for label in labels if fold_of[label.path] != fold],
            [label for label in labels if fold_of[label.path] == fold],
        )
        for fold in sorted(set(fold_of.values()))
    ]


def _by_time(labels: Sequence[Label]) -> Fold:
    runs: dict[tuple[Path, str], list[Label]] = defaultdict(list)
    for label in labels:
        if label.start_s is None or label.end_s is None:
            raise LabelError(f"{label.where}: a split by time needs start_s and end_s")
        runs[label.path, label.label].append(label)
    fold = Fold("second half", [], [])
    for run in runs.values():
        to_train_s = sum(end_s - start_s for start_s, end_s in map(_bounds, run)) / 2
        for label in sorted(run, key=_bounds):
            start_s, end_s = _bounds(label)
            # A sliver of a span is of no use to either side.
            if to_train_s >= 0.9 * (end_s - start_s):
                fold.train.append(label)
            elif to_train_s <= 0.1 * (end_s - start_s):
                fold.test.append(label)
            else:
                fold.train.append(replace(label, end_s=start_s + to_train_s))
                fold.test.append(replace(label, start_s=start_s + to_train_s))
            to_train_s -= end_s - start_s
    return fold


def _bounds(label: Label) -> tuple[float, float]:
    return label.start_s or 0.0, math.inf if label.end_s is None else label.end_s


def _clear_of_tests(fold: Fold, files: dict[Path, Path], gap_s: float) -> Iterator[Label]:
    tested: dict[Path, list[tuple[float, float]]] = defaultdict(list)
    for label in sorted(fold.test, key=_bounds):
        start_s, end_s = _bounds(label)
        spans = tested[files[label.path]]
        if spans and start_s - gap_s <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], end_s + gap_s))
        else:
            spans.append((start_s - gap_s, end_s + gap_s))
    for label in fold.train:
        start_s, end_s = _bounds(label)
        rest = label
        for from_s, to_s in tested[files[label.path]]:
            if from_s < end_s and to_s > start_s:
                if from_s > start_s:
                    yield replace(rest, end_s=from_s)
                start_s = to_s
                rest = replace(label, start_s=start_s)
        if start_s < end_s:
            yield rest
