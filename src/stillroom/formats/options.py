"""What a user can say about how a capture is to be read."""

import math
from dataclasses import dataclass

from stillroom.capture import Stream
from stillroom.errors import SettingError

NEXMON_CHIPS = ("bcm43455c0", "bcm4339", "bcm4358", "bcm4366c0")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sender: str | None = None
    """Keep only this MAC address or node id."""
    stream: str | None = None
    """Keep only the streams whose name has all of these words, such as `3x2`."""
    rate_hz: float | None = None
    """Packets per second of each sender; replaces the file's clock."""
    variable: str | None = None
    """The array that holds the CSI in an .npz or .mat file."""
    axes: str | None = None
    """An array's axis order, such as `link,subcarrier,time`."""
    chip: str | None = None
    """The Nexmon chip, where its firmware reports an unknown id."""
    scaled: bool = False
    """Scale Intel 5300 values by the received power, undoing the gain control."""
    raw: bool = False
    """Keep every slot in stored order, nulls and junk too; `subcarriers` then counts slots."""

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not (math.isfinite(self.rate_hz) and self.rate_hz >= 1e-3):
            raise SettingError(f"the rate must be at least 0.001 packets/s, not {self.rate_hz}")
        if self.chip is not None and self.chip_name not in NEXMON_CHIPS:
            raise SettingError(f"unknown chip {self.chip!r}; choose {', '.join(NEXMON_CHIPS)}")

    @property
    def chip_name(self) -> str | None:
        return self.chip and "bcm" + self.chip.lower().removeprefix("bcm")

    def selects(self, stream: Stream) -> bool:
        """
        >>> ReadOptions(stream="3X2").selects(Stream(kind="3x2 20MHz"))
        True
        """
        if self.sender is not None and _digits(str(self.sender)) != _digits(stream.sender):
            return False
        return set((self.stream or "").lower().split()) <= set(stream.name.lower().split())


def _digits(sender: str) -> str:
    return "".join(filter(str.isalnum, sender.lower()))
