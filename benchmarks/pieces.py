"""Counts the pieces of labelled recordings in which the default detector fires."""

from collections import Counter

from benchmarks.recordings import label_file
from stillroom.detect.coherent.changes import ChangeStage
from stillroom.detect.coherent.decide import DecisionStage
from stillroom.evaluate.intrusion_metrics import score_span
from stillroom.labels import read_labels
from stillroom.store.recordings import read_recording, rows_by_file


def load(path):
    """Each recording's labels and streams."""
    labels = read_labels(path or label_file("motion.csv"))
    return [
        ([labels[row] for row in rows], read_recording(labels[rows[0]]))
        for rows in rows_by_file(labels).values()
    ]


def measure(recordings, alter=lambda capture: capture):
    """The part of the work that no constant changes."""
    return [
        (labels, [ChangeStage().process(alter(stream)) for stream in streams])
        for labels, streams in recordings
    ]


def outcomes(measured, constants):
    for labels, streams in measured:
        verdicts = [DecisionStage(constants).process(changes) for changes in streams]
        for label in labels:
            yield score_span(label, verdicts, window_s=label.end_s)  # pieces only, no windows


def count(measured, constants):
    """Flagged pieces and all pieces, by site and label."""
    flagged, total = Counter(), Counter()
    for outcome in outcomes(measured, constants):
        key, pieces = (outcome.label.groups["site"], outcome.label.label), outcome.flagged_pieces
        flagged[key] += int(pieces.sum())
        total[key] += len(pieces)
    return flagged, total


def cells(flagged, total, names, site=None):
    def add(counts, name):
        return sum(n for key, n in counts.items() if key[1] == name and site in (None, key[0]))

    return [
        f"{add(flagged, name)}/{add(total, name)}" if add(total, name) else "" for name in names
    ]
