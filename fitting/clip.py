"""One clip while it is being made: its packets, its channel, and the truth about it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from fitting.rooms import TONES
from stillroom.detect.coherent.network import MOVING, OPINIONS, PERSON, SIZE_DB, WALKING
from stillroom.detect.coherent.ticks import cosine_basis
from stillroom.signal.tones import phasor
from stillroom.simulate.chance import log_uniform

GRID_S = 0.05
SIZE_STEPS = 8
"""A body's size is the power of the change that it makes to the shape over 0.4 s, in dB."""
UNSURE = np.nan
"""The truth where either answer will do."""


class Clip:
    """Whatever changes slowly, the truth too, is kept on a grid of `GRID_S`."""

    def __init__(self, rng, room):
        self.rng, self.room = rng, room
        lowest, highest = [(2, 6), (5, 70), (70, 120)][rng.choice(3, p=[0.17, 0.67, 0.16])]
        self.rate_hz = self.spread(lowest, highest)
        # Some are long, or the network would learn that whatever goes on for long is no person.
        longer = (4 if self.chance(0.08) else 1) * max(7 / self.rate_hz, 1)
        self.seconds = rng.uniform(12, 32) * longer
        self.grid_s = np.arange(0, self.seconds + 1, GRID_S)
        self.always = np.ones(len(self.grid_s), bool)
        self.time_s = self._arrivals()
        count = rng.choice([52, 56, 30, 40, rng.integers(6, 24)], p=[0.5, 0.1, 0.27, 0.05, 0.08])
        self.tones = np.linspace(0, TONES - 1 if count <= 30 else count - 1, count).astype(int)
        self.across = (np.arange(count) + 0.5) / count
        self.empty = room.empty[0, 0, self.tones]
        self.csi = np.repeat(room.empty[:1, :, self.tones], len(self.time_s), axis=1)
        self.truth = np.zeros((len(self.grid_s), OPINIONS))
        self.truth[:, SIZE_DB] = -60
        self._echoes = np.zeros((len(self.grid_s), count), np.complex64)
        self._largest_db = self.truth[:, SIZE_DB].copy()
        lowest, highest = [(-48, -32), (-33, -21), (-21, -5)][rng.choice(3, p=[0.24, 0.7, 0.06])]
        self.noise_db = rng.uniform(lowest, highest)

    def use_both_antennas(self):
        self.csi = np.repeat(self.room.empty[:, :, self.tones], len(self.time_s), axis=1)

    def chance(self, share):
        return self.rng.random() < share

    def spread(self, lowest, highest):
        return log_uniform(self.rng, lowest, highest)

    def wander(self, within_s):
        """A smooth random curve on the grid, with a variance of one."""
        steps = within_s / GRID_S
        curve = gaussian_filter1d(self.rng.normal(size=len(self.grid_s)), steps, mode="wrap")
        return curve * np.sqrt(2 * np.sqrt(np.pi) * steps)

    def between(self, start_s, end_s):
        return (self.grid_s >= start_s) & (self.grid_s < end_s)

    def lately_s(self, mask, within_s):
        """For how long the mask has held in the time just gone."""
        return np.convolve(mask, np.ones(int(within_s / GRID_S)))[: len(mask)] * GRID_S

    def at_packets(self, values):
        return np.interp(self.time_s, self.grid_s, values)

    def doubt(self, opinion, mask):
        self.truth[mask & (self.truth[:, opinion] == 0), opinion] = UNSURE

    def path(self):
        """One more path across the band, beside the others or as a factor on them all."""
        cycles = self.spread(0.15, 2.5) * self.rng.choice([-1, 1])
        path = phasor(2 * np.pi * (self.across * cycles + self.rng.random()))
        return path * self.empty if self.chance(0.5) else path

    def add(self, echo):
        """The same `(packet, tone)` at each antenna, but for its phase."""
        self.csi += echo * phasor(self.rng.uniform(0, 2 * np.pi, (len(self.csi), 1, 1)))

    def gaussian(self, packets):
        pairs = self.rng.standard_normal((packets, len(self.tones), 2), np.float32)
        return pairs.view(np.complex64)[..., 0] * np.float32(0.5**0.5)

    def size_db(self, echo):
        """Of an echo on the grid, averaged over the last half second."""
        power = uniform_filter1d(self._change(echo), SIZE_STEPS + 1, origin=2)
        return 10 * np.log10(power.clip(1e-6))

    def move(self, echo_at, frame, size_db, *, during, swell=1.0, percentile=60, most=0.6):
        """Add a body that is at `frame` of its track, and return its size.

        It is scaled so that `percentile` of the time `during` it stays under `size_db`, unless it
        would then pass `most` of the room's amplitude.
        """
        swell = swell * self.always
        echo = echo_at(frame, 0)
        centre = echo.mean(axis=0)
        echo = (echo - centre) * swell[:, None].astype(np.float32)
        scale, limit = 0.1, most / np.sqrt(np.mean(abs(echo) ** 2) + 1e-12)
        for _ in range(2):  # The shape is not quite linear in the echo.
            usual = np.percentile(self._change(echo * np.float32(scale))[during], percentile)
            scale = min(scale * np.sqrt(10 ** (size_db / 10) / (usual + 1e-12)), limit)
        gain = (self.at_packets(swell) * scale).astype(np.float32)[:, None]
        for antenna, csi in enumerate(self.csi):
            csi += (echo_at(self.at_packets(frame), antenna) - centre) * gain
        echo *= np.float32(scale)
        self._echoes += echo
        self._largest_db = np.maximum(self._largest_db, size_db := self.size_db(echo))
        return size_db

    def doubt_surprises(self):
        """One body's echo can deepen a fade or fill it, which changes how large the others look."""
        together_db = self.size_db(self._echoes)
        larger = self.lately_s(together_db > np.maximum(self._largest_db + 5, -29), 2) > 0
        smaller = together_db < np.minimum(self._largest_db - 5, -31)
        for opinion in (MOVING, PERSON, WALKING):
            self.doubt(opinion, larger)
            self.truth[smaller & (self.truth[:, opinion] == 1), opinion] = UNSURE

    def _change(self, echo):
        amplitude = abs(self.empty + echo)
        shape = amplitude / amplitude.mean(axis=1, keepdims=True) @ cosine_basis(len(self.tones)).T
        change = np.sum((shape[SIZE_STEPS:] - shape[:-SIZE_STEPS]) ** 2, axis=1)
        return np.concatenate([np.zeros(SIZE_STEPS), change])

    def _arrivals(self):
        """Even or clumped, with losses, dropouts and now and then a long silence."""
        rng, count = self.rng, int(self.seconds * self.rate_hz)
        if self.chance(0.6):
            late_s = rng.exponential(self.spread(1e-4, 1e-2), count)
            time_s = np.sort(np.arange(count) / self.rate_hz + late_s)
        else:
            evenness = self.spread(0.15, 8)
            time_s = np.cumsum(rng.gamma(evenness, 1 / evenness / self.rate_hz, count))
        heard = (rng.random(count) > self.spread(0.003, 0.2)) & (time_s < self.seconds)
        if self.rate_hz > 5 and self.chance(0.17):
            on_s, off_s = self.spread(0.15, 4), self.spread(0.3, 4)
            uneven_s = rng.random() * np.interp(time_s, self.grid_s, self.wander(2))
            heard &= (time_s + uneven_s) % (on_s + off_s) < on_s
        if self.chance(0.15):
            start_s = rng.uniform(0, self.seconds)
            heard &= (time_s < start_s) | (time_s > start_s + self.spread(0.3, 10))
        return time_s[heard]
