"""`Example`: what a recogniser learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stillroom.capture import Capture


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """One labelled clip or long recording."""

    pairs: Sequence[Capture]
    """One capture per transmitter-receiver pair, all on one clock, the busiest first."""
    label: str
    x_m: float | None = None
    y_m: float | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """Where `subject` is given, training also checks itself on people it has not seen."""
    origin: str = ""
    """Names the example in messages."""

    @property
    def name(self) -> str:
        return self.origin or f"an example of {self.label!r}"

    @property
    def place(self) -> tuple[float, float] | None:
        return None if self.x_m is None or self.y_m is None else (self.x_m, self.y_m)
