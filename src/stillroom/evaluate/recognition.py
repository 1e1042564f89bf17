"""How a method for actions or positions meets labelled clips, and what is counted."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream, concatenate
from stillroom.errors import CaptureError, LabelError, ModelError
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intervals import Estimate, median, proportion
from stillroom.evaluate.ranking import Errors
from stillroom.evaluate.recordings import Recordings
from stillroom.evaluate.run import Evaluation, Prepared, Scoring, run_evaluation
from stillroom.formats.tables.array_files import check_size
from stillroom.labels import Label
from stillroom.methods.contract import Answer
from stillroom.methods.examples import Place
from stillroom.methods.model import Model, Task
from stillroom.recognise.fitting.training_windows import POSITION_WINDOW_S
from stillroom.recognise.inputs.shared_work import sharing_work
from stillroom.signal.windows import cut_pieces
from stillroom.store.recordings import RecordingReader, prepared_examples, rows_by_file, span_of

_CONFIDENCE_BINS = 10


class Trial(NamedTuple):
    """One tested clip."""

    label: Label
    take: str
    answer: Answer
    start_s: float

    @property
    def place(self) -> Place | None:
        x_m, y_m = self.label.x_m, self.label.y_m
        return None if x_m is None or y_m is None else (x_m, y_m)

    @property
    def is_right(self) -> bool:
        return self.answer.label == self.label.label

    @property
    def error_m(self) -> float | None:
        x_m, y_m = self.answer.x_m, self.answer.y_m
        if self.place is None or x_m is None or y_m is None:
            return None
        return math.dist(self.place, (x_m, y_m))


@dataclass(frozen=True, repr=False)
class RecognitionMetrics:
    """Shares are between 0 and 1."""

    trials: Sequence[Trial]

    @property
    def accuracy(self) -> Estimate:
        """Pieces of one take tend to fail together, and the interval allows for that."""
        return proportion([t.is_right for t in self.trials], clusters=[t.take for t in self.trials])

    def recall(self, name: str) -> Estimate:
        return RecognitionMetrics([t for t in self.trials if t.label.label == name]).accuracy

    @property
    def classes(self) -> list[str]:
        return sorted({name for t in self.trials for name in (t.label.label, t.answer.label)})

    @property
    def confusion(self) -> NDArray[np.int64]:
        """`(true class, answered class)`, in the order of `classes`."""
        number = {name: index for index, name in enumerate(self.classes)}
        counts = np.zeros((len(number), len(number)), np.int64)
        for trial in self.trials:
            counts[number[trial.label.label], number[trial.answer.label]] += 1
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

    @property
    def headline(self) -> str:
        return f"accuracy {self.accuracy.percent()}% on {len(self.trials)} clips"

    def as_json(self) -> dict[str, Any]:
        return {
            "clips": len(self.trials),
            "accuracy": self.accuracy._asdict(),
            "calibration_error": self.calibration_error,
            "median_error_m": self.median_error_m._asdict(),
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
        }


RecognitionEvaluation = Evaluation[Trial, RecognitionMetrics]


@dataclass
class RecognitionScoring(Scoring[Trial, RecognitionMetrics]):
    task: Task
    counts_no_data = False

    def fit(self, candidate: Candidate, labels: Sequence[Label], prepared: Prepared) -> Model:
        examples = prepared_examples(labels, prepared)
        return candidate.found.fit(self.task, examples, candidate.all_settings)

    def test(
        self, candidate: Candidate, model: Model | None, labels: Sequence[Label], prepared: Prepared
    ) -> list[Trial]:
        if model is None:
            return []
        # A long span is tested in pieces, as it would be live; a clip stays whole.
        piece_s = max(POSITION_WINDOW_S, model.summary.get("window_s", math.inf))
        piece_s *= 1 if self.task == "location" else 2
        packets = candidate.settings.get("packets")
        clips = [
            (example, _first(piece, packets))
            for example in prepared_examples(labels, prepared)
            for piece in cut_pieces(example.pairs, piece_s)
        ]
        if not clips:
            raise LabelError(
                f"{labels[0].where}: no test span holds two packets; label longer ones"
            )
        trials: list[Trial] = []
        answers = candidate.found.classify(model, (clip for _, clip in clips))
        for example, clip in clips:
            try:
                trials.append(
                    Trial(
                        cast(Label, example.row),
                        example.take,
                        next(answers),
                        float(clip[0].time_s[0]),
                    )
                )
            except ModelError as error:
                raise LabelError(f"{example.name}: {error}") from error
        return trials

    def errors(self, outcomes: Sequence[Trial]) -> Errors:
        return [(trial.take, not trial.is_right) for trial in outcomes]

    def summarise(self, outcomes: Sequence[Trial]) -> RecognitionMetrics:
        return RecognitionMetrics(outcomes)


def evaluate(
    task: Task,
    labels: Sequence[Label],
    candidates: Sequence[Candidate],
    *,
    read: Recordings,
    **how: Any,
) -> RecognitionEvaluation:
    """`run_evaluation`, with each clip's features worked out once."""
    if isinstance(read, RecordingReader):
        files = rows_by_file(labels).items()
        read = _LabelledPackets(read, {p: [span_of(labels[r]) for r in rows] for p, rows in files})
    with sharing_work():
        return run_evaluation(RecognitionScoring(task), labels, candidates, read=read, **how)


@dataclass(frozen=True)
class _LabelledPackets:
    """Reads a recording without holding what lies between its labels."""

    reader: RecordingReader
    spans_s: Mapping[Path, Sequence[tuple[float, float]]]

    def __call__(self, label: Label) -> list[Capture]:
        packets: Counter[Stream] = Counter()
        kept: dict[Stream, list[Capture]] = defaultdict(list)
        size_bytes = 0
        for stream, block in self.reader.blocks(label):
            is_kept = np.zeros(len(block), bool)
            # The recording's ends bound its labels.
            is_kept[:1] = is_kept[-1:] = True
            for first, end in np.searchsorted(block.time_s, self.spans_s[label.path]).tolist():
                # The packet before decides whether a lower rate keeps the first.
                is_kept[max(first - 1, 0) : end] = True
            packets[stream] += len(block)
            kept[stream].append(block if is_kept.all() else block[is_kept])
            size_bytes += kept[stream][-1].csi.nbytes
            try:
                check_size(f"the labelled CSI of {label.path.name}", size_bytes, size_bytes)
            except CaptureError as error:
                raise LabelError(f"{label.where}: {error}") from error
        return [concatenate(kept[stream]) for stream, _ in packets.most_common()]


def _first(pairs: Sequence[Capture], packets: int | None) -> Sequence[Capture]:
    """The other pairs are read at the first one's instants."""
    return [pairs[0][:packets], *pairs[1:]]
