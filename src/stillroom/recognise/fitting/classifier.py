"""What a recognition method's own part gives: scores for windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stillroom.recognise.inputs.frames import Frames
from stillroom.signal.stored import Floats

FEATURE_VERSION = 2
"""Of everything between a capture and a model's weights. Each model names the one it needs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassScores:
    """One row per window."""

    logits: Floats
    """`(window, class)`; their softmax is calibrated."""
    strangeness: Floats
    """`(window, class)`; above 1, the window is unlike that class's examples."""
    places: Floats | None = None
    """`(window, 2)` in metres, from a method that estimates them by itself."""


WindowClassifier = Callable[[Sequence[Frames]], ClassScores]
