"""`Example`: what every method learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from stillroom.capture import Capture
from stillroom.errors import LabelError
from stillroom.labels import Label, check_cells, means_motion

TAKE = "take"
"""The column whose shared value marks the files of one take, as `stillroom record` writes it."""
TOGETHER = "together"
"""The column whose shared value marks files that separate receivers recorded at the same time."""
INCIDENT = "incident"
"""The column that marks the clips of an alarm, as the service writes it."""

Place = tuple[float, float]
"""x and y in metres."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Example:
    """What was recorded at one time, with its label: a clip or a long recording.

    >>> from stillroom.simulate import simulate
    >>> Example(pairs=simulate("walk", seconds=2).captures, label="motion")
    <Example: 'motion', 1 x 2.0 s>
    """

    pairs: Sequence[Capture]
    """One capture per transmitter-receiver pair, all on one clock, the busiest first."""
    label: str
    take: str = ""
    """Examples that share it are never parted by a split. Without one, it is a take by itself."""
    x_m: float | None = None
    y_m: float | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """Where `subject` is given, training also checks itself on people it has not seen."""
    origin: str = ""
    """Names the example in messages."""
    row: Label | None = None
    """The row of a label file that it came from."""

    def __post_init__(self) -> None:
        pairs = self.pairs if isinstance(self.pairs, Sequence) else ()
        if not pairs or not all(isinstance(pair, Capture) and len(pair) for pair in pairs):
            raise LabelError(f"{self.name}: pairs must be a list of captures that hold packets")
        check_cells(self, self.name)
        object.__setattr__(self, "take", "" if self.take is None else str(self.take))

    def __repr__(self) -> str:
        return f"<Example: {self.label!r}, {len(self.pairs)} x {self.pairs[0].duration_s:.1f} s>"

    @property
    def name(self) -> str:
        return self.origin or f"an example of {self.label!r}"

    @property
    def place(self) -> Place | None:
        return None if self.x_m is None or self.y_m is None else (self.x_m, self.y_m)

    @property
    def motion(self) -> bool:
        """Whether an intrusion detector should fire."""
        return means_motion(self.label, self.row.where if self.row else self.name)


def take_names(examples: Sequence[Example]) -> list[str]:
    """Each example's take, with a name of its own for one that has none."""
    return [
        one.take or one.groups.get(TAKE) or one.groups.get(TOGETHER) or f"example {number}"
        for number, one in enumerate(examples, 1)
    ]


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
