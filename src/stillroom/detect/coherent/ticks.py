"""Packets to ticks: the smooth shape of each band's spectrum ten times a second, and its noise.

A body adds a path that is a few metres longer than the others, so it bends the spectrum smoothly.
Noise is rough from tone to tone. The first few cosines across the band therefore hold the motion,
and the roughness tells how much noise came with it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import GAP_S, Capture
from stillroom.errors import CaptureError
from stillroom.jit import vector_kernel

TICK_S = 0.090_000_5
"""Just under 100 ms, so that jitter on a 10 packets/s link does not merge its packets. No radio's
clock can tie with it, or rounding would decide, and so where the clock started."""
BLANK_TICK_S = 1.0
"""While no packet is usable, a blank tick this often says why."""
STALE_S = 0.25
"""Packets left over from one burst are not averaged with the next."""
MOST_PACKETS = 16
BURST_PACKETS = 6
CLOSEST_S = 0.007
"""Past `BURST_PACKETS`, a tick thins its packets to this spacing, so all fast links look alike."""
COSINES = 8
"""Across 20 MHz they reach echoes of about 220 ns, or 65 m of extra path."""
MIN_TONES = 6
TONES_PER_BAND = 56
"""A wider channel is cut into bands of about 20 MHz. Each link has one band or more."""
MOST_BANDS_PER_LINK = 4
MOST_PATCHED = 0.15
"""A link is watched while no more than this share of its tones are no numbers."""
RECENT_PACKETS = 16
"""Enough to hold an earlier packet from each of a few antennas or transmitters."""
CHECKSUMS = 1 << 14
"""A loop of old frames is known as one up to about two thirds of this length."""
NOISE_MARGIN = 3.0
"""Packets within this many times their noise of the last tick weigh about the same."""
OTHER_TRANSMITTER = 0.01
"""Two transmitters' shapes lie further apart than this, in squared fractions of the mean."""
FEWEST_STRANGERS, MOST_STRANGERS = 0.15, 0.65
FOLLOWING_PACKETS = 100
"""Between those shares of so many packets, far ones are other transmitters'. With fewer they are
bad packets, and with more the one that is followed is not the busiest."""
LONGEST_ABSENCE = 24
"""After so many far packets in a row, the followed transmitter has gone or changed."""
CLEAR_RETURN = 1 / 8
RETURNS_AVERAGED = 5
"""A walker seldom comes back to within that share of how far the shape has just been."""

WEIGHTED_SHAPE, PLAIN_SHAPE = 0, COSINES
NOISE, TICK_NOISE, MEAN_NOISE, STEP, NEAREST, TERMS = range(2 * COSINES, 2 * COSINES + 6)
TIME_S, FRESH, INVALID, COPIED, LOOPED, TALLIES = range(6)
_TICK_AT_S, _HEARD_AT_S, _HELD_AT_S, _HELD, _SEEN, _CHECKSUM = range(TALLIES, TALLIES + 6)
_FOLLOWING, _STRANGERS, _ABSENT, _AWAY, _MIXED, _RETURNS = range(_CHECKSUM + 1, _CHECKSUM + 7)
_LAST_TICK, _FOLLOWED = MOST_PACKETS, MOST_PACKETS + 1
_FAR = 1e3

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Step = Callable[[], None]
"""A stage bound to its input and output arrays. Each call takes in what they then hold."""


class Ticks(NamedTuple):
    tallies: Doubles
    """`(tick, TALLIES)`: `TIME_S`, and how many of its packets were `FRESH`, `INVALID`, `COPIED`
    at once, or `LOOPED` from further back. A tick with no fresh packet is blank."""
    terms: Singles
    """`(tick, band, TERMS)`, in fractions of the band's mean amplitude. From `WEIGHTED_SHAPE` on,
    the weight of each cosine, keeping to one antenna or transmitter where there are several. From
    `PLAIN_SHAPE` on, the same over all packets. Then powers:

    - `NOISE`: what rough noise adds to the shape of a typical packet; 0 for a dead band.
    - `TICK_NOISE`: what is left of that in the tick's shape.
    - `MEAN_NOISE`: its mean over the packets, which interference lifts far above the typical.
    - `STEP`: the mean change from one packet to the next.
    - `NEAREST`: the typical distance from a packet to the nearest of the recent ones.
    """


def cosine_basis(tones: int) -> Singles:
    """`(cosine, tone)`. Those that a narrow band cannot tell from noise are zero."""
    orders = np.arange(1, COSINES + 1)[:, None]
    cosines = np.cos(orders * (np.arange(tones) + 0.5) * np.pi / tones) * (orders <= tones // 2)
    return np.asarray(cosines * np.sqrt(2) / tones, np.float32)


def count_bands(capture: Capture) -> int:
    _, links, tones = capture.csi.shape
    return int(links * min(max(round(tones / TONES_PER_BAND), 1), MOST_BANDS_PER_LINK))


class TickStage:
    """Keeps what must carry over from one block of a stream to the next."""

    _ticks: Ticks
    _tick: Callable[[Singles, Doubles], int]

    def __init__(self, first: Capture) -> None:
        _, links, tones = first.csi.shape
        if tones < MIN_TONES:
            raise CaptureError(f"detection needs at least {MIN_TONES} subcarriers, not {tones}")
        self.bands = count_bands(first)
        self.tones = tones * links // self.bands
        progress = np.zeros(_RETURNS + 1)
        progress[_TICK_AT_S] = -np.inf
        self._state: tuple[Any, ...] = (
            cosine_basis(self.tones),
            np.zeros((self.bands, RECENT_PACKETS + 1, self.tones), np.float32),
            np.full((self.bands, COSINES, RECENT_PACKETS), _FAR, np.float32),
            np.zeros((self.bands, _FOLLOWED + 1, TERMS), np.float32),
            np.zeros(CHECKSUMS, np.uint32),
            progress,
        )
        self._make_room(MOST_PACKETS)

    def process(self, block: Capture) -> Ticks | None:
        """None if no tick ends in this block, as is usual on a live link.

        The next call overwrites them: making arrays would cost a live link more than its sums.
        """
        time_s = np.ascontiguousarray(block.time_s)
        if len(time_s) > self._rows and self._rows < (most := block.duration_s / TICK_S + 2):
            self._make_room(min(len(time_s), int(most)))
        if not (count := self._tick(block.amplitude, time_s)):
            return None
        if count != len(self._ticks.tallies):
            self._ticks = Ticks(self._tallies[:count], self._terms[:count])
        return self._ticks

    def _make_room(self, rows: int) -> None:
        self._rows, self._tallies = rows, np.empty((rows, TALLIES))
        self._terms = np.empty((rows, self.bands, TERMS), np.float32)
        self._ticks = Ticks(self._tallies, self._terms)
        self._tick = partial(_tick, self._tallies, self._terms, *self._state)


@vector_kernel
def _patch(amplitude: Singles) -> bool:
    """Give each tone that is no number its neighbour's value, unless there are too many."""
    tones, good = len(amplitude), 0
    last = np.float32(0)
    for tone in range(tones - 1, -1, -1):
        if amplitude[tone] < np.inf:
            last, good = amplitude[tone], good + 1
    if tones - good > MOST_PATCHED * tones:
        return False
    for tone in range(tones):
        last = amplitude[tone] = amplitude[tone] if amplitude[tone] < np.inf else last
    return bool(amplitude.sum() > 0)


@vector_kernel
def _classify(amplitude: Singles, checksums: NDArray[np.uint32], progress: Doubles) -> int:
    """Whether a packet is `FRESH`, or why it is no evidence of a quiet room."""
    links, tones = amplitude.shape
    bits, word = amplitude.view(np.uint32), np.uint32
    checksum, alive = word(0), False
    for link in range(links):
        total = np.float32(0)
        for tone in range(tones):
            total += amplitude[link, tone]
            mixed = word(word(bits[link, tone] + word(link * tones + tone)) * word(0x9E3779B1))
            mixed = word(word(mixed ^ (mixed >> word(15))) * word(0x85EBCA77))
            checksum = word(checksum + (mixed ^ (mixed >> word(13))))
        alive |= bool(total > 0) if total < np.inf else _patch(amplitude[link])
    if not alive:
        return INVALID
    if checksum == progress[_CHECKSUM]:
        return COPIED
    progress[_CHECKSUM] = checksum
    if checksums[checksum % CHECKSUMS] == checksum:
        return LOOPED
    checksums[checksum % CHECKSUMS] = checksum
    return FRESH


@vector_kernel
def _rough_noise(profile: Singles, twin: Singles) -> float:
    """The power that it adds to a shape, from the roughness of the change between two packets."""
    tones = len(profile)
    stride = 2 if tones > 40 else 1  # Some receivers smooth over neighbours, which hides noise.
    roughness = np.float32(0)
    for tone in range(tones - 2 * stride):
        left, mid, right = np.uint64(tone), np.uint64(tone + stride), np.uint64(tone + 2 * stride)
        middle = profile[mid] - twin[mid]
        bend = profile[left] - twin[left] + profile[right] - twin[right] - middle - middle
        roughness += bend * bend
    # A second difference has six times the variance of its terms, and a change twice a packet's.
    per_tone = float(roughness) / (12 * (tones - 2 * stride))
    return max(per_tone * min(COSINES, tones // 2) / tones, 1e-9)


@vector_kernel
def _measure(
    amplitude: Singles,
    basis: Singles,
    profiles: Singles,
    recent: Singles,
    seen: int,
    terms: Singles,
) -> None:
    """Fill in the `terms` of one band of one packet, and remember it."""
    tones, total = len(amplitude), np.float32(0)
    for tone in range(tones):
        total += amplitude[tone]
    terms[NOISE] = 0
    if not 0 < total < np.inf:
        return
    profile, scale = profiles[RECENT_PACKETS], np.float32(tones) / total
    for tone in range(tones):
        profile[tone] = amplitude[tone] * scale
    for cosine in range(COSINES):
        weight = np.float32(0)
        for tone in range(tones):
            weight += basis[cosine, tone] * profile[tone]
        terms[cosine] = weight
    nearest, step, twin = np.float32(_FAR), np.float32(_FAR), -1
    for slot in range(RECENT_PACKETS):
        distance = np.float32(0)
        for cosine in range(COSINES):
            distance += (terms[cosine] - recent[cosine, slot]) ** 2
        if distance < nearest:
            nearest, twin = distance, slot
        if slot == (seen - 1) % RECENT_PACKETS:
            step = distance
    if twin >= 0:
        # Against its twin, so that another antenna's fine structure does not pass for noise.
        terms[NOISE] = _rough_noise(profile, profiles[twin])
        terms[STEP], terms[NEAREST] = step if step < _FAR else nearest, nearest
    slot = seen % RECENT_PACKETS
    for tone in range(tones):
        profiles[slot, tone] = profile[tone]
    for cosine in range(COSINES):
        recent[cosine, slot] = terms[cosine]


@vector_kernel
def _average(held: Singles, count: int, tick: Singles) -> None:
    """One band's tick. Packets weigh less the noisier they are and the further from the last tick,
    which drops bad ones and keeps to one of several antennas or transmitters."""
    last = held[_LAST_TICK]
    tick[:] = 0
    weights = alive = 0.0
    for packet in range(count):
        terms, noise = held[packet], held[packet, NOISE]
        if noise <= 0:
            continue
        distance = 0.0
        for cosine in range(COSINES):
            distance += (terms[cosine] - last[cosine]) ** 2
        weight = (1e-4 / (distance + NOISE_MARGIN * noise)) ** 2  # Scaled to suit float32.
        for cosine in range(COSINES):
            tick[WEIGHTED_SHAPE + cosine] += weight * terms[cosine]
            tick[PLAIN_SHAPE + cosine] += terms[cosine] / noise
        tick[TICK_NOISE] += weight * weight * noise
        tick[NOISE] += 1 / noise
        tick[MEAN_NOISE] += noise
        tick[STEP] += terms[STEP]
        tick[NEAREST] += 1 / (terms[NEAREST] + noise / 10)
        weights, alive = weights + weight, alive + 1
    if not alive:
        return
    for cosine in range(COSINES):
        last[cosine] = tick[WEIGHTED_SHAPE + cosine] = tick[WEIGHTED_SHAPE + cosine] / weights
        tick[PLAIN_SHAPE + cosine] /= tick[NOISE]
    tick[TICK_NOISE] /= weights * weights
    tick[NOISE], tick[NEAREST] = alive / tick[NOISE], alive / tick[NEAREST]
    tick[MEAN_NOISE] /= alive
    tick[STEP] /= alive


@vector_kernel
def _is_stranger(held: Singles, slot: int, progress: Doubles) -> bool:
    """Whether the packet in `slot` comes from a lesser transmitter among several, and should go.

    That is known once far packets have kept turning up between ones that match.
    """
    distance = noise = 0.0
    for band in range(len(held)):
        if held[band, slot, NOISE] > 0:
            noise += held[band, slot, NOISE]
            for cosine in range(COSINES):
                distance += (held[band, slot, cosine] - held[band, _FOLLOWED, cosine]) ** 2
    if not noise:
        return False
    is_far = distance > OTHER_TRANSMITTER * len(held) + 2 * NOISE_MARGIN * noise
    progress[_FOLLOWING] = min(progress[_FOLLOWING] + 1, FOLLOWING_PACKETS)
    progress[_STRANGERS] += (is_far - progress[_STRANGERS]) / progress[_FOLLOWING]
    outvoted = progress[_STRANGERS] > MOST_STRANGERS and progress[_FOLLOWING] > LONGEST_ABSENCE
    patience = LONGEST_ABSENCE if progress[_MIXED] else LONGEST_ABSENCE // 3
    if is_far and not outvoted and progress[_ABSENT] < patience and progress[_FOLLOWING] > 1:
        progress[_AWAY] = max(progress[_AWAY], distance)
        progress[_ABSENT] += 1
        return bool(progress[_MIXED])
    if progress[_ABSENT]:
        returned = not is_far and distance < CLEAR_RETURN * progress[_AWAY]
        progress[_RETURNS] += (returned - progress[_RETURNS]) / RETURNS_AVERAGED
    if is_far:
        progress[_FOLLOWING], progress[_STRANGERS], progress[_RETURNS] = 1, 0, 0
    progress[_MIXED] = progress[_RETURNS] > 0.5 and progress[_STRANGERS] > FEWEST_STRANGERS
    progress[_AWAY] = progress[_ABSENT] = 0
    for band in range(len(held)):
        for cosine in range(COSINES):
            held[band, _FOLLOWED, cosine] = held[band, slot, cosine]
    return False


@vector_kernel
def _tick(
    tallies: Doubles,
    terms: Singles,
    basis: Singles,
    profiles: Singles,
    recent: Singles,
    held: Singles,
    checksums: NDArray[np.uint32],
    progress: Doubles,
    amplitude: Singles,
    time_s: Doubles,
) -> int:
    """Close a tick at the first fresh packet that comes `TICK_S` after the last tick."""
    packets, links, _ = amplitude.shape
    bands, _, tones = profiles.shape
    ticks = 0
    for packet in range(packets):
        now_s = time_s[packet]
        if now_s - progress[_HEARD_AT_S] > GAP_S:  # A file that is replayed again is no fault.
            checksums[:] = 0
        progress[_HEARD_AT_S] = now_s
        kind = _classify(amplitude[packet], checksums, progress)
        progress[kind] += 1
        waited_s = now_s - progress[_HELD_AT_S]
        count, seen = 0 if waited_s > STALE_S else int(progress[_HELD]), int(progress[_SEEN])
        if kind == FRESH and count < (MOST_PACKETS if waited_s > CLOSEST_S else BURST_PACKETS):
            for band in range(bands):
                link, part = divmod(band, bands // links)
                own = amplitude[packet, link, part * tones : (part + 1) * tones]
                _measure(own, basis, profiles[band], recent[band], seen, held[band, count])
            progress[_SEEN] = seen + 1
            if _is_stranger(held, count, progress):
                continue
            count += 1
            progress[_HELD], progress[_HELD_AT_S] = count, now_s
        if now_s - progress[_TICK_AT_S] < (TICK_S if kind == FRESH else BLANK_TICK_S):
            continue
        for band in range(bands):
            _average(held[band], count, terms[ticks, band])
        progress[TIME_S], progress[FRESH] = now_s, count
        for column in range(TALLIES):
            tallies[ticks, column], progress[column] = progress[column], 0
        progress[_TICK_AT_S], progress[_HELD] = now_s, 0
        ticks += 1
    return ticks
