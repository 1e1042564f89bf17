"""Finds the columns that tell a packet's sender, signal strength and length."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stillroom.errors import CaptureError
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.text.columns import Column, chosen_column
from stillroom.formats.tables.text.runs import Run

SENDER_NAME = re.compile(
    r"(\w+ )?(node|device|dev|board|sensor|receiver|sender|transmitter|esp|esp 32)( (id|name))?"
    r"|(rx|tx|link|ap|anchor|source|src) (id|name|ip)|(src |source |tx )?(mac|ip)( addr\w*)?|port"
)
ANTENNA_NAME = re.compile(r"(rx |tx )?(ant|antenna|core|link|chain|stream|rx|tx)( (index|idx))?")
_RECEIVING_WORDS = {"dst", "dest", "destination", "dmac", "da", "bssid", "to"}
_LENGTH_WORDS = {"len", "length", "n", "count", "size", "num"}
_MOST_NODES = 16


def find_senders(
    columns: Sequence[Column], others: Sequence[Column], options: ReadOptions, *, is_esp32: bool
) -> list[Column]:
    """Those that keep streams apart: the sender first, then the receiving node or antenna."""
    if choice := options.get("sender_column"):
        column = chosen_column(columns, choice, "--sender-column")
        return [column] if column else []
    addresses = [c for c in others if c.is_address and _RECEIVING_WORDS.isdisjoint(c.words)]
    addresses = addresses or [c for c in others if c.is_address and "bssid" in c.words]
    # An unnamed second address is the frame's destination.
    found = addresses[:1] + [column for column in addresses[1:] if column.name]
    for column in others:
        title = " ".join(column.words)
        # An ESP32 has one chain, whichever antenna it is switched to.
        is_antenna = ANTENNA_NAME.fullmatch(title) and not (is_esp32 and title == "ant")
        if (
            SENDER_NAME.fullmatch(title) or is_antenna or _takes_turns(column)
        ) and not column.is_address:
            distinct = len(set(column.cells))
            is_few = distinct <= _MOST_NODES and distinct <= max(len(column.cells) // 2, 1)
            found += [column] * (is_few and any(column.some_cells) and not column.list_spelling)
    return found


def _takes_turns(column: Column) -> bool:
    """Whether a column with a vague name, or none, has ids that alternate as no labels do."""
    is_vague = column.words in (["id"], ["name"], ["source"], ["src"], ["from"])
    if not (is_vague or not (column.name or column.is_numeric)) or ":" in column.cells[0]:
        return False
    changes = sum(earlier != later for earlier, later in pairwise(column.cells))
    return changes >= max(10, len(column.cells) / 4)


def find_rssi(
    columns: Sequence[Column], others: Sequence[Column], options: ReadOptions
) -> Column | None:
    """By its name, or else the first unnamed column with a received signal's dBm."""
    if choice := options.get("rssi_column"):
        column = chosen_column(columns, choice, "--rssi-column")
        if column and np.isnan(column.numbers).all():
            raise CaptureError(f"{column} holds no numbers, but {column.some_cells[0][:40]!r}")
        return column
    for column in others:
        if column.words in (["rssi"], ["rssi", "dbm"]) and not column.list_spelling:
            return column

    def is_dbm(column: Column, lowest: float) -> bool:
        return bool(((column.numbers >= lowest) & (column.numbers <= -5)).mean() > 0.8)

    named = [c for c in others if {"rssi", "rss", "signal"} & set(c.words) and is_dbm(c, -110)]
    unnamed = [c for c in others if not c.name and is_dbm(c, -89)]  # below is the noise floor
    return next(iter(named or unnamed), None)


def find_length(others: Sequence[Column], run: Run) -> tuple[Column, float] | None:
    """A column that counts each row's values, and how many numbers it counts as one."""
    rows = np.concatenate([rows for rows, _ in run.groups])
    lengths = np.concatenate([[numbers.shape[1]] * len(own) for own, numbers in run.groups])
    for column in others[::-1]:
        if column.is_numeric and (not column.name or _LENGTH_WORDS & set(column.words)):
            for factor in (1, 2, 0.5):
                if (column.numbers[rows] * factor == lengths).mean() > 0.8:
                    return column, factor
    return None
