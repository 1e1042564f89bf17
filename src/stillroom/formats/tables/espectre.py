"""ESPectre's .npz recordings."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from stillroom.errors import CaptureError
from stillroom.formats.options import ReadOptions
from stillroom.formats.radios.esp32.slots import (
    NO_RSSI,
    espectre_field,
    layout_of,
)
from stillroom.formats.tables.array_files import StoredArray, rows_of
from stillroom.formats.tables.arrays import StoredPackets, StoredStream

_BLOCK_PACKETS = 4096


def espectre_stream(
    variables: Mapping[str, StoredArray], options: ReadOptions
) -> StoredStream | None:
    """None unless the variables are ESPectre's."""
    is_espectre = {"csi_data", "duration_ms"} <= set(variables)
    if not is_espectre or options.get("variable") not in (None, "csi_data"):
        return None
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

    def packets() -> Iterator[StoredPackets]:
        done = 0
        for part in chain([first], parts):
            csi = np.empty((len(part), 1, len(layout.slots)), np.complex64)
            csi.imag[:, 0], csi.real[:, 0] = (
                part[:, 2 * layout.slots],
                part[:, 2 * layout.slots + 1],
            )
            yield csi, np.arange(done, done + len(part)) * interval_s, None, {}
            done += len(part)

    return StoredStream(
        layout.stream, layout.subcarriers, packets(), time_name="time_s", declared=count
    )
