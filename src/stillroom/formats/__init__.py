"""Incremental decoders for each radio's bytes.

`reader` opens files, and `decoders` takes live bytes and datagrams. Both let `registry` find the
parser in `radios`, whose records `decoding` sorts into `Capture` blocks. `tables` reads arrays and
CSV. numba is imported only once a format needs it.
"""

from stillroom.formats.clips import Clip, read_clips
from stillroom.formats.decoders import ByteDecoder, DatagramDecoder
from stillroom.formats.options import ReadOptions, checked_options
from stillroom.formats.reader import CaptureFile, open_capture, read, read_streams
from stillroom.formats.writing import write

__all__ = [
    "ByteDecoder",
    "CaptureFile",
    "Clip",
    "DatagramDecoder",
    "ReadOptions",
    "checked_options",
    "open_capture",
    "read",
    "read_clips",
    "read_streams",
    "write",
]
