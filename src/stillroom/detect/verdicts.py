"""What every detection method takes and gives."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture

Mode = Literal["away", "home"]

GAP_S = 3.0
"""A stream that is silent for longer has a gap. At 2 packets/s this is five lost in a row."""


class State(IntEnum):
    """Ordered so that the state of several streams is the greatest of theirs."""

    NO_DATA = 0
    QUIET = 1
    MOTION = 2


class Span(NamedTuple):
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True, eq=False)
class Verdicts:
    """A detector's decisions, in time order. Each holds until the next, for at most `GAP_S`."""

    time_s: NDArray[np.float64]
    """The time of the packet at which each was made."""
    score: NDArray[np.float64]
    """Greater means more like motion; NaN where the state is `NO_DATA`."""
    state: NDArray[np.int8]
    """`State` values."""


class Detector(Protocol):
    """Watches one stream: causal, driven by packet time, and blind to how blocks are cut."""

    @property
    def threshold(self) -> float:
        """The score above which motion begins."""

    def process(self, block: Capture) -> Verdicts: ...


class Example(NamedTuple):
    """A labelled stretch of one stream, for training."""

    capture: Capture
    motion: bool
    recording: str
    """Examples that share it are never split between training and validation at random."""
