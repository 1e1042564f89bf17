"""Whether the default method knows its limits: `python -m benchmarks.recognition_limits`.

Actions that were left out of training, people who were, and a set-up that has changed.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.recognition_streams import named
from benchmarks.recordings import label_file
from stillroom import read_examples
from stillroom.cli.output import print_table
from stillroom.evaluate.intervals import proportion
from stillroom.recognise.inputs.motion import STEP_S
from stillroom.recognise.inputs.shared_work import sharing_work
from stillroom.recognise.methods import train
from stillroom.recognise.recogniser import Recogniser
from stillroom.recognise.timeline import Timeline
from stillroom.service import demo_home


def answers_to(model, examples):
    recogniser = Recogniser(model)
    return [recogniser.classify(example.pairs) for example in examples]


def figures_of(title, answers, examples):
    right = [answer.label == one.label for answer, one in zip(answers, examples, strict=True)]
    return {
        f"{title}: accuracy": proportion(right).percent(),
        f"{title}: mean confidence": f"{100 * np.mean([one.confidence for one in answers]):.1f}",
        f"{title}: unknown": proportion([answer.unknown for answer in answers]).percent(),
    }


def each_class_left_out(training, tests):
    untrained, unnamed, trained = [], [], []
    for label in sorted({example.label for example in tests}):
        model = train("activity", [one for one in training if one.label != label])
        for example, answer in zip(tests, answers_to(model, tests), strict=True):
            (untrained if example.label == label else trained).append(answer.unknown)
        unnamed += [not named(model, one) for one in tests if one.label == label]
    return {
        "A class left out: its clips unknown": proportion(untrained).percent(),
        "A class left out: unnamed on a stream": proportion(unnamed).percent(),
        # Each clip is tried on several models, so an interval would be too narrow.
        "A class left out: the others' clips unknown": f"{100 * np.mean(trained):.1f}",
    }


def each_person_left_out(examples):
    answers, tests = [], []
    for subject in sorted({example.groups["subject"] for example in examples}):
        own = [one for one in examples if one.groups["subject"] == subject]
        others = [one for one in examples if one.groups["subject"] != subject]
        answers += answers_to(train("activity", others), own)
        tests += own
    return figures_of("A new person", answers, tests)


def rewired(example):
    """The same movement on another channel: the links take turns, and the tones are reversed."""
    pairs = [replace(one, csi=np.roll(one.csi[..., ::-1], 1, axis=1)) for one in example.pairs]
    return replace(example, pairs=pairs)


def empty_demo_home():
    model = train("activity", list(demo_home._examples(demo_home.new_home(seed=1))))
    home, timeline, said = demo_home.new_home(seed=0), Timeline(model), Counter()
    for _ in range(490):
        for block in home.advance(STEP_S):
            timeline.process(block)
        output = timeline.outputs["activity"]
        said[output.value if output else "no answer"] += 1
    print(f"\nThe empty demo home (simulated), every {STEP_S} s: {dict(said)}")


@sharing_work()
def main():
    figures = {}
    for name in ("bjtu", "espfi"):
        examples = read_examples(label_file(f"activity-{name}.csv"))
        training = [one for one in examples if one.groups["split"] == "train"]
        tests = [one for one in examples if one.groups["split"] != "train"]
        model = train("activity", training)
        figures[name] = {
            **figures_of("Later trials", answers_to(model, tests), tests),
            **figures_of("Rewired", answers_to(model, map(rewired, tests)), tests),
            **each_person_left_out(examples),
            **each_class_left_out(training, tests),
        }
    rows = [[title, *(own[title] for own in figures.values())] for title in figures["bjtu"]]
    print_table(["Percent", *figures], rows)
    empty_demo_home()


if __name__ == "__main__":
    main()
