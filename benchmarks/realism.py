"""Set the simulator's statistics beside those of real recordings.

    python -m benchmarks.realism [LABELS.csv]

No detector takes part. Each real site is matched by a simulation on the same kind of radio at the
same packet rate, in several furnishings, and both are measured in pieces of 10 s.
"""

import sys
from collections import defaultdict

import numpy as np

from benchmarks.recordings import label_file
from stillroom.cli.output import print_table
from stillroom.labels import read_labels
from stillroom.simulate import simulate
from stillroom.store.recordings import load_spans

PIECE_S = 10
FURNISHINGS = 6
BANDS = 6
DRIFT_LAG_S = 40

# Each kind of piece: the labels that count as it, and the scene that imitates it. Few sites have
# an empty room, so the receiver's own statistics are also taken while someone keeps still.
KINDS = {
    "calm": (("empty", "still"), "empty"),
    "empty": (("empty",), "empty"),
    "resting": (("resting",), "night"),
    "motion": (("motion",), "walk"),
}

# What is compared: a title, the kind of pieces it is taken from, and the statistic.
ROWS = [
    ("Noise of one tone, %", "calm", "noise"),
    ("Gain change per packet, dB", "calm", "gain"),
    ("Spread of packet intervals, ms", "calm", "jitter"),
    ("Unevenness across the band, %", "calm", "selectivity"),
    ("Empty: change in 0.1 s, %", "empty", "fast"),
    ("Empty: change in 1 s, %", "empty", "slow"),
    ("Empty: change in 40 s, %", "empty", "drift"),
    ("Lying: change in 1 s, %", "resting", "slow"),
    ("Walking: change in 0.1 s, %", "motion", "fast"),
    ("Walking: change in 1 s, %", "motion", "slow"),
]


def shared_change(shape, time_s, lag_s):
    """The RMS change over a lag in each part of the band; averaging leaves out most noise."""
    later = np.searchsorted(time_s, time_s + 0.9 * lag_s)
    inside = later < len(time_s)
    change = shape[later[inside]] - shape[inside]
    bands = [band.mean(axis=2) for band in np.array_split(change, BANDS, axis=2)]
    return 100 * np.sqrt(np.mean(np.square(bands)) / 2)


def gain_and_shape(capture):
    gain = np.maximum(capture.amplitude.mean(axis=2, keepdims=True), 1e-9)
    return gain, capture.amplitude / gain


def statistics(piece):
    gain, shape = gain_and_shape(piece)
    # A second difference over tones of a first difference over time has 12 times the variance.
    rough = np.diff(np.diff(shape, axis=0), 2, axis=2)
    return {
        "noise": 100 * np.median(np.sqrt(np.mean(rough**2, axis=2) / 12)),
        "gain": np.sqrt(np.mean(np.diff(20 * np.log10(gain), axis=0) ** 2)),
        "jitter": 1000 * np.subtract(*np.percentile(np.diff(piece.time_s), [75, 25])),
        "selectivity": 100 * shape.mean(axis=0).std(axis=1).mean(),
        "fast": shared_change(shape, piece.time_s, 0.1),
        "slow": shared_change(shape, piece.time_s, 1.0),
    }


def measure(capture):
    count = max(int(capture.duration_s // PIECE_S), 1)
    edges_s = np.linspace(capture.time_s[0], capture.time_s[-1], count + 1)
    pieces = map(capture.between, edges_s, edges_s[1:])
    found = [statistics(piece) for piece in pieces if piece.duration_s > 2 and len(piece) > 10]
    if capture.duration_s > DRIFT_LAG_S:
        drift = shared_change(gain_and_shape(capture)[1], capture.time_s, DRIFT_LAG_S)
        found.append({"drift": drift})
    return found


def radio_like(capture):
    if capture.csi.shape[1] > 1:
        return "intel" if capture.csi.shape[2] == 30 else "atheros"
    return "nexmon" if capture.stream.format == "nexmon" else "esp32"


def compare(labels_path):
    """`{(radio, kind): (real, simulated)}`, each a list of the pieces' statistics per site."""
    labels = read_labels(labels_path)
    sites = defaultdict(list)
    for label, (capture, *_) in zip(labels, load_spans(labels), strict=True):
        for kind, (names, _) in KINDS.items():
            if label.label in names:
                sites[radio_like(capture), kind, label.groups["site"]].append(capture)
    found = defaultdict(lambda: ([], []))
    for (radio, kind, _), captures in sites.items():
        real, simulated = found[radio, kind]
        real.append([piece for capture in captures for piece in measure(capture)])
        rate_hz = max(np.median([capture.rate_hz for capture in captures]), 2)
        for seed in range(FURNISHINGS):
            options = {"radio": radio, "rate_hz": rate_hz, "seed": seed, "room_seed": seed}
            simulated.append(measure(simulate(KINDS[kind][1], seconds=101, **options).capture))
    return found


def summary(sites, statistic):
    """The median over sites of each site's median, and the least and greatest of them."""
    medians = [np.median([p[statistic] for p in pieces if statistic in p]) for pieces in sites]
    return np.median(medians), min(medians), max(medians)


def cell(sites, statistic):
    middle, least, greatest = (f"{value:.3g}" for value in np.round(summary(sites, statistic), 2))
    return middle if len(sites) == 1 else f"{middle} ({least} to {greatest})"


def main():
    found = compare(sys.argv[1] if len(sys.argv) > 1 else label_file("motion.csv"))
    rows = [
        [title, radio, str(len(sides[0])), *(cell(sites, statistic) for sites in sides)]
        for title, wanted, statistic in ROWS
        for (radio, kind), sides in sorted(found.items())
        if kind == wanted
    ]
    print_table(["Statistic", "Radio", "Real sites", "Real", "Simulated"], rows)


if __name__ == "__main__":
    main()
