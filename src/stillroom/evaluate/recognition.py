"""Scoring activity and position methods on examples that training never saw."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import LabelError, ModelError
from stillroom.evaluate.intervals import Estimate, median, proportion
from stillroom.evaluate.splits import default_split, make_folds
from stillroom.formats import ReadOptions
from stillroom.labels import Label
from stillroom.model import Task
from stillroom.recognise.examples import Example, joined
from stillroom.recognise.lessons import POSITION_WINDOW_S
from stillroom.recognise.methods import Place, train
from stillroom.recognise.recogniser import Answer, Recogniser
from stillroom.store.fingerprints import example_of
from stillroom.store.recordings import OnRead, cut_span, load_recordings, with_bounds

SWEPT_METHOD = "pca-kalman"

_CONFIDENCE_BINS = 10


class Split(NamedTuple):
    name: str
    train: list[Example]
    test: list[Example]


class Trial(NamedTuple):
    """One tested clip."""

    fold: str
    label: str
    place: Place | None
    origin: str
    answer: Answer

    @property
    def is_right(self) -> bool:
        return self.answer.label == self.label

    @property
    def error_m(self) -> float | None:
        x_m, y_m = self.answer.x_m, self.answer.y_m
        if self.place is None or x_m is None or y_m is None:
            return None
        return math.dist(self.place, (x_m, y_m))


@dataclass(frozen=True, kw_only=True)
class Result:
    method: str
    trials: Sequence[Trial]
    training_s: float
    """Processor time for one model."""

    def accuracy(self, *, fold: str | None = None, label: str | None = None) -> Estimate:
        """Pieces of one labelled span tend to fail together, and the interval allows for that."""
        own = [t for t in self.trials if fold in (None, t.fold) and label in (None, t.label)]
        return proportion([t.is_right for t in own], clusters=[t.origin for t in own])

    @property
    def folds(self) -> list[str]:
        return list(dict.fromkeys(trial.fold for trial in self.trials))

    @property
    def classes(self) -> list[str]:
        return sorted({name for t in self.trials for name in (t.label, t.answer.label)})

    @property
    def confusion(self) -> NDArray[np.int64]:
        """`(true class, answered class)`, in the order of `classes`."""
        number = {name: index for index, name in enumerate(self.classes)}
        counts = np.zeros((len(number), len(number)), np.int64)
        for trial in self.trials:
            counts[number[trial.label], number[trial.answer.label]] += 1
        return counts

    @property
    def errors_m(self) -> list[float]:
        return [error for trial in self.trials if (error := trial.error_m) is not None]

    @property
    def median_error_m(self) -> Estimate:
        return median(self.errors_m)

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy, over ten bins of confidence."""
        confidence = np.array([trial.answer.confidence for trial in self.trials])
        gaps = confidence - [trial.is_right for trial in self.trials]
        bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
        return float(np.abs(np.bincount(bins, gaps)).sum() / len(gaps))


class Sweep(NamedTuple):
    setting: str
    accuracies: Mapping[int, Estimate]


def load_splits(
    labels: Sequence[Label],
    by: str | None = None,
    options: ReadOptions | None = None,
    on_read: OnRead | None = None,
) -> tuple[str, list[Split]]:
    """Read each recording once. Returns what was split by, which `by` may leave open."""
    by = by or default_split(labels)
    recordings = load_recordings(labels, options, on_read)
    streams = {labels[own[0]].path: found for own, found in recordings}
    bounded = [with_bounds(label, cut_span(streams[label.path], label)) for label in labels]

    def examples(spans: Sequence[Label]) -> list[Example]:
        return joined([example_of(s, streams[s.path]) for s in spans if has_packets(s)])

    def has_packets(span: Label) -> bool:
        """Trimming a span clear of the tests can leave a sliver."""
        return len(streams[span.path][0].between(span.start_s or 0, span.end_s or 0)) > 1

    splits = []
    for spans, folds in groupby(make_folds(bounded, by), key=lambda fold: fold.train):
        training = examples(spans)
        splits += [Split(fold.name, training, examples(fold.test)) for fold in folds]
    return by, splits


def evaluate(
    task: Task,
    splits: Sequence[Split],
    method: str,
    settings: Mapping[str, Any] | None = None,
    *,
    jobs: int = 1,
) -> Result:
    """Splits that share their training examples share a model."""
    batches = [list(batch) for _, batch in groupby(splits, key=lambda split: id(split.train))]
    runs = Parallel(n_jobs=jobs)(delayed(_run)(task, b, method, settings or {}) for b in batches)
    trials = [trial for found, _ in runs for trial in found]
    if not trials:
        raise LabelError("no test span holds two packets; label longer spans")
    return Result(method=method, trials=trials, training_s=float(np.mean([s for _, s in runs])))


def sweep(task: Task, splits: Sequence[Split], *, jobs: int = 1) -> Iterator[Sweep]:
    """The PCA-Kalman paper's experiments. A value that the data is too small for is left out."""
    captures = [example.pairs[0] for example in splits[0].train]
    packets = int(np.median([len(capture) for capture in captures]))
    tones = min(len(capture.subcarriers) for capture in captures)
    lengths = (5, 10, 20, 50, 100, 200, 500, 1000)
    values = {
        "window_packets": [length for length in (2, *lengths) if length <= packets],
        "components": [1, 2, 3, 5, 10, 20, 40],
        "packets": [length for length in lengths if length < packets] + [packets],
        "subcarriers": [count for count in (2, 5, 10, 20, 30) if count < tones] + [min(tones, 256)],
        "kalman": [0, 1],
    }
    for setting, choices in values.items():
        accuracies = {}
        for value in choices:
            try:
                result = evaluate(task, splits, SWEPT_METHOD, {setting: value}, jobs=jobs)
            except LabelError:
                continue
            accuracies[value] = result.accuracy()
        yield Sweep(setting, accuracies)


def _run(
    task: Task, splits: Sequence[Split], method: str, settings: Mapping[str, Any]
) -> tuple[list[Trial], float]:
    started_s = time.process_time()
    try:
        model = train(task, splits[0].train, method, settings)
    except LabelError as error:
        raise LabelError(f"with {splits[0].name} held out: {error}") from error
    training_s = time.process_time() - started_s
    recogniser = Recogniser(model)
    piece_s = max(POSITION_WINDOW_S, model.summary["window_s"])
    trials = []
    for split in splits:
        for example in split.test:
            try:
                for piece in _pieces(example, piece_s if task == "location" else 2 * piece_s):
                    frames = recogniser.layout.frames(piece)[: settings.get("packets")]
                    answer = recogniser.answer(frames)
                    trials.append(
                        Trial(split.name, example.label, example.place, example.name, answer)
                    )
            except ModelError as error:
                raise LabelError(f"{example.name}: {error}") from error
    return trials, training_s


def _pieces(example: Example, piece_s: float) -> Iterator[Sequence[Capture]]:
    """A long span is tested in pieces, as it would be live; a clip stays whole."""
    busiest = example.pairs[0]
    count = max(1, int(busiest.duration_s / piece_s + 0.5))
    edges_s = np.linspace(busiest.time_s[0], np.nextafter(busiest.time_s[-1], np.inf), count + 1)
    for start_s, end_s in pairwise(edges_s):
        piece = [pair.between(start_s, end_s) for pair in example.pairs]
        if len(piece[0]):
            yield piece
