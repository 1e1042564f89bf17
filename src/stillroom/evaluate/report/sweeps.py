"""The part of a report that shows figures against one setting at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stillroom.evaluate.report.page import Section, drawing, line_styles, picture
from stillroom.evaluate.report.tables import sweep_table
from stillroom.evaluate.run import Evaluation


def sweep_section(evaluation: Evaluation[Any, Any], shares: Mapping[str, str]) -> Section:
    """`shares` names the metrics to draw, each with its axis's title."""
    values: dict[str, dict[str, None]] = {}
    for point in evaluation.sweeps:
        values.setdefault(point.setting, {})[str(point.value)] = None
    if not values:
        return Section("Sweeps", [])
    with drawing(2.5 + 2.3 * len(values), 0.6 + 2.2 * len(shares)) as figure:
        grid = figure.subplots(len(shares), len(values), squeeze=False, sharex="col", sharey="row")
        lines = {}
        for column, setting in zip(grid.T, values, strict=True):
            # Evenly spaced, because the values often grow by factors.
            ticks = list(values[setting])
            column[-1].set_xticks(range(len(ticks)), ticks, fontsize=7)
            column[-1].set_xlabel(setting)
            for result, (colour, line) in zip(evaluation.results, line_styles(), strict=False):
                own = [
                    p
                    for p in evaluation.sweeps
                    if (p.setting, p.base) == (setting, result.candidate)
                ]
                steps = [ticks.index(str(point.value)) for point in own]
                for axes, name in zip(column, shares, strict=True) if own else ():
                    found = [getattr(point.result.metrics, name) for point in own]
                    value, low, high = 100 * np.array(found, float).T
                    (lines[result.candidate.name],) = axes.plot(
                        steps, value, f"o{line}", color=colour
                    )
                    axes.fill_between(steps, low, high, color=colour, alpha=0.1, lw=0)
        for axes, title in zip(grid[:, 0], shares.values(), strict=True):
            axes.set_ylabel(title)
        figure.legend(list(lines.values()), list(lines), loc="outside right upper")
        caption = "One setting changes at a time, trained anew. Bands are 95% intervals."
        return Section("Sweeps", [picture(figure, caption), sweep_table(evaluation)])
