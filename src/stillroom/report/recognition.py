"""The report of `evaluate activity` and `evaluate location`."""

import os
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stillroom.evaluate.recognition import SWEPT_METHOD, Result, Sweep
from stillroom.recognise.methods import Place
from stillroom.report.page import Picture, Section, Table, drawing, picture, write_page

_SWEEP_AXES = {
    "window_packets": "Window (packets)",
    "components": "Principal components",
    "packets": "Packets of each clip",
    "subcarriers": "Subcarriers",
    "kalman": "Kalman filter (0 off, 1 on)",
}
_MOST_CLASSES_WITH_COUNTS = 25


def summary_table(results: Sequence[Result]) -> Table:
    has_places = any(result.errors_m for result in results)
    header = ["Method", "Accuracy, %", "Calibration error, %", "Answered unknown, %", "Training, s"]
    rows = [
        [
            result.method,
            result.accuracy().percent(),
            f"{100 * result.calibration_error:.1f}",
            f"{100 * np.mean([trial.answer.unknown for trial in result.trials]):.1f}",
            f"{result.training_s:.1f}",
            *([result.median_error_m.text(2)] if has_places else []),
        ]
        for result in results
    ]
    return Table(header + ["Median error, m"] * has_places, rows)


def fold_table(results: Sequence[Result]) -> Table:
    rows = [
        [fold, *(result.accuracy(fold=fold).percent() for result in results)]
        for fold in results[0].folds
    ]
    return Table(["Held out", *(result.method for result in results)], rows)


def sweep_table(sweeps: Sequence[Sweep]) -> Table:
    rows = [
        [sweep.setting, str(value), accuracy.percent()]
        for sweep in sweeps
        for value, accuracy in sweep.accuracies.items()
    ]
    return Table(["Setting", "Value", "Accuracy, %"], rows, "The same as a table", folded=True)


def write_report(
    path: str | os.PathLike[str],
    *,
    title: str,
    by: str,
    is_simulated: bool,
    results: Sequence[Result],
    sweeps: Sequence[Sweep] = (),
) -> None:
    introduction = (
        f"{len(results[0].trials)} clips, held out by {by}. Brackets are 95% confidence intervals. "
        "Calibration error is the mean gap between a method's confidence and its accuracy. "
        "Accuracy counts the likeliest class, also where a stream would have said unknown."
        + " The recordings are simulated."
        * is_simulated
    )
    recalls = [
        [name, *(result.accuracy(label=name).percent() for result in results)]
        for name in results[0].classes
    ]
    sections = [
        Section("Accuracy", [introduction, summary_table(results), fold_table(results)]),
        Section(
            "Classes",
            [
                Table(["Recall, %", *(result.method for result in results)], recalls),
                *map(_confusion_matrix, results),
            ],
        ),
    ]
    if any(result.errors_m for result in results):
        sections.append(Section("Positions", [_cell_maps(results), _error_curves(results)]))
    if sweeps:
        sections.append(Section("Sweeps", [_sweep_plots(sweeps), sweep_table(sweeps)]))
    write_page(path, title, sections)


def _confusion_matrix(result: Result) -> Picture:
    counts, names = result.confusion, [name[:24] for name in result.classes]
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    side_in = min(12.0, 2.2 + 0.3 * len(names))
    with drawing(side_in, side_in) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Answered", ylabel="True", title=result.method)
        if len(names) <= _MOST_CLASSES_WITH_COUNTS:
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        return picture(figure, f"Confusion matrix of {result.method}, in clips.")


def _cell_maps(results: Sequence[Result]) -> Picture:
    with drawing(4.4 * len(results) + 0.8, 4.2) as figure:
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for axes, result in zip(panels, results, strict=True):
            hits: dict[Place, list[bool]] = defaultdict(list)
            for trial in result.trials:
                if trial.place:
                    hits[trial.place].append(trial.is_right)
            percents = [100 * float(np.mean(own)) for own in hits.values()]
            x_m, y_m = np.transpose(list(hits))
            cells = axes.scatter(x_m, y_m, 600, percents, marker="s", vmin=0, vmax=100)
            for x, y, percent in zip(x_m, y_m, percents, strict=True):
                colour = "black" if percent > 60 else "white"
                axes.text(x, y, f"{percent:.0f}", ha="center", va="center", color=colour)
            axes.margins(0.15)
            axes.set(xlabel="x (m)", ylabel="y (m)", title=result.method)
            axes.set_aspect("equal", adjustable="datalim")
        figure.colorbar(cells, ax=panels.tolist(), label="Accuracy, %")
        return picture(figure, "Accuracy in each cell.")


def _error_curves(results: Sequence[Result]) -> Picture:
    with drawing(6, 3.2) as figure:
        axes = figure.subplots()
        for result in results:
            if result.errors_m:
                axes.ecdf(result.errors_m, label=result.method)
        axes.set(xlabel="Error (m)", ylabel="Share of clips", xlim=(0, None))
        axes.legend(loc="lower right")
        return picture(figure, "How many clips are placed within each distance of the truth.")


def _sweep_plots(sweeps: Sequence[Sweep]) -> Picture:
    with drawing(2.3 * len(sweeps), 2.8) as figure:
        panels = figure.subplots(1, len(sweeps), sharey=True, squeeze=False)[0]
        for axes, sweep in zip(panels, sweeps, strict=True):
            # Evenly spaced, because the values grow by factors.
            steps = range(len(sweep.accuracies))
            value, low, high = 100 * np.array([*sweep.accuracies.values()], float).reshape(-1, 3).T
            axes.plot(steps, value, marker="o")
            axes.fill_between(steps, low, high, alpha=0.2)
            axes.set_xticks(steps, map(str, sweep.accuracies), fontsize=7)
            axes.set(xlabel=_SWEEP_AXES[sweep.setting], ylim=(0, 102))
        panels[0].set_ylabel("Accuracy, %")
        return picture(figure, f"{SWEPT_METHOD}, one setting at a time, with 95% intervals.")
