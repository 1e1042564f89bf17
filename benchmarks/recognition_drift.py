"""What following the drift gains: `python -m benchmarks.recognition_drift [METHOD...]`.

Each later recording is judged by a model that ignores drift, by one retrained from the database
after a single new example of the anchor class, and by a timeline with and without following.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import stillroom
from benchmarks.recordings import label_file
from stillroom.cli.output import print_table
from stillroom.labels import read_labels
from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.recognise.timeline import Timeline
from stillroom.recognise.tracking.refresh import refresh
from stillroom.simulate import campus_room, grid_scene, simulate
from stillroom.store.fingerprints import FingerprintDatabase, read_examples

HEADER = ["Session", "Method", "Drift", "Clips", "Clips, refreshed", "Stream", "Stream, following"]
PAUSE_S = 600


def clip_accuracy(model, examples):
    recogniser = Recogniser(model)
    return np.mean([recogniser.classify(one.pairs).label == one.label for one in examples])


def retrained(method, examples, fresh, anchor):
    with (
        tempfile.TemporaryDirectory() as folder,
        FingerprintDatabase(Path(folder, "prints.db"), create=True) as database,
    ):
        database.add(examples, added_s=0)
        database.add([fresh], added_s=1)
        return train("location", database.examples(anchor), method, {"anchor": anchor})


def stream_hits(model, stream, examples, follow_drift, track=True):
    """Whether the timeline names each example's class at its last packet."""
    timeline = Timeline(model, follow_drift=follow_drift, track=track)
    seen = [one for block in stream for one in timeline.process(block)] + timeline.finish()
    return np.array(
        [
            any(s.label == one.label and s.start_s < at_s <= s.end_s for s in seen)
            for one in examples
            for at_s in [one.pairs[0].time_s[-1] - 0.25]
        ]
    )


def compare(methods, training, sessions, stream, anchor):
    """`sessions` maps a name to its examples in time order, on the clock of `stream`."""
    everything = [example for examples in sessions.values() for example in examples]
    session_of = np.repeat(list(sessions), list(map(len, sessions.values())))
    rows = []
    for method in methods:
        model = train("location", training, method, {"anchor": anchor})
        hits = [stream_hits(model, stream, everything, follow) for follow in (False, True)]
        for name, examples in sessions.items():
            fresh = next(example for example in examples if example.label == anchor)
            packets = fresh.pairs[0].time_s
            tests = [one for one in examples if not np.isin(one.pairs[0].time_s, packets).any()]
            drift = refresh([*training, fresh], [0] * len(training) + [1], anchor)[0].drift
            shares = [
                drift,
                clip_accuracy(model, tests),
                clip_accuracy(retrained(method, training, fresh, anchor), tests),
                *(own[session_of == name].mean() for own in hits),
            ]
            rows.append((name, method, shares))
    return rows


def uji():
    """The training examples, those of each later session, and the stream that holds these."""
    labels = read_labels(label_file("drift-uji.csv"))
    training = read_examples([row for row in labels if row.groups["split"] == "train"])
    later = [row for row in labels if row.groups["split"] != "train"]
    stream, sessions = [], {}
    for number, path in enumerate(sorted({row.path for row in later})):
        capture, offset_s = stillroom.read(path), 100.0 * number
        capture.time_s[:] += offset_s
        stream.append(capture)
        for row in (row for row in later if row.path == path):
            span = capture.between(row.start_s + offset_s - 1e-6, row.end_s + offset_s - 1e-6)
            example = Example(pairs=[span], label=row.label)
            sessions.setdefault(row.groups["split"], []).append(example)
    return training, sessions, stream


def real(methods):
    """Nobody recorded the empty room here, so the anchor is the person seated by the receiver."""
    return compare(methods, *uji(), "seated_rx")


def simulated(methods, name, tilt):
    """Six cells are visited once to train, and then again after each long spell of empty room.

    On top of the simulator's own drift, the receiver's response may tilt across the band.
    """
    room = campus_room("laboratory", "los")
    cells = {"actions": ["static", "empty"], "cells": [2, 7, 9, 12, 14, 19], "label": "cell"}
    scene = grid_scene(room, trials=6, pause_s=PAUSE_S, **cells)
    recording = simulate(scene, radio="intel", rate_hz=10, seed=1, room_seed=1)
    csi, time_s = recording.capture.csi, recording.capture.time_s
    csi *= 1 + tilt * (time_s / time_s[-1])[:, None, None] * np.linspace(-1, 1, csi.shape[2])
    trials = {}
    for truth in recording.truths:
        span = recording.capture.between(truth.start_s, truth.end_s)
        example = Example(pairs=[span], label=truth.label)
        trials.setdefault(int(dict(truth.groups)["trial"]), []).append(example)
    rows = compare(methods, trials.pop(1), trials, [recording.capture], "empty")
    return [
        (name, method, np.mean([row[2] for row in rows if row[1] == method], axis=0))
        for method in methods
    ]


def main(methods):
    print_table(
        HEADER,
        [
            [name, method, *(f"{100 * share:.1f}" for share in shares)]
            for name, method, shares in real(methods)
            + simulated(methods, "simulated", 0)
            + simulated(methods, "tilting", 0.25)
        ],
    )


if __name__ == "__main__":
    main(sys.argv[1:] or ["ensemble"])
