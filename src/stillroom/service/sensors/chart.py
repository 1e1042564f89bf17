"""Packets and verdicts, thinned to what a screen can show."""

import math

import numpy as np

from stillroom.detect.verdicts import GAP_S, State
from stillroom.service.schemas import ChartRows
from stillroom.service.sensors.history import HistoryPart

ROWS_PER_S = 10
MAX_COLUMNS = 64
FLOOR_DB = -60.0


def no_chart_rows(threshold: float) -> ChartRows:
    return ChartRows(
        time_s=[], amplitude_db=[], score=[], motion=[], confirmed=[], threshold=threshold
    )


def chart_rows(part: HistoryPart, threshold: float, after_s: float | None = None) -> ChartRows:
    """Each row is the first packet of a tenth of a second, so later calls continue earlier ones."""
    capture, verdicts = part
    slots = np.floor(capture.time_s * ROWS_PER_S)
    last_shown = -np.inf if after_s is None else np.floor(after_s * ROWS_PER_S)
    rows = capture[(np.diff(slots, prepend=-np.inf) > 0) & (slots > last_shown)]
    if not len(rows):
        return no_chart_rows(threshold)

    power = np.nan_to_num(rows.amplitude.astype(np.float64) ** 2, posinf=0.0).mean(axis=1)
    power = power[:, :: math.ceil(power.shape[1] / MAX_COLUMNS)]
    # The receiver's gain control moves all tones together, and says nothing about the room.
    power /= np.maximum(power.mean(axis=1, keepdims=True), np.finfo(float).tiny)
    amplitude_db = 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))

    latest = np.searchsorted(verdicts.time_s, rows.time_s, side="right")
    holds = rows.time_s - np.append(-np.inf, verdicts.time_s)[latest] <= GAP_S
    scores = np.where(holds, np.append(np.nan, verdicts.score)[latest], np.nan)
    states = holds * np.append(State.NO_DATA, verdicts.state)[latest]

    def reaches(tier: State) -> list[bool]:
        # A clip that was cut at the alarm has all of its motion after the last row's packet.
        slots = np.floor(verdicts.time_s[verdicts.state >= tier] * ROWS_PER_S)
        return [*map(bool, (states >= tier) | np.isin(np.floor(rows.time_s * ROWS_PER_S), slots))]

    return ChartRows(
        time_s=rows.time_s.tolist(),
        amplitude_db=amplitude_db.round(1).tolist(),
        score=[finite(score) for score in scores.tolist()],
        motion=reaches(State.MOTION),
        confirmed=reaches(State.CONFIRMED),
        threshold=threshold,
    )


def finite(value: float) -> float | None:
    """JSON has no NaN."""
    return round(value, 4) if math.isfinite(value) else None
