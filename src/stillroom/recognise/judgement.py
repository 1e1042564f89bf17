"""What a recognition method provides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from stillroom.recognise.frames import Floats, Frames
from stillroom.recognise.stored import Arrays


class CommonSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    window_packets: int | None = Field(None, ge=1, le=10_000)
    """Packets per window; by default from the lengths of the examples."""
    packets: int | None = Field(None, ge=1)
    """Train on only the first so many packets of each example."""
    subcarriers: int | None = Field(None, ge=1, le=256)
    """Keep only so many evenly spaced tones."""
    anchor: str = "empty"
    """The class whose drift is followed on a stream, if there is one of that name."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Fitted:
    arrays: Arrays
    summary: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Judgement:
    """One row per window."""

    logits: Floats
    """`(window, class)`; their softmax is calibrated."""
    strangeness: Floats
    """`(window, class)`; above 1, the window is unlike that class's examples."""
    places: Floats | None = None
    """`(window, 2)` in metres, from a method that estimates them by itself."""


class Judge(Protocol):
    def __call__(self, windows: Sequence[Frames]) -> Judgement: ...
