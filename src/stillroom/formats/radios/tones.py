"""The subcarriers that 802.11 uses, and the two orders in which radios store them."""

import numpy as np

from stillroom.formats.decoding.parser import Int64s


def both_sides(first: int, last: int, step: int = 1) -> Int64s:
    """Tone numbers from `first` to `last` on each side of the centre, ascending.

    >>> both_sides(1, 3).tolist()
    [-3, -2, -1, 1, 2, 3]
    """
    upper = np.arange(first, last + 1, step, dtype=np.int64)
    return np.concatenate([-upper[::-1], upper])


def two_halves(tones: Int64s, centre: int) -> Int64s:
    """A channel twice as wide, made of two copies of `tones`."""
    return np.concatenate([tones - centre, tones + centre])


LEGACY = both_sides(1, 26)
HT20 = both_sides(1, 28)
HT40 = both_sides(2, 58)
VHT80 = both_sides(2, 122)
HE20 = both_sides(2, 122)
HE40 = both_sides(3, 244)
HE80 = both_sides(3, 500)


def slots_of(tones: Int64s, count: int, *, centred: bool) -> Int64s:
    """Where `tones` lie among `count` slots: in ascending order, or else in FFT order."""
    return tones + count // 2 if centred else tones % count


def channel_number(frequency_mhz: int) -> int | None:
    """The Wi-Fi channel with this centre, if there is one.

    >>> [channel_number(mhz) for mhz in (2437, 2484, 5180, 5955, 0)]
    [6, 14, 36, 1, None]
    """
    if frequency_mhz == 2484:
        return 14
    for base_mhz, top_mhz in ((2407, 2472), (5000, 5925), (5950, 7125)):
        if base_mhz < frequency_mhz <= top_mhz:
            return (frequency_mhz - base_mhz) // 5
    return None


def frequency_mhz(channel: int) -> int:
    """The centre of a 2.4 or 5 GHz channel."""
    return 2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel
