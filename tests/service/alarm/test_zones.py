from math import inf
from types import SimpleNamespace

import pytest

from stillroom.service.alarm.zones import Zone

NOW_S = 100
MOVING = SimpleNamespace(state="motion", moved_at_s=NOW_S)
JUST_MOVED = SimpleNamespace(state="quiet", moved_at_s=NOW_S - 9)
MOVED_EARLIER = SimpleNamespace(state="quiet", moved_at_s=NOW_S - 11)
GONE = SimpleNamespace(state="unavailable", moved_at_s=-inf)


@pytest.mark.parametrize(
    ("agree", "door", "stairs", "expected"),
    [
        (1, MOVING, JUST_MOVED, ("motion", ("door",))),
        (1, JUST_MOVED, GONE, ("quiet", ())),
        (1, GONE, GONE, ("unavailable", ())),
        (2, MOVING, MOVED_EARLIER, ("quiet", ())),
        (2, MOVING, JUST_MOVED, ("motion", ("door", "stairs"))),
        (2, JUST_MOVED, JUST_MOVED, ("quiet", ())),
        (2, MOVING, GONE, ("motion", ("door",))),
    ],
)
def test_a_zone_weighs_its_sensors(agree, door, stairs, expected):
    zone = Zone(name="hall", sensors=("door", "stairs"), agree=agree)
    assert zone.judge({"door": door, "stairs": stairs}, NOW_S) == expected
