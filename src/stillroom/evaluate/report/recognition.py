"""The HTML report of an evaluation of actions or positions."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle
from scipy.spatial import KDTree

from stillroom.evaluate.recognition import RecognitionEvaluation, RecognitionMetrics, Trial
from stillroom.evaluate.report.page import Picture, Section, drawing, picture, wrapped
from stillroom.evaluate.report.sweeps import sweep_section
from stillroom.evaluate.report.tables import (
    MAX_LISTED_ERRORS,
    Table,
    accuracy_table,
    describe_split,
    describe_winner,
    fold_table,
)
from stillroom.evaluate.run import Result
from stillroom.methods.examples import Place

_Result = Result[Trial, RecognitionMetrics]

_MAP_IN = 2.6
_LABEL_IN = 0.27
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
    tables = accuracy_table(evaluation), fold_table(evaluation)
    return [
        Section(
            "Accuracy", [describe_winner(evaluation), *tables, describe_split(evaluation), _TERMS]
        ),
        Section("Classes", [recalls, *map(_confusion_matrix, results)]),
        Section("Positions", _positions(results)),
        sweep_section(evaluation, {"accuracy": "accuracy %"}),
        Section("Wrong clips", [table for table in map(_wrong_clips, results) if table.rows]),
    ]


def _positions(results: Sequence[_Result]) -> list[Picture | Table]:
    """A method that names cells but gives no coordinates has a map, and no error in metres."""
    if not any(trial.place for trial in results[0].outcomes):
        return []
    curves = [_error_curves(results)] if any(one.metrics.errors_m for one in results) else []
    return [*map(_cell_map, results), *curves, _place_table(results)]


def _confusion_matrix(result: _Result) -> Table:
    counts, names = result.metrics.confusion, result.metrics.classes
    return Table(
        ["true class", *(str(number + 1) for number in range(len(names)))],
        [[f"{i + 1}. {name}", *(str(n or "") for n in counts[i])] for i, name in enumerate(names)],
        f"What {result.candidate.name} answered, in clips. A column is the class of that number.",
        shades=(counts / np.maximum(1, counts.sum(axis=1, keepdims=True))).tolist(),
    )


def _wrong_clips(result: _Result) -> Table:
    wrong = [trial for trial in result.outcomes if not trial.is_right]
    wrong.sort(key=lambda trial: -trial.answer.confidence)
    rows = [
        [
            *(trial.label.path.name, str(trial.label.row), f"{trial.start_s:.1f}"),
            *(trial.label.label, trial.answer.label, f"{100 * trial.answer.confidence:.0f}"),
        ]
        for trial in wrong[:MAX_LISTED_ERRORS]
    ]
    header = ["recording", "row", "from s", "true class", "answered", "confidence %"]
    caption = f"{result.candidate.name}: {len(rows)} of {len(wrong)} wrong clips, the surest first"
    return Table(header, rows, caption, folded=True)


def _by_place(result: _Result) -> dict[Place, RecognitionMetrics]:
    trials: dict[Place, list[Trial]] = defaultdict(list)
    for trial in result.outcomes:
        if trial.place:
            trials[trial.place].append(trial)
    return {place: RecognitionMetrics(trials[place]) for place in sorted(trials)}


def _place_table(results: Sequence[_Result]) -> Table:
    places = list(map(_by_place, results))
    rows = [
        [f"{place[0]:g}, {place[1]:g}", *(own[place].accuracy.percent() for own in places)]
        for place in places[0]
    ]
    header = ["x, y in m", *(result.candidate.name for result in results)]
    return Table(header, rows, "Accuracy in each cell, %", folded=True)


def _cell_map(result: _Result) -> Picture:
    found = _by_place(result)
    places = np.array(list(found))
    percents = [100 * (metrics.accuracy.value or 0) for metrics in found.values()]
    extent_m = np.ptp(places, axis=0).max() or 1.0
    # Each square stops short of its nearest neighbour, and has a number only if that fits.
    apart_m = KDTree(places).query(places, k=2, p=np.inf)[0][:, 1]
    sides_m = np.clip(0.9 * apart_m, extent_m / 60, extent_m / 4)
    corners = places - sides_m[:, None] / 2
    with drawing(3.6, 4.2) as figure:
        axes = figure.subplots()
        squares = PatchCollection(list(map(Rectangle, corners, sides_m, sides_m)), array=percents)
        squares.set(clim=(0, 100), edgecolor="black", linewidth=0.4)
        axes.add_collection(squares)
        for (x_m, y_m), side_m, percent in zip(places, sides_m, percents, strict=True):
            if side_m / (extent_m + sides_m.max()) * _MAP_IN >= _LABEL_IN:
                colour = "black" if percent > 60 else "white"
                axes.text(x_m, y_m, f"{percent:.0f}", ha="center", va="center", color=colour)
        axes.autoscale()
        axes.set(xlabel="x (m)", ylabel="y (m)", title=wrapped(result.candidate.name))
        axes.set_aspect("equal", adjustable="datalim")
        figure.colorbar(squares, label="accuracy %", location="bottom")
        return picture(figure, "Accuracy in each cell.")


def _error_curves(results: Sequence[_Result]) -> Picture:
    with drawing(3.6, 3.2 + 0.3 * len(results)) as figure:
        axes = figure.subplots()
        for result in results:
            if result.metrics.errors_m:
                axes.ecdf(result.metrics.errors_m, label=wrapped(result.candidate.name))
        axes.set(xlabel="Error (m)", ylabel="Share of clips", xlim=(0, None))
        figure.legend(loc="outside lower left")
        return picture(figure, "How many clips are placed within each distance of the truth.")
