"""The subcarrier-correlation system of "Develop an Adaptive Real-Time Indoor Intrusion Detection
System Based on Empirical Analysis of OFDM Subcarriers", called the correlation paper here.

Outlier removal, wavelet denoising, min-max scaling, link selection, the features D and G, an SVM.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from stillroom.capture import Capture
from stillroom.detect.windowed import Extractor, WindowMethod
from stillroom.detect.windowed.boundaries import stored_svm
from stillroom.detect.windowed.debouncing import Scorer
from stillroom.detect.windowed.settings import SvmSettings
from stillroom.signal import correlation, outliers, wavelets
from stillroom.signal.stored import Arrays
from stillroom.signal.windows import Windows


class CorrelationSettings(SvmSettings):
    normalise_gain: bool = False
    neighbours: int | None = Field(default=None, ge=1)
    outlier_factor: float = Field(default=outliers.THRESHOLD, ge=1.05)
    levels: int = Field(default=wavelets.LEVELS, ge=0, le=6)
    rho: float = Field(default=correlation.RHO, ge=0, lt=1)
    link_history_s: float = Field(default=20.0, ge=0, le=60)
    """How far back the windows go by which the most stable link is chosen."""


class RivalSettings(SvmSettings):
    """For a method that the paper compares against, on its own input and with its own SVM."""

    variant: Literal["original", "svm"] = "original"

    @model_validator(mode="before")
    @classmethod
    def _take_the_papers_input(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"normalise_gain": False, **given} if given.get("variant") == "svm" else given


def preprocess(
    amplitude: NDArray[np.float32],
    *,
    neighbours: int | None = None,
    outlier_factor: float = outliers.THRESHOLD,
    levels: int = wavelets.LEVELS,
) -> NDArray[np.float32]:
    """Section 4.2 up to the scaling, for one `(time, link, tone)` window."""
    return next(preprocessed(Windows.one(amplitude), neighbours, outlier_factor, levels))


def preprocessed(
    windows: Windows,
    neighbours: int | None = None,
    outlier_factor: float = outliers.THRESHOLD,
    levels: int = wavelets.LEVELS,
) -> Iterator[NDArray[np.float32]]:
    """`preprocess` of each."""
    masks = outliers.inliers(windows, neighbours, outlier_factor)
    for window, kept in zip(windows, masks, strict=True):
        yield wavelets.denoise(window if kept.all() else window[kept], levels=levels)


class CorrelationFeatures:
    """Call it with a stream's windows, in order, for D and G. It keeps what the last came from."""

    matrices: NDArray[np.float32]
    """`(link, tone, tone)`."""
    instability: NDArray[np.float64]
    link: int

    def __init__(self, settings: CorrelationSettings) -> None:
        self._settings = settings
        windows = max(1, round(settings.link_history_s / settings.step_s))
        self._history = correlation.LinkHistory(windows)

    def __call__(self, windows: Windows) -> list[tuple[float, float]]:
        settings = self._settings
        clean = preprocessed(windows, settings.neighbours, settings.outlier_factor, settings.levels)
        return list(map(self.describe, clean))

    def describe(self, clean: NDArray[np.float32]) -> tuple[float, float]:
        self.matrices = correlation.correlation_matrices(correlation.min_max_scale(clean))
        self.instability = self._history.instability(correlation.upper_triangle(self.matrices))
        self.link = correlation.select_link(self.instability, self.matrices)
        matrix, rho = self.matrices[self.link], self._settings.rho
        return correlation.detail_feature(matrix), correlation.general_feature(matrix, rho)


class CorrelationSvm(WindowMethod[CorrelationSettings]):
    settings_type = CorrelationSettings

    def extractor(self, settings: CorrelationSettings) -> Extractor:
        return CorrelationFeatures(settings)

    def scorer(self, arrays: Arrays, settings: CorrelationSettings) -> Scorer:
        return stored_svm(arrays, 2).margin

    def sweeps(self, sample: Capture) -> Mapping[str, Sequence[Any]]:
        return {**super().sweeps(sample), "rho": (0.5, 0.6, 0.7, 0.8, 0.9)}
