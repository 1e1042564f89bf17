"""What senders, neighbours and receivers do to a clip, over far wider ranges than any one does."""

import numpy as np

from fitting.clip import UNSURE
from fitting.movers import replay, spell
from fitting.rooms import FRAMES_PER_S
from stillroom.detect.coherent.network import INTERFERENCE, SWITCHING
from stillroom.signal.tones import phasor

PLAIN_TO_SEE = 0.15
"""Patterns that differ by less need not be named."""


def _steer(clip, pattern):
    """Send each packet with its pattern: a mix of two antennas, or a ripple on one."""
    rng, count, depth = clip.rng, pattern.max() + 1, clip.spread(0.06, 0.6)
    turns = rng.random((count, 1))
    if len(clip.csi) == 1:
        cycles = np.exp(rng.uniform(np.log(0.2), np.log(2.5), (count, 1)))
        ripples = 1 + np.float32(depth) * phasor(2 * np.pi * (clip.across * cycles + turns))
        clip.csi = clip.csi * ripples[pattern]
    else:
        mix = phasor(2 * np.pi * turns) * np.float32(depth * rng.uniform(1, 4, (count, 1)))
        clip.csi = clip.csi[:1] + clip.csi[1] * mix[pattern]
    return 1 if depth > PLAIN_TO_SEE else UNSURE


def beam_steering(clip):
    rng, every_s = clip.rng, clip.spread(0.25, 15)
    evenness = clip.spread(1, 300)
    holds_s = rng.gamma(evenness, every_s / evenness, int(2 * clip.seconds / every_s) + 9)
    pattern = np.searchsorted(np.cumsum(holds_s) - rng.random() * holds_s[0], clip.time_s)
    if clip.chance(0.4):
        pattern = rng.integers(rng.integers(2, 17), size=pattern.max() + 1)[pattern]
    switched = np.histogram(clip.time_s[1:][np.diff(pattern) != 0], [*clip.grid_s, np.inf])[0] > 0
    clip.doubt(SWITCHING, clip.always)
    clip.truth[clip.lately_s(switched, 1.5) > 0, SWITCHING] = _steer(clip, pattern)


def antenna_switching(clip, other_rooms):
    """Each packet from one of a few antennas, or of a few transmitters."""
    rng, packets, count = clip.rng, len(clip.time_s), clip.rng.choice([2, 2, 3, 3, 4, 5])
    pattern = rng.choice(count, packets, p=rng.dirichlet(np.full(count, clip.spread(1, 30))))
    if clip.chance(0.15):
        pattern = np.arange(packets) % count
    if clip.chance(0.3):  # Several in a row from each.
        pattern = pattern[np.cumsum(rng.random(packets) < clip.spread(0.1, 0.7)) - 1]
    if clip.chance(0.6):
        clip.truth[:, SWITCHING] = _steer(clip, pattern)
        return
    clip.csi, clip.truth[:, SWITCHING] = clip.csi[:1], 1
    busiest = np.bincount(pattern).argmax()
    if clip.chance(0.7):  # Usually the link's own sender.
        pattern, busiest = (pattern - busiest) % count, 0
    for number in range(1, count):
        theirs, room = pattern == number, other_rooms[rng.integers(len(other_rooms))]
        fixed = room.empty[0, 0, clip.tones] * (1 + rng.uniform(0, 0.1) * clip.gaussian(1))
        shared = rng.random() * clip.chance(0.7) * np.exp(2j * np.pi * rng.random())
        moving = (clip.csi[0, theirs] - clip.empty) * shared
        noise = clip.spread(0.003, 0.15) * clip.gaussian(theirs.sum())
        clip.csi[0, theirs] = fixed + moving + noise
        if busiest == 0 and clip.rate_hz > 10 and clip.chance(0.25):
            # Someone is about in that transmitter's own home.
            walk = replay(clip, room.walk, 0)
            echo = walk(clip.time_s[theirs] * FRAMES_PER_S * clip.spread(0.02, 0.4), 0)
            clip.csi[0, theirs] += (
                echo * clip.spread(0.05, 0.4) / np.sqrt(np.mean(abs(room.walk) ** 2))
            )


def interference(clip):
    rng, period_s, strength = clip.rng, clip.spread(1, 20), clip.spread(0.1, 1)
    on = (clip.grid_s / period_s + rng.random()) % 1 < rng.uniform(0.1, 1)
    hit = (clip.at_packets(on) > 0.5) & (rng.random(len(clip.time_s)) < rng.uniform(0.1, 0.7))
    centre = rng.uniform(0.1, 0.9) + rng.uniform(0, 0.3) * rng.uniform(-1, 1, (hit.sum(), 1))
    band = np.exp(-np.minimum(((clip.across - centre) / clip.spread(0.03, 0.4)) ** 2, 20))
    clip.csi[:, hit] += band * clip.gaussian(hit.sum()) * strength
    clip.doubt(INTERFERENCE, clip.lately_s(on, 2) > 0)
    if strength > 6 * 10 ** (clip.noise_db / 20):
        clip.truth[clip.lately_s(on, 1) > 0.9, INTERFERENCE] = 1


def receive(clip):
    """The amplitudes that a receiver reports, and the times that its logger gives them."""
    amplitude = abs(clip.csi[0] + _noise(clip) * abs(clip.csi).mean())
    if clip.chance(0.7):
        amplitude *= _flutter(clip)
    if clip.chance(0.2):
        _spoil_some(clip, amplitude)
    return amplitude, _batched(clip) if clip.chance(0.05) else clip.time_s


def _noise(clip):
    rng, packets = clip.rng, len(clip.time_s)
    level = np.full(packets, 10 ** (clip.noise_db / 20))
    if clip.chance(0.3):
        level *= np.exp(rng.uniform(0, 0.4) * rng.normal(size=packets))
    if clip.chance(0.07):  # A jammer.
        level *= 1 + clip.at_packets(on := spell(clip)) * clip.spread(0.5, 20)
        clip.truth[on[:, None] & (clip.truth == 1)] = UNSURE
    noise = clip.gaussian(packets)
    if clip.chance(0.25):  # The receiver smooths over tones.
        shared = rng.uniform(0, 0.7)
        noise = (noise + shared * np.roll(noise, 1, axis=1)) / np.float32(np.hypot(1, shared))
    if clip.chance(0.15):  # A few tones are bad.
        noise *= np.where(rng.random(len(clip.tones)) < 0.06, rng.uniform(2, 6), 1).astype("f4")
    return noise * level.astype(np.float32)[:, None]


def _smooth_ripples(clip, count):
    orders = np.arange(1, 7)[:, None]
    shifts = clip.rng.uniform(0, 2 * np.pi, (6, 1)) * clip.chance(0.5)
    cosines = np.cos(np.pi * orders * clip.across + shifts) / orders ** clip.rng.uniform(0, 1.5)
    ripples = clip.rng.normal(size=(count, 6)) @ cosines
    return (ripples / np.sqrt(np.mean(ripples**2))).astype(np.float32)


def _flutter(clip):
    """Noise that is smooth like motion but new in every packet, as clipping makes it."""
    rng, packets, count = clip.rng, len(clip.time_s), clip.rng.integers(1, 6)
    if clip.chance(0.7):
        weights = rng.standard_t(clip.spread(3, 30), (packets, count))
    else:  # It follows the packet's random phase.
        phases = rng.uniform(0, 2 * np.pi, (packets, 1)) * np.arange(1, count + 1)
        weights = 1.4 * np.sin(phases + rng.uniform(0, 2 * np.pi, count))
    level = clip.spread(0.003, 0.02) if clip.chance(0.85) else clip.spread(0.02, 0.06)
    return abs(1 + (weights * level / count**0.5).astype("f4") @ _smooth_ripples(clip, count))


def _spoil_some(clip, amplitude):
    rng = clip.rng
    spoilt = np.flatnonzero(rng.random(len(amplitude)) < clip.spread(0.002, 0.12))
    kinds = len(spoilt) + 1 if clip.chance(0.5) else rng.integers(1, 4)
    rough = clip.spread(0.003, 0.2) * rng.normal(size=(kinds, len(clip.tones)))
    factors = abs(1 + clip.spread(0.03, 0.4) * _smooth_ripples(clip, kinds) + rough)
    amplitude[spoilt] *= factors[rng.integers(kinds, size=len(spoilt))]
    clip.doubt(SWITCHING, clip.always)
    clip.doubt(INTERFERENCE, clip.always)


def _batched(clip):
    """A logger that falls behind stamps packets when it gets round to them."""
    every_s = clip.spread(0.05, 0.7)
    reads_s = np.cumsum(clip.rng.gamma(3, every_s / 3, int(2 * clip.seconds / every_s) + 20))
    batch = np.searchsorted(reads_s, clip.time_s)
    place = np.arange(len(batch)) - np.searchsorted(batch, batch)
    return np.maximum.accumulate(reads_s[batch] + place * clip.spread(3e-4, 3e-3))
