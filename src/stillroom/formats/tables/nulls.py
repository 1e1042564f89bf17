"""Tells from the places of the null tones which tone each value of a packet belongs to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.formats.decoding.parser import Int64s
from stillroom.formats.radios import tones

ESP32_SLOT_COUNTS = (64, 128, 188, 190, 192, 256, 306)
"""Of the buffers that begin with a field of 64 slots."""
_USED = {57: tones.HT20, 64: tones.HT20, 117: tones.HT40, 128: tones.HT40, 245: tones.HE20}
_USED[256] = tones.VHT80
_LEGACY = {64: tones.LEGACY, 128: tones.two_halves(tones.LEGACY, 32)}
_LEGACY[256] = tones.two_halves(_LEGACY[128], 64)
"""By the number of slots. A wide channel repeats a legacy frame in each 20 MHz."""


def has_esp32_nulls(csi: NDArray[Any]) -> bool:
    """Whether most of `(packet, slot)` begin with 64 slots whose guard band is zero."""
    if csi.shape[1] not in ESP32_SLOT_COUNTS:
        return False
    is_zero = csi == 0
    has_guard = is_zero[:, [30, 31, 33, 34]].all(1) | is_zero[:, [2, 3, 61, 62]].all(1)
    return bool(has_guard.mean() > 0.5 and is_zero[:, 8:24].mean() < 0.5)


def esp32_span(values: NDArray[Any]) -> tuple[int, int] | None:
    """The span of `(packet, value)` that has an ESP32's length and fits its nulls best."""
    is_zero = (values == 0).mean(axis=0) > 0.7
    fits = []
    for per_slot in (2, 1):
        nulls = np.repeat(np.array(_NULL_MASKS)[:, 2:], per_slot, axis=1)  # after the first word
        for start in range(min(40, values.shape[1] - 64 * per_slot + 1)):
            zero = is_zero[start + 2 * per_slot : start + 64 * per_slot]
            room = values.shape[1] - start
            size = max(per_slot * n for n in (64, 128, 192, 306) if per_slot * n <= room)
            # A null beside a used tone may hold something.
            misfits = ((nulls & ~zero).sum(axis=1) + 2 * (zero & ~nulls).sum(axis=1)).min()
            if room - size <= 8 and misfits <= 3 * per_slot:
                fits.append((misfits / per_slot, room - size, start, start + size))
    return min(fits)[2:] if fits else None


_NULL_MASKS = [
    ~np.isin(np.arange(64), tones.slots_of(used, 64, centred=centred))
    for used in (tones.LEGACY, tones.HT20)
    for centred in (False, True)
]
# In ascending order, a chip leaves something in the centre and in the nulls beside the used tones.
_NULL_MASKS.append(~np.isin(np.arange(64), range(5, 60)))


def real_slots(csi: NDArray[Any]) -> tuple[Int64s | None, Int64s]:
    """The slots of `(packet, slot)` that hold CSI, after their tones if the nulls tell those."""
    return used_slots(csi) or (None, _slots_without_junk(csi))


def _slots_without_junk(csi: NDArray[Any]) -> Int64s:
    """Of `(packet, slot)`. In a whole FFT, a firmware's status words tower over the tones."""
    if csi.shape[1] not in (64, 128, 256):
        return np.arange(csi.shape[1])
    level = np.median(np.abs(csi), axis=0)
    return np.flatnonzero(level <= (8 * np.percentile(level, 85) or np.inf))


def used_slots(csi: NDArray[Any]) -> tuple[Int64s, Int64s] | None:
    """The tones of `(packet, slot)` and their slots, if all others are weak, huge or frozen."""
    count = csi.shape[1]
    if count not in _USED:
        return None
    amplitude = np.abs(csi)
    medians = np.median(amplitude, axis=0)
    is_frozen = np.ptp(amplitude, axis=0) == 0
    for used, slots, dead_share in _tone_plans(count):
        if not (usual := np.median(medians[slots])):
            continue
        level = medians / usual
        is_junk = (level > 8) | (is_frozen & (is_frozen[slots].mean() < 0.2 and len(csi) >= 10))
        is_dead = is_junk | (level < 0.2)
        is_narrow = len(slots) < count / 2
        # A narrow frame ends in a cliff, and a fade does not.
        if is_narrow and not _ends_sharply(level, slots):
            continue
        if np.delete(is_dead, slots).mean() >= dead_share and is_dead[slots].mean() < 0.25:
            kept = ~is_junk[slots]
            if count == 64 and is_dead[slots[abs(used) > 26]].sum() >= 3:
                kept &= abs(used) <= 26
            return used[kept], slots[kept]
    return None


def _tone_plans(count: int) -> Iterator[tuple[Int64s, Int64s, float]]:
    """Tones, their slots, and the share of the other slots that must be dead; narrowest first.

    Nothing shows the order of the slots around a narrow frame, so it is numbered from its centre.
    """
    if count in (128, 256):
        for width in range(64, count // 2 + 1, 64):
            for centre in range(width // 2, count, width):
                yield _LEGACY[width], _LEGACY[width] + centre, 0.9
        # The two orders have the same legacy slots, so the firmwares' order is taken.
        yield _LEGACY[count], tones.slots_of(_LEGACY[count], count, centred=False), 0.75
    for centred in (False, True):
        yield _USED[count], tones.slots_of(_USED[count], count, centred=centred), 0.75


def _ends_sharply(level: NDArray[Any], slots: Int64s) -> bool:
    """At one end at least: status words may lie beside the other. HT adds two tones to each."""
    first, last = slots[0], slots[-1]
    return bool(level[first - 3] < 0.3 * level[first] or level[last + 3] < 0.3 * level[last])
