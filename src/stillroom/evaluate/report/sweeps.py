"""The part of a report that shows figures against one setting at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stillroom.evaluate.report.page import Picture, Section, drawing, line_styles, picture, wrapped
from stillroom.evaluate.report.tables import sweep_table
from stillroom.evaluate.run import Evaluation


def sweep_section(evaluation: Evaluation[Any, Any], shares: Mapping[str, str]) -> Section:
    """`shares` names the metrics to draw, each with its axis's title."""
    settings = dict.fromkeys(point.setting for point in evaluation.sweeps)
    pictures = [_sweep_picture(evaluation, setting, shares) for setting in settings]
    return Section("Sweeps", [*pictures, sweep_table(evaluation)] if pictures else [])


def _sweep_picture(
    evaluation: Evaluation[Any, Any], setting: str, shares: Mapping[str, str]
) -> Picture:
    points = [point for point in evaluation.sweeps if point.setting == setting]
    # Evenly spaced, because the values often grow by factors.
    ticks = list(dict.fromkeys(str(point.value) for point in points))
    methods = len({point.base.name for point in points})
    with drawing(3.6, 0.6 + 1.9 * len(shares) + 0.25 * methods) as figure:
        panels = figure.subplots(len(shares), squeeze=False, sharex=True)[:, 0]
        for axes, (name, title) in zip(panels, shares.items(), strict=True):
            for result, (colour, line) in zip(evaluation.results, line_styles(), strict=False):
                if own := [point for point in points if point.base == result.candidate]:
                    steps = [ticks.index(str(point.value)) for point in own]
                    found = [getattr(point.result.metrics, name) for point in own]
                    value, low, high = 100 * np.array(found, float).T
                    label = wrapped(result.candidate.name) if axes is panels[0] else None
                    axes.plot(steps, value, f"o{line}", color=colour, label=label)
                    axes.fill_between(steps, low, high, color=colour, alpha=0.1, lw=0)
            axes.set_ylabel(title)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set_xlabel(setting)
        figure.legend(loc="outside lower left")
        return picture(figure, "Each point is trained anew. Bands are 95% intervals.")
