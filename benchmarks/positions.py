"""Positions on the public recordings: `python -m benchmarks.positions [TABLE...]`.

The tables are `confidence`, `stream`, `visits` and `kalman`.
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import combinations, groupby

import numpy as np

from benchmarks.position_walks import ROOMS, grid_visits
from benchmarks.recognition_drift import stream_hits, uji
from benchmarks.recordings import label_file
from stillroom.capture import concatenate
from stillroom.cli.output import print_table
from stillroom.labels import read_labels
from stillroom.methods.examples import Example
from stillroom.methods.registry import method_names
from stillroom.recognise.inputs.frames import flat
from stillroom.recognise.methods import CONFUSED_CELLS, train
from stillroom.recognise.recogniser import Recogniser
from stillroom.signal.kalman import MIN_NOISE_RATIO, estimate_noise_ratio
from stillroom.simulate import campus_room
from stillroom.store.fingerprints import read_examples

ROOM_SETS = ("exp1", "exp3-r1")
CLIP_PACKETS = 10
UJI_WINDOW = {"window_packets": 50}
"""As long as its clips. A visit there is too short for the default window of a second."""


def joined(examples):
    """One example for each run of a label: a visit."""
    runs = []
    for label, run in groupby(examples, lambda example: example.label):
        parts = []
        for clip in (example.pairs[0] for example in run):
            if parts and clip.time_s[0] < parts[-1].time_s[0]:
                break  # Another recording has begun.
            parts.append(clip.between(parts[-1].time_s[-1] + 1e-6, np.inf) if parts else clip)
        runs.append(Example(pairs=[concatenate(parts)], label=label))
    return runs


def in_clips(visits):
    return [
        Example(pairs=[visit.pairs[0][first : first + CLIP_PACKETS]], label=visit.label)
        for visit in visits
        for first in range(0, len(visit.pairs[0]), CLIP_PACKETS)
    ]


@cache
def passes(name):
    """The first and the second visit to each cell."""
    labels = read_labels(label_file(f"location-{name}.csv"))
    sides = ([row for row in labels if row.groups["split"] == side] for side in ("train", "test"))
    return [joined(read_examples(rows)) for rows in sides]


@cache
def uji_visits():
    """Each class's visits that are long enough to train on alone, and the later sessions."""
    training, sessions, _ = uji()
    visits = {}
    for visit in joined(training):
        if len(visit.pairs[0]) >= 2 * UJI_WINDOW["window_packets"] - 10:
            visits.setdefault(visit.label, []).append(visit)
    return list(visits.values()), sessions


def judged(model, examples):
    """The accuracy and the mean confidence, in percent."""
    recogniser = Recogniser(model)
    answers = [(recogniser.classify(one.pairs), one.label) for one in examples]
    return 100 * np.mean([(a.label == label, a.confidence) for a, label in answers], axis=0)


def shown(figures):
    return " / ".join(f"{figure:.1f}" for figure in figures)


def confidence():
    found = {}
    training, sessions, _ = uji()
    for method in method_names("location"):
        for name in ROOM_SETS:
            first, second = passes(name)
            for row, taught, tested in (
                (name, first, second),
                (f"{name}, reversed", second, first),
            ):
                figures = judged(train("location", taught, method), in_clips(tested))
                found.setdefault(row, []).append(figures)
        model = train("location", training, method)
        for session, examples in sessions.items():
            found.setdefault(f"uji, {session}", []).append(judged(model, examples))
    rows = [[name, *map(shown, figures)] for name, figures in found.items()]
    print_table(["Accuracy / confidence", *method_names("location")], rows)


def stream():
    """No class is an anchor here. A silence parts the visits, as no walk between them was kept."""
    cases = []
    for name in ROOM_SETS:
        first, second = passes(name)
        clips = [visit.pairs[0] for visit in second]
        blocks = [replace(clip, time_s=clip.time_s + 10 * n) for n, clip in enumerate(clips)]
        spans = [Example(pairs=[b], label=v.label) for b, v in zip(blocks, second, strict=True)]
        cases.append((first, {name: in_clips(spans)}, blocks))
    rows = []
    for training, sessions, blocks in [*cases, uji()]:
        model = train("location", training)
        examples = [example for own in sessions.values() for example in own]
        session_of = np.repeat(list(sessions), list(map(len, sessions.values())))
        hits = [
            stream_hits(model, blocks, examples, follow_drift=adapts, track=tracks)
            for tracks, adapts in ((False, False), (True, False), (True, True))
        ]
        for name in sessions:
            rows.append([name, *(f"{100 * own[session_of == name].mean():.1f}" for own in hits)])
    print_table(["Stream", "Each window alone", "Tracked", "Tracked and adapting"], rows)


def visits():
    """On uji, the mean over every choice of so many of the first three visits."""
    counts = (1, 2, 3)
    own_visits, sessions = uji_visits()
    rows = []
    for method in method_names("location"):
        window = UJI_WINDOW if method == "ensemble" else None
        columns = []
        for count in counts:
            choices = combinations(range(max(counts)), count)
            taught = ([own[n] for own in own_visits for n in choice] for choice in choices)
            models = [train("location", examples, method, window) for examples in taught]
            figures = [[judged(model, own) for own in sessions.values()] for model in models]
            columns.append(map(shown, np.mean(figures, axis=0)))
        rows += [
            [f"uji, {name}, {method}", *row] for name, *row in zip(sessions, *columns, strict=True)
        ]
    simulated, second_visits = [], []
    for seed, name in enumerate(ROOMS):
        examples = grid_visits(campus_room(*name), seed, max(counts) + 2)
        cells = len({example.label for example in examples})
        tests = examples[-2 * cells :]
        models = [train("location", examples[: n * cells]) for n in counts]
        simulated.append([judged(model, tests) for model in models])
        named = {cell for pair in models[0].summary[CONFUSED_CELLS] for cell in pair}
        again = examples[cells : 2 * cells]
        others = [one for one in again if one.label not in named][: len(named)]
        second_visits.append(
            [
                judged(train("location", examples[:cells] + chosen), tests)[0]
                for chosen in ([one for one in again if one.label in named], others)
            ]
        )
    rows.append(["Simulated", *map(shown, np.mean(simulated, axis=0))])
    print_table(["Accuracy / confidence, by visits", *map(str, counts)], rows)
    both = shown(np.mean(second_visits, axis=0))
    print(f"Simulated, a second visit to the confused cells / to as many others: {both}")


def kalman():
    random, rows = np.random.default_rng(0), []
    for name in ROOM_SETS:
        first, second = ([flat(v.pairs[0].amplitude) for v in side] for side in passes(name))
        shuffled = [random.permutation(series) for series in second]
        ratios = [estimate_noise_ratio(side) for side in (first, second, shuffled)]
        rows.append([name, *(f"{100 * np.mean(own == MIN_NOISE_RATIO):.0f}" for own in ratios)])
    print_table(["Ratios at the clamp, %", "First pass", "Second pass", "Second, shuffled"], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (confidence, stream, visits, kalman)}
    for name in sys.argv[1:] or tables:
        tables[name]()
