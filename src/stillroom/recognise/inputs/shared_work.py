"""What depends on some packets alone is worked out once for all folds, methods and sweeps.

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


_kept: ContextVar[dict[object, tuple[object, dict[Hashable, Any]]]] = ContextVar("kept")
"""For each function: its latest settings, and its results with them."""


@contextmanager
def sharing_work() -> Iterator[None]:
    """Within this, and in this thread, functions that are `shared` give their earlier results.

    Packets are known by where they lie in memory, so any view of them will do, and they must not be
    changed. A result goes when its packets do, or when its function gets other settings.
    """
    token = _kept.set({})
    try:
        yield
    finally:
        for _, results in _kept.get().values():
            results.clear()
        _kept.reset(token)


def shared(function: Function) -> Function:
    """For a function of some packets and then of settings, whose result nobody changes."""

    @wraps(function)
    def sharing(packets: Frames | Sequence[Capture], *settings: object) -> object:
        if (kept := _kept.get(None)) is None:
            return function(packets, *settings)
        latest, results = kept.get(function, (settings, {}))
        if latest != settings:
            results.clear()
        kept[function], arrays = (settings, results), _arrays_of(packets)
        key = tuple((one.ctypes.data, one.shape, one.strides) for one in arrays)
        if key not in results:
            # Another array may get the address of one that has been freed.
            owners = [weakref.ref(_owner(one), lambda _: results.pop(key, None)) for one in arrays]
            results[key] = function(packets, *settings), owners
        return results[key][0]

    return cast(Function, sharing)


def _arrays_of(packets: Frames | Sequence[Capture]) -> list[NDArray[Any]]:
    if isinstance(packets, Frames):
        return [packets.amplitude]
    return [array for capture in packets for array in (capture.csi, capture.time_s)]


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return array.base if isinstance(array.base, type(array)) else array
