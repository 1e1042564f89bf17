"""The coloured panels of a capture's plot. Each takes one stream's blocks, in bounded memory."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from stillroom import signal
from stillroom.capture import GAP_S, Capture, concatenate
from stillroom.errors import CaptureError
from stillroom.signal.checks import require_positive

MOST_COLUMNS = 3000
MOST_ROWS = 360

_VALUES_PER_SPECTROGRAM = 2**22
_RANGE_DB = 40


class Columns:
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

    def broken_at_gaps(self, values: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """With a column of NaN where each gap begins, so that nothing is drawn across it."""
        after = np.flatnonzero(np.diff(self.time_s) > GAP_S + 2 * self.width_s) + 1
        time_s = np.insert(self.time_s, after, self.time_s[after - 1] + self.width_s)
        return time_s, np.insert(values, after, np.nan, axis=0)


class Panel(Protocol):
    def add(self, block: Capture) -> None: ...
    def draw(self, axes: Axes) -> None: ...


class AmplitudePanel:
    def __init__(self) -> None:
        self._columns = Columns()

    def add(self, block: Capture) -> None:
        self._columns.add(block.time_s, np.abs(_rows(block.csi)))

    def draw(self, axes: Axes) -> None:
        amplitude = self._columns.values
        with np.errstate(all="ignore"):
            # Relative to each packet's mean, or the receiver's gain steps would hide the room.
            level_db = 20 * np.log10(amplitude / amplitude.mean(axis=1, keepdims=True))
        limits_db = _percentiles(level_db, 2, 99.5)
        _paint(axes, self._columns, level_db, "amplitude (dB from the packet's mean)", limits_db)
        axes.set(ylabel="subcarriers, link by link", yticks=[])


class _PacketPanel:
    """Keeps one whole packet for each column."""

    def __init__(self) -> None:
        self._columns = Columns()

    def add(self, block: Capture) -> None:
        self._columns.add(block.time_s, block.csi)
        self._subcarriers, self._stream = block.subcarriers, block.stream

    def _packets(self) -> Capture:
        csi, time_s = self._columns.values, self._columns.time_s
        return Capture(csi=csi, time_s=time_s, subcarriers=self._subcarriers, stream=self._stream)


class PhasePanel(_PacketPanel):
    def draw(self, axes: Axes) -> None:
        phase = np.angle(_rows(signal.clean_phase(self._packets()).csi))
        _, most = _percentiles(np.abs(phase), 0, 99)
        _paint(axes, self._columns, phase, "cleaned phase (rad)", (-most, most), colours="coolwarm")
        axes.set(ylabel="subcarriers, link by link", yticks=[])


class DelayPanel(_PacketPanel):
    def __init__(self, tone_spacing_hz: float | None) -> None:
        super().__init__()
        self._tone_spacing_hz = tone_spacing_hz

    def draw(self, axes: Axes) -> None:
        found = signal.impulse_response(self._packets(), tone_spacing_hz=self._tone_spacing_hz)
        power = (np.abs(found.taps) ** 2).mean(axis=1)
        with np.errstate(all="ignore"):
            level_db = 10 * np.log10(power / power.max(axis=1, keepdims=True))
        label = "power (dB from the packet's peak)"
        _paint(axes, self._columns, level_db, label, (-_RANGE_DB, 0), rows=1e9 * found.delay_s)
        axes.set(ylabel="delay after the strongest path (ns)")


class DopplerPanel:
    def __init__(self, max_gap_s: float | None) -> None:
        self._max_gap_s = max_gap_s
        self._columns = Columns(np.fmax)
        self._waiting: list[Capture] = []
        self._values = 0
        self._found: signal.Spectrogram | None = None
        self._problem: CaptureError | None = None

    def add(self, block: Capture) -> None:
        self._waiting.append(block)
        self._values += block.csi.size
        if self._values > _VALUES_PER_SPECTROGRAM:
            self._transform()

    def _transform(self) -> None:
        packets = concatenate(self._waiting)
        intervals_s = np.diff(packets.time_s, prepend=-np.inf, append=np.inf)
        bounds = np.flatnonzero(intervals_s > max(GAP_S, self._max_gap_s or 0))
        for run in map(slice, bounds, bounds[1:]):
            try:
                rate_hz = self._found.rate_hz if self._found else None
                self._found = found = signal.doppler_spectrogram(
                    packets[run], rate_hz=rate_hz, max_gap_s=self._max_gap_s
                )
            except CaptureError as error:  # A fault only if no other stretch will do.
                self._problem = error if run.stop - run.start > 1 else self._problem or error
                continue
            is_new = found.time_s > self._columns.time_s.max(initial=-np.inf)
            self._columns.add(found.time_s[is_new], found.power[is_new])
        # The next windows begin in these packets.
        overlap_s = 2 * self._found.window_s if self._found else GAP_S
        tail = packets.between(packets.time_s[-1] - overlap_s, np.inf)
        self._waiting, self._values = [tail[-1 - _VALUES_PER_SPECTROGRAM // tail.csi[0].size :]], 0

    def draw(self, axes: Axes) -> None:
        if self._values:
            self._transform()
        if not (found := self._found):
            raise self._problem or CaptureError("there are no packets")
        with np.errstate(all="ignore"):
            level_db = 10 * np.log10(self._columns.values.clip(min=1e-12))
        low_db, high_db = _percentiles(level_db, 30, 99.8)
        # In a still room, a scale that fitted the noise would make it look like motion.
        limits_db = (low_db, max(high_db, low_db + _RANGE_DB / 2))
        label = "power (dB from the channel's)"
        _paint(axes, self._columns, level_db, label, limits_db, rows=found.doppler_hz, centred=True)
        axes.set(ylabel=f"Doppler shift (Hz, {'+ approaching' if found.signed else 'unsigned'})")


def panel_makers(
    tone_spacing_hz: float | None = None, max_gap_s: float | None = None
) -> dict[str, Callable[[], Panel]]:
    require_positive(tone_spacing_hz=tone_spacing_hz, max_gap_s=max_gap_s)
    return {
        "amplitude": AmplitudePanel,
        "phase": PhasePanel,
        "doppler": lambda: DopplerPanel(max_gap_s),
        "delay": lambda: DelayPanel(tone_spacing_hz),
    }


def _rows(csi: NDArray[Any]) -> NDArray[Any]:
    rows = csi.reshape(len(csi), -1)
    return rows[:, :: 1 + rows.shape[1] // MOST_ROWS]


def _percentiles(values: NDArray[Any], low: float, high: float) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    lower, upper = np.percentile(finite, [low, high]) if len(finite) else (0, 1)
    return lower, upper


def _paint(
    axes: Axes,
    columns: Columns,
    values: NDArray[Any],
    label: str,
    limits: tuple[float, float],
    *,
    rows: NDArray[Any] | None = None,
    colours: str = "viridis",
    centred: bool = False,
) -> None:
    """`values` is `(column, row)`, and `rows` holds the evenly spaced middle of each row."""
    time_s, values = columns.broken_at_gaps(values)
    step_s = np.median(np.diff(time_s)) if centred and len(time_s) > 1 else columns.width_s
    edges_s = np.append(time_s, time_s[-1] + step_s) - centred * step_s / 2
    if rows is None:
        edges = np.arange(values.shape[1] + 1.0)
    else:
        edges = rows[0] + (rows[1] - rows[0]) * (np.arange(len(rows) + 1) - 0.5)
    shown = np.ma.masked_invalid(values.T)
    mesh = axes.pcolormesh(edges_s, edges, shown, clim=limits, cmap=colours, rasterized=True)
    axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.01)
