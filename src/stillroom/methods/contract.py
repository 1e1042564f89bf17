"""What every method provides: typed settings, a way to learn, and a processor for a stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar, cast, get_args

from stillroom.capture import Capture
from stillroom.errors import CaptureError, ModelError, SettingError
from stillroom.methods.model import Model, Task
from stillroom.signal.stored import Arrays

if TYPE_CHECKING:
    from stillroom.methods.examples import Example
    from stillroom.methods.settings import Settings

Mode = Literal["away", "home"]

DEFAULT_SENSITIVITY = 5.0
MAX_SENSITIVITY = 10.0

News = TypeVar("News")
OwnSettings = TypeVar("OwnSettings", bound="Settings")


@dataclass(frozen=True)
class Tuning:
    """What may change while a processor runs."""

    mode: Mode = "away"
    """`away` fires on anyone; `home` on walking, but not on someone in bed."""
    sensitivity: float = DEFAULT_SENSITIVITY
    """From 0 (strong motion only) to 10 (the faintest, with more false alarms)."""

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise SettingError(f"unknown mode {self.mode!r}; choose away or home")
        level: object = self.sensitivity
        if not (isinstance(level, Real) and 0 <= self.sensitivity <= MAX_SENSITIVITY):
            raise SettingError(f"sensitivity runs from 0 to {MAX_SENSITIVITY:g}, not {level}")

    def covers(self, other: "Tuning") -> bool:
        """Whether whatever counts as motion under `other` counts under this one too."""
        return self.mode in ("away", other.mode) and self.sensitivity >= other.sensitivity


class Output(NamedTuple):
    """What a processor says now under one name, such as `motion` or `activity`."""

    value: bool | str | float
    score: float
    """How sure it is: a detector's score, or a recogniser's confidence."""
    x_m: float | None = None
    y_m: float | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The action or position in one whole clip."""

    label: str
    """The likeliest of the trained classes, even when `unknown`."""
    confidence: float
    probabilities: Mapping[str, float]
    strangeness: float = 0.0
    """How unlike that class's examples the clip is; nearly all held-out ones stay under 1."""
    unknown: bool = False
    """Too far from those fingerprints or, for an action, too much like several classes."""
    x_m: float | None = None
    y_m: float | None = None
    place_confidence: float | None = None
    """Of the place, where a model of actions has a second classifier for it."""


class StreamCheck:
    """Refuses a block that does not go on from the last: compiled code trusts that it does."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._last_s = -math.inf

    def admit(self, block: Capture) -> bool:
        """Whether it holds any packets."""
        if not isinstance(block, Capture):
            raise CaptureError(f"expected a Capture, not {type(block).__name__}")
        if not len(time_s := block.time_s):
            return False
        shape = block.csi.shape[1:]
        if self._shape and shape != self._shape:
            problem = "has {} x {} links x tones, after {} x {}".format(*shape, *self._shape)
        elif time_s.item(0) < self._last_s:
            problem = f"starts at {time_s[0]:g} s, after packets up to {self._last_s:g} s"
        else:
            self._shape, self._last_s = shape, time_s.item(-1)
            return True
        raise CaptureError(f"a block of one stream {problem}; give each recording a fresh start")


class Processor(ABC, Generic[News]):
    """Follows a stream: causal, driven by packet time, and blind to how blocks are cut."""

    @abstractmethod
    def process(self, block: Capture) -> News:
        """Take the next block, and return what it decided."""

    @property
    @abstractmethod
    def outputs(self) -> Mapping[str, Output | None]:
        """Its latest word under each of its names; None where it cannot tell."""

    def retune(self, tuning: Tuning) -> None:
        """Go on with all that has been learnt, and with its evidence if this `covers` the last."""
        return

    def save(self) -> Arrays:
        """What it has learnt from the stream, for `restore`."""
        return {}

    def restore(self, learnt: Arrays) -> None:
        """Before the first block: go on from what one of the same model saved."""
        return


class Method(ABC, Generic[OwnSettings]):
    """A way to detect or recognise. The package's entry point group is `stillroom.methods`."""

    name: str
    """The entry point's name; for an object that is passed directly, by default its class's."""
    tasks: Sequence[Task] = ()
    needs_training = True

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.name = vars(cls).get("name", cls.__name__)

    @property
    def settings_type(self) -> type[OwnSettings]:
        """A subclass of `Settings`, whose fields `--set` can change."""
        from stillroom.methods.settings import Settings

        return cast(Any, Settings)  # type: ignore[no-any-return]

    @abstractmethod
    def fit(self, task: Task, examples: Sequence["Example"], settings: OwnSettings) -> Model:
        """Learn from examples."""

    @abstractmethod
    def start(self, model: Model | None, tuning: Tuning) -> Processor[Any]:
        """A fresh processor. `model` is None only for a method that needs no training."""

    def classify(self, model: Model, clips: Iterable[Sequence[Capture]]) -> Iterator[Answer]:
        """For actions and positions: one answer for each whole clip, given as its streams."""
        raise ModelError(f"this model is for {model.task}; use it with `stillroom detect`")

    def sweeps(self, sample: Capture) -> Mapping[str, Sequence[Any]]:
        """The values of its main settings that `evaluate --sweeps` tries on clips like this."""
        return {}

    def settings(self, given: Mapping[str, Any] | None = None) -> OwnSettings:
        """The defaults, with `given` checked and applied."""
        return self.settings_type.parse(self.name, given or {})
