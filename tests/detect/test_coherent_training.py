"""Which streams and examples count when the default detector is trained."""

from dataclasses import replace

from stillroom import Example, train
from tests.detect.test_coherent import alarms_s, recording
from tests.detect.test_coherent_learning import false_alarm, with_neighbours


def sent_by(sender, capture):
    return replace(capture, stream=replace(capture.stream, sender=sender))


def test_a_disturbance_on_a_lesser_stream_is_learnt():
    calm, disturbed = recording("empty", seconds=20), sent_by("other", false_alarm(1))
    model = train("intrusion", [Example(pairs=[calm, disturbed], label="empty")])
    assert not alarms_s(disturbed, model=model)


def test_a_walk_that_only_a_lesser_stream_sees_does_not_lower_the_bar():
    calm, walk = recording("empty"), sent_by("other", recording("walk"))
    neighbours = with_neighbours(recording("empty", rate_hz=10), 0.6)
    quiet = Example(pairs=[neighbours], label="empty")
    alone, beside = (
        train("intrusion", [quiet, Example(pairs=pairs, label="motion")]).settings
        for pairs in ([walk], [calm, walk])
    )
    assert beside == alone
    assert beside["away_stricter_db"] > 0


def test_marked_incidents_never_move_the_bar():
    faint = with_neighbours(recording("empty", rate_hz=10), 0.6)
    marks = [
        Example(pairs=[capture], label=label, groups={"incident": label})
        for capture, label in ((faint, "empty"), (recording("walk"), "motion"))
    ]
    settings = train("intrusion", marks).settings
    assert settings["away_stricter_db"] == settings["home_stricter_db"] == 0
