from math import inf
from types import SimpleNamespace

import pytest

from stillroom.service.alarm.zones import Zone

NOW_S = 100


def sensor(state, at_s, *, confirmed=True):
    return SimpleNamespace(
        state=state,
        is_confirmed=confirmed and state == "motion",
        moved_at_s=at_s,
        confirmed_at_s=at_s if confirmed else -inf,
    )


MOVING, UNCONFIRMED = sensor("motion", NOW_S), sensor("motion", NOW_S, confirmed=False)
JUST_MOVED, MOVED_EARLIER = sensor("quiet", NOW_S - 9), sensor("quiet", NOW_S - 11)
GONE = sensor("unavailable", -inf)


@pytest.mark.parametrize(
    ("agree", "door", "stairs", "expected"),
    [
        (1, MOVING, JUST_MOVED, ("motion", ("door",))),
        (1, JUST_MOVED, GONE, ("quiet", ())),
        (1, GONE, GONE, ("unavailable", ())),
        (2, MOVING, MOVED_EARLIER, ("quiet", ())),
        (2, MOVING, JUST_MOVED, ("motion", ("door", "stairs"))),
        (2, JUST_MOVED, JUST_MOVED, ("quiet", ())),
        (1, UNCONFIRMED, JUST_MOVED, ("motion", ())),
        (2, MOVING, UNCONFIRMED, ("motion", ())),
        (2, MOVING, GONE, ("motion", ("door",))),
        (3, MOVING, JUST_MOVED, ("motion", ("door", "stairs"))),
        (3, MOVING, MOVED_EARLIER, ("quiet", ())),
    ],
)
def test_a_zone_weighs_its_sensors(agree, door, stairs, expected):
    zone = Zone(name="hall", sensors=("door", "stairs"), agree=agree)
    assert zone.judge({"door": door, "stairs": stairs}, NOW_S) == expected
