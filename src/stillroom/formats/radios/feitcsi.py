"""FeitCSI files: the reports of an Intel AX200 or AX210, one after the other."""

from typing import Any

import numpy as np

from stillroom.capture import Capture
from stillroom.formats.decoding.framing import BinaryParser
from stillroom.formats.decoding.parser import (
    POSITION,
    U32_MICROSECONDS_NS,
    Bytes,
    Csi,
    Int64s,
    RecordLayout,
)
from stillroom.formats.radios.intel_ax import (
    AX_HEADER_BYTES,
    ax_headers,
    ax_layout,
    ax_reports,
    unpack_ax,
)


class FeitCsi(BinaryParser):
    """16-bit values for up to 2 x 2 links, at 20 to 160 MHz."""

    clock_period_ns = U32_MICROSECONDS_NS
    anchors = np.array([[3, 0, 0], [46, 1, 2], [47, 1, 2]])
    header_bytes = 96

    def recognises(self, head: bytes, *, is_whole: bool) -> bool:
        """IAX puts its length before the same header, and damage can make two of those join up."""
        starts = self.find(head)[0][:, POSITION].tolist()
        is_iax = any(head.endswith(AX_HEADER_BYTES.to_bytes(4), 0, start) for start in starts)
        return not is_iax and super().recognises(head, is_whole=is_whole)

    def headers(self, data: Bytes, places: Int64s) -> tuple[Int64s, Int64s]:
        return ax_headers(data, places)

    def layout(self, sender: int, shape: int) -> RecordLayout:
        raw = self.options.get("raw", False)
        return ax_layout("feitcsi", sender, shape, raw=raw, reported=("antenna_rssi_dbm",))

    def unpack(self, values: Any, table: Int64s, layout: RecordLayout, csi: Csi) -> None:
        unpack_ax(values, table, layout, csi, real_first=True)


def feitcsi_records(capture: Capture, first_number: int) -> list[bytes]:
    """One record per packet."""
    return [header + values for header, values in ax_reports(capture, for_feitcsi=True)]
