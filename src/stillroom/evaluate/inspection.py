"""A look inside the correlation method, on a sample of the labelled spans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.detect.correlation_svm import (
    CorrelationFeatures,
    CorrelationSettings,
    CorrelationSvm,
)
from stillroom.detect.windowed import WindowMeter
from stillroom.detect.windowed.settings import FEWEST_WINDOW_TONES
from stillroom.evaluate.intrusion import IntrusionEvaluation
from stillroom.evaluate.recordings import Recordings, start_of_span
from stillroom.labels import Label
from stillroom.signal.stored import Floats
from stillroom.signal.windows import spread_evenly

SPANS_PER_LABEL = 12
SECONDS_PER_SPAN = 40.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection:
    label: Label
    features: Floats
    """`(window, 2)`: D and G."""
    matrix: NDArray[np.float32]
    """The chosen link's correlations in the window of median D."""
    instability: NDArray[np.float64]
    """Per link: equation 11, averaged over the windows."""
    chosen: NDArray[np.float64]
    """Per link: the share of windows in which it was the most stable."""


class _Recorder(CorrelationFeatures):
    def __init__(self, settings: CorrelationSettings) -> None:
        super().__init__(settings)
        self.seen: list[tuple[int, NDArray[np.float32], NDArray[np.float64]]] = []

    def describe(self, clean: NDArray[np.float32]) -> tuple[float, float]:
        features = super().describe(clean)
        self.seen.append((self.link, self.matrices[self.link].copy(), self.instability))
        return features


def inspect_correlation(evaluation: IntrusionEvaluation, read: Recordings) -> list[Inspection]:
    """The start of up to `SPANS_PER_LABEL` tested spans of each label, on the busiest stream."""
    candidates = (result.candidate for result in evaluation.results)
    settings = next(
        (one.all_settings for one in candidates if isinstance(one.found, CorrelationSvm)),
        CorrelationSettings(),
    )
    labels = [label for fold in evaluation.folds for label in fold.test]
    sample = []
    for name in sorted({label.label for label in labels}):
        own = [label for label in labels if label.label == name]
        sample += [own[index] for index in spread_evenly(len(own), SPANS_PER_LABEL)]
    found = (
        _inspect(label, start_of_span(read, label, SECONDS_PER_SPAN), settings) for label in sample
    )
    return [inspection for inspection in found if inspection]


def _inspect(
    label: Label, streams: Sequence[Capture], settings: CorrelationSettings
) -> Inspection | None:
    span = max(streams, key=len)
    if span.csi.shape[2] < FEWEST_WINDOW_TONES:
        return None
    meter = WindowMeter(CorrelationSvm(), settings)
    meter.extract = recorder = _Recorder(settings)
    measured = meter.process(span)
    if not recorder.seen:
        return None
    features = measured.features[measured.usable]
    links, matrices, instability = zip(*recorder.seen, strict=True)
    return Inspection(
        label=label,
        features=features,
        matrix=matrices[np.argsort(features[:, 0])[len(features) // 2]],
        instability=np.mean(instability, axis=0),
        chosen=np.bincount(links, minlength=span.csi.shape[1]) / len(links),
    )
