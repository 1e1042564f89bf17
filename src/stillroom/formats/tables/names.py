"""What the name of a column or a variable says that it holds."""

import re
from collections.abc import Sequence

from stillroom.text_table import plain_title

TIME_NAMES = ("time_s", "time", "times", "timestamp", "timestamps", "t")
"""These stand for a clock whatever they hold."""
_TIME_WORD = re.compile(r"t|ts|tsf|clock|epoch|ticks?|elapsed|millis|micros|\w*(?:time|stamp)s?")
_WORD = re.compile(r"[^\W\d_]+|-?\d{1,9}")
_CAPITAL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_PART_WORDS = {
    "real": ("re", "real", "reals"),
    "imag": ("im", "imag", "img", "imags", "imaginary", "q"),
    "phase": ("phase", "phases", "ph", "pha", "phi", "ang", "angle", "angles", "arg", "fase"),
    "db": ("db", "dbm", "rxtx"),  # the last is how CSIKit names its decibels
    "amplitude": ("amp", "amps", "ampl", "amplitude", "amplitudes", "mag", "mags", "magnitude",
                  "magnitudes", "abs"),
    "power": ("power", "powers", "pwr", "pow"),
}  # fmt: skip


def words_of(name: str) -> list[str]:
    """The words and the numbers of a column's name.

    >>> words_of("csiReal_tone-26 (dB)")
    ['csi', 'real', 'tone', '-26', 'db']
    """
    return _WORD.findall(plain_title(_CAPITAL.sub(" ", name), signed=True))


def is_time_name(name: str) -> bool:
    """Whether a column of this name may be a clock."""
    words = words_of(name)
    return len(words) <= 4 and any(map(_TIME_WORD.fullmatch, words)) and "=" not in name


def part_named(words: Sequence[str]) -> str | None:
    """Which part of a complex value a name stands for, if any."""
    return next((part for part, own in _PART_WORDS.items() if set(own) & set(words)), None)
