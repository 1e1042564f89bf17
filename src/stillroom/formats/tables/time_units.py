"""Tells the unit of time stamps from their name or their size."""

from collections.abc import Sequence

from stillroom.formats.options import TIME_UNITS_S

ASK_FOR_RATE = "give the packets per second with --rate (rate_hz in Python)"
_UNIT_WORDS = {
    "s": ("s", "sec", "secs", "second", "seconds"),
    "ms": ("ms", "msec", "millis", "millisecond", "milliseconds"),
    "us": ("us", "μs", "usec", "micros", "microsecond", "microseconds"),
    "ns": ("ns", "nsec", "nanos", "nanoseconds"),
}
_UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words}
_RADIO_CLOCKS = (["timestamp", "low"], ["tsf"])
"""In microseconds, as the Intel tool and 802.11 name them."""
UNIX_S = (1e9, 4e9)
_LONGEST_STEP_S = 5
_SHORTEST_STEP_S = 2e-5
"""No packets follow each other so closely. The days of a spreadsheet or of MATLAB seem to."""


def named_unit(words: Sequence[str]) -> str | None:
    """A key of `TIME_UNITS_S`, if the words of a clock's name tell it."""
    named = [_UNIT_OF_WORD[word] for word in words if word in _UNIT_OF_WORD]
    return named[-1] if named else "us" if words in _RADIO_CLOCKS else None


def unix_unit(stamp: float, step: float) -> str | None:
    """The unit in which a clock with this usual stamp and step is Unix time, if any."""
    for name, unit_s in TIME_UNITS_S.items():
        if UNIX_S[0] < stamp * unit_s < UNIX_S[1] and step * unit_s < _LONGEST_STEP_S:
            return name
    return None


def may_be_seconds(step: float) -> bool:
    """Of a clock whose unit nothing else tells."""
    return step == 0 or _SHORTEST_STEP_S < step < 1


def unclear_unit_message(name: str) -> str:
    """Names the options that settle it."""
    return f"the unit of {name!r} is unclear; give it with --time-unit, or {ASK_FOR_RATE}"
