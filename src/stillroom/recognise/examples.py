"""`Example`: what a recogniser learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from stillroom.capture import Capture

TOGETHER = "together"
"""The column whose shared value marks files that separate receivers recorded at the same time."""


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


def side_by_side(files: Sequence[Sequence[Capture]]) -> list[Capture]:
    """The busiest stream of each of several files, as the pairs of one recording.

    Where their senders do not tell them apart, their order does.
    """
    pairs = [streams[0] for streams in files]
    if len({pair.stream.sender for pair in pairs}) == len(pairs):
        return pairs
    return [
        replace(pair, stream=replace(pair.stream, sender=f"file {number}"))
        for number, pair in enumerate(pairs, 1)
    ]


def joined(examples: Sequence[Example]) -> list[Example]:
    """Make one example of those with the same label and the same value of `TOGETHER`."""
    sets: dict[object, list[Example]] = {}
    for example in examples:
        mark = example.groups.get(TOGETHER)
        sets.setdefault((mark, example.label) if mark else id(example), []).append(example)
    return [
        replace(own[0], pairs=side_by_side([one.pairs for one in own])) if own[1:] else own[0]
        for own in sets.values()
    ]
