"""A method with its settings, as one row of a comparison."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stillroom.errors import SettingError
from stillroom.methods.contract import Method
from stillroom.methods.digests import Digest, Part
from stillroom.methods.registry import find_method
from stillroom.signal.windows import Pacer

RATE = "rate_hz"
"""The one sweep that changes the input and not a setting."""


@dataclass(frozen=True)
class Candidate:
    """One row of a comparison: a method, by name or as an object, and its settings.

    >>> Candidate("pads", {"variant": "svm"}, rate_hz=10).name
    'pads variant=svm rate_hz=10'
    """

    method: str | Method[Any]
    settings: Mapping[str, Any] = field(default_factory=dict)
    adapt: bool = False
    """Train it, although it can do without."""
    rate_hz: float | None = None
    """Thin every stream to at most this many packets a second."""
    sweeps: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)
    """Repeat it with each value of each of these settings, one change at a time."""

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not (
            isinstance(self.rate_hz, int | float | np.number) and 0 < self.rate_hz < math.inf
        ):
            raise SettingError(f"{RATE} must be a positive number, not {self.rate_hz}")
        self.found.settings(self.settings)
        for name, values in self.sweeps.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise SettingError(f"the sweep of {name} needs a list of values, not {values!r}")

    @property
    def found(self) -> Method[Any]:
        return find_method(self.method)

    @property
    def all_settings(self) -> Any:
        return self.found.settings(self.settings)

    @property
    def name(self) -> str:
        shown = {**self.settings, **({RATE: self.rate_hz} if self.rate_hz else {})}
        text = json.JSONEncoder(default=np.generic.item).encode
        words = [f"{k}={v if isinstance(v, str) else text(v)}" for k, v in shown.items()]
        return " ".join([self.found.name, *(["adapted"] if self.adapt else []), *words])

    @property
    def trained(self) -> bool:
        return self.adapt or self.found.needs_training

    def takes(self, name: str) -> bool:
        return name == RATE or name in self.found.settings_type.model_fields

    def changed(self, changes: Mapping[str, Any]) -> "Candidate":
        settings = {**self.settings, **changes}
        return replace(self, rate_hz=settings.pop(RATE, self.rate_hz), settings=settings)

    def thinning(self, digest: Digest[Part]) -> Digest[Part]:
        """The digest of what is left of a stream at `rate_hz`."""
        if not self.rate_hz:
            return digest
        pacer = Pacer(self.rate_hz)
        return Digest(lambda block: digest.process(block[pacer.passes(block.time_s)]), digest.join)
