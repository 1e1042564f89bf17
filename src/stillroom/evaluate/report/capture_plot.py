"""One capture's amplitude, score and events over time, in memory that does not grow with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.detect.verdicts import GAP_S, Detector, Span
from stillroom.detect.watch import Watch
from stillroom.evaluate.report.page import COLOURS, drawing
from stillroom.files import write_atomically

MOST_COLUMNS = 3000
MOST_ROWS = 360


class _Columns:
    """Values over time, merged into ever wider columns so that their number stays bounded."""

    def __init__(self, merge: np.ufunc | None = None) -> None:
        self.time_s = np.empty(0)
        self.values: NDArray[Any] = np.empty(0)
        self.width_s = 0.005
        self.added = 0
        self._merge = merge

    def add(self, time_s: NDArray[np.float64], values: NDArray[Any]) -> None:
        if not len(time_s):
            return
        if self.added:
            values = np.concatenate([self.values, values])
        self.added += len(time_s)
        time_s = np.concatenate([self.time_s, time_s])
        while len(firsts := np.unique(time_s // self.width_s, return_index=True)[1]) > MOST_COLUMNS:
            self.width_s *= 2
        self.time_s = time_s[firsts]
        self.values = self._merge.reduceat(values, firsts) if self._merge else values[firsts]

    def broken_at_gaps(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """With a column of NaN where each gap begins, so that nothing is drawn across it."""
        after = np.flatnonzero(np.diff(self.time_s) > GAP_S + 2 * self.width_s) + 1
        time_s = np.insert(self.time_s, after, self.time_s[after - 1] + self.width_s)
        return time_s, np.insert(self.values, after, np.nan, axis=0)


def plot_capture(
    blocks: Iterable[Capture], make_detector: Callable[[], Detector], title: str, path: Path
) -> Watch:
    """Write the picture in the format that `path` names, and return what was found."""
    watch = Watch(make_detector)
    amplitudes: dict[Stream, _Columns] = defaultdict(_Columns)
    scores: dict[Stream, _Columns] = defaultdict(lambda: _Columns(np.fmax))
    for block in blocks:
        verdicts = watch.process(block)
        scores[block.stream].add(verdicts.time_s, verdicts.score)
        rows = block.csi.reshape(len(block), -1)
        amplitudes[block.stream].add(
            block.time_s, np.abs(rows[:, :: 1 + rows.shape[1] // MOST_ROWS])
        )
    busiest = max(amplitudes, key=lambda stream: amplitudes[stream].added)
    with drawing(11, 5.5) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        figure.suptitle(f"{title} (simulated)" if watch.simulated else title)
        _draw_amplitude(above, amplitudes[busiest], busiest)
        _draw_scores(below, scores.values(), watch, make_detector())
        figure.legend(loc="outside lower center", ncols=6)
        with write_atomically(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
    return watch


def _draw_amplitude(axes: Axes, columns: _Columns, stream: Stream) -> None:
    time_s, amplitude = columns.broken_at_gaps()
    with np.errstate(all="ignore"):
        # Relative to each packet's mean, or the receiver's gain steps would hide the room.
        level_db = np.ma.masked_invalid(20 * np.log10(amplitude.T / amplitude.mean(axis=1)))
    low_db, high_db = (
        np.percentile(level_db.compressed(), [2, 99.5]) if level_db.count() else (0, 1)
    )
    edges_s = np.append(time_s, time_s[-1] + columns.width_s)
    rows = np.arange(len(level_db) + 1)
    mesh = axes.pcolormesh(edges_s, rows, level_db, vmin=low_db, vmax=high_db, rasterized=True)
    axes.figure.colorbar(mesh, ax=axes, label="amplitude (dB from the packet's mean)", pad=0.01)
    axes.set(title=stream.name, ylabel="subcarriers, link by link", yticks=[])


def _draw_scores(axes: Axes, scores: Iterable[_Columns], watch: Watch, detector: Detector) -> None:
    for number, columns in enumerate(scores):
        label = None if number else "score"
        axes.plot(*columns.broken_at_gaps(), color=COLOURS[0], linewidth=1, label=label)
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
        bars = [(span.start_s, span.end_s - span.start_s) for span in spans]
        across = axes.get_xaxis_transform()
        axes.broken_barh(bars, (0, 1), transform=across, color=colour, alpha=0.25, label=label)
    axes.set(xlabel="time (s)", ylabel="score")
    axes.margins(x=0)
