"""Disturbances that are no body: what a router, a neighbour or a stuck buffer does to a link.

Each takes its settings from `rng`, which all links of a scene share, and what differs from packet
to packet from `packet_rng`, which is the link's own.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stillroom.simulate.chance import RandomSequence, Spells, log_uniform
from stillroom.simulate.room import Position

ROUTER_ANTENNAS = 3
MAINS_HZ = 50.0


@dataclass(frozen=True)
class Pacing:
    """The packets that fall due in each period all go out in its first `busy_share`."""

    period_s: float = 1.0
    busy_share: float = 1.0

    def sent_s(self, due_s: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.busy_share == 1:
            return due_s
        periods = np.floor(due_s / self.period_s)
        return periods * self.period_s * (1 - self.busy_share) + due_s * self.busy_share

    def due_s(self, sent_s: float) -> float:
        """The inverse: packets due before this have been sent by `sent_s`."""
        into_s = sent_s % self.period_s
        return sent_s + (min(into_s / self.busy_share, self.period_s) - into_s)


@dataclass(frozen=True)
class SenderMix:
    """Other access points, whose packets arrive under the sender's name."""

    other_places: tuple[Position, ...]
    own_share: float
    packet_rng: np.random.Generator

    def senders(self, count: int) -> NDArray[np.int64]:
        """Who sent each of the next packets; 0 is the link's own sender."""
        edges = np.linspace(self.own_share, 1, len(self.other_places), endpoint=False)
        return np.searchsorted(edges, self.packet_rng.random(count))


class AntennaPatterns(Protocol):
    def weights(self, time_s: NDArray[np.float64]) -> NDArray[np.complex64]:
        """How each stream is fed to the router's antennas: `(time, stream, antenna)`."""


class BeamSteering:
    """The router shifts its antennas' phases at uneven intervals, among few patterns or many."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.hold_s = log_uniform(rng, 0.3, 20)
        turns = rng.random((rng.choice([4, 16, 1024]), 1, ROUTER_ANTENNAS))
        orthogonal = np.fft.fft(np.eye(ROUTER_ANTENNAS), norm="ortho")
        self._patterns = np.asarray(orthogonal * np.exp(2j * np.pi * turns), np.complex64)
        self._unevenness, self._choices = RandomSequence(rng), RandomSequence(rng)

    def weights(self, time_s: NDArray[np.float64]) -> NDArray[np.complex64]:
        holds = time_s / self.hold_s
        choice = self._choices.at((holds + self._unevenness.smooth(holds / 2)).astype(np.int64))
        return self._patterns[(choice * len(self._patterns)).astype(np.int64)]


class AntennaSwitching:
    """The router sends each packet from one of two or three antennas, at random."""

    def __init__(self, rng: np.random.Generator, packet_rng: np.random.Generator) -> None:
        straight = np.eye(ROUTER_ANTENNAS, dtype=np.complex64)
        count = rng.integers(2, ROUTER_ANTENNAS + 1)
        self._patterns = np.stack([np.roll(straight, shift, axis=1) for shift in range(count)])
        self._packet_rng = packet_rng

    def weights(self, time_s: NDArray[np.float64]) -> NDArray[np.complex64]:
        choice = self._packet_rng.random(len(time_s))
        return self._patterns[(choice * len(self._patterns)).astype(np.int64)]


class Dropouts:
    """In each spell the link comes and goes every few seconds, and is down 30 to 60% of it."""

    def __init__(self, rng: np.random.Generator, spells: Spells) -> None:
        self._spells, self._fading = spells, RandomSequence(rng)
        self._fade_s, self._down_below = rng.uniform(0.7, 2), rng.uniform(0.35, 0.57)

    def lost(self, time_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        lost = self._spells.during(time_s)
        if lost.any():
            lost &= self._fading.smooth(time_s / self._fade_s) < self._down_below
        return lost


class NoiseSource:
    """Noise in the air, in spells, at `level_db` against the signal."""

    def __init__(self, level_db: float, spells: Spells, packet_rng: np.random.Generator) -> None:
        self.level_db, self._spells, self._packet_rng = level_db, spells, packet_rng

    def add_noise(
        self, csi: NDArray[np.complex64], time_s: NDArray[np.float64], usual_rms: float
    ) -> None:
        hit = self._spells.during(time_s)
        shape = (np.count_nonzero(hit), *csi.shape[1:], 2)
        noise = self._packet_rng.standard_normal(shape, np.float32).view(np.complex64)[..., 0]
        rms = usual_rms * 10 ** (self.level_db / 20) / 2**0.5
        csi[hit] += noise * (rms * self._spectrum(time_s[hit], csi.shape[-1]))[:, None, None]

    def _spectrum(self, time_s: NDArray[np.float64], tones: int) -> NDArray[np.float64]:
        """`(time, tone)`: the amplitude, which here is the same always and everywhere."""
        return np.ones((len(time_s), 1))


class MicrowaveOven(NoiseSource):
    """It radiates for half of each mains cycle, and sweeps over a part of the band as it does."""

    def __init__(
        self, rng: np.random.Generator, spells: Spells, packet_rng: np.random.Generator
    ) -> None:
        super().__init__(rng.uniform(-15, 0), spells, packet_rng)
        self._centre, self._width = rng.uniform(0.1, 0.7), rng.uniform(0.05, 0.12)
        self._mains_hz = MAINS_HZ + rng.uniform(-0.1, 0.1)

    def _spectrum(self, time_s: NDArray[np.float64], tones: int) -> NDArray[np.float64]:
        voltage = np.sin(2 * np.pi * self._mains_hz * time_s)[:, None]
        away = (np.linspace(0, 1, tones) - self._centre - 0.2 * voltage) / self._width
        return np.asarray((voltage > 0) * np.exp(-np.minimum(away**2, 20)))


class FrameLoop:
    """A stuck buffer: each spell's first frames come again and again, with new timestamps."""

    def __init__(self, rng: np.random.Generator, spells: Spells) -> None:
        self.frames, self._spells = int(log_uniform(rng, 8, 128)), spells
        self._spell = 0
        self._seen: dict[tuple[int, ...], int] = {}
        self._kept: dict[tuple[int, ...], tuple[NDArray[np.complex64], NDArray[np.float32]]] = {}

    def overwrite(
        self, csi: NDArray[np.complex64], rssi_dbm: NDArray[np.float32], time_s: NDArray[np.float64]
    ) -> None:
        spells, shape = self._spells.numbers(time_s), csi.shape[1:]
        if shape not in self._kept:
            frames = np.empty((self.frames, *shape), np.complex64)
            self._kept[shape] = frames, np.empty(self.frames, np.float32)
        for spell in np.unique(spells[spells > 0]):
            if spell != self._spell:
                self._spell, self._seen = spell, {}
            packets = np.flatnonzero(spells == spell)
            count = self._seen.get(shape, 0) + np.arange(len(packets))
            self._seen[shape] = count[-1] + 1
            fresh = count < self.frames
            for kept, values in zip(self._kept[shape], (csi, rssi_dbm), strict=True):
                kept[count[fresh]] = values[packets[fresh]]
                values[packets] = kept[count % self.frames]


@dataclass
class LinkDisturbances:
    """Those of one link, in the order in which a packet meets them."""

    pacing: Pacing = field(default_factory=Pacing)
    dropouts: Dropouts | None = None
    sender_mix: SenderMix | None = None
    antenna_patterns: list[AntennaPatterns] = field(default_factory=list)
    noise_sources: list[NoiseSource] = field(default_factory=list)
    frame_loop: FrameLoop | None = None
