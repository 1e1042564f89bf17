"""`compare`: from labelled recordings and a list of methods to figures and a report."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from stillroom.errors import LabelError, SettingError
from stillroom.evaluate import intrusion, recognition
from stillroom.evaluate.candidates import RATE, Candidate
from stillroom.evaluate.recordings import Recordings, as_recordings, start_of_span
from stillroom.evaluate.run import Evaluation, OnProgress
from stillroom.files import check_output, checked_path
from stillroom.formats import ReadOptions, checked_options
from stillroom.labels import MOTION_LABEL, QUIET_LABELS, Label
from stillroom.methods.contract import DEFAULT_SENSITIVITY, Method, Mode, Tuning
from stillroom.methods.examples import Example
from stillroom.methods.model import Task
from stillroom.methods.registry import default_method, find_method, method_names
from stillroom.store.fingerprints import Labelled, labels_or_examples
from stillroom.store.recordings import OnRead, RecordingReader

_USUAL_RATES_HZ = (5, 10, 20, 50)
_SAMPLE_S = 60.0
_SWEPT_RECOGNISER = "pca-kalman"
_SPAN_TABLE_MARK = b"method,path,label,start_s,end_s,"


def compare(
    labelled: Labelled,
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    task: Task | None = None,
    by: str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweeps: Mapping[str, Sequence[Any]] | None = None,
    usual_sweeps: bool = False,
    adapt: bool = False,
    mode: Mode = "away",
    sensitivity: float = DEFAULT_SENSITIVITY,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    on_read: OnRead | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation[Any, Any]:
    """Score methods side by side, each on takes that it was not trained on.

    `labelled` is whatever `train` takes. Each of `methods` is a name, a `Candidate`, a `Method` or
    a scikit-learn classifier; a dictionary names its classifiers. Without any, all of the task's
    methods run. Without `task`, the labels tell.

    `by` is a column, `recording` or `time`. `settings` go to every method that has them, and
    `sweeps` repeat it with each value; `usual_sweeps` adds its main settings. `adapt` adds a
    trained row for each detector that can do without. `output` is an `.html` report, or for
    intrusion a `.csv` of spans. `options` are those of `read`.

    >>> from stillroom.simulate import simulate
    >>> examples = [
    ...     Example(pairs=simulate(scene, seconds=12).captures, label=label)
    ...     for scene, label in [("empty", "empty"), ("walk", "motion")]
    ... ]
    >>> compare(examples, ["coherent"]).results[0].metrics.events_caught.value
    1.0
    """
    checked_options(options)
    if not isinstance(by, str | None):
        raise SettingError(f"by is the name of a column, recording or time, not {by!r}")
    labels = labels_or_examples(labelled, **options)
    read: Recordings = RecordingReader(options, on_read)
    if isinstance(labels[0], Example):
        labels, read = as_recordings(labels, by)
    task = task or _task_of(labels)
    if output:
        suffixes = (".html", ".htm", *[".csv"] * (task == "intrusion"))
        inputs = {label.path for label in labels} | {Path(labels[0].file)}
        is_table = checked_path(output).suffix.lower() == ".csv"
        check_output(Path(output), inputs, suffixes, mark=_SPAN_TABLE_MARK * is_table)
    if task == "intrusion" and not methods and all(label.breaths_per_min for label in labels):
        methods = [default_method(task)]  # no other gives a breathing rate
    candidates = _candidates(methods, task, settings or {}, adapt=adapt)
    if usual_sweeps:
        candidates = _with_usual_sweeps(candidates, task, labels[0], read)
    candidates = [
        replace(one, sweeps={**one.sweeps, **own})
        for one, own in zip(candidates, _shared(sweeps or {}, candidates), strict=True)
    ]

    how: dict[str, Any] = {"by": by, "read": read, "jobs": jobs, "on_progress": on_progress}
    evaluation: Evaluation[Any, Any]
    if task == "intrusion":
        evaluation = intrusion.evaluate(
            labels, candidates, mode=mode, sensitivity=sensitivity, **how
        )
        if evaluation.problems and all(r.metrics.no_data in (1, None) for r in evaluation.results):
            raise LabelError(f"{labels[0].file}: {evaluation.problems[0]}")
    elif adapt or Tuning(mode, sensitivity) != Tuning():
        raise SettingError("adapt, mode and sensitivity are for intrusion only")
    else:
        evaluation = recognition.evaluate(task, labels, candidates, **how)
    if output:
        from stillroom.evaluate.report.writing import write_report

        # Skipped records have been told of once already.
        write_report(evaluation, output, RecordingReader(options) if callable(read) else read)
    return evaluation


def _task_of(labels: Sequence[Label]) -> Task:
    names = {label.label.casefold() for label in labels}
    if MOTION_LABEL in names or names <= set(QUIET_LABELS):
        return "intrusion"
    if any(label.x_m is not None for label in labels):
        return "location"
    # Places and actions need different features, and their names do not tell them apart.
    raise SettingError(
        f"{labels[0].file}: these are not intrusion labels; give the task (--task) as activity or "
        "location"
    )


def _candidates(
    methods: Any, task: Task, settings: Mapping[str, Any], *, adapt: bool
) -> list[Candidate]:
    if (
        isinstance(methods, str)
        or hasattr(methods, "fit")
        or not isinstance(methods, Iterable | None)
    ):
        methods = [methods]
    methods = methods or method_names(task)
    named = methods.items() if isinstance(methods, Mapping) else ((None, one) for one in methods)
    plain: list[Candidate] = []
    for name, method in named:
        if not isinstance(method, str | Candidate | Method):
            from stillroom.evaluate.estimator import estimator_method

            method = estimator_method(method, task, name)
            if any(method.name == other.found.name for other in plain):
                method.name += f" {len(plain) + 1}"
        find_method(method.method if isinstance(method, Candidate) else method, task)
        plain.append(method if isinstance(method, Candidate) else Candidate(method))
    if len({one.found.name for one in plain}) < len({id(one.found) for one in plain}):
        raise SettingError("two of these methods have the same name; give each its own")
    candidates = []
    for one, shared in zip(plain, _shared(settings, plain), strict=True):
        own_rate = {RATE: one.rate_hz} if one.rate_hz else {}
        candidates.append(one.changed({**shared, **one.settings, **own_rate}))
        if adapt and not one.trained:
            candidates.append(replace(candidates[-1], adapt=True))
    return candidates


def _shared(values: Mapping[str, Any], candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
    """For each candidate, the entries that name one of its settings."""
    if not isinstance(values, Mapping):
        raise SettingError(f"settings and sweeps are dictionaries by name, not {values!r:.40}")
    for name in values:
        if not any(candidate.takes(name) for candidate in candidates):
            raise SettingError(f"none of these methods has the setting {name!r}")
    return [{k: v for k, v in values.items() if candidate.takes(k)} for candidate in candidates]


def _with_usual_sweeps(
    candidates: list[Candidate], task: Task, label: Label, read: Recordings
) -> list[Candidate]:
    sample = start_of_span(read, label, _SAMPLE_S if task == "intrusion" else math.inf)[0]
    rates = {RATE: _USUAL_RATES_HZ} if task == "intrusion" else {}
    if not rates and not any(one.found.sweeps(sample) for one in candidates):
        candidates = [*candidates, Candidate(_SWEPT_RECOGNISER)]
    return [
        replace(one, sweeps={**one.found.sweeps(sample), **rates, **one.sweeps})
        for one in candidates
    ]
