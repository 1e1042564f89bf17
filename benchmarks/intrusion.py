"""The accuracy of all intrusion methods on real recordings: the tables of docs/evaluation.md.

python -m benchmarks.intrusion [LABELS.csv]
"""

import sys
from dataclasses import replace

from stillroom.detect.methods import METHODS
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.intrusion import evaluate
from stillroom.labels import read_labels
from stillroom.report import intrusion_tables as tables

ON_THE_PAPERS_HARDWARE = [
    Candidate("coherent"),
    Candidate("correlation-svm"),
    Candidate("correlation-svm", {"debounce_s": 0}),
    Candidate("correlation-svm", {"normalise_gain": True}),
]


def show(title: str, *parts: tables.Rows) -> None:
    print(f"\n## {title}")
    for header, rows in parts:
        print()
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |", flush=True)


def main(path: str = "../shared/data/motion.csv") -> None:
    labels = read_labels(path)
    sites = evaluate(labels, [Candidate(method) for method in METHODS], by="site", jobs=-1)
    by_site = tables.piece_table(sites, "site")
    show("Leaving one site out", tables.event_table(sites), tables.window_table(sites), by_site)

    crowd = [label for label in labels if label.groups["site"].startswith("crowd")]
    halves = evaluate(crowd, ON_THE_PAPERS_HARDWARE, by="time", jobs=-1)
    show("crowd: first halves train, second halves test", tables.window_table(halves))
    rooms = evaluate(crowd, ON_THE_PAPERS_HARDWARE[1:], by="site", jobs=-1)
    show("crowd: one room trains, the other tests", tables.piece_table(rooms, "site"))
    roles = [
        replace(label, groups={"site": "train"}) if label in crowd else label for label in labels
    ]
    radios = evaluate(roles, ON_THE_PAPERS_HARDWARE[1::2], by="site", jobs=-1)
    show("crowd trains, the other sites test", tables.event_table(radios))


if __name__ == "__main__":
    main(*sys.argv[1:])
