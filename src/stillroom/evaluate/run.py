"""The one evaluation: every candidate is trained on each fold, and tested on what it never saw."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from itertools import groupby, product
from pathlib import Path
from time import process_time
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from joblib import Parallel, delayed

from stillroom.capture import Capture, concatenate
from stillroom.errors import CaptureError, LabelError, ModelError, SettingError
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.ranking import Errors, Standing, rank
from stillroom.evaluate.recordings import Recordings, blocks_of_row, streams_of_row
from stillroom.evaluate.splits import SPLIT_GAP_S, Fold, default_split, make_folds
from stillroom.labels import Label
from stillroom.methods.contract import Tuning
from stillroom.methods.digests import Digest
from stillroom.methods.model import Model, Task
from stillroom.store.digesting import WHOLE, Blocks, Wanted, digest_labels
from stillroom.store.recordings import (
    RecordingReader,
    rows_by_file,
    with_bounds,
)

Prepared = Mapping[Path, Sequence[Any]]
"""What `Scoring.digest` made of the streams of each recording, for one candidate."""
OnProgress = Callable[[float, float], None]

_READ_FILES = RecordingReader()


class Tested(Protocol):
    @property
    def label(self) -> Label: ...


class Figures(Protocol):
    @property
    def headline(self) -> str: ...

    def as_json(self) -> dict[str, Any]: ...


OwnOutcome = TypeVar("OwnOutcome", bound=Tested)
OwnFigures = TypeVar("OwnFigures", bound=Figures)


class Scoring(ABC, Generic[OwnOutcome, OwnFigures]):
    """What differs between tasks: how a model meets a test span, and what is counted."""

    task: Task
    tuning: Tuning | None = None
    counts_no_data: bool
    """Whether a span that could not be tested shows in the figures. If not, it is an error."""

    def gap_s(self, candidate: Candidate) -> float:
        return SPLIT_GAP_S

    def keeps_packets(self, candidate: Candidate) -> bool:
        return True

    def needed_span_s(self, labels: Sequence[Label]) -> tuple[float, float]:
        """Of the one recording that has these labels."""
        return WHOLE.span_s

    def digest(self, candidate: Candidate) -> Digest[Any]:
        """As much of the work on one stream as can be done before a fold's model exists."""
        return Digest(lambda block: block, concatenate)

    @abstractmethod
    def fit(self, candidate: Candidate, labels: Sequence[Label], prepared: Prepared) -> Model: ...

    @abstractmethod
    def test(
        self, candidate: Candidate, model: Model | None, labels: Sequence[Label], prepared: Prepared
    ) -> list[OwnOutcome]: ...

    @abstractmethod
    def errors(self, outcomes: Sequence[OwnOutcome]) -> Errors: ...

    @abstractmethod
    def summarise(self, outcomes: Sequence[OwnOutcome]) -> OwnFigures: ...


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[OwnOutcome, OwnFigures]):
    """How one candidate did."""

    candidate: Candidate
    scoring: Scoring[OwnOutcome, OwnFigures]
    outcomes_by_fold: Mapping[str, Sequence[OwnOutcome]]
    problems: Sequence[str]
    """Why it could not be trained or run somewhere. Those spans count as having no data."""
    training_s: float
    """Processor time for one model."""

    def __repr__(self) -> str:
        return f"{self.candidate.name}: {self.metrics.headline}"

    @cached_property
    def outcomes(self) -> list[OwnOutcome]:
        return [outcome for own in self.outcomes_by_fold.values() for outcome in own]

    @cached_property
    def metrics(self) -> OwnFigures:
        return self.scoring.summarise(self.outcomes)

    def by(self, column: str) -> dict[str, OwnFigures]:
        """The figures for each value of a column of the labels."""
        groups: dict[str, list[OwnOutcome]] = defaultdict(list)
        for outcome in self.outcomes:
            groups[outcome.label.groups.get(column, "")].append(outcome)
        return {value: self.scoring.summarise(groups[value]) for value in sorted(groups)}

    def by_fold(self) -> dict[str, OwnFigures]:
        return {k: self.scoring.summarise(own) for k, own in self.outcomes_by_fold.items() if own}


class SweepPoint(NamedTuple):
    setting: str
    value: Any
    base: Candidate
    result: Result[Any, Any]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Generic[OwnOutcome, OwnFigures]):
    """What `compare` found. `results` has one entry for each method, in the order given."""

    task: Task
    by: str | None
    """None where nothing was trained, so that every span could be tested."""
    gap_s: float
    tuning: Tuning | None
    folds: Sequence[Fold]
    results: Sequence[Result[OwnOutcome, OwnFigures]]
    sweeps: Sequence[SweepPoint]
    simulated: bool

    def __repr__(self) -> str:
        split = f", held out by {self.by}" if self.by else ""
        head = f"{self.task}{' (simulated)' * self.simulated}{split}; 95% intervals in brackets"
        return "\n".join([head, *map(repr, self.results)])

    @property
    def group_columns(self) -> list[str]:
        return list(self.folds[0].test[0].groups)

    @cached_property
    def standings(self) -> list[Standing]:
        """The methods by their share of wrong clips or pieces, the best first."""
        return rank({r.candidate.name: r.scoring.errors(r.outcomes) for r in self.results})

    @property
    def problems(self) -> list[str]:
        return [f"{r.candidate.name}: {text}" for r in self.results for text in r.problems]

    def as_json(self) -> Iterator[dict[str, Any]]:
        """One object per candidate."""
        standings = {standing.name: standing for standing in self.standings}
        for result in self.results:
            yield {
                "name": result.candidate.name,
                "method": result.candidate.found.name,
                "settings": dict(result.candidate.settings),
                "trained": result.candidate.trained,
                "task": self.task,
                "by": self.by,
                **(asdict(self.tuning) if self.tuning else {}),
                "simulated": self.simulated,
                **result.metrics.as_json(),
                "p_value_against_best": standings[result.candidate.name].p_value,
                "folds": _as_json(result.by_fold()),
                "groups": {column: _as_json(result.by(column)) for column in self.group_columns},
                "sweeps": [
                    {"setting": setting, "value": value, **swept.metrics.as_json()}
                    for setting, value, base, swept in self.sweeps
                    if base == result.candidate
                ],
                "problems": list(result.problems),
            }


def _as_json(figures: Mapping[str, Figures]) -> dict[str, Any]:
    return {name: own.as_json() for name, own in figures.items()}


def run_evaluation(
    scoring: Scoring[OwnOutcome, OwnFigures],
    labels: Sequence[Label],
    candidates: Sequence[Candidate],
    *,
    by: str | None = None,
    read: Recordings = _READ_FILES,
    jobs: int | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation[OwnOutcome, OwnFigures]:
    """Train each candidate on each fold of `make_folds`, and score it on the rest.

    The work goes through joblib, so `joblib.parallel_config` can send it to a cluster.
    """
    advance = on_progress or (lambda done, total: None)
    points = [
        (name, value, base, base.changed({name: value}))
        for base in candidates
        for name, values in base.sweeps.items()
        for value in values
    ]
    runs = list({run.name: run for run in [*candidates, *(run for *_, run in points)]}.values())
    if jobs == 0:
        raise SettingError("jobs must be 1 or more, or -1 for all cores")
    if by is None and any(run.trained for run in runs):
        by = default_split(labels)
    if by and by.casefold() != "time":
        make_folds(labels, by)  # refuses an impossible split before the long work

    parallel = Parallel(n_jobs=jobs, return_as="generator")
    files = {path: [labels[row] for row in rows] for path, rows in rows_by_file(labels).items()}
    reading = (
        delayed(_prepare)(scoring, runs, own, read if callable(read) else {path: read[path]})
        for path, own in files.items()
    )
    recordings: dict[Path, _Recording] = {}
    for path, recording in zip(files, parallel(reading), strict=True):
        recordings[path] = recording
        advance(len(recordings) / len(files), 2)

    bounded = [next(recordings[label.path].labels) for label in labels]
    gap_s = max(map(scoring.gap_s, runs))
    folds = make_folds(bounded, by, gap_s=gap_s) if by else [Fold("all", [], bounded)]
    # Folds with the same training rows share a model.
    batches = [list(own) for _, own in groupby(folds, key=lambda fold: fold.train)]
    testing = (
        delayed(_test)(scoring, run, own, {p: r.prepared[index] for p, r in recordings.items()})
        for (index, run), own in product(enumerate(runs), batches)
    )
    parts: dict[str, list[Result[OwnOutcome, OwnFigures]]] = defaultdict(list)
    for done, part in enumerate(parallel(testing), 1):
        parts[part.candidate.name].append(part)
        advance(1 + done / len(runs) / len(batches), 2)

    results = {run.name: _joined(run, parts[run.name]) for run in runs}
    asked = [results[name] for name in dict.fromkeys(run.name for run in candidates)]
    for result in asked:
        if result.problems and not scoring.counts_no_data:
            raise LabelError(f"{result.candidate.name}: {result.problems[0]}")
    return Evaluation(
        task=scoring.task,
        by=by,
        gap_s=gap_s,
        tuning=scoring.tuning,
        folds=folds,
        results=asked,
        sweeps=[
            SweepPoint(name, value, base, results[run.name])
            for name, value, base, run in points
            if scoring.counts_no_data or not results[run.name].problems
        ],
        simulated=any(recording.simulated for recording in recordings.values()),
    )


class _Recording(NamedTuple):
    labels: Iterator[Label]
    """With both ends given."""
    simulated: bool
    prepared: list[Sequence[Any] | str]
    """Per candidate; or why it could not be."""


def _prepare(
    scoring: Scoring[Any, Any], runs: Sequence[Candidate], labels: Sequence[Label], read: Recordings
) -> _Recording:
    if any(map(scoring.keeps_packets, runs)):  # Read whole, all of them share one copy.
        blocks: Blocks = enumerate(streams_of_row(read, labels[0]))
    else:
        blocks = blocks_of_row(read, labels[0])
    problems: dict[str, str] = {}

    def new_digest(run: Candidate) -> Digest[Any]:
        """One that fails lets the others go on."""
        name, digest = run.name, cache(lambda: run.thinning(scoring.digest(run)))

        def process(block: Capture) -> Any:
            try:
                return None if name in problems else digest().process(block)
            except (CaptureError, ModelError) as error:
                problems[name] = f"{labels[0].path.name}: {error}"
                return None

        return Digest(process, lambda parts: None if name in problems else digest().join(parts))

    span_s = scoring.needed_span_s(labels)
    wanted = [Wanted(span_s, partial(new_digest, run)) for run in runs]
    ends, digested = digest_labels(blocks, labels, wanted)
    return _Recording(
        iter([with_bounds(label, ends) for label in labels]),
        any(one.stream.simulated for one in ends),
        [
            problems.get(run.name) or [one.result for one in streams]
            for run, streams in zip(runs, digested, strict=True)
        ],
    )


def _test(
    scoring: Scoring[OwnOutcome, OwnFigures],
    run: Candidate,
    folds: Sequence[Fold],
    recordings: Mapping[Path, Sequence[Any] | str],
) -> Result[OwnOutcome, OwnFigures]:
    problems = [why for why in recordings.values() if isinstance(why, str)]
    prepared = {path: [] if isinstance(own, str) else own for path, own in recordings.items()}
    model, started_s = None, process_time()
    try:
        if run.trained and not folds[0].train:
            raise LabelError(
                "every other row shares a take with it, or overlaps it; split by something else"
            )
        model = scoring.fit(run, folds[0].train, prepared) if run.trained else None
    except LabelError as error:
        problems.append(f"not trained for {folds[0].name}: {error}")
        prepared = {path: [] for path in prepared}
    training_s = process_time() - started_s
    outcomes = {fold.name: scoring.test(run, model, fold.test, prepared) for fold in folds}
    return Result(run, scoring, outcomes, problems, training_s)


def _joined(
    run: Candidate, parts: Sequence[Result[OwnOutcome, OwnFigures]]
) -> Result[OwnOutcome, OwnFigures]:
    return replace(
        parts[0],
        candidate=run,
        outcomes_by_fold={k: own for part in parts for k, own in part.outcomes_by_fold.items()},
        problems=list(dict.fromkeys(text for part in parts for text in part.problems)),
        training_s=sum(part.training_s for part in parts) / len(parts),
    )
