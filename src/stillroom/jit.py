"""The one way that loops are compiled."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])

FIRST_RUN = "stillroom: compiling for this machine; this can take a minute, the first time only"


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


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use and cache on disk; a division by zero gives inf or NaN, as in numpy.

    numba renews a cache only when the kernel's own file changes, so kernels that call each other
    belong in one file.
    """
    njit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, njit(cache=True))
    except RuntimeError:  # No folder is writable: compile on every run.
        return cast(Function, njit())


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they use vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for one that is called for each record and neither makes nor returns an array.

    It does not count references to its arrays, which can cost more than its work.
    """
    return kernel(function, _nrt=False)
