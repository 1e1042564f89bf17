"""What every detection method gives."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S as GAP_S
from stillroom.capture import Capture
from stillroom.methods.contract import Output, Processor, StreamCheck
from stillroom.signal.windows import cut_evenly

PIECE_S = 10.0
"""Labelled spans are scored in pieces of this length or a little more."""


class State(IntEnum):
    """Ordered so that the state of several streams is the greatest of theirs."""

    NO_DATA = 0
    QUIET = 1
    MOTION = 2
    """Something moves. It is quick, and suits lights."""
    CONFIRMED = 3
    """The motion was taken for a person. Only this raises an alarm."""


class Presence(IntEnum):
    """Whether someone is there, moving or not. From `HELD` on, they are.

    Ordered so that the presence of several streams is the greatest of theirs.
    """

    UNKNOWN = 0
    """The link is too poor to tell, has only just begun, or runs a method that cannot tell."""
    CLEAR = 1
    HELD = 2
    """There is no sign of life now, but there was one, and nothing says that they have left."""
    STIRRING = 3
    """They move, be it only a little."""
    BREATHING = 4


class Span(NamedTuple):
    start_s: float
    end_s: float


def piece_edges_s(span: Span) -> NDArray[np.float64]:
    """Equal pieces of `PIECE_S` or a little more; a span of up to twice that is one piece."""
    starts_s = cut_evenly(span.end_s - span.start_s, PIECE_S)[:, 0]
    return np.append(span.start_s + starts_s, span.end_s)


@dataclass(slots=True, eq=False)
class Verdicts:
    """A detector's decisions, in time order. Each holds until the next, for at most `GAP_S`."""

    time_s: NDArray[np.float64]
    """The time of the packet at which each was made."""
    score: NDArray[np.float64]
    """Greater means more like motion; NaN where the state is `NO_DATA`."""
    state: NDArray[np.int8]
    """`State` values."""
    reason: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    """`Reason` values: the cause of `NO_DATA`, or else what is seen that is no person."""
    ripple_hz: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The frequency of a `Reason.RIPPLE`; otherwise, or where it is unknown, 0."""
    presence: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    """`Presence` values. They raise no alarm."""
    breaths_per_min: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The breathing rate while it can be trusted, and otherwise 0."""

    def __post_init__(self) -> None:
        """A method need give no more than the first three."""
        count = len(self.state)
        if len(self.reason) != count:
            self.reason = np.zeros(count, np.int8)
        if len(self.ripple_hz) != count:
            self.ripple_hz = np.zeros(count, np.float32)
        if len(self.presence) != count:
            self.presence = np.zeros(count, np.int8)
        if len(self.breaths_per_min) != count:
            self.breaths_per_min = np.zeros(count, np.float32)

    @property
    def columns(self) -> tuple[NDArray[Any], ...]:
        """All of its arrays, in the order in which it takes them."""
        return _columns_of(self)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Self:
        return type(self)(*(column[chosen] for column in self.columns))

    @classmethod
    def join(cls, parts: Sequence["Verdicts"]) -> Self:
        """Consecutive verdicts on one stream, as one."""
        return cls(*map(np.concatenate, zip(*map(_columns_of, parts), strict=True)))


_columns_of = attrgetter(*(column.name for column in fields(Verdicts)))
NO_VERDICTS = Verdicts(np.empty(0), np.empty(0), np.empty(0, np.int8))
_OUTPUTS = ("motion", "confirmed", "presence", "breaths_per_min")


class Detector(Processor[Verdicts]):
    """The processor of an intrusion method. It watches one stream.

    Its outputs are `motion`, `confirmed`, `presence` and `breaths_per_min`. A method with one tier
    confirms its motion at once.
    """

    threshold: float
    """The score above which motion begins."""
    calm_until_s = -math.inf
    """No packet before this time can begin or confirm motion, so a live one need not be hurried."""

    @property
    def confirming_threshold(self) -> float:
        """The score above which motion is confirmed."""
        return self.threshold

    def __init__(self) -> None:
        self._stream = StreamCheck()
        self._latest = NO_VERDICTS

    @abstractmethod
    def judge(self, block: Capture) -> Verdicts:
        """The verdicts on a block that holds packets and goes on from the last."""

    def process(self, block: Capture) -> Verdicts:
        if not self._stream.admit(block):
            return NO_VERDICTS
        verdicts = self.judge(block)
        if len(verdicts.time_s):
            self._latest = verdicts
        return verdicts

    @property
    def outputs(self) -> Mapping[str, Output | None]:
        outputs: dict[str, Output | None] = dict.fromkeys(_OUTPUTS)
        if not len((latest := self._latest).state):
            return outputs
        if (state := latest.state[-1]) != State.NO_DATA:
            score = float(latest.score[-1])
            outputs["motion"] = Output(bool(state >= State.MOTION), score)
            outputs["confirmed"] = Output(bool(state == State.CONFIRMED), score)
        if (presence := latest.presence[-1]) != Presence.UNKNOWN:
            outputs["presence"] = Output(bool(presence >= Presence.HELD), float(presence))
        if per_min := float(latest.breaths_per_min[-1]):
            outputs["breaths_per_min"] = Output(per_min, float(presence))
        return outputs
