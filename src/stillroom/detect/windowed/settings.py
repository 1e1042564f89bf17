"""The settings of the methods that judge a sliding window."""

from typing import Self

from pydantic import Field, model_validator

from stillroom.methods.settings import Settings

FEWEST_WINDOW_TONES = 4
MAX_WINDOW_PACKETS = 1000


class WindowSettings(Settings):
    window_s: float = Field(default=2.0, ge=0.1, le=10)
    step_s: float = Field(default=0.1, ge=0.02, le=2)
    max_rate_hz: float = Field(default=100.0, ge=1)
    """Faster streams are thinned, which bounds the work per window."""
    tones: int = Field(default=30, ge=FEWEST_WINDOW_TONES, le=128)
    """Radios with more tones give this many, spread over the band as on an Intel 5300."""
    normalise_gain: bool = True
    debounce_s: float = Field(default=1.5, ge=0, le=60)
    """How long the windows must agree before the state changes. With 0, each window decides."""

    @model_validator(mode="after")
    def _bound_the_work(self) -> Self:
        if self.window_s * self.max_rate_hz > MAX_WINDOW_PACKETS:
            raise ValueError(f"window_s times max_rate_hz may be at most {MAX_WINDOW_PACKETS}")
        return self


class SvmSettings(WindowSettings):
    c: float | None = Field(default=None, gt=0, le=1e4)
    gamma: float | None = Field(default=None, gt=0, le=1e3)
    """On standardised features. Whichever of the two is not given is cross-validated."""
