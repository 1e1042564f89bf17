"""Learns the disturbance in a clip that raised a false alarm, without costing real walks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.detect.coherent.decide import CONFIRMING_TIERS
from stillroom.detect.coherent.known import KnownDisturbance, link_name, reaches
from stillroom.detect.coherent.replay import Replay, weigh
from stillroom.detect.coherent.site import SiteModel
from stillroom.detect.coherent.ticks import COSINES, Doubles
from stillroom.detect.verdicts import State
from stillroom.errors import LabelError
from stillroom.methods.contract import DEFAULT_SENSITIVITY, MAX_SENSITIVITY, Mode
from stillroom.methods.model import Model

HEADROOM = 1.3
"""The ellipsoid holds this many times the power of the clip's largest change."""
THINNEST = 0.02
"""Its power in any direction is at least this share of the mean: a clip shows only so much."""
FAINT_WALK_DB = -26.0
WALK_SLOPE = 1.5
"""A faint walk in a real room: its size, and how its power falls with the cosine's order."""
TRIED_DB = np.arange(3.0, 8.5).tolist()
SPARE_DB = 1.5
"""Inside the ellipsoid the bar rises by the least of those that does, and this to spare. Nine in
ten real walks would need more."""
LONGEST_DELAY_S = 1.0


def learn_false_alarms(
    clips: Sequence[Capture],
    walks: Sequence[Capture] = (),
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> Model:
    """A model for the one sensor that recorded `clips`, under which they raise no alarm.

    Give all of that sensor's false alarms, any `walks` that it is known to have seen, and its
    `sensitivity`. A `LabelError` says why it refuses, such as that a walk would be lost.
    """
    site, known_walks = SiteModel(), [weigh(walk) for walk in walks]
    for clip in clips:
        site = learn_disturbance(site, weigh(clip), known_walks, sensitivity)
    return site.to_model()


def learn_disturbance(
    site: SiteModel, clip: Replay, walks: Sequence[Replay], sensitivity: float = DEFAULT_SENSITIVITY
) -> SiteModel:
    """The site with one more known disturbance, unless the clip holds no motion at all."""
    # Whatever a sensor may have alarmed on, the highest sensitivity takes for motion.
    moving = clip.decide(SiteModel(), "away", MAX_SENSITIVITY).state >= State.MOTION
    if not moving.any():
        return site
    ellipsoid = _enclose(clip, moving)
    if _faint_walk_reach(ellipsoid) < 1:
        raise LabelError(
            "the clip looks like a person: it moves as far, and in as many ways, as a walk does, "
            "so ignoring it would hide walks too"
        )

    def knowing(raised_db: float) -> SiteModel:
        known = KnownDisturbance(link_name(clip.capture), ellipsoid, raised_db)
        return replace(site, known=[*site.known, known])

    def enough_db(level: float) -> list[float]:
        return [db for db in TRIED_DB if _confirmed_s(clip, knowing(db), "away", level) == np.inf]

    if not enough_db(DEFAULT_SENSITIVITY):
        raise LabelError(
            "the clip looks like a person: its motion lasts and keeps going somewhere new, "
            "so ignoring it would hide walks too"
        )
    if not (raised_db := enough_db(max(sensitivity, DEFAULT_SENSITIVITY))):
        raise LabelError(
            f"the clip is too strong to ignore at sensitivity {sensitivity:g}: "
            "lower the sensitivity first"
        )
    taught = knowing(raised_db[0] + SPARE_DB)
    if any(_costs(walk, taught, mode, sensitivity) for walk in walks for mode in CONFIRMING_TIERS):
        raise LabelError(
            "the clip is too like a walk that this sensor has seen: "
            "ignoring it would hide or delay that walk"
        )
    return taught


def _costs(walk: Replay, taught: SiteModel, mode: Mode, sensitivity: float) -> bool:
    """Whether the walk comes late, or is lost at any sensitivity that it may have been seen at."""
    plain = replace(taught, known=())

    def is_late(level: float, by_s: float) -> bool:
        plain_s = _confirmed_s(walk, plain, mode, level)
        return _confirmed_s(walk, taught, mode, level) > plain_s + by_s

    levels = np.arange(min(sensitivity, DEFAULT_SENSITIVITY), MAX_SENSITIVITY + 1e-9).tolist()
    return is_late(sensitivity, LONGEST_DELAY_S) or any(
        is_late(level, walk.capture.duration_s) for level in levels
    )


def _enclose(clip: Replay, moving: NDArray[np.bool_]) -> Doubles:
    changes, moved = clip.changes, clip.changes[moving]
    spread = np.einsum("tbi,tbj->bij", moved, moved, dtype=np.float64) / len(moved)
    floor = THINNEST * np.trace(spread, axis1=1, axis2=2).mean() / COSINES + 1e-12
    ellipsoid = np.linalg.inv(np.linalg.cholesky(spread + floor * np.eye(COSINES)))
    furthest = reaches(changes, ellipsoid[None], np.zeros(1))[moving].max()
    return np.asarray(ellipsoid / np.sqrt(HEADROOM * furthest + 1e-12))


def _faint_walk_reach(ellipsoid: Doubles) -> float:
    shares = np.arange(1.0, COSINES + 1) ** -WALK_SLOPE
    return float(np.sum(ellipsoid**2 * shares / shares.sum()) * 10 ** (FAINT_WALK_DB / 10))


def _confirmed_s(replay: Replay, site: SiteModel, mode: Mode, sensitivity: float) -> float:
    verdicts = replay.decide(site, mode, sensitivity)
    return float(verdicts.time_s[verdicts.state == State.CONFIRMED].min(initial=np.inf))
