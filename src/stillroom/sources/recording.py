"""Saving what a live source delivers as capture files."""

import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillroom.capture import Capture, Stream, concatenate
from stillroom.formats.writing import write

PART_S = 600.0
PART_BYTES = 64 << 20
"""A long recording is saved in parts, which bounds both memory and what a power cut loses."""


class SavedFile(NamedTuple):
    """One file of a take."""

    path: Path
    stream: Stream
    packets: int
    duration_s: float
    is_main: bool
    """It is the busiest stream of its sender."""


class TakeWriter:
    """One stretch of recording. The busiest stream goes to `path`; no file is ever replaced."""

    def __init__(self, path: Path) -> None:
        self.saved: list[SavedFile] = []
        self._path = path
        self._blocks: dict[Stream, list[Capture]] = {}
        self._bytes = 0

    def add(self, block: Capture) -> None:
        """Hold the block, and save a part if it is full."""
        held = self._blocks.get(block.stream)
        if held and not np.array_equal(held[0].subcarriers, block.subcarriers):
            self.save()  # A radio that reconnects may come back with other tones.
        blocks = self._blocks.setdefault(block.stream, [])
        blocks.append(block)
        self._bytes += block.csi.nbytes
        if self._bytes >= PART_BYTES or block.time_s[-1] - blocks[0].time_s[0] >= PART_S:
            self.save()

    def save(self) -> None:
        """Write what is held, one file per stream, on one clock that starts at zero."""
        captures = sorted(map(concatenate, self._blocks.values()), key=len, reverse=True)
        self._blocks, self._bytes = {}, 0
        start_s = min((capture.time_s[0] for capture in captures), default=0.0)
        senders = set()
        for capture in captures:
            path, stream = self._free_path(), capture.stream
            write(replace(capture, time_s=capture.time_s - start_s), path)
            is_main = stream.sender not in senders
            self.saved.append(SavedFile(path, stream, len(capture), capture.duration_s, is_main))
            senders.add(stream.sender)

    def _free_path(self) -> Path:
        path = self._path
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))
