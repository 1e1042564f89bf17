"""Waking from a freeze or a hang, on a clock that the tests turn."""

from stillroom.capture import concatenate
from stillroom.service.control.stalls import STUCK_ALERT_S
from stillroom.sources import Batch
from tests.service.stepped_system import QUIET, TICK_S


def armed(new_system):
    system = new_system()
    system.run(3, hall=QUIET)
    system.command("arm_away")
    return system


def test_a_long_queue_read_in_large_blocks_is_no_lost_sensor(new_system):
    system, blocks = armed(new_system), []
    for _ in range(round(120 / TICK_S)):
        blocks.append(system._block("a", QUIET))
        system.wait(TICK_S)
    queued = [concatenate(blocks[first : first + 100]) for first in range(0, len(blocks), 100)]
    system.parts.tick([Batch("hall", queued, system.steady_s)])
    for _ in range(15):
        assert system.run(1, hall=QUIET).sensors["hall"].state == "quiet"
    assert [alert.kind for alert in system.alerts] == ["outage"]


def test_a_freeze_that_is_over_is_not_told_as_a_hang(new_system):
    system = armed(new_system)
    system.wait(2 * STUCK_ALERT_S)
    system.parts.tick([], listened=False)  # Another thread than the reader wakes first.
    system.run(1, hall=QUIET)
    assert [alert.kind for alert in system.alerts] == ["outage"]


def test_a_hang_that_lasts_is_told_once(new_system):
    system = armed(new_system)
    for _ in range(round(2 * STUCK_ALERT_S)):
        system.wait(1)
        system.parts.tick([], listened=False)
    assert [alert.kind for alert in system.alerts] == ["stopped"]
