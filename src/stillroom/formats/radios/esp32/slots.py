"""Which tone each slot of an ESP32's buffer holds, for every chip and kind of frame.

A record's SHAPE is its slot count and channel, and the flags below. Headers do not always tell
the order of the slots, so the places of the zeros come first.
"""

from typing import NamedTuple

import numpy as np

from stillroom.capture import Stream
from stillroom.formats.decoding.parser import Int64s, RecordLayout
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios import tones

SLOT_BITS = 10
CHANNEL_SHIFT = 24

# What the header says.
ONE_FIELD = 1 << 10
"""A C5 or C6, which reports one training field per frame."""
SECONDARY_CHANNEL = 1 << 11
FIRST_WORD_JUNK = 1 << 12
CSI_TOOL = 1 << 13
NO_RSSI = 1 << 14
SIMULATED = 1 << 15

# What the values say.
LOW_EDGE_ZERO = 1 << 16
MIDDLE_ZERO = 1 << 17
HIGH_EDGE_ZERO = 1 << 18
HT_EDGES_ZERO = 1 << 19
ZERO_FIRST = 1 << 20
"""An odd number of slots, with the null of the channel centre first and not in the middle."""
TWELVE_BIT = 1 << 21

# What else the record reports.
HAS_GAINS = 1 << 22
HAS_WALL_CLOCK = 1 << 23

HT_LTF = "HT-LTF"
"""The word in the option `stream` that asks for that field in place of a buffer's first."""

SLOT_COUNTS = (26, 52, 53, 57, 62, 63, 64, 114, 117, 121, 128, 188, 190, 192, 234, 245, 256, 306)
_SPARSE_LEGACY = tones.both_sides(2, 26, 2)
_C5_FIELDS = {
    53: ("LLTF", 53),
    57: ("HT20", 57),
    114: ("HT20", 57),
    117: ("HT40", 117),
    234: ("HT40", 117),
    245: ("HE20", 245),
}


class TrainingField(NamedTuple):
    """One training field at the start of a buffer."""

    name: str
    width_mhz: int
    tones: Int64s
    slots: Int64s


def field_of(name: str, slot_count: int, *, centred: bool) -> TrainingField:
    """The field LLTF, HT20, HT40 or HE20, stored in ascending order or else in FFT order."""
    used = {"LLTF": tones.LEGACY, "HT20": tones.HT20, "HT40": tones.HT40, "HE20": tones.HE20}[name]
    slots = tones.slots_of(used, slot_count, centred=centred)
    return TrainingField(name, 40 if name == "HT40" else 20, used, slots)


def without_first_word(field: TrainingField) -> TrainingField:
    """Without the two slots that the hardware may overwrite."""
    return field._replace(tones=field.tones[field.slots > 1], slots=field.slots[field.slots > 1])


def espectre_field(
    chip: str, slot_count: int, *, low_edge_zero: bool, middle_zero: bool, legacy: bool = False
) -> TrainingField:
    """ESPectre asks its chips for the HT field. The zeros tell its order, or else the chip does."""
    centred = low_edge_zero if low_edge_zero != middle_zero else chip in ("c5", "c6")
    name = {64: "LLTF" if legacy else "HT20", 128: "HT40", 256: "HE20"}[slot_count]
    field = field_of(name, slot_count, centred=centred)
    return field if chip in ("s3", "c3") else without_first_word(field)


def slot_count_of(shape: int) -> int:
    """How many complex values a record of this SHAPE has."""
    return shape & (1 << SLOT_BITS) - 1


def first_field(shape: int) -> TrainingField:
    """The field that a record of this SHAPE begins with."""
    count = slot_count_of(shape)
    if count == 26 or shape & TWELVE_BIT:
        return TrainingField("LLTF/2", 20, _SPARSE_LEGACY, np.arange(26))
    if count == 52:  # esp-radar has removed the nulls, and zeroed the first tone
        used = tones.LEGACY[tones.LEGACY != 1]
        return TrainingField("LLTF", 20, used, np.where(used > 0, used - 1, used + 52))
    if count in (62, 63):
        return field_of("HT20", 60 if count == 62 else 64, centred=True)
    if count == 121:
        return field_of("HT40", 121, centred=False)
    if count in _C5_FIELDS:
        field = field_of(*_C5_FIELDS[count], centred=not shape & ZERO_FIRST)
        return without_first_word(field) if shape & FIRST_WORD_JUNK else field
    return without_first_word(_field_in_64s(shape, count))


def requested_field(shape: int, options: ReadOptions) -> TrainingField:
    """The record's HT-LTF if it has one and the option `stream` names it; else its first."""
    first, count = first_field(shape), slot_count_of(shape)
    if HT_LTF not in (options.get("stream") or "").upper().split():
        return first
    if first.name in ("HT20", "HT40"):
        field = first
    elif first.name != "LLTF" or count not in (128, 188, 190, 192, 306):
        return first
    else:
        # 192 slots are HT40 beside a secondary channel, and otherwise two fields of HT20 (STBC).
        centred = _is_centred(shape)
        if count == 306 or (count == 192 and centred):
            field = field_of("HT40", 121 if count == 306 else 128, centred=False)
        else:
            field = field_of("HT20", 60 if count == 188 else 64, centred=centred)
        field = field._replace(slots=field.slots + 64)
    return field._replace(name=f"{HT_LTF} {field.width_mhz}MHz")


def _is_centred(shape: int) -> bool:
    low, middle = bool(shape & LOW_EDGE_ZERO), bool(shape & MIDDLE_ZERO)
    return low if low != middle else bool(shape & (ONE_FIELD | SECONDARY_CHANNEL))


def _field_in_64s(shape: int, count: int) -> TrainingField:
    low, middle, high = (bool(shape & f) for f in (LOW_EDGE_ZERO, MIDDLE_ZERO, HIGH_EDGE_ZERO))
    one_field, centred = bool(shape & ONE_FIELD), _is_centred(shape)
    if count == 256 and (one_field or not (middle or high)):
        return field_of("HE20", 256, centred=centred)
    if count == 128 and not middle:
        if not high and (low or one_field):
            return field_of("HT40", 128, centred=True)
        if high and not low:
            return field_of("HT40", 128, centred=False)
    is_ht = one_field and not shape & HT_EDGES_ZERO
    return field_of("HT20" if is_ht else "LLTF", 64, centred=centred)


def layout_of(
    shape: int,
    *,
    format: str,
    sender: str,
    simulated: bool,
    raw: bool,
    field: TrainingField | None = None,
) -> RecordLayout:
    """The layout of `field`, which is the SHAPE's first unless it is given."""
    field = field or first_field(shape)
    if raw:
        slots = np.arange(26 if shape & TWELVE_BIT else slot_count_of(shape))
        field = TrainingField(f"{len(slots)} slots", field.width_mhz, slots, slots)
    stream = Stream(
        format=format,
        sender=sender,
        kind=field.name,
        channel=shape >> CHANNEL_SHIFT or None,
        bandwidth_mhz=field.width_mhz,
        simulated=simulated,
    )
    has_rssi = not shape & NO_RSSI
    reported = ("noise_dbm",) * has_rssi + ("agc_gain", "fft_gain") * bool(shape & HAS_GAINS)
    reported += ("wall_clock_s",) * bool(shape & HAS_WALL_CLOCK)
    return RecordLayout(
        stream=stream,
        subcarriers=field.tones,
        slots=field.slots,
        has_rssi=has_rssi,
        reported=reported,
    )
