"""The accuracy of all intrusion methods on real recordings.

python -m benchmarks.intrusion [LABELS.csv]
"""

import sys
from dataclasses import replace

from benchmarks.recordings import label_file
from stillroom import compare
from stillroom.evaluate.candidates import Candidate
from stillroom.evaluate.report import tables
from stillroom.labels import read_labels

ON_THE_PAPERS_HARDWARE = [
    Candidate("coherent"),
    Candidate("correlation-svm"),
    Candidate("correlation-svm", {"debounce_s": 0}),
    Candidate("correlation-svm", {"normalise_gain": True}),
]


def show(title: str, *parts: tables.Table) -> None:
    print(f"\n## {title}")
    for header, rows, *_ in parts:
        print()
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |", flush=True)


def main(path: str = "") -> None:
    labels = read_labels(path or label_file("motion.csv"))
    sites = compare(labels, by="site", jobs=-1)
    by_site = tables.piece_table(sites, "site")
    show("Leaving one site out", tables.event_table(sites), tables.window_table(sites), by_site)

    crowd = [label for label in labels if label.groups["site"].startswith("crowd")]
    halves = compare(crowd, ON_THE_PAPERS_HARDWARE, by="time", jobs=-1)
    show("crowd: first halves train, second halves test", tables.window_table(halves))
    rooms = compare(crowd, ON_THE_PAPERS_HARDWARE[1:], by="site", jobs=-1)
    show("crowd: one room trains, the other tests", tables.piece_table(rooms, "site"))
    roles = [
        replace(label, groups={"site": "train"}) if label in crowd else label for label in labels
    ]
    radios = compare(roles, ON_THE_PAPERS_HARDWARE[1::2], by="site", jobs=-1)
    show("crowd trains, the other sites test", tables.event_table(radios))


if __name__ == "__main__":
    main(*sys.argv[1:])
