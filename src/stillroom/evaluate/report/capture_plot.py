"""One capture over time, in memory that does not grow with it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stillroom.capture import Capture, Stream
from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import Detector, Span
from stillroom.detect.watch import Watch
from stillroom.errors import CaptureError, SettingError
from stillroom.evaluate.report.capture_panels import Columns, Panel, panel_makers
from stillroom.evaluate.report.page import COLOURS, drawing
from stillroom.files import check_output, checked_path, write_atomically
from stillroom.signal.checks import require_packets

SUFFIXES = (".png", ".svg", ".pdf")
SCORE = "score"
PRESENCE = "presence"
WATCHED_PANELS = (SCORE, PRESENCE)
"""These show what the detector found, on every stream."""
PANELS = (*panel_makers(), *WATCHED_PANELS)
DEFAULT_PANELS = ("amplitude", *WATCHED_PANELS)

_VALUES_PER_BLOCK = 2**20


def plot(
    capture: Capture,
    path: str | os.PathLike[str] | None = None,
    *,
    show: str | Sequence[str] = DEFAULT_PANELS,
    title: str = "",
    tone_spacing_hz: float | None = None,
    max_gap_s: float | None = None,
) -> Figure:
    """Draw a capture as a matplotlib figure, and save it if `path` names a .png, .svg or .pdf.

    `show` lists the panels, from the top: `amplitude`, `phase`, `doppler`, `delay`, and the default
    detector's `score` and `presence`, which has the breathing rate. By default it is the first and
    the last two. `tone_spacing_hz` is that of `signal.impulse_response`, and `max_gap_s` that of
    `signal.doppler_spectrogram`.

    >>> from stillroom.simulate import simulate
    >>> figure = plot(simulate("walk", seconds=3).capture, show="doppler")
    >>> figure.axes[0].get_ylabel()
    'Doppler shift (Hz, + approaching)'
    """
    require_packets(capture)
    target = None if path is None else checked_path(path)
    if target:
        check_output(target, (), SUFFIXES)
    size = max(1, _VALUES_PER_BLOCK // capture.csi[0].size)
    blocks = (capture[first : first + size] for first in range(0, len(capture), size))
    names, makers = panel_names(show), panel_makers(tone_spacing_hz, max_gap_s)
    return plot_capture(blocks, new_detector, title, target, names, makers)[0]


def panel_names(show: str | Sequence[str]) -> list[str]:
    parts = show if isinstance(show, list | tuple) else [show]
    names = " ".join(map(str, parts)).replace(",", " ").lower().split()
    if not names or not set(names) <= set(PANELS):
        raise SettingError(f"cannot show {','.join(names)!r:.60}; choose from {', '.join(PANELS)}")
    return list(dict.fromkeys(names))


def plot_capture(
    blocks: Iterable[Capture],
    make_detector: Callable[[], Detector],
    title: str,
    path: Path | None,
    names: Sequence[str],
    makers: Mapping[str, Callable[[], Panel]],
) -> tuple[Figure, Watch | None]:
    """The picture, written as `path` names it, and what was found if a detector had to run.

    Score and presence are of every stream, and the other panels are of the busiest.
    """
    watch = Watch(make_detector) if set(names) & set(WATCHED_PANELS) else None
    panels: dict[Stream, dict[str, Panel]] = defaultdict(
        lambda: {name: makers[name]() for name in names if name not in WATCHED_PANELS}
    )
    scores: dict[Stream, Columns] = defaultdict(lambda: Columns(np.fmax))
    packets: Counter[Stream] = Counter()
    first_s = np.inf
    for block in blocks:
        packets[block.stream] += len(block)
        first_s = block.time_s.min(initial=first_s)
        if watch:
            verdicts = watch.process(block)
            scores[block.stream].add(verdicts.time_s, verdicts.score)
        for panel in panels[block.stream].values():
            panel.add(block)
    if not packets:
        raise CaptureError("there are no packets to draw")
    [(busiest, _)] = packets.most_common(1)
    heights = [2 if name in WATCHED_PANELS else 3 for name in names]
    with drawing(11, 1 + 0.9 * sum(heights)) as figure:
        rows = figure.subplots(len(names), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        heading = title or busiest.name
        figure.suptitle(f"{heading} (simulated)" if busiest.simulated else heading)
        for name, axes in zip(names, rows, strict=True):
            if watch and name == SCORE:
                _draw_scores(axes, scores.values(), watch, make_detector())
            elif watch and name == PRESENCE:
                _draw_presence(axes, watch)
            else:
                panels[busiest][name].draw(axes)
        if watch:
            figure.legend(loc="outside lower center", ncols=9, columnspacing=1.2)
        rows[0].set(title=busiest.name if title and panels[busiest] else "")
        if watch and watch.duration_s:
            # Shading and dots alone would leave out the time in which the room was clear.
            rows[-1].set_xlim(first_s, first_s + watch.duration_s)
        rows[-1].set(xlabel="time (s)")
        if path:
            with write_atomically(path) as file:
                figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
    return figure, watch


def _draw_scores(axes: Axes, scores: Iterable[Columns], watch: Watch, detector: Detector) -> None:
    for number, columns in enumerate(scores):
        label = None if number else "score"
        axes.plot(
            *columns.broken_at_gaps(columns.values), color=COLOURS[0], linewidth=1, label=label
        )
    axes.axhline(detector.threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    if (level := detector.confirming_threshold) != detector.threshold:
        axes.axhline(level, color=COLOURS[1], linestyle=":", linewidth=1, label="to confirm")
    events = watch.events()
    unconfirmed = [
        Span(e.start_s, e.end_s if e.confirmed_s is None else e.confirmed_s) for e in events
    ]
    shaded = (
        ("motion", unconfirmed, COLOURS[4]),
        ("confirmed", watch.alarms(), "#b2182b"),
        ("no data", [Span(gap.start_s, gap.end_s) for gap in watch.gaps()], COLOURS[7]),
    )
    for label, spans, colour in shaded:
        _shade(axes, spans, color=colour, alpha=0.25, label=label)
    axes.set(ylabel="score")


def _draw_presence(axes: Axes, watch: Watch) -> None:
    """Only time in which the room was clear stays blank."""
    _shade(axes, watch.presence(), color=COLOURS[2], alpha=0.25, label="someone there")
    hatched = {"facecolor": "#eeeeee", "edgecolor": COLOURS[7], "hatch": "///", "linewidth": 0.5}
    _shade(axes, watch.presence_gaps(), **hatched, label="cannot tell")
    time_s, per_min = np.reshape(watch.breathing(), (-1, 2)).T
    axes.plot(time_s, per_min, ".", color="black", label="breathing")
    axes.set(ylabel="presence; breaths a minute", ylim=(0, 40))


def _shade(axes: Axes, spans: Iterable[Span], **style: Any) -> None:
    bars = [(span.start_s, span.end_s - span.start_s) for span in spans]
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), **style)
