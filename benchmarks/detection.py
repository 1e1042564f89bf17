"""The default detector on real recordings, on altered copies of them, and on the simulator.

python -m benchmarks.detection [LABELS.csv]
"""

import sys
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from benchmarks.pieces import cells, count, load, measure, outcomes
from stillroom.cli.output import print_table
from stillroom.detect.coherent import DB_PER_SENSITIVITY
from stillroom.detect.coherent.decide import CONSTANTS
from stillroom.detect.methods import new_detector
from stillroom.detect.watch import Watch
from stillroom.methods.contract import DEFAULT_SENSITIVITY
from stillroom.simulate import Simulation, find_scene

NAMES = {"away": ("motion", "empty", "resting", "still"), "home": ("motion", "empty", "resting")}
HEADER = [f"{mode}: {name}" for mode, names in NAMES.items() for name in names]
MOVING_FROM_THE_FIRST_PACKET = "espectre"
SIMULATED_HOURS = 8
SIMULATED_RADIOS = [("esp32", 100), ("esp32", 10), ("intel", 50), ("nexmon", 20), ("atheros", 2)]


def with_random_gain(capture):
    gain_db = np.random.default_rng(0).uniform(-6, 6, (len(capture), 1, 1)).astype(np.float32)
    return replace(capture, csi=capture.csi * 10 ** (gain_db / 20))


def thinned(capture, rate_hz):
    return capture[np.unique(np.floor(capture.time_s * rate_hz + 0.5), return_index=True)[1]]


def with_flutter(capture):
    """Three smooth ripples of 5% each, new in every packet."""
    ripples = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, capture.csi.shape[2])))
    weights = np.random.default_rng(0).normal(0, 0.05, (*capture.csi.shape[:2], 3))
    return replace(capture, csi=capture.amplitude * (1 + weights @ ripples).astype(np.float32))


def with_noise(capture):
    """A much weaker link: noise 22 dB under the signal, on top of the recording's own."""
    amplitude = capture.amplitude
    noise = np.random.default_rng(0).normal(size=(*amplitude.shape, 2)) @ [1, 1j] / np.sqrt(2)
    noisy = amplitude + noise * amplitude.mean() * 10 ** (-22 / 20)
    return replace(capture, csi=noisy.astype(np.complex64))


ALTERATIONS = {
    "gain of +-6 dB per packet": with_random_gain,
    "noise at -22 dB": with_noise,
    "flutter of 5%": with_flutter,
    "every second packet": lambda capture: capture[::2],
    **{f"at most {hz} packets/s": partial(thinned, rate_hz=hz) for hz in (10, 5, 2)},
}


def row(measured, site=None, stricter_db=0):
    return [
        cell
        for mode, names in NAMES.items()
        for cell in cells(*count(measured, CONSTANTS[mode].stricter(stricter_db)), names, site)
    ]


def print_real(recordings):
    measured = measure(recordings)
    sites = sorted({label.groups["site"] for labels, _ in recordings for label in labels})
    rows = [[site or "all", *row(measured, site)] for site in [*sites, None]]
    rows += [[title, *row(measure(recordings, alter))] for title, alter in ALTERATIONS.items()]
    for sensitivity in (0, 3, 7, 10):
        stricter_db = (DEFAULT_SENSITIVITY - sensitivity) * DB_PER_SENSITIVITY
        rows.append([f"sensitivity {sensitivity}", *row(measured, stricter_db=stricter_db)])
    print_table(["real recordings", *HEADER], rows)
    for mode, constants in CONSTANTS.items():
        delays_s = [
            outcome.delay_s or outcome.span.end_s
            for outcome in outcomes(measured, constants)
            if outcome.label.groups["site"] == MOVING_FROM_THE_FIRST_PACKET
            and outcome.label.label == "motion"
        ]
        if delays_s:
            print(f"{mode}: median delay from a cold start {median(delays_s):.2f} s")


def simulated_events(scene, radio, rate_hz):
    watches = [Watch(partial(new_detector, mode=mode)) for mode in CONSTANTS]
    seconds = SIMULATED_HOURS * 3600
    simulation = Simulation(
        find_scene(scene), radio=radio, rate_hz=rate_hz, seconds=seconds, faults="all"
    )
    for block in simulation.blocks():
        for watch in watches:
            watch.process(block)
    return [str(len(watch.events())) for watch in watches]


def print_simulated():
    rows = [
        [
            f"{radio} at {rate_hz}/s",
            *simulated_events("empty", radio, rate_hz),
            *simulated_events("night", radio, rate_hz),
        ]
        for radio, rate_hz in SIMULATED_RADIOS
    ]
    header = [f"{scene}: {mode}" for scene in ("empty", "sleeper") for mode in CONSTANTS]
    print_table([f"events in {SIMULATED_HOURS} simulated hours, all faults", *header], rows)


def main(path=None):
    print_real(load(path))
    print_simulated()


if __name__ == "__main__":
    main(*sys.argv[1:])
