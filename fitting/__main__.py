"""Make the default detector's weights anew, from the simulator alone.

uv run --group fitting python -m fitting
"""

import argparse

import numpy as np

from fitting.descent import fit_layers
from fitting.examples import make_example
from fitting.rooms import SimulatedRoom
from stillroom.detect.coherent.network import WEIGHTS_PATH


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rooms", type=int, default=900)
    parser.add_argument("--clips", type=int, default=30_000)
    parser.add_argument("--steps", type=int, default=6_500)
    parser.add_argument("--output", default=WEIGHTS_PATH)
    args = parser.parse_args()
    rooms = [SimulatedRoom(seed) for seed in range(args.rooms)]
    examples = [example for seed in range(args.clips) if (example := make_example(seed, rooms))]
    np.savez(args.output, **fit_layers(examples, args.steps))


if __name__ == "__main__":
    main()
