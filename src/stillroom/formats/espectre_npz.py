"""ESPectre's .npz recordings."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from stillroom.errors import CaptureError
from stillroom.formats.arrays import ArrayCapture, Packets, rows_of
from stillroom.formats.containers import Variable
from stillroom.formats.esp32_slots import (
    NO_RSSI,
    Field,
    field_of,
    layout_of,
    without_first_word,
)
from stillroom.formats.options import ReadOptions

CHIPS = ("unknown", "esp32", "s2", "s3", "c3", "c5", "c6")
"""By the number that datagrams give them."""
_BLOCK_PACKETS = 4096


def espectre_field(
    chip: str, slot_count: int, *, low_edge_zero: bool, middle_zero: bool, legacy: bool = False
) -> Field:
    """ESPectre asks its chips for the HT field. The zeros tell its order, or else the chip does."""
    centred = low_edge_zero if low_edge_zero != middle_zero else chip in ("c5", "c6")
    name = {64: "LLTF" if legacy else "HT20", 128: "HT40", 256: "HE20"}[slot_count]
    field = field_of(name, slot_count, centred=centred)
    return field if chip in ("s3", "c3") else without_first_word(field)


def espectre_capture(variables: Mapping[str, Variable], options: ReadOptions) -> ArrayCapture:
    stored = variables["csi_data"]
    if stored.kind != "i" or stored.shape[1:] not in ((128,), (256,), (512,)) or not stored.size:
        raise CaptureError(f"is an ESPectre file with no usable packets: csi_data {stored.shape}")
    count, slot_count = stored.shape[0], stored.shape[1] // 2
    chip = str(variables["chip"].load().item()).lower() if "chip" in variables else "unknown"
    interval_s = float(variables["duration_ms"].load().item()) / 1000 / max(count - 1, 1)
    parts = rows_of(stored, _BLOCK_PACKETS)
    first = next(parts, None)
    if first is None:
        raise CaptureError("is cut short before its first packet")
    low_edge, middle = first[0, 4:8], first[0, 60:64]
    field = espectre_field(
        chip, slot_count, low_edge_zero=not low_edge.any(), middle_zero=not middle.any()
    )
    layout = layout_of(
        slot_count | NO_RSSI,
        format="espectre",
        sender="",
        simulated=False,
        raw=options.get("raw", False),
        field=field,
    )

    def packets() -> Iterator[Packets]:
        done = 0
        for part in chain([first], parts):
            csi = np.empty((len(part), 1, len(layout.slots)), np.complex64)
            csi.imag[:, 0], csi.real[:, 0] = (
                part[:, 2 * layout.slots],
                part[:, 2 * layout.slots + 1],
            )
            yield csi, np.arange(done, done + len(part)) * interval_s, None
            done += len(part)

    return ArrayCapture(
        layout.stream, layout.subcarriers, packets(), time_name="time_s", declared=count
    )
