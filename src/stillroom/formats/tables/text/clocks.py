"""Finds a table's clock and its unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S
from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import U32_MICROSECONDS_NS
from stillroom.formats.options import TIME_UNITS_S, ReadOptions
from stillroom.formats.tables.names import TIME_NAMES, is_time_name, words_of
from stillroom.formats.tables.text.cells import moment_s
from stillroom.formats.tables.text.columns import Column, chosen_column
from stillroom.formats.tables.time_units import (
    ASK_FOR_RATE,
    UNIX_S,
    may_be_seconds,
    named_unit,
    unix_unit,
)

_PLAIN_NAMES = [words_of(name) for name in TIME_NAMES]
_ESP32_CLOCK = ["local", "timestamp"]
"""As the firmwares name theirs, and some scripts the computer's."""
_ESP32_SHORTEST_STEP_US = 500
_USUAL_INTERVAL_S = (0.0035, 0.999)
"""Less than a factor of 1000 wide, so that only one unit can fit."""
_DAY_S = 86_400
_IN_ORDER = 0.9


@dataclass(frozen=True)
class TableClock:
    """A column of time stamps."""

    column: Column
    unit: str | None
    """A key of `TIME_UNITS_S`, or `date`; None if it is unclear."""
    evidence: str = ""
    """What told the unit."""
    fraction: "TableClock | None" = None
    """Another column with the parts of each second."""

    def stamps_s(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """NaN for a cell that holds none."""
        if self.unit == "date":
            return np.array([moment_s(cell) for cell in cells])
        unit_s = TIME_UNITS_S[self.unit or "s"]
        return np.array([self.column.number_in(cell) * unit_s for cell in cells])

    @property
    def sample_s(self) -> NDArray[np.float64]:
        """Of the first rows."""
        return self.stamps_s(self.column.cells)

    @property
    def is_wall_clock(self) -> bool:
        """Whether all the senders of a log must share it."""
        return self.unit == "date" or _middle(self.sample_s) > UNIX_S[0]

    @property
    def period_ns(self) -> int:
        """When it may wrap; 0 if it never does."""
        if self.unit == "date":
            return _DAY_S * 10**9 * (_middle(self.sample_s) <= _DAY_S)
        is_short = _middle(self.sample_s) * 1e9 < U32_MICROSECONDS_NS
        return U32_MICROSECONDS_NS * (self.unit == "us" and is_short)

    def is_in_order(self, senders: Sequence[object] | None = None) -> bool:
        """Over all the first rows, or within those of each sender."""
        steps = _steps(self.sample_s, senders)
        return bool((steps >= 0).sum() >= min(_IN_ORDER * len(steps), max(len(steps) - 1, 1)))

    def is_split(self, senders: Sequence[object]) -> bool:
        """Whether the senders' stamps are too far apart to come from one clock."""
        together, apart = _steps(self.sample_s, None), _steps(self.sample_s, senders)
        return bool((together < -GAP_S / 10).sum() > (apart < -GAP_S / 10).sum())

    def interval_s(self, senders: Sequence[object]) -> float:
        """The median between a sender's rows."""
        return max(_middle(_steps(self.sample_s, senders)), 0)


def find_clock(
    columns: Sequence[Column],
    others: Sequence[Column],
    senders: Sequence[object],
    options: ReadOptions,
) -> TableClock | None:
    """Among the `others`, which hold no CSI. `senders` tells the first rows' senders apart."""
    unit = options.get("time_unit")
    if choice := options.get("time_column"):
        if not (column := chosen_column(columns, choice, "--time-column")):
            return None
        if not (clock := _as_clock(column, senders, unit)):
            raise CaptureError(_holds_no_times(column))
        return clock
    clocks = _clocks_among(others, senders, unit)
    for column in others if not clocks else ():
        if column.words in _PLAIN_NAMES and all(column.some_cells):
            raise CaptureError(f"{_holds_no_times(column)}; {ASK_FOR_RATE}")
    clocks = _with_fractions(clocks, others, senders) or clocks
    spans_s = [_span_s(clock) for clock in clocks if clock.is_wall_clock and clock.is_in_order()]

    def merit(clock: TableClock) -> tuple[float, ...]:
        steps = _steps(clock.sample_s, senders)
        moving = float((steps > 0).mean()) if len(steps) else 0
        agrees = not spans_s or abs(_span_s(clock) - max(spans_s)) <= 1.5 + max(spans_s) / 5
        # A radio's clock is steadier than that of the computer which logs its lines.
        jitter = np.abs(steps - _middle(steps)).mean() / (abs(steps).mean() or 1) if moving else 0
        return (
            clock.column.words == ["time", "s"],
            moving > 0,
            clock.unit is not None,
            agrees or not max(spans_s),
            clock.is_in_order(),
            clock.column.words == _ESP32_CLOCK and clock.evidence == "by its name",
            round(moving, 1),
            clock.unit == "us" and not clock.is_wall_clock,
            -round(jitter, 2),
        )

    return max(clocks, key=merit, default=None)


def find_wall_clock(others: Sequence[Column], senders: Sequence[object]) -> TableClock | None:
    """The finest that tells the date too."""
    clocks = _clocks_among(others, senders, None)
    clocks = [*_with_fractions(clocks, others, senders), *clocks]
    dated = (clock for clock in clocks if clock.unit and _middle(clock.sample_s) > UNIX_S[0])
    return max(dated, key=lambda c: (bool(c.fraction), len(set(c.column.cells))), default=None)


def _clocks_among(
    columns: Sequence[Column], senders: Sequence[object], unit: str | None
) -> list[TableClock]:
    clocks = (_as_clock(column, senders, unit) for column in columns)
    return [clock for clock in clocks if clock and _is_meant_as_clock(clock, senders)]


def _holds_no_times(column: Column) -> str:
    return f"{column} holds neither numbers nor times, but {column.some_cells[-1][:40]!r}"


def _with_fractions(
    clocks: Sequence[TableClock], others: Sequence[Column], senders: Sequence[object]
) -> list[TableClock]:
    """Whole seconds that are followed by their parts, as in `tv_sec,tv_usec`."""
    following = {column.index - 1: column for column in others}
    return [
        replace(clock, fraction=parts)
        for clock in clocks
        if clock.unit
        and (np.floor(clock.sample_s) == clock.sample_s).all()
        and clock.column.index in following
        if (parts := _as_clock(following[clock.column.index], senders, None))
        if parts.evidence == "by its name" and 0 <= parts.sample_s.min() < parts.sample_s.max() < 1
    ]


def _as_clock(column: Column, senders: Sequence[object], unit: str | None) -> TableClock | None:
    if not column.is_numeric:
        dates = sum(moment_s(cell) >= 0 for cell in column.some_cells)
        return TableClock(column, "date") if 2 * dates >= len(column.some_cells) else None
    if unit:
        return TableClock(column, unit, "as given")
    if named := named_unit(column.words):
        return TableClock(column, named, "by its name")
    steps = _steps(column.numbers, senders)
    moves = steps[steps > 0]
    # A coarse clock, or one that is read in bursts, stands still between its steps.
    step = float(np.median(moves)) * len(moves) / len(steps) if len(moves) else 0.0
    if unix := unix_unit(_middle(column.numbers), step):
        return TableClock(column, unix, "as Unix time")
    if column.words == _ESP32_CLOCK and step >= _ESP32_SHORTEST_STEP_US:
        return TableClock(column, "us", "by its name")
    for name, unit_s in TIME_UNITS_S.items():
        is_usual = _USUAL_INTERVAL_S[0] < step * unit_s < _USUAL_INTERVAL_S[1]
        if is_usual or (name == "s" and may_be_seconds(step) and not _is_counter(steps)):
            return TableClock(column, name, "by its steps")
    return TableClock(column, None)


def _is_counter(steps: NDArray[np.float64]) -> bool:
    return bool(len(steps) and np.median(steps) == 1)


def _is_meant_as_clock(clock: TableClock, senders: Sequence[object]) -> bool:
    column = clock.column
    if column.words in _PLAIN_NAMES:
        return True
    steps = _steps(clock.sample_s, senders)
    if len(steps) and not clock.is_in_order(senders):
        return False
    if clock.unit == "date" or is_time_name(column.name):
        return True
    if clock.evidence == "as Unix time" or named_unit(column.words):
        return bool(steps.any()) or clock.is_wall_clock
    if column.name or len(steps) < 5 or (steps > 0).mean() < _IN_ORDER:
        return False
    # Without a name, whole numbers in small or even steps may as well count packets.
    own = _steps(column.numbers, senders)
    is_timed = (own % 1).any() or np.median(own) >= 2000 or (np.median(own) >= 5 and np.ptp(own))
    return bool(is_timed or clock.evidence == "as given")


def _steps(stamps: NDArray[np.float64], senders: Sequence[object] | None) -> NDArray[np.float64]:
    last: dict[object, float] = {}
    steps = []
    for stamp, sender in zip(stamps.tolist(), senders or [None] * len(stamps), strict=True):
        if np.isfinite(stamp):
            if sender in last:
                steps.append(stamp - last[sender])
            last[sender] = stamp
    return np.array(steps)


def _span_s(clock: TableClock) -> float:
    """Without its longest step, which may be to a garbled stamp."""
    return float(np.sort(_steps(clock.sample_s, None).clip(min=0))[:-1].sum())


def _middle(values: NDArray[np.float64]) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else 0.0
