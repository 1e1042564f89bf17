"""Ways to divide labels into training and test sets so that no take serves in both."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stillroom.errors import LabelError, SettingError
from stillroom.labels import Label, column_name
from stillroom.store.recordings import number_takes

SPLIT_GAP_S = 2.0
RECORDING_FOLDS = 5


class Fold(NamedTuple):
    name: str
    train: list[Label]
    test: list[Label]


def default_split(labels: Sequence[Label]) -> str:
    """The file's own `split` column; else by recording where every class has two; else by time."""
    if "split" in labels[0].groups:
        return "split"
    takes = number_takes(labels, whole_files=True)
    pairs = {(label.label, take) for label, take in zip(labels, takes, strict=True)}
    recordings = Counter(name for name, _ in pairs)
    return "recording" if min(recordings.values()) > 1 else "time"


def make_folds(labels: Sequence[Label], by: str, *, gap_s: float = SPLIT_GAP_S) -> list[Fold]:
    """Divide the labels. No row trains while its take is tested, except in a split by time.

    Training spans are cut back to `gap_s` from any test span of their file, or of a file that was
    recorded with it. `by` is one of:

    - a column: each value is left out in turn. If one value is `train`, those rows alone train,
      and each other value is a test set;
    - `recording`: whole takes, and the rest of their files, are dealt into up to five folds;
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
    # A take's files share a clock, so a split by time must clear the same span in all of them.
    takes = number_takes(labels, whole_files=True)
    paths = {label.path: take for label, take in zip(labels, takes, strict=True)}
    files = paths if by == "time" else {path: path.resolve() for path in paths}
    return [fold._replace(train=list(_clear_of_tests(fold, files, gap_s))) for fold in folds]


def _by_column(labels: Sequence[Label], column: str) -> list[Fold]:
    for label in labels:
        if not label.groups.get(column):
            raise LabelError(f"{label.where}: {column} is empty, so the row belongs to no fold")
    if len({label.groups[column] for label in labels}) < 2:
        raise LabelError(f"{labels[0].file}: cannot split by {column}: every row has the same one")
    return _leave_out_each(labels, [label.groups[column] for label in labels])


def _by_recording(labels: Sequence[Label]) -> list[Fold]:
    takes = number_takes(labels, whole_files=True)
    classes: dict[int, set[str]] = defaultdict(set)
    for label, take in zip(labels, takes, strict=True):
        classes[take].add(label.label)
    if len(classes) < 2:
        raise LabelError(f"{labels[0].file}: there is only one recording; split by time instead")
    # Dealing them in class order spreads every class over the folds.
    dealt = sorted(classes, key=lambda take: sorted(classes[take]))
    fold_of = {take: f"fold {index % RECORDING_FOLDS + 1}" for index, take in enumerate(dealt)}
    return _leave_out_each(labels, [fold_of[take] for take in takes])


def _leave_out_each(labels: Sequence[Label], names: Sequence[str]) -> list[Fold]:
    rows = list(zip(labels, names, number_takes(labels), strict=True))
    fixed = next((name for name in names if name.casefold() == "train"), None)
    folds = []
    for tested in sorted(set(names) - {fixed}):
        held = {take for _, name, take in rows if name == tested}
        train = [row for row, name, take in rows if take not in held and fixed in (None, name)]
        folds.append(Fold(tested, train, [row for row, name, _ in rows if name == tested]))
    return folds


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


def _clear_of_tests(fold: Fold, files: Mapping[Path, object], gap_s: float) -> Iterator[Label]:
    tested: dict[object, list[tuple[float, float]]] = defaultdict(list)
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
