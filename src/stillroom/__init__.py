"""Wi-Fi sensing: read channel state information, and tell when someone moved."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillroom.capture import Capture, Stream
    from stillroom.errors import StillroomError
    from stillroom.formats import read, read_streams

__all__ = ["Capture", "StillroomError", "Stream", "read", "read_streams"]

# Loaded on first use, so that `stillroom --help` pays for neither numpy nor numba.
_HOMES = {
    "Capture": "capture",
    "Stream": "capture",
    "StillroomError": "errors",
    "read": "formats",
    "read_streams": "formats",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
