"""The CPU time of each public signal function, on a clip and on long recordings.

python -m benchmarks.signal_functions
"""

import time
from functools import partial

import numpy as np

from stillroom import Capture, signal
from stillroom.cli.output import print_table
from stillroom.simulate import simulate

CLIP_S = 4
# Radio, and how many times the clip is repeated.
CASES = [("intel", 1), ("intel", 150), ("esp32", 900)]


def repeated(radio, times):
    clip = simulate("walk", radio=radio, seconds=CLIP_S, faults="everyday,no-loss").capture
    time_s = np.sort((clip.time_s + CLIP_S * np.arange(times)[:, None]).ravel())
    csi = np.tile(clip.csi, (times, 1, 1))
    return Capture(csi=csi, time_s=time_s, subcarriers=clip.subcarriers, stream=clip.stream)


def calls(raw):
    plain = signal.drop_phase(raw)
    yield "drop_phase", partial(signal.drop_phase, raw)
    yield "clean_phase", partial(signal.clean_phase, raw)
    if raw.csi.shape[1] > 1:
        yield "csi_ratio", partial(signal.csi_ratio, raw)
        yield "conjugate_product", partial(signal.conjugate_product, raw)
    yield "resample", partial(signal.resample, plain)
    yield "resample to 20 Hz", partial(signal.resample, plain, 20)
    yield "hampel_filter", partial(signal.hampel_filter, plain)
    yield "band_filter", partial(signal.band_filter, signal.resample(plain), 1, 10)
    yield "doppler_spectrogram", partial(signal.doppler_spectrogram, raw)
    yield "impulse_response", partial(signal.impulse_response, raw)
    yield "fixed_windows", partial(signal.fixed_windows, plain, 2, step_s=1)


def main():
    for _, call in calls(repeated(*CASES[0])):
        call()  # imports and compiles
    rows = {}
    for column, case in enumerate(CASES):
        for name, call in calls(repeated(*case)):
            started_s = time.process_time()
            call()
            spent_ms = 1e3 * (time.process_time() - started_s)
            rows.setdefault(name, [""] * len(CASES))[column] = f"{spent_ms:.1f}"
    titles = [f"{radio}, {CLIP_S * times} s" for radio, times in CASES]
    print_table(["CPU ms", *titles], [[name, *cells] for name, cells in rows.items()])


if __name__ == "__main__":
    main()
