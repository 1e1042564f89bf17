"""Wi-Fi sensing: read channel state information, and tell when someone moved."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillroom import signal as signal
    from stillroom.capture import Capture as Capture
    from stillroom.capture import Stream as Stream
    from stillroom.detect.watch import watch as watch
    from stillroom.errors import StillroomError as StillroomError
    from stillroom.evaluate.candidates import Candidate as Candidate
    from stillroom.evaluate.comparison import compare as compare
    from stillroom.evaluate.labelled_windows import LabelledWindows as LabelledWindows
    from stillroom.evaluate.labelled_windows import read_windows as read_windows
    from stillroom.evaluate.report.capture_plot import plot as plot
    from stillroom.formats import read as read
    from stillroom.formats import read_streams as read_streams
    from stillroom.formats import write as write
    from stillroom.labels import Label as Label
    from stillroom.labels import read_labels as read_labels
    from stillroom.methods.examples import Example as Example
    from stillroom.methods.model import Model as Model
    from stillroom.recognise.recogniser import classify as classify
    from stillroom.store.fingerprints import read_examples as read_examples
    from stillroom.store.models import load_model as load_model
    from stillroom.store.models import save_model as save_model
    from stillroom.training import train as train

__version__ = "0.2.0"

# Loaded on first use, so that `stillroom --help` pays for neither numpy nor numba.
_HOMES = {
    "read": "formats",
    "read_streams": "formats",
    "write": "formats",
    "plot": "evaluate.report.capture_plot",
    "Capture": "capture",
    "Stream": "capture",
    "watch": "detect.watch",
    "read_labels": "labels",
    "Label": "labels",
    "read_examples": "store.fingerprints",
    "Example": "methods.examples",
    "read_windows": "evaluate.labelled_windows",
    "LabelledWindows": "evaluate.labelled_windows",
    "train": "training",
    "Model": "methods.model",
    "save_model": "store.models",
    "load_model": "store.models",
    "classify": "recognise.recogniser",
    "compare": "evaluate.comparison",
    "Candidate": "evaluate.candidates",
    "StillroomError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name == "signal":
        return import_module(f"{__name__}.signal")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "signal", "__version__"]
