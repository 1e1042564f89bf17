"""From a seed to the cues of one random clip, with the truth at each tick."""

import numpy as np

from fitting import movers, radio
from fitting.clip import GRID_S, Clip
from stillroom.capture import Capture
from stillroom.detect.coherent.cues import CUES, CueStage
from stillroom.detect.coherent.ticks import TIME_S, TickStage

FEWEST_PACKETS = 16
SLOW_HZ = 6.0
"""Slower links get fewer troubles: they look too like walks there, and would teach it to miss."""
TROUBLES = {
    None: 20,
    movers.vibration: 4,
    movers.jolts: 12,
    movers.machine: 12,
    movers.pendulum: 11,
    movers.fixture: 14,
    radio.interference: 5,
    radio.beam_steering: 9,
    radio.antenna_switching: 13,
}
"""In percent of the clips. A fifth of them get a second one."""


def make_example(seed, rooms):
    """`(tick, cue)`, `(tick, opinion)` and each tick's time; None if too few packets came."""
    rng = np.random.default_rng(seed)
    clip = Clip(rng, rooms[rng.integers(len(rooms))])
    if len(clip.time_s) < FEWEST_PACKETS:
        return None
    shares = np.divide(list(TROUBLES.values()), 100)
    chosen = set(rng.choice(list(TROUBLES), 1 + clip.chance(0.2), p=shares))
    if clip.rate_hz < SLOW_HZ and clip.chance(0.4):
        chosen = set()
    if chosen & {radio.beam_steering, radio.antenna_switching} and clip.chance(0.5):
        clip.use_both_antennas()
    movers.background(clip)
    if who := rng.choice([None, movers.person, movers.sleeper], p=[0.4, 0.52, 0.08]):
        who(clip)
    for trouble in filter(chosen.__contains__, TROUBLES):
        if trouble is radio.antenna_switching:
            trouble(clip, rooms)
        elif trouble:
            trouble(clip)
    clip.doubt_surprises()
    amplitude, time_s = radio.receive(clip)
    capture = Capture(csi=amplitude[:, None], time_s=time_s, subcarriers=np.arange(len(clip.tones)))
    stage = TickStage(capture)
    ticks = stage.process(capture)
    cues = np.empty((len(ticks.tallies), CUES), np.float32)
    CueStage(stage.bands, stage.tones).bind(cues[:, None], ticks)()
    alive = ~np.isnan(cues[:, 0])
    tick_s = ticks.tallies[alive, TIME_S]
    truth = clip.truth.take((tick_s / GRID_S).astype(int), axis=0, mode="clip")
    return cues[alive].astype(np.float16), truth.astype(np.float16), tick_s
