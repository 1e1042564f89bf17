"""The HTML report of an intrusion evaluation."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.integrate import trapezoid

from stillroom.detect.verdicts import PIECE_S, State
from stillroom.evaluate.inspection import SECONDS_PER_SPAN, Inspection
from stillroom.evaluate.intrusion import IntrusionEvaluation
from stillroom.evaluate.intrusion_metrics import ALARM_S, Outcome, roc_curve
from stillroom.evaluate.presence_metrics import judge_rate
from stillroom.evaluate.report import tables
from stillroom.evaluate.report.page import Picture, Section, drawing, line_styles, picture, wrapped
from stillroom.evaluate.report.sweeps import sweep_section
from stillroom.evaluate.report.tables import MAX_LISTED_ERRORS, Table
from stillroom.labels import MOTION_LABEL, QUIET_LABELS, Label
from stillroom.signal.windows import spread_evenly

_LABEL_COLOURS = dict(
    zip((MOTION_LABEL, *QUIET_LABELS), ("#d55e00", "#0072b2", "#009e73", "#cc79a7"), strict=True)
)
_MISSED, _FALSE, _UNCONFIRMED, _BLIND = "#0072b2", "#d55e00", "#f0c96b", "#999999"
_MOVING, _QUIET = "#fbeee0", "#edf3f8"
_MAX_GROUPS = 100
_PANELS_PER_CLASS = 4
_TIMELINE_ROW_S = 600.0
_MAX_TIMELINE_ROWS = 24


def intrusion_sections(
    evaluation: IntrusionEvaluation, inspections: Sequence[Inspection]
) -> list[Section]:
    return [
        _results(evaluation),
        Section(
            "Presence and breathing",
            [*tables.presence_tables(evaluation), *_rate_lists(evaluation)],
        ),
        Section("ROC curves", list(_roc(evaluation))),
        Section("Groups", list(_groups(evaluation))),
        sweep_section(evaluation, {"precision": "precision %", "fnr": "FNR %"}),
        Section("Subcarrier correlation", _correlation(inspections) if inspections else []),
        Section("Errors", [_timeline(evaluation), *_error_lists(evaluation)]),
    ]


def _results(evaluation: IntrusionEvaluation) -> Section:
    return Section(
        "Results",
        [
            tables.describe_winner(evaluation),
            tables.describe_split(evaluation),
            *(f"{problem}." for problem in evaluation.problems),
            tables.event_table(evaluation),
            tables.motion_table(evaluation),
            tables.window_table(evaluation),
            f"Pieces are about {PIECE_S:g} s long, and are counted where the method fired at all. "
            f"Firing that goes on counts anew every {ALARM_S:g} s. Delay is the median over spans "
            "that began while it was silent. Precision is TP / (TP + FP) and FNR is "
            "FN / (TP + FN). Windows overlap, so the intervals count pieces and recordings. "
            "In ranking the methods, a quiet piece that mostly has no data is an error too.",
        ],
    )


def _rate_lists(evaluation: IntrusionEvaluation) -> Iterator[Table]:
    for result in tables.presence_results(evaluation):
        rows = []
        for outcome in result.outcomes:
            label, found = outcome.label, outcome.breaths_per_min
            if true := label.breaths_per_min:
                rates = f"{true:g}", "-" if found is None else f"{found:.1f}"
                rows.append([str(label.row), label.path.name, *rates, judge_rate(true, found)])
        if rows:
            header = ["row", "recording", "true a minute", "found a minute", "answer"]
            yield Table(header, rows, f"{result.candidate.name}: each span's rate", folded=True)


def _roc(evaluation: IntrusionEvaluation) -> Iterator[Picture]:
    curves = [(result, *roc_curve(result.outcomes)) for result in evaluation.results]
    if not any(len(fp_rate) for _, fp_rate, _ in curves):
        return
    corner = {"xlim": (-0.2, 10), "ylim": (80, 100.4)}
    for title, limits in (("All", {}), ("The best corner", corner)):
        with drawing(3.6, 3.4 + 0.25 * len(curves)) as figure:
            axes = figure.subplots()
            for (result, fp_rate, tp_rate), (colour, line) in zip(
                curves, line_styles(), strict=False
            ):
                if not len(fp_rate):
                    continue
                name = wrapped(f"{result.candidate.name} ({trapezoid(tp_rate, fp_rate):.3f})")
                axes.plot(100 * fp_rate, 100 * tp_rate, line, color=colour, label=name)
                shares = result.metrics.fp_rate, result.metrics.tp_rate
                axes.plot(*(100 * (share.value or 0) for share in shares), "o", color=colour)
            axes.set(xlabel="FP rate %", ylabel="TP rate %", title=title, **limits)
            figure.legend(loc="outside lower left", title="Method (area under the curve)")
            yield picture(figure, "Per window. A dot is where the method operated.")


def _groups(evaluation: IntrusionEvaluation) -> Iterator[Table]:
    for column in evaluation.group_columns:
        values = {outcome.label.groups[column] for outcome in evaluation.results[0].outcomes}
        if 1 < len(values) <= _MAX_GROUPS:
            yield Table(
                *tables.piece_table(evaluation, column)[:2],
                f"Pieces with a confirmed event, by {column}.",
            )
            rows = tables.group_table(evaluation, column)[:2]
            yield Table(*rows, f"All figures by {column}", folded=True)


def _correlation(inspections: Sequence[Inspection]) -> list[str | Table | Picture]:
    with_choice = [found for found in inspections if len(found.chosen) > 1]
    return [
        f"What correlation-svm sees in the first {SECONDS_PER_SPAN:g} s of {len(inspections)} "
        "of the labelled spans.",
        _scatter(inspections),
        _matrices(_panels(inspections)),
        _stability(_panels(with_choice)) if with_choice else "With one link, none is chosen.",
    ]


def _panels(inspections: Sequence[Inspection]) -> list[list[Inspection]]:
    """A row of quiet spans, and a row of moving ones."""
    rows = [[found for found in inspections if found.label.motion == m] for m in (False, True)]
    return [[row[index] for index in spread_evenly(len(row), _PANELS_PER_CLASS)] for row in rows]


def _scatter(inspections: Sequence[Inspection]) -> Picture:
    with drawing(3.6, 3.6) as figure:
        axes = figure.subplots()
        for name, colour in _LABEL_COLOURS.items():
            own = [found.features for found in inspections if found.label.label.casefold() == name]
            if own:
                detail, general = np.concatenate(own).T
                axes.scatter(
                    detail, general, s=5, c=colour, alpha=0.5, lw=0, label=name, rasterized=True
                )
        axes.set_xlabel("D: mean correlation of adjacent tones")
        axes.set_ylabel("G: correlations above rho, per pair of tones")
        axes.legend(markerscale=3)
        return picture(figure, "The two features, one dot per window.")


def _matrices(panels: Sequence[Sequence[Inspection]]) -> Picture:
    with drawing(1 + 2.5 * max(map(len, panels)), 6.4) as figure:
        for axes, found in _panel_axes(figure, panels):
            image = axes.imshow(found.matrix, vmin=-1, vmax=1, cmap="RdBu_r")
            axes.set_xlabel("tone")
        figure.colorbar(image, ax=figure.axes, shrink=0.6, label="correlation")
        return picture(figure, "Correlation between tones on the chosen link, in a typical window.")


def _stability(panels: Sequence[Sequence[Inspection]]) -> Picture:
    with drawing(1 + 2.5 * max(map(len, panels)), 4.6) as figure:
        for axes, found in _panel_axes(figure, panels):
            links = np.arange(len(found.chosen))
            colour = _LABEL_COLOURS[found.label.label.casefold()]
            bars = axes.bar(links, found.instability, color=colour)
            axes.bar_label(bars, [f"{share:.0%}" for share in found.chosen], fontsize=8)
            axes.set(xlabel="link", ylabel="variance", xticks=links, ymargin=0.15)
        return picture(
            figure,
            "Stability of each link: the variance of its correlations over recent windows. The "
            "lowest is chosen; above each bar is the share of windows in which it was.",
        )


def _panel_axes(
    figure: Figure, panels: Sequence[Sequence[Inspection]]
) -> Iterator[tuple[Axes, Inspection]]:
    grid = figure.add_gridspec(len(panels), max(map(len, panels)))
    for row, inspections in enumerate(panels):
        for column, found in enumerate(inspections):
            yield figure.add_subplot(grid[row, column], title=_title(found.label)), found


def _title(label: Label) -> str:
    name = label.path.name
    return f"{label.label}, row {label.row}\n{name if len(name) <= 22 else '...' + name[-19:]}"


def _timeline(evaluation: IntrusionEvaluation) -> Picture:
    """The tested spans end to end, wrapped like lines of text, with one lane per method."""
    results = evaluation.results
    spans = results[0].outcomes
    starts_s = np.cumsum([0, *(outcome.span.end_s - outcome.span.start_s for outcome in spans)])
    rows = min(math.ceil(starts_s[-1] / _TIMELINE_ROW_S), _MAX_TIMELINE_ROWS)
    row_s = starts_s[-1] / rows
    names = [wrapped(result.candidate.name) for result in results]
    lane_in = 0.16 * max(name.count("\n") + 1 for name in names)
    with drawing(11.5, 0.6 + rows * (0.5 + lane_in * len(results))) as figure:
        for row, axes in enumerate(figure.subplots(rows, squeeze=False)[:, 0]):
            from_s, to_s = row * row_s, (row + 1) * row_s
            shown = np.flatnonzero((starts_s[:-1] < to_s) & (starts_s[1:] > from_s)).tolist()
            axes.broken_barh(
                [(starts_s[index], starts_s[index + 1] - starts_s[index]) for index in shown],
                (-0.5, len(results)),
                facecolor=[_MOVING if spans[index].label.motion else _QUIET for index in shown],
                edgecolor="white",
            )
            for lane, result in enumerate(results):
                marks = [mark for i in shown for mark in _marks(result.outcomes[i], starts_s[i])]
                # The edge keeps an error of one window visible.
                colours = [colour for _, colour in marks]
                axes.broken_barh(
                    [bar for bar, _ in marks], (lane - 0.35, 0.7), color=colours, lw=0.5
                )
            middles_s = np.convolve(np.clip(starts_s, from_s, to_s), [0.5, 0.5], "valid")
            wide = [i for i in shown if np.ptp(starts_s[i : i + 2].clip(from_s, to_s)) > row_s / 45]
            axes.set_xticks(middles_s[wide], [str(spans[i].label.row) for i in wide], fontsize=8)
            axes.set_yticks(range(len(results)), names, fontsize=8)
            axes.set(xlim=(from_s, to_s), ylim=(len(results) - 0.5, -0.5), frame_on=False)
            axes.tick_params(length=0)
        keys = {
            "missed motion": _MISSED,
            "false alarm": _FALSE,
            "unconfirmed motion": _UNCONFIRMED,
            "no data": _BLIND,
            "labelled motion": _MOVING,
            "labelled quiet": _QUIET,
        }
        handles = [Patch(color=colour, label=name) for name, colour in keys.items()]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(keys))
        return picture(
            figure,
            f"Every error, over the tested spans laid end to end at {row_s:.0f} s a line. "
            "The numbers are rows of the label file.",
        )


def _marks(outcome: Outcome, at_s: float) -> Iterator[tuple[tuple[float, float], str]]:
    wrong = _MISSED if outcome.label.motion else _FALSE
    lesser = (outcome.runs(State.NO_DATA), _BLIND), (outcome.runs(State.MOTION), _UNCONFIRMED)
    for runs, colour in (*lesser, (outcome.errors, wrong)):
        for start_s, end_s in runs:
            yield (at_s + start_s - outcome.span.start_s, end_s - start_s), colour


def _error_lists(evaluation: IntrusionEvaluation) -> Iterator[Table]:
    for result in evaluation.results:
        errors = [(outcome.label, run) for outcome in result.outcomes for run in outcome.errors]
        caption = f"{result.candidate.name}: {len(errors)} runs of wrong windows"
        if len(errors) > MAX_LISTED_ERRORS:
            errors.sort(key=lambda error: error[1].start_s - error[1].end_s)
            caption += f", the longest {MAX_LISTED_ERRORS} listed"
        rows = [
            [
                *(str(label.row), label.path.name, label.label),
                "missed" if label.motion else "false alarm",
                *(f"{time_s:.1f}" for time_s in run),
            ]
            for label, run in errors[:MAX_LISTED_ERRORS]
        ]
        if rows:
            header = ["row", "recording", "label", "error", "from s", "to s"]
            yield Table(header, rows, caption, folded=True)
