"""Several intrusion methods side by side, on labelled recordings that they did not train on."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from stillroom.capture import Capture
from stillroom.detect.methods import DEFAULT_SENSITIVITY, new_detector
from stillroom.detect.verdicts import Mode
from stillroom.errors import CaptureError, LabelError, ModelError, SettingError
from stillroom.evaluate.candidates import Candidate, Observation, Operating
from stillroom.evaluate.scoring import Metrics, Outcome, score_span, summarise
from stillroom.evaluate.splits import GAP_S, Fold, default_split, make_folds
from stillroom.labels import Label
from stillroom.store.recordings import read_recording, span_of, with_bounds

Reader = Callable[[Label], Sequence[Capture]]
"""Gives all streams of a label's recording, whole."""

LEAD_IN_S = 60.0
"""A detector is started this long before a recording's first label, where there is that much."""


@dataclass(frozen=True, eq=False)
class Result:
    candidate: Candidate
    outcomes: Sequence[Outcome]
    problems: Sequence[str]
    """Why it could not be trained or run somewhere. Those spans count as having no data."""

    @cached_property
    def metrics(self) -> Metrics:
        return summarise(self.outcomes)

    def by(self, column: str) -> dict[str, Metrics]:
        groups: dict[str, list[Outcome]] = defaultdict(list)
        for outcome in self.outcomes:
            groups[outcome.label.groups[column]].append(outcome)
        return {value: summarise(groups[value]) for value in sorted(groups)}


class SweepPoint(NamedTuple):
    setting: str
    value: Any
    base: Candidate
    result: Result


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    by: str | None
    """None where nothing was trained, so that every span could be tested."""
    gap_s: float
    operating: Operating
    folds: Sequence[Fold]
    results: Sequence[Result]
    sweeps: Sequence[SweepPoint]
    simulated: bool

    @property
    def group_columns(self) -> list[str]:
        return list(self.folds[0].test[0].groups)

    def as_json(self) -> list[dict[str, Any]]:
        """One object per candidate."""
        return [
            {
                "name": result.candidate.name,
                "method": result.candidate.method,
                "settings": dict(result.candidate.settings),
                "trained": result.candidate.trained,
                "by": self.by,
                **self.operating._asdict(),
                "simulated": self.simulated,
                **result.metrics.as_json(),
                "groups": {
                    column: {value: found.as_json() for value, found in result.by(column).items()}
                    for column in self.group_columns
                },
                "sweeps": [
                    {"setting": setting, "value": value, **swept.metrics.as_json()}
                    for setting, value, base, swept in self.sweeps
                    if base == result.candidate
                ],
                "problems": list(result.problems),
            }
            for result in self.results
        ]


class _Observed(NamedTuple):
    labels: list[Label]
    simulated: bool
    streams: list[list[Observation] | str]
    """Per candidate: an observation of each stream, or why there is none."""


def evaluate(
    labels: Sequence[Label],
    candidates: Sequence[Candidate],
    *,
    by: str | None = None,
    sweeps: Mapping[str, Sequence[Any]] | None = None,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
    read: Reader = read_recording,
    jobs: int | None = None,
    on_progress: Callable[[float, float], None] = lambda done, total: None,
) -> Evaluation:
    """Train each candidate on each fold of `splits.make_folds`, and score it on the rest.

    Detectors run through a recording as `stillroom detect` does; only test spans are scored.
    `sweeps` repeats each candidate with every value of each setting that it has. The work goes
    through joblib, so `joblib.parallel_config` can send it to a cluster.
    """
    operating = Operating(mode, sensitivity)
    new_detector(mode=mode, sensitivity=sensitivity)  # refuses a wrong mode or sensitivity
    points = _sweep_points(candidates, sweeps or {})
    runs = list({run.name: run for run in [*candidates, *(run for *_, run in points)]}.values())
    recordings: dict[Path, list[Label]] = defaultdict(list)
    for label in labels:
        _ = label.motion  # refuses an unknown label before the long work
        recordings[label.path].append(label)
    if by is None and any(run.trained for run in runs):
        by = default_split(labels)
    if by not in (None, "time"):
        make_folds(labels, str(by))  # and likewise an impossible split

    parallel = Parallel(n_jobs=jobs, return_as="generator")
    observed: dict[Path, _Observed] = {}
    tasks = (delayed(_observe)(own, runs, operating, read) for own in recordings.values())
    for path, seen in zip(recordings, parallel(tasks), strict=True):
        observed[path] = seen
        on_progress(len(observed) / len(recordings), 1.25)

    bounded = [label for seen in observed.values() for label in seen.labels]
    gap_s = max(GAP_S, *(run.window_s for run in runs))
    folds = make_folds(bounded, by, gap_s=gap_s) if by else [Fold("all", [], bounded)]
    work = [(index, fold) for index in range(len(runs)) for fold in folds]
    tasks = (
        delayed(_test)(runs[i], fold, {p: o.streams[i] for p, o in observed.items()}, operating)
        for i, fold in work
    )
    outcomes: list[list[Outcome]] = [[] for _ in runs]
    problems: list[dict[str, None]] = [{} for _ in runs]
    for done, ((index, _), tested) in enumerate(zip(work, parallel(tasks), strict=True), 1):
        outcomes[index] += tested[0]
        problems[index].update(dict.fromkeys(tested[1]))
        on_progress(1 + done / len(work) / 4, 1.25)

    results = {run.name: Result(run, outcomes[i], list(problems[i])) for i, run in enumerate(runs)}
    return Evaluation(
        by=by,
        gap_s=gap_s,
        operating=operating,
        folds=folds,
        results=[results[name] for name in dict.fromkeys(run.name for run in candidates)],
        sweeps=[
            SweepPoint(name, value, base, results[run.name]) for name, value, base, run in points
        ],
        simulated=any(seen.simulated for seen in observed.values()),
    )


def _sweep_points(
    candidates: Sequence[Candidate], sweeps: Mapping[str, Sequence[Any]]
) -> list[tuple[str, Any, Candidate, Candidate]]:
    for name in sweeps:
        if not any(candidate.takes(name) for candidate in candidates):
            raise SettingError(f"none of these methods has the setting {name!r}")
    return [
        (name, value, base, base.changed({name: value}))
        for name, values in sweeps.items()
        for base in candidates
        if base.takes(name)
        for value in values
    ]


def _observe(
    labels: Sequence[Label], candidates: Sequence[Candidate], operating: Operating, read: Reader
) -> _Observed:
    whole = read(labels[0])
    bounded = [with_bounds(label, whole) for label in labels]
    starts_s, ends_s = zip(*map(span_of, bounded), strict=True)
    streams = [stream.between(min(starts_s) - LEAD_IN_S, max(ends_s) + GAP_S) for stream in whole]
    observations: list[list[Observation] | str] = []
    for candidate in candidates:
        try:
            observations.append([candidate.observe(s, operating) for s in streams if len(s)])
        except (CaptureError, ModelError) as error:
            observations.append(f"{labels[0].path.name}: {error}")
    return _Observed(bounded, any(stream.stream.simulated for stream in whole), observations)


def _test(
    candidate: Candidate,
    fold: Fold,
    observed: Mapping[Path, list[Observation] | str],
    operating: Operating,
) -> tuple[list[Outcome], list[str]]:
    problems = [seen for seen in observed.values() if isinstance(seen, str)]
    streams = {path: [] if isinstance(seen, str) else seen for path, seen in observed.items()}
    try:
        model = candidate.fit(
            [(label, seen) for label in fold.train for seen in streams[label.path]]
        )
    except LabelError as error:
        problems.append(f"not trained for {fold.name}: {error}")
        return [score_span(label, [], candidate.window_s) for label in fold.test], problems
    verdicts = {
        path: [candidate.judge(model, seen, operating) for seen in streams[path]]
        for path in {label.path for label in fold.test}
    }
    scored = [score_span(label, verdicts[label.path], candidate.window_s) for label in fold.test]
    return scored, problems
