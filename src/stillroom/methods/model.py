"""`Model`: what training learnt, as plain data that can be stored without pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from stillroom.signal.stored import Arrays

Task = Literal["intrusion", "activity", "location"]
TASKS: tuple[Task, ...] = get_args(Task)


class Fitted(NamedTuple):
    """What a method's own learning adds to a `Model`."""

    arrays: Arrays
    summary: Mapping[str, Any] = {}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """What `train` learnt. It names its own task and method, so it is enough to run."""

    task: Task
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that the method needs in order to run as it was trained."""
    arrays: Arrays = field(default_factory=dict)
    """Numeric arrays: support vectors, components, profiles."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that describe the training data and result, for people."""

    def __repr__(self) -> str:
        return f"<Model: {self.method} for {self.task}>"
