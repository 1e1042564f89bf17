"""The subcarrier-correlation system of "Develop an Adaptive Real-Time Indoor Intrusion Detection
System Based on Empirical Analysis of OFDM Subcarriers", called the correlation paper here.

Outlier removal, wavelet denoising, min-max scaling, link selection, the features D and G, an SVM.
"""

from collections.abc import Mapping, Sequence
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
    inliers = outliers.remove_outliers(amplitude, neighbours=neighbours, threshold=outlier_factor)
    return wavelets.denoise(inliers, levels=levels)


class CorrelationFeatures:
    """Call it with one window after another for D and G. It keeps what they came from."""

    matrices: NDArray[np.float32]
    """`(link, tone, tone)` of the last window."""
    instability: NDArray[np.float64]
    link: int

    def __init__(self, settings: CorrelationSettings) -> None:
        self._settings = settings
        self._history = np.empty((0, 0, 0), np.float32)
        self._windows = 0

    def __call__(self, amplitude: NDArray[np.float32]) -> tuple[float, float]:
        settings = self._settings
        clean = preprocess(
            amplitude,
            neighbours=settings.neighbours,
            outlier_factor=settings.outlier_factor,
            levels=settings.levels,
        )
        self.matrices = correlation.correlation_matrices(correlation.min_max_scale(clean))
        self.instability = correlation.link_instability(self._remember(self.matrices))
        self.link = correlation.select_link(self.instability, self.matrices)
        matrix = self.matrices[self.link]
        return correlation.detail_feature(matrix), correlation.general_feature(matrix, settings.rho)

    def _remember(self, matrices: NDArray[np.float32]) -> NDArray[np.float32]:
        entries = correlation.upper_triangle(matrices)
        if not self._windows:
            size = max(1, round(self._settings.link_history_s / self._settings.step_s))
            self._history = np.empty((size, *entries.shape), np.float32)
        self._history[self._windows % len(self._history)] = entries
        self._windows += 1
        return self._history[: self._windows]


class CorrelationSvm(WindowMethod[CorrelationSettings]):
    settings_type = CorrelationSettings

    def extractor(self, settings: CorrelationSettings) -> Extractor:
        return CorrelationFeatures(settings)

    def scorer(self, arrays: Arrays, settings: CorrelationSettings) -> Scorer:
        return stored_svm(arrays, 2).margin

    def sweeps(self, sample: Capture) -> Mapping[str, Sequence[Any]]:
        return {**super().sweeps(sample), "rho": (0.5, 0.6, 0.7, 0.8, 0.9)}
