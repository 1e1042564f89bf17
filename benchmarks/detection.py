"""The default detector on real recordings, on altered copies of them, and on the simulator.

python -m benchmarks.detection [LABELS.csv]
"""

import sys
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from benchmarks.pieces import COLUMNS, cells, count, load, measure
from stillroom.cli.output import print_table
from stillroom.detect.coherent.decide import CONFIRMING_TIERS
from stillroom.detect.coherent.site import DB_PER_SENSITIVITY
from stillroom.detect.methods import new_detector
from stillroom.detect.watch import Watch
from stillroom.methods.contract import DEFAULT_SENSITIVITY
from stillroom.simulate import Simulation, find_scene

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


def with_other_senders(capture):
    """Half of the packets come from two more access points, which the room moves just the same."""
    rng, amplitude = np.random.default_rng(0), capture.amplitude
    across = np.linspace(0, 2 * np.pi, amplitude.shape[2])
    shapes = abs(
        1 + np.array([[0], [0.6], [0.5]]) * np.exp(1j * np.outer([0, 1.3, -0.8], across + 1))
    )
    sender = rng.choice(3, len(capture), p=[0.5, 0.25, 0.25])
    return replace(capture, csi=(amplitude * shapes[sender, None]).astype(np.float32))


ALTERATIONS = {
    "gain of +-6 dB per packet": with_random_gain,
    "noise at -22 dB": with_noise,
    "flutter of 5%": with_flutter,
    "two more access points": with_other_senders,
    "2 s on, 3.2 s off": lambda capture: capture[(capture.time_s - capture.time_s[0]) % 5.2 < 2],
    "every second packet": lambda capture: capture[::2],
    **{f"at most {hz} packets/s": partial(thinned, rate_hz=hz) for hz in (10, 5, 2)},
}


def row(measured, stricter_db=0):
    """Away mode in full, and home mode's walks and alarms."""
    away, home = (count(measured, tier, stricter_db)[0] for tier in CONFIRMING_TIERS.values())
    caught, *_, false, woken = cells(home.values())
    return [*cells(away.values())[:-1], caught, false, woken]


def print_real(recordings):
    measured, rows = measure(recordings), []
    for site in sorted({labels[0].groups["site"] for labels, _ in measured}):
        rows.append([site, *row([one for one in measured if one[0][0].groups["site"] == site])])
    rows.append(["all", *row(measured)])
    rows += [[title, *row(measure(recordings, alter))] for title, alter in ALTERATIONS.items()]
    for sensitivity in (0, 3, 7, 10):
        stricter_db = (DEFAULT_SENSITIVITY - sensitivity) * DB_PER_SENSITIVITY
        rows.append([f"sensitivity {sensitivity}", *row(measured, stricter_db)])
    header = [*COLUMNS[:-1], "home: caught", "home: false", "home: woken"]
    print_table(["real recordings", *header], rows)
    for mode, tier in CONFIRMING_TIERS.items():
        delays_s = count(measured, tier)[1]
        print(
            f"{mode}: median {median(delays_s):.1f} s to confirm {len(delays_s)} walks, from cold"
        )


def simulated_events(scene, radio, rate_hz):
    watches = [Watch(partial(new_detector, mode=mode)) for mode in CONFIRMING_TIERS]
    seconds = SIMULATED_HOURS * 3600
    simulation = Simulation(
        find_scene(scene), radio=radio, rate_hz=rate_hz, seconds=seconds, faults="all"
    )
    for block in simulation.blocks():
        for watch in watches:
            watch.process(block)
    return [str(sum(e.confirmed_s is not None for e in watch.events())) for watch in watches]


def print_simulated():
    rows = [
        [
            f"{radio} at {rate_hz}/s",
            *simulated_events("empty", radio, rate_hz),
            *simulated_events("night", radio, rate_hz),
        ]
        for radio, rate_hz in SIMULATED_RADIOS
    ]
    header = [f"{scene}: {mode}" for scene in ("empty", "sleeper") for mode in CONFIRMING_TIERS]
    print_table([f"alarms in {SIMULATED_HOURS} simulated hours, all faults", *header], rows)


def main(path=None):
    print_real(load(path))
    print_simulated()


if __name__ == "__main__":
    main(*sys.argv[1:])
