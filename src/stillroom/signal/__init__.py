"""Signal processing: public functions on a `Capture`, and the methods' own stages in submodules."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillroom.signal.delay import ImpulseResponse as ImpulseResponse
    from stillroom.signal.delay import impulse_response as impulse_response
    from stillroom.signal.doppler import Spectrogram as Spectrogram
    from stillroom.signal.doppler import doppler_spectrogram as doppler_spectrogram
    from stillroom.signal.filters import band_filter as band_filter
    from stillroom.signal.filters import hampel_filter as hampel_filter
    from stillroom.signal.fixed import Windows as Windows
    from stillroom.signal.fixed import fixed_windows as fixed_windows
    from stillroom.signal.phase import clean_phase as clean_phase
    from stillroom.signal.phase import conjugate_product as conjugate_product
    from stillroom.signal.phase import csi_ratio as csi_ratio
    from stillroom.signal.phase import drop_phase as drop_phase
    from stillroom.signal.resampling import resample as resample

# Loaded on first use: every detector imports this package, and needs none of them.
_HOMES = {
    "drop_phase": "phase",
    "clean_phase": "phase",
    "csi_ratio": "phase",
    "conjugate_product": "phase",
    "resample": "resampling",
    "hampel_filter": "filters",
    "band_filter": "filters",
    "doppler_spectrogram": "doppler",
    "Spectrogram": "doppler",
    "impulse_response": "delay",
    "ImpulseResponse": "delay",
    "fixed_windows": "fixed",
    "Windows": "fixed",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
