from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stillroom.capture import Capture, Stream
from stillroom.detect.reasons import Reason
from stillroom.detect.verdicts import Detector, State, Verdicts
from stillroom.detect.watch import watch

MARKS = {
    "?": (State.NO_DATA, Reason.NONE),
    "N": (State.NO_DATA, Reason.NOISE),
    ".": (State.QUIET, Reason.NONE),
    "f": (State.QUIET, Reason.RIPPLE),
    "M": (State.MOTION, Reason.NONE),
    "J": (State.MOTION, Reason.JOLT),
    "C": (State.CONFIRMED, Reason.NONE),
}


class Parrot(Detector):
    """Takes each packet's two values as its state and reason."""

    threshold = 1.0

    def judge(self, block):
        state, reason = block.csi[:, 0].T.astype(np.int8)
        ripple_hz = np.float32(8) * (reason == Reason.RIPPLE)
        return Verdicts(block.time_s, state.astype(float), state, reason, ripple_hz)


def block(marks, start_s=0, sender="a"):
    """One packet a second, and a space for none."""
    seconds = [second for second, mark in enumerate(marks) if mark != " "]
    return Capture(
        csi=np.float32([MARKS[marks[second]] for second in seconds]).reshape(-1, 1, 2),
        time_s=np.array(seconds, float) + start_s,
        subcarriers=np.arange(2),
        stream=Stream(sender=sender),
    )


def spans(found):
    return [each[:2] for each in found]


def test_an_event_spans_blocks_and_closes_at_the_last_packet():
    found = watch([block("?.MM"), block("M..MM", start_s=4)], Parrot)
    assert spans(found.events()) == [(2, 5), (7, 8)]
    assert (found.gaps(), found.duration_s) == ([], 8)


def test_an_event_is_confirmed_when_any_stream_first_says_so():
    found = watch([block(".MMMCC..MJ."), block("..MC.......", sender="b")], Parrot)
    assert found.events() == [(1, 6, 3, ()), (8, 10, None, (Reason.JOLT.explain(),))]


def test_silence_ends_an_event_and_is_a_gap():
    found = watch([block(".MM      M..")], Parrot)
    assert spans(found.events()) == [(1, 2), (9, 10)]
    assert [gap[:3] for gap in found.gaps()] == [(2, 9, "silence")]


def test_a_gap_names_its_main_cause_and_the_fix():
    found = watch([block("..?NNNNN..N      ..?????.")], Parrot)
    assert [gap.cause for gap in found.gaps()] == ["noise", "silence", "too_few_packets"]
    assert "closer" in found.gaps()[0].advice


def test_gaps_that_touch_are_one_under_the_longest_cause():
    found = watch([block("..     .    NNNNNNNNNNNN..")], Parrot)
    assert [gap[:3] for gap in found.gaps()] == [(1, 24, "noise")]


def test_only_motion_in_a_glimpse_parts_two_gaps():
    for marks, gaps in [
        (".." + "N" * 40 + ".." + "N" * 40 + ".", 1),
        ("N" * 40 + "MM" + "N" * 40, 2),
    ]:
        capture = block(marks)
        assert len(watch(replace(capture, time_s=capture.time_s / 10), Parrot).gaps()) == gaps


def test_what_is_seen_in_a_quiet_room_is_reported_once():
    found = watch([block(".ff.fff" + "." * 12 + "f.")], Parrot)
    assert found.events() == []
    assert spans(found.sightings()) == [(1, 7), (19, 20)]
    assert found.sightings()[0][2:] == ("ripple", "a steady 8 Hz ripple: a fan?")


def test_streams_merge_their_events_and_cover_each_others_gaps():
    found = watch([block(".MM.      .."), block("..MMM.......", sender="b")], Parrot)
    assert (spans(found.events()), found.gaps()) == ([(1, 5)], [])


def test_a_stream_that_stops_does_not_hold_its_event_open():
    found = watch([block(".MM"), block("???????????", sender="b")], Parrot)
    assert (spans(found.events()), spans(found.gaps())) == ([(1, 2)], [(2, 10)])


def test_a_file_too_short_to_judge_is_one_gap():
    assert spans(watch([block("??")], Parrot).gaps()) == [(0, 1)]


@given(st.text([*MARKS, " "], max_size=40), st.lists(st.integers(0, 40), max_size=8))
def test_block_size_never_changes_what_is_found(marks, cuts):
    capture = block(f".{marks}")
    whole = watch(capture, Parrot)
    parts = watch([capture[a:b] for a, b in pairwise([0, *sorted(cuts), None])], Parrot)
    for found in ("events", "gaps", "sightings"):
        assert getattr(parts, found)() == getattr(whole, found)()
