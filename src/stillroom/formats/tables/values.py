"""What a packet's numbers are: amplitudes, decibels, powers, or the parts of complex values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.nulls import ESP32_SLOT_COUNTS, has_esp32_nulls

MOST_NEGATIVE = 0.01
"""A filter may leave this share of amplitudes below zero."""
_ROUNDING = 0.01
_MOST_DB = 120
"""An amplitude of a million, which is past any radio's."""
_WIDEST_DB = 30
"""From the median tone to the strong ones."""


@dataclass(frozen=True)
class ValueForm:
    """How the numbers of a row make its CSI."""

    name: str
    """One of `VALUE_FORMS`, or `complex`."""
    unsigned_bytes: bool = False
    degrees: bool = False

    def __str__(self) -> str:
        extra = ", as unsigned bytes" * self.unsigned_bytes + ", in degrees" * self.degrees
        return self.name + extra

    @property
    def numbers_per_value(self) -> int:
        return 1 + ("-" in self.name)

    @property
    def is_complex(self) -> bool:
        return self.name == "complex" or self.numbers_per_value > 1

    def csi(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """`(packet, value)`, of `(packet, number)`."""
        if self.unsigned_bytes:
            numbers = np.where(numbers > 127, numbers - 256, numbers)
        first, second = _parts(numbers, self.name)
        with np.errstate(over="ignore", invalid="ignore"):
            first = 10 ** (first / 20) if self.name.startswith("db") else first
            first = np.sqrt(first.clip(min=0)) if self.name.startswith("power") else first
            if second is None:
                return first.astype(np.complex64 if first.dtype.kind == "c" else np.float32)
            if self.name.endswith("phase"):
                phase = np.where(first == 0, 0, np.radians(second) if self.degrees else second)
                first, second = first * np.cos(phase), first * np.sin(phase)
            csi = np.empty(first.shape, np.complex64)
            csi.real, csi.imag = (second, first) if self.name.endswith("real") else (first, second)
        return csi


def _parts(numbers: NDArray[Any], name: str) -> tuple[NDArray[Any], Any]:
    if "-then-" in name:
        return numbers[:, : numbers.shape[1] // 2], numbers[:, numbers.shape[1] // 2 :]
    return (numbers[:, ::2], numbers[:, 1::2]) if "-" in name else (numbers, None)


def named_form(name: str, numbers: NDArray[Any], title: str) -> ValueForm:
    """The form that an option or the columns' names give, with what `numbers` add to it."""
    form = ValueForm(name)
    if numbers.dtype.kind == "c":
        raise CaptureError(f"the values of {title} are complex, and so not {name}")
    if numbers.shape[1] % form.numbers_per_value:
        raise CaptureError(f"the {numbers.shape[1]} values of {title} make no pairs of {name}")
    if name.startswith("power") and (_parts(numbers, name)[0] < 0).mean() > MOST_NEGATIVE:
        raise CaptureError(f"the powers of {title} are negative; for decibels give --values db")
    if name.endswith("phase"):
        return replace(form, degrees=_is_degrees(_parts(numbers, name)[1]))
    return replace(form, unsigned_bytes="real" in name and _is_unsigned_bytes(numbers))


def scale_form(scale: str, numbers: NDArray[Any], title: str) -> ValueForm:
    """For a name that says `db` or `power`, unless `(packet, number)` plainly hold something else.

    A power may be in decibels, and `db` may stand for a database.
    """
    finite = numbers[np.isfinite(numbers)]
    if not finite.size or np.isneginf(numbers).any() or _is_power_in_db(numbers):
        return ValueForm("db" if finite.size else scale)
    if scale == "power":
        return named_form(scale, numbers, title)
    negative = (finite < 0).mean()
    may_be_pairs = numbers.shape[1] % 2 == 0 and 0.2 < negative < 0.8 and not (finite % 1).any()
    if may_be_pairs and has_esp32_nulls(ValueForm("imag-real").csi(numbers)):
        return find_form(numbers, title)
    usual, strong = np.percentile(finite, [50, 95])
    if not negative and (strong > _MOST_DB or _are_whole(finite[finite % 1 > 0] ** 2)):
        return ValueForm("amplitude")
    if not negative and strong - usual > _WIDEST_DB:
        raise CaptureError(
            f"the values of {title} run from {finite.min():.4g} to {finite.max():.4g}, which is"
            " far for decibels; say what they are with --values db or --values amplitude"
        )
    return ValueForm("db")


def why_no_amplitudes(numbers: NDArray[Any], most_negative: float = MOST_NEGATIVE) -> str | None:
    """What speaks against finite `numbers` being amplitudes, if anything."""
    seen = f"run from {numbers.min():.3g} to {numbers.max():.3g}"
    if _is_radians(numbers):
        return f"{seen}, like phases or standardised features"
    if (negative := (numbers < 0).mean()) > most_negative:
        return (
            f"{seen}, and {negative:.0%} are negative,"
            " like I and Q, decibels, cleaned phases or standardised features"
        )
    return None


def find_form(numbers: NDArray[Any], title: str, *, are_pairs: bool = False) -> ValueForm:
    """Judged from `(packet, number)`; `CaptureError` says what was seen if that leaves a doubt."""
    if numbers.dtype.kind == "c":
        return ValueForm("complex")
    if np.isneginf(numbers).any(axis=1).mean() > 0.5 or _is_power_in_db(numbers):
        return ValueForm("db")
    finite = numbers[np.isfinite(numbers).all(axis=1)]
    if not len(finite):
        raise CaptureError(f"every row of {title} has a value that is not a number")
    is_even = finite.shape[1] % 2 == 0
    if is_even and _is_unsigned_bytes(finite):
        signed = np.where(finite > 127, finite - 256, finite)
        return replace(find_form(signed, title, are_pairs=True), unsigned_bytes=True)
    for name in ("amplitude-phase", "amplitude-then-phase") if is_even else ():
        amplitude, phase = _parts(finite, name)
        is_phase = _is_radians(phase) or (_is_degrees(phase) and np.min(phase) < -170)
        # Half of a few packets' phases may fall short of a whole turn.
        may_be_phase = _is_radians(amplitude) or (amplitude.max() > 5 and _is_radians(finite))
        if is_phase and amplitude.min() >= 0 and not may_be_phase:
            return named_form(name, finite, title)
    doubt = why_no_amplitudes(finite)
    if not (doubt or are_pairs):
        return ValueForm("amplitude")
    if is_even and (pairs := _pair_form(finite, are_pairs=are_pairs)):
        return ValueForm(pairs)
    raise CaptureError(
        f"the values of {title} {doubt or 'are no real and imaginary parts'}; name other columns"
        " with --csi-columns, or say what they are with --values, such as db or imag-real"
    )


def _pair_form(numbers: NDArray[Any], *, are_pairs: bool) -> str | None:
    """Real and imaginary parts take both signs, and each changes little from tone to tone."""
    is_whole = not (numbers % 1).any()
    if is_whole and has_esp32_nulls(ValueForm("imag-real").csi(numbers)):
        return "real-then-imag" if _has_guard_bands_in_halves(numbers) else "imag-real"
    in_turn = "imag-real" if is_whole and _fits_an_esp32(numbers) else "real-imag"
    sizes = [np.abs(part).mean() for part in (numbers[:, ::2], numbers[:, 1::2])]
    negative = (numbers < 0).sum() / max(np.count_nonzero(numbers), 1)
    if _is_radians(numbers) or not (are_pairs or 0.1 < negative < 0.9):
        return None
    if max(sizes) > 4 * min(sizes):
        return None
    if are_pairs:
        return in_turn
    next_step, step_over = _roughness(numbers, 1), _roughness(numbers, 2)
    # Where the phase turns quickly, only the true pairs still have a smooth magnitude.
    magnitude = np.hypot(numbers[:, :-1], numbers[:, 1:])
    is_smooth = _roughness(magnitude[:, ::2], 1) < 0.6 * _roughness(magnitude[:, 1::2], 1)
    if is_smooth or step_over < 0.8 * next_step:
        return in_turn
    in_halves = np.abs(ValueForm("real-then-imag").csi(numbers))
    # If the halves belong together, their magnitude is steady while each turns with the phase.
    if len(numbers) >= 5 and _unsteadiness(in_halves) < 0.5 * _unsteadiness(np.abs(numbers)):
        return "real-then-imag"
    is_raw = is_whole and numbers.shape[1] // 2 in ESP32_SLOT_COUNTS
    return in_turn if is_raw and step_over < 1.1 * next_step else None


def _has_guard_bands_in_halves(numbers: NDArray[Any]) -> bool:
    """Those of 64 real and 64 imaginary parts meet in the middle, where a buffer has its own."""
    is_zero = (numbers == 0).mean(axis=0) > 0.7
    return numbers.shape[1] == 128 and bool(is_zero[[60, 61, 62, 66, 67, 124, 125, 126]].all())


def _fits_an_esp32(numbers: NDArray[Any]) -> bool:
    counts = (*ESP32_SLOT_COUNTS, 52, 53, 57, 117, 234, 245)
    return numbers.shape[1] // 2 in counts and bool(np.abs(numbers).max() <= 128)


def _roughness(values: NDArray[Any], step: int) -> float:
    return float(np.median(np.abs(values[:, step:] - values[:, :-step]).mean(axis=0)))


def _unsteadiness(amplitude: NDArray[Any]) -> float:
    return float(np.median(amplitude.std(axis=0)) / (np.median(amplitude) or 1))


def _is_radians(values: Any) -> bool:
    low, high = values.min(), values.max()
    is_centred = -np.pi - _ROUNDING <= low < -2 and 2 < high <= np.pi + _ROUNDING
    is_positive = 0 <= low < 0.1 and 6.2 < high <= 2 * np.pi + _ROUNDING
    is_positive = is_positive and (values > 5.5).mean() > 0.06  # amplitudes thin out at the top
    return bool((is_centred or is_positive) and (values % 1).any())


def _is_degrees(values: Any) -> bool:
    low, high = np.nanmin(values), np.nanmax(values)
    return bool((-180 <= low < -150 and 150 < high <= 180) or (0 <= low < 30 and 330 < high <= 360))


def _is_unsigned_bytes(numbers: NDArray[Any]) -> bool:
    """Small negative numbers printed as unsigned leave the middle of the range empty."""
    if not (numbers.min() >= 0 and 250 <= numbers.max() <= 255) or (numbers % 1).any():
        return False
    low, middle, high = np.histogram(numbers[numbers > 0], [0, 96, 160, 256])[0]
    return bool(min(low, high) > 3 * middle and 5 * min(low, high) > max(low, high))


def _is_power_in_db(numbers: NDArray[Any]) -> bool:
    """The squared magnitude of a radio's two whole numbers is whole again."""
    levels = np.unique(numbers[(numbers > 5) & (numbers < 50)])
    return _are_whole(10 ** (levels[levels % 10 > 0] / 10))


def _are_whole(powers: NDArray[Any]) -> bool:
    """Many different ones, but for rounding."""
    powers = np.unique(powers[powers < 1e5])
    is_varied = len(np.unique(np.rint(powers))) >= 20
    return is_varied and bool((abs(powers - np.rint(powers)) < 0.05).mean() > 0.8)


def find_links(csi: NDArray[Any], links: int | None) -> tuple[int, ...]:
    """The axes of `(packet, value)` after the first, with -1 for the tones.

    No radio has 90 tones, but several have three antennas of 30, 56 or 114.
    """
    count = csi.shape[1]
    if links is None:
        links = next((n for n in (3, 6, 9) if count in (30 * n, 56 * n, 114 * n)), 1)
    if count % links:
        raise CaptureError(f"its {count} values a packet do not divide into {links} links")
    amplitude = np.abs(csi[np.isfinite(csi).all(axis=1)])
    if 1 < links < count and len(amplitude):
        is_tone_by_tone = _roughness(amplitude, links) < 0.7 * _roughness(amplitude, 1)
        return (-1, links) if is_tone_by_tone else (links, -1)
    return links, -1
