"""Following the room's drift by how a known still scene, usually the empty room, changes."""

import math
from dataclasses import replace

import numpy as np

from stillroom.recognise.inputs.frames import TINY, Frames
from stillroom.signal.stored import Floats

STALE_DRIFT = 0.1
"""Past this, correcting by the empty room no longer restores the other fingerprints."""
ADOPT_AFTER_S = 60.0
"""A still room that is most like the empty one, without matching it, counts as it after so long."""
MAX_STEP_AFTER_MOTION = 0.06
"""A larger change that came with motion is whoever moved, now keeping still."""

_TIME_CONSTANT_S = 4.0
# Noise alone passes the level of a still room now and then, but not so many times over.
_PLAIN_MOTION = 2.0
# Keeps a tone in a deep fade from dominating a ratio.
_FLOOR = 0.1


def profile_of(frames: Frames) -> Floats:
    """`(link, tone)`: the channel's shape at rest."""
    profile: Floats = np.median(frames.shape_of_channel, axis=0)
    return profile


def carried(amplitude: Floats, gain: Floats, seen: Floats, wanted: Floats) -> Floats:
    """The amplitudes as they would be had the room at rest looked like `wanted`, not `seen`."""
    floor = _FLOOR * gain
    moved: Floats = (amplitude + floor) * ((wanted + _FLOOR) / (seen + _FLOOR)) - floor
    return np.maximum(moved, 0)


def drift_between(first: Floats, second: Floats) -> float:
    """The RMS difference of two profiles, as a share of the mean amplitude."""
    return float(np.sqrt(np.mean((first - second) ** 2)))


def scatter_of(profiles: Floats) -> float:
    """How far `(example, link, tone)` profiles of one occasion lie from their mean."""
    return drift_between(profiles, profiles.mean(axis=0))


def believed(known: Floats, seen: Floats, scatter: float) -> Floats:
    """`seen`, drawn back towards `known`: a change within twice the usual scatter is no drift."""
    share = 1 - (2 * scatter / (drift_between(known, seen) + TINY)) ** 2
    return known + share * (seen - known) if share > 0 else known


class DriftFollower:
    """Keeps the empty room's present profile, and carries frames back to the trained one.

    Someone who stands is as still as an empty room, but unlike drift they cannot come unnoticed.
    """

    def __init__(self, examples: Floats, *, still_level: float) -> None:
        """`examples` holds the profile of each example of the empty room."""
        self._trained = self.present = examples.mean(axis=0)
        self._scatter = scatter_of(examples)
        self._still_level, self._is_still = still_level, True
        self._max_step = max(MAX_STEP_AFTER_MOTION, 2 * self._scatter)
        self._has_moved = False
        """Since the empty room was last followed."""
        self.is_occupied = False
        """Whoever knows that someone is there sets this, and nothing is followed meanwhile."""
        self._followed_s = -math.inf
        self._likeliest_since_s = math.inf

    @property
    def amount(self) -> float:
        return drift_between(self._trained, self.present)

    def correct(self, frames: Frames) -> Frames | None:
        """None while the room has not drifted."""
        present = believed(self._trained, self.present, self._scatter)
        if present is self._trained:
            return None
        amplitude = carried(frames.amplitude, frames.gain, present, self._trained)
        return replace(frames, amplitude=amplitude)

    def note_motion(self, level: float) -> None:
        """At every tick, also those at which no window is judged."""
        self._is_still = level <= self._still_level
        if level > _PLAIN_MOTION * self._still_level:
            self._has_moved, self._likeliest_since_s = True, math.inf

    def observe(self, frames: Frames, time_s: float, *, is_likeliest: bool, matches: bool) -> bool:
        """Take an uncorrected window and what it was judged to be. Returns whether it was used."""
        if self.is_occupied or not is_likeliest:
            self._likeliest_since_s = math.inf
            return False
        profile = profile_of(frames)
        if not self._is_still or (self._has_moved and self._may_be_someone(profile)):
            return False
        self._likeliest_since_s = min(self._likeliest_since_s, time_s)
        if not matches and time_s - self._likeliest_since_s < ADOPT_AFTER_S:
            return False
        # One window never counts for more than half, however long ago the last one was.
        share = min(0.5, (time_s - self._followed_s) / _TIME_CONSTANT_S)
        self.present = self.present + share * (profile - self.present)
        self._followed_s, self._has_moved = time_s, False
        return True

    def _may_be_someone(self, profile: Floats) -> bool:
        """Most of the way back to the trained room is someone leaving, who was taken for drift."""
        is_back = drift_between(self._trained, profile) < self.amount / 2
        return not is_back and drift_between(self.present, profile) > self._max_step
