"""The activity and location halves of `train` and `evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stillroom.cli.output import print_json, print_table, progress
from stillroom.cli.reading import warn_of_skipped

if TYPE_CHECKING:
    from stillroom.evaluate.recognition import Result, Sweep
    from stillroom.formats import ReadOptions
    from stillroom.model import Model, Task


def train_recogniser(
    task: "Task",
    labels_path: Path,
    *,
    method: str | None,
    settings: Mapping[str, Any],
    options: "ReadOptions",
) -> "Model":
    """`labels_path` is a label file or a fingerprint database."""
    from stillroom.labels import read_labels
    from stillroom.recognise.methods import parse_settings, train
    from stillroom.store.fingerprints import FingerprintDatabase, is_database, read_examples

    anchor = parse_settings(method, settings).anchor
    with progress(f"Learning from {labels_path}"):
        if is_database(labels_path):
            with FingerprintDatabase(labels_path) as database:
                examples = database.examples(anchor)
        else:
            examples = read_examples(read_labels(labels_path), options, warn_of_skipped)
        return train(task, examples, method, settings)


def evaluate_recognisers(
    task: "Task",
    labels_path: Path,
    *,
    methods: Sequence[str],
    by: str | None,
    settings: Mapping[str, Any],
    options: "ReadOptions",
    sweeps: bool,
    jobs: int,
    output: Path | None,
    as_json: bool,
) -> None:
    from stillroom.evaluate.recognition import evaluate, load_splits, sweep
    from stillroom.labels import read_labels
    from stillroom.recognise.methods import METHODS, parse_settings
    from stillroom.report.recognition import fold_table, summary_table, sweep_table, write_report

    methods = methods or list(METHODS)
    for method in methods:
        parse_settings(method, settings)
    with progress(f"Evaluating on {labels_path}") as advance:
        by, splits = load_splits(read_labels(labels_path), by, options, warn_of_skipped)
        results = []
        for done, method in enumerate(methods):
            advance(done, len(methods) + sweeps)
            results.append(evaluate(task, splits, method, settings, jobs=jobs))
        advance(len(methods), len(methods) + sweeps)
        swept = list(sweep(task, splits, jobs=jobs)) if sweeps else []

    is_simulated = any(example.pairs[0].stream.simulated for example in splits[0].train)
    if as_json:
        for result in results:
            print_json({"task": task, "by": by, "simulated": is_simulated, **_result_json(result)})
        for one in swept:
            print_json(_sweep_json(one))
    else:
        kind = "simulated clips" if is_simulated else "clips"
        print(f"{len(results[0].trials)} {kind}, held out by {by}; 95% intervals in brackets.")
        tables = [summary_table(results)]
        tables += [fold_table(results)] if len(splits) > 1 else []
        tables += [sweep_table(swept)] if swept else []
        for table in tables:
            print()
            print_table(table.header, table.rows)
    if output:
        title = f"{task.capitalize()}: {labels_path.name}"
        write_report(
            output, title=title, by=by, is_simulated=is_simulated, results=results, sweeps=swept
        )


def _result_json(result: "Result") -> dict[str, object]:
    return {
        "method": result.method,
        "clips": len(result.trials),
        "accuracy": result.accuracy()._asdict(),
        "folds": {fold: result.accuracy(fold=fold)._asdict() for fold in result.folds},
        "calibration_error": result.calibration_error,
        "median_error_m": result.median_error_m._asdict(),
        "classes": result.classes,
        "confusion": result.confusion.tolist(),
    }


def _sweep_json(sweep: "Sweep") -> dict[str, object]:
    points = [{"at": at, **accuracy._asdict()} for at, accuracy in sweep.accuracies.items()]
    return {"sweep": sweep.setting, "accuracy": points}
