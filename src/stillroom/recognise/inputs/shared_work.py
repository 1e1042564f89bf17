"""`SharedWork`: what depends on some packets alone is worked out once for all folds and methods.

Nothing that was fitted is shared, so no fold can learn from the clips that it is tested on.
"""

import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.recognise.inputs.frames import Frames

Function = TypeVar("Function", bound=Callable[..., object])


class SharedWork:
    """While it is `in_use`, functions that are `shared` give their earlier results.

    Packets are known by where they lie in memory, so any view of them will do, and they must not be
    changed. A result goes when its packets do, or when its function gets other settings.
    """

    def __init__(self) -> None:
        self._kept: dict[object, tuple[Sequence[Any], dict[Hashable, Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing to another process."""
        return SharedWork, ()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def result(
        self, function: Callable[..., Any], packets: Frames | Sequence[Capture], *settings: Any
    ) -> Any:
        kept = self._kept.get(function)
        if kept is None or kept[0] != settings:
            kept = self._kept[function] = settings, {}
        results, arrays = kept[1], _arrays_of(packets)
        key = tuple((one.ctypes.data, one.shape, one.strides) for one in arrays)
        if key not in results:
            # Another array may get the address of one that has been freed.
            owners = [weakref.ref(_owner(one), lambda _: results.pop(key, None)) for one in arrays]
            results[key] = function(packets, *settings), owners
        return results[key][0]


_current: ContextVar[SharedWork | None] = ContextVar("shared_work", default=None)


def shared(function: Function) -> Function:
    """For a function of some packets and then of settings, whose result nobody changes."""

    @wraps(function)
    def sharing(*arguments: Any) -> Any:
        work = _current.get()
        return work.result(function, *arguments) if work else function(*arguments)

    return cast(Function, sharing)


def _arrays_of(packets: Frames | Sequence[Capture]) -> list[NDArray[Any]]:
    if isinstance(packets, Frames):
        return [packets.amplitude]
    return [array for capture in packets for array in (capture.csi, capture.time_s)]


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return array.base if isinstance(array.base, type(array)) else array
