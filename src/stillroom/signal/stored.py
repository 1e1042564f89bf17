"""Fitted parts as named numeric arrays, which is all that a model file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import ModelError

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Stored:
    """A dataclass whose fields are all arrays."""

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return nest(prefix, {field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        try:
            part = cls(**{field.name: arrays[f"{prefix}.{field.name}"] for field in fields(cls)})
        except KeyError as error:
            raise ModelError(f"the model is damaged: it lacks the array {error}") from error
        if not part.is_sound():
            raise ModelError(f"the model is damaged: its {prefix} arrays do not fit together")
        return part

    def is_sound(self) -> bool:
        return True


def nest(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def checked_array(arrays: Arrays, name: str, *shape: int | None) -> Floats:
    """A finite array of this shape, in which None is any length but zero."""
    array = arrays.get(name)
    if (
        array is None
        or array.dtype.kind != "f"
        or array.ndim != len(shape)
        or any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True))
        or not array.size
        or not np.isfinite(array).all()
    ):
        raise ModelError(f"the model is damaged: its array {name} is missing or wrong")
    return array.astype(np.float64)
