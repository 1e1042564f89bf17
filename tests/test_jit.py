import os
import subprocess
import sys

from stillroom.jit import FIRST_RUN, kernel

DETECT = """
import numpy as np
from stillroom.detect.coherent.known import reaches
print(reaches(np.zeros((2, 1, 8)), np.zeros((1, 1, 8, 8)), np.zeros(1)).shape)
"""


def test_compiling_is_announced_once_and_then_cached(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", DETECT], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert (first.stdout, first.stderr) == ("(2, 1)\n", f"{FIRST_RUN}\n")
    assert (second.stdout, second.stderr) == ("(2, 1)\n", "")


def test_a_kernel_with_nowhere_to_be_cached_still_runs():
    fileless = eval(compile("lambda x: x + 1", "<nowhere>", "eval"))
    assert kernel(fileless)(1) == 2
