"""The HTML report of an evaluation of actions or positions."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stillroom.evaluate.recognition import RecognitionEvaluation, RecognitionMetrics, Trial
from stillroom.evaluate.report.page import Picture, Section, drawing, picture
from stillroom.evaluate.report.sweeps import sweep_section
from stillroom.evaluate.report.tables import Table, accuracy_table, describe_split, fold_table
from stillroom.evaluate.run import Result
from stillroom.methods.examples import Place

_Result = Result[Trial, RecognitionMetrics]

_MOST_CLASSES_WITH_COUNTS = 25
_TERMS = (
    "Calibration error is the mean gap between a method's confidence and its accuracy. "
    "Accuracy counts the likeliest class, also where a stream would have said unknown."
)


def recognition_sections(evaluation: RecognitionEvaluation) -> list[Section]:
    results = evaluation.results
    recalls = Table(
        ["recall %", *(result.candidate.name for result in results)],
        [
            [name, *(result.metrics.recall(name).percent() for result in results)]
            for name in results[0].metrics.classes
        ],
    )
    has_places = any(result.metrics.errors_m for result in results)
    tables = accuracy_table(evaluation), fold_table(evaluation)
    return [
        Section("Accuracy", [describe_split(evaluation), _TERMS, *tables]),
        Section("Classes", [recalls, *map(_confusion_matrix, results)]),
        Section("Positions", [_cell_maps(results), _error_curves(results)] if has_places else []),
        sweep_section(evaluation, {"accuracy": "accuracy %"}),
    ]


def _confusion_matrix(result: _Result) -> Picture:
    counts, names = result.metrics.confusion, [name[:24] for name in result.metrics.classes]
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    side_in = min(12.0, 2.2 + 0.3 * len(names))
    with drawing(side_in, side_in) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Answered", ylabel="True", title=result.candidate.name)
        if len(names) <= _MOST_CLASSES_WITH_COUNTS:
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        return picture(figure, f"Confusion matrix of {result.candidate.name}, in clips.")


def _cell_maps(results: Sequence[_Result]) -> Picture:
    with drawing(4.4 * len(results) + 0.8, 4.2) as figure:
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for axes, result in zip(panels, results, strict=True):
            hits: dict[Place, list[bool]] = defaultdict(list)
            for trial in result.outcomes:
                if trial.place:
                    hits[trial.place].append(trial.is_right)
            percents = [100 * float(np.mean(own)) for own in hits.values()]
            x_m, y_m = np.transpose(list(hits))
            cells = axes.scatter(x_m, y_m, 600, percents, marker="s", vmin=0, vmax=100)
            for x, y, percent in zip(x_m, y_m, percents, strict=True):
                colour = "black" if percent > 60 else "white"
                axes.text(x, y, f"{percent:.0f}", ha="center", va="center", color=colour)
            axes.margins(0.15)
            axes.set(xlabel="x (m)", ylabel="y (m)", title=result.candidate.name)
            axes.set_aspect("equal", adjustable="datalim")
        figure.colorbar(cells, ax=panels.tolist(), label="Accuracy, %")
        return picture(figure, "Accuracy in each cell.")


def _error_curves(results: Sequence[_Result]) -> Picture:
    with drawing(6, 3.2) as figure:
        axes = figure.subplots()
        for result in results:
            if result.metrics.errors_m:
                axes.ecdf(result.metrics.errors_m, label=result.candidate.name)
        axes.set(xlabel="Error (m)", ylabel="Share of clips", xlim=(0, None))
        axes.legend(loc="lower right")
        return picture(figure, "How many clips are placed within each distance of the truth.")
