from stillroom.cli.events import print_events
from stillroom.detect.watch import watch
from tests.detect.test_coherent import recording


def test_a_disturbance_beside_a_walker_does_not_deny_the_walker(capsys):
    print_events("hall", watch(recording("break-in", disturbances="mixed-senders")))
    shown = capsys.readouterr().out
    assert "1 confirmed as a person" in shown
    assert "disturbance: jumps" in shown
    assert "no person" not in shown
