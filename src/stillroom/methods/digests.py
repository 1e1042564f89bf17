"""For methods that need far less of a stream than its packets, so that none has to be held."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from stillroom.capture import Capture
from stillroom.methods.contract import Method, OwnSettings
from stillroom.methods.examples import Example
from stillroom.methods.model import Model, Task

Part = TypeVar("Part")


@dataclass
class Digest(Generic[Part]):
    """Keeps what `process` makes of each block of one stream."""

    process: Callable[[Capture], Part]
    join: Callable[[Sequence[Part]], Part]
    _parts: list[Part] = field(default_factory=list)

    def add(self, block: Capture) -> None:
        self._parts.append(self.process(block))

    def result(self) -> Part:
        return self.join(self._parts)

    def of(self, capture: Capture) -> Part:
        """The result for a stream that is in memory."""
        self.add(capture)
        return self.result()


class DigestingMethod(Method[OwnSettings]):
    """Its `fit` is in two halves, so that `train` can read recordings block by block."""

    @abstractmethod
    def digest(self, settings: OwnSettings) -> Digest[Any]:
        """A fresh one, for one stream of one example."""

    @abstractmethod
    def fit_digested(
        self, examples: Sequence[Example], digested: Sequence[Sequence[Any]], settings: OwnSettings
    ) -> Model:
        """`digested` has a result for each pair of each example.

        The pairs may hold no more than their first and last packets.
        """

    def fit(self, task: Task, examples: Sequence[Example], settings: OwnSettings) -> Model:
        digested = [[self.digest(settings).of(pair) for pair in one.pairs] for one in examples]
        return self.fit_digested(examples, digested, settings)
