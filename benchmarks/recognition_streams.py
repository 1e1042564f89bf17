"""The timeline on real recordings: `python -m benchmarks.recognition_streams`.

Actions and falls found, false falls, untrained actions, and the processor's share.
"""

import sys
import time
from pathlib import Path

import numpy as np

from stillroom.cli.output import print_table
from stillroom.evaluate.intervals import proportion, rate_per_hour
from stillroom.evaluate.recognition import load_splits
from stillroom.labels import read_labels
from stillroom.recognise.methods import UNKNOWN, train
from stillroom.recognise.timeline import Timeline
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
    return {seen.label for seen in watch(model, example.pairs[0])[0]} - {UNKNOWN}


def clip_figures(model, split):
    truths = np.array([example.label for example in split.test])
    found = [named(model, example) for example in split.test]
    right = np.array([truth in names for truth, names in zip(truths, found, strict=True)])
    wrong = [bool(names - {truth}) for truth, names in zip(truths, found, strict=True)]
    fell = np.array(["fall" in names for names in found])
    is_fall = truths == "fall"
    rejected = []
    for untrained in sorted(set(truths))[::3]:
        ignorant = train("activity", [one for one in split.train if one.label != untrained])
        rejected += [not named(ignorant, one) for one in split.test if one.label == untrained]
    live = [example.pairs[0] for example in split.test[::10]]
    used_s = sum(watch(model, capture, BLOCK_S)[1] for capture in live)
    return {
        "Action found and named, %": proportion(right).percent(),
        "A wrong class also or instead, %": proportion(wrong).percent(),
        "Falls found": f"{fell[is_fall].sum()} of {is_fall.sum()}",
        "Other actions called a fall": f"{fell[~is_fall].sum()} of {(~is_fall).sum()}",
        "Untrained action left unnamed, %": proportion(rejected).percent(),
        "Share of a core, %": f"{100 * used_s / sum(one.duration_s for one in live):.2f}",
    }


def rest_figures(model, labels):
    """The same bedroom and people, lying and sitting."""
    rows = [row for row in labels if row.groups["site"] == "bjtu-bedroom" and not row.motion]
    captures = load_spans(rows)
    seen = [one.label for capture in captures for one in watch(model, capture)[0]]
    seconds = sum(capture.duration_s for capture in captures)
    print(
        f"\nIn {seconds / 60:.0f} minutes of lying and sitting: {len(seen)} movements, "
        f"{seen.count(UNKNOWN)} of them unknown, and {seen.count('fall')} false falls: "
        f"{rate_per_hour(seen.count('fall'), seconds).text()} an hour."
    )


def main(folder="../shared/data"):
    models, figures = {}, {}
    for name in ("bjtu", "espfi"):
        _, (split,) = load_splits(read_labels(Path(folder, f"activity-{name}.csv")))
        models[name] = train("activity", split.train)
        figures[name] = clip_figures(models[name], split)
    rows = [[title, *(own[title] for own in figures.values())] for title in figures["bjtu"]]
    print_table(["Each test clip as a stream", *figures], rows)
    rest_figures(models["bjtu"], read_labels(Path(folder, "motion.csv")))


if __name__ == "__main__":
    main(*sys.argv[1:])
