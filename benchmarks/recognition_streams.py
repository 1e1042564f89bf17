"""The timeline on real recordings: `python -m benchmarks.recognition_streams`.

Actions and falls found, false falls, and the processor's share.
"""

import time

import numpy as np

from benchmarks.recordings import label_file
from stillroom import read_examples
from stillroom.cli.output import print_table
from stillroom.evaluate.intervals import proportion, rate_per_hour
from stillroom.labels import read_labels
from stillroom.recognise.methods import train
from stillroom.recognise.timeline import UNKNOWN_LABEL, Timeline
from stillroom.store.recordings import load_spans

BLOCK_S = 0.04
"""As the service delivers them."""


def watch(model, capture, block_s=np.inf):
    """The sightings, and the processor seconds they took."""
    timeline = Timeline(model)
    cuts = np.flatnonzero(np.diff(capture.time_s // block_s)) + 1
    blocks = [capture[a:b] for a, b in zip([0, *cuts], [*cuts, len(capture)], strict=True)]
    started_s = time.process_time()
    sightings = [seen for block in blocks for seen in timeline.process(block)] + timeline.finish()
    return sightings, time.process_time() - started_s


def named(model, example):
    return {seen.label for seen in watch(model, example.pairs[0])[0]} - {UNKNOWN_LABEL}


def clip_figures(model, tests):
    truths = np.array([example.label for example in tests])
    found = [named(model, example) for example in tests]
    right = np.array([truth in names for truth, names in zip(truths, found, strict=True)])
    wrong = [bool(names - {truth}) for truth, names in zip(truths, found, strict=True)]
    fell = np.array(["fall" in names for names in found])
    is_fall = truths == "fall"
    live = [example.pairs[0] for example in tests[::10]]
    used_s = sum(watch(model, capture, BLOCK_S)[1] for capture in live)
    return {
        "Action found and named, %": proportion(right).percent(),
        "A wrong class also or instead, %": proportion(wrong).percent(),
        "Falls found": f"{fell[is_fall].sum()} of {is_fall.sum()}",
        "Other actions called a fall": f"{fell[~is_fall].sum()} of {(~is_fall).sum()}",
        "Share of a core, %": f"{100 * used_s / sum(one.duration_s for one in live):.2f}",
    }


def rest_figures(model, labels):
    """The same bedroom and people, lying and sitting."""
    rows = [row for row in labels if row.groups["site"] == "bjtu-bedroom" and not row.motion]
    captures = [streams[0] for streams in load_spans(rows)]
    seen = [one.label for capture in captures for one in watch(model, capture)[0]]
    seconds = sum(capture.duration_s for capture in captures)
    print(
        f"\nIn {seconds / 60:.0f} minutes of lying and sitting: {len(seen)} movements, "
        f"{seen.count(UNKNOWN_LABEL)} of them unknown, and {seen.count('fall')} false falls: "
        f"{rate_per_hour(seen.count('fall'), seconds).text()} an hour."
    )


def main():
    models, figures = {}, {}
    for name in ("bjtu", "espfi"):
        examples = read_examples(label_file(f"activity-{name}.csv"))
        training = [one for one in examples if one.groups["split"] == "train"]
        tests = [one for one in examples if one not in training]
        models[name] = train("activity", training)
        figures[name] = clip_figures(models[name], tests)
    rows = [[title, *(own[title] for own in figures.values())] for title in figures["bjtu"]]
    print_table(["Each test clip as a stream", *figures], rows)
    rest_figures(models["bjtu"], read_labels(label_file("motion.csv")))


if __name__ == "__main__":
    main()
