"""Learns a link's flutter: noise that is smooth across tones like motion, but new in every packet.

Clipping, a sender that switches antennas and a vibrating wall all cause it. Flutter puts a packet
as far from the one before as from one long before; motion does not, which is what keeps a person
from being learnt as noise.
"""

import numpy as np
from numpy.typing import NDArray

from stillroom.detect.coherent.shapes import CONTINUITY, JITTER, TICK_S
from stillroom.jit import kernel

DENSE_PACKETS = 4
"""With this many packets in a tick even a runner shows continuity, so flutter is learnt at once."""
SPARSE_INTERVAL_S = 0.15
"""Packets further apart than this show a walker as flutter, so nothing is learnt from them."""
PROOF_PACKETS = 50
DRIFT_DB_PER_PACKET = 0.15
"""Between those rates a runner can pass for flutter for some seconds, so learning is gradual."""
MEMORY_PACKETS = 150
CHANCE_CONTINUITY = 0.6
"""Over n packets, flutter's mean continuity is 0 +- 0.5 / sqrt(n); walking's is 0.15 to 0.8."""
SMOOTHING_TICKS = 20
NEGLIGIBLE_DB = 16.0
"""Learning starts this far under the jitter, and counts for nothing until it is halfway up."""
STATE_SIZE = 5


@kernel
def follow_flutter(
    time_s: NDArray[np.float64],
    packets: NDArray[np.int64],
    terms: NDArray[np.float32],
    state: NDArray[np.float64],
) -> NDArray[np.float64]:
    """`(tick, link)`: the step that flutter alone would give.

    `state` is `(link, STATE_SIZE)`, and zero at first.
    """
    ticks, links, _ = terms.shape
    flutter = np.zeros((ticks, links))
    for link in range(links):
        last_s, seen, continuity, jitter_db, level_db = state[link]
        for tick in range(ticks):
            interval_s, last_s = time_s[tick] - last_s, time_s[tick]
            count, jitter = packets[tick], terms[tick, link, JITTER]
            if jitter <= 0:
                continue
            if not seen:
                level_db = -np.inf
            seen = min(seen + count, MEMORY_PACKETS)
            continuity += (terms[tick, link, CONTINUITY] - continuity) * count / seen
            jitter_db += (10 * np.log10(jitter) - jitter_db) * max(
                count / seen, 1 / SMOOTHING_TICKS
            )
            chance = CHANCE_CONTINUITY / np.sqrt(seen)
            if continuity > 2 * chance:
                level_db -= DRIFT_DB_PER_PACKET * count
            elif continuity < chance and interval_s < SPARSE_INTERVAL_S:
                if count >= DENSE_PACKETS and interval_s < 2 * TICK_S:
                    level_db = jitter_db
                elif seen >= PROOF_PACKETS:
                    level_db += DRIFT_DB_PER_PACKET * count
            level_db = min(max(level_db, jitter_db - NEGLIGIBLE_DB), jitter_db)
            if level_db > jitter_db - NEGLIGIBLE_DB / 2:
                flutter[tick, link] = 10 ** (level_db / 10)
        state[link, 0], state[link, 1], state[link, 2] = last_s, seen, continuity
        state[link, 3], state[link, 4] = jitter_db, level_db
    return flutter
