"""The speed of `correlation-svm` beside a plain implementation, on the paper's radio.

python -m benchmarks.correlation_svm
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from stillroom import Example, train
from stillroom.capture import Capture
from stillroom.detect.methods import new_detector
from stillroom.methods.model import Model
from stillroom.methods.registry import method_names
from stillroom.simulate import simulate
from tests.detect import plain_correlation

RATE_HZ = 50
LIVE_PACKETS = 2


def record(scene: str, seconds: float, seed: int) -> Capture:
    return simulate(scene, radio="intel", rate_hz=RATE_HZ, seconds=seconds, seed=seed).capture


def times_real_time(work: Callable[[Capture], object], capture: Capture, repeats: int) -> float:
    work(capture[: 3 * RATE_HZ])
    best_s = np.inf
    for _ in range(repeats):
        start_s = time.process_time()
        work(capture)
        best_s = min(best_s, time.process_time() - start_s)
    return capture.duration_s / best_s


def detect(model: Model, block_packets: int, capture: Capture) -> None:
    detector = new_detector(model=model)
    for first in range(0, len(capture), block_packets):
        detector.process(capture[first : first + block_packets])


def plain_features(capture: Capture) -> np.ndarray:
    rows = plain_correlation.features(capture.time_s, capture.amplitude, history=200)
    return rows[:, 1:]


def main() -> None:
    examples = [
        Example(pairs=[record(scene, 20, 1)], label=label)
        for scene, label in (("empty", "empty"), ("walk", "motion"))
    ]
    capture = record("break-in", 60, 2)
    rows = [(row, e.motion) for e in examples for row in plain_features(e.pairs[0][: 4 * RATE_HZ])]
    svc = make_pipeline(StandardScaler(), SVC(C=8, gamma=0.03125)).fit(*zip(*rows, strict=True))
    plain = times_real_time(lambda part: svc.decision_function(plain_features(part)), capture, 1)

    print("| Method | x real time, file | x real time, live blocks | x the plain implementation |")
    print("|---|---|---|---|")
    print(f"| plain implementation | {plain:.1f} | | |")
    for method in method_names("intrusion")[1:]:
        model = train("intrusion", examples, method, {})
        whole = times_real_time(partial(detect, model, len(capture)), capture, 3)
        live = times_real_time(partial(detect, model, LIVE_PACKETS), capture, 3)
        ratio = f"{whole / plain:.0f}" if method == "correlation-svm" else ""
        print(f"| `{method}` | {whole:.0f} | {live:.0f} | {ratio} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
