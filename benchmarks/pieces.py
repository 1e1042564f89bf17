"""Counts what the default detector makes of the pieces of labelled recordings."""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.random_homes import overlap_s
from benchmarks.recordings import label_file
from stillroom.detect.coherent.decide import DecisionStage
from stillroom.detect.coherent.replay import Redecider, weigh
from stillroom.detect.verdicts import PIECE_S, Span
from stillroom.detect.watch import watch
from stillroom.labels import read_labels
from stillroom.store.recordings import read_recording, rows_by_file

SHORTEST_WALK_S = 8.0


def load(path):
    """Each recording's labels and streams, without those of people who sit or stand."""
    labels = read_labels(path or label_file("intrusion.csv"))
    labels = [label for label in labels if label.label != "still"]
    return [
        ([labels[row] for row in rows], read_recording(labels[rows[0]]))
        for rows in rows_by_file(labels).values()
    ]


def measure(recordings, alter=lambda capture: capture):
    """The part of the work that no constant changes."""
    return [(labels, [weigh(alter(one)) for one in streams]) for labels, streams in recordings]


def watch_again(replays, *settings):
    """`settings` are those of `DecisionStage`."""
    captures = [replay.capture for replay in replays]
    evidence = {replay.capture.stream: replay.evidence for replay in replays}
    return watch(
        captures, lambda: Redecider(lambda block: evidence[block.stream], DecisionStage(*settings))
    )


def cut(label):
    """A short clip is one piece."""
    seconds = label.end_s - label.start_s
    edges_s = np.linspace(
        label.start_s, label.end_s, 2 if seconds <= 2 * PIECE_S else int(seconds // PIECE_S) + 1
    )
    return list(map(Span, edges_s[:-1], edges_s[1:]))


def count(measured, *settings):
    """The counts by site, and how long walks that begin with their recording took to confirm.

    Of `motion` pieces, the `silent` have no event and are not mostly gap; those of 8 s or more are
    `walks`, which are `caught` by a confirmed event. `empty` pieces are `flagged` by any event, or
    are mostly gap and so `blind`. `false` and `woken` are alarms in empty and in resting spans.
    """
    counts, delays_s = defaultdict(Counter), []
    for labels, replays in measured:
        found = watch_again(replays, *settings)
        events, gaps = found.events(), found.gaps()
        alarms = [Span(e.confirmed_s, e.end_s) for e in events if e.confirmed_s is not None]
        for label in labels:
            here, whole = counts[label.groups["site"]], (label.start_s, label.end_s)
            if not label.motion:
                here["false" if label.label == "empty" else "woken"] += sum(
                    whole[0] <= alarm.start_s < whole[1] or overlap_s([alarm], *whole) > PIECE_S
                    for alarm in alarms
                )
            elif label.start_s < 1:
                delays_s.append(alarms[0].start_s if alarms else np.inf)
            for piece in cut(label):
                seconds = piece.end_s - piece.start_s
                seen = bool(overlap_s(events, *piece))
                blind = bool(overlap_s(gaps, *piece) > seconds / 2)
                if label.motion:
                    walk = bool(seconds >= SHORTEST_WALK_S)
                    caught = walk and bool(overlap_s(alarms, *piece))
                    here.update(
                        motion=1,
                        silent=int(not (seen or blind)),
                        walks=int(walk),
                        caught=int(caught),
                    )
                elif label.label == "empty":
                    here.update(empty=1, flagged=int(seen), blind=int(blind))
    return counts, delays_s


COLUMNS = ["caught", "silent", "flagged", "blind", "false", "woken"]


def cells(counts):
    """Under `COLUMNS`, for the sum of some sites' counts."""
    total = sum(counts, Counter())
    shares = zip(COLUMNS, ("walks", "motion", "empty", "empty"), strict=False)
    return [
        *(f"{total[part]}/{total[whole]}" if total[whole] else "" for part, whole in shares),
        str(total["false"]),
        str(total["woken"]),
    ]
