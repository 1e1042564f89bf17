import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.detect.verdicts import Verdicts
from stillroom.detect.watch import watch


class Parrot:
    """Takes each packet's value as its state."""

    threshold = 1.0

    def process(self, block):
        states = block.csi[:, 0, 0]
        return Verdicts(block.time_s, states.astype(float), states.astype(np.int8))


def block(states, start_s=0, sender="a"):
    """One packet a second: `?` no data, `.` quiet, `M` motion, and a space for none."""
    seconds = [second for second, mark in enumerate(states) if mark != " "]
    return Capture(
        csi=np.float32(["?.M".index(states[second]) for second in seconds]).reshape(-1, 1, 1),
        time_s=np.array(seconds, float) + start_s,
        subcarriers=np.arange(1),
        stream=Stream(sender=sender),
    )


def test_an_event_spans_blocks_and_closes_at_the_last_packet():
    found = watch([block("?.MM"), block("M..MM", start_s=4)], Parrot)
    assert found.events() == [(2, 5), (7, 8)]
    assert (found.gaps(), found.duration_s) == ([], 8)


def test_silence_ends_an_event_and_is_a_gap():
    found = watch([block(".MM      M..")], Parrot)
    assert found.events() == [(1, 2), (9, 10)]
    assert found.gaps() == [(2, 9)]


def test_streams_merge_their_events_and_cover_each_others_gaps():
    found = watch([block(".MM.      .."), block("..MMM.......", sender="b")], Parrot)
    assert (found.events(), found.gaps()) == ([(1, 5)], [])


def test_a_stream_that_stops_does_not_hold_its_event_open():
    found = watch([block(".MM"), block("???????????", sender="b")], Parrot)
    assert (found.events(), found.gaps()) == ([(1, 2)], [(2, 10)])


def test_a_file_too_short_to_judge_is_one_gap():
    assert watch([block("??")], Parrot).gaps() == [(0, 1)]
