"""How an intrusion method meets labelled recordings: it runs through them as `detect` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stillroom.capture import Capture
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Detector, Verdicts
from stillroom.detect.windowed import WindowMethod
from stillroom.detect.windowed.measurements import MeasuredExample, Measurements
from stillroom.detect.windowed.settings import WindowSettings
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion_metrics import IntrusionMetrics, Outcome, score_span, summarise
from stillroom.evaluate.ranking import Errors
from stillroom.evaluate.run import Evaluation, Prepared, Scoring, run_evaluation
from stillroom.evaluate.splits import SPLIT_GAP_S
from stillroom.labels import Label
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Mode, Tuning
from stillroom.methods.digests import Digest
from stillroom.methods.model import Model
from stillroom.store.recordings import number_takes, prepared_examples, simultaneous_rows, span_of

IntrusionEvaluation = Evaluation[Outcome, IntrusionMetrics]

LEAD_IN_S = 60.0
"""A detector is started this long before a recording's first label, where there is that much."""


@dataclass
class IntrusionScoring(Scoring[Outcome, IntrusionMetrics]):
    """A stream is prepared as its windows' features, or as verdicts if nothing is trained."""

    tuning: Tuning
    task = "intrusion"
    counts_no_data = True

    def gap_s(self, candidate: Candidate) -> float:
        return max(SPLIT_GAP_S, _window_s(candidate))

    def keeps_packets(self, candidate: Candidate) -> bool:
        return candidate.trained and not isinstance(candidate.found, WindowMethod)

    def needed_span_s(self, labels: Sequence[Label]) -> tuple[float, float]:
        starts_s, ends_s = zip(*map(span_of, labels), strict=True)
        return min(starts_s) - LEAD_IN_S, max(ends_s) + SPLIT_GAP_S

    def digest(self, candidate: Candidate) -> Digest[Any]:
        method, settings = candidate.found, candidate.all_settings
        if self.keeps_packets(candidate):
            return super().digest(candidate)
        if candidate.trained and isinstance(method, WindowMethod):
            return method.digest(settings)
        given = settings.model_dump()
        model = Model(task=self.task, method=method.name, settings=given) if given else None
        detector = new_detector(method, model=model, **vars(self.tuning))
        return Digest(
            lambda block: _from_threshold(detector.process(block), detector), Verdicts.join
        )

    def fit(self, candidate: Candidate, labels: Sequence[Label], prepared: Prepared) -> Model:
        method, settings = candidate.found, candidate.all_settings
        if not isinstance(method, WindowMethod):
            return method.fit(self.task, prepared_examples(labels, prepared), settings)
        examples = []
        for label, take in zip(labels, number_takes(labels), strict=True):
            start_s, end_s = span_of(label)
            for seen in prepared[label.path]:
                first, end = np.searchsorted(seen.time_s, [start_s + settings.window_s, end_s])
                examples.append(MeasuredExample(seen[first:end], label.motion, str(take)))
        return method.fit_measured(examples, settings)

    def test(
        self, candidate: Candidate, model: Model | None, labels: Sequence[Label], prepared: Prepared
    ) -> list[Outcome]:
        verdicts = {
            path: [self._verdicts(candidate, model, seen) for seen in prepared[path]]
            for path in {label.path for label in labels}
        }
        # As in a file of several streams, any radio of a take can raise the alarm.
        sets = simultaneous_rows(labels, [label.groups.get("sender", "") for label in labels])
        return [
            score_span(
                _as_one(rows), [v for row in rows for v in verdicts[row.path]], _window_s(candidate)
            )
            for rows in ([labels[row] for row in own] for own in sets)
        ]

    def errors(self, outcomes: Sequence[Outcome]) -> Errors:
        takes = number_takes([outcome.label for outcome in outcomes], whole_files=True)
        return [
            (take, wrong)
            for take, outcome in zip(takes, outcomes, strict=True)
            for wrong in outcome.wrong_pieces.tolist()
        ]

    def summarise(self, outcomes: Sequence[Outcome]) -> IntrusionMetrics:
        return summarise(outcomes)

    def _verdicts(
        self, candidate: Candidate, model: Model | None, seen: Capture | Measurements | Verdicts
    ) -> Verdicts:
        if isinstance(seen, Verdicts):
            return seen
        detector: Any = new_detector(candidate.found, model=model, **vars(self.tuning))
        judge = detector.process if isinstance(seen, Capture) else detector.decide
        return _from_threshold(judge(seen), detector)


def _from_threshold(verdicts: Verdicts, detector: Detector) -> Verdicts:
    return replace(verdicts, score=verdicts.score - detector.threshold)


def _as_one(rows: Sequence[Label]) -> Label:
    values = {
        column: dict.fromkeys(row.groups[column] for row in rows) for column in rows[0].groups
    }
    return replace(rows[0], groups={column: " + ".join(own) for column, own in values.items()})


def _window_s(candidate: Candidate) -> float:
    return float(getattr(candidate.all_settings, "window_s", WindowSettings().window_s))


def evaluate(
    labels: Sequence[Label],
    candidates: Sequence[Candidate],
    *,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
    **how: Any,
) -> IntrusionEvaluation:
    """Score detectors at one tuning. `how` is `by`, `read` and `jobs` of `run_evaluation`."""
    for label in labels:
        _ = label.motion, label.breaths_per_min  # refuses a wrong cell before the long work
    scoring = IntrusionScoring(Tuning(mode, sensitivity))
    return run_evaluation(scoring, labels, candidates, **how)
