"""The real detector and the whole alarm system, on the demo's simulated home."""

import pytest

from stillroom.service.coverage.seat import SETTLING_S
from stillroom.service.demo_home import new_home
from stillroom.sources import Batch
from tests.service.stepped_system import SteppedSystem

STEP_S = 0.5


@pytest.fixture
def system(tmp_path):
    return SteppedSystem(tmp_path / "state", ["flat"], alarm={"exit_delay_s": 20})


def live(system, home, seconds):
    """The state after each step."""
    states = []
    for _ in range(round(seconds / STEP_S)):
        system.wait(STEP_S)
        system.parts.tick([Batch("flat", home.advance(STEP_S), system.steady_s)])
        system.parts.tidy()
        states.append(system.state)
    return states


def test_a_sleeper_is_there_until_they_leave_and_only_then_is_arming_away_silent(system):
    home = new_home(seed=0)
    empty = [state.zones["flat"].presence for state in live(system, home, 40)]
    assert (empty[0], empty[-1], "occupied" in empty) == ("unavailable", "clear", False)

    home.put_someone_to_bed()
    live(system, home, 20)
    system.parts.coverage.start_walk("flat", "bed", keeps_still=True)
    system.command("arm_away")
    asleep = live(system, home, 100)
    settled = asleep[round(SETTLING_S / STEP_S) :]
    assert {state.zones["flat"].presence for state in settled} == {"occupied"}
    assert 6 <= asleep[-1].zones["flat"].breaths_per_min <= 36
    assert [seat.cover for seat in system.parts.coverage.view().seats] == ["good"]
    assert (asleep[-1].alarm, asleep[-1].still_inside) == ("armed_away", ["flat"])
    assert [(one.kind, one.simulated) for one in system.alerts] == [("still_inside", True)]

    system.command("disarm")
    system.command("arm_away")
    home.empty()
    left = live(system, home, 145)[-1]
    assert (left.alarm, left.zones["flat"].presence) == ("armed_away", "clear")
    assert (left.zones["flat"].breaths_per_min, len(system.alerts)) == (None, 1)
