"""`Model`: what training learnt, as plain data that can be stored without pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Task = Literal["intrusion", "activity", "location"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    task: Task
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that the method needs in order to run as it was trained."""
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Numeric arrays: support vectors, components, profiles."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that describe the training data and result, for people."""
