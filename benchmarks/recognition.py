"""Accuracy and calibration on the public recordings: `python -m benchmarks.recognition`."""

import sys
from pathlib import Path

from stillroom.cli.output import print_table
from stillroom.evaluate.recognition import evaluate, load_splits
from stillroom.labels import read_labels
from stillroom.recognise.methods import METHODS

RUNS = [
    ("activity", "activity-bjtu.csv", "split"),
    ("activity", "activity-bjtu.csv", "subject"),
    ("activity", "activity-espfi.csv", "split"),
    ("activity", "activity-espfi.csv", "subject"),
    ("location", "location-exp1.csv", "split"),
    ("location", "location-exp3-r1.csv", "split"),
    ("location", "drift-uji.csv", "split"),
]


def main(folder="../shared/data"):
    rows = []
    for task, name, by in RUNS:
        _, splits = load_splits(read_labels(Path(folder, name)), by)
        results = [evaluate(task, splits, method, jobs=2) for method in METHODS]
        default = results[0]
        for fold in default.folds if by == "split" else [None]:
            rows.append(
                [
                    name,
                    fold or "new person",
                    *(result.accuracy(fold=fold).percent() for result in results),
                    f"{100 * default.calibration_error:.1f}",
                    f"{default.training_s:.1f}",
                ]
            )
    print_table(["Label file", "Tested on", *METHODS, "Calibration error", "Training, s"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
