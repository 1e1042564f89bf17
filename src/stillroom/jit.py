"""The one way that loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., object])

FIRST_RUN = "stillroom: compiling for this machine; this takes some seconds, the first time only"


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel of ours is not in the cache."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__
        if not self.announced and module.startswith("stillroom."):
            self.announced = True
            logging.getLogger("stillroom").warning(FIRST_RUN)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


class _LeanCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's own imports its whole compiler to load a cached kernel: half a second and 20 MB."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None


def _compile_lazily(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No folder is writable: compile on every run.
        dispatcher._cache = _LeanCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk; a division by zero gives inf or NaN, as in numpy.

    numba renews a cache only when the kernel's own file changes, so kernels that call each other
    belong in one file.
    """
    return _compile_lazily(function)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they use vector instructions."""
    return _compile_lazily(function, fastmath={"reassoc", "contract", "nsz"})
