"""A dry run of a method on made-up packets, so that the alarm's thread never compiles it.

A failure means nothing here: it is reported if a radio's own packets cause it too.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.detect.verdicts import Detector

if TYPE_CHECKING:
    from stillroom.recognise.timeline import Timeline

LENGTH_S = 12.0
"""More than the longest window of a detector."""
STIR_S = (5.0, 7.0)
RATE_HZ = 20.0


def rehearse_detector(spare: Detector) -> None:
    with suppress(Exception):
        spare.process(_noise(1, range(52), RATE_HZ, Stream()))


def rehearse_timeline(spare: "Timeline") -> None:
    setup = spare.recogniser.setup
    with suppress(Exception):
        for pair in setup.pairs:
            stream = Stream(sender=pair.sender, kind=pair.kind)
            spare.process(_noise(pair.links, pair.subcarriers, setup.rate_hz, stream))


def _noise(links: int, subcarriers: Sequence[int], rate_hz: float, stream: Stream) -> Capture:
    """A still room that is stirred once."""
    time_s = np.arange(round(LENGTH_S * rate_hz)) / rate_hz
    spread = np.where((time_s > STIR_S[0]) & (time_s < STIR_S[1]), 5.0, 0.1)[:, None, None]
    csi = np.random.default_rng(0).normal(30, spread, (len(time_s), links, len(subcarriers)))
    return Capture(
        csi=csi.astype(np.complex64),
        time_s=time_s,
        subcarriers=np.array(subcarriers),
        stream=stream,
    )
