"""What moves in a clip: people, and everything that must not be taken for one."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fitting.clip import GRID_S, UNSURE
from fitting.rooms import FRAMES_PER_S, TURN_FRAMES, WALK_FRAMES
from stillroom.detect.coherent.network import JOLT, MOVING, PERSON, RIPPLE, SIZE_DB, WALKING
from stillroom.detect.coherent.ticks import COSINES
from stillroom.signal.tones import phasor
from stillroom.simulate.body import ease

VISIBLE_DB = -30.0
FAINT_DB = -35.0
"""Motion above the first size must be seen, and motion under the second must not. Real empty rooms
stir up to about there, with the neighbours and the traffic."""
PERSON_S = 1.3
WALKING_S = 2.2
"""After this much visible motion a walker should be known, in away and in home mode."""


def replay(clip, track, first_frame):
    """The echo along a track, which starts over with another phase at its end."""
    track = track[:, :, clip.tones]

    def echo_at(frame, antenna):
        whole, part = np.divmod(frame + first_frame, 1)
        lap, index = np.divmod(whole.astype(int), track.shape[1] - 1)
        turn, part = phasor(2.4 * lap)[:, None], part.astype(np.float32)[:, None]
        return track[antenna, index] * (turn * (1 - part)) + track[antenna, index + 1] * (
            turn * part
        )

    return echo_at


def walker(clip):
    return replay(clip, clip.room.walk, clip.rng.uniform(0, WALK_FRAMES))


def rigid_thing(clip):
    paths = [(clip.path(), clip.rng.uniform(0.15, 0.6)) for _ in range(clip.rng.integers(1, 4))]
    return lambda frame, _: sum(phasor(frame * turn)[:, None] * path for path, turn in paths)


def frames(speed):
    """From a speed on the grid, where 1 is a walk."""
    return np.cumsum(speed) * GRID_S * FRAMES_PER_S


def note_motion(clip, size_db, moving):
    clip.truth[:, SIZE_DB] = np.maximum(clip.truth[:, SIZE_DB], size_db)
    clip.doubt(MOVING, size_db > FAINT_DB)
    packets = max(0.3 * clip.rate_hz, 1)
    noise_db = clip.noise_db + 2 + 10 * np.log10(COSINES / len(clip.tones) / packets)
    visible = moving & (size_db > max(VISIBLE_DB, noise_db))
    clip.truth[visible, MOVING] = 1
    return visible


def background(clip):
    """People beyond the walls, slow drift, and someone who only breathes."""
    rng, weak = clip.rng, {"during": clip.always, "percentile": 96, "most": 0.15}
    if clip.chance(0.55):
        frame = frames(clip.always * clip.spread(0.08, 1.2))
        swell = np.exp(rng.uniform(0.1, 0.5) * clip.wander(clip.spread(0.5, 3)))
        size_db = clip.move(walker(clip), frame, rng.uniform(-44, -30), swell=swell, **weak)
        clip.truth[:, SIZE_DB] = size_db
    if clip.chance(0.4):
        frame = frames(np.exp(0.5 * clip.wander(2)) * clip.spread(0.005, 0.05))
        clip.move(walker(clip), frame, rng.uniform(-40, -26), **weak)
    if clip.chance(0.06):
        breaths = np.cumsum(rng.uniform(0.15, 0.5) * (1 + 0.1 * clip.wander(2))) * GRID_S
        depth = rng.uniform(0.3, 1.5) * (1 + 0.15 * clip.wander(3))
        clip.move(walker(clip), depth * np.sin(2 * np.pi * breaths), rng.uniform(-36, -23), **weak)


def person(clip):
    rng = clip.rng
    start_s = 0 if clip.chance(0.35) else rng.uniform(0, clip.seconds - 5)
    end_s = clip.seconds + 1 if clip.chance(0.5) else start_s + rng.uniform(4, 25)
    moving, now_s = clip.between(start_s, end_s), start_s
    if clip.chance(0.35):  # They stop and go.
        while (now_s := now_s + rng.uniform(1.5, 5)) < end_s:
            moving &= ~clip.between(now_s, now_s := now_s + clip.spread(0.4, 5))
    pace = clip.spread(0.15, 2.2) * np.exp(rng.uniform(0, 0.6) * clip.wander(clip.spread(0.2, 1.5)))
    speed = gaussian_filter1d(moving * 1.0, 2) * pace
    if clip.chance(0.1):  # They are busy on one spot.
        turns = np.cumsum(rng.uniform(0.2, 0.7) * (1 + 0.2 * clip.wander(1))) * GRID_S
        speed *= np.sin(2 * np.pi * turns) + 0.3 * clip.wander(0.5)
    swell = np.exp(rng.uniform(0, 0.6) * clip.wander(clip.spread(0.4, 2)))[np.cumsum(moving) - 1]
    wanted_db = rng.uniform(-30, -22) if clip.chance(0.25) else rng.uniform(-25, -4)
    # Real walks have a larger slow part, from shadows, than simulated ones.
    slow_db = rng.uniform(-6, 8) if clip.chance(0.5) else None
    options = {"during": moving, "swell": swell}
    size_db = clip.move(walker(clip), frames(speed), wanted_db - max(slow_db or 0, 0), **options)
    if slow_db is not None:
        slow = frames(speed * clip.spread(0.08, 0.3))
        more_db = clip.move(walker(clip), slow, wanted_db + min(slow_db, 0), most=0.4, **options)
        size_db = 10 * np.log10(10 ** (size_db / 10) + 10 ** (more_db / 10))
    visible = note_motion(clip, size_db, moving)
    for opinion, after_s, within_s in ((PERSON, PERSON_S, 5), (WALKING, WALKING_S, 10)):
        clip.doubt(opinion, clip.lately_s(size_db > FAINT_DB, 2) > 0)
        known = (clip.lately_s(visible, within_s) > after_s) & (clip.lately_s(visible, 0.6) > 0)
        clip.truth[known, opinion] = 1
    if start_s and clip.chance(0.25):  # The door that they came by stays open.
        clip.add(
            (clip.time_s > start_s)[:, None] * clip.path() * np.float32(clip.spread(0.05, 0.5))
        )


def sleeper(clip):
    """One turn in bed: a person in away mode, but none in home mode."""
    rng = clip.rng
    start_s, seconds = rng.uniform(0, clip.seconds - 6), rng.uniform(2, 5.5)
    share, moving = (clip.grid_s - start_s) / seconds, clip.between(start_s, start_s + seconds)
    if clip.chance(0.6):
        echo_at, frame = replay(clip, clip.room.turn, 0), share.clip(0, 1) * (TURN_FRAMES - 1.1)
    else:
        echo_at, frame = walker(clip), ease(share) * FRAMES_PER_S * rng.uniform(0.2, 1.2)
    note_motion(
        clip, clip.move(echo_at, frame, rng.uniform(-28, -9), during=moving, most=0.4), moving
    )
    clip.doubt(PERSON, clip.between(start_s, start_s + seconds + 2.5))
    clip.doubt(JOLT, clip.between(start_s, start_s + seconds + 2.5))


def note_jolt(clip, start_s, end_s):
    clip.doubt(JOLT, clip.between(start_s, end_s + 3))
    clip.truth[clip.between(end_s + 0.6, end_s + 2), JOLT] = 1


def jolts(clip):
    rng, speed = clip.rng, np.zeros(len(clip.grid_s))
    start_s = rng.uniform(0, 10)
    while start_s < clip.seconds:
        end_s = start_s + rng.uniform(0.15, 1.0)
        during = clip.between(start_s, end_s)
        course = 1.5 * np.hanning(during.sum() + 2)[1:-1] if clip.chance(0.4) else 1
        speed[during] = clip.spread(0.3, 2) * course
        note_jolt(clip, start_s, end_s)
        start_s = end_s + rng.uniform(3, 20)
    thing = rigid_thing(clip) if clip.chance(0.6) else walker(clip)
    size_db = clip.move(thing, frames(speed), rng.uniform(-27, -9), during=speed > 0, most=0.3)
    note_motion(clip, size_db, speed > 0)


def spell(clip):
    """All of the clip, or a part."""
    start_s = clip.rng.uniform(-3, 0.6 * clip.seconds)
    part = clip.between(start_s, start_s + clip.rng.uniform(6, 60))
    return clip.always if clip.chance(0.5) else part


def steady_turns(clip, rate_hz, unsteadiness):
    late_s = unsteadiness * clip.at_packets(np.cumsum(clip.wander(2)) * GRID_S)
    return 2 * np.pi * (rate_hz * (clip.time_s + late_s) + clip.rng.random())


def note_ripple(clip, on, depth):
    clip.doubt(RIPPLE, clip.lately_s(on, 2) > 0)
    if depth > max(0.04, 2 * 10 ** (clip.noise_db / 20)) and clip.rate_hz > 8:
        clip.truth[clip.lately_s(on, 3) > 2.9, RIPPLE] = 1
    clip.doubt(MOVING, on & (clip.lately_s(on, 2) < 1))


def machine(clip):
    """Anything that turns or hums, as a path that swings, circles or flashes."""
    rng, on, depth = clip.rng, spell(clip), clip.spread(0.02, 0.2)
    angle = steady_turns(clip, clip.spread(3, 70), clip.spread(1e-4, 1e-2))
    running, kind = clip.at_packets(on) > 0, rng.choice(3, p=[0.6, 0.2, 0.2])
    sweep = 1 + clip.chance(0.2) * rng.uniform(0.2, 0.9) * np.sin(
        clip.time_s * rng.uniform(0.3, 1.2)
    )
    for part in range(1, 1 + rng.choice([1, 1, 2, 3])):
        wave = np.sin(angle + rng.uniform(0, 2 * np.pi))
        if kind == 2:
            echo = np.exp(rng.uniform(1, 5) * (wave - 1)) * running
        else:
            echo = phasor(
                running * (angle * part % (2 * np.pi) if kind else rng.uniform(0.5, 5) * wave)
            )
        echo = echo * np.where(running, sweep, 1) * depth / part
        clip.add(echo.astype(np.complex64)[:, None] * clip.path())
    note_ripple(clip, on, depth)


def pendulum(clip):
    rng, on, depth = clip.rng, spell(clip), clip.spread(0.025, 0.2)
    reach = rng.uniform(0.5, 4) * on * np.exp(clip.chance(0.3) * 0.15 * clip.wander(3))
    if clip.chance(0.3):
        reach *= np.exp(-np.cumsum(on) * GRID_S / clip.spread(8, 60))
    angle = steady_turns(clip, clip.spread(0.35, 3), clip.spread(1e-3, 3e-2))
    swing = clip.at_packets(reach) * np.sin(angle)
    for part in range(1, 1 + rng.choice([1, 1, 2, 3])):
        echo = phasor(swing * rng.uniform(0.6, 1.2)) * np.float32(depth / part)
        clip.add(echo[:, None] * clip.path())
    note_ripple(clip, reach > 0.5, depth)


def vibration(clip):
    """Something that shakes in gusts, by far less than a wavelength: a line, not a circle."""
    rng, on = clip.rng, spell(clip)
    rates_hz = clip.spread(2, 12) * np.exp(rng.normal(0, 0.35, 12))
    shake = np.sin(2 * np.pi * (np.outer(clip.time_s, rates_hz) + rng.random(12))).sum(axis=1)
    gusts = on * np.exp(rng.uniform(0, 0.4) * clip.wander(clip.spread(0.7, 4)))
    echo = shake / np.sqrt(6) * clip.at_packets(gusts) * clip.spread(0.015, 0.07)
    clip.add(echo.astype(np.float32)[:, None] * clip.path())
    clip.doubt(RIPPLE, on)


def fixture(clip):
    """The room's own fan, curtain or door, as the simulator has it."""
    room, rng = clip.room, clip.rng
    start_s, end_s = room.fixtures[0].moving_s
    if room.fixture_kind == "door":
        ahead_s = start_s - rng.uniform(0, clip.seconds - 5)
    else:
        ahead_s = 0 if start_s and clip.chance(0.6) else rng.uniform(0, 3000)
    scale = np.float32(clip.spread(0.7, 1.5))
    clip.csi += room.fixture_echo(clip.time_s + ahead_s)[: len(clip.csi), :, clip.tones] * scale
    if room.fixture_kind == "door":
        size_db = clip.size_db(room.fixture_echo(clip.grid_s + ahead_s)[0][:, clip.tones] * scale)
        note_motion(clip, size_db, clip.between(start_s - ahead_s, end_s - ahead_s))
        note_jolt(clip, start_s - ahead_s, end_s - ahead_s)
    else:
        clip.truth[:, RIPPLE] = UNSURE
