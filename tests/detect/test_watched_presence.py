import json
import pickle
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stillroom.capture import Capture, Stream
from stillroom.cli.events import print_events, print_events_as_json
from stillroom.detect.runs import PresenceLog
from stillroom.detect.verdicts import Detector, Presence, State, Verdicts
from stillroom.detect.watch import watch

MARKS = {
    "?": (Presence.UNKNOWN, 0),
    ".": (Presence.CLEAR, 0),
    "h": (Presence.HELD, 0),
    "s": (Presence.STIRRING, 0),
    "b": (Presence.BREATHING, 12.3),
    "B": (Presence.BREATHING, 20),
}


class Parrot(Detector):
    """Takes each packet's two values as its presence and breathing rate."""

    threshold = 1.0

    def judge(self, block):
        presence, per_min = block.csi[:, 0].T
        state = np.full(len(block), State.QUIET, np.int8)
        return Verdicts(
            block.time_s,
            np.zeros(len(block)),
            state,
            presence=presence.astype(np.int8),
            breaths_per_min=per_min,
        )


def block(marks, sender="a"):
    """One packet a second, and a space for none."""
    seconds = [second for second, mark in enumerate(marks) if mark != " "]
    return Capture(
        csi=np.float32([MARKS[marks[second]] for second in seconds]).reshape(-1, 1, 2),
        time_s=np.array(seconds, float),
        subcarriers=np.arange(2),
        stream=Stream(sender=sender),
    )


def test_every_sign_of_life_is_one_span_and_unknown_time_is_listed_however_short():
    found = watch(block("??..shbh..?.ss"), Parrot)
    assert found.presence() == [(4, 8), (12, 13)]
    assert found.presence_gaps() == [(0, 2), (10, 11)]


def test_someone_is_held_through_a_short_silence_only():
    short = watch(block(".sh" + " " * 20 + "hh."), Parrot)
    assert (short.presence(), short.presence_gaps()) == ([(1, 25)], [])
    long = watch(block(".sh" + " " * 40 + "hh."), Parrot)
    assert (long.presence(), long.presence_gaps()) == ([(1, 2), (43, 45)], [(2, 43)])


def test_a_silence_is_never_an_empty_room():
    for marks in ("..      ..", "hh      ..", "..      hh"):
        assert watch(block(marks), Parrot).presence_gaps() == [(1, 8)]


def test_streams_merge_their_presence_and_tell_for_each_other():
    found = watch([block("?hh..???????hh"), block("??hhh...", "b")], Parrot)
    assert found.presence() == [(1, 5), (12, 13)]
    assert found.presence_gaps() == [(0, 1), (7, 12)]


def test_a_method_without_presence_cannot_tell_at_any_time(capsys):
    found = watch(block("??????"), Parrot)
    assert (found.presence(), found.presence_gaps(), found.breathing()) == ([], [(0, 5)], [])
    print_events("hall", found)
    assert capsys.readouterr().out.endswith("presence: could not be told at any time\n")


def test_several_streams_give_one_rate_every_five_seconds():
    blocks = [block("..bbbbbbbbbb.........."), block("...BBB" + " " * 10 + "BBBBBB", "b")]
    expected = [(2, 12.3), (5, 12.3), (10, 12.3), (16, 20), (20, 20)]
    assert watch(blocks, Parrot).breathing() == expected
    assert watch(blocks[::-1], Parrot).breathing() == expected


@given(st.text([*MARKS, " "], max_size=40), st.lists(st.integers(0, 40), max_size=8))
def test_block_size_never_changes_presence_or_breathing(marks, cuts):
    capture = block(f".{marks}")
    whole = watch(capture, Parrot)
    parts = watch([capture[a:b] for a, b in pairwise([0, *sorted(cuts), None])], Parrot)
    for found in ("presence", "presence_gaps", "breathing"):
        assert getattr(parts, found)() == getattr(whole, found)()


def test_changing_signs_of_life_take_no_memory():
    sizes = []
    for repeats in (10, 1000):
        log = PresenceLog()
        log.add(Parrot().process(block("hs" * repeats)))
        sizes.append(len(pickle.dumps(log)))
    assert sizes[0] == sizes[1]


def test_presence_and_breathing_are_shown_in_words_and_as_json(capsys):
    found = watch(block("?" * 10 + "." * 5 + "b" * 15 + ".."), Parrot)
    print_events("hall", found)
    _, summary, _, _, *rows = capsys.readouterr().out.splitlines()
    assert summary == (
        "presence: someone there for 0:15.0, no sign of anyone for 0:06.0,"
        " could not be told for 0:10.0"
    )
    assert [" ".join(row.split()) for row in rows] == [
        "0:00.0 0:10.0 10.0 s cannot tell whether someone is there",
        "0:15.0 0:25.0 10.0 s breathing, about 12 a minute",
        "0:15.0 0:30.0 15.0 s someone is there",
    ]
    print_events_as_json("hall", found)
    line = json.loads(capsys.readouterr().out)
    assert line["presence"] == [{"start_s": 15, "end_s": 30}]
    assert line["presence_gaps"] == [{"start_s": 0, "end_s": 10}]
    assert line["breathing"] == [{"time_s": t, "per_min": 12.3} for t in (15, 20, 25)]
