"""Accuracy of actions on the public recordings: `python -m benchmarks.recognition`."""

from benchmarks.recordings import label_file
from stillroom import compare
from stillroom.cli.output import print_table

RUNS = [
    ("activity", "activity-bjtu.csv", "split"),
    ("activity", "activity-bjtu.csv", "subject"),
    ("activity", "activity-espfi.csv", "split"),
    ("activity", "activity-espfi.csv", "subject"),
]


def main():
    rows = []
    for task, name, by in RUNS:
        results = compare(label_file(name), task=task, by=by).results
        default = results[0]
        tested = [r.by_fold() if by == "split" else {"new person": r.metrics} for r in results]
        for fold in tested[0]:
            accuracies = [own[fold].accuracy.percent() for own in tested]
            calibration = f"{100 * default.metrics.calibration_error:.1f}"
            rows.append([name, fold, *accuracies, calibration, f"{default.training_s:.1f}"])
    methods = [result.candidate.name for result in results]
    print_table(["Label file", "Tested on", *methods, "Calibration error", "Training, s"], rows)


if __name__ == "__main__":
    main()
